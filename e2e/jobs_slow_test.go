//go:build slow

package e2e

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/e2e/cluster"
)

func TestSlowPostHooksHangWithoutThePlugin(t *testing.T) {
	g := newGateway(t)
	g.db.Arrive()
	argo := g.Argo(lateHooks)
	awaitEvent(g.App, `secret "signing-keys" not found`)
	if phase, jobs := argo.Status().OperationState.Phase, g.Kubectl("get", "jobs", "-o", "name"); phase != "Running" || jobs != "" {
		t.Fatalf("the sync is %s, with the Jobs %q", phase, jobs)
	}
}

func TestSlowHelmAdoptsAReleaseAndInstallsItAgain(t *testing.T) {
	g := newGateway(t)
	g.db.Arrive()
	prepareInject(t, g.App)
	helm := g.Helm(cluster.Helm4, lateHooks)
	injected := append(postRenderer(cluster.Helm4), "--post-renderer-args=--namespace="+g.Namespace)
	// The chart works only if Helm does not wait.
	_, err := helm.Run("install", g.Namespace, "./"+lateHooks)
	g.Check(err)
	g.AwaitReplicas("app=server", 1)
	keys := cluster.Get[corev1.Secret](g.App, "signing-keys").UID

	helm.Install(append(injected, "--set=version=2")...)
	g.expectLateHooksRan("bootstrap 1; up 1; bootstrap 2; up 2")
	helm.Install(append(injected, "--set=version=2")...)
	g.expectLateHooksRan("bootstrap 1; up 1; bootstrap 2; up 2")
	if cluster.Get[corev1.Secret](g.App, "signing-keys").UID != keys {
		t.Error("the Secret of the install hook was lost")
	}

	_, err = helm.Run("uninstall", g.Namespace, "--wait")
	g.Check(err)
	g.Kubectl("delete", "secret/signing-keys", "deployment/consumer")
	_, err = g.db.Exec("DROP TABLE history, schema_meta, routes")
	g.Check(err)
	helm.Install(injected...)
	g.expectLateHooksRan("bootstrap 1; up 1")
}

func TestSlowPluginAdoptsARelease(t *testing.T) {
	g := newGateway(t)
	g.db.Arrive()
	g.Edit(hookedGateway+"/values.yaml", "upgradeHooks: true", "upgradeHooks: false")
	argo := g.Argo(hookedGateway)
	argo.AwaitSuccess()

	// The next release is a kustomization, which the plugin renders too.
	g.Write("adopted/kustomization.yaml", "resources: [rendered.yaml]")
	g.Write("adopted/rendered.yaml", g.Helm(cluster.Helm4, hookedGateway).Template("--set=version=2,upgradeHooks=true"))
	argo.Push()
	argo.Change("spec: {source: {path: adopted, plugin: {name: slipway}}}")
	g.AwaitLog(cluster.SlipwayPods, "the application was there before its tasks")
	argo.AwaitSuccess()
	g.expectHistory("bootstrap 1; up 2; finish 2 beside 2")
}
