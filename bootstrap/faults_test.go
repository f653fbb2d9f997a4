package bootstrap_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/bootstrap"
	"github.com/slipway-k8s/slipway/bootstrap/internal/step"
	"github.com/slipway-k8s/slipway/internal/test/testenv"
)

// typo has a webhook that calls shop, and a certificate that does not name it.
const typo = "ca: {secret: ca}\ncertificates: [{secret: tls, services: [shpo]}]\ncaBundles: [" + webhookRef + "]\nverify: {mode: disabled}\n"

// failBeside makes the typo fail the run once started says that other work is under way.
// Then it lets that work end.
func (a *app) failBeside(started func() error, release func()) *call {
	a.t.Helper()
	judged := make(chan struct{})
	c := a.call(bootstrap.Options{}.WithGraces(func(g *step.Graces) { g.Rename = 0 }), func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		// A watch of the webhook is closed once it has been judged.
		if r.URL.Query().Has("watch") {
			context.AfterFunc(r.Context(), sync.OnceFunc(func() {
				select {
				case judged <- struct{}{}:
				case <-a.t.Context().Done():
				}
			}))
		}
		return next.RoundTrip(r)
	})
	testenv.Eventually(a.t, started)
	a.Apply(webhookYAML(shopService))
	<-judged
	time.Sleep(200 * time.Millisecond) // an interruption would have arrived by now
	release()
	return c.ends("no certificate names a server that it calls")
}

func TestFailureElsewhereLetsAStatementEndAndStartsNoOther(t *testing.T) {
	dir := t.TempDir()
	a := sqlApp{dir: dir, app: newApp(t, typo+"databases: [{name: main, connection: {url: {secret: db, key: uri}}, sql: {baseline: 0, lockTimeout: 2m, path: "+strconv.Quote(dir)+"}}]")}
	a.db = testenv.Database(t)
	a.Apply(secretYAML("db", "uri", a.db.URL))
	a.migration("1_slow.sql", "-- +goose NO TRANSACTION\nCALL slow();")
	a.migration("2_next.sql", "CREATE TABLE next (id int);")
	exec := func(statements string) {
		if _, err := a.db.Exec(statements); err != nil {
			t.Fatal(err)
		}
	}
	exec(`CREATE TABLE go (id int); CREATE TABLE started (id int);
CREATE PROCEDURE slow() LANGUAGE plpgsql AS $$ BEGIN
  INSERT INTO started VALUES (1); COMMIT;
  WHILE NOT EXISTS (SELECT FROM go) LOOP PERFORM pg_sleep(0.02); END LOOP;
END $$`)
	a.failBeside(func() error { return a.db.QueryRow("SELECT id FROM started").Scan(new(int)) }, func() {
		time.Sleep(6 * time.Second) // even a cancelled statement is given five seconds to end
		exec("INSERT INTO go VALUES (1)")
	})

	a.edit("shpo", "shop")
	a.start("run").exits(0, `"action":"migrated","reason":"1 to 2"`)
}

func TestFailureElsewhereLetsACommandEndAndStartsNoOther(t *testing.T) {
	dir := t.TempDir()
	a := newApp(t, typo+fmt.Sprintf(`
databases: [{name: main, commands: {upgrade: [sh, -c, 'cd "$0"; touch started; until [ -e go ]; do sleep 0.02; done; touch ended', %[1]q]}}]
tasks: [{name: next, run: [sh, -c, 'touch "$0/next"', %[1]q]}]`, dir))
	exists := func(name string) error { _, err := os.Stat(filepath.Join(dir, name)); return err }
	c := a.failBeside(func() error { return exists("started") }, func() { _ = os.WriteFile(filepath.Join(dir, "go"), nil, 0o600) })
	if exists("ended") != nil || exists("next") == nil || !strings.HasSuffix(c.actions(), "database/main ran") || strings.Contains(c.err.Error(), "stopped") {
		t.Errorf("got %s, and: %v", c.actions(), c.err)
	}
}

