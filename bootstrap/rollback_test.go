package bootstrap_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/internal/test/testenv"
)

const dropsName = "ALTER TABLE users DROP COLUMN name;"

// ship rolls out a release with one more file.
func (a heldApp) ship(key, file, statements string) *job {
	a.t.Helper()
	a.migration(file, statements)
	a.apply(key)
	j := a.run(key).exits(0)
	a.awaitRollout(a.kind + "/shop")
	a.takeStarts()
	return j
}

// revert applies a release that lacks the file.
func (a heldApp) revert(key, file string) {
	a.t.Helper()
	if err := os.Remove(filepath.Join(a.dir, file)); err != nil {
		a.t.Fatal(err)
	}
	a.apply(key)
}

func (a heldApp) exec(statements string) {
	a.t.Helper()
	if _, err := a.db.Exec(statements); err != nil {
		a.t.Fatal(err)
	}
}

// restore takes the database back to before a version, with statements that undo it.
func (a heldApp) restore(version int, undo string) {
	a.t.Helper()
	a.exec(fmt.Sprintf("%s; DELETE FROM goose_db_version WHERE version_id >= %d; DROP TABLE goose_db_version_slipway_files", undo, version))
}

func TestRollbackAcrossARemovalIsRefusedUntilAPersonAllowsIt(t *testing.T) {
	for name, statements := range map[string]string{"drop": dropsName, "finish": contracts, "rename": "ALTER TABLE users RENAME name TO title;"} {
		t.Run(name, func(t *testing.T) {
			a := newHeldApp(t, "Deployment", "")
			a.install()
			a.ship("v2", "2_drop.sql", statements).exits(0, "closed the key v1")
			a.wantKeys("v2")

			a.revert("v1", "2_drop.sql")
			const refusal = "the release v1 may not fit this schema: 2_drop.sql of the release v2 removed the column users.name"
			a.wantNoWrites(func() {
				a.start("plan").exits(3, refusal)
				a.run("v1", "--mode", "prepare").exits(3, refusal)
				a.run("v1").exits(3, refusal, "Deployment/shop has 2 of 2 pods serving", `patch configmap hold -p '{"data":{"v1":"allowed"}}'`)
			})
			a.wantStarts("")

			a.Patch("ConfigMap/hold", "{data: {v1: allowed}}")
			a.awaitRollout("Deployment/shop")
			if j := a.run("v1").exits(0, "closed the key v2"); strings.Contains(j.all(), "may fail") {
				t.Errorf("it warns:\n%s", j.all())
			}
			a.wantNoWrites(func() { a.run("v1").exits(0) })
			a.wantKeys("v1")
		})
	}
}

func TestRollbackThatFitsStartsWithNoRun(t *testing.T) {
	for name, statements := range map[string]string{"additive": "CREATE TABLE orders (id int);", "unused": "-- slipway:unused\n" + dropsName} {
		t.Run(name, func(t *testing.T) {
			a := newHeldApp(t, "Deployment", "")
			a.install()
			a.ship("v2", "2_x.sql", statements)
			a.revert("v1", "2_x.sql")
			a.wantStarts("v1@2 v1@2")
			a.run("v1").exits(0, "closed the key v2")
			a.wantStarts("")
		})
	}
}

func TestRevertToPodsThatNeverStoppedIsNotRefused(t *testing.T) {
	a := newHeldApp(t, "Deployment", "")
	a.install()
	a.unready.Store(true)
	a.migration("2_drop.sql", dropsName)
	a.apply("v2")
	a.run("v2", "--wait=false").exits(0)
	a.run("v2", "--mode", "renew").exits(0)
	a.wantKeys("v1", "v2")
	a.revert("v1", "2_drop.sql")
	a.run("v1").exits(0, "the release v1 may fail on this schema: 2_drop.sql")
	a.wantKeys("v1")
}

func TestRestoredDatabase(t *testing.T) {
	a := newHeldApp(t, "Deployment", "")
	a.install()
	a.ship("v2", "2_drop.sql", dropsName)

	a.restore(2, "ALTER TABLE users ADD name text")
	a.start("plan").exits(0, `"Deployment/shop","action":"restarted"`)
	a.run("v2").exits(0, "1 to 2", "schema changed")
	a.wantStarts("v2@2 v2@2")

	a.restore(2, "ALTER TABLE users ADD name text")
	a.revert("v1", "2_drop.sql")
	a.run("v1").exits(0)
	a.wantStarts("v1@1 v1@1")
	a.wantKeys("v1")

	a.migration("2_drop.sql", dropsName)
	a.apply("v2")
	a.wantStarts("")
	a.run("v2").exits(0)
	a.wantStarts("v2@2 v2@2")
}

func TestKeyThatAnyPodNeedsStaysOpenAndRenewClosesItLater(t *testing.T) {
	a := newHeldApp(t, "Deployment", "")
	a.install()
	a.Apply(heldYAML("Deployment", "unlisted", "v1"))
	a.awaitRollout("Deployment/unlisted")
	a.ship("v2", "2_drop.sql", dropsName)
	a.wantKeys("v1", "v2")
	a.Patch("Deployment/unlisted", "{spec: {replicas: 0}}")
	a.awaitPods(2)
	a.id = a.Grant(a.config, "mode: renew")
	a.run("v2", "--mode", "renew").exits(0, "closed the key v1")
	a.wantNoWrites(func() { a.run("v2", "--mode", "renew").exits(0) })

	a.Delete("ConfigMap/hold")
	a.start("plan", "--mode", "renew", "--check").exits(4, "opened the key v2")
	a.run("v2", "--mode", "renew").exits(0, "opened the key v2")
	a.wantKeys("v2")
}

