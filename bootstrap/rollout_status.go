package bootstrap

import (
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/ref"
)

// progressDeadline identifies a missed progress deadline by its time, or is empty.
func progressDeadline(w workload) string {
	if c := findCondition(w.Status.Conditions, "Progressing"); c.Reason == "ProgressDeadlineExceeded" {
		return c.LastUpdateTime
	}
	return ""
}

// heldByHand reports whether the workload replaces no pod until a person acts.
func heldByHand(w workload) bool { return w.Spec.Paused || w.Spec.UpdateStrategy.Type == "OnDelete" }

// judgeRollout returns nil once every pod is up to date and ready. A progress
// deadline that was missed before the wait began says nothing about this rollout.
func judgeRollout(w workload, obj *kube.Object, staleDeadline string) error {
	object, s := w.ref.String(), w.Status
	kubectl := "kubectl -n " + w.Metadata.Namespace
	outdated := s.UpdatedReplicas < s.Replicas || s.UpdatedNumberScheduled < s.DesiredNumberScheduled
	switch missed := progressDeadline(w); {
	case s.ObservedGeneration < w.Metadata.Generation:
		return problem.Pending(object, "its controller has not seen the latest change").Fix("check that kube-controller-manager is running")
	case w.Spec.Paused && (outdated || s.Replicas < w.Spec.Replicas):
		return problem.Pending(object, "it is paused, so its pods are not replaced").
			Fix("resume it with: %s rollout resume deployment/%s", kubectl, w.ref.Name)
	case heldByHand(w) && outdated:
		return problem.Pending(object, "its update strategy is OnDelete, so its pods are not replaced").
			Fix("delete them one at a time with: %s delete pod NAME; list them with: %s get pods -l '%s'", kubectl, kubectl, w.podSelector())
	case heldByHand(w) && w.ref.Resource != ref.DaemonSet:
		// kstatus calls any OnDelete StatefulSet Current, and no paused Deployment.
		if s.ReadyReplicas >= w.Spec.Replicas {
			return nil
		}
		return problem.Pending(object, "%d of %d pods are ready", s.ReadyReplicas, w.Spec.Replicas).Fix("%s", describeCommand(w.ref, w.Metadata.Namespace))
	case missed != "" && missed != staleDeadline:
		return problem.Failed(object, "its rollout passed its progress deadline").Fix("%s", describeCommand(w.ref, w.Metadata.Namespace))
	}
	if failure := findCondition(s.Conditions, "ReplicaFailure"); failure.holds() {
		return problem.Pending(object, "its pods cannot be created: %s", failure.Message).Fix("%s", describeCommand(w.ref, w.Metadata.Namespace))
	}
	return judgeStatus(w.ref, obj)
}

// stuckPod says why one of the workload's pods is not ready, and what would help.
func stuckPod(w workload, pods []pod) (cause, fix string) {
	kubectl := "kubectl -n " + w.Metadata.Namespace
	for _, p := range pods {
		if p.Metadata.DeletionTimestamp != nil || findCondition(p.Status.Conditions, "Ready").holds() {
			continue
		}
		name := p.Metadata.Name
		cause, fix = "pod "+name+" "+p.trouble(), fmt.Sprintf("see why with: %s describe pod %s, and: %s logs %s", kubectl, name, kubectl, name)
		if w.ref.Resource == ref.StatefulSet && p.Metadata.Labels["controller-revision-hash"] != w.Status.UpdateRevision {
			return cause, fmt.Sprintf("a StatefulSet does not roll past a pod that never becomes ready; free it with: %s delete pod %s", kubectl, name)
		}
	}
	return cause, fix
}

func (p pod) trouble() string {
	if scheduled := findCondition(p.Status.Conditions, "PodScheduled"); scheduled.Status == "False" {
		return "is not scheduled: " + scheduled.Message
	}
	for _, c := range slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses) {
		if waiting := c.State.Waiting; waiting.Reason != "" {
			return strings.TrimSuffix("is in "+waiting.Reason+": "+waiting.Message, ": ")
		}
	}
	return "is not ready"
}
