package e2e

import (
	"errors"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/e2e/cluster"
	"github.com/slipway-k8s/slipway/internal/test/bench"
)

// badDay is what one side of a pair cost.
type badDay struct {
	took   time.Duration
	failed int
}

// compareBadDays reports the times of both sides as pairs, and the requests that each failed per day.
func compareBadDays(b *testing.B, unit string, ours, theirs func() badDay) {
	var times bench.Pairs
	var failed [2][]int
	side := func(i int, to *[]time.Duration, day func() badDay) func() {
		return func() {
			cost := day()
			*to, failed[i] = append(*to, cost.took), append(failed[i], cost.failed)
		}
	}
	bench.Alternate(*pairCount, side(0, &times.Ours, ours), side(1, &times.Theirs, theirs))
	b.Logf("%+v, failed %v", times, failed)
	times.Report(b, unit)
	for i, name := range []string{"failed", "peer-failed"} {
		slices.Sort(failed[i])
		b.ReportMetric(float64(failed[i][len(failed[i])/2]), name)
	}
}

// outage stops the stream, and returns how many requests failed, and the time from the first of them to the last.
func (s *stream) outage() badDay {
	s.awaitAnswers()
	s.stop()
	_, failures := s.take()
	return badDay{s.lastFailure.Sub(s.firstFailure), len(failures)}
}

// From applying a release whose pods never become ready until the installer has reverted it.
func BenchmarkRevert(b *testing.B) {
	eachTimedInstaller(b, func(b *testing.B, with newInstaller) {
		day := func(s *timedStore) func() badDay {
			return func() badDay {
				s.startRequests()
				start := time.Now()
				s.NeverReady = true
				s.applyOnly()
				s.NeverReady = false
				s.begin()()
				took := time.Since(start)
				return badDay{took, s.requests["store"].outage().failed}
			}
		}
		compareBadDays(b, "reverted",
			day(newTimedStore(b, with, storeRelease{MigratedBy: "sql", Held: true})), day(newTimedStore(b, with, storeRelease{MigratedBy: "hook"})))
	})
}

// How long the application is down for an offline migration that fails. The peer is a hook that scales it to 0,
// migrates, and scales it back. The benchmark does that scaling for the hook, while it runs.
func BenchmarkFailedOfflineMigration(b *testing.B) {
	eachTimedInstaller(b, func(b *testing.B, with newInstaller) {
		day := func(s *timedStore, migrate func()) func() badDay {
			return func() badDay {
				s.startRequests()
				good := s.storeRelease
				s.Migrations = append(slices.Clone(good.Migrations), renamesOwner+andFails)
				migrate()
				cost := s.requests["store"].outage()
				s.storeRelease = good
				s.begin()()
				return cost
			}
		}
		ours, theirs := newTimedStore(b, with, storeRelease{MigratedBy: "sql", Held: true}), newTimedStore(b, with, storeRelease{MigratedBy: "hook"})
		compareBadDays(b, "down", day(ours, func() {
			ours.applyOnly()
			awaitLastRun(ours.App, corev1.PodFailed, "SQLSTATE 22012")
		}), day(theirs, func() {
			resume := theirs.db.StallDDL()
			theirs.writeValues()
			wait := theirs.Go(func() error { theirs.installer.apply(); return nil })
			theirs.db.AwaitStalledDDL()
			theirs.Kubectl("scale", "deployment/store", "--replicas=0")
			theirs.Eventually("the old pods to go", func() error {
				if len(theirs.Pods("app=store")) > 0 {
					return errors.New("they have not")
				}
				return nil
			})
			resume()
			theirs.Kubectl("scale", "deployment/store", "--replicas=2")
			wait()
		}))
	})
}

// How long the API fails while Miniflux goes from 2.3.5 to 2.3.6. The peer is the same chart with a plain hook.
func BenchmarkMiniflux(b *testing.B) {
	eachTimedInstaller(b, func(b *testing.B, with newInstaller) {
		day := func(edit func(*miniflux)) func() badDay {
			return func() badDay {
				m := prepareMiniflux(b, cluster.NewAppAlone(b))
				edit(m)
				m.install(with)
				m.setImage(newMiniflux)
				m.installer.begin()()
				m.checkRelease("137")
				defer m.Kubectl("delete", "deployment", "miniflux", "--cascade=foreground") // idle pods would slow the next day
				return m.requests.outage()
			}
		}
		compareBadDays(b, "failing", day(func(*miniflux) {}), day(func(m *miniflux) {
			m.Write(minifluxChart+"/Chart.yaml", "{apiVersion: v2, name: miniflux, version: 1.0.0}")
			m.Edit(minifluxChart+"/templates/miniflux.yaml", "      initContainers:\n        {{- include \"slipway.hold\" . | nindent 8 }}\n", "")
			m.Write(minifluxChart+"/templates/hook.yaml", minifluxHook)
		}))
	})
}

const minifluxHook = `
apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
  annotations: {helm.sh/hook: "pre-install,pre-upgrade", helm.sh/hook-delete-policy: before-hook-creation}
spec:
  template:
    spec:
      restartPolicy: Never
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: migrate
          image: {{ .Values.global.image }}
          args: [-migrate]
          env: [{name: DATABASE_URL, valueFrom: {secretKeyRef: {name: miniflux, key: database-url}}}]
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
`
