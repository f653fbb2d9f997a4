package rollout

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/bootstrap/internal/step"
	"github.com/slipway-k8s/slipway/internal/ref"
)

// sparing is how a workload is brought up to date without a restart.
type sparing struct {
	// labels are only recorded, since no pod will start with what they stood for before.
	labels []string
	// replaced are the held pods that may have mounted earlier Secrets.
	replaced []Pod
}

// spare finds the restarts that are needless because pods have not started yet. Without the pods, it proves nothing.
func (r restarter) spare(ctx context.Context, w Workload, want record, inputs inputReader) (s sparing) {
	if !r.env.Policy.Releases() {
		return s
	}
	pods, err := w.Pods(ctx, r.env)
	if err != nil {
		return s
	}
	isHeld := w.key != "" && w.key == r.known.ClosedKey
	// The new key replaces the pods already, and none of its own can start before the schema is ready.
	if isHeld && !slices.ContainsFunc(pods, func(p Pod) bool { return p.started && p.key == w.key }) {
		s.labels = append(s.labels, schemaLabel)
	}
	switch state := w.compare(secretsLabel, want); {
	case state == current:
	case isHeld && !slices.ContainsFunc(pods, func(p Pod) bool { return p.started || p.key != w.key }):
		s.labels = append(s.labels, secretsLabel)
		s.replaced = slices.DeleteFunc(pods, func(p Pod) bool { return p.Deleted != nil || !p.scheduled || w.mountedSecrets(p, inputs.created) })
	case state == unlabelled && len(pods) > 0 && !slices.ContainsFunc(pods, func(p Pod) bool { return !w.mountedSecrets(p, inputs.created) }):
		s.labels = append(s.labels, secretsLabel)
	}
	return s
}

func (s sparing) deletions(env step.Env) (changes []step.Change) {
	for _, p := range s.replaced {
		changes = append(changes, deletion(env, p, "it never started, and may have mounted earlier Secrets"))
	}
	return changes
}

// longestMountWait is how long a pod may have waited for a Secret and still be left alone.
// The kubelet's pauses double, so after that a new pod is the quicker way.
const longestMountWait = 7 * time.Second

// mountedSecrets reports whether the pod cannot have seen anything but what the Secrets hold now, as on a first install.
// Created has the Secrets that were never changed.
func (w Workload) mountedSecrets(p Pod, created map[ref.Ref]time.Time) bool {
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
	return p.mountsAfter(newest)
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
