// Package tasks runs each task at its point of a release, and remembers those that are to run only once.
package tasks

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/bootstrap/internal/child"
	"github.com/slipway-k8s/slipway/bootstrap/internal/rollout"
	"github.com/slipway-k8s/slipway/bootstrap/internal/step"
	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/report"
	"github.com/slipway-k8s/slipway/internal/retry"
)

const stepTasks = "tasks"

// Schedule is the tasks of one release, as a run found them.
type Schedule struct {
	record    record
	templates map[string]corev1.PodTemplate
}

// AwaitsRollout reports whether a task is due after the rollout.
func (s Schedule) AwaitsRollout(cfg *config.Config) bool {
	return slices.ContainsFunc(cfg.Tasks, func(t config.Task) bool { return t.Phase == config.After && s.record.whyNotDue(t) == "" })
}

// Run runs the due tasks of a phase, in order. A plan only reports them.
func (s Schedule) Run(ctx context.Context, env step.Env, phase config.Phase) error {
	for _, task := range env.Config.Tasks {
		if task.Phase != phase {
			continue
		}
		action, reason, err := s.take(ctx, env, task)
		if err != nil {
			return err
		}
		env.Note(stepTasks, objectName(task), action, reason)
	}
	return nil
}

func (s Schedule) take(ctx context.Context, env step.Env, task config.Task) (_ report.Action, reason string, err error) {
	switch notDue := s.record.whyNotDue(task); {
	case env.Policy.BeforeWorkloads() && (task.NeedsRecord() || task.Phase != config.Before):
		return report.Skipped, "it is left to sync (prepare mode)", nil
	case notDue != "":
		return report.Unchanged, notDue, nil
	case task.Phase == config.After && env.Policy.NoWait() != "":
		return report.Skipped, "it is left to a later run (" + env.Policy.NoWait() + ")", nil
	}
	if reason, err = child.WhyNotRun(ctx, env, objectName(task), task.From); err != nil {
		return "", "", err
	}
	switch {
	case reason != "":
		return report.Skipped, reason, s.markDone(ctx, env, task)
	case env.Policy.Plans() && len(task.When) == 0:
		return report.Ran, "a task runs every time", nil
	case env.Policy.Plans():
		return report.Ran, "it is due for this " + string(s.record.operation), nil
	case task.Phase == config.After:
		if err := rollout.AwaitOldPods(ctx, env); err != nil {
			return "", "", err
		}
	}
	if err := retry.Stopped(ctx); err != nil {
		return "", "", err
	}
	// Earlier tasks and the rollout take time, in which another run may have done it, or a later release come.
	if now, err := s.reread(ctx, env, task); err != nil || now.whyNotDue(task) != "" {
		return report.Unchanged, now.whyNotDue(task), err
	}
	env.Begin(ctx)
	if task.Template != "" {
		return report.Ran, "Job/" + task.Template + " is complete", s.runTemplate(ctx, env, task)
	}
	reason, err = s.runCommand(ctx, env, task)
	return report.Ran, reason, err
}

func (s Schedule) runTemplate(ctx context.Context, env step.Env, task config.Task) error {
	job, err := child.NewTemplate(env.Kube, env.Report, objectName(task), s.templates[task.Template], cmp.Or(s.occasion(task), env.RunID))
	if err != nil {
		return err
	}
	if err := job.Run(ctx); err != nil {
		return err
	}
	return s.markDone(ctx, env, task)
}

func (s Schedule) runCommand(ctx context.Context, env step.Env, task config.Task) (string, error) {
	runner, err := child.RunnerFor(ctx, env, task.From, "task-"+task.Name)
	if err != nil {
		return "", err
	}
	cmd := child.Command{
		Object: objectName(task), Step: "run", Argv: task.Run, Accepts: child.ExitsWith(task.SuccessCodes...),
		Occasion: s.occasion(task), OnSuccess: func(ctx context.Context) error { return s.markDone(ctx, env, task) },
	}
	var result child.Result
	err = child.AgainIfLost(func() (err error) {
		result, err = runner.Run(ctx, cmd)
		return err
	})
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("exit %d", result.ExitCode), child.CheckResult(cmd, result)
}

// occasion is empty for a task that runs on every run.
func (s Schedule) occasion(task config.Task) string {
	if len(task.When) == 0 {
		return ""
	}
	return s.record.occasion(task)
}

// markDone is seen through even if the run has been told to stop.
func (s Schedule) markDone(ctx context.Context, env step.Env, task config.Task) error {
	if len(task.When) == 0 || env.Policy.Plans() {
		return nil
	}
	ctx = retry.Unstoppable(ctx)
	return env.Until(ctx, func() error {
		stored, now, err := s.read(ctx, env)
		if data := now.with(task, env.Config.Tasks).encode(); err == nil && !maps.Equal(data, stored.Data) {
			return stored.Write(ctx, env.Kube, data)
		}
		return err
	})
}

func (s Schedule) reread(ctx context.Context, env step.Env, task config.Task) (now record, err error) {
	if !task.NeedsRecord() {
		return now, nil
	}
	err = env.Until(ctx, func() (err error) {
		_, now, err = s.read(ctx, env)
		return cmp.Or(err, env.Policy.Release.Check(ctx, env.Kube))
	})
	return now, err
}

func (s Schedule) read(ctx context.Context, env step.Env) (step.ConfigMap, record, error) {
	stored, err := step.ReadConfigMap(ctx, env.Kube, env.Config.TaskRecord.Ref())
	now, _ := parseRecord(stored.Data)
	if err == nil && now.release != s.record.release {
		err = step.Superseded(stored.Ref.String(), "it is no longer for this run's release")
	}
	return stored, now, err
}

func objectName(task config.Task) string { return "task/" + task.Name }
