// Package engine connects to PostgreSQL and MySQL, takes their locks, runs
// steps there, and finds out what became of a step that was cut short.
package engine

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"hash/crc32"
	"strings"
	"time"

	"github.com/pressly/goose/v3/database"

	"github.com/slipway-k8s/slipway/migrate/internal/script"
)

// idleLimit is how long a server keeps a session that says nothing.
const idleLimit = 30 * time.Second

// Session is one connection. It never reconnects: its locks live and die with it.
type Session interface {
	database.DBTxConn
	// Exec runs Slipway's own SQL.
	Exec(ctx context.Context, text string) error
	// Each runs a query, and scans each row into the destinations before it calls use.
	Each(ctx context.Context, text string, args []any, use func(), destinations ...any) error
	Server() Server

	// Table quotes a name.
	Table(schema, name string) Table
	Exists(ctx context.Context, t Table) (bool, error)
	// MayRead is for a table that exists.
	MayRead(ctx context.Context, t Table) (bool, error)
	// MayWrite reports whether the user may change a table's rows, or create it if it does not exist. It writes nothing.
	MayWrite(ctx context.Context, t Table, exists bool) (bool, error)
	// EnsureSchema creates a schema if it is absent.
	EnsureSchema(ctx context.Context, name string) error
	// Columns returns none if the table is absent.
	Columns(ctx context.Context, t Table) ([]string, error)
	// Tables returns the tables of every schema, but for the server's own.
	Tables(ctx context.Context) ([]Relation, error)

	// Configure readies the session for work under the lock. From then on it must not be idle for long.
	Configure(ctx context.Context, lockTimeout time.Duration) error
	// Lock tries once for the keys. Blocking would deadlock with a holder that builds an index concurrently.
	Lock(ctx context.Context, keys []int64) error
	// Blocker describes the session that most likely keeps a table from a statement, if the server shows it.
	Blocker(ctx context.Context, statement string) string

	// Listen has the session call hear, unless that is nil, for each notice and warning.
	Listen(hear func(Notice))
	// Begin opens a transaction and makes sure of the lock. The step is nil for Slipway's own writes.
	Begin(ctx context.Context, st *script.Step, history Table) error
	// Run runs a file's query in that transaction. It fails with a StatementError.
	Run(ctx context.Context, q script.Query) error
	// ExecLast is Exec for that transaction's last write. It may be sent with the commit, which then has its error.
	ExecLast(ctx context.Context, text string) error
	// Commit ends the transaction. If that fails, inDoubt means that it may have committed even so.
	Commit(ctx context.Context) (inDoubt bool, err error)
	// CanRollBack reports whether a transaction would undo all that it wrote.
	CanRollBack(ctx context.Context) (bool, error)
	// ResetSession sets a file's settings aside, so that Slipway can write its own
	// tables. At the end of the file they go for good, or it reports false.
	ResetSession(ctx context.Context, s *script.Script, ended bool) (clean bool, err error)

	// CaptureEvidence returns what DidApply will need to know about the time before a step.
	CaptureEvidence(ctx context.Context, r script.Recovery) (evidence string, err error)
	// RunAlone runs a step outside any transaction. If the server can, it runs
	// note straight after, even if the client is gone by then.
	RunAlone(ctx context.Context, st script.Step, note string) error
	// DidApply finds out what became of a step, and removes what it left half made.
	DidApply(ctx context.Context, r script.Recovery, evidence string) (Verdict, error)

	Fault(err error) Fault
	// Close gives up the locks, even if ctx has ended.
	Close(ctx context.Context)
}

// Server is what a session leads to.
type Server struct {
	Dialect  script.Dialect
	Database string
	// SearchPath is where the session looked for tables when it began.
	SearchPath []string
	ReadOnly   bool
	// Pooled means that each transaction may get another session.
	Pooled bool
	// NoLock means that the user has asked for no lock to be taken.
	NoLock bool
}

// OwnKey is the key of Slipway's own lock: "slip", then a checksum of the
// database's name, because MySQL's locks are server-wide. Releases must agree on it.
func (s Server) OwnKey() int64 {
	return 0x736c6970<<32 | int64(crc32.ChecksumIEEE([]byte(s.Database)))
}

// OnlyRow picks the one row of a table with a version, in a way that passes MySQL's sql_safe_updates, which a file may set.
func (s Server) OnlyRow() string {
	if s.Dialect == script.MySQL {
		return " WHERE version >= -1 LIMIT 1"
	}
	return ""
}

// Table is a table's name.
type Table struct{ Schema, Name, Quoted string }

func (t Table) String() string { return t.Schema + "." + t.Name }

// Relation is a table that exists.
type Relation struct {
	Table
	// Columns are left out for another of MySQL's databases, since a server may have thousands.
	Columns []string
}

// Verdict is what became of a step.
type Verdict int

// The verdicts.
const (
	Unknown Verdict = iota
	NotApplied
	Applied
)

func queryStrings(ctx context.Context, s Session, text string, args ...any) (values []string, err error) {
	var value string
	err = s.Each(ctx, text, args, func() { values = append(values, value) }, &value)
	return values, err
}

// queryTables reads rows of a schema, a table and perhaps a column, sorted by table.
func queryTables(ctx context.Context, s Session, text string) (tables []Relation, err error) {
	var t Table
	var column sql.NullString
	err = s.Each(ctx, text, nil, func() {
		if len(tables) == 0 || tables[len(tables)-1].Table != t {
			tables = append(tables, Relation{Table: t})
		}
		if last := &tables[len(tables)-1]; column.Valid {
			last.Columns = append(last.Columns, column.String)
		}
	}, &t.Schema, &t.Name, &column)
	return tables, err
}

// selectNothing returns the columns of a table.
func selectNothing(ctx context.Context, s Session, t Table) ([]string, error) {
	rows, err := s.QueryContext(ctx, "SELECT * FROM "+t.Quoted+" LIMIT 0")
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	return columns, cmp.Or(err, rows.Err())
}

// pinned is a connection that database/sql cannot replace unnoticed.
type pinned struct {
	*sql.Conn
	pool *sql.DB
	info Server
	hear func(Notice)
	// readOnly means that a file has made the open transaction so.
	readOnly bool
}

func pin(ctx context.Context, connector driver.Connector) (pinned, error) {
	pool := sql.OpenDB(connector)
	conn, err := pool.Conn(ctx)
	if err != nil {
		_ = pool.Close()
	}
	return pinned{Conn: conn, pool: pool}, err
}

func (p *pinned) Server() Server { return p.info }

func (p *pinned) Exec(ctx context.Context, text string) error {
	_, err := p.ExecContext(ctx, text)
	return err
}

// release ends the session. The server would free the locks by itself, but a moment later.
func (p *pinned) release(ctx context.Context, unlock string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	if unlock != "" {
		_ = p.Exec(ctx, unlock)
	}
	_ = p.Close()
	_ = p.pool.Close()
}

// grace is how long work that would otherwise be left in doubt may outlast a cancellation.
const grace = 5 * time.Second

// Outlive returns a context that ends a grace period after ctx.
func Outlive(ctx context.Context) (context.Context, context.CancelFunc) {
	longer, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(grace, cancel) })
	return longer, func() {
		stop()
		cancel()
	}
}

func isUnanswered(ctx context.Context, s Session, err error) bool {
	return err != nil && (ctx.Err() != nil || s.Fault(err) == Disconnected)
}

func joinKeys(keys []int64, format, separator string) string {
	parts := make([]string, len(keys))
	for i, key := range keys {
		parts[i] = fmt.Sprintf(format, key)
	}
	return strings.Join(parts, separator)
}
