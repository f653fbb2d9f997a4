package migrate

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/slipway-k8s/slipway/internal/problem"
)

type postgres struct {
	pinned
	wire *pgconn.PgConn // under pinned, for what database/sql cannot say
	// searchPath is where the session looked for tables when it began.
	searchPath []string
	keys       []int64
	held       int    // how many of the keys the session holds
	doubted    bool   // a file has had the chance to release them
	settings   string // Slipway's own, to be made again after a reset
}

func (p *postgres) quote(name string) string { return pgx.Identifier{name}.Sanitize() }

// ask sends several statements in one message and returns the last one's rows.
func (p *postgres) ask(ctx context.Context, text string) ([][][]byte, error) {
	results, err := p.wire.Exec(ctx, text).ReadAll()
	if err != nil {
		return nil, err
	}
	return results[len(results)-1].Rows, nil
}

func (p *postgres) holds(ctx context.Context, text string) (bool, error) {
	rows, err := p.ask(ctx, text)
	return len(rows) == 1 && string(rows[0][0]) == "t", err
}

func (p *postgres) schemaOf(ctx context.Context, name string) (string, error) {
	if len(p.searchPath) == 0 {
		return "", problem.Failed("", "no schema on the search path exists and is open to this user").
			Fix("create the schema, or grant the user USAGE and CREATE on it")
	}
	if len(p.searchPath) == 1 {
		return p.searchPath[0], nil
	}
	for i, schema := range p.searchPath {
		columns, err := p.columns(ctx, table{schema: schema}.sibling(p, name))
		switch {
		case err != nil:
			return "", err
		case len(columns) > 0 && i == 0:
			return schema, nil
		case len(columns) > 0:
			// Starting a second history could apply every file again.
			return "", problem.Refused("", "%s is in the schema %s, but the current schema is %s", name, schema, p.searchPath[0]).
				Fix("set sql.table to %s.%s to go on from that history, or to %s.%[2]s to start another", schema, name, p.searchPath[0])
		}
	}
	return p.searchPath[0], nil
}

func (p *postgres) columns(ctx context.Context, t table) ([]string, error) {
	// A new session answers these two sooner than one query of the catalog.
	var exists bool
	if err := p.QueryRowContext(ctx, "SELECT pg_catalog.to_regclass($1) IS NOT NULL", t.quoted).Scan(&exists); err != nil || !exists {
		return nil, err
	}
	return selectNothing(ctx, p, t)
}

func (p *postgres) lock(ctx context.Context, keys []int64) error {
	p.keys = keys
	if p.info.pooled {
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

func (p *postgres) nameHolder(ctx context.Context) error {
	holders, err := queryStrings(ctx, p, `
		SELECT concat_ws(', ', 'pid ' || l.pid, 'user ' || a.usename, 'application ' || nullif(a.application_name, ''), 'from ' || host(a.client_addr))
		FROM pg_locks l LEFT JOIN pg_stat_activity a USING (pid)
		WHERE l.locktype = 'advisory' AND l.granted AND l.objsubid = 1 AND l.pid <> pg_backend_pid()
		AND l.database = (SELECT oid FROM pg_database WHERE datname = current_database())
		AND (l.classid::bigint << 32 | l.objid::bigint) IN (`+joinKeys(p.keys, "%d", ", ")+")")
	if err != nil {
		return err
	}
	return lockedBy(append(holders, "another session")[0])
}

func (p *postgres) configure(ctx context.Context, lockTimeout time.Duration) error {
	timeout := fmt.Sprintf("lock_timeout = %d", max(lockTimeout.Milliseconds(), 1))
	if p.info.pooled {
		p.settings = "SET LOCAL " + timeout
		return nil
	}
	// Without these, the lock outlives a lost node by hours and a killed client by its statement.
	p.settings = "SET " + timeout + "; SET tcp_keepalives_idle = 20; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3"
	const checkClient = "; SET client_connection_check_interval = 1000"
	err := exec(ctx, p, p.settings+checkClient)
	if err == nil {
		p.settings += checkClient
		return nil
	}
	return exec(ctx, p, p.settings) // before PostgreSQL 14, and on some systems, there is no such check
}

func (p *postgres) begin(ctx context.Context, st *step, history table) error {
	parts := []string{"BEGIN ISOLATION LEVEL READ COMMITTED"}
	if st != nil {
		parts = append([]string{"BEGIN"}, st.modes...)
	}
	active := st != nil && st.active
	if !p.info.pooled && !p.doubted && !active {
		return exec(ctx, p, strings.Join(parts, "; "))
	}
	p.doubted = active
	check := joinKeys(p.keys, "pg_try_advisory_xact_lock(%d)", " AND ")
	if p.info.pooled {
		parts = append(parts, p.settings)
		if st != nil {
			// A repeatable-read snapshot is taken just before the advisory lock. This lock comes before both.
			parts = append(parts, "LOCK TABLE "+history.quoted+" IN SHARE UPDATE EXCLUSIVE MODE NOWAIT")
		}
	} else {
		// A file may have released the session's locks. Only unlocking tells, and the transaction's lock covers the gap.
		check = fmt.Sprintf("%s AND pg_advisory_unlock(%[2]d) AND pg_try_advisory_lock(%[2]d)", check, p.keys[0])
	}
	got, err := p.holds(ctx, strings.Join(append(parts, "SELECT "+check), "; "))
	switch {
	case got && err == nil:
		return nil
	case err != nil && p.fault(err) != queued:
		return err
	case !p.info.pooled:
		return errLockLost
	}
	if err := exec(ctx, p, "ROLLBACK"); err != nil {
		return err
	}
	return p.nameHolder(ctx)
}

func (p *postgres) canRollBack(context.Context) (bool, error) { return true, nil }

func (p *postgres) regain(ctx context.Context, s *script, ended bool) (bool, error) {
	if p.wire.TxStatus() == 'I' {
		return false, errors.New("the file ended its transaction in a way that Slipway did not foresee, so it may be applied without being recorded")
	}
	if !p.info.pooled && !s.active {
		return true, nil
	}
	// Deferred triggers fire first, under the settings that the file gave them.
	text := "SET CONSTRAINTS ALL IMMEDIATE; SET LOCAL SESSION AUTHORIZATION DEFAULT; SET LOCAL role TO DEFAULT"
	if ended || p.info.pooled {
		text = "SET CONSTRAINTS ALL IMMEDIATE; RESET SESSION AUTHORIZATION; RESET ROLE; RESET ALL; DISCARD TEMP; " + p.settings
	}
	return true, exec(ctx, p, text)
}

func (p *postgres) fault(err error) fault {
	pgErr, answered := errors.AsType[*pgconn.PgError](err)
	switch {
	case p.wire.IsClosed(), errors.Is(err, driver.ErrBadConn), errors.Is(err, sql.ErrConnDone):
		return disconnected
	case !answered:
		return rejected
	}
	switch pgErr.Code {
	case "55P03":
		return queued
	case "40001", "40P01":
		return collided
	case "25001", "2D000":
		return notInTransaction
	}
	return rejected
}

func (p *postgres) close(ctx context.Context) {
	var unlock []string
	if p.wire.TxStatus() != 'I' {
		unlock = append(unlock, "ROLLBACK")
	}
	if p.held > 0 {
		unlock = append(unlock, "SELECT pg_advisory_unlock_all()")
	}
	p.release(ctx, strings.Join(unlock, "; "))
}
