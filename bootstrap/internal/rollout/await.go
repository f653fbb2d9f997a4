package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/slipway-k8s/slipway/bootstrap/internal/step"
	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/report"
	"github.com/slipway-k8s/slipway/internal/retry"
)

const stepRollouts = "rollouts"

// Await returns once every workload's pods are up to date and ready.
func Await(ctx context.Context, env step.Env, workloads []Restarted) error {
	if env.Policy.NoWait() != "" {
		NoteNotAwaited(env, workloads)
		return nil
	}
	return step.ForEach(ctx, workloads, func(ctx context.Context, w Restarted) error {
		err := w.AwaitRollout(ctx, env, func(latest Workload) error { return latest.checkKey(cmp.Or(w.key, latest.key)) })
		if err != nil {
			w.markIfStuck(ctx, env, err)
			return err
		}
		if w.partition == 0 {
			return nil
		}
		return env.Until(ctx, func() error { return w.notePartition(ctx, env) })
	})
}

// notePartition counts the pods that a StatefulSet's rollout leaves out, though it counts as complete.
func (w Workload) notePartition(ctx context.Context, env step.Env) error {
	pods, err := w.Pods(ctx, env)
	if old := len(slices.DeleteFunc(slices.Clone(pods), w.isCurrent)); old > 0 {
		reason := fmt.Sprintf("%d of %d pods still have the old inputs, since its partition is %d", old, len(pods), w.partition)
		env.Note(stepRollouts, w.Ref.String(), report.Skipped, reason)
		env.Report.Warn(w.Ref.String(), reason, "lower spec.updateStrategy.rollingUpdate.partition to replace them")
	}
	return err
}

// NoteNotAwaited is all that Await does under a policy that does not wait.
func NoteNotAwaited(env step.Env, workloads []Restarted) {
	for _, w := range workloads {
		env.Note(stepRollouts, w.Ref.String(), report.Skipped, "its rollout is not awaited ("+env.Policy.NoWait()+")")
	}
}

// AwaitRollout returns once judgeTemplate accepts the workload and its pods are up to date and ready.
func (w Workload) AwaitRollout(ctx context.Context, env step.Env, judgeTemplate func(Workload) error) error {
	began, before, explained := time.Now(), w, false
	err := env.Await(ctx, w.Ref, func(obj *kube.Object) (err error) {
		if w, err = w.updated(obj); err != nil {
			return err
		}
		verdict := cmp.Or(judgeTemplate(w), w.judgeDeadline(before), w.JudgeRollout())
		if explained = verdict != nil && time.Since(began) > env.Policy.Graces.SlowRollout; explained {
			return w.withPodCause(ctx, env, verdict)
		}
		return verdict
	})
	if err != nil && !explained && !errors.Is(err, context.Canceled) && !errors.Is(err, retry.ErrStopped) {
		ctx, cancel := lastLook(ctx)
		defer cancel()
		return w.withPodCause(ctx, env, err)
	}
	return err
}

// lastLook is for one more request after a failure: the run's time may be up, but the cause is worth it.
func lastLook(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
}

// withPodCause adds what keeps a pod from being ready. It is best effort.
func (w Workload) withPodCause(ctx context.Context, env step.Env, verdict error) error {
	if errors.Is(verdict, step.ErrSuperseded) {
		return verdict
	}
	pods, _ := w.Pods(ctx, env)
	p := *problem.From(verdict)
	cause, fix := w.stuckPod(pods)
	if cause == "" {
		return verdict
	}
	p.Cause = fmt.Errorf("%w; %s", p.Cause, cause)
	if !w.rolledByHand() {
		p.Hint = fix
	}
	return &p
}

// AwaitOldSecrets waits for the pods with older Secrets to finish terminating: a
// rollout counts as complete before they have. It names any that will not go by itself.
func AwaitOldSecrets(ctx context.Context, env step.Env, workloads []Restarted) (obstacle string, err error) {
	if why := env.Policy.NoWait(); why != "" {
		return why, nil
	}
	for _, w := range workloads {
		if w.skipped {
			return w.Ref.String() + " was skipped", nil
		}
		if len(w.Secrets) == 0 {
			continue
		}
		err := env.Until(ctx, func() error {
			pods, err := w.Pods(ctx, env)
			for _, p := range pods {
				switch {
				case p.secrets == w.Template.Labels[secretsLabel]:
				case p.leaving(time.Now()):
					return problem.Pending(w.Ref.String(), "its old pod %s is still terminating", p.Name).
						Fix("give the run a timeout longer than the pods' terminationGracePeriodSeconds")
				default:
					obstacle = fmt.Sprintf("pod %s of %s has other certificates", p.Name, w.Ref)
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
