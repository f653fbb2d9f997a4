package migrate

import (
	"context"
	"errors"
	"time"

	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/retry"
)

// Reporter hears of waits and warnings, and of values that must never be printed.
type Reporter interface {
	retry.Progress
	Warn(object, message, hint string)
	Hide(values ...string)
}

// Database is a database that may not be there yet.
type Database struct {
	// Name is what messages call it.
	Name string
	// Connection is called for each attempt, so that credentials may come late or change.
	Connection func(context.Context) (Connection, error)
	Report     Reporter
}

// link is the connection of one wait. It is kept between attempts only while the lock is being polled.
type link struct {
	Database
	engine engine
	table  table
	note   func(error)
}

// until calls try with a connection until it returns anything but a pending problem.
// If it succeeds, the connection is still open.
func (l *link) until(ctx context.Context, try func() error) error {
	err := retry.Watch(ctx, l.Report, func(note func(error)) error {
		l.note = func(err error) { note(l.own(err)) }
		for {
			err := l.attempt(ctx, try)
			if err != nil && !errors.Is(err, errLocked) {
				l.close(ctx)
			}
			if !errors.Is(err, errLookAgain) {
				return l.own(err)
			}
		}
	})
	if err != nil {
		l.close(ctx)
	}
	return err
}

// errLookAgain asks for a new session and a new look at the database, at once.
var errLookAgain = errors.New("look again")

func (l *link) attempt(ctx context.Context, try func() error) error {
	if l.engine == nil {
		if err := l.connect(ctx); err != nil {
			return err
		}
	}
	if l.engine.server().readOnly {
		return problem.Pending("", "the server is read-only").Fix("point the connection at the primary, or wait for this replica to be promoted")
	}
	return l.explain(ctx, try(), "")
}

func (l *link) connect(ctx context.Context) error {
	c, err := l.Connection(ctx)
	if err != nil {
		return err
	}
	_, target, err := c.endpoint(l.Report.Hide)
	if err != nil {
		return err
	}
	note := l.note
	silence := time.AfterFunc(700*time.Millisecond, func() { note(noAnswer(target.address)) })
	defer silence.Stop()
	attempt, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	l.engine, err = target.open(attempt)
	l.table = target.table
	if deadline, ok := ctx.Deadline(); err != nil && ok && time.Until(deadline) <= 0 {
		<-ctx.Done() // a socket can see the deadline a moment before the context does
	}
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return problem.Pending("", "connecting to %s: %w", target.address, ctx.Err())
	}
	return connectProblem(target.address, err)
}

func (l *link) close(ctx context.Context) {
	if l.engine != nil {
		l.engine.close(ctx)
		l.engine = nil
	}
}

// own puts the database's name on a problem that has no object.
func (l *link) own(err error) error {
	if _, several := err.(interface{ Unwrap() []error }); err == nil || several || problem.From(err).Object != "" {
		return err
	}
	p := *problem.From(err)
	p.Object = l.Name
	return &p
}

// explain makes a problem of a driver's error. Where names the statement, if it is one of the user's.
func (l *link) explain(ctx context.Context, err error, where string) error {
	if err == nil || errors.Is(err, errLookAgain) || errors.As(err, new(*problem.Problem)) {
		return err
	}
	if where != "" {
		where += ": "
	}
	switch fault := l.engine.fault(err); {
	case ctx.Err() != nil:
		return problem.Pending("", "%s%w", where, ctx.Err())
	case errors.Is(err, errLockLost):
		return problem.Pending("", "%w", err)
	case serverMessage(err) == "transaction blocks not allowed in statement pooling mode (SQLSTATE 08P01)":
		return problem.Refused("", "the pooler is in statement mode, which allows no transaction").
			Fix("point the connection at the database itself, or at a pool in transaction mode")
	case fault == disconnected:
		return problem.Pending("", "%sthe connection was lost: %s", where, serverMessage(err)).Fix("look at the database's log")
	case fault == queued || fault == collided:
		return problem.Pending("", "%s%s", where, serverMessage(err))
	case fault == notInTransaction:
		return problem.Failed("", "%s%s", where, serverMessage(err)).
			Fix("in a goose file, add -- +goose NO TRANSACTION; with golang-migrate, give the statement a file of its own")
	case where != "":
		return problem.Failed("", "%s%s", where, serverMessage(err)).Fix("correct the file or the data, and run again; what was applied before it will not be repeated")
	}
	return problem.Failed("", "%s", serverMessage(err)).Fix("check that the user may create, read and write tables in the history table's schema")
}

const (
	heartbeat = 250 * time.Millisecond
	// heartbeatTimeout is shorter than the time after which a server gives a silent client's lock away.
	heartbeatTimeout = 15 * time.Second
)

// WithLock waits until the database takes writes and Slipway's own lock is free,
// then calls work while it holds that lock. If the lock is lost, work's context
// is cancelled. The lock is no migration tool's, so work may run any of them.
func (d Database) WithLock(ctx context.Context, work func(context.Context) error) error {
	l := &link{Database: d}
	err := l.until(ctx, func() error {
		s := l.engine.server()
		if err := l.engine.lock(ctx, []int64{s.ownKey()}); err != nil {
			return err
		}
		if err := l.engine.configure(ctx, time.Second); err != nil || !s.pooled {
			return err
		}
		return l.engine.begin(ctx, nil, table{})
	})
	if err != nil {
		return err
	}
	defer l.close(ctx)

	held, lose := context.WithCancelCause(ctx)
	defer lose(nil)
	stop, lost := make(chan struct{}), make(chan error, 1)
	go func() {
		// The lock must last for as long as work takes to stop, so this outlives ctx.
		err := l.keepAlive(context.WithoutCancel(ctx), stop)
		lose(err)
		lost <- err
	}()
	err = work(held)
	close(stop)
	if lostErr := <-lost; lostErr != nil {
		return lostErr
	}
	return err
}

func (l *link) keepAlive(ctx context.Context, stop <-chan struct{}) error {
	for {
		select {
		case <-stop:
			return nil
		case <-time.After(heartbeat):
		}
		beat, cancel := context.WithTimeout(ctx, heartbeatTimeout)
		err := exec(beat, l.engine, "SELECT 1")
		cancel()
		if err != nil {
			return problem.Failed(l.Name, "%w, so this run stops: %s", errLockLost, serverMessage(err)).
				Fix("run again; if it keeps happening, look at the database's log")
		}
	}
}
