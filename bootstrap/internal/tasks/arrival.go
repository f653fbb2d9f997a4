package tasks

import (
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-k8s/slipway/bootstrap/internal/rollout"
	"github.com/slipway-k8s/slipway/bootstrap/internal/step"
	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/problem"
)

// firstRecord finds out whether the application was installed before its tasks came.
// Config is the ConfigMap of --release, or nil.
func firstRecord(ctx context.Context, env step.Env, configMap *kube.Object) (record, error) {
	past, workload, err := rollout.PastBefore(ctx, env, lastApplied(configMap))
	hasInstallTask := slices.ContainsFunc(env.Config.Tasks, func(t config.Task) bool { return t.IsOnlyFor(config.Install) })
	at := env.Config.TaskRecord.Ref()
	const fix = "say whether the install tasks have run, with true or false: kubectl -n %s create configmap %s --from-literal=%s=true"
	switch {
	case err != nil || !hasInstallTask:
	case past == rollout.MaySoonServe:
		err = problem.Pending(workload, "it is older than this release, and a ready pod would show that it was installed").
			Fix(fix, env.Kube.Namespace(), at.Name, installedKey)
	case past == rollout.MayHaveServed:
		err = problem.Refused(at.String(), "it does not exist, and %s is older than this release but has no ready pod, "+
			"so this run cannot tell an install from an upgrade", workload).Fix(fix, env.Kube.Namespace(), at.Name, installedKey)
	}
	return record{installed: past != rollout.NeverServed}, err
}

// lastApplied is when the installer last changed the config. Unlike the time of a run, it is the same for a second try.
func lastApplied(configMap *kube.Object) time.Time {
	if configMap == nil {
		return time.Now()
	}
	return step.Writers(configMap.GetManagedFields()).LastChange()
}

// ownedBy has the record go when the release is uninstalled, so that the next install counts as one.
func ownedBy(configMap *kube.Object) []metav1.OwnerReference {
	if configMap == nil {
		return nil
	}
	return []metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: configMap.GetName(), UID: configMap.GetUID()}}
}

// isLeftOver reports whether the owner is an earlier install's ConfigMap of the same name.
func isLeftOver(m step.ConfigMap, configMap *kube.Object) bool {
	return configMap != nil && slices.ContainsFunc(m.Metadata.OwnerReferences, func(owner metav1.OwnerReference) bool {
		return owner.Name == configMap.GetName() && owner.UID != configMap.GetUID()
	})
}
