package rollout

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/slipway-k8s/slipway/bootstrap/internal/keys"
	"github.com/slipway-k8s/slipway/bootstrap/internal/step"
	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/ref"
)

// holdOf finds the init container that cannot start without a key of the hold's ConfigMap.
func holdOf(spec corev1.PodSpec, configMap string) (container, key string) {
	for _, c := range spec.InitContainers {
		for _, variable := range c.Env {
			from := ptr.Deref(variable.ValueFrom, corev1.EnvVarSource{}).ConfigMapKeyRef
			if from != nil && from.Name == configMap && !ptr.Deref(from.Optional, false) {
				return c.Name, from.Key
			}
		}
	}
	return "", ""
}

// listKeysInUse reads templates, then ReplicaSets, then pods: a rollback reaches them in that order.
func listKeysInUse(ctx context.Context, env step.Env) (used []string, err error) {
	keyIf := func(needed bool, spec corev1.PodSpec) string {
		if _, key := holdOf(spec, env.Config.Hold.ConfigMap); needed {
			return key
		}
		return ""
	}
	workloads, _, err := readAll(ctx, env)
	if err != nil {
		return nil, err
	}
	for _, w := range workloads {
		used = append(used, w.key)
	}
	ofSets, err := kube.ListAs(ctx, env.Kube, ref.ReplicaSet.Named("", ""), kube.Selector{}, func(obj *kube.Object) (string, error) {
		set, err := kube.Decode[appsv1.ReplicaSet](obj)
		return keyIf(ptr.Deref(set.Spec.Replicas, 1) > 0, set.Spec.Template.Spec), err
	})
	if err != nil {
		return nil, err
	}
	live := kube.Selector{Fields: "status.phase!=Succeeded,status.phase!=Failed"}
	ofPods, err := kube.ListAs(ctx, env.Kube, ref.Pod.Named("", ""), live, func(obj *kube.Object) (string, error) {
		p, err := kube.Decode[corev1.Pod](obj)
		// Below its partition, a StatefulSet makes the same pod again.
		returns := ptr.Deref(metav1.GetControllerOf(&p), metav1.OwnerReference{}).Kind == ref.StatefulSet.Kind
		return keyIf(p.DeletionTimestamp == nil || returns, p.Spec), err
	})
	return slices.Concat(used, ofSets, ofPods), err
}

// passedKeys lists the keys that started pods have passed, from the oldest pod on.
func (h Hold) passedKeys(ctx context.Context, env step.Env) (passed []string, err error) {
	var started []Pod
	for _, w := range h.held() {
		pods, err := w.Pods(ctx, env)
		if err != nil {
			return nil, err
		}
		// One that is older than its workload is left over from an earlier install.
		started = append(started, slices.DeleteFunc(pods, func(p Pod) bool {
			return p.key == "" || !p.started || p.Deleted != nil || p.created.Before(w.CreationTimestamp.Time)
		})...)
	}
	slices.SortStableFunc(started, func(a, b Pod) int { return a.created.Compare(b.created) })
	for _, p := range started {
		if !slices.Contains(passed, p.key) {
			passed = append(passed, p.key)
		}
	}
	return passed, nil
}

// HasKeysToClose reports whether some key waits for its last pod to go.
func (h Hold) HasKeysToClose() bool {
	return slices.ContainsFunc(h.Book().Due(), func(key string) bool { return key != h.key })
}

// CloseKeys closes those whose last pod has gone. The rest are left to a later run.
func (h Hold) CloseKeys(ctx context.Context, env step.Env) error {
	if !h.HasKeysToClose() {
		return nil
	}
	return h.Settle(ctx, env)
}

// Settle restores the keys that were lost, and closes those that are due and no longer in use.
func (h Hold) Settle(ctx context.Context, env step.Env) error {
	return h.Amend(ctx, env, func(*keys.Book) error { return nil })
}

// CheckFit refuses a release that is older than something which the database has lost. Files is nil for commands.
// While its key is open its pods have never stopped, and a refusal would keep nothing from them.
func (h Hold) CheckFit(env step.Env, book *keys.Book, database string, files map[string]keys.Files) error {
	removal, object := book.Misfit(h.key, database, files), "database/"+database
	switch {
	case removal == nil || h.key == "":
		return nil
	case book.IsOpen(h.key):
		env.Report.Warn(object, fmt.Sprintf("the release %s may fail on this schema: %s", h.key, removal),
			"roll forward, or restore the database; it is not refused, since its pods never stopped")
		return nil
	}
	return problem.Refused(object, "the release %s may not fit this schema: %s", h.key, removal).
		Fix("go back to the newer release, or restore the database; if you know that this release can do without it: %s", h.allowCommand(env, h.key))
}

func (h Hold) allowCommand(env step.Env, key string) string {
	return fmt.Sprintf(`kubectl -n %s patch configmap %s -p '{"data":{"%s":"allowed"}}'`, env.Kube.Namespace(), h.ref.Name, key)
}

// Tend is a scheduled run's part: it restores lost keys, and closes those that are due.
// It reports whether an offline migration of this release was cut off, which only a sync can put right.
func Tend(ctx context.Context, env step.Env) (cutOff bool, err error) {
	h, err := AwaitHold(ctx, env)
	if err == nil {
		err = h.Settle(ctx, env)
	}
	if err == nil && h.Book().Outage != nil {
		cutOff, err = h.isCutOff(ctx, env)
	}
	if kube.LacksRight(err) {
		// The certificates must not wait for rights that only the hold needs.
		p := problem.From(err)
		env.Report.Warn(env.Config.Hold.Ref().String(), "its keys were not looked after: "+p.Cause.Error(), p.Hint)
		return false, nil
	}
	return cutOff, err
}
