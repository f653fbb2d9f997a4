package e2e

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/slipway-k8s/slipway/e2e/cluster"
)

const (
	gatewayBroken = "examples/init-or-upgrade/broken"
	gatewayFixed  = "examples/init-or-upgrade/fixed"
	gatewayPods   = "app=gateway"
	childPods     = "slipway/child"
)

// gatewayApp is the stand-in for Kong, which keeps a history of its migration commands.
type gatewayApp struct {
	*cluster.App
	t  *testing.T
	db *cluster.Postgres
}

func newGateway(t *testing.T) gatewayApp {
	app := cluster.NewApp(t)
	return gatewayApp{app, t, app.Postgres()}
}

// expectHistory compares what has run. A finish is followed by the releases that were serving at the time.
func (g gatewayApp) expectHistory(want string) {
	g.t.Helper()
	got := g.db.Value(`SELECT string_agg(command || ' ' || version || CASE command WHEN 'finish' THEN ' beside ' || serving ELSE '' END, '; ' ORDER BY id) FROM history`)
	if got != want {
		g.t.Fatalf("the history is %q, want %q", got, want)
	}
}

func (g gatewayApp) schemaLabel() string {
	return cluster.Get[appsv1.Deployment](g.App, "gateway").Spec.Template.Labels["slipway/schema"]
}

func (g gatewayApp) setVersion(from, to int) {
	g.Edit(gatewayFixed+"/values.yaml", fmt.Sprintf("version: %d", from), fmt.Sprintf("version: %d", to))
}

func awaitEvent(app *cluster.App, text string) {
	app.Eventually("an event with "+text, func() error {
		if !strings.Contains(app.Kubectl("get", "events", "--field-selector=type=Warning"), text) {
			return errors.New("there is none")
		}
		return nil
	})
}

func TestInitOrUpgrade(t *testing.T) {
	t.Parallel()
	t.Run("Argo CD", func(t *testing.T) {
		g := newGateway(t)
		var argo *cluster.Argo
		push := func() { argo.Push(); argo.AwaitSuccess() }
		g.lifecycle(func() func() { argo = g.Argo(gatewayFixed); return argo.AwaitSuccess },
			push, func() { argo.Sync(); argo.AwaitSuccess() }, func() { g.setVersion(2, 1); push() })
	})
	t.Run("Helm 4", func(t *testing.T) {
		g := newGateway(t)
		helm := g.Helm(cluster.Helm4, gatewayFixed)
		install := func() { helm.Install() }
		g.lifecycle(func() func() { return g.Go(func() error { return helm.TryInstall() }) },
			install, install, func() { helm.Rollback("1") })
	})
}

func (g gatewayApp) lifecycle(begin func() (wait func()), upgrade, resync, rollBack func()) {
	t := g.t
	// The first release's pods take longer to go than two child Jobs take to run.
	g.Edit(gatewayFixed+"/values.yaml", "drain: 2s", "drain: 8s")
	installed := begin()
	g.AwaitLog(cluster.SlipwayPods, `status cannot start in Job/gateway-slipway-main: CreateContainerConfigError: secret "postgres" not found`)
	g.db.CreateSecret()
	g.AwaitLog(cluster.SlipwayPods, "status exited 1")
	g.db.CreateService()
	installed()
	g.expectHistory("bootstrap 1")
	first := g.schemaLabel()

	// Old pods serve on while they terminate, so a finish that did not wait for them would say "beside 1,2".
	g.setVersion(1, 2)
	g.Edit(gatewayFixed+"/values.yaml", "drain: 8s", "drain: 0s")
	upgrade()
	const upgraded = "bootstrap 1; up 2; finish 2 beside 2"
	g.expectHistory(upgraded)
	second := g.schemaLabel()
	if log := g.JobLog(); second == first || !strings.Contains(log, "database/main upgrade | Applying migration 2") {
		t.Fatalf("the label went from %q to %q, and the log is:\n%s", first, second, log)
	}

	since := time.Now()
	resync()
	for _, write := range g.Writes(since) {
		if write.ObjectRef.Name != "gateway-slipway-main" || write.ObjectRef.Resource != "jobs" {
			t.Errorf("a repeat run sent %v", write)
		}
	}

	rollBack()
	g.expectHistory(upgraded)
	if image := g.AwaitReplicas(gatewayPods, 2)[0].Spec.Containers[0].Image; image != cluster.StandinImage || g.schemaLabel() != second {
		t.Errorf("after the rollback the image is %s and the label %q, want %q", image, g.schemaLabel(), second)
	}
	g.AwaitReplicas(childPods, 0)
}

func TestInitOrUpgradeWithoutSlipway(t *testing.T) {
	t.Parallel()
	t.Run("the first sync hangs", func(t *testing.T) {
		app := cluster.NewApp(t)
		argo := app.Argo(gatewayBroken)
		awaitEvent(app, `serviceaccount "gateway" not found`)
		if phase := argo.Status().OperationState.Phase; phase == "Succeeded" || len(app.Pods("")) > 0 {
			t.Fatalf("the sync is %s, with %d pods", phase, len(app.Pods("")))
		}
	})
	t.Run("a new image fails the sync", func(t *testing.T) {
		app := cluster.NewApp(t)
		app.Write(gatewayBroken+"/values.yaml", "{version: 1, replicas: 0, upgradeHooks: false}")
		argo := app.Argo(gatewayBroken)
		if operation := argo.AwaitOperation(); operation.Phase != "Succeeded" {
			t.Fatalf("the first sync: %+v", operation)
		}
		app.Edit(gatewayBroken+"/values.yaml", "version: 1", "version: 2")
		argo.Push()
		if operation := argo.AwaitOperation(); operation.Phase != "Failed" || !strings.Contains(operation.Message, "field is immutable") {
			t.Fatalf("the second sync: %+v", operation)
		}
	})
}

