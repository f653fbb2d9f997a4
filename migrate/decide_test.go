package migrate

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/slipway-k8s/slipway/internal/problem"
)

func numbered(versions ...int64) []migration {
	var files []migration
	for _, version := range versions {
		files = append(files, migration{version: version, name: fmt.Sprint(version), kind: plainFile})
	}
	return files
}

func TestWhoseDirtyFlagItIs(t *testing.T) {
	at := func(version int64, dirty bool) history {
		return history{ready: true, versions: []int64{version}, dirty: dirty}
	}
	ours := &journalEntry{version: 2, previous: 1}
	for name, c := range map[string]struct {
		snapshot
		pending  []migration
		resumes  bool
		exitCode int
	}{
		"ours":                  {snapshot: snapshot{history: at(2, true), entry: ours}, pending: numbered(2, 3), resumes: true},
		"no journal":            {snapshot: snapshot{history: at(2, true)}, exitCode: 3},
		"another version":       {snapshot: snapshot{history: at(3, true), entry: ours}, exitCode: 3},
		"a person forced it on": {snapshot: snapshot{history: at(2, false), entry: ours}, pending: numbered(3)},
		"a person undid it":     {snapshot: snapshot{history: at(1, false), entry: ours}, pending: numbered(2, 3)},
	} {
		a, err := decide(golangMigrateFormat{}, numbered(1, 2, 3), c.snapshot, false)
		if problem.ExitCode(err) != c.exitCode || !slices.Equal(a.pending, c.pending) || (a.partial != nil) != c.resumes {
			t.Errorf("%s: got %+v, %v", name, a, err)
		}
	}
}

func TestCarryingOutAnAgendaLeavesNothingToDo(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		versions := func(label string, least int) []int64 {
			return slices.Sorted(slices.Values(rapid.SliceOfNDistinct(rapid.Int64Range(1, 9), least, 6, rapid.ID).Draw(t, label)))
		}
		f := rapid.SampledFrom([]format{gooseFormat{}, golangMigrateFormat{}}).Draw(t, "format")
		files, applied, anyOrder := numbered(versions("files", 1)...), versions("applied", 0), rapid.Bool().Draw(t, "anyOrder")
		before := history{ready: true, versions: f.remembered(slices.Clone(applied))}
		a, err := decide(f, files, snapshot{history: before}, anyOrder)
		if err != nil {
			return
		}
		for _, file := range a.pending {
			if slices.Contains(applied, file.version) || !anyOrder && file.version < slices.Max(append(applied, 0)) {
				t.Fatalf("%d would be applied after %v", file.version, applied)
			}
			applied = append(applied, file.version)
		}
		slices.Sort(applied)
		if a, err = decide(f, files, snapshot{history: history{ready: true, versions: f.remembered(applied)}}, anyOrder); err != nil || len(a.pending) > 0 {
			t.Fatalf("then: %+v, %v", a, err)
		}
	})
}
