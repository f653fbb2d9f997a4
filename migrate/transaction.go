package migrate

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"reflect"
	"strings"
)

// transact runs work in a transaction under the lock. What work executes on notes is sent last, with the COMMIT.
func (x *executor) transact(ctx context.Context, st *step, work func(notes engine) error) error {
	if err := x.engine.begin(ctx, st, x.history); err != nil {
		return err
	}
	before, commit := x.seen, x.commit
	if x.engine.server().pooled {
		commit = x.commitUnlessOvertaken
	}
	err := commit(ctx, work)
	if err == nil {
		return nil
	}
	x.seen = before
	ctx, cancel := outlive(ctx)
	defer cancel()
	if x.engine.fault(err) != disconnected {
		_ = exec(ctx, x.engine, "ROLLBACK") // if it fails, the session is gone and the transaction with it
	}
	return err
}

func (x *executor) commit(ctx context.Context, work func(notes engine) error) error {
	notes := &batch{engine: x.engine}
	if err := work(notes); err != nil {
		return err
	}
	return exec(ctx, x.engine, notes.text+"COMMIT")
}

// Behind a pooler the lock is free between transactions, so another run may have had a turn.
func (x *executor) commitUnlessOvertaken(ctx context.Context, work func(notes engine) error) error {
	now, err := x.observe(ctx)
	if err != nil {
		return err
	}
	if !reflect.DeepEqual(now, x.seen) {
		return errLookAgain
	}
	if err := work(x.engine); err != nil {
		return err
	}
	if x.seen, err = x.observe(ctx); err != nil {
		return err
	}
	return exec(ctx, x.engine, "COMMIT")
}

// batch holds statements back, which saves a small file a quarter of its round trips.
type batch struct {
	engine
	text string
}

// Only goose's INSERT has arguments: a number and a truth value, which make up its last brackets.
func (b *batch) ExecContext(_ context.Context, text string, args ...any) (sql.Result, error) {
	switch values := strings.LastIndex(text, "VALUES ("); {
	case len(args) == 2 && values >= 0:
		text = fmt.Sprintf("%sVALUES (%d, %t)", text[:values], args[0], args[1])
	case len(args) > 0:
		return nil, fmt.Errorf("cannot put arguments into %q", text)
	}
	b.text += text + "; "
	return driver.ResultNoRows, nil
}