func TestKeysGoWithTheRelease(t *testing.T) {
	a := newHeldApp(t, "Deployment", "")
	a.id = a.Admin()
	a.install()
	const release = "{apiVersion: v1, kind: ConfigMap, metadata: {name: config, annotations: {slipway/job: d}}}"
	for _, want := range []string{"it now goes when the release is uninstalled", "opened the key v1"} {
		a.Apply(release)
		a.run("v1", "--release", "config=d").exits(0, want)
		a.Delete("ConfigMap/config")
		testenv.Eventually(t, func() error {
			if a.Get("ConfigMap/hold") != nil {
				return fmt.Errorf("the keys are still there after %q", want)
			}
			return nil
		})
	}
}

// byCommands has the application run the file upgrade.sql, and note that it did.
func (a heldApp) byCommands(more string) (next func(statements string)) {
	file := filepath.Join(a.dir, "upgrade.sql")
	psql := fmt.Sprintf("[%q, %q, -q, -v, ON_ERROR_STOP=1, -f, %q]", testenv.Tool(a.t, "psql"), a.db.URL, file)
	a.env = []string{"PGPASSWORD=" + a.db.Server.Password}
	a.edit(fmt.Sprintf("sql: {path: %q}", a.dir), "commands: {upgrade: "+strings.Replace(psql, ":"+a.db.Server.Password+"@", "@", 1)+more+"}")
	a.id = a.Grant(a.config)
	next = func(statements string) {
		if err := os.WriteFile(file, []byte(statements), 0o600); err != nil {
			a.t.Fatal(err)
		}
	}
	next("CREATE TABLE IF NOT EXISTS users (id int, name text);")
	a.apply("v1")
	a.run("v1").exits(0)
	a.awaitRollout("Deployment/shop")
	a.takeStarts()
	return next
}

func TestCatalogShowsWhatACommandRemoved(t *testing.T) {
	a := newHeldApp(t, "Deployment", "")
	next := a.byCommands("")
	next("ALTER TABLE users ADD IF NOT EXISTS title text;")
	a.apply("v2")
	a.run("v2").exits(0)
	a.wantStarts("v2@0 v2@0")
	a.wantNoWrites(func() { a.run("v2").exits(0) })
	a.wantKeys("v1", "v2")

	// The run is killed before it can see what the command did.
	next("ALTER TABLE users DROP IF EXISTS name; \\echo dropped\nSELECT pg_sleep(100);")
	a.apply("v3")
	killed := a.run("v3").says("dropped")
	killed.Signal(os.Kill)
	killed.Wait()
	next("ALTER TABLE users DROP IF EXISTS name;")
	a.run("v3").exits(0)
	a.wantStarts("v3@0 v3@0")
	a.wantKeys("v3")

	a.exec("ALTER TABLE users ADD name text")
	a.run("v3").exits(0, "schema changed")
	a.wantStarts("v3@0 v3@0")

	next("")
	a.apply("v2")
	a.run("v2").exits(3, "the upgrade command of the release v3 removed the column users.name")
	a.exec("ALTER TABLE users ADD name text")
	a.run("v2").exits(0)
	a.wantStarts("v2@0 v2@0")
}

func TestPodsRollWhenTheirTagHasMoved(t *testing.T) {
	a := newApp(t, "databases: [{name: main, commands: {from: Deployment/shop, upgrade: [upgrade]}}]\nworkloads: [Deployment/shop]\nhold: false")
	var forChildren, forPods atomic.Int32
	a.RunKubelet(testenv.Kubelet{
		Start: func(_ context.Context, pod *corev1.Pod) error {
			if pod.Labels["slipway/child"] != "" {
				return testenv.Exit(0)
			}
			return nil
		},
		ImageID: func(pod *corev1.Pod) string {
			if pod.Labels["slipway/child"] != "" {
				return fmt.Sprint("docker-pullable://example.com/app@sha256:", forChildren.Load())
			}
			return fmt.Sprint("example.com/app@sha256:", forPods.Load())
		},
	})
	a.Apply(workloadYAML("Deployment", "shop", "none"))
	run := func(restarts bool, texts ...string) {
		t.Helper()
		a.awaitRollout("Deployment/shop")
		j := a.start("run").exits(0, texts...)
		if strings.Contains(j.all(), `"restarted"`) != restarts || strings.Contains(j.all(), "not held") {
			t.Errorf("want a restart: %v, and no word of the hold:\n%s", restarts, j.all())
		}
	}
	run(true)
	run(false)
	forChildren.Add(1)
	forPods.Add(1)
	run(true, "the image that migrated is not the one that its pods run")
	run(false)
	forChildren.Add(1) // the pods' node keeps what it has
	run(true)
	run(false, "even after a restart")
}
