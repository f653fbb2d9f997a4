package migrate

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/slipway-k8s/slipway/internal/problem"
)

// applyFile runs a file from the given step on. Partial is the journal's entry, if it was begun before.
func (x *executor) applyFile(ctx context.Context, s *script, next int, partial *journalEntry) error {
	if !x.engine.server().pooled {
		if err := x.repeatSettings(ctx, s, next); err != nil {
			return err
		}
	}
	if partial != nil && partial.state == stepRunning {
		switch v, err := x.engine.judge(ctx, s.steps[next].recovery, partial.evidence); {
		case err != nil:
			return err
		case v == unknowable:
			return inDoubt(x.journal, "%s was cut short, and how much of it took effect cannot be known", s.describeStep(next))
		case v == applied:
			next++
		}
	}
	if next == len(s.steps) {
		return x.commitStep(ctx, s, next-1, &step{})
	}
	for i := next; i < len(s.steps); i++ {
		if err := x.applyStep(ctx, s, i); err != nil {
			return err
		}
	}
	return nil
}

func (x *executor) repeatSettings(ctx context.Context, s *script, before int) error {
	for _, setting := range s.settingsBefore(before) {
		if err := exec(ctx, x.engine, setting); err != nil {
			return x.explain(ctx, err, s.name)
		}
	}
	return nil
}

// statementError is a driver's error for one of the user's queries.
type statementError struct {
	query query
	// undone means that the server has confirmed a complete rollback.
	undone bool
	error
}

func (e statementError) Unwrap() error { return e.error }

// applyStep runs a step, stepping aside each time that it queues too long for a table lock.
func (x *executor) applyStep(ctx context.Context, s *script, i int) error {
	x.note(problem.Pending("", "%s is still running", s.describeStep(i)).Fix("if it needs longer, raise timeout"))
	for {
		err := x.tryStep(ctx, s, i)
		failed, ok := errors.AsType[statementError](err)
		if !ok {
			return err
		}
		where := s.describe(pinpoint(failed.query, failed.error))
		// MySQL would not have rolled a temporary table back, so such a step needs a new session.
		fresh := slices.ContainsFunc(s.steps[i].defines, func(name string) bool { return name != lastInsertID })
		if x.engine.fault(err) != queued || ctx.Err() != nil {
			return x.explain(ctx, failed.error, where)
		}
		wait := problem.Pending("", "%s cannot get a table lock, and steps aside so that others are not held up", where).
			Fix("end the long transaction or backup that uses the table, or wait for it")
		x.note(wait)
		select {
		case <-ctx.Done():
			return wait
		case <-time.After(x.source.options.LockTimeout / 2):
		}
		if fresh {
			return wait
		}
	}
}

func (x *executor) tryStep(ctx context.Context, s *script, i int) error {
	st := &s.steps[i]
	if st.alone {
		return x.runAlone(ctx, s, i, *st)
	}
	if safe, err := x.engine.canRollBack(ctx); err != nil {
		return err
	} else if (!safe || st.mayCommit) && len(st.queries) > 0 {
		return x.runAlone(ctx, s, i, step{queries: st.queries, mayCommit: st.mayCommit})
	}
	err := x.commitStep(ctx, s, i, st)
	if err == nil || !st.loose || x.engine.fault(err) != notInTransaction {
		return err
	}
	if x.engine.server().pooled {
		return needsDirectConnection(s.describeStep(i) + " cannot run in a transaction")
	}
	return x.runAlone(ctx, s, i, *st)
}

// commitStep runs st and notes, in the same transaction, that step i is applied.
func (x *executor) commitStep(ctx context.Context, s *script, i int, st *step) error {
	ended, clean := i+1 == len(s.steps), true
	if !ended {
		if err := x.createJournal(ctx); err != nil {
			return err
		}
	}
	deferring := false // an error from now on may be the file's, from a deferred constraint
	err := x.transact(ctx, st, func(notes engine) (err error) {
		if x.engine.server().pooled {
			if err := x.repeatSettings(ctx, s, i); err != nil {
				return err
			}
		}
		for _, q := range st.queries {
			if err := exec(ctx, x.engine, q.text); err != nil {
				return statementError{query: q, error: err}
			}
		}
		deferring = len(st.queries) > 0
		if clean, err = x.engine.regain(ctx, s, ended); err != nil {
			return err
		}
		if ended {
			return x.record(ctx, notes, s)
		}
		return x.writeEntry(ctx, notes, s.entry(i+1, stepTodo, x.version))
	})
	if err != nil && deferring {
		return statementError{error: err}
	}
	if err != nil || !ended {
		return err
	}
	x.committed[s.version], x.version, x.seen.entry = true, max(x.version, s.version), nil
	if !clean {
		return errLookAgain
	}
	return nil
}

