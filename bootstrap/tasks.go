package bootstrap

import (
	"context"
	"fmt"

	"github.com/slipway-k8s/slipway/internal/child"
	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/report"
)

func (r *run) runTasks(ctx context.Context) error {
	for _, task := range r.cfg.Tasks {
		action, reason, err := r.runTask(ctx, task)
		if err != nil {
			return err
		}
		r.tell(outcome("tasks", "task/"+task.Name, action, reason))
	}
	return nil
}

func (r *run) runTask(ctx context.Context, task config.Task) (action report.Action, reason string, err error) {
	if skipped, err := r.whyNotRun(ctx, task.From); skipped != "" || err != nil {
		return report.Skipped, skipped, err
	}
	if r.plan {
		return report.Ran, "a task runs every time", nil
	}
	runner, err := r.runnerFor(ctx, task.From, "task-"+task.Name)
	if err != nil {
		return "", "", err
	}
	cmd := child.Command{Object: "task/" + task.Name, Step: "run", Argv: task.Run, Accepts: exitsWith(task.SuccessCodes...)}
	var result child.Result
	err = againIfLost(func() (err error) {
		result, err = runner.Run(ctx, cmd)
		return err
	})
	if err != nil {
		return "", "", err
	}
	return report.Ran, fmt.Sprintf("exit %d", result.ExitCode), checkResult(cmd, result)
}
