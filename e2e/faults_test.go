//go:build slow

package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/e2e/cluster"
)

const faultsChart = "e2e/testdata/faults"

// faulty is the chart of faults under one installer: argocd, flux, helm3 or helm4.
type faulty struct {
	*cluster.App
	t         *testing.T
	installer string
	argo      *cluster.Argo
}

// showFault checks that lint reports the rule as an error for each installer, and then
// has show prove it on the cluster. The edits are pairs of old and new text in values.yaml.
func showFault(t *testing.T, rule, installers string, edits []string, show func(*faulty)) {
	t.Parallel()
	for _, installer := range strings.Fields(installers) {
		t.Run(installer, func(t *testing.T) {
			f := newFaulty(t, rule, installer, edits)
			checkLintError(t, f.App, f.helm().Template(), rule, "--for", strings.TrimRight(installer, "34"))
			show(f)
		})
	}
}

func newFaulty(t *testing.T, fault, installer string, edits []string) *faulty {
	f := &faulty{App: cluster.NewApp(t), t: t, installer: installer}
	f.Edit(faultsChart+"/values.yaml", "fault: none", "fault: "+fault)
	for i := 0; i < len(edits); i += 2 {
		f.Edit(faultsChart+"/values.yaml", edits[i], edits[i+1])
	}
	return f
}

func (f *faulty) helm() *cluster.Helm {
	if f.installer == "helm3" {
		return f.Helm(cluster.Helm3, faultsChart)
	}
	return f.Helm(cluster.Helm4, faultsChart)
}

// apply installs or upgrades, and waits for the result.
func (f *faulty) apply() error {
	switch f.installer {
	case "argocd":
		if f.argo == nil {
			f.argo = f.Argo(faultsChart)
		} else {
			f.argo.Push()
		}
		return syncError(f.argo.AwaitOperation())
	case "flux":
		return f.reconcile(true)
	}
	return f.helm().TryInstall()
}

// begin starts an install that is not going to end. The end of the test stops it.
func (f *faulty) begin() {
	switch f.installer {
	case "argocd":
		f.argo = f.Argo(faultsChart)
	case "flux":
		f.Check(f.reconcile(false))
	default:
		helm := f.helm()
		go func() { _ = helm.TryInstall() }()
	}
}

func (f *faulty) reconcile(wait bool) error {
	f.Write("rendered/all.yaml", f.helm().Template())
	f.Write("flux.yaml", fmt.Sprintf(`
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: faults, namespace: flux-system}
spec: {path: ./rendered, targetNamespace: test, wait: %t}`, wait))
	_, err := f.Flux("flux.yaml").Reconcile("faults")
	return err
}

func (f *faulty) warned(text string) error {
	if !strings.Contains(f.Kubectl("events", "--types=Warning"), text) {
		return errors.New("there is no such event")
	}
	return nil
}

func (f *faulty) awaitWarning(text string) {
	f.t.Helper()
	f.Eventually("an event with "+text, func() error { return f.warned(text) })
}

// checkWithheld fails if the installer has applied the object.
func (f *faulty) checkWithheld(object string) {
	f.t.Helper()
	if found := f.Kubectl("get", object, "--ignore-not-found", "--output=name"); found != "" {
		f.t.Errorf("the installer was to hold back %s", found)
	}
}
