package e2e

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/e2e/cluster"
)

const (
	// hookedGateway has Kong's Jobs, and lateHooks those of Dex, OpenFGA and Sentry.
	hookedGateway = "examples/init-or-upgrade/broken"
	lateHooks     = "e2e/testdata/late-hooks"
	withPlugin    = "spec: {source: {plugin: {name: slipway}}}"
)

// resync syncs with no change, and expects that Slipway's Job ran and none of the chart's.
func (g gatewayApp) resync(argo *cluster.Argo) {
	g.t.Helper()
	jobs := func() string {
		return g.Kubectl("get", "jobs", "--selector="+childPods, "--output=jsonpath={.items[*].metadata.uid}")
	}
	before, run := jobs(), g.Pods(cluster.SlipwayPods)
	argo.Sync()
	argo.AwaitSuccess()
	if again := g.Pods(cluster.SlipwayPods); before == "" || jobs() != before || again[len(again)-1].UID == run[len(run)-1].UID {
		g.t.Fatalf("the chart's Jobs were %q and are %q:\n%s", before, jobs(), g.JobLog())
	}
}

func TestPluginTellsAnInstallFromAnUpgrade(t *testing.T) {
	g := newGateway(t)
	g.db.Arrive()
	g.Edit(hookedGateway+"/values.yaml", "replicas: 2", "replicas: 1")
	argo := g.Argo(hookedGateway, withPlugin)
	argo.AwaitSuccess()
	g.resync(argo)
	g.expectHistory("bootstrap 1")

	g.Edit(hookedGateway+"/values.yaml", "version: 1", "version: 2")
	argo.Push()
	argo.AwaitSuccess()
	g.expectHistory("bootstrap 1; up 2; finish 2 beside 2")

	argo.Change("spec: {source: {plugin: {parameters: [{name: inject, array: [--renewal=often]}]}}}")
	g.Eventually("inject's refusal to show", func() error {
		if !slices.ContainsFunc(argo.Status().Conditions, func(c struct{ Type, Message string }) bool {
			return strings.Contains(c.Message, `"often" is not a cron schedule`)
		}) {
			return errors.New("no condition has it")
		}
		return nil
	})
}

// expectLateHooksRan also checks that the workload which is a later hook never started too early.
func (g gatewayApp) expectLateHooksRan(history string) {
	g.t.Helper()
	g.AwaitReplicas("app=server", 1)
	if consumer := g.AwaitReplicas("app=consumer", 1)[0]; consumer.Status.ContainerStatuses[0].RestartCount > 0 {
		g.t.Errorf("the consumer started before the migration:\n%s", g.Log(consumer))
	}
	g.expectHistory(history)
}

func TestPluginRunsPostHooksThatPodsWaitFor(t *testing.T) {
	g := newGateway(t)
	g.db.Arrive()
	argo := g.Argo(lateHooks, withPlugin)
	argo.AwaitSuccess()
	g.expectLateHooksRan("bootstrap 1; up 1")

	g.Edit(lateHooks+"/values.yaml", "version: 1", "version: 2")
	argo.Push()
	argo.AwaitSuccess()
	g.expectLateHooksRan("bootstrap 1; up 1; bootstrap 2; up 2")
}
