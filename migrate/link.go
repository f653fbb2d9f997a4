package migrate

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/retry"
	"github.com/slipway-k8s/slipway/migrate/internal/engine"
)

// slowAfter is how long something may take before it becomes the cause of a wait.
const slowAfter = 700 * time.Millisecond

// errLookAgain asks for a new session and a new look at the database, at once.
var errLookAgain = errors.New("look again")

// link is the connection of one call. It is kept between attempts only while the lock is being polled.
type link struct {
	Database
	lockTimeout time.Duration
	target      engine.Target
	session     engine.Session
	// busy keeps the heartbeat off the session while work uses it.
	busy sync.Mutex
	// note tells the wait what it is blocked on. The last note is the cause of a timeout.
	note func(error)
	// meanwhile, if set, starts work that needs the target and no session. That lasts until the first attempt ends.
	meanwhile func() (stop func())
}

func newLink(d Database, lockTimeout time.Duration) *link {
	d.Report = orSilent(d.Report)
	return &link{Database: d, lockTimeout: lockTimeout}
}

// until calls try with a session that may write, until it returns anything but a pending problem.
// If it succeeds, the session is still open.
func (l *link) until(ctx context.Context, try func() error) error {
	err := retry.Watch(ctx, l.Report, func(note func(error)) error {
		l.note = func(err error) { note(l.withObject(err)) }
		for {
			err := l.attempt(ctx, l.readyToWrite, try)
			if err != nil && !errors.Is(err, engine.ErrLocked) {
				l.close(ctx)
			}
			if !errors.Is(err, errLookAgain) {
				return err
			}
		}
	})
	if err != nil {
		l.close(ctx)
	}
	return err
}

// once calls try with a session, and returns a pending problem as it is. A timeout reads as that of a wait.
func (l *link) once(ctx context.Context, try func() error) (outcome error) {
	ended := retry.Watch(ctx, l.Report, func(note func(error)) error {
		l.note = func(err error) { note(l.withObject(err)) }
		if outcome = l.attempt(ctx, func(context.Context) error { return nil }, try); ctx.Err() != nil {
			return outcome
		}
		return nil
	})
	return cmp.Or(ended, outcome)
}

// attempt calls setUp if it had to connect, and then try.
func (l *link) attempt(ctx context.Context, setUp func(context.Context) error, try func() error) (err error) {
	if l.session == nil {
		if err := l.resolve(ctx); err != nil {
			return l.withObject(err)
		}
		if start := l.meanwhile; start != nil {
			l.meanwhile = nil
			defer start()()
		}
		if err := l.connect(ctx); err != nil {
			return l.withObject(err)
		}
		done := l.noteIfSlow(slowAfter, l.target.NoAnswer())
		err = setUp(ctx)
		done()
	}
	if err == nil {
		err = try()
	}
	err = l.explain(ctx, err, "")
	if errors.As(err, new(cutShort)) && !l.target.Answers(ctx) {
		l.note(problem.Pending("", "%s has stopped answering", l.target.Address).
			Fix("check the server and the network to it, and run again; what was applied will not be repeated"))
	}
	return l.withObject(err)
}

func (l *link) readyToWrite(ctx context.Context) error {
	if l.session.Server().ReadOnly {
		return problem.Pending("", "the server is read-only").Fix("point the connection at the primary, or wait for this replica to be promoted")
	}
	return l.session.Configure(ctx, l.lockTimeout)
}

func (l *link) resolve(ctx context.Context) error {
	if l.Connection == nil {
		return problem.Invalid("", "has no connection").Fix("set Database.Connection")
	}
	waiting, cancel := retry.Waiting(ctx)
	defer cancel()
	c, err := l.Connection(waiting)
	if err == nil {
		l.target, err = c.resolve(l.Report)
	}
	if err != nil {
		return stoppedOr(ctx, waiting, err)
	}
	for _, warning := range l.target.Warnings {
		l.Report.Warn(l.Name, warning.Message, warning.Hint)
	}
	return nil
}

func (l *link) connect(ctx context.Context) (err error) {
	waiting, cancel := retry.Waiting(ctx)
	defer cancel()
	defer l.noteIfSlow(slowAfter, l.target.NoAnswer())()
	if l.session, err = l.target.Open(waiting); err == nil {
		return nil
	}
	if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) <= 0 {
		<-ctx.Done() // a socket can see the deadline a moment before the context does
	}
	if ctx.Err() != nil {
		return interrupted(ctx, l.target.NoAnswer())
	}
	return stoppedOr(ctx, waiting, err)
}

// stoppedOr returns retry.ErrStopped in place of the error of a wait that a stop has ended.
func stoppedOr(ctx, waiting context.Context, err error) error {
	if waiting.Err() != nil && ctx.Err() == nil {
		return retry.ErrStopped
	}
	return err
}

// noteIfSlow makes cause the cause of the wait, unless done is called in time.
func (l *link) noteIfSlow(after time.Duration, cause error) (done func()) {
	note := l.note
	timer := time.AfterFunc(after, func() { note(cause) })
	return func() { timer.Stop() }
}

func (l *link) close(ctx context.Context) {
	if l.session != nil {
		l.session.Close(ctx)
		l.session = nil
	}
}
