package bootstrap_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/bootstrap"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/test/testenv"
)

var histories = flag.Uint64("histories", 6, "how many histories TestReleasesRollbacksAndRestores tries, from -first-schedule on")

// fileKind is what a release's own file does. Release n has the files 1 to n.
type fileKind int

const (
	adds fileKind = iota
	drops
	finishes
	dropsOffline
	failsOffline
	fileKinds
)

// history plays an installer and a person, and judges each pod that starts.
type history struct {
	heldApp
	random *rand.Rand
	kinds  []fileKind
	log    testenv.Buffer
	// current is the release that was applied last.
	current int

	mu sync.Mutex
	// serving are the releases that may have had pods ever since the last rollout was complete. Those keep their keys.
	serving []int
}

// TestReleasesRollbacksAndRestores takes an application through a seeded history, and kills its runs between two requests.
func TestReleasesRollbacksAndRestores(t *testing.T) {
	t.Parallel()
	for seed := *firstSchedule; seed < *firstSchedule+*histories; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			const steps = 8
			h := &history{random: rand.New(rand.NewPCG(seed, 1)), kinds: []fileKind{adds, adds}}
			for range steps {
				h.kinds = append(h.kinds, fileKind(h.random.IntN(int(fileKinds))))
			}
			h.heldApp = newWatchedApp(t, h.judgeStart, "Deployment", "")
			t.Cleanup(func() {
				if t.Failed() {
					t.Logf("the files are %v\n%s", h.kinds, &h.log)
				}
			})
			h.goTo(1)
			for range steps {
				switch earlier, dice := 1+h.random.IntN(h.current), h.random.IntN(10); {
				case dice < 6 || h.current == 1:
					h.goTo(h.current + 1)
				case dice < 8:
					h.goTo(earlier)
				default:
					h.restoreTo(earlier)
				}
			}
		})
	}
}

func (h *history) logf(format string, args ...any) { _, _ = fmt.Fprintf(&h.log, format+"\n", args...) }

// between reports whether the database has a file of such a kind that the release lacks.
func (h *history) between(release, version int, kinds ...fileKind) bool {
	return version > release && slices.ContainsFunc(h.kinds[release+1:version+1], func(k fileKind) bool { return slices.Contains(kinds, k) })
}

func (h *history) breaks(release, version int) bool {
	return h.between(release, version, drops, finishes, dropsOffline, failsOffline)
}

// judgeStart is called as a pod starts, and again as it stops.
func (h *history) judgeStart(key string, version int, stops bool) {
	release, _ := strconv.Atoi(strings.TrimPrefix(key, "v"))
	h.mu.Lock()
	defer h.mu.Unlock()
	isBehind := version < release && (version < release-1 || h.kinds[release] != finishes)
	switch {
	case h.between(release, version, dropsOffline, failsOffline):
		h.t.Errorf("a pod of %s ran beside an offline file, at version %d", key, version)
	case stops || slices.Contains(h.serving, release):
	case isBehind || h.breaks(release, version):
		h.t.Errorf("a pod of %s started on version %d", key, version)
	default:
		h.serving = append(h.serving, release)
	}
}

func (h *history) applyRelease(release int) {
	h.logf("v%d is applied at version %d", release, h.version())
	for i, kind := range h.kinds[2:] {
		n := i + 2
		name, drop := fmt.Sprintf("%d_x.sql", n), fmt.Sprintf("ALTER TABLE users DROP COLUMN c%d;", n)
		h.migration(name, []string{"SELECT 1;", drop, "-- slipway:finish\n" + drop, offline + drop, offline + drop + divides}[kind])
		if n > release {
			_ = os.Remove(filepath.Join(h.dir, name)) // it was just written
		}
	}
	columns := "id int"
	for n := range h.kinds {
		columns += fmt.Sprintf(", c%d int", n)
	}
	h.migration("1_users.sql", "CREATE TABLE users ("+columns+");")
	h.current = release
	h.Apply(heldYAML(h.kind, "shop", fmt.Sprint("v", release), h.spec...))
}

// runUntil lets so many requests through, or all of them with 0.
func (h *history) runUntil(mode bootstrap.Mode, requests int32) error {
	ctx, kill := context.WithCancel(h.t.Context())
	defer kill()
	var sent atomic.Int32
	c := h.callUnder(ctx, bootstrap.Options{Mode: mode, HoldKey: fmt.Sprint("v", h.current)}, func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		if sent.Add(1) > requests && requests > 0 {
			kill()
			return answer(r, http.StatusBadRequest)
		}
		return next.RoundTrip(r)
	})
	<-c.done
	h.logf("%s of v%d, with %d of %d requests:\n%s%v", mode, h.current, requests, sent.Load(), &c.events, c.err)
	return c.err
}

// goTo applies a release. Its run may be killed, and the release then be taken back.
func (h *history) goTo(release int) {
	before := h.current
	h.applyRelease(release)
	for h.random.IntN(3) > 0 {
		_ = h.runUntil(bootstrap.Sync, 5+h.random.Int32N(35))
		if h.random.IntN(3) == 0 {
			_ = h.runUntil(bootstrap.Renew, h.random.Int32N(2)*h.random.Int32N(40))
		}
		if before > 0 && h.random.IntN(4) == 0 {
			release, before = before, release
			h.applyRelease(release)
		}
	}
	h.conclude()
}

// conclude runs until the application serves, doing only what an error asks of a person.
func (h *history) conclude() {
	err := h.runUntil(bootstrap.Sync, 0)
	switch version := h.version(); {
	case err == nil:
	case strings.Contains(err.Error(), "may not fit") && problem.ExitCode(err) == 3 && h.breaks(h.current, version):
		h.applyRelease(version)
		err = h.runUntil(bootstrap.Sync, 0)
	case h.kinds[h.current] == failsOffline || h.kinds[min(version+1, h.current)] == failsOffline:
		testenv.Eventually(h.t, func() error { return h.judgeServing("") })
		h.exec("INSERT INTO users VALUES (1)")
		h.Patch("ConfigMap/hold", "{metadata: {annotations: {slipway/failed: null}}}")
		err = h.runUntil(bootstrap.Sync, 0)
		h.exec("DELETE FROM users")
	}
	if err != nil {
		h.t.Fatal(err)
	}
	h.awaitRollout("Deployment/shop")
	h.awaitPods(2)
	if err := h.runUntil(bootstrap.Renew, 0); err != nil {
		h.t.Fatal(err)
	}
	for key := range testenv.As[corev1.ConfigMap](h.t, h.Get("ConfigMap/hold")).Data {
		if release, _ := strconv.Atoi(key[1:]); release > h.current || release < h.current && h.breaks(release, h.version()) {
			h.t.Fatalf("the key %s is open", key)
		}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.serving = []int{h.current}
}

// restoreTo puts back the backup that was made under a release. A person then either reverts to that, or syncs again.
func (h *history) restoreTo(release int) {
	h.logf("the backup of v%d is restored", release)
	undo := "INSERT INTO users VALUES (1)"
	for n := release + 1; n < len(h.kinds); n++ {
		undo += fmt.Sprintf("; ALTER TABLE users ADD IF NOT EXISTS c%d int", n)
	}
	h.restore(release+1, undo)
	if h.random.IntN(2) == 0 {
		h.applyRelease(release)
	}
	_ = h.runUntil(bootstrap.Sync, 5+h.random.Int32N(35))
	h.conclude()
	h.exec("DELETE FROM users")
}
