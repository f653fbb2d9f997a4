package bootstrap_test

import (
	"os"
	"testing"

	"github.com/slipway-k8s/slipway/internal/test/testenv"
)

const (
	offline = "-- slipway:offline\n"
	// divides fails until users has a row.
	divides = "SELECT 1 / count(*) FROM users;"
)

func TestOfflineFileRunsOnlyOnceTheOldPodsHaveGone(t *testing.T) {
	for _, kind := range []string{"Deployment", "StatefulSet"} {
		t.Run(kind, func(t *testing.T) {
			a := newHeldApp(t, kind, "")
			a.install()
			a.migration("2_add.sql", "CREATE TABLE orders (id int);")
			a.migration("3_type.sql", offline+"ALTER TABLE users ALTER id TYPE text;")
			a.wantNoWrites(func() {
				a.start("plan", "--hold-key", "v2").exits(0, "its pods are stopped while database/main is migrated offline")
			})
			a.run("v2", "--mode", "prepare").exits(0, "1 to 2; left until no old pod runs: 3_type.sql")

			a.apply("v2")
			a.draining.Store(true)
			j := a.run("v2").says("closed the key v1", "an offline migration waits for its pod")
			if a.version() != 2 {
				t.Error("an old pod saw the new schema")
			}
			a.draining.Store(false)
			j.exits(0)
			a.wantStarts("v2@3 v2@3")
			a.wantKeys("v2")
			a.wantNoWrites(func() { a.run("v2").exits(0) })
		})
	}
}

func TestOldPodsComeBackAfterAFailureAndRetriesLeaveThemAlone(t *testing.T) {
	a := newHeldApp(t, "Deployment", "")
	a.install()
	a.migration("2_x.sql", offline+dropsName+divides)
	a.apply("v2")
	a.run("v2").exits(1, "division by zero", "the old key is open again")
	a.awaitServing("v1")
	if got := a.takeStarts(); got != "v1@1 v1@1" {
		t.Errorf("the pods started as %q", got)
	}
	a.exec("INSERT INTO users VALUES (1)")
	a.wantNoWrites(func() {
		a.run("v2").exits(3, "the pods are not stopped again for work that has failed: 2_x.sql", "annotate configmap hold slipway/failed-")
		a.run("v2", "--mode", "renew").exits(0)
	})
	a.Patch("ConfigMap/hold", "{metadata: {annotations: {slipway/failed: null}}}")
	a.run("v2").exits(0)
	a.wantStarts("v2@2 v2@2")
}

func TestOldPodsStayAwayFromAHalfMigratedSchema(t *testing.T) {
	a := newHeldApp(t, "Deployment", "")
	a.install()
	a.migration("2_x.sql", "-- +goose NO TRANSACTION\n"+offline+dropsName+"\n"+divides)
	a.apply("v2")
	a.run("v2").exits(1, "the old pods stay stopped", `{"data":{"v1":"allowed"}}`)
	a.wantKeys()
	a.exec("INSERT INTO users VALUES (1)")
	a.run("v2", "--mode", "renew").exits(0, "an offline migration was cut off")
	a.wantStarts("v2@2 v2@2")
}

func TestKilledOfflineMigrationIsPutRight(t *testing.T) {
	for name, next := range map[string]func(heldApp) string{
		"by renew":    func(a heldApp) string { a.run("v2", "--mode", "renew").exits(0); return "v2@2 v2@2" },
		"by a revert": func(a heldApp) string { a.revert("v1", "2_x.sql"); a.run("v1").exits(0); return "v1@1 v1@1" },
	} {
		t.Run(name, func(t *testing.T) {
			a := newHeldApp(t, "Deployment", "")
			a.install()
			a.migration("2_x.sql", offline+dropsName)
			a.apply("v2")
			a.draining.Store(true)
			killed := a.run("v2").says("an offline migration waits for its pod")
			killed.Signal(os.Kill)
			killed.Wait()
			a.draining.Store(false)
			a.wantStarts(next(a))
		})
	}
}

func TestRenewLeavesARunningOfflineMigrationAlone(t *testing.T) {
	a := newHeldApp(t, "Deployment", "")
	a.install()
	a.Apply("{apiVersion: v1, kind: Pod, metadata: {name: sync}, spec: {containers: [{name: a, image: a}]}}")
	a.Patch("Pod/sync", "{status: {phase: Running}}", "status")
	a.Patch("ConfigMap/hold", `{data: null, metadata: {annotations: {slipway/ledger: '{"closed":{"v1":{"order":1}},`+
		`"removals":[{"database":"main","key":"v2","order":2,"file":"2_x.sql","version":2,"offline":true,"running":true}],"outage":{"pod":"sync","keys":["v1"]}}'}}}`)
	a.wantNoWrites(func() { a.run("v1", "--mode", "renew").exits(0) })
}

func TestOfflineIsRefusedWherePodsWouldStartAgain(t *testing.T) {
	a := newHeldApp(t, "Deployment", "")
	a.exec("CREATE TABLE users (id int)")
	a.edit("sql: {", "sql: {baseline: 1, ")
	a.Apply(workloadYAML("Deployment", "shop", "tls", a.spec...))
	a.awaitRollout("Deployment/shop")
	a.migration("2_x.sql", offline+"SELECT 1;")
	a.apply("v1")
	a.wantNoWrites(func() {
		a.run("v1").exits(3, "2_x.sql needs the old pods stopped, but its pod", "is from before the hold")
	})
	a.edit("hold: {configMap: hold, key: v1}", "")
	a.start("run").exits(2, "2_x.sql has the line -- slipway:offline, which needs a hold")
}

func TestOfflineCommands(t *testing.T) {
	a := newHeldApp(t, "Deployment", "")
	next := a.byCommands(", offline: true")
	a.wantNoWrites(func() { a.run("v1").exits(0) })

	next(divides)
	a.apply("v2")
	a.run("v2").exits(1, "the old key is open again")
	a.awaitServing("v1")
	a.wantNoWrites(func() { a.run("v2").exits(3, "work that has failed: upgrade exited 3") })
	a.takeStarts()

	next("ALTER TABLE users ADD IF NOT EXISTS title text;" + divides)
	a.apply("v3")
	a.run("v3").exits(1, "the old pods stay stopped")
	a.exec("INSERT INTO users VALUES (1)")
	a.run("v3").exits(0)
	a.wantStarts("v3@0 v3@0")
	a.wantKeys("v3")
}

func TestFirstInstallStartsEachReplicaOnce(t *testing.T) {
	a := newHeldApp(t, "Deployment", certificateConfig)
	a.apply("v1")
	a.run("v1").exits(0, "noted what its new pods start with")
	a.wantStarts("v1@1 v1@1")
	a.ship("v2", "2_x.sql", "SELECT 1;")
	if sets := a.List("replicasets.apps", ""); len(sets) != 2 {
		t.Errorf("two releases made %d ReplicaSets", len(sets))
	}
	a.wantNoWrites(func() { a.run("v2").exits(0) })
}

func (a heldApp) awaitServing(key string) {
	a.t.Helper()
	testenv.Eventually(a.t, func() error { return a.judgeServing(key) })
}
