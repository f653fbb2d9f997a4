package bootstrap

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/report"
	"github.com/slipway-k8s/slipway/internal/retry"
)

// change is an outcome and the way to bring it about. With no apply, it is only reported.
type change struct {
	report.Outcome
	apply func(context.Context) error
}

func outcome(step, object string, action report.Action, reason string) change {
	return change{Outcome: report.Outcome{Step: step, Object: object, Action: action, Reason: reason}}
}

func (c change) by(apply func(context.Context) error) change {
	c.apply = apply
	return c
}

// mostRepeats is how often one change is made before its undoing counts as a fight.
const mostRepeats = 10

// converge applies what observe finds and observes again, until nothing is left.
// That one loop also settles conflicts and lost responses. A plan observes once.
func (r *run) converge(ctx context.Context, observe func(context.Context) ([]change, error)) error {
	repeats := map[report.Outcome]int{}
	return retry.Until(ctx, r.report, func() error {
		for again := true; again; {
			changes, err := observe(ctx)
			if err != nil {
				return err
			}
			again = false
			for _, c := range changes {
				if c.apply != nil && !r.plan {
					if repeats[c.Outcome] == mostRepeats {
						return problem.Failed(c.Object, "written %d times, and each time it changed back: %s", mostRepeats, c.Reason).
							Fix("stop the controller or mutating webhook that also manages it; its managedFields name the writer")
					}
					if err := c.apply(ctx); err != nil {
						return err
					}
					repeats[c.Outcome]++
					again = true
				}
				r.tell(c)
			}
		}
		return nil
	})
}

// tell reports an outcome. That nothing happened is said only of an object not yet heard of.
func (r *run) tell(c change) {
	_, heard := r.told.LoadOrStore([2]string{c.Step, c.Object}, true)
	_, repeated := r.told.LoadOrStore(c.Outcome, true)
	if c.apply == nil && (repeated || heard && c.Action == report.Unchanged) || r.plan && repeated {
		return
	}
	r.report.Outcome(c.Outcome)
}

type step = func(context.Context) error

func inOrder(ctx context.Context, steps ...step) error {
	for _, s := range steps {
		if err := s(ctx); err != nil {
			return err
		}
	}
	return nil
}

// sideBySide makes one step of several. A failure stops the others, but a
// timeout is left to reach them all, so that each says what it waited for.
func sideBySide(steps ...step) step {
	return func(parent context.Context) error {
		ctx, cancel := context.WithCancel(parent)
		defer cancel()
		errs := make([]error, len(steps))
		var group sync.WaitGroup
		for i, s := range steps {
			group.Go(func() {
				if errs[i] = s(ctx); errs[i] != nil && parent.Err() == nil {
					cancel()
				}
			})
		}
		group.Wait()
		stopped := func(err error) bool { return err == nil || errors.Is(err, context.Canceled) }
		if causes := slices.DeleteFunc(slices.Clone(errs), stopped); len(causes) > 0 {
			return errors.Join(causes...)
		}
		return errors.Join(errs...)
	}
}

// forEach runs do for all items side by side.
func forEach[T any](ctx context.Context, items []T, do func(context.Context, T) error) error {
	steps := make([]step, len(items))
	for i, item := range items {
		steps[i] = func(ctx context.Context) error { return do(ctx, item) }
	}
	return sideBySide(steps...)(ctx)
}
