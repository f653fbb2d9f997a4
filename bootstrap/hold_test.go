package bootstrap_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/internal/test/testenv"
)

// heldApp has a held workload whose stand-in pods note the schema that they start on.
type heldApp struct {
	sqlApp
	kind string
	spec []string

	mu *sync.Mutex
	// starts has "KEY@VERSION" for each pod that started.
	starts *[]string
	// draining keeps terminating pods alive while it is set.
	draining *atomic.Bool
	// unready keeps the pods that start from becoming ready.
	unready *atomic.Bool
}

func newHeldApp(t *testing.T, kind, more string, spec ...string) heldApp {
	t.Helper()
	return newWatchedApp(t, func(string, int, bool) {}, kind, more, spec...)
}

// newWatchedApp tells watch the schema's version whenever a pod starts or stops.
func newWatchedApp(t *testing.T, watch func(key string, version int, stops bool), kind, more string, spec ...string) heldApp {
	t.Helper()
	dir := t.TempDir()
	config := fmt.Sprintf(`
databases: [{name: main, connection: {url: {secret: db, key: uri}}, sql: {path: %q}}]
workloads: [%s/shop]
hold: {configMap: hold, key: v1}
%s`, dir, kind, more)
	a := heldApp{kind: kind, spec: append(spec, "replicas: 2"), mu: new(sync.Mutex), starts: new([]string)}
	a.draining, a.unready = new(atomic.Bool), new(atomic.Bool)
	a.sqlApp = sqlApp{dir: dir, app: newApp(t, config), db: testenv.Database(t)}
	a.Apply(secretYAML("db", "uri", a.db.URL))
	a.RunKubelet(testenv.Kubelet{
		Start: func(_ context.Context, pod *corev1.Pod) error {
			watch(pod.Annotations["release"], a.version(), false)
			return a.noteStart(pod)
		},
		Stop: func(ctx context.Context, pod *corev1.Pod) {
			for a.draining.Load() && ctx.Err() == nil {
				time.Sleep(10 * time.Millisecond)
			}
			watch(pod.Annotations["release"], a.version(), true)
		},
	})
	a.migration("1_users.sql", "CREATE TABLE users (id int, name text);")
	return a
}

func (a heldApp) version() (version int) {
	_ = a.db.QueryRow("SELECT max(version_id) FROM goose_db_version").Scan(&version) // 0 with no table
	return version
}

func (a heldApp) noteStart(pod *corev1.Pod) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	*a.starts = append(*a.starts, fmt.Sprintf("%s@%d", pod.Annotations["release"], a.version()))
	if a.unready.Load() {
		return errors.New("never ready")
	}
	return nil
}

// judgeServing wants two ready pods of the key, or of any with none.
func (a heldApp) judgeServing(key string) error {
	ready := 0
	for _, object := range a.List("Pod", "") {
		pod := testenv.As[corev1.Pod](a.t, &object)
		isReady := len(pod.Status.ContainerStatuses) > 0 && pod.Status.ContainerStatuses[0].Ready
		if isReady && pod.DeletionTimestamp == nil && (key == "" || pod.Annotations["release"] == key) {
			ready++
		}
	}
	if ready < 2 {
		return fmt.Errorf("%d pods of %q serve", ready, key)
	}
	return nil
}

func (a heldApp) takeStarts() string {
	a.mu.Lock()
	defer a.mu.Unlock()
	starts := strings.Join(*a.starts, " ")
	*a.starts = nil
	return starts
}

func (a heldApp) wantStarts(want string) {
	a.t.Helper()
	if want != "" {
		a.awaitRollout(a.kind + "/shop")
	}
	if got := a.takeStarts(); got != want {
		a.t.Errorf("the pods started as %q, want %q", got, want)
	}
}

func heldYAML(kind, name, key string, spec ...string) string {
	container := "initContainers: [{name: slipway-hold, image: example.com/slipway, env: [{name: H, valueFrom: {configMapKeyRef: {name: hold, key: " + key + "}}}]}]\n      "
	return strings.NewReplacer("tolerations:", container+"tolerations:", "    metadata: {labels", "    metadata: {annotations: {release: "+key+"}, labels").
		Replace(workloadYAML(kind, name, "tls", spec...))
}

// apply is the installer's part of a release. It returns once a pod waits for the key, or has it.
func (a heldApp) apply(key string) {
	a.t.Helper()
	a.Apply(heldYAML(a.kind, "shop", key, a.spec...))
	a.awaitPod(key)
}

