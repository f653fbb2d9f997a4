package e2e

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"github.com/slipway-k8s/slipway/e2e/cluster"
)

func TestHoldFromInstallToFailureAndFix(t *testing.T) {
	eachInstaller(t, func(t *testing.T, with newInstaller) {
		s := newStore(t, cluster.NewApp(t), with, storeRelease{
			MigratedBy: "sql", Held: true, TLS: true, Workloads: map[string]string{"store": "Deployment", "ledger": "StatefulSet"},
		})
		s.migrateSlowly()
		s.startRequests()

		s.addColumn("total")
		s.migrateSlowly()
		s.checkEachReplicaStartedOnce("a slow migration")

		since, statements := time.Now(), len(s.db.Writes())
		s.installer.rerun()
		if api, sql := s.Writes(since), s.db.Writes()[statements:]; len(s.Requests(since)) == 0 || len(api)+len(sql) > 0 {
			t.Errorf("a rerun must only read, but made %d requests, and wrote %v and %q", len(s.Requests(since)), api, sql)
		}
		s.checkStarts("a rerun", nil)

		good := s.storeRelease
		s.failMigration()
		s.storeRelease = good
		s.writeValues()
		s.installer.rollBack()
		// The StatefulSet had given up one pod.
		s.checkStarts("a rollback", map[string]int{"ledger": 1})
		s.checkStatus(0)

		s.failMigration()
		s.storeRelease = good
		s.addColumn("note")
		s.DNSNames = []string{"store.example.com"}
		s.migrateSlowly()
		s.checkEachReplicaStartedOnce("a fix with a new certificate")
		s.checkEveryPodServes("store.example.com")
		s.checkStatus(0)
	})
}

func TestHoldAddedToALiveReleaseThatMigratesItself(t *testing.T) {
	eachInstaller(t, func(t *testing.T, with newInstaller) {
		s := newStore(t, cluster.NewApp(t), with, storeRelease{MigratedBy: "from", TLS: true})
		s.install()

		s.Held = true
		s.addColumn("total")
		s.migrateSlowly()
		s.checkEachReplicaStartedOnce("adding the hold")

		s.addColumn("note")
		s.DNSNames = []string{"store.example.com"}
		s.migrateSlowly()
		s.checkEachReplicaStartedOnce("a slow migration with a new certificate")
		s.checkEveryPodServes("store.example.com")
	})
}

// failMigration applies a release with a mistake, and checks what a person then finds without reading a pod's log.
func (s *store) failMigration() {
	s.t.Helper()
	cause := map[string]string{"sql": "ALTER TABLE itms ADD COLUMN note text): SQLSTATE 42P01", "from": "upgrade exited 1"}[s.MigratedBy]
	keys := s.openKeys()
	s.addColumn("note")
	s.Migrations[len(s.Migrations)-1] = "ALTER TABLE itms ADD COLUMN note text;"
	s.writeValues()
	s.installer.fail()
	job := awaitFailedRun(s.App)
	s.awaitHeldPods()

	for _, object := range []string{"job/" + job, "deployment/store", "configmap/store-report"} {
		if _, events, _ := strings.Cut(s.Kubectl("describe", object), "\nEvents:"); !strings.Contains(events, cause) {
			s.t.Errorf("kubectl describe %s does not give the cause among its events:%s", object, events)
		}
	}
	s.checkStatus(1, "database/main", cause)
	if now := s.openKeys(); !slices.Equal(now, keys) {
		s.t.Errorf("a failed migration changed the open keys from %v to %v", keys, now)
	}
	s.checkNoRequestFailed("a failed migration")
}

// awaitFailedRun waits until the newest Slipway pod has failed, and returns the name of its Job.
func awaitFailedRun(app *cluster.App) (job string) {
	app.Eventually("the run to fail", func() error {
		pods := app.Pods(cluster.SlipwayPods)
		if len(pods) == 0 || pods[len(pods)-1].Status.Phase != corev1.PodFailed {
			return errors.New("it has not")
		}
		job = pods[len(pods)-1].Labels["job-name"]
		return nil
	})
	return job
}

