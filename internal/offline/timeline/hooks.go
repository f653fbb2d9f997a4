package timeline

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway-k8s/slipway/internal/offline/kit"
	"github.com/slipway-k8s/slipway/internal/offline/model"
)

// argoHooks reads Helm's hooks only where Argo CD's own are absent.
func argoHooks(o *model.Object) []string {
	if hooks := o.List(model.ArgoHook); len(hooks) > 0 || o.Annotations[model.HelmHook] == "crd-install" {
		return hooks
	}
	return o.List(model.HelmHook)
}

// helmSteps returns when Helm applies the object.
func helmSteps(o *model.Object, op Operation) []Step {
	hooks := o.HelmHooks()
	switch {
	case o.Source.InCRDFolder() && op == Install:
		return []Step{{Phase: crdFolder}}
	case o.Source.InCRDFolder() || len(hooks) == 0 && op == Uninstall:
		return nil
	case len(hooks) == 0:
		return []Step{{Phase: Ordinary}}
	}
	var steps []Step
	for i, event := range []string{"pre-" + op.Event(), "post-" + op.Event()} {
		if slices.Contains(hooks, event) {
			steps = append(steps, Step{[]Phase{Pre, Post}[i], number(o.Annotations[model.HelmWeight]), o.Name, kindRank(o.Kind)})
		}
	}
	return steps
}

// argoSteps returns when Argo CD applies the object. It cannot tell an install
// from an upgrade, and starts all the hooks of a deletion's phase at once.
func argoSteps(o *model.Object, op Operation) []Step {
	hooks, wave := argoHooks(o), number(cmp.Or(o.Annotations[model.ArgoWave], o.Annotations[model.HelmWeight]))
	var steps []Step
	add := func(at Step, applied bool) {
		if applied {
			steps = append(steps, at)
		}
	}
	if op == Uninstall {
		add(Step{Phase: Pre}, kit.HasAny(hooks, "PreDelete", "pre-delete"))
		add(Step{Phase: Post}, kit.HasAny(hooks, "PostDelete", "post-delete"))
		return steps
	}
	add(Step{Phase: Pre, Wave: wave}, kit.HasAny(hooks, "PreSync", "pre-install", "pre-upgrade"))
	add(Step{Phase: Ordinary, Wave: wave}, len(hooks) == 0 || kit.HasAny(hooks, "Sync"))
	add(Step{Phase: Post, Wave: wave}, kit.HasAny(hooks, "PostSync", "post-install", "post-upgrade"))
	return steps
}

// number reads a wave or weight. Both installers take anything else as 0.
func number(text string) int {
	n, _ := strconv.Atoi(text)
	return n
}

// DeletePolicy says when a hook is deleted. Argo CD merges its own policies with Helm's.
func DeletePolicy(o *model.Object, engine Installer) (beforeCreation, onSuccess bool) {
	policies := model.Words(strings.ToLower(o.Annotations[model.HelmDelete]))
	if engine == ArgoCD {
		policies = append(policies, o.List(model.ArgoDelete)...)
	} else if o.CRD != nil {
		return false, false
	}
	return len(policies) == 0 || kit.HasAny(policies, "before-hook-creation", "BeforeHookCreation"),
		kit.HasAny(policies, "hook-succeeded", "HookSucceeded")
}

// outlivesRelease reports whether an uninstall leaves an object that is no hook.
func outlivesRelease(o *model.Object, engine Installer) bool {
	return o.Source.InCRDFolder() || strings.EqualFold(strings.TrimSpace(o.Annotations[model.HelmKeep]), "keep") ||
		engine == ArgoCD && slices.Contains(o.List(model.ArgoSync), "Delete=false")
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
