package e2e

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/e2e/cluster"
	"github.com/slipway-k8s/slipway/internal/test/testenv"
)

const (
	minifluxChart    = "examples/miniflux/chart"
	minifluxPods     = "app=miniflux"
	minifluxReplicas = 3
	oldMiniflux      = "example.com/miniflux:2.3.5"
	newMiniflux      = "example.com/miniflux:2.3.6"
)

var minifluxImages sync.Once

// miniflux is the example's real application. Its upgrade drops a column that the old version reads for each API request.
type miniflux struct {
	*cluster.App
	t         testing.TB
	db        *cluster.Postgres
	installer installer
	starts    *cluster.Starts
	requests  *stream
	image     string
}

// prepareMiniflux installs nothing yet. The chart may be edited before the first release.
func prepareMiniflux(t testing.TB, app *cluster.App) *miniflux {
	minifluxImages.Do(func() {
		const roots = "/etc/ssl/certs/ca-certificates.crt"
		for _, image := range []string{oldMiniflux, newMiniflux} {
			_, version, _ := strings.Cut(image, ":")
			for from, to := range map[string]string{testenv.Tool(t, "miniflux-"+version): "/out/miniflux.app", roots: roots} {
				_, err := app.Run("install", "-D", from, "stage/"+to)
				app.Check(err)
			}
			app.BuildImage(image, "--build-context=build="+app.Path("stage"), app.Path("examples/miniflux"))
		}
		_, err := app.Run("rm", "-r", "stage") // or it would be committed for Argo CD
		app.Check(err)
	})
	m := &miniflux{App: app, t: t, db: app.Postgres().Arrive(), starts: app.WatchStarts(minifluxPods), image: oldMiniflux}
	app.Kubectl("create", "secret", "generic", "miniflux", "--from-literal",
		fmt.Sprintf("database-url=%s?sslmode=disable", cluster.Get[corev1.Secret](app, "postgres").Data["uri"]))
	return m
}

func (m *miniflux) setImage(image string) {
	m.Edit(minifluxChart+"/values.yaml", m.image, image)
	m.image = image
}

// install applies the old version, and starts requests to a path that reads the database.
func (m *miniflux) install(with newInstaller) {
	m.installer = with(m.t, m.App, minifluxChart)
	m.installer.begin()()
	m.checkRelease("135")
	_, err := m.db.ExecContext(m.t.Context(), `INSERT INTO users (username, password) VALUES ('reader', '');
		INSERT INTO api_keys (user_id, token, description) SELECT id, 'key', 'test' FROM users`)
	m.Check(err)
	url := "http://" + cluster.Get[corev1.Service](m.App, "miniflux").Spec.ClusterIP + "/v1/me"
	web := &http.Client{Timeout: 3 * time.Second, Transport: withAPIKey{&http.Transport{DisableKeepAlives: true}}}
	send := func(ctx context.Context) error { return fetchWith(ctx, web, url) }
	m.Eventually("the API to answer", func() error { return send(m.t.Context()) })
	m.requests = newStream(m.t, m.App, 200*time.Millisecond, send)
}

type withAPIKey struct{ next http.RoundTripper }

func (w withAPIKey) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("X-Auth-Token", "key")
	return w.next.RoundTrip(r)
}

// checkRelease waits for the rollout, in which each replica must have started once.
func (m *miniflux) checkRelease(schema string) {
	m.t.Helper()
	m.AwaitReplicas(minifluxPods, minifluxReplicas)
	if started, got := m.starts.Take(), m.db.Value("SELECT version FROM schema_version"); len(started) != minifluxReplicas || got != schema {
		m.t.Fatalf("%v started on the schema %s, want %d pods on %s", started, got, minifluxReplicas, schema)
	}
}

// checkServes forgets the requests so far, and wants the next ones answered.
func (m *miniflux) checkServes(during func()) {
	m.t.Helper()
	m.requests.awaitAnswers()
	m.requests.take()
	during()
	m.requests.awaitAnswers()
	if _, failures := m.requests.take(); len(failures) > 0 {
		m.t.Errorf("%d requests failed, the first with: %v", len(failures), failures[0])
	}
}

func TestMinifluxIsUpgradedAndItsRollbackIsRefused(t *testing.T) {
	eachMainInstaller(t, func(t *testing.T, with newInstaller) {
		m := prepareMiniflux(t, cluster.NewApp(t))
		m.install(with)

		since := time.Now()
		m.setImage(newMiniflux)
		m.installer.begin()()
		m.checkRelease("137")
		checkPodsWereWoken(t, m.App, since)

		m.checkServes(func() {
			m.setImage(oldMiniflux)
			m.installer.apply()
			awaitLastRun(m.App, corev1.PodFailed, "removed the column api_keys.token")
		})
		if started := m.starts.Take(); len(started) > 0 {
			t.Errorf("the rollback started %v", started)
		}
	})
}

func TestMinifluxRollsWhenItsTagHasMoved(t *testing.T) {
	eachMainInstaller(t, func(t *testing.T, with newInstaller) {
		m := prepareMiniflux(t, cluster.NewApp(t))
		moving := "example.com/miniflux:" + m.Namespace
		m.MoveTag(moving, oldMiniflux)
		m.setImage(moving)
		m.install(with)

		m.MoveTag(moving, newMiniflux)
		m.installer.rerun()
		m.Eventually("a restart", func() error {
			if log := m.JobLog(); !strings.Contains(log, "the image that migrated is not the one that its pods run") {
				return fmt.Errorf("the log is:\n%s", log)
			}
			return nil
		})
		m.Kubectl("rollout", "status", "deployment/miniflux")
		m.checkRelease("137")
		m.checkServes(func() {})
	})
}
