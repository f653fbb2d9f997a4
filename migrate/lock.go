package migrate

import (
	"cmp"
	"context"
	"time"

	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/migrate/internal/engine"
)

const (
	heartbeat = 250 * time.Millisecond
	// heartbeatTimeout is shorter than the time after which a server gives a silent client's lock away.
	heartbeatTimeout = 15 * time.Second
)

// Lock is Slipway's own lock on a database, for as long as the work of [Database.WithLock] lasts.
type Lock struct{ link *link }

// Catalog lists the tables, on the session that holds the lock.
func (k Lock) Catalog(ctx context.Context) (Catalog, error) {
	l := k.link
	l.busy.Lock()
	defer l.busy.Unlock()
	// A cancelled query may end the session, and the lock with it.
	ctx, cancel := engine.Outlive(ctx)
	defer cancel()
	c, err := readCatalog(ctx, l.session)
	if err != nil {
		return nil, problem.Failed(l.Name, "its tables cannot be listed: %w", engine.ServerMessage(err)).Fix("run again")
	}
	return c, nil
}

// WithLock waits until the database takes writes and Slipway's own lock is free,
// then calls work while it holds that lock. If the lock is lost, work's context
// is cancelled. The lock is no migration tool's, so work may run any of them.
func (d Database) WithLock(ctx context.Context, work func(context.Context, Lock) error) error {
	l := newLink(d, time.Second)
	err := l.until(ctx, func() error {
		defer l.noteIfSlow(slowAfter, l.target.NoAnswer())()
		server := l.session.Server()
		if err := l.session.Lock(ctx, []int64{server.OwnKey()}); err != nil || !server.Pooled {
			return err
		}
		return l.session.Begin(ctx, nil, engine.Table{})
	})
	if err != nil {
		return err
	}
	defer l.close(ctx)
	// The lock must last for as long as work takes to stop, so the heartbeat outlives ctx.
	locked := func(ctx context.Context) error { return work(ctx, Lock{l}) }
	return l.keepAlive(ctx, context.WithoutCancel(ctx), locked, func(err error) error {
		return problem.Failed(l.Name, "%w, so this run stops: %w", engine.ErrLockLost, engine.ServerMessage(err)).
			Fix("run again; if it keeps happening, look at the database's log")
	})
}

// keepAlive calls work, which may use the session only under busy, and meanwhile keeps the server from taking that for idle.
// The heartbeat runs under beating. If it fails, work is cancelled with what lost makes of the error.
func (l *link) keepAlive(ctx, beating context.Context, work func(context.Context) error, lost func(error) error) error {
	held, lose := context.WithCancelCause(ctx)
	defer lose(nil)
	done, failure := make(chan struct{}), make(chan error, 1)
	go func() {
		err := l.beat(beating, done)
		if err != nil {
			err = lost(err)
			lose(err)
		}
		failure <- err
	}()
	err := work(held)
	close(done)
	return cmp.Or(<-failure, err)
}

// whileIdle is keepAlive for a migration, which goes on with a new session if this one is lost.
func (l *link) whileIdle(ctx context.Context, work func(context.Context) error) error {
	return l.keepAlive(ctx, ctx, work, func(err error) error { return err })
}

func (l *link) beat(ctx context.Context, done <-chan struct{}) error {
	for {
		select {
		case <-done:
			return nil
		case <-time.After(heartbeat):
		}
		l.busy.Lock()
		limited, cancel := context.WithTimeout(ctx, heartbeatTimeout)
		err := l.session.Exec(limited, "SELECT 1")
		cancel()
		l.busy.Unlock()
		if err != nil {
			return err
		}
	}
}
