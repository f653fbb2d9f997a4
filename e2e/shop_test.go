package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/e2e/cluster"
)

const (
	shopChart  = "examples/quickstart/chart"
	shopValues = shopChart + "/values.yaml"
	shopPods   = "app=shop"
)

// shop is the quickstart in one test's namespace.
type shop struct {
	*cluster.App
	t      *testing.T
	db     *cluster.Postgres
	starts *cluster.Starts
}

func newShop(t *testing.T) shop {
	t.Helper()
	app := cluster.NewApp(t)
	return shop{App: app, t: t, db: app.Postgres(), starts: app.WatchStarts(shopPods)}
}

// deliverDatabaseLate lets the Job miss first the Secret and then the server.
func (s shop) deliverDatabaseLate() {
	s.t.Helper()
	s.AwaitLog(cluster.SlipwayPods, "Secret/postgres")
	s.db.CreateSecret()
	s.Eventually("the Job to read the Secret", func() error {
		for _, r := range s.Requests(time.Time{}) {
			if r.ObjectRef.Name == "postgres" && r.ResponseStatus.Code == http.StatusOK {
				return nil
			}
		}
		return errors.New("it has not")
	})
	s.db.CreateService()
}

// checkInstalled checks the outcome of a first install, which no pod may have needed two tries for.
func (s shop) checkInstalled() {
	s.t.Helper()
	for _, pod := range s.Pods(cluster.SlipwayPods) {
		if pod.Status.Phase != corev1.PodSucceeded {
			s.t.Errorf("Pod/%s is %s", pod.Name, pod.Status.Phase)
		}
		if strings.Contains(s.Log(pod), s.db.Password()) {
			s.t.Errorf("Pod/%s printed the password", pod.Name)
		}
	}
	s.checkSchema("1")
	if len(s.db.Writes()) == 0 || len(s.Writes(time.Time{})) == 0 {
		s.t.Error("the logs of PostgreSQL and the API server must show the first run's writes")
	}
	checkEveryReplicaAdmits(s.t, s.App, shopPods)
}

func (s shop) checkSchema(version string) {
	s.t.Helper()
	if got := s.db.Value("SELECT max(version_id) FROM goose_db_version"); got != version {
		s.t.Errorf("the schema is at %s, want %s", got, version)
	}
}

func (s shop) addMigration(name, statement string) {
	s.t.Helper()
	s.Write(shopValues, s.Read(shopValues)+fmt.Sprintf("      %s: |\n        -- +goose Up\n        %s\n", name, statement))
}

// checkRestarts checks how often an action starts each of the three replicas. Held pods that never ran do not count.
func (s shop) checkRestarts(want int, what string, action func()) {
	s.t.Helper()
	s.starts.Take()
	action()
	if started := s.starts.Take(); len(started) != 3*want {
		s.t.Fatalf("%s must cause %d restarts, but started %v", what, want, started)
	}
}

// checkNoRollout checks that an action leaves the pod template alone.
func (s shop) checkNoRollout(what string, action func()) {
	s.t.Helper()
	before := rollouts(s.App, "shop")
	action()
	if got := rollouts(s.App, "shop") - before; got != 0 {
		s.t.Fatalf("%s caused %d rollouts", what, got)
	}
}

// checkRunsAndWritesNothing checks that an action reruns the Job, which only reads, and rolls nothing.
func (s shop) checkRunsAndWritesNothing(what string, action func()) {
	s.t.Helper()
	s.checkRunOnlyReads(what, func() { s.checkNoRollout(what, action) })
}

func (s shop) checkRunOnlyMovesKeys(what string, action func()) {
	s.t.Helper()
	s.checkRunOnlyReads(what, action, "configmaps", "events", "pods")
}

// checkRunOnlyReads lets the run write the resources that are excepted.
func (s shop) checkRunOnlyReads(what string, action func(), except ...string) {
	s.t.Helper()
	since, statements := time.Now(), len(s.db.Writes())
	action()
	if len(s.Requests(since)) == 0 {
		s.t.Fatalf("%s did not rerun the Job", what)
	}
	api := slices.DeleteFunc(s.Writes(since), func(r cluster.Request) bool { return slices.Contains(except, r.ObjectRef.Resource) })
	if sql := s.db.Writes()[statements:]; len(api)+len(sql) > 0 {
		s.t.Fatalf("%s wrote %v to the API server and %q to the database", what, api, sql)
	}
}

func rollouts(app *cluster.App, deployment string) int {
	var found *appsv1.Deployment
	app.Eventually("the controller to see Deployment/"+deployment, func() error {
		if found = cluster.Get[appsv1.Deployment](app, deployment); found.Status.ObservedGeneration < found.Generation {
			return fmt.Errorf("it is at generation %d", found.Status.ObservedGeneration)
		}
		return nil
	})
	revision, err := strconv.Atoi(found.Annotations["deployment.kubernetes.io/revision"])
	app.Check(err)
	return revision
}

func checkJobSaid(t *testing.T, app *cluster.App, texts ...string) {
	t.Helper()
	log := app.JobLog()
	for _, text := range texts {
		if !strings.Contains(log, text) {
			t.Errorf("the Job did not say %q:\n%s", text, log)
		}
	}
}
