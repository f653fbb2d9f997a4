package rollout

import (
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-k8s/slipway/bootstrap/internal/step"
	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/ref"
	"github.com/slipway-k8s/slipway/internal/retry"
)

// Pod is the little that is kept of a pod, since a workload can have thousands.
type Pod struct {
	Name   string
	Images []string
	Ready  bool
	// Deleted is when a terminating pod should be gone.
	Deleted *metav1.Time

	// owned is false for a pod that only matches the selector, or has ended.
	owned   bool
	uid     types.UID
	created time.Time
	// secrets, schema and revision are its labels.
	secrets, schema, revision string
	// key is the one that it is held for, if any. started says that it has come past that, or runs.
	key     string
	started bool
	// running says that its main containers have been started.
	running bool
	// readySince counts only if it is Ready.
	readySince time.Time
	// imageIDs holds what each image's name stood for when its container started.
	imageIDs  map[string]string
	scheduled bool
	// sandbox is its condition PodReadyToStartContainers.
	sandbox      corev1.ConditionStatus
	sandboxSince time.Time
	// trouble says why it is not ready, to follow its name.
	trouble string
}

// Pods lists the workload's pods that may still run.
func (w Workload) Pods(ctx context.Context, env step.Env) ([]Pod, error) {
	pods, err := kube.ListAs(ctx, env.Kube, ref.Pod.Named(w.Ref.Namespace, ""), kube.Selector{Labels: w.PodSelector()}, w.decodePod)
	return owned(pods), err
}

// AwaitPods watches those pods until judge has nothing against them.
func (w Workload) AwaitPods(ctx context.Context, env step.Env, judge func([]Pod) error) error {
	return retry.Watch(ctx, env.Report, func(note func(error)) error {
		return kube.FollowAs(ctx, env.Kube, ref.Pod.Named(w.Ref.Namespace, ""), w.PodSelector(), w.decodePod, func(pods []Pod) (bool, error) {
			verdict := judge(owned(pods))
			if verdict != nil {
				note(verdict)
			}
			return verdict == nil, nil
		})
	})
}

func owned(pods []Pod) []Pod { return slices.DeleteFunc(pods, func(p Pod) bool { return !p.owned }) }

func (w Workload) decodePod(obj *kube.Object) (Pod, error) {
	p, err := kube.Decode[corev1.Pod](obj)
	if err != nil || !w.owns(&p) {
		return Pod{}, err
	}
	holder, key := holdOf(p.Spec, w.hold)
	sandbox := podCondition(&p, corev1.PodReadyToStartContainers)
	return Pod{
		Name: p.Name, Images: images(p.Spec), Ready: podCondition(&p, corev1.PodReady).Status == corev1.ConditionTrue,
		Deleted: p.DeletionTimestamp, owned: true, trouble: trouble(&p),
		secrets: p.Labels[secretsLabel], schema: p.Labels[schemaLabel], revision: p.Labels["controller-revision-hash"],
		key: key, started: hasStarted(&p, holder), imageIDs: ImageIDs(&p),
		running: p.Status.Phase == corev1.PodRunning, readySince: podCondition(&p, corev1.PodReady).LastTransitionTime.Time,
		uid: p.UID, created: p.CreationTimestamp.Time, sandbox: sandbox.Status, sandboxSince: sandbox.LastTransitionTime.Time,
		scheduled: p.Spec.NodeName != "",
	}, nil
}

// owns reports whether the pod is the workload's and may still run. Selectors
// overlap: a chart's Jobs often carry the application's labels.
func (w Workload) owns(p *corev1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(p)
	switch {
	case owner == nil || p.Status.Phase == corev1.PodSucceeded || p.Status.Phase == corev1.PodFailed:
		return false
	case w.Ref.Resource == ref.Deployment:
		// A ReplicaSet's name ends in the hash, and is cut short before it if too long.
		const longestName = 253
		suffix := "-" + p.Labels["pod-template-hash"]
		return owner.Kind == "ReplicaSet" && owner.Name == w.Ref.Name[:min(len(w.Ref.Name), longestName-len(suffix))]+suffix
	}
	return owner.Kind == w.Ref.Resource.Kind && owner.Name == w.Ref.Name
}

// leaving reports whether the pod is terminating, and not so overdue that its node must be gone.
func (p Pod) leaving(now time.Time) bool {
	const overdue = 30 * time.Second
	return p.Deleted != nil && now.Before(p.Deleted.Add(overdue))
}

// hasStarted leaves out the init containers before the hold's, which a mesh may have added.
func hasStarted(p *corev1.Pod, holder string) bool {
	return p.Status.Phase == corev1.PodRunning || slices.ContainsFunc(p.Status.InitContainerStatuses, func(c corev1.ContainerStatus) bool {
		ran := c.State.Running != nil || c.State.Terminated != nil || c.LastTerminationState.Terminated != nil
		return ran && (holder == "" || c.Name == holder)
	})
}

func trouble(p *corev1.Pod) string {
	if scheduled := podCondition(p, corev1.PodScheduled); scheduled.Status == corev1.ConditionFalse {
		return "is not scheduled: " + scheduled.Message
	}
	for _, c := range slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses) {
		if waiting := c.State.Waiting; waiting != nil && waiting.Reason != "" {
			return strings.TrimSuffix("is in "+waiting.Reason+": "+waiting.Message, ": ")
		}
	}
	return "is not ready"
}

func podCondition(p *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	if i := slices.IndexFunc(p.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind }); i >= 0 {
		return p.Status.Conditions[i]
	}
	return corev1.PodCondition{}
}

// ImageIDs maps the image of each container that has started to the runtime's ID for it.
func ImageIDs(p *corev1.Pod) map[string]string {
	ids := map[string]string{}
	for _, status := range p.Status.ContainerStatuses {
		if i := slices.IndexFunc(p.Spec.Containers, func(c corev1.Container) bool { return c.Name == status.Name }); i >= 0 {
			ids[p.Spec.Containers[i].Image] = status.ImageID
		}
	}
	return ids
}

func images(spec corev1.PodSpec) []string {
	var images []string
	for _, c := range spec.Containers {
		images = append(images, c.Image)
	}
	return images
}