func (s *store) checkStatus(code int, texts ...string) {
	s.t.Helper()
	status := s.Command("slipway", "status", "-n", s.Namespace)
	out, _ := status.CombinedOutput()
	if status.ProcessState.ExitCode() != code || slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(string(out), text) }) {
		s.t.Errorf("slipway status must exit %d with %q, but exited %d:\n%s", code, texts, status.ProcessState.ExitCode(), out)
	}
}

func TestHoldKeepsAColumnUntilItsLastReaderIsGone(t *testing.T) {
	s := newStore(t, cluster.NewApp(t), withHelm(cluster.Helm4), storeRelease{MigratedBy: "sql", Held: true})
	s.install()

	since := time.Now()
	s.addColumn("buyer")
	s.Columns, s.Migrations = "id, buyer", append(s.Migrations, "-- slipway:finish\nALTER TABLE items DROP COLUMN owner;")
	// An old pod that is draining gets no requests from the Service, so the database says who was there.
	_, err := s.db.ExecContext(t.Context(), `
		CREATE TABLE drops AS SELECT 0::bigint AS readers WITH NO DATA;
		CREATE FUNCTION count_readers() RETURNS event_trigger LANGUAGE plpgsql SECURITY DEFINER AS $$ BEGIN
			INSERT INTO drops SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND query = 'SELECT id, owner FROM items'
			AND EXISTS (SELECT FROM pg_event_trigger_dropped_objects() WHERE object_identity = 'public.items.owner');
		END $$;
		CREATE EVENT TRIGGER count_readers ON sql_drop EXECUTE FUNCTION count_readers()`)
	s.Check(err)
	s.migrateSlowly()
	s.checkEachReplicaStartedOnce("a release that adds one column and drops another")
	if columns := s.db.Value("SELECT string_agg(column_name, ', ' ORDER BY ordinal_position) FROM information_schema.columns WHERE table_name = 'items'"); columns != s.Columns {
		t.Errorf("the table has the columns %s, want %s", columns, s.Columns)
	}
	if readers := s.db.Value("SELECT sum(readers) FROM drops"); readers != "0" {
		t.Errorf("%s connections of old pods were open when the column was dropped", readers)
	}
	checkPodsWereWoken(t, s.App, since)

	s.installer.rerun()
	s.checkStarts("the run after a contracting file", nil)
}

func checkPodsWereWoken(t *testing.T, app *cluster.App, since time.Time) {
	t.Helper()
	if !slices.ContainsFunc(app.Writes(since), func(r cluster.Request) bool {
		return r.Verb == "patch" && r.ObjectRef.Resource == "pods" && r.ResponseStatus.Code == 200
	}) {
		t.Errorf("no pod was woken: %v", app.Writes(since))
	}
}

func TestHoldLetsEvictedAndAddedPodsStartByThemselves(t *testing.T) {
	s := newStore(t, cluster.NewApp(t), withHelm(cluster.Helm3), storeRelease{MigratedBy: "from", Held: true})
	s.migrateSlowly()
	s.startRequests()
	evict := func() {
		pods := s.Pods("app=store")
		s.Check(s.Client.SubResource("eviction").Create(t.Context(), &pods[slices.IndexFunc(pods, cluster.HasStarted)], &policyv1.Eviction{}))
	}

	since := time.Now()
	s.Kubectl("scale", "deployment/store", "--replicas=3")
	s.AwaitReplicas("app=store", 3)
	s.Kubectl("scale", "deployment/store", "--replicas=2")
	s.checkStarts("scaling", map[string]int{"store": 1})
	evict()
	s.checkStarts("an eviction", map[string]int{"store": 1})
	if requests := s.Requests(since); len(requests) > 0 {
		t.Errorf("the pods must need no run and no token, but there were the requests %v", requests)
	}

	// The old release's key stays open while the new one's is closed.
	good := s.storeRelease
	s.failMigration()
	evict()
	s.Eventually("the old pod to be replaced", func() error {
		if len(s.starts["store"].Take()) == 0 {
			return errors.New("none has started")
		}
		return nil
	})
	s.storeRelease = good
	s.addColumn("note")
	s.begin()()
	s.checkEachReplicaStartedOnce("an eviction after a failed migration, and the fix")
}

