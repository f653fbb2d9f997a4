package rollout

import (
	"fmt"
	"strings"

	"sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/ref"
)

// rolledByHand reports whether the workload replaces no pod until a person acts.
func (w Workload) rolledByHand() bool { return w.paused || w.onDelete }

func (w Workload) judgeObserved() error {
	if w.observed < w.Generation {
		return problem.Pending(w.Ref.String(), "its controller has not seen the latest change").Fix("check that kube-controller-manager is running")
	}
	return nil
}

// JudgeRollout returns nil once every pod is up to date and ready. Until then it is pending.
func (w Workload) JudgeRollout() error {
	object, kubectl := w.Ref.String(), "kubectl -n "+w.Namespace
	switch {
	case w.judgeObserved() != nil:
		return w.judgeObserved()
	case w.paused && w.outdated:
		return problem.Pending(object, "it is paused, so its pods are not replaced").
			Fix("resume it with: %s rollout resume deployment/%s", kubectl, w.Ref.Name)
	case w.onDelete && w.outdated:
		return problem.Pending(object, "its update strategy is OnDelete, so its pods are not replaced").
			Fix("delete them one at a time with: %s delete pod NAME; list them with: %s get pods -l '%s'", kubectl, kubectl, w.PodSelector())
	case w.rolledByHand() && w.Ref.Resource != ref.DaemonSet:
		// kstatus calls any OnDelete StatefulSet Current, and no paused Deployment.
		if w.ready >= w.replicas {
			return nil
		}
		return problem.Pending(object, "%d of %d pods are ready", w.ready, w.replicas).Fix("%s", DescribeCommand(w.Ref, w.Namespace))
	case w.cannotCreate != "":
		return problem.Pending(object, "its pods cannot be created: %s", w.cannotCreate).Fix("%s", DescribeCommand(w.Ref, w.Namespace))
	}
	return w.verdict
}

// judgeDeadline fails once the progress deadline has passed. If it had passed before, that says nothing about this rollout.
func (w Workload) judgeDeadline(before Workload) error {
	if w.missedDeadline.IsZero() || w.missedDeadline.Equal(before.missedDeadline) || w.rolledByHand() || w.judgeObserved() != nil {
		return nil
	}
	return problem.Failed(w.Ref.String(), "its rollout passed its progress deadline").Fix("%s", DescribeCommand(w.Ref, w.Namespace))
}

// stuckPod says why one of the workload's pods is not ready, and what would help.
func (w Workload) stuckPod(pods []Pod) (cause, fix string) {
	kubectl := "kubectl -n " + w.Namespace
	for _, p := range pods {
		if p.Deleted != nil || p.Ready {
			continue
		}
		name := p.Name
		cause, fix = "pod "+name+" "+p.trouble, fmt.Sprintf("see why with: %s describe pod %s, and: %s logs %s", kubectl, name, kubectl, name)
		if w.Ref.Resource == ref.StatefulSet && p.revision != w.updateRevision {
			return cause, fmt.Sprintf("a StatefulSet does not roll past a pod that never becomes ready; free it with: %s delete pod %s", kubectl, name)
		}
	}
	return cause, fix
}

// JudgeStatus returns nil if kstatus calls the object current.
func JudgeStatus(at ref.Ref, obj *kube.Object) error {
	result, err := status.Compute(obj)
	switch {
	case err != nil:
		return problem.Failed(at.String(), "its status cannot be read: %w", err).Fix("name a condition to wait for")
	case result.Status == status.CurrentStatus:
		return nil
	}
	return problem.Pending(at.String(), "it is not ready: %s", result.Message).Fix("%s", DescribeCommand(at, obj.GetNamespace()))
}

// DescribeCommand is a hint to look at the object.
func DescribeCommand(at ref.Ref, namespace string) string {
	if namespace != "" {
		namespace = " -n " + namespace
	}
	return fmt.Sprintf("see why with: kubectl%s describe %s/%s", namespace, strings.ToLower(at.Resource.String()), at.Name)
}
