package child

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// pod is a child's pod. Only the command's container counts: an injected
// sidecar may keep the pod and the Job running for ever.
type pod corev1.Pod

// container returns the container that runs the command. An injector may have put its own first.
func (p *pod) container() corev1.Container {
	i := slices.IndexFunc(p.Spec.Containers, func(c corev1.Container) bool { return c.Name == p.Annotations[defaultContainer] })
	return p.Spec.Containers[max(i, 0)]
}

func (p *pod) state() corev1.ContainerState {
	for _, status := range p.Status.ContainerStatuses {
		if status.Name == p.container().Name {
			return status.State
		}
	}
	return corev1.ContainerState{}
}

func (p *pod) exit() *corev1.ContainerStateTerminated { return p.state().Terminated }

func (p *pod) started() bool { return p.state().Running != nil || p.exit() != nil }

func (p *pod) over() bool {
	return p.Status.Phase == corev1.PodFailed || p.Status.Phase == corev1.PodSucceeded
}

// obstacle returns what the pod's own status says keeps it from starting.
func (p *pod) obstacle() string {
	for _, condition := range p.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
			return because(condition.Reason, condition.Message)
		}
	}
	for _, status := range slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses) {
		if waiting := status.State.Waiting; waiting != nil && waiting.Reason != "ContainerCreating" && waiting.Reason != "PodInitializing" {
			return because(waiting.Reason, waiting.Message)
		}
	}
	return ""
}

// newestWarning returns the last of the warning events, where a refused pod or a missing volume shows.
func newestWarning(events []corev1.Event) string {
	if len(events) == 0 {
		return ""
	}
	newest := slices.MaxFunc(events, func(a, b corev1.Event) int {
		return cmp.Or(a.LastTimestamp.Compare(b.LastTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	return because(newest.Reason, newest.Message)
}

func because(reason, message string) string {
	return strings.Trim(reason+": "+message, ": ")
}

// fixFor suggests what would remove an obstacle.
func fixFor(obstacle string) string {
	reason, _, _ := strings.Cut(obstacle, ":")
	switch {
	case strings.Contains(reason, "Image"):
		return "check the workload's image name and imagePullSecrets"
	case reason == "CreateContainerConfigError" || reason == "FailedMount":
		return "check that the Secrets, ConfigMaps and volumes of the workload are applied no later than this Job"
	case strings.Contains(obstacle, "quota"):
		return "leave room in the ResourceQuota for one more pod of the workload"
	case reason == "FailedCreate":
		return "admission must accept the workload's pod without its labels; from.labels adds some"
	case reason == corev1.PodReasonUnschedulable:
		return "leave room on a node for one more pod of the workload"
	}
	return "the child is a copy of the workload's pod, so fix it there"
}