func TestHoldUnderRecreateMigratesOnceOldPodsAreGone(t *testing.T) {
	s := newStore(t, cluster.NewApp(t), withHelm(cluster.Helm4), storeRelease{MigratedBy: "sql", Held: true, Recreate: true})
	s.install()

	s.Columns, s.Migrations = "id, buyer", append(s.Migrations, "ALTER TABLE items RENAME owner TO buyer;")
	resume := s.db.StallDDL()
	wait := s.begin()
	s.db.AwaitStalledDDL()
	checkNoPodRuns(t, s.App, "app=store")
	s.awaitHeldPods()
	resume()
	wait()

	checkOnlyDowntime(t, s.requests["store"])
	s.checkEachReplicaStartedOnce("the time after a renamed column")
}

func checkNoPodRuns(t *testing.T, app *cluster.App, selector string) {
	t.Helper()
	for _, pod := range app.Pods(selector) {
		if slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return c.State.Running != nil }) {
			t.Errorf("the migration began while Pod/%s ran", pod.Name)
		}
	}
}

// checkOnlyDowntime waits until requests are answered again. They may have found no pod, but none may have got a pod's error.
func checkOnlyDowntime(t *testing.T, requests *stream) {
	t.Helper()
	requests.awaitAnswers()
	_, failures := requests.take()
	if len(failures) == 0 {
		t.Error("there must have been some downtime")
	}
	for _, failure := range failures {
		if _, unanswered := errors.AsType[*url.Error](failure); !unanswered {
			t.Fatalf("a pod failed a request: %v", failure)
		}
	}
	requests.awaitAnswers()
}

func TestJobOfAFailedHelmUpgradeStopsOnceSuperseded(t *testing.T) {
	s := newStore(t, cluster.NewApp(t), withHelm(cluster.Helm3), storeRelease{MigratedBy: "sql", Held: true, TLS: true})
	s.install()
	for i, stuck := range []struct {
		on    string
		spoil func()
	}{
		{"Secret/never", func() { s.WaitFor = []string{"Secret/never"} }},
		{"Deployment/store", func() {
			// A new certificate is what makes the run await the rollout.
			s.Image, s.DNSNames = "example.com/absent:1", []string{"store.example.com"}
		}},
	} {
		job := fmt.Sprintf("%s-slipway-r%d", s.Namespace, 2+2*i)
		good := s.storeRelease
		stuck.spoil()
		s.addColumn(fmt.Sprint("total", i))
		s.writeValues()
		s.installer.fail()
		s.Eventually("Job/"+job+" to wait for "+stuck.on, func() error {
			if log := s.JobLog(); !regexp.MustCompile(stuck.on + ` +waiting|waiting.*` + stuck.on).MatchString(log) {
				return errors.New(log)
			}
			return nil
		})

		s.Image, s.WaitFor = good.Image, good.WaitFor
		s.addColumn(fmt.Sprint("note", i))
		s.begin()()
		s.AwaitJob(job)
		if log := s.Log(s.Pods("job-name=" + job)[0]); !strings.Contains(log, "skipped") {
			t.Errorf("Job/%s does not say that it stood down:\n%s", job, log)
		}
		s.checkEachReplicaStartedOnce("a release after one that was stuck on " + stuck.on)
		s.checkStatus(0)
	}

	// Helm leaves the Jobs of failed upgrades behind.
	s.Kubectl("delete", "job", "-l", "app.kubernetes.io/name=slipway,app.kubernetes.io/instance="+s.Namespace)
	if jobs := s.Kubectl("get", "jobs", "--output=name"); jobs != "" {
		t.Errorf("the documented clean-up left %s", jobs)
	}
}
