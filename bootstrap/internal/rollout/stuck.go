package rollout

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-k8s/slipway/bootstrap/internal/secrets"
	"github.com/slipway-k8s/slipway/bootstrap/internal/step"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/retry"
)

// stuckAnnotation holds the standstill in which a run gave up on a workload's rollout.
// Installers retry a failed run, and take no later commit while it waits.
const stuckAnnotation = "slipway/stuck"

// standstill is a digest that any progress, and any change to the pods or their template, makes another.
func (w Workload) standstill(pods []Pod) string {
	parts := map[string]string{"template": w.Template.String(), "paused": strconv.FormatBool(w.paused)}
	for _, p := range pods {
		// A pod that crashes is ready now and then, so only its being there counts.
		if p.Deleted == nil {
			parts[string(p.uid)] = p.Name
		}
	}
	return secrets.Digest(parts)
}

// markIfStuck is best effort: without the mark, the next run only waits again.
func (w Workload) markIfStuck(ctx context.Context, env step.Env, failure error) {
	if errors.Is(failure, context.Canceled) || errors.Is(failure, retry.ErrStopped) || errors.Is(failure, step.ErrSuperseded) {
		return
	}
	ctx, cancel := lastLook(ctx)
	defer cancel()
	obj, _ := env.Kube.Get(ctx, w.Ref)
	latest, err := w.updated(obj)
	// A later release's rollout has not had its time.
	if err != nil || latest.Template.String() != w.Template.String() {
		return
	}
	if pods, err := latest.Pods(ctx, env); err == nil {
		mark := step.Metadata{Annotations: map[string]string{stuckAnnotation: latest.standstill(pods)}}
		_, _ = env.Kube.Patch(ctx, w.Ref, types.MergePatchType, map[string]step.Metadata{"metadata": mark})
	}
}

// FindStuck returns a rollout that an earlier run gave up on and that has not moved since, or nil.
func FindStuck(ctx context.Context, env step.Env, workloads []Restarted) (stuck *problem.Problem, err error) {
	err = env.Until(ctx, func() error {
		for _, w := range workloads {
			verdict, mark := w.JudgeRollout(), w.Annotations[stuckAnnotation]
			if verdict == nil || mark == "" {
				continue
			}
			pods, err := w.Pods(ctx, env)
			if err != nil {
				return err
			}
			if mark == w.standstill(pods) {
				why := problem.From(w.withPodCause(ctx, env, verdict))
				cause := fmt.Errorf("its rollout has not moved since an earlier run gave up on it: %w", why.Cause)
				stuck = &problem.Problem{Class: problem.ClassFailed, Object: why.Object, Cause: cause, Hint: why.Hint}
				return nil
			}
		}
		return nil
	})
	return stuck, err
}
