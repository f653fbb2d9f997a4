package bootstrap

import (
	"context"

	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/report"
)

const stepWaitFor = "waitFor"

func (r *run) waitFor(ctx context.Context) error {
	return forEach(ctx, r.cfg.WaitFor, func(ctx context.Context, wait config.Wait) error {
		object := wait.Ref().String()
		var result change
		_, err := r.kube.Await(ctx, r.report, wait.Ref(), func(obj *kube.Object) error {
			verdict := judgeWait(wait, obj)
			switch {
			case obj == nil && (wait.Optional || r.plan):
				result = skippedAbsent(stepWaitFor, object, wait.Optional)
			case r.plan && problem.IsPending(verdict):
				result = outcome(stepWaitFor, object, report.Skipped, problem.From(verdict).Cause.Error()+"; a run would wait for it")
			default:
				result = outcome(stepWaitFor, object, report.Ready, "")
				return verdict
			}
			return nil
		})
		if err == nil {
			r.tell(result)
		}
		return err
	})
}
