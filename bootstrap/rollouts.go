package bootstrap

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/ref"
	"github.com/slipway-k8s/slipway/internal/report"
	"github.com/slipway-k8s/slipway/internal/retry"
)

// lookAtPodsAfter spares a healthy rollout the cost of listing its pods.
const lookAtPodsAfter = 10 * time.Second

func (r *run) awaitRollouts(ctx context.Context) error {
	if r.noWait != "" {
		for _, w := range r.workloads {
			r.tell(outcome("rollouts", w.ref.String(), report.Skipped, "its rollout is not awaited ("+r.noWait+")"))
		}
	}
	if r.noWait != "" || r.plan {
		return nil
	}
	return forEach(ctx, r.workloads, r.awaitRollout)
}

func (r *run) awaitRollout(ctx context.Context, start restarted) error {
	began, latest, looked := time.Now(), start.workload, false
	staleDeadline := progressDeadline(start.workload)
	_, err := r.kube.Await(ctx, r.report, start.ref, func(obj *kube.Object) (err error) {
		if obj == nil {
			return absent(start.ref)
		}
		if latest, err = decodeWorkload(start.ref, obj); err != nil {
			return err
		}
		verdict := judgeRollout(latest, obj, staleDeadline)
		if looked = verdict != nil && time.Since(began) > lookAtPodsAfter; looked {
			return r.withPodCause(ctx, latest, verdict)
		}
		return verdict
	})
	if err != nil && !looked && !errors.Is(err, context.Canceled) {
		// The run's time may be up, but the cause is worth one more request.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
		defer cancel()
		return r.withPodCause(ctx, latest, err)
	}
	return err
}

// withPodCause adds what keeps a pod from being ready. It is best effort.
func (r *run) withPodCause(ctx context.Context, w workload, verdict error) error {
	pods, _ := r.podsOf(ctx, w)
	p := *problem.From(verdict)
	cause, fix := stuckPod(w, pods)
	if cause == "" {
		return verdict
	}
	p.Cause = fmt.Errorf("%w; %s", p.Cause, cause)
	if !heldByHand(w) {
		p.Hint = fix
	}
	return &p
}

func (r *run) podsOf(ctx context.Context, w workload) ([]pod, error) {
	objects, err := r.kube.List(ctx, ref.Pod, w.ref.Namespace, kube.Selector{Labels: w.podSelector()})
	if err != nil {
		return nil, err
	}
	pods, err := kube.DecodeAll[pod](objects)
	return slices.DeleteFunc(pods, func(p pod) bool { return !w.owns(p) }), err
}

// awaitOldPods waits for the pods with older Secrets to finish terminating: a
// rollout counts as complete before they have. It names any that will not go by itself.
func (r *run) awaitOldPods(ctx context.Context) (obstacle string, err error) {
	for _, w := range r.workloads {
		if w.labels == nil {
			return w.ref.String() + " was skipped", nil
		}
		wanted, hasSecrets := w.labels[secretsLabel]
		if !hasSecrets {
			continue
		}
		err := retry.Until(ctx, r.report, func() error {
			pods, err := r.podsOf(ctx, w.workload)
			for _, p := range pods {
				switch {
				case p.Metadata.Labels[secretsLabel] == wanted:
				case p.leaving(time.Now()):
					return problem.Pending(w.ref.String(), "its old pod %s is still terminating", p.Metadata.Name).
						Fix("give the run a timeout longer than the pods' terminationGracePeriodSeconds")
				default:
					obstacle = fmt.Sprintf("pod %s of %s has other certificates", p.Metadata.Name, w.ref)
					return nil
				}
			}
			return err
		})
		if obstacle != "" || err != nil {
			return obstacle, err
		}
	}
	return "", nil
}
