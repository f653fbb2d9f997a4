package databases

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/slipway-k8s/slipway/bootstrap/internal/child"
	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/retry"
	"github.com/slipway-k8s/slipway/migrate"
)

const (
	statusStep = "status"
	// Each attempt starts the application, perhaps in a new pod, so the pauses grow longer than other waits' do.
	firstStatusPause   = 250 * time.Millisecond
	longestStatusPause = 10 * time.Second
)

// status asks until it gets an answer that it knows: the database may not be up yet.
func (m *commands) status(ctx context.Context) (need config.Need, err error) {
	ask := m.statusQuestion()
	var failure error
	delay := firstStatusPause
	err = retry.Watch(ctx, m.env.Progress(), func(note func(error)) (err error) {
		need, err = ask(ctx)
		switch {
		case err != nil && ctx.Err() != nil && failure != nil:
			return failure // it says more than the attempt that was cut short
		case problem.IsPending(err):
			failure = err
			note(err)
			retry.Pause(ctx, delay)
			delay = min(2*delay, longestStatusPause)
		}
		return err
	})
	return need, err
}

// statusQuestion returns a function that runs status once. After the first
// time, it shows the output only if the exit code has changed.
func (m *commands) statusQuestion() func(context.Context) (config.Need, error) {
	status := m.db.Commands.Status
	interpret := func(result child.Result) (config.Need, bool) {
		return migrate.Interpret(status.States, result.ExitCode, result.Output)
	}
	cmd := child.Command{
		Object: m.object, Step: statusStep, Argv: status.Run,
		NeedsOutput: slices.ContainsFunc(status.States, func(s config.State) bool { return s.Output != "" }),
		// A program that was told to stop may exit 0, and a wrong call for work only costs a repeat.
		IsConclusive: func(code int) bool { return code != 0 },
		Accepts:      func(result child.Result) bool { _, known := interpret(result); return known },
	}
	var shownCode int
	return func(ctx context.Context) (config.Need, error) {
		result, err := m.runner.Run(ctx, cmd)
		switch {
		case errors.Is(err, child.ErrLost):
			lost := problem.From(err)
			return "", problem.Pending(m.object, "%w", lost.Cause).Fix("%s", lost.Hint)
		case err != nil:
			return "", err
		case cmd.Quiet && result.ExitCode != shownCode:
			child.Show(m.env.Report, cmd, result)
		}
		cmd.Quiet, shownCode, m.images = true, result.ExitCode, result.Images
		if need, known := interpret(result); known {
			return need, nil
		}
		return "", problem.Pending(m.object, "status %w", result.Ending()).
			Fix("%s", result.Advise("check that the database is up and the command can reach it; if this answer asks for work, add it to status.states"))
	}
}
