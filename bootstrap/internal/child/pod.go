package child

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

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

func (p *pod) status() corev1.ContainerStatus {
	for _, status := range p.Status.ContainerStatuses {
		if status.Name == p.container().Name {
			return status
		}
	}
	return corev1.ContainerStatus{}
}

func (p *pod) state() corev1.ContainerState { return p.status().State }

func (p *pod) exit() *corev1.ContainerStateTerminated { return p.state().Terminated }

func (p *pod) started() bool { return p.state().Running != nil || p.exit() != nil }

func (p *pod) finished() bool {
	return p.Status.Phase == corev1.PodFailed || p.Status.Phase == corev1.PodSucceeded
}

// commandEnded reports whether the command has stopped, or will never start.
func (p *pod) commandEnded() bool { return p.exit() != nil || p.finished() }

// resultKnown reports whether all is known of how the command ended. The kubelet may
// publish an exit code before the phase, and tells of an eviction only with the phase.
// A sidecar can hold that back for ever.
func (p *pod) resultKnown() bool {
	hasSidecar := slices.ContainsFunc(p.statuses(), func(s corev1.ContainerStatus) bool { return s.State.Running != nil })
	return p.finished() || p.exit() != nil && (hasSidecar || p.DeletionTimestamp != nil)
}

// disruption returns what stopped the pod from outside, if anything. A program
// that is told to stop may well exit 0 with its work half done.
func (p *pod) disruption() string {
	for _, condition := range p.Status.Conditions {
		if condition.Type == corev1.DisruptionTarget && condition.Status == corev1.ConditionTrue {
			return joinReason(condition.Reason, condition.Message)
		}
	}
	if p.DeletionTimestamp != nil {
		return "its pod was deleted"
	}
	return joinReason(p.Status.Reason, p.Status.Message)
}

// failureCause returns why an ended pod has no exit code of the command's own, if so.
func (p *pod) failureCause() string {
	if exit := p.exit(); exit != nil {
		if exit.ExitCode != 0 && slices.Contains([]string{"ContainerStatusUnknown", "OOMKilled"}, exit.Reason) {
			return exit.Reason // it has run, so the message may be its output
		}
		if exit.ExitCode != 0 && slices.Contains([]string{"StartError", "ContainerCannotRun"}, exit.Reason) {
			return joinReason(exit.Reason, exit.Message)
		}
		return ""
	}
	for _, status := range p.Status.InitContainerStatuses {
		if exit := status.State.Terminated; exit != nil && exit.ExitCode != 0 {
			return fmt.Sprintf("the init container %s exited %d", status.Name, exit.ExitCode)
		}
	}
	return "the pod failed"
}

func (p *pod) statuses() []corev1.ContainerStatus {
	return slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses)
}

// obstacle returns what the pod's own status says keeps it from starting.
func (p *pod) obstacle() string {
	for _, condition := range p.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
			return joinReason(condition.Reason, condition.Message)
		}
	}
	for _, status := range p.statuses() {
		if waiting := status.State.Waiting; waiting != nil && waiting.Reason != "ContainerCreating" && waiting.Reason != "PodInitializing" {
			return joinReason(waiting.Reason, waiting.Message)
		}
	}
	return ""
}

// slowInit names an init container that has kept the command waiting since before the given time.
func (p *pod) slowInit(since time.Time) string {
	// They start in order, so the last one that runs is the one that is waited for.
	for _, status := range slices.Backward(p.Status.InitContainerStatuses) {
		if running := status.State.Running; running != nil {
			if status.Ready || running.StartedAt.After(since) {
				return ""
			}
			return "it is still waiting for the container " + status.Name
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
	return joinReason(newest.Reason, newest.Message)
}

func joinReason(reason, message string) string {
	return strings.Trim(reason+": "+message, ": ")
}

// fixFor suggests what would remove an obstacle.
func fixFor(obstacle string, job *manifest) string {
	reason, _, _ := strings.Cut(obstacle, ":")
	claims := strings.Join(claimVolumes(job.Spec.Template.Spec), ", ")
	withoutClaims := "if the command can do without the workload's claims, set from.withoutVolumes: [" + claims + "]"
	switch {
	case strings.Contains(obstacle, consulInit):
		return consulHint(job.Name)
	case claims != "" && (reason == attachFailed || strings.Contains(obstacle, string(corev1.ReadWriteOncePod))):
		return "a ReadWriteOnce claim serves one node at a time, and a ReadWriteOncePod claim one pod; " + withoutClaims
	case claims != "" && reason == corev1.PodReasonUnschedulable:
		return "leave room for one more pod of the workload on a node that can mount its claims; " + withoutClaims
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
