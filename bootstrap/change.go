package bootstrap

import (
	"cmp"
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
	// Neighbours with the same batch, unless it is zero, may be applied at once.
	batch int
}

func outcome(step, object string, action report.Action, reason string) change {
	return change{Outcome: report.Outcome{Step: step, Object: object, Action: action, Reason: reason}}
}

func (c change) by(apply func(context.Context) error) change {
	c.apply = apply
	return c
}

const (
	// mostRepeats is how often one change is made before its undoing counts as a fight.
	mostRepeats = 10
	// requestsAtOnce keeps a large config quick without crowding the API server.
	requestsAtOnce = 8
)

// converge applies what observe finds and observes again, until nothing is left.
// That one loop also settles conflicts and lost responses. A plan observes once.
func (r *run) converge(ctx context.Context, observe func(context.Context) ([]change, error)) error {
	repeats := map[report.Outcome]int{}
	return retry.Until(ctx, r.report, func() error {
		for {
			changes, err := observe(ctx)
			if err != nil {
				return err
			}
			applies := func(c change) bool { return c.apply != nil && !r.plan }
			if i := slices.IndexFunc(changes, func(c change) bool { return applies(c) && repeats[c.Outcome] == mostRepeats }); i >= 0 {
				return problem.Failed(changes[i].Object, "written %d times, and each time it changed back: %s", mostRepeats, changes[i].Reason).
					Fix("stop the controller or mutating webhook that also manages it; its managedFields name the writer")
			}
			for _, batch := range batches(changes) {
				done, err := r.applyBatch(ctx, batch)
				for _, c := range done {
					if applies(c) {
						repeats[c.Outcome]++
					}
					r.tell(c)
				}
				if err != nil {
					return err
				}
			}
			if !slices.ContainsFunc(changes, applies) {
				return nil
			}
		}
	})
}

// batches splits the changes, in order, into groups that may be applied at once.
func batches(changes []change) [][]change {
	var all [][]change
	for i, c := range changes {
		if i == 0 || c.batch == 0 || c.batch != changes[i-1].batch || len(all[len(all)-1]) == requestsAtOnce {
			all = append(all, nil)
		}
		all[len(all)-1] = append(all[len(all)-1], c)
	}
	return all
}

// applyBatch returns the changes that were made, and the first failure.
func (r *run) applyBatch(ctx context.Context, batch []change) (done []change, err error) {
	errs := make([]error, len(batch))
	var group sync.WaitGroup
	for i, c := range batch {
		if c.apply != nil && !r.plan {
			group.Go(func() { errs[i] = c.apply(ctx) })
		}
	}
	group.Wait()
	for i, c := range batch {
		if errs[i] == nil {
			done = append(done, c)
		}
	}
	return done, cmp.Or(errs...)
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