func TestExemptionThatCannotBeRemovedIsShownBesideAnotherFailure(t *testing.T) {
	a := newApp(t, seedConfig+"waitFor: [Pod/failed]")
	a.guarded("CREATE")
	exempt := make(chan struct{})
	var patches atomic.Int32
	a.Patch(webhookRef, "[{op: replace, path: /webhooks/0/timeoutSeconds, value: 29}]")
	c := a.call(bootstrap.Options{}, func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		if r.Method != http.MethodPatch || !strings.Contains(r.URL.Path, "webhookconfigurations") {
			return next.RoundTrip(r)
		}
		// The bundle, the exemption, and then its removal.
		switch patches.Add(1) {
		case 2:
			close(exempt)
		case 3:
			return answer(r, http.StatusBadRequest)
		}
		return next.RoundTrip(r)
	})
	<-exempt
	a.Apply("{apiVersion: v1, kind: Pod, metadata: {name: failed}, spec: {containers: [{name: a, image: a}]}}")
	a.Patch("Pod/failed", "{status: {phase: Failed}}", "status")
	c.ends("exemption could not be removed")
}

func TestRenewGeneratesNothing(t *testing.T) {
	a := newApp(t, "secrets: [{secret: db, generate: {user: {}, password: {}}}]\nworkloads: [{ref: Deployment/shop, secrets: [db]}]")
	a.Apply(workloadYAML("Deployment", "shop", "db", "replicas: 0"))
	a.sync("Secret/db created", "Deployment/shop restarted")
	for _, lose := range []func(){func() { a.Patch("Secret/db", "{data: {password: null}}") }, func() { a.Delete("Secret/db") }} {
		lose()
		a.wantNoWrites(func() {
			a.start("run", "--mode", "renew").exits(0, "warning: Secret/db: it has no value for password", "renew generates none", `"Deployment/shop","action":"skipped"`)
		})
	}
}

func TestSuccessResetsTheGraceOfADenial(t *testing.T) {
	a := newApp(t, certificateConfig)
	noGrace := bootstrap.Options{}.WithGraces(func(g *step.Graces) { g.Denial = 0 })
	var reads, denials atomic.Int32
	a.call(noGrace, func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		if r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, "/ca") && reads.Add(1)%2 == 1 {
			denials.Add(1)
			return answer(r, http.StatusUnauthorized)
		}
		return next.RoundTrip(r)
	}).ends()
	if denials.Load() < 2 {
		t.Errorf("only %d requests were denied", denials.Load())
	}
	a.call(noGrace, func(r *http.Request, _ http.RoundTripper) (*http.Response, error) {
		return answer(r, http.StatusUnauthorized)
	}).ends("credentials")
}

func TestWriteThatIsStoredButAnsweredWith500IsReported(t *testing.T) {
	a := newApp(t, certificateConfig+"secrets: [{secret: db, generate: {password: {}}}]\nworkloads: [Deployment/shop]")
	a.Apply(workloadYAML("Deployment", "shop", "tls", "replicas: 0"))
	var seen sync.Map
	c := a.call(bootstrap.Options{}, func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		if r.Method == http.MethodGet {
			return next.RoundTrip(r)
		}
		// Each write first fails without effect, and then with it.
		if _, again := seen.LoadOrStore(r.URL.Path, true); again {
			if response, err := next.RoundTrip(r); err == nil {
				_ = response.Body.Close()
			}
		}
		return answer(r, http.StatusInternalServerError)
	}).ends()
	if want := "Secret/db created, Secret/ca created, Secret/tls created, Deployment/shop restarted"; c.actions() != want {
		t.Errorf("got %s", c.actions())
	}
}

func TestEveryFailureOfABatchIsShown(t *testing.T) {
	a := newApp(t, "ca: {secret: ca}\ncertificates: [{secret: a, services: [a]}, {secret: b, services: [b]}, {secret: c, services: [c]}]")
	c := a.call(bootstrap.Options{}, func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		if name := filepath.Base(r.URL.Path); r.Method != http.MethodGet && (name == "a" || name == "c") {
			return answer(r, http.StatusBadRequest)
		}
		return next.RoundTrip(r)
	}).ends("Secret/a: ", "Secret/c: ")
	if want := "Secret/ca created, Secret/b created"; c.actions() != want {
		t.Errorf("got %s", c.actions())
	}
}

func TestBarePluralNamesACoreKind(t *testing.T) {
	a := newApp(t, `
objects: [{resource: limitranges, manifest: {apiVersion: v1, kind: LimitRange, metadata: {name: small}, spec: {limits: []}}}]
waitFor: [limitranges/small]`)
	a.sync("LimitRange/small created")
}

func TestCheckOfAPlanThatCannotReadADatabaseFails(t *testing.T) {
	a := newSQLApp(t, "{url: {secret: db, key: uri}}")
	a.start("plan", "--check").exits(1, "error: database/main: it could not be read")
}
