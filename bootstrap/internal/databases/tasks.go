package databases

import (
	"context"
	"fmt"

	"github.com/slipway-k8s/slipway/bootstrap/internal/child"
	"github.com/slipway-k8s/slipway/bootstrap/internal/step"
	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/report"
	"github.com/slipway-k8s/slipway/internal/retry"
)

const stepTasks = "tasks"

// RunTasks runs the tasks in order.
func RunTasks(ctx context.Context, env step.Env) error { return eachTask(ctx, env, runTask) }

// PreviewTasks reports the tasks that a run would start.
func PreviewTasks(ctx context.Context, env step.Env) error {
	return eachTask(ctx, env, func(context.Context, step.Env, config.Task) (string, error) { return "a task runs every time", nil })
}

func eachTask(ctx context.Context, env step.Env, run func(context.Context, step.Env, config.Task) (reason string, err error)) error {
	for _, task := range env.Config.Tasks {
		object, action := "task/"+task.Name, report.Skipped
		reason, err := whyNotRun(ctx, env, object, task.From)
		if reason == "" && err == nil {
			action = report.Ran
			reason, err = run(ctx, env, task)
		}
		if err != nil {
			return err
		}
		env.Note(stepTasks, object, action, reason)
	}
	return nil
}

func runTask(ctx context.Context, env step.Env, task config.Task) (string, error) {
	if err := retry.Stopped(ctx); err != nil {
		return "", err
	}
	env.Begin(ctx)
	runner, err := runnerFor(ctx, env, task.From, "task-"+task.Name)
	if err != nil {
		return "", err
	}
	cmd := child.Command{Object: "task/" + task.Name, Step: "run", Argv: task.Run, Accepts: exitsWith(task.SuccessCodes...)}
	var result child.Result
	err = againIfLost(func() (err error) {
		result, err = runner.Run(ctx, cmd)
		return err
	})
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("exit %d", result.ExitCode), checkResult(cmd, result)
}