func (a heldApp) awaitPod(key string) {
	a.t.Helper()
	testenv.Eventually(a.t, func() error {
		if !slices.ContainsFunc(a.List("Pod", ""), func(p testenv.Object) bool { return p.GetAnnotations()["release"] == key }) {
			return errors.New("no pod has the key")
		}
		return nil
	})
}

func (a heldApp) run(key string, args ...string) *job {
	a.t.Helper()
	return a.start(append([]string{"run", "--hold-key", key}, args...)...)
}

// install leaves two pods of v1.
func (a heldApp) install() {
	a.t.Helper()
	a.apply("v1")
	a.run("v1").exits(0, `"ConfigMap/hold","action":"created","reason":"opened the key v1"`)
	a.wantStarts("v1@1 v1@1")
}

func (a heldApp) wantKeys(want ...string) {
	a.t.Helper()
	if got := slices.Sorted(maps.Keys(testenv.As[corev1.ConfigMap](a.t, a.Get("ConfigMap/hold")).Data)); !slices.Equal(got, want) {
		a.t.Errorf("the open keys are %v, want %v", got, want)
	}
}

func TestHeldUpgradeStartsEachReplicaOnceAfterItsSchema(t *testing.T) {
	for _, kind := range []string{"Deployment", "StatefulSet"} {
		t.Run(kind, func(t *testing.T) {
			a := newHeldApp(t, kind, certificateConfig)
			a.install()
			a.migration("2_orders.sql", "CREATE TABLE orders (id int);")
			a.edit("[shop]", "[store]")
			a.apply("v2")
			a.wantNoWrites(func() {
				a.start("plan", "--check", "--hold-key", "v2").exits(4, "it is held until a sync has migrated main and opened the key v2", `"ConfigMap/hold","action":"updated"`)
			})
			if j := a.run("v2").exits(0, "certificates and schema changed"); strings.Contains(j.all(), "warning") {
				t.Errorf("it warns:\n%s", j.all())
			}
			a.wantStarts("v2@2 v2@2")
			a.wantNoWrites(func() { a.run("v2").exits(0) })
		})
	}
}

func TestFailedMigrationOpensNothingAndAFixOrARollbackTakesOnePass(t *testing.T) {
	for kind, ready := range map[string]string{"Deployment": "2 of 2", "StatefulSet": "1 of 2"} {
		t.Run(kind, func(t *testing.T) {
			a := newHeldApp(t, kind, "")
			a.install()
			fail := func(key string) {
				a.migration("2_orders.sql", "CREATE TABLE users (id int);")
				a.apply(key)
				a.run(key).exits(1, `"users" already exists`, "; the hold stays closed, "+kind+"/shop has "+ready+" pods serving")
				a.wantKeys("v1")
				a.wantStarts("")
			}
			fail("v2")
			if err := os.Remove(filepath.Join(a.dir, "2_orders.sql")); err != nil {
				t.Fatal(err)
			}
			a.apply("v1")
			a.run("v1").exits(0)
			a.awaitRollout(kind + "/shop")
			a.wantStarts(map[string]string{"StatefulSet": "v1@1"}[kind])

			fail("v3")
			a.migration("2_orders.sql", "CREATE TABLE orders (id int);")
			a.Apply(heldYAML(kind, "shop", "v4", a.spec...))
			a.run("v4").exits(0)
			a.wantStarts("v4@2 v4@2")
			a.wantKeys("v1", "v4")
		})
	}
}

func TestOnlyASyncOfTheWorkloadsOwnReleaseOpensItsKey(t *testing.T) {
	a := newHeldApp(t, "Deployment", certificateConfig)
	a.install()
	a.migration("2_orders.sql", "CREATE TABLE orders (id int);")
	early := a.run("v3").says("it is held for the key v1, not for this Job's key v3")
	a.apply("v2")
	a.run("v1", "--timeout", "3s").exits(1, "it is held for the key v2, not for this Job's key v1")
	a.run("v2", "--mode", "renew").exits(0)
	if a.version() != 1 {
		t.Error("it migrated for another release's pods")
	}
	a.run("v2", "--mode", "prepare").exits(0, `"action":"migrated"`)
	a.wantKeys("v1")

	a.apply("v3")
	early.exits(0)
	a.wantKeys("v1", "v3")
	a.wantStarts("v3@2 v3@2")
}

