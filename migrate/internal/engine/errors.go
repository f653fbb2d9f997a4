package engine

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
	"net"

	mysqldriver "github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/migrate/internal/script"
)

// Fault is what an error means for the work in hand.
type Fault int

// The faults.
const (
	Rejected         Fault = iota // the server said no, and would again
	Queued                        // a table lock was not to be had in time
	Collided                      // a deadlock or the like: let go of everything, then try again
	Disconnected                  // no answer came, so the outcome is open
	NotInTransaction              // the statement cannot run in a transaction
)

// The errors about the migration lock.
var (
	ErrLocked   = errors.New("the migration lock is held")
	ErrLockLost = errors.New("the migration lock was lost")
)

// LockedBy is the pending problem of a lock that is not free.
func LockedBy(holder string) error {
	return problem.Pending("", "%w by %s", ErrLocked, holder).Fix("another migration is running; if it is stuck, end that session")
}

// ErrEndedItself means that a file has committed or rolled back behind Slipway's back.
var ErrEndedItself = errors.New("the file ended its transaction in a way that Slipway did not foresee, so it may be applied without being recorded")

// StatementError is a driver's error for one of the user's queries.
type StatementError struct {
	// Query is the statement that failed. It is empty if that is not known.
	Query script.Query
	// Undone means that the server has confirmed a complete rollback.
	Undone bool
	Err    error
}

func (e StatementError) Error() string { return e.Err.Error() }
func (e StatementError) Unwrap() error { return e.Err }

func isBroken(err error) bool {
	return errors.As(err, new(net.Error)) || errors.Is(err, driver.ErrBadConn) || errors.Is(err, sql.ErrConnDone) ||
		errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, context.Canceled)
}

// IsDenied reports whether the user lacks a privilege on a table.
func IsDenied(err error) bool {
	myErr, fromMySQL := errors.AsType[*mysqldriver.MySQLError](err)
	pgErr, fromPostgres := errors.AsType[*pgconn.PgError](err)
	return fromMySQL && myErr.Number == 1142 || fromPostgres && pgErr.Code == "42501"
}
