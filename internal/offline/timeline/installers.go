package timeline

import (
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/offline/kit"
	"github.com/slipway-k8s/slipway/internal/offline/model"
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

// Title is the installer's name in a sentence.
func (i Installer) Title() string {
	return map[Installer]string{ArgoCD: "Argo CD", Helm: "Helm", Flux: "Flux", Helm3: "Helm 3"}[i]
}

// Choose returns those of the wanted installers that may apply the release.
func Choose(r *model.Release, wanted []Installer) []Installer {
	possible := Installers()
	if r.Owner != nil {
		possible = []Installer{Flux}
	} else if len(wanted) == 0 {
		return likelyInstallers(r.Objects)
	}
	return kit.Filter(possible, func(i Installer) bool { return len(wanted) == 0 || slices.Contains(wanted, i) })
}

// likelyInstallers leaves out the installers that the manifests were plainly not written for.
func likelyInstallers(objects []*model.Object) []Installer {
	var argo, helm, flux bool
	// What inject adds suits every installer.
	for _, o := range kit.Filter(objects, func(o *model.Object) bool { return o.Annotations["slipway/injected"] == "" }) {
		helm = helm || o.Source.Template != "" || o.Annotations[model.HelmHook] != ""
		flux = flux || strings.HasSuffix(o.Group, ".toolkit.fluxcd.io")
		for key := range o.Annotations {
			argo = argo || strings.HasPrefix(key, "argocd.argoproj.io/")
			// Slipway sets substitute whatever the installer.
			flux = flux || strings.HasPrefix(key, model.FluxPrefix) && key != model.FluxPrefix+"substitute"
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