func TestMigrationOutlivesItsRunAndAnUnfinishedOneIsNoObstacle(t *testing.T) {
	g := newGateway(t)
	g.db.Arrive()
	g.Edit(gatewayFixed+"/values.yaml", "replicas: 2", "replicas: 1")
	helm := g.Helm(cluster.Helm4, gatewayFixed)
	helm.Install()
	first := g.schemaLabel()
	begin := func(args ...string) {
		_, err := helm.Run(append([]string{"upgrade", g.Namespace, gatewayFixed, "--set=version=2"}, args...)...)
		g.Check(err)
	}

	reader, err := g.db.BeginTx(t.Context(), nil)
	g.Check(err)
	_, err = reader.ExecContext(t.Context(), "LOCK TABLE routes")
	g.Check(err)
	begin()
	g.AwaitLog(cluster.SlipwayPods, "Applying migration 2")
	migration := g.Pods(childPods)
	g.Kubectl("delete", "job", "--selector", cluster.SlipwayPods, "--cascade=foreground")
	begin("--set=slipway.extraArgs={--wait=false}")
	g.AwaitLog(cluster.SlipwayPods, "another run's upgrade is running")
	if now := g.Pods(childPods); len(now) != 1 || now[0].UID != migration[len(migration)-1].UID || now[0].DeletionTimestamp != nil {
		t.Fatalf("the migration's pod was not left alone: there are %d children", len(now))
	}
	g.Check(reader.Rollback())
	g.AwaitLog(cluster.SlipwayPods, "restarted")
	if g.schemaLabel() == first {
		t.Fatal("the restart that the deleted run owed was lost")
	}
	g.Kubectl("rollout", "status", "deployment/gateway")
	g.expectHistory("bootstrap 1; up 2")

	_, err = g.Run("ctr", "-n", "k8s.io", "images", "tag", "--force", cluster.StandinImage, "example.com/standin:3")
	g.Check(err)
	helm.Install("--reset-values", "--set=version=3")
	g.expectHistory("bootstrap 1; up 2; finish 3 beside 2; up 3; finish 3 beside 3")
}

func TestRunsAtOnceShareOneMigration(t *testing.T) {
	g := newGateway(t)
	g.db.Arrive()
	helm := g.Helm(cluster.Helm4, gatewayFixed)
	g.Apply(helm.Template("--set=replicas=0", "--show-only=templates/gateway.yaml"))
	_, config, _ := strings.Cut(g.Read(gatewayFixed+"/values.yaml"), "  config:\n")
	g.Write("slipway.yaml", "    apiVersion: slipway/v1\n"+config)

	var runs []nodeRun
	for range 4 {
		runs = append(runs, startRun(t, g.App, "slipway.yaml"))
	}
	for _, run := range runs {
		run.expectExit(0, "database/main")
		if strings.Contains(run.Output(), "aborted") {
			t.Errorf("two migrations met:\n%s", run.Output())
		}
	}
	g.expectHistory("bootstrap 1")
	if generation := cluster.Get[appsv1.Deployment](g.App, "gateway").Generation; generation != 2 {
		t.Errorf("there were %d restarts", generation-1)
	}
}

// In the application's image Slipway has the new release even if the Deployment never gets it.
func TestFinishWaitsForAnUpdateThatFailedToApply(t *testing.T) {
	g := newGateway(t)
	g.db.Arrive()
	values := gatewayFixed + "/values.yaml"
	g.Edit(values, "replicas: 2", "replicas: 1")
	g.Edit(values, "        commands:\n          from: Deployment/gateway\n", "        connection: {url: {secret: postgres, key: uri}}\n        commands:\n")
	g.Edit(values, "slipway:\n", `slipway:
  app: {image: "example.com/standin:1"}
  env:
    - {name: GATEWAY_VERSION, value: "1"}
    - {name: PGHOST, value: postgres}
    - {name: PGDATABASE, valueFrom: {secretKeyRef: {name: postgres, key: dbname}}}
    - {name: PGUSER, valueFrom: {secretKeyRef: {name: postgres, key: username}}}
    - {name: PGPASSWORD, valueFrom: {secretKeyRef: {name: postgres, key: password}}}
`)
	argo := g.Argo(gatewayFixed)
	argo.AwaitSuccess()

	g.setVersion(1, 2)
	g.Edit(values, "standin:1", "standin:2")
	g.Edit(values, `value: "1"`, `value: "2"`)
	g.Edit(values, "replicas: 1", "replicas: -1")
	argo.Push()
	g.AwaitLog(cluster.SlipwayPods, "finish waits for Deployment/gateway to have the image example.com/standin:2")
	g.expectHistory("bootstrap 1; up 2")
	if slices.ContainsFunc(g.Requests(time.Time{}), func(r cluster.Request) bool { return r.ObjectRef.Resource == "jobs" }) {
		t.Error("a run without from used Jobs")
	}

	g.Edit(values, "replicas: -1", "replicas: 1")
	argo.Push()
	// A sync that waits for its hook cannot apply the correction, so a person does.
	g.Kubectl("patch", "deployment/gateway", "--patch", `{"spec": {"template": {"spec": {"containers": [
		{"name": "proxy", "image": "example.com/standin:2", "env": [{"name": "GATEWAY_VERSION", "value": "2"}]}]}}}}`)
	argo.AwaitSuccess()
	g.expectHistory("bootstrap 1; up 2; finish 2 beside 2")
}
