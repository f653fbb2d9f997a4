package e2e

import (
	"testing"

	"github.com/slipway-k8s/slipway/e2e/cluster"
)

// An installer applies one chart, as its files are at the time.
type installer interface {
	// begin starts an install or an upgrade. wait fails the test unless the installer reports success.
	begin() (wait func())
	// fail applies a release that the installer must report as failed.
	fail()
	// apply returns once the installer would take another release, whatever has become of this one.
	apply()
	// rollBack returns to the release before, whose files are back in place.
	rollBack()
	// rerun runs Slipway again, in the way that the installer's page gives.
	rerun()
}

type newInstaller func(t testing.TB, app *cluster.App, chart string) installer

func eachInstaller(t *testing.T, test func(*testing.T, newInstaller)) {
	t.Parallel()
	for name, with := range map[string]newInstaller{"helm3": withHelm(cluster.Helm3), "helm4": withHelm(cluster.Helm4), "argocd": withArgoCD, "flux": withFlux} {
		t.Run(name, func(t *testing.T) { test(t, with) })
	}
}

// eachMainInstaller is for scenarios that are too long to repeat under all four.
func eachMainInstaller(t *testing.T, test func(*testing.T, newInstaller)) {
	t.Parallel()
	t.Run("helm4", func(t *testing.T) { test(t, withHelm(cluster.Helm4)) })
	t.Run("argocd", func(t *testing.T) { test(t, withArgoCD) })
}

type helmInstaller struct {
	*cluster.Helm
	t   testing.TB
	app *cluster.App
}

func withHelm(version cluster.HelmVersion) newInstaller {
	return func(t testing.TB, app *cluster.App, chart string) installer {
		return helmInstaller{app.Helm(version, chart), t, app}
	}
}

func (h helmInstaller) begin() func() { return h.app.Go(func() error { return h.TryInstall() }) }

// fail shortens the timeout, since Helm waits that long for held pods even after the Job has failed.
func (h helmInstaller) fail() {
	if h.TryInstall("--timeout=3s") == nil {
		h.t.Fatal("Helm reported success")
	}
}

func (h helmInstaller) apply()    { _ = h.TryInstall("--wait=hookOnly", "--wait-for-jobs=false") }
func (h helmInstaller) rollBack() { h.Rollback("0") }
func (h helmInstaller) rerun()    { h.Install("--reuse-values") }

// argoInstaller syncs only when asked, so that a benchmark leaves out the time to fetch and render a commit.
type argoInstaller struct {
	t     testing.TB
	app   *cluster.App
	chart string
	argo  *cluster.Argo
}

func withArgoCD(t testing.TB, app *cluster.App, chart string) installer {
	app.Helm(cluster.Helm4, chart) // or Argo CD would build the dependency for each commit
	return &argoInstaller{t: t, app: app, chart: chart}
}

func (a *argoInstaller) begin() func() {
	if a.argo == nil {
		a.argo = a.app.Argo(a.chart, "spec: {syncPolicy: null}")
	}
	a.argo.Sync()
	return a.argo.AwaitSuccess
}

func (a *argoInstaller) fail() {
	a.begin()
	if operation := a.argo.AwaitOperation(); operation.Phase != "Failed" {
		a.t.Fatalf("the sync ended %s: %s", operation.Phase, operation.Message)
	}
}

func (a *argoInstaller) apply() {
	a.begin()
	a.argo.AwaitOperation()
}

func (a *argoInstaller) rollBack() { a.begin()() }
func (a *argoInstaller) rerun()    { a.begin()() }

type fluxInstaller struct {
	t    testing.TB
	app  *cluster.App
	helm *cluster.Helm
	flux *cluster.Flux
}

func withFlux(t testing.TB, app *cluster.App, chart string) installer {
	app.Write("flux.yaml", `
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: app, namespace: flux-system}
spec: {path: ./rendered, targetNamespace: test, wait: true}`)
	return fluxInstaller{t, app, app.Helm(cluster.Helm4, chart), app.Flux("flux.yaml")}
}

func (f fluxInstaller) render() { f.app.Write("rendered/all.yaml", f.helm.Template()) }

func (f fluxInstaller) reconcile() error {
	_, err := f.flux.Reconcile("app")
	return err
}

func (f fluxInstaller) begin() func() {
	f.render()
	return f.app.Go(f.reconcile)
}

func (f fluxInstaller) fail() {
	f.render()
	if f.reconcile() == nil {
		f.t.Fatal("Flux reported success")
	}
}

func (f fluxInstaller) apply() {
	f.render()
	_ = f.reconcile()
}

func (f fluxInstaller) rollBack() { f.begin()() }

func (f fluxInstaller) rerun() {
	f.app.Kubectl("delete", "job", f.app.Namespace+"-slipway-r1")
	f.app.Check(f.reconcile())
}
