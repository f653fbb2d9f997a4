package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/e2e/cluster"
	"github.com/slipway-k8s/slipway/internal/test/bench"
)

// From starting an upgrade with an 8 s additive migration until the last new pod is ready.
// The peer is the same chart with a plain pre-upgrade Job.
func BenchmarkUpgrade(b *testing.B) {
	for _, migratedBy := range []string{"sql", "from"} {
		b.Run(migratedBy, func(b *testing.B) {
			eachTimedInstaller(b, func(b *testing.B, with newInstaller) {
				ours := newTimedStore(b, with, storeRelease{MigratedBy: migratedBy, Held: true})
				theirs := newTimedStore(b, with, storeRelease{MigratedBy: "hook"})
				bench.Alternate(*pairCount, ours.upgrade, theirs.upgrade)

				pairs := bench.Pairs{Ours: ours.times, Theirs: theirs.times}
				b.Logf("%+v", pairs)
				pairs.Report(b, "ready")
				for prefix, side := range map[string]*timedStore{"": ours, "peer-": theirs} {
					b.ReportMetric(float64(side.answered+side.failed), prefix+"requests")
					b.ReportMetric(float64(side.failed), prefix+"failed")
				}
			})
		})
	}
}

type timedStore struct {
	*store
	times            []time.Duration
	answered, failed int
}

func newTimedStore(b *testing.B, with newInstaller, first storeRelease) *timedStore {
	s := newStore(b, cluster.NewAppAlone(b), with, first)
	s.requestTimeout = time.Second // a request to a pod that has gone would hide how long an outage lasts
	s.begin()()
	return &timedStore{store: s}
}

func (s *timedStore) upgrade() {
	s.addColumn(fmt.Sprint("column", len(s.times)))
	last := &s.Migrations[len(s.Migrations)-1]
	*last = "SELECT pg_sleep(8);\n" + *last
	s.startRequests()

	wait := s.begin()
	start := time.Now()
	wait()
	s.AwaitReplicas("app=store", storeReplicas)
	latest := slices.MaxFunc(s.starts["store"].Take(), func(a, b cluster.Start) int { return a.Ready.Compare(b.Ready) })
	s.times = append(s.times, latest.Ready.Sub(start))

	s.requests["store"].stop()
	answered, failures := s.requests["store"].take()
	s.answered, s.failed = s.answered+answered, s.failed+len(failures)
}
