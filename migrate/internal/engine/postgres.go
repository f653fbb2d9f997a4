package engine

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/slipway-k8s/slipway/migrate/internal/script"
)

type postgres struct {
	pinned
	conn            *pgx.Conn      // under pinned
	wire            *pgconn.PgConn // under conn, for what neither can say
	keys            []int64
	held            int    // how many of the keys the session holds
	locksUnverified bool   // a file has had the chance to release them
	settings        string // Slipway's own, to be made again after a reset
	last            string // what is to be sent before COMMIT, in its message
	// running is the file's query that is under way, of whose statements some are completed.
	running   script.Query
	completed int
}

func (p *postgres) Table(schema, name string) Table {
	return Table{Schema: schema, Name: name, Quoted: pgx.Identifier{schema, name}.Sanitize()}
}

// ask sends several statements in one message and returns the last one's rows.
func (p *postgres) ask(ctx context.Context, text string) ([][][]byte, error) {
	results, err := p.wire.Exec(ctx, text).ReadAll()
	if err != nil {
		return nil, err
	}
	return results[len(results)-1].Rows, nil
}

// database/sql would take twice as long over a history's rows.
func (p *postgres) Each(ctx context.Context, text string, args []any, use func(), destinations ...any) error {
	rows, _ := p.conn.Query(ctx, text, args...) // the rows have its error too
	_, err := pgx.ForEachRow(rows, destinations, func() error {
		use()
		return nil
	})
	return err
}

func (p *postgres) holds(ctx context.Context, text string) (bool, error) {
	rows, err := p.ask(ctx, text)
	return len(rows) == 1 && string(rows[0][0]) == "t", err
}

func (p *postgres) is(ctx context.Context, condition string, args ...any) (answer bool, err error) {
	err = p.QueryRowContext(ctx, "SELECT "+condition, args...).Scan(&answer)
	return answer, err
}

func (p *postgres) Exists(ctx context.Context, t Table) (bool, error) {
	return p.is(ctx, "pg_catalog.to_regclass($1) IS NOT NULL", t.Quoted)
}

func (p *postgres) MayRead(ctx context.Context, t Table) (bool, error) {
	return p.is(ctx, "has_table_privilege($1, 'SELECT')", t.Quoted)
}

func (p *postgres) MayWrite(ctx context.Context, t Table, exists bool) (bool, error) {
	if exists {
		return p.is(ctx, "bool_and(has_table_privilege($1, right_)) FROM unnest('{INSERT,UPDATE,DELETE}'::text[]) right_", t.Quoted)
	}
	return p.is(ctx, "has_schema_privilege($1, 'CREATE')", t.Schema)
}

// IF NOT EXISTS would need the right to create one even so.
func (p *postgres) EnsureSchema(ctx context.Context, name string) error {
	quoted := pgx.Identifier{name}.Sanitize()
	if exists, err := p.is(ctx, "pg_catalog.to_regnamespace($1) IS NOT NULL", quoted); exists || err != nil {
		return err
	}
	return p.Exec(ctx, "CREATE SCHEMA "+quoted)
}

func (p *postgres) Columns(ctx context.Context, t Table) ([]string, error) {
	// An error would end the transaction, so the table is not simply tried.
	if exists, err := p.Exists(ctx, t); !exists {
		return nil, err
	}
	return selectNothing(ctx, p, t)
}

// An extension's tables, such as PostGIS's spatial_ref_sys, are there before any migration.
func (p *postgres) Tables(ctx context.Context) ([]Relation, error) {
	return queryTables(ctx, p, `
		SELECT n.nspname, c.relname, a.attname FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
		LEFT JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
		WHERE c.relkind IN ('r', 'p') AND NOT c.relispartition AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'
		AND NOT EXISTS (SELECT FROM pg_depend d WHERE d.classid = 'pg_class'::regclass AND d.objid = c.oid AND d.deptype = 'e')
		ORDER BY 1, 2, a.attnum`)
}

func (p *postgres) Lock(ctx context.Context, keys []int64) error {
	p.keys = keys
	if p.info.Pooled {
		return nil // a pooler would strand a session's lock, so each transaction takes its own
	}
	if p.held == len(keys) {
		return nil
	}
	// The keys are taken in order, up to the first that is not free, so two runs never hold half each.
	text := "SELECT CASE"
	for i := p.held; i < len(keys); i++ {
		text += fmt.Sprintf(" WHEN NOT pg_try_advisory_lock(%d) THEN %d", keys[i], i)
	}
	rows, err := p.ask(ctx, fmt.Sprintf("%s ELSE %d END", text, len(keys)))
	if err != nil {
		return err
	}
	if p.held, err = strconv.Atoi(string(rows[0][0])); err != nil || p.held == len(keys) {
		return err
	}
	return p.nameHolder(ctx)
}

