package inject

import (
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/offline/model"
	"github.com/slipway-k8s/slipway/internal/problem"
)

// Inject cannot see a live release, so it cannot carry a value across. Where an installer would
// lose one, it refuses until the user has said that none is at stake. Helm would hide a warning.

func (e *editor) isAllowed(o *model.Object) bool {
	return slices.ContainsFunc(e.options.AllowRemoval, func(name string) bool {
		return strings.EqualFold(strings.TrimSpace(name), o.String())
	})
}

// needsConsent is for an object that leaves the manifests.
func (e *editor) needsConsent(o *model.Object, reason string) {
	if !e.isAllowed(o) {
		e.refuse(problem.Invalid(o.String(), "%s, so it must leave the manifests, and the installer would delete it from a live release",
			reason).
			Fix("pass --allow-removal %s; if the release is live, first run: %s", o, keepCommand(o)))
	}
}

// needsConsentToWipe is for a value that leaves an object. Nothing tells an installer to keep that.
func (e *editor) needsConsentToWipe(o *model.Object, reason string) {
	p := problem.Invalid(o.String(), "%s, which the installer would wipe from a live release before the Job has written its own", reason).
		Fix("if nothing relies on it meanwhile, pass --allow-removal %s", o)
	if !e.isAllowed(o) && !slices.ContainsFunc(e.refusals, func(err error) bool { return err.Error() == p.Error() }) {
		e.refuse(p)
	}
}

// keepCommand has every installer keep a live object. Flux would drop annotations that kubectl sets under its own name.
func keepCommand(o *model.Object) string {
	command := "kubectl"
	if o.Namespace != "" {
		command += " -n " + o.Namespace
	}
	return fmt.Sprintf("%s annotate %s/%s --overwrite --field-manager=keep helm.sh/resource-policy=keep "+
		"argocd.argoproj.io/sync-options=Prune=false argocd.argoproj.io/compare-options=IgnoreExtraneous "+
		"kustomize.toolkit.fluxcd.io/prune=disabled", command, o.Resource(), o.Name)
}
