// Package lint finds install deadlocks in rendered manifests. It does no I/O.
//
// It sorts the objects into releases (world.go), and lists what each needs and
// what provides that (need.go and needs_*.go). A timeline says when one
// installer applies, replaces and deletes each object in one operation. A need
// that a timeline does not meet in time is a finding, and so is a cycle of
// needs. The files rule_*.go judge admission, CRDs and single objects on the same timelines.
package lint

import (
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/offline/manifest"
)

// Installer is a tool that applies manifests.
type Installer string

// The installers. Helm stands for both of its versions, and Helm3 leaves out what only Helm 4 does.
const (
	ArgoCD Installer = "argocd"
	Helm   Installer = "helm"
	Flux   Installer = "flux"
	Helm3  Installer = "helm3"
)

// Installers lists them all, in the order in which findings name them.
func Installers() []Installer { return []Installer{ArgoCD, Helm, Flux, Helm3} }

func (i Installer) title() string {
	return map[Installer]string{ArgoCD: "Argo CD", Helm: "Helm", Flux: "Flux", Helm3: "Helm 3"}[i]
}

// Options say how the manifests will be installed.
type Options struct {
	// For lists the installers to check. If it is empty, the manifests decide.
	For []Installer
	// Namespace is where objects go that name none. It may be empty.
	Namespace string
	Ignore    []Ignore
}

// A check judges one timeline for what is not a need.
type check func(*timeline) []verdict

func checks(op operation) []check {
	switch op {
	case install:
		return []check{
			cycles, holds, jobNeverEnds,
			webhookBlocksOwnPods, webhookBlocksBootstrap, webhookBlocksObject, resourceBeforeWebhook,
			crdTwoOwners, resourceBeforeCRD, certManagerAssumed, slipwayInvalidConfig, slipwayMissingObject,
		}
	case upgrade:
		return []check{
			jobImmutable, jobTTL, jobNameChanges, jobNeverEnds, webhookBlocksHook,
			placeholderCABundle, placeholderSecret, certificateFromTemplate,
		}
	}
	return []check{jobNeverEnds}
}

// Check returns the findings, errors first.
func Check(objects []*manifest.Object, options Options) []Finding {
	w, found := newWorld(objects, options.Namespace), newFindings(options.Ignore)
	for _, r := range w.releases {
		for _, installer := range r.installers(options.For) {
			for t := range timelines(w, r, installer) {
				unmetNeeds(t, func(v verdict) { found.add(v, installer) })
				for _, check := range checks(t.operation) {
					for _, v := range check(t) {
						found.add(v, installer)
					}
				}
			}
		}
	}
	return found.list()
}

// Errors counts the findings that are certain.
func Errors(all []Finding) int {
	return len(filter(all, func(f Finding) bool { return f.Severity == Error }))
}

// installers returns those of the wanted installers that may apply the release.
func (r *release) installers(wanted []Installer) []Installer {
	possible := Installers()
	if r.owner != nil {
		possible = []Installer{Flux}
	} else if len(wanted) == 0 {
		return likelyInstallers(r.Objects)
	}
	return filter(possible, func(i Installer) bool { return len(wanted) == 0 || slices.Contains(wanted, i) })
}

// likelyInstallers leaves out the installers that the manifests were plainly not written for.
func likelyInstallers(objects []*object) []Installer {
	var argo, helm, flux bool
	for _, o := range objects {
		helm = helm || o.Source.Template != "" || o.Annotations[helmHook] != ""
		flux = flux || strings.HasSuffix(o.Group, ".toolkit.fluxcd.io")
		for key := range o.Annotations {
			argo = argo || strings.HasPrefix(key, "argocd.argoproj.io/")
			// Slipway sets substitute whatever the installer.
			flux = flux || strings.HasPrefix(key, fluxPrefix) && key != fluxPrefix+"substitute"
		}
	}
	switch {
	case helm:
		return []Installer{ArgoCD, Helm}
	case argo && flux:
		return []Installer{ArgoCD, Flux}
	case argo:
		return []Installer{ArgoCD}
	case flux:
		return []Installer{Flux}
	}
	return []Installer{ArgoCD, Helm, Flux}
}
