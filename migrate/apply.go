package migrate

import (
	"context"
	"errors"
	"time"

	"github.com/slipway-k8s/slipway/internal/retry"
	"github.com/slipway-k8s/slipway/migrate/internal/engine"
	"github.com/slipway-k8s/slipway/migrate/internal/history"
	"github.com/slipway-k8s/slipway/migrate/internal/script"
)

// fileRun is the applying of one file.
type fileRun struct {
	*executor
	file   history.File
	script *script.Script
	began  time.Time
}

// applyFile runs a file, or what is left of it. Partial is the journal's entry, if it was begun before.
func (x *executor) applyFile(ctx context.Context, file history.File, partial *history.Entry) error {
	o, next := x.outlines[file.Version], 0
	s, checksum := o.script, o.checksum
	if s == nil {
		err := x.readingFiles(ctx, func(context.Context) (err error) {
			s, checksum, next, err = x.load(file, partial)
			return err
		})
		if err != nil {
			return err
		}
	}
	if checksum != o.checksum {
		// A mounted volume can change under a run, and what it says now has not been checked.
		delete(x.outlines, file.Version)
		x.left = nil
		return errLookAgain
	}
	x.checksums[file.Version] = checksum
	return fileRun{executor: x, file: file, script: s, began: time.Now()}.from(ctx, next, partial)
}

func (r fileRun) from(ctx context.Context, next int, partial *history.Entry) error {
	defer r.passNoticesOn()()
	steps := r.script.Steps
	if !r.session.Server().Pooled {
		if err := r.repeatSettings(ctx, next); err != nil {
			return err
		}
	}
	if partial != nil && partial.State == history.Running {
		r.note(stillRunning("the repair of " + r.script.DescribeStep(next)))
		switch verdict, err := r.session.DidApply(ctx, steps[next].Recovery, partial.Evidence); {
		case err != nil:
			return err
		case verdict == engine.Unknown:
			return inDoubt(r.store.Journal, "%s was cut short, and how much of it took effect cannot be known", r.script.DescribeStep(next))
		case verdict == engine.Applied:
			next++
		}
	}
	if next == len(steps) {
		return r.commitStep(ctx, next-1, &script.Step{})
	}
	for i := next; i < len(steps); i++ {
		if err := r.applyStep(ctx, i); err != nil {
			return err
		}
	}
	return nil
}

func (r fileRun) repeatSettings(ctx context.Context, before int) error {
	for _, setting := range r.script.SettingsBefore(before) {
		if err := r.session.Exec(ctx, setting); err != nil {
			return r.explain(ctx, err, r.file.Name)
		}
	}
	return nil
}

// applyStep runs a step, stepping aside each time that it queues too long for a table lock.
func (r fileRun) applyStep(ctx context.Context, i int) error {
	running := stillRunning(r.script.DescribeStep(i))
	if r.setbacks == 0 {
		r.note(running)
	}
	for {
		// After a setback, the blocker stays the cause of the wait until the statement has got past it.
		done := r.noteIfSlow(r.queueTime()+slowAfter, running)
		err := r.tryStep(ctx, i)
		done()
		failed, ok := errors.AsType[engine.StatementError](err)
		if !ok {
			r.setbacks = 0
			return err
		}
		where := r.script.Describe(failed.Query)
		if r.session.Fault(err) != engine.Queued || ctx.Err() != nil {
			return r.explain(ctx, failed.Err, where)
		}
		wait := r.blocked(ctx, where, failed.Query.Head)
		r.note(wait)
		// MySQL would not have rolled a temporary table back, so such a step needs a new session.
		if err := r.stepAside(ctx, i); err != nil || r.script.Steps[i].DefinesObjects() {
			return wait
		}
	}
}

// queueTime is how long a statement holds readers up before it steps aside. MySQL counts whole seconds.
func (x *executor) queueTime() time.Duration {
	if x.session.Server().Dialect == script.MySQL {
		return max(x.lockTimeout, time.Second)
	}
	return x.lockTimeout
}

// pauseAfter doubles with each setback, so that readers are held up for a shrinking part of a long wait.
func pauseAfter(setbacks int, queueTime time.Duration) time.Duration {
	return queueTime * time.Duration(min(1<<min(setbacks-1, 4), 12))
}

// stepAside pauses before another try of step i. It fails if that try should not be made.
func (r fileRun) stepAside(ctx context.Context, i int) error {
	if _, lost := r.script.LostBefore(i); lost {
		ctx = retry.Unstoppable(ctx) // no other session could take the file up here
	}
	r.setbacks++
	return r.whileIdle(ctx, func(ctx context.Context) error {
		retry.Pause(ctx, pauseAfter(r.setbacks, r.queueTime()))
		return errors.Join(ctx.Err(), retry.Stopped(ctx))
	})
}

func (r fileRun) tryStep(ctx context.Context, i int) error {
	st := &r.script.Steps[i]
	if st.Alone {
		return r.runAlone(ctx, i, *st)
	}
	if safe, err := r.session.CanRollBack(ctx); err != nil {
		return err
	} else if (!safe || st.MayCommit) && len(st.Queries) > 0 {
		return r.runAlone(ctx, i, script.Step{Queries: st.Queries, MayCommit: st.MayCommit})
	}
	err := r.commitStep(ctx, i, st)
	if err == nil || !st.Loose || r.session.Fault(err) != engine.NotInTransaction {
		return err
	}
	if r.session.Server().Pooled {
		return needsDirectConnection(r.script.DescribeStep(i) + " cannot run in a transaction")
	}
	return r.runAlone(ctx, i, *st)
}

// commitStep runs st and notes, in the same transaction, that step i is applied.
func (r fileRun) commitStep(ctx context.Context, i int, st *script.Step) error {
	ended, clean := i+1 == len(r.script.Steps), true
	if !ended {
		if err := r.createJournal(ctx); err != nil {
			return err
		}
	}
	ranAll := false // an error from now on may be the file's, from a deferred constraint
	err := r.transact(ctx, st, func() (err error) {
		if r.session.Server().Pooled {
			if err := r.repeatSettings(ctx, i); err != nil {
				return err
			}
		}
		for _, q := range st.Queries {
			if err := r.session.Run(ctx, q); err != nil {
				return err
			}
		}
		ranAll = len(st.Queries) > 0
		if clean, err = r.session.ResetSession(ctx, r.script, ended); err != nil {
			return err
		}
		if ended {
			return r.recordFile(ctx)
		}
		return r.writeEntry(ctx, r.entry(i+1, history.Todo))
	})
	if err != nil && ranAll {
		return engine.StatementError{Err: err}
	}
	if err != nil || !ended {
		return err
	}
	r.committed[r.file.Version], r.version, r.seen.Entry = true, max(r.version, r.file.Version), nil
	r.result.Files = append(r.result.Files, r.file.Name)
	if !clean {
		return errLookAgain
	}
	return nil
}

func (r fileRun) recordFile(ctx context.Context) error {
	if r.seen.Entry != nil {
		if err := r.store.ClearEntry(ctx); err != nil {
			return err
		}
	}
	origin := history.Ran
	if r.file.Version < r.version {
		origin = history.RanLate
	}
	return r.session.ExecLast(ctx, r.record(r.file, origin, time.Since(r.began)))
}

func (x *executor) record(file history.File, origin history.Origin, took time.Duration) string {
	return x.store.Record(x.seen, file, x.version, history.Row{Checksum: x.checksums[file.Version], Origin: origin}, took)
}
