package e2e

import (
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/e2e/cluster"
)

// Both layouts use the same cluster-wide objects, so they take turns. Helm stands in
// for helm-controller, and no replicas stand for a webhook that is slow to start.
func TestCRDRace(t *testing.T) {
	app := cluster.NewApp(t)
	const example = "examples/crd-race/"
	helm := app.Helm(cluster.Helm4, example+"certs")
	reconcile := func(flux *cluster.Flux, name string) error {
		_, err := flux.Reconcile(name)
		return err
	}

	checkLintError(t, app, helm.Template("--set", "installCRDs=true"), "crd-two-owners", example+"broken")
	broken := app.Flux(example + "broken/kustomizations.yaml")
	checkFailedWith(t, reconcile(broken, "issuers"), `no matches for kind "Issuer"`)
	app.Check(reconcile(broken, "crds"))
	checkFailedWith(t, helm.TryInstall("--set", "installCRDs=true"), "invalid ownership metadata")
	helm.Install("--set", "replicas=0")
	checkFailedWith(t, reconcile(broken, "issuers"), "failed calling webhook")

	_, err := helm.Run("uninstall", app.Namespace)
	app.Check(err)
	app.Kubectl("delete", "customresourcedefinition/issuers.certs.example")

	fixed := app.Flux(example + "fixed/kustomizations.yaml")
	awaitGate := app.Go(func() error { return reconcile(fixed, "gate") })
	app.AwaitLog(cluster.SlipwayPods, "waiting: CustomResourceDefinition/issuers.certs.example")
	helm.Install("--set", "installCRDs=true,replicas=0")
	app.AwaitLog(cluster.SlipwayPods, "waiting: Service/certs")
	app.Kubectl("scale", "deployment/certs", "--replicas=1")
	awaitGate()

	if applied, err := fixed.Reconcile("issuers"); err != nil || !strings.Contains(applied, "internal created") {
		t.Errorf("the Issuer must be applied on the first try; got %q, %v", applied, err)
	}
	checkJobSaid(t, app, "1 of 1")
}
