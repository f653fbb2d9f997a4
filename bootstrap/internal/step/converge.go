package step

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/report"
	"github.com/slipway-k8s/slipway/internal/retry"
)

const (
	// mostRepeats is how often one change is made before its undoing counts as a fight.
	mostRepeats = 10
	// RequestsAtOnce keeps a large config quick without crowding the API server.
	RequestsAtOnce = 8
)

// Change is an outcome and the way to bring it about. With no Apply, it is only reported.
type Change struct {
	report.Outcome
	Apply func(context.Context) error
	// Neighbours with the same Batch, unless it is zero, may be applied at once.
	Batch int
	// Rivals are the other field managers of what it changes, if they are known.
	Rivals []string
}

// Line returns a change that is only reported.
func Line(step, object string, action report.Action, reason string) Change {
	return Change{Outcome: report.Outcome{Step: step, Object: object, Action: action, Reason: reason}}
}

// By returns the change with the way to bring it about.
func (c Change) By(apply func(context.Context) error) Change {
	c.Apply = apply
	return c
}

// Fight is the cause of a run whose write was undone so many times.
func Fight(object string, rivals []string, times int) error {
	who := cmp.Or(strings.Join(rivals, " and "), "another writer, or a mutating webhook,")
	return problem.Refused(object, "%s undid this run's write %d times", who, times).
		Fix("stop that writer from managing the same fields, or take the object out of Slipway's config")
}

func (c Change) writes() bool { return c.Apply != nil }

// Observer reads the cluster and returns what must change in it. It writes nothing.
type Observer func(context.Context) ([]Change, error)

// Applier is what becomes of a step's changes.
type Applier interface {
	Converge(ctx context.Context, observe Observer) error
}

// Recorder is the Applier of a plan.
type Recorder struct{ Report *report.Reporter }

// Converge observes once, and reports the changes without making them.
func (r Recorder) Converge(ctx context.Context, observe Observer) error {
	return retry.Until(ctx, r.Report, func() error {
		changes, err := observe(ctx)
		for i := 0; i < len(changes) && err == nil; i++ {
			r.Report.Note(changes[i].Outcome)
		}
		return err
	})
}

// Live is the Applier of a run. It uses all of the Env but its Applier.
type Live struct{ Env Env }

// Converge applies what observe finds and observes again, until nothing is left.
// That one loop also settles conflicts and lost responses.
func (l Live) Converge(ctx context.Context, observe Observer) error {
	loop := &loop{env: l.Env, made: map[report.Outcome]int{}}
	return l.Env.Until(ctx, func() error {
		for {
			changes, err := observe(ctx)
			if err != nil {
				return err
			}
			loop.confirm(changes)
			writes := slices.ContainsFunc(changes, Change.writes)
			if err := loop.apply(ctx, changes); err != nil || !writes {
				return err
			}
		}
	})
}

// loop is what one Converge remembers between observations.
type loop struct {
	env  Env
	made map[report.Outcome]int
	// unconfirmed are the writes that failed in a way that leaves their effect open.
	unconfirmed []report.Outcome
}

// confirm reports each unconfirmed write that is no longer needed, since it was stored after all.
func (l *loop) confirm(needed []Change) {
	for _, outcome := range l.unconfirmed {
		if !slices.ContainsFunc(needed, func(c Change) bool { return c.Outcome == outcome }) {
			l.env.Report.Outcome(outcome)
		}
	}
	l.unconfirmed = nil
}

func (l *loop) apply(ctx context.Context, changes []Change) error {
	if i := slices.IndexFunc(changes, func(c Change) bool { return c.writes() && l.made[c.Outcome] == mostRepeats }); i >= 0 {
		return Fight(changes[i].Object, changes[i].Rivals, mostRepeats)
	}
	for _, batch := range batches(changes) {
		if err := retry.Stopped(ctx); err != nil {
			return err
		}
		if slices.ContainsFunc(batch, Change.writes) {
			l.env.Begin(ctx)
			// So a later release's run finds all of this run's writes stored, but for one batch.
			if err := l.env.Policy.Release.Check(ctx, l.env.Kube); err != nil {
				return err
			}
		}
		if err := l.applyBatch(ctx, batch); err != nil {
			return err
		}
	}
	return nil
}

// applyBatch reports the changes that were made, and returns every failure.
func (l *loop) applyBatch(ctx context.Context, batch []Change) error {
	errs := make([]error, len(batch))
	var group sync.WaitGroup
	for i, c := range batch {
		if c.writes() {
			group.Go(func() { errs[i] = c.Apply(ctx) })
		}
	}
	group.Wait()
	for i, c := range batch {
		switch {
		case !c.writes():
			l.env.Report.Note(c.Outcome)
		case errs[i] == nil:
			l.made[c.Outcome]++
			l.env.Report.Outcome(c.Outcome)
		case kube.MayBeStored(errs[i]):
			l.unconfirmed = append(l.unconfirmed, c.Outcome)
		}
	}
	return errors.Join(errs...)
}

// batches splits the changes, in order, into groups that may be applied at once.
func batches(changes []Change) [][]Change {
	var all [][]Change
	for i, c := range changes {
		if i == 0 || c.Batch == 0 || c.Batch != changes[i-1].Batch || len(all[len(all)-1]) == RequestsAtOnce {
			all = append(all, nil)
		}
		all[len(all)-1] = append(all[len(all)-1], c)
	}
	return all
}
