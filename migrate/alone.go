package migrate

import (
	"context"
	"errors"

	"github.com/slipway-k8s/slipway/migrate/internal/engine"
	"github.com/slipway-k8s/slipway/migrate/internal/history"
	"github.com/slipway-k8s/slipway/migrate/internal/script"
)

// runAlone runs a step that no transaction can cover, between two notes in the journal.
func (r fileRun) runAlone(ctx context.Context, i int, st script.Step) error {
	if err := r.createJournal(ctx); err != nil {
		return err
	}
	// Even the repair of an index is a write, and needs the lock.
	if err := r.transact(ctx, nil, func() error { return nil }); err != nil {
		return err
	}
	entry := r.entry(i, history.Running)
	var err error
	if entry.Evidence, err = r.session.CaptureEvidence(ctx, st.Recovery); err != nil {
		return err
	}
	// From here on, a cancellation gives the step some time to reach a known state.
	lasting, cancel := engine.Outlive(ctx)
	defer cancel()
	if err := r.midFile(lasting, func() error { return r.writeEntry(lasting, entry) }); err != nil {
		return err
	}
	running := ctx
	if method := st.Recovery.Method; method == script.AskAPerson || method == script.CompareTable {
		running = lasting
	}
	if err := r.session.RunAlone(running, st, r.store.Journal.Mark(history.Done)+r.session.Server().OnlyRow()); err != nil {
		return r.afterFailure(lasting, i, st, entry, err)
	}
	return r.commitStep(lasting, i, &script.Step{})
}

// afterFailure takes back the note that a step is running, if the step is known to have done nothing.
func (r fileRun) afterFailure(ctx context.Context, i int, st script.Step, entry history.Entry, cause error) error {
	failure, ok := errors.AsType[engine.StatementError](cause)
	if !ok {
		failure = engine.StatementError{Query: st.Queries[0], Err: cause}
	}
	if r.session.Fault(cause) == engine.Disconnected {
		return failure
	}
	if !st.Recovery.FailsCleanly && !failure.Undone {
		verdict, err := r.session.DidApply(ctx, st.Recovery, entry.Evidence)
		if err != nil || verdict == engine.Applied {
			return failure // the next session finds out
		}
		if verdict == engine.Unknown {
			return inDoubt(r.store.Journal, "%s failed, and part of it may have taken effect: %w", r.script.DescribeStep(i), engine.ServerMessage(cause))
		}
	}
	err := r.midFile(ctx, func() error {
		if i > 0 {
			return r.writeEntry(ctx, r.entry(i, history.Todo))
		}
		return r.store.WithdrawEntry(ctx, r.version)
	})
	if err == nil && i == 0 {
		r.seen.Entry = nil
	}
	return failure
}

// midFile writes Slipway's own tables between two steps.
func (r fileRun) midFile(ctx context.Context, write func() error) error {
	return r.transact(ctx, nil, func() error {
		if _, err := r.session.ResetSession(ctx, r.script, false); err != nil {
			return err
		}
		return write()
	})
}

func (r fileRun) createJournal(ctx context.Context) error {
	if r.seen.HasJournal {
		return nil
	}
	err := r.transact(ctx, nil, func() error { return r.store.CreateJournal(ctx) })
	r.seen.HasJournal = err == nil
	return err
}

func (r fileRun) entry(i int, state history.State) history.Entry {
	return history.NewEntry(r.file.Version, r.version, r.script, i, state)
}

func (r fileRun) writeEntry(ctx context.Context, entry history.Entry) error {
	r.seen.Entry = &entry
	return r.store.WriteEntry(ctx, entry)
}
