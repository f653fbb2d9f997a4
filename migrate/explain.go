package migrate

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/retry"
	"github.com/slipway-k8s/slipway/migrate/internal/engine"
	"github.com/slipway-k8s/slipway/migrate/internal/script"
)

// withObject puts the database's name on a problem that has no object.
func (l *link) withObject(err error) error {
	if _, several := err.(interface{ Unwrap() []error }); err == nil || several || isSignal(err) || problem.From(err).Object != "" {
		return err
	}
	p := *problem.From(err)
	p.Object = l.Name
	return &p
}

// isSignal reports whether err only steers the run, and is not to be worded.
func isSignal(err error) bool {
	return errors.Is(err, errLookAgain) || errors.Is(err, retry.ErrStopped)
}

// cutShort says what was going on when a context ended. A wait prefers its last note, if it has one.
type cutShort struct {
	doing string
	why   error
}

func (c cutShort) Error() string { return c.doing }
func (c cutShort) Unwrap() error { return c.why }

func interrupted(ctx context.Context, doing *Problem) *Problem {
	return problem.Pending("", "%w", cutShort{doing: doing.Cause.Error(), why: ctx.Err()}).Fix("%s", doing.Hint)
}

func stillRunning(what string) *Problem {
	return problem.Pending("", "%s is still running", what).Fix("if it needs longer, raise timeout")
}

func slowHistory() *Problem {
	return problem.Pending("", "connected, but the server is slow to answer about the history").
		Fix("look for a session that has locked the history table, and at the server's load")
}

// explain makes a problem of a driver's error. Where names the statement, if it is one of the user's.
func (l *link) explain(ctx context.Context, err error, where string) error {
	if err == nil || isSignal(err) || errors.As(err, new(*Problem)) {
		return err
	}
	prefix, message := "", engine.ServerMessage(err)
	if where != "" {
		prefix = where + ": "
	}
	switch fault := l.session.Fault(err); {
	case ctx.Err() != nil && where != "":
		return interrupted(ctx, stillRunning(where))
	case ctx.Err() != nil:
		return interrupted(ctx, slowHistory())
	case errors.Is(err, engine.ErrLockLost):
		return problem.Pending("", "%w", err)
	case strings.Contains(err.Error(), "transaction blocks not allowed in statement pooling mode"):
		return problem.Refused("", "the pooler is in statement mode, which allows no transaction").
			Fix("point the connection at the database itself, or at a pool in transaction mode")
	case fault == engine.Disconnected:
		return problem.Pending("", "%sthe connection was lost: %w", prefix, message).Fix("look at the database's log")
	case fault == engine.Queued:
		return l.blocked(ctx, cmp.Or(where, "reading or writing the history"), "")
	case fault == engine.Collided:
		return problem.Pending("", "%s%w", prefix, message)
	case fault == engine.NotInTransaction:
		return problem.Failed("", "%s%w", prefix, message).Fix("%s", script.OutsideTransactionHint)
	case where != "":
		return problem.Failed("", "%s%w", prefix, message).Fix("correct the file or the data, and run again; what was applied before it will not be repeated")
	}
	return problem.Failed("", "%w", message).Fix("check that the user may create, read and write tables in the history table's schema")
}

// blocked is the problem of a statement that has queued too long for a table lock.
func (l *link) blocked(ctx context.Context, where, statement string) *Problem {
	behind, hint := "", "end the long transaction or backup that uses the table, or wait for it"
	if blocker := l.session.Blocker(ctx, statement); blocker != "" {
		behind, hint = "; the likely blocker is "+blocker, "end that session, or wait for it"
	}
	return problem.Pending("", "%s cannot get a table lock, and steps aside so that others are not held up%s", where, behind).Fix("%s", hint)
}
