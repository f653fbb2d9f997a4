package model

import (
	"strings"

	"github.com/slipway-k8s/slipway/internal/offline/kit"
)

// ForInstall passes over a hook that was written for upgrades alone, even where Argo CD runs it on a first sync.
func (o *Object) ForInstall() bool {
	return kit.HasAny(o.HelmHooks(), "pre-install", "post-install") || !kit.HasAny(o.HelmHooks(), "pre-upgrade", "post-upgrade")
}

// The annotations that order a release.
const (
	HelmHook   = "helm.sh/hook"
	HelmWeight = "helm.sh/hook-weight"
	HelmDelete = "helm.sh/hook-delete-policy"
	HelmKeep   = "helm.sh/resource-policy"
	ArgoHook   = "argocd.argoproj.io/hook"
	ArgoWave   = "argocd.argoproj.io/sync-wave"
	ArgoDelete = "argocd.argoproj.io/hook-delete-policy"
	ArgoSync   = "argocd.argoproj.io/sync-options"
)

// HelmHooks returns the object's hook events, which Helm reads in any letter case.
func (o *Object) HelmHooks() []string { return Words(strings.ToLower(o.Annotations[HelmHook])) }