func TestJobThatIsOvertakenWhileItMigratesOpensNothing(t *testing.T) {
	gate := filepath.Join(t.TempDir(), "go")
	a := newHeldApp(t, "Deployment", fmt.Sprintf(`tasks: [{name: slow, run: [sh, -c, 'echo begun; until [ -e "$0" ]; do sleep 0.02; done', %q]}]`, gate))
	a.apply("v1")
	j := a.run("v1").says("begun")
	a.apply("v2")
	if err := os.WriteFile(gate, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	j.exits(0, "this run stands down", "it is held for the key v2 now")
	if a.Get("ConfigMap/hold") != nil {
		t.Error("a key was opened")
	}
	a.wantRollouts("Deployment/shop", 1) // the installer's
}

func TestJobThatAddsTheHoldWaitsForItsWorkload(t *testing.T) {
	a := newHeldApp(t, "Deployment", "")
	j := a.run("v1").says("Deployment/shop: it does not exist")
	a.Apply(workloadYAML("Deployment", "shop", "tls", "replicas: 0"))
	j.says("no init container of it or of another workload refers to ConfigMap/hold")
	if a.version() != 0 {
		t.Error("it migrated")
	}
	a.apply("v1")
	j.exits(0)
}

func TestDeletedHoldAndAKeyThatNeverChanges(t *testing.T) {
	a := newHeldApp(t, "Deployment", "", "progressDeadlineSeconds: 100")
	a.install()
	a.Delete("ConfigMap/hold")
	a.Patch("Deployment/shop", "{spec: {replicas: 3}}")
	a.awaitPods(3)
	a.wantStarts("")
	a.start("run").exits(0, "its progressDeadlineSeconds of 100 is below the timeout of 2m")
	a.wantStarts("v1@1")

	a.migration("2_orders.sql", "CREATE TABLE orders (id int);")
	a.sync("database/main migrated", "Deployment/shop restarted", "ConfigMap/hold updated").exits(0, "the schema changed, but the key v1 did not")
	a.wantStarts("v1@2 v1@2 v1@2")
}

func TestHoldThatCouldNeverOpenIsRefused(t *testing.T) {
	const database = "databases: [{name: main, commands: {upgrade: ['true']}}]\nhold: {configMap: hold, key: v1}\n"
	a := newApp(t, database+"waitFor: [Deployment/db]\nworkloads: [Deployment/db, {ref: Deployment/cache, databases: []}, Deployment/shop]")
	a.Apply(heldYAML("Deployment", "db", "v1") + heldYAML("Deployment", "cache", "v1"))
	a.start("run").exits(3, "Deployment/db: it is held until the migrations have run, and they wait for it", "Deployment/cache: it is held, but has no database")
	a.start("run", "--hold-key", "a b").exits(2, `"a b"`)
	a.edit(", key: v1", "")
	a.start("run").exits(2, "the hold has no key")
}

func TestWakeAnnotatesTheWaitingPods(t *testing.T) {
	a := newApp(t, "databases: [{name: main, commands: {upgrade: ['true']}}]\nworkloads: [Deployment/shop]\nhold: {configMap: hold, key: v1}")
	a.Apply(heldYAML("Deployment", "shop", "v1"))
	a.awaitPods(1)
	pod := "Pod/" + a.List("Pod", "")[0].GetName()
	a.start("run", "--wait=false").exits(0)
	if a.Get(pod).GetAnnotations()["slipway/woken"] == "" {
		t.Error("the pod has no annotation")
	}
	a.wantNoWrites(func() { a.start("run", "--wait=false").exits(0) })
}

func TestRecreateMigratesOnlyOnceTheOldPodsAreGone(t *testing.T) {
	a := newHeldApp(t, "Deployment", "", "strategy: {type: Recreate}")
	a.install()
	a.migration("2_drop.sql", "ALTER TABLE users DROP COLUMN name;")
	if j := a.start("plan").exits(0); strings.Contains(j.all(), "while the old pods") {
		t.Errorf("the plan warns:\n%s", j.all())
	}
	a.run("v2", "--mode", "prepare").exits(0, "has the strategy Recreate, so sync migrates")
	a.draining.Store(true)
	a.Apply(heldYAML(a.kind, "shop", "v2", a.spec...))
	j := a.run("v2").says("the migrations wait for its old pod")
	if a.version() != 1 {
		t.Error("an old pod saw the new schema")
	}
	a.draining.Store(false)
	j.exits(0)
	a.wantStarts("v2@2 v2@2")
}

const contracts = "-- slipway:finish\nALTER TABLE users DROP COLUMN name;"

func TestContractingFileRunsOnceNoOldPodIsLeft(t *testing.T) {
	a := newHeldApp(t, "Deployment", "")
	a.install()
	a.migration("2_add.sql", "ALTER TABLE users ADD COLUMN title text;")
	a.migration("3_drop.sql", "ALTER TABLE users DROP COLUMN name;")
	a.start("plan").exits(0, "warning: database/main: 3_drop.sql:2 drops the column users.name while the old pods of Deployment/shop run")
	a.migration("3_drop.sql", contracts)
	a.start("plan", "--hold-key", "v2").exits(0, "once no old pod is left: 3_drop.sql")
	a.run("v2", "--mode", "prepare").exits(0, "1 to 2; left until no old pod runs: 3_drop.sql")

	a.draining.Store(true)
	a.apply("v2")
	j := a.run("v2").says("a contracting file waits for its old pod")
	if a.version() != 2 {
		t.Error("an old pod lost its column")
	}
	a.draining.Store(false)
	j.exits(0, `"step":"finish","object":"database/main","action":"migrated","reason":"2 to 3"`)
	a.wantNoWrites(func() { a.run("v2").exits(0) })
	a.wantStarts("v2@2 v2@2")
}

func TestContractingFileWithAnotherBehindItNeedsPodsThatHadIt(t *testing.T) {
	a := newHeldApp(t, "Deployment", "")
	a.install()
	a.migration("2_drop.sql", contracts)
	a.migration("3_orders.sql", "CREATE TABLE orders (id int);")
	a.apply("v3")
	a.run("v3").exits(3, "2_drop.sql must run before 3_orders.sql, but may break pod shop-")

	// The release that ends with that file rolls out, but never gets to run it.
	if err := os.Remove(filepath.Join(a.dir, "3_orders.sql")); err != nil {
		t.Fatal(err)
	}
	a.apply("v2")
	a.run("v2", "--wait=false").exits(0, "finish is left to a later run")
	testenv.Eventually(t, func() error {
		if pods := a.List("Pod", ""); len(pods) != 2 || pods[0].GetAnnotations()["release"] != "v2" || pods[1].GetAnnotations()["release"] != "v2" {
			return errors.New("v2 is not rolled out")
		}
		return nil
	})
	a.migration("3_orders.sql", "CREATE TABLE orders (id int);")
	a.apply("v3")
	a.run("v3").exits(0, `"reason":"1 to 3"`)
}

func TestWithoutAHoldAMigrationWarnsAndAContractingFileIsRefused(t *testing.T) {
	a := newSQLApp(t, "{url: {secret: db, key: uri}}")
	a.RunKubelet(testenv.Kubelet{})
	a.Apply(secretYAML("db", "uri", a.db.URL) + workloadYAML("Deployment", "shop", "none"))
	if j := a.start("run").exits(0); strings.Contains(j.all(), "not held") {
		t.Errorf("a first install warns:\n%s", j.all())
	}
	a.migration("2_orders.sql", "CREATE TABLE orders (id int);")
	a.start("run").exits(0, "warning: Deployment/shop: it is not held")
	a.migration("3_drop.sql", contracts)
	a.start("run").exits(2, "3_drop.sql has the line -- slipway:finish, which needs a hold")

	a.config = "databases: [{name: own, commands: {upgrade: ['true']}}]\nworkloads: [Deployment/shop]"
	a.start("run").exits(0, "it is not held, so new pods may start before database/own")

	a.config = "tasks: [{name: seed, from: Deployment/shop, run: [seed]}]"
	a.start("run", "--mode", "prepare").exits(0, "warning: task/seed: prepare cannot run it")
}

func TestVersionThatATaskAddsDoesNotKeepTheHoldClosed(t *testing.T) {
	a := newHeldApp(t, "Deployment", slowTask)
	a.app.dir = t.TempDir()
	a.apply("v1")
	j := a.run("v1").says("begun")
	_, err := a.db.Exec("INSERT INTO goose_db_version (version_id, is_applied) VALUES (2, true)")
	if err := errors.Join(err, os.WriteFile(filepath.Join(a.app.dir, "go"), nil, 0o600)); err != nil {
		t.Fatal(err)
	}
	j.exits(0, "it has gone on to version 2", "opened the key v1")
	a.sync()
}

func TestContractingFileNeverRunsBesideAWorkloadThatIsNotHeld(t *testing.T) {
	a := newHeldApp(t, "Deployment", "")
	a.install()
	a.edit("[Deployment/shop]", "[Deployment/shop, Deployment/worker]")
	a.id = a.Grant(a.config)
	a.Apply(workloadYAML("Deployment", "worker", "tls"))
	a.migration("2_drop.sql", contracts)
	a.apply("v2")
	a.run("v2").exits(3, "Deployment/worker: a contracting file is due, but it is not held")
	if a.version() != 1 {
		t.Error("the file ran")
	}
}
