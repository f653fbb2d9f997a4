package lint

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// This file holds how Helm and Argo CD read an object's annotations.

const (
	helmHook   = "helm.sh/hook"
	helmWeight = "helm.sh/hook-weight"
	helmDelete = "helm.sh/hook-delete-policy"
	helmKeep   = "helm.sh/resource-policy"
	argoHook   = "argocd.argoproj.io/hook"
	argoWave   = "argocd.argoproj.io/sync-wave"
	argoDelete = "argocd.argoproj.io/hook-delete-policy"
	argoSync   = "argocd.argoproj.io/sync-options"
)

// helmHooks returns the object's hook events, which Helm reads in any letter case.
func helmHooks(o *object) []string { return words(strings.ToLower(o.Annotations[helmHook])) }

// argoHooks reads Helm's hooks only where Argo CD's own are absent.
func argoHooks(o *object) []string {
	if hooks := o.list(argoHook); len(hooks) > 0 || o.Annotations[helmHook] == "crd-install" {
		return hooks
	}
	return o.list(helmHook)
}

// helmSteps returns when Helm applies the object.
func helmSteps(o *object, op operation) []step {
	hooks := helmHooks(o)
	switch {
	case o.Source.InCRDFolder() && op == install:
		return []step{{phase: crdFolder}}
	case o.Source.InCRDFolder() || len(hooks) == 0 && op == uninstall:
		return nil
	case len(hooks) == 0:
		return []step{{phase: ordinary}}
	}
	var steps []step
	for i, event := range []string{"pre-" + op.event(), "post-" + op.event()} {
		if slices.Contains(hooks, event) {
			steps = append(steps, step{[]phase{pre, post}[i], number(o.Annotations[helmWeight]), o.Name, kindRank(o.Kind)})
		}
	}
	return steps
}

// argoSteps returns when Argo CD applies the object. It cannot tell an install
// from an upgrade, and starts all the hooks of a deletion's phase at once.
func argoSteps(o *object, op operation) []step {
	hooks, wave := argoHooks(o), number(cmp.Or(o.Annotations[argoWave], o.Annotations[helmWeight]))
	var steps []step
	add := func(at step, applied bool) {
		if applied {
			steps = append(steps, at)
		}
	}
	if op == uninstall {
		add(step{phase: pre}, hasAny(hooks, "PreDelete", "pre-delete"))
		add(step{phase: post}, hasAny(hooks, "PostDelete", "post-delete"))
		return steps
	}
	add(step{phase: pre, wave: wave}, hasAny(hooks, "PreSync", "pre-install", "pre-upgrade"))
	add(step{phase: ordinary, wave: wave}, len(hooks) == 0 || hasAny(hooks, "Sync"))
	add(step{phase: post, wave: wave}, hasAny(hooks, "PostSync", "post-install", "post-upgrade"))
	return steps
}

// number reads a wave or weight. Both installers take anything else as 0.
func number(text string) int {
	n, _ := strconv.Atoi(text)
	return n
}

// deletePolicy says when a hook is deleted. Argo CD merges its own policies with Helm's.
func deletePolicy(o *object, engine Installer) (beforeCreation, onSuccess bool) {
	policies := words(strings.ToLower(o.Annotations[helmDelete]))
	if engine == ArgoCD {
		policies = append(policies, o.list(argoDelete)...)
	} else if o.CRD != nil {
		return false, false
	}
	return len(policies) == 0 || hasAny(policies, "before-hook-creation", "BeforeHookCreation"), hasAny(policies, "hook-succeeded", "HookSucceeded")
}

// outlivesRelease reports whether an uninstall leaves an object that is no hook.
func outlivesRelease(o *object, engine Installer) bool {
	return o.Source.InCRDFolder() || strings.EqualFold(strings.TrimSpace(o.Annotations[helmKeep]), "keep") ||
		engine == ArgoCD && slices.Contains(o.list(argoSync), "Delete=false")
}

// rankedKinds are in the order in which Helm and Argo CD apply the objects of one step. Other kinds come after them.
var rankedKinds = []string{
	"PriorityClass", "Namespace", "NetworkPolicy", "ResourceQuota", "LimitRange", "PodDisruptionBudget",
	"ServiceAccount", "Secret", "ConfigMap", "StorageClass", "PersistentVolume", "PersistentVolumeClaim",
	"CustomResourceDefinition", "ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding", "Service",
	"DaemonSet", "Pod", "ReplicationController", "ReplicaSet", "Deployment", "HorizontalPodAutoscaler",
	"StatefulSet", "Job", "CronJob", "IngressClass", "Ingress", "APIService",
}

func kindRank(kind string) int {
	if i := slices.Index(rankedKinds, kind); i >= 0 {
		return i
	}
	return len(rankedKinds)
}