// pgSession describes the session a, which has the lock l.
const pgSession = `'pid ' || l.pid, 'user ' || a.usename, 'application ' || nullif(a.application_name, ''), 'from ' || host(a.client_addr)`

func (p *postgres) nameHolder(ctx context.Context) error {
	holders, err := queryStrings(ctx, p, `
		SELECT concat_ws(', ', `+pgSession+`)
		FROM pg_locks l LEFT JOIN pg_stat_activity a USING (pid)
		WHERE l.locktype = 'advisory' AND l.granted AND l.objsubid = 1 AND l.pid <> pg_backend_pid()
		AND l.database = (SELECT oid FROM pg_database WHERE datname = current_database())
		AND (l.classid::bigint << 32 | l.objid::bigint) IN (`+joinKeys(p.keys, "%d", ", ")+")")
	if err != nil {
		return err
	}
	return LockedBy(append(holders, "another session")[0])
}

// Another user's transaction shows its age only to a member of pg_read_all_stats.
func (p *postgres) Blocker(ctx context.Context, statement string) string {
	holders, _ := queryStrings(ctx, p, `
		SELECT concat_ws(', ', `+pgSession+`,
			coalesce('in a transaction for ' || floor(extract(epoch FROM clock_timestamp() - a.xact_start)) || 's', 'in a transaction'))
		FROM pg_locks l JOIN pg_stat_activity a USING (pid) JOIN pg_class c ON c.oid = l.relation
		WHERE l.granted AND l.pid <> pg_backend_pid() AND a.datname = current_database()
		AND c.relkind IN ('r', 'p', 'v', 'm') AND c.relnamespace <> 'pg_catalog'::regnamespace
		ORDER BY lower(c.relname) = ANY (regexp_split_to_array(lower($1), '\W+')) DESC, a.xact_start LIMIT 1`, statement)
	return strings.Join(holders, "")
}

func (p *postgres) Configure(ctx context.Context, lockTimeout time.Duration) error {
	// Without these, the locks outlive a lost node by hours, a killed client by its statement, and a frozen one for ever.
	settings := []string{
		fmt.Sprintf("lock_timeout = %d", max(lockTimeout.Milliseconds(), 1)),
		fmt.Sprintf("idle_in_transaction_session_timeout = %d", idleLimit.Milliseconds()),
	}
	if p.info.Pooled {
		p.settings = "SET LOCAL " + strings.Join(settings, "; SET LOCAL ")
		return nil
	}
	settings = append(settings, "tcp_keepalives_idle = 10", "tcp_keepalives_interval = 5", "tcp_keepalives_count = 3",
		"tcp_user_timeout = 25000", fmt.Sprintf("idle_session_timeout = %d", idleLimit.Milliseconds()), "client_connection_check_interval = 1000")
	p.settings = "SET " + strings.Join(settings, "; SET ")
	if err := p.Exec(ctx, p.settings); err == nil || p.Fault(err) != Rejected {
		return err
	}
	// Before PostgreSQL 14, and on some systems, the last ones are not to be had.
	settings = slices.DeleteFunc(settings, func(setting string) bool { return p.Exec(ctx, "SET "+setting) != nil })
	p.settings = "SET " + strings.Join(settings, "; SET ")
	return p.Exec(ctx, p.settings)
}

func (p *postgres) Begin(ctx context.Context, st *script.Step, history Table) error {
	p.readOnly, p.last = false, ""
	parts := []string{"BEGIN ISOLATION LEVEL READ COMMITTED"}
	if st != nil {
		parts = append([]string{"BEGIN"}, st.Modes...)
	}
	active := st != nil && st.Active
	if !p.info.Pooled && !p.locksUnverified && !active {
		return p.Exec(ctx, strings.Join(parts, "; "))
	}
	p.locksUnverified = active
	check := joinKeys(p.keys, "pg_try_advisory_xact_lock(%d)", " AND ")
	if p.info.Pooled {
		parts = append(parts, p.settings)
		if st != nil {
			// A repeatable-read snapshot is taken just before the advisory lock. This lock comes before both.
			parts = append(parts, "LOCK TABLE "+history.Quoted+" IN SHARE UPDATE EXCLUSIVE MODE NOWAIT")
		}
	} else {
		// A file may have released the session's locks. Only unlocking tells, and the transaction's lock covers the gap.
		check = fmt.Sprintf("%s AND pg_advisory_unlock(%[2]d) AND pg_try_advisory_lock(%[2]d)", check, p.keys[0])
	}
	got, err := p.holds(ctx, strings.Join(append(parts, "SELECT "+check), "; "))
	switch {
	case got && err == nil:
		return nil
	case err != nil && p.Fault(err) != Queued:
		return err
	case !p.info.Pooled:
		return ErrLockLost
	}
	if err := p.Exec(ctx, "ROLLBACK"); err != nil {
		return err
	}
	return p.nameHolder(ctx)
}

