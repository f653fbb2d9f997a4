package rollout

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/bootstrap/internal/step"
	"github.com/slipway-k8s/slipway/internal/ref"
)

// longestMountWait is how long a pod may have waited for a Secret and still be left alone.
// The kubelet's pauses double, so after that a new pod is the quicker way.
const longestMountWait = 7 * time.Second

// startsWithSecrets reports whether no pod of the workload can have seen anything but what its Secrets hold now,
// as on a first install. Then the pods need no restart. Created has the Secrets that were never changed.
func (w Workload) startsWithSecrets(ctx context.Context, env step.Env, created map[ref.Ref]time.Time) bool {
	var newest time.Time
	required := secretsOf(w.Template.Spec)
	for _, at := range w.Secrets {
		if created[at].IsZero() || !required[at.Name] {
			return false
		}
		if created[at].After(newest) {
			newest = created[at]
		}
	}
	pods, _ := w.Pods(ctx, env) // without them nothing is proven
	return len(pods) > 0 && !slices.ContainsFunc(pods, func(p Pod) bool { return !p.mountsAfter(newest) })
}

// mountsAfter goes by the kubelet's word: it makes a pod's sandbox only once the volumes are mounted.
func (p Pod) mountsAfter(created time.Time) bool {
	switch {
	case p.created.Before(created.Add(-longestMountWait)):
		return false
	case p.sandbox == corev1.ConditionTrue:
		return !p.sandboxSince.Before(created)
	}
	return p.sandbox == corev1.ConditionFalse && !p.started
}
