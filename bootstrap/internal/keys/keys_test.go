package keys

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func parse(t *testing.T, data, annotations map[string]string) *Book {
	t.Helper()
	b, err := Parse(data, annotations)
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func withFiles(newest int64) Release { return Release{Files: map[string]Files{"db": {newest, newest}}} }

// threeReleases has v1, v2 and v3, whose newest files are 10, 20 and 30.
func threeReleases(t *testing.T) *Book {
	b := parse(t, nil, nil)
	for i := int64(1); i <= 3; i++ {
		b.Enter(fmt.Sprint("v", i), withFiles(10*i))
	}
	return b
}

func TestWhichKeysStayOpen(t *testing.T) {
	note := func(r Removal, unused bool) func(*Book) {
		return func(b *Book) {
			r.Database = "db"
			b.Note(r, unused)
		}
	}
	for name, c := range map[string]struct {
		change func(*Book)
		want   string
	}{
		"an additive release":               {func(b *Book) { b.Enter("v4", withFiles(40)) }, "v1 v2 v3 v4"},
		"a rollback":                        {func(b *Book) { b.Enter("v2", withFiles(20)) }, "v1 v2"},
		"a database that went back":         {func(b *Book) { b.AtVersion("db", 19) }, "v1"},
		"another database that went back":   {func(b *Book) { b.AtVersion("other", -1) }, "v1 v2 v3"},
		"a file that v2 had already":        {note(Removal{Key: "v3", File: "f", Version: 20}, false), "v2 v3"},
		"a file that came out of order":     {note(Removal{Key: "v3", File: "f", Version: 5, Late: true}, false), "v3"},
		"a file that v3 does not need":      {note(Removal{Key: "v4", File: "f", Version: 40}, true), "v3"},
		"a command":                         {note(Removal{Key: "v3", Command: "finish"}, false), "v3"},
		"a command that has not yet ended":  {note(Removal{Key: "v4", Command: "upgrade", Running: true}, false), "v1 v2 v3"},
		"a command whose release never ran": {note(Removal{Key: "v4", Command: "upgrade"}, false), ""},
	} {
		b := threeReleases(t)
		c.change(b)
		if b.Settle("", []string{"v1", "v2", "v3"}); !b.IsOpen("v1") || !b.IsOpen("v3") {
			t.Errorf("%s closed a key that is in use: %v", name, b.Open())
		}
		if b.Settle("", nil); strings.Join(b.Open(), " ") != c.want {
			t.Errorf("after %s, %v are open, want %q", name, b.Open(), c.want)
		}
	}
}

func TestOutageEndsOnlyForKeysThatStillFit(t *testing.T) {
	stop := func(b *Book, key string, version int64) {
		b.Stop("pod")
		b.Note(Removal{Database: "db", Key: key, File: "f", Version: version, Offline: true, Running: true}, false)
		if b.Settle("", []string{"v1", "v2", "v3"}); len(b.Open()) > 0 {
			t.Fatalf("%v are open while %s migrates", b.Open(), key)
		}
	}
	end := func(b *Book, applied int64) {
		b.Review("db", func(r *Removal) bool { r.Running = false; return r.Version <= applied })
		b.Settle("", nil)
	}
	b := threeReleases(t)
	stop(b, "v4", 40)
	if end(b, 30); len(b.Open()) != 3 || b.Outage != nil {
		t.Errorf("after a failure, %v are open", b.Open())
	}
	stop(b, "v4", 40)
	end(b, 40)
	stop(b, "v5", 50)
	if end(b, 40); len(b.Open()) > 0 || b.Outage == nil {
		t.Errorf("the failure of v5 brought %v back onto the schema of v4", b.Open())
	}
}

func TestKeyThatAPersonOpensIsRespectedUntilTheNextRemoval(t *testing.T) {
	b := threeReleases(t)
	b.Note(Removal{Database: "db", Key: "v3", Command: "finish"}, false)
	b.Settle("", nil)
	data, annotations := b.Encode()
	data["v2"] = "allowed"
	b = parse(t, data, annotations)
	if b.Settle("", nil); !b.IsOpen("v2") || b.Misfit("v2", "db", nil) != nil || b.Misfit("v1", "db", nil) == nil {
		t.Fatalf("%v are open", b.Open())
	}
	b.Note(Removal{Database: "db", Key: "v4", Command: "finish"}, false)
	if got := b.Misfit("v2", "db", nil); got == nil || got.Key != "v4" {
		t.Errorf("got %v", got)
	}
}

func TestStoredFormat(t *testing.T) {
	b := parse(t, map[string]string{"v0": `{"order":6}`, "v1": `{"order":7,"finish":{"main":[15]}}`}, nil)
	b.Note(Removal{Database: "main", Key: "v2", File: "15_drop.sql", Version: 15, Names: []string{"table carts"}}, false)
	b.Enter("v2", Release{Files: map[string]Files{"main": {Needs: 16, Newest: 17}}, Finish: map[string][]int64{"main": {17}}})
	b.Settle("", nil)
	data, annotations := b.Encode()
	want := []map[string]string{
		{"v1": `{"order":7,"finish":{"main":[15]}}`, "v2": `{"order":8,"finish":{"main":[17]},"files":{"main":{"needs":16,"newest":17}}}`},
		{"slipway/failed": "", "slipway/ledger": `{"closed":{"v0":{"order":6}},"removals":[` +
			`{"database":"main","key":"v2","order":8,"file":"15_drop.sql","version":15,"names":["table carts"]}]}`},
	}
	if diff := cmp.Diff(want, []map[string]string{data, annotations}); diff != "" {
		t.Error(diff)
	}
	if _, err := Parse(nil, map[string]string{LedgerAnnotation: "{"}); err == nil {
		t.Error("a broken ledger was read")
	}
}

// A long life keeps the book small, keeps the key that is in use, and never opens one that a removal has closed.
func TestAnyHistoryIsBoundedAndSurvivesBeingStored(t *testing.T) {
	for seed := range uint64(3) {
		random := rand.New(rand.NewPCG(seed, 0))
		b, lastRemoval := parse(t, nil, nil), 0
		for i := range 300 {
			key := fmt.Sprint("a-key-of-sixteen-", i)
			change := func(b *Book, removes bool) {
				if removes {
					b.Note(Removal{Database: "db", Key: key, Command: "finish", Names: slices.Repeat([]string{"column users.name"}, 30)}, false)
				}
				b.Enter(key, withFiles(int64(i)))
				b.Settle(key, []string{"a-key-of-sixteen-0"})
			}
			removes := random.IntN(100) < int(seed)*20
			if change(b, removes); removes {
				lastRemoval = i
			}
			data, annotations := b.Encode()
			b = parse(t, data, annotations)
			change(b, removes)
			dataAgain, annotationsAgain := b.Encode()
			if !cmp.Equal(data, dataAgain) || !cmp.Equal(annotations, annotationsAgain) {
				t.Fatalf("seed %d: release %d changes the book a second time", seed, i)
			}
			want := min(i-lastRemoval+1, mostOpen)
			if want <= i {
				want++ // the first
			}
			if len(data) != want || !b.IsOpen("a-key-of-sixteen-0") || len(annotations[LedgerAnnotation]) > 64<<10 {
				t.Fatalf("seed %d: after release %d, %d keys are open, want %d", seed, i, len(data), want)
			}
		}
	}
}