// Run counts the statements that complete, since the server does not say which of several has failed.
func (p *postgres) Run(ctx context.Context, q script.Query) error {
	if q.ReadOnly && !p.readOnly {
		// The mode ends with the savepoint, so the commit can still carry the note that the step ran.
		if err := p.Exec(ctx, "SAVEPOINT slipway_read_only; SET TRANSACTION READ ONLY"); err != nil {
			return err
		}
		p.readOnly = true
	}
	defer p.start(q)()
	results := p.wire.Exec(ctx, q.Text)
	for results.NextResult() {
		if _, err := results.ResultReader().Close(); err == nil {
			p.completed++
		}
	}
	err := results.Close()
	if err == nil {
		return nil
	}
	if pgErr, answered := errors.AsType[*pgconn.PgError](err); answered {
		q = q.Blame(int(pgErr.Position), p.completed)
	} else if q.Several {
		q = script.Query{}
	}
	return StatementError{Query: q, Err: err}
}

func (p *postgres) start(q script.Query) (done func()) {
	p.running, p.completed = q, 0
	return func() { p.running = script.Query{} }
}

func (p *postgres) ExecLast(ctx context.Context, text string) error {
	if p.info.Pooled {
		return p.Exec(ctx, text) // there the history is read again before the commit
	}
	p.last = text + "; "
	return ctx.Err() // now it is still sure that nothing is committed
}

// The server skips the rest of a message after an error, and says that the transaction has failed.
func (p *postgres) Commit(ctx context.Context) (bool, error) {
	err := p.Exec(ctx, p.last+"COMMIT")
	return isUnanswered(ctx, p, err) && p.wire.TxStatus() != 'E', err
}

func (p *postgres) CanRollBack(context.Context) (bool, error) { return true, nil }

func (p *postgres) ResetSession(ctx context.Context, s *script.Script, ended bool) (bool, error) {
	if p.wire.TxStatus() == 'I' {
		return false, ErrEndedItself
	}
	if p.readOnly {
		p.readOnly = false
		if err := p.Exec(ctx, "RELEASE SAVEPOINT slipway_read_only"); err != nil {
			return false, err
		}
	}
	if !p.info.Pooled && !s.Active {
		return true, nil
	}
	// Deferred triggers fire first, under the settings that the file gave them.
	text := "SET CONSTRAINTS ALL IMMEDIATE; SET LOCAL SESSION AUTHORIZATION DEFAULT; SET LOCAL role TO DEFAULT"
	if ended || p.info.Pooled {
		text = "SET CONSTRAINTS ALL IMMEDIATE; RESET SESSION AUTHORIZATION; RESET ROLE; RESET ALL; DISCARD TEMP; " + p.settings
	}
	return true, p.Exec(ctx, text)
}

func (p *postgres) Fault(err error) Fault {
	pgErr, answered := errors.AsType[*pgconn.PgError](err)
	switch {
	case p.wire.IsClosed(), errors.Is(err, driver.ErrBadConn), errors.Is(err, sql.ErrConnDone):
		return Disconnected
	case !answered:
		return Rejected
	}
	switch pgErr.Code {
	case "55P03":
		return Queued
	case "40001", "40P01":
		return Collided
	case "25001", "2D000":
		return NotInTransaction
	}
	return Rejected
}

func (p *postgres) Close(ctx context.Context) {
	var unlock []string
	if p.wire.TxStatus() != 'I' {
		unlock = append(unlock, "ROLLBACK")
	}
	if p.held > 0 {
		unlock = append(unlock, "SELECT pg_advisory_unlock_all()")
	}
	p.release(ctx, strings.Join(unlock, "; "))
}