// runAlone runs a step that no transaction can cover, between two notes in the journal.
func (x *executor) runAlone(ctx context.Context, s *script, i int, st step) error {
	if err := x.createJournal(ctx); err != nil {
		return err
	}
	// Even the repair of an index is a write, and needs the lock.
	if err := x.transact(ctx, nil, func(engine) error { return nil }); err != nil {
		return err
	}
	entry := s.entry(i, stepRunning, x.version)
	var err error
	if entry.evidence, err = x.engine.witness(ctx, st.recovery); err != nil {
		return err
	}
	// From here on, a cancellation gives the step some time to reach a known state.
	lasting, cancel := outlive(ctx)
	defer cancel()
	if err := x.noteEntry(lasting, s, func(notes engine) error { return x.writeEntry(lasting, notes, entry) }); err != nil {
		return err
	}
	running := lasting
	if !slices.Contains([]method{askAPerson, compareTable}, st.recovery.method) {
		running = ctx
	}
	if err := x.engine.runAlone(running, st, x.journal.mark(stepDone)+x.engine.server().onlyRow()); err != nil {
		return x.afterFailure(lasting, s, i, st, entry, err)
	}
	return x.commitStep(lasting, s, i, &step{})
}

// afterFailure takes back the note that a step is running, if the step is known to have done nothing.
func (x *executor) afterFailure(ctx context.Context, s *script, i int, st step, entry journalEntry, cause error) error {
	failure, ok := errors.AsType[statementError](cause)
	if !ok {
		failure = statementError{query: st.queries[0], error: cause}
	}
	if x.engine.fault(cause) == disconnected {
		return failure
	}
	if !st.recovery.failsCleanly && !failure.undone {
		v, err := x.engine.judge(ctx, st.recovery, entry.evidence)
		if err != nil || v == applied {
			return failure // the next session judges it
		}
		if v == unknowable {
			return inDoubt(x.journal, "%s failed, and part of it may have taken effect: %s", s.describeStep(i), serverMessage(cause))
		}
	}
	err := x.noteEntry(ctx, s, func(notes engine) error {
		if i > 0 {
			return x.writeEntry(ctx, notes, s.entry(i, stepTodo, x.version))
		}
		if err := x.format.unflag(ctx, notes, x.history, x.version); err != nil {
			return err
		}
		return x.journal.clear(ctx, notes)
	})
	if err == nil && i == 0 {
		x.seen.entry = nil
	}
	return failure
}

// noteEntry writes Slipway's own tables in the middle of a file.
func (x *executor) noteEntry(ctx context.Context, s *script, write func(notes engine) error) error {
	return x.transact(ctx, nil, func(notes engine) error {
		if _, err := x.engine.regain(ctx, s, false); err != nil {
			return err
		}
		return write(notes)
	})
}

func (x *executor) createJournal(ctx context.Context) error {
	if x.seen.hasJournal {
		return nil
	}
	err := x.transact(ctx, nil, func(notes engine) error { return x.journal.create(ctx, notes) })
	x.seen.hasJournal = err == nil
	return err
}

func (x *executor) writeEntry(ctx context.Context, notes engine, entry journalEntry) error {
	x.seen.entry = &entry
	if err := x.format.flag(ctx, notes, x.history, entry.version); err != nil {
		return err
	}
	return x.journal.write(ctx, notes, entry)
}

func (x *executor) record(ctx context.Context, notes engine, s *script) error {
	if x.seen.entry != nil {
		if err := x.journal.clear(ctx, notes); err != nil {
			return err
		}
	}
	// Counted before the commit, whose answer may get lost.
	if n := len(x.result.Files); n == 0 || x.result.Files[n-1] != s.name {
		x.result.Files = append(x.result.Files, s.name)
	}
	return x.format.record(ctx, notes, x.history, s.version)
}
