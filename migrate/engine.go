package migrate

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"hash/crc32"
	"time"

	"github.com/pressly/goose/v3/database"

	"github.com/slipway-k8s/slipway/internal/problem"
)

// engine is one pinned connection. It never reconnects: its locks live and die with it.
type engine interface {
	database.DBTxConn
	server() server
	quote(name string) string
	// schemaOf returns the schema that an unqualified history table belongs in.
	schemaOf(ctx context.Context, name string) (string, error)
	// columns returns none if the table is absent.
	columns(ctx context.Context, t table) ([]string, error)

	// lock tries once for the keys. Blocking would deadlock with a holder that builds an index concurrently.
	lock(ctx context.Context, keys []int64) error
	// configure readies the session for long work under the lock.
	configure(ctx context.Context, lockTimeout time.Duration) error
	// begin opens a transaction and makes sure of the lock. The step is nil for Slipway's own writes.
	begin(ctx context.Context, st *step, history table) error
	// canRollBack reports whether a transaction would undo all that it wrote.
	canRollBack(ctx context.Context) (bool, error)
	// regain sets a file's settings aside, so that Slipway can write its own
	// tables. At the end of the file they go for good, or it reports false.
	regain(ctx context.Context, s *script, ended bool) (clean bool, err error)

	// witness returns what judge will need to know about the time before a step.
	witness(ctx context.Context, r recovery) (evidence string, err error)
	// runAlone runs a step outside any transaction. If the server can, it runs
	// note straight after, even if the client is gone by then.
	runAlone(ctx context.Context, st step, note string) error
	// judge finds out what became of a step, and clears away its debris.
	judge(ctx context.Context, r recovery, evidence string) (verdict, error)

	fault(err error) fault
	// close gives up the locks, even if ctx has ended.
	close(ctx context.Context)
}

// server is what a connection leads to.
type server struct {
	dialect  database.Dialect
	database string
	readOnly bool
	// pooled means that each transaction may get another session.
	pooled bool
}

// ownKey is the key of Slipway's own lock: "slip", then a checksum of the
// database's name, because MySQL's locks are server-wide. Releases must agree on it.
func (s server) ownKey() int64 {
	return 0x736c6970<<32 | int64(crc32.ChecksumIEEE([]byte(s.database)))
}

// onlyRow picks the one row of a table with a version, in a way that passes MySQL's sql_safe_updates, which a file may set.
func (s server) onlyRow() string {
	if s.dialect == database.DialectMySQL {
		return " WHERE version >= -1 LIMIT 1"
	}
	return ""
}

type table struct{ schema, name, quoted string }

func (t table) String() string { return t.schema + "." + t.name }

func (t table) sibling(e engine, name string) table {
	return table{schema: t.schema, name: name, quoted: e.quote(t.schema) + "." + e.quote(name)}
}

type verdict int

const (
	unknowable verdict = iota
	notApplied
	applied
)

// fault is what an error means for the work in hand.
type fault int

const (
	rejected         fault = iota // the server said no, and would again
	queued                        // a table lock was not to be had in time
	collided                      // a deadlock or the like: let go of everything, then try again
	disconnected                  // no answer came, so the outcome is open
	notInTransaction              // the statement cannot run in a transaction
)

var (
	errLocked   = errors.New("the migration lock is held")
	errLockLost = errors.New("the migration lock was lost")
)

func lockedBy(holder string) error {
	return problem.Pending("", "%w by %s", errLocked, holder).Fix("another migration is running; if it is stuck, end that session")
}

func exec(ctx context.Context, e database.DBTxConn, text string) error {
	_, err := e.ExecContext(ctx, text)
	return err
}

func queryStrings(ctx context.Context, e database.DBTxConn, text string, args ...any) ([]string, error) {
	rows, err := e.QueryContext(ctx, text, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var values []string
	for rows.Next() {
		var value string
		if err := rows.Scan(&value); err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	return values, rows.Err()
}

// selectNothing returns the columns of a table.
func selectNothing(ctx context.Context, e database.DBTxConn, t table) ([]string, error) {
	rows, err := e.QueryContext(ctx, "SELECT * FROM "+t.quoted+" LIMIT 0")
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	return columns, cmp.Or(err, rows.Err())
}

// pinned is a connection that database/sql cannot replace behind our back.
type pinned struct {
	*sql.Conn
	pool *sql.DB
	info server
}

func pin(ctx context.Context, connector driver.Connector) (pinned, error) {
	pool := sql.OpenDB(connector)
	conn, err := pool.Conn(ctx)
	if err != nil {
		_ = pool.Close()
	}
	return pinned{Conn: conn, pool: pool}, err
}

func (p *pinned) server() server { return p.info }

// release ends the session. The server would free the locks by itself, but a moment later.
func (p *pinned) release(ctx context.Context, unlock string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	if unlock != "" {
		_ = exec(ctx, p, unlock)
	}
	_ = p.Close()
	_ = p.pool.Close()
}

// grace is how long work that would otherwise be left in doubt may outlast a cancellation.
const grace = 5 * time.Second

// outlive returns a context that ends a grace period after ctx.
func outlive(ctx context.Context) (context.Context, context.CancelFunc) {
	longer, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(grace, cancel) })
	return longer, func() {
		stop()
		cancel()
	}
}

func joinKeys(keys []int64, format, separator string) string {
	text := ""
	for i, key := range keys {
		if i > 0 {
			text += separator
		}
		text += fmt.Sprintf(format, key)
	}
	return text
}
