package migrate

import (
	"context"
	"errors"
	"reflect"

	"github.com/slipway-k8s/slipway/migrate/internal/engine"
	"github.com/slipway-k8s/slipway/migrate/internal/script"
)

// transact runs work in a transaction under the lock. The step is nil for Slipway's own writes.
func (x *executor) transact(ctx context.Context, st *script.Step, work func() error) error {
	if err := x.session.Begin(ctx, st, x.store.History); err != nil {
		return err
	}
	before := x.seen
	var err error
	if x.session.Server().Pooled {
		err = x.unlessOvertaken(ctx, work)
	} else {
		err = work()
	}
	if err == nil {
		x.unanswered, err = x.session.Commit(ctx)
	} else if errors.Is(err, engine.ErrEndedItself) {
		x.unanswered = true
	}
	if err == nil {
		return nil
	}
	x.seen = before
	ctx, cancel := engine.Outlive(ctx)
	defer cancel()
	if x.session.Fault(err) != engine.Disconnected {
		_ = x.session.Exec(ctx, "ROLLBACK") // if it fails, the session is gone and the transaction with it
	}
	return err
}

// Behind a pooler the lock is free between transactions, so another run may have had a turn.
func (x *executor) unlessOvertaken(ctx context.Context, work func() error) error {
	now, err := x.store.Read(ctx)
	if err != nil {
		return err
	}
	if !reflect.DeepEqual(now, x.seen) {
		return errLookAgain
	}
	if err := work(); err != nil {
		return err
	}
	x.seen, err = x.store.Read(ctx)
	return err
}
