package e2e

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/e2e/cluster"
)

const (
	renamesOwner = "-- slipway:offline\nALTER TABLE items RENAME owner TO buyer;"
	andFails     = "\nSELECT 1 / 0;"
)

func TestBadDays(t *testing.T) {
	eachMainInstaller(t, func(t *testing.T, with newInstaller) {
		s := newStore(t, cluster.NewApp(t), with, storeRelease{MigratedBy: "sql", Held: true})
		s.migrateSlowly()
		if started := s.awaitStarts(); len(started) != storeReplicas {
			t.Errorf("an install started %v", started)
		}
		s.startRequests()
		if log := s.JobLog(); strings.Contains(log, "warning") || strings.Contains(log, "hint") {
			t.Errorf("a healthy run has advice:\n%s", log)
		}

		// The new pods never become ready. The run ends all the same, so the revert need not wait.
		good := s.storeRelease
		s.NeverReady = true
		s.applyOnly()
		awaitLastRun(s.App, corev1.PodSucceeded, "opened the key")
		s.storeRelease = good
		s.begin()()
		s.awaitStarts()
		s.checkNoRequestFailed("a release that never became ready, and its revert")

		// An offline migration fails, and the old pods come back with no commit.
		s.Columns, s.Migrations = "id, buyer", append(slices.Clone(good.Migrations), renamesOwner+andFails)
		s.applyOnly()
		awaitLastRun(s.App, corev1.PodFailed, "SQLSTATE 22012")
		checkOnlyDowntime(t, s.requests["store"])
		s.Migrations[1] = renamesOwner
		s.starts["store"].Take()
		s.begin()()
		checkOnlyDowntime(t, s.requests["store"])
		s.awaitStarts()

		// A rollback across that migration is refused, and the newer pods go on serving.
		renamed := s.storeRelease
		s.storeRelease = good
		s.applyOnly()
		awaitLastRun(s.App, corev1.PodFailed, "1001_change.sql of the release")
		s.awaitHeldPods()
		s.checkNoRequestFailed("a refused rollback")

		// Once a backup is restored it goes through, and the newer release is then held like the first time.
		_, err := s.db.ExecContext(t.Context(), `ALTER TABLE items RENAME buyer TO owner;
			DELETE FROM goose_db_version WHERE version_id = 1001; DELETE FROM goose_db_version_slipway_files WHERE version = 1001`)
		s.Check(err)
		s.begin()()
		s.awaitStarts()
		s.storeRelease = renamed
		s.migrateSlowly()
		if started := s.awaitStarts(); len(started) != storeReplicas {
			t.Errorf("the release that was shipped again started %v", started)
		}
	})
}

func TestInstallAfterAnUninstallIsHeldAgain(t *testing.T) {
	s := newStore(t, cluster.NewApp(t), withHelm(cluster.Helm4), storeRelease{MigratedBy: "sql", Held: true})
	s.begin()()
	_, err := s.Helm(cluster.Helm4, storeChart).Run("uninstall", s.Namespace, "--wait")
	s.Check(err)
	_, err = s.db.ExecContext(t.Context(), "DROP OWNED BY "+s.db.Name)
	s.Check(err)
	s.starts["store"].Take()
	s.migrateSlowly()
}

func (s *store) applyOnly() {
	s.t.Helper()
	s.writeValues()
	s.installer.apply()
}

// awaitStarts waits for the rollout, and returns the pods that have started since the last look.
func (s *store) awaitStarts() []cluster.Start {
	s.t.Helper()
	s.AwaitReplicas("app=store", storeReplicas)
	return s.starts["store"].Take()
}

// awaitLastRun waits until the newest Slipway pod has ended that way, with that text in its log.
func awaitLastRun(app *cluster.App, phase corev1.PodPhase, text string) {
	app.Eventually(fmt.Sprintf("a run that has %s with %q", phase, text), func() error {
		pods := app.Pods(cluster.SlipwayPods)
		if len(pods) == 0 || pods[len(pods)-1].Status.Phase != phase {
			return errors.New("the last has not")
		}
		if log := app.Log(pods[len(pods)-1]); !strings.Contains(log, text) {
			return errors.New(log)
		}
		return nil
	})
}
