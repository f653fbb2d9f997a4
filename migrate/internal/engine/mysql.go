package engine

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	mysqldriver "github.com/go-sql-driver/mysql"

	"github.com/slipway-k8s/slipway/internal/lazy"
	"github.com/slipway-k8s/slipway/migrate/internal/script"
)

type mysql struct {
	pinned
	config *mysqldriver.Config
	// id and client tell this session from all others in the server's list.
	id       int64
	client   string
	keys     []int64
	held     int    // how many of the keys the session holds
	settings string // Slipway's own
	// transactional remembers, until the next DDL, that every table can roll back.
	transactional bool
}

func (m *mysql) Table(schema, name string) Table {
	quote := func(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }
	return Table{Schema: schema, Name: name, Quoted: quote(schema) + "." + quote(name)}
}

func (m *mysql) Tables(ctx context.Context) ([]Relation, error) {
	own, err := queryTables(ctx, m, `SELECT table_schema, table_name, column_name FROM information_schema.columns
		WHERE table_schema = DATABASE() ORDER BY CAST(table_name AS BINARY), ordinal_position`)
	if err != nil {
		return nil, err
	}
	others, err := queryTables(ctx, m, `SELECT table_schema, table_name, NULL FROM information_schema.tables
		WHERE table_schema NOT IN ('information_schema', 'performance_schema', 'mysql', 'sys', DATABASE()) ORDER BY 1, 2`)
	return append(own, others...), err
}

func (m *mysql) Exists(ctx context.Context, t Table) (bool, error) {
	columns, err := m.Columns(ctx, t)
	return len(columns) > 0, err
}

// Exists has read from it.
func (m *mysql) MayRead(context.Context, Table) (bool, error) { return true, nil }

// The server checks the user's rights, those of its roles too, when it prepares a statement.
func (m *mysql) MayWrite(ctx context.Context, t Table, exists bool) (bool, error) {
	texts := []string{"CREATE TABLE " + t.Quoted + " (version int)"}
	if exists {
		texts = []string{"REPLACE INTO " + t.Quoted + " (version) VALUES (0)", "UPDATE " + t.Quoted + " SET version = 0"}
	}
	for _, text := range texts {
		statement, err := m.PrepareContext(ctx, text)
		switch {
		case err == nil:
			_ = statement.Close()
		case IsDenied(err):
			return false, nil
		case m.Fault(err) == Disconnected:
			return false, err
		}
	}
	return true, nil
}

func (m *mysql) EnsureSchema(context.Context, string) error { return nil }

func (m *mysql) Each(ctx context.Context, text string, args []any, use func(), destinations ...any) error {
	rows, err := m.QueryContext(ctx, text, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(destinations...); err != nil {
			return err
		}
		use()
	}
	return rows.Err()
}

func (m *mysql) Columns(ctx context.Context, t Table) ([]string, error) {
	columns, err := selectNothing(ctx, m, t)
	if isAbsent(err) {
		return nil, nil
	}
	return columns, err
}

func isAbsent(err error) bool {
	myErr, ok := errors.AsType[*mysqldriver.MySQLError](err)
	return ok && (myErr.Number == 1146 || myErr.Number == 1049)
}

func (m *mysql) Lock(ctx context.Context, keys []int64) error {
	if m.info.NoLock {
		return nil
	}
	m.keys = keys
	for ; m.held < len(keys); m.held++ {
		var got, holder sql.NullInt64
		err := m.QueryRowContext(ctx, fmt.Sprintf("SELECT GET_LOCK('%[1]d', 0), IS_USED_LOCK('%[1]d')", keys[m.held])).Scan(&got, &holder)
		if err != nil {
			return err
		}
		if got.Int64 == 1 {
			continue
		}
		// Another user's session is hidden without the PROCESS privilege.
		who, _ := queryStrings(ctx, m, fmt.Sprintf("SELECT CONCAT(', user ', user, ', from ', host) FROM information_schema.processlist WHERE id = %d", holder.Int64))
		return LockedBy(fmt.Sprintf("connection %d%s", holder.Int64, strings.Join(who, "")))
	}
	return nil
}

// The server does not say who has a table, so this is the oldest transaction. It takes the PROCESS privilege.
func (m *mysql) Blocker(ctx context.Context, _ string) string {
	oldest, _ := queryStrings(ctx, m, `
		SELECT CONCAT('connection ', p.id, ', user ', p.user, ', from ', p.host, ', in a transaction for ', GREATEST(TIMESTAMPDIFF(SECOND, t.trx_started, NOW()), 0), 's')
		FROM information_schema.innodb_trx t JOIN information_schema.processlist p ON p.id = t.trx_mysql_thread_id
		WHERE p.id <> CONNECTION_ID() ORDER BY p.db <=> DATABASE() DESC, t.trx_started LIMIT 1`)
	return strings.Join(oldest, "")
}

func (m *mysql) Configure(ctx context.Context, lockTimeout time.Duration) error {
	// The server counts whole seconds, and by default waits a day or more.
	m.settings = fmt.Sprintf("SET SESSION lock_wait_timeout = %d", max(lockTimeout/time.Second, 1))
	// If a proxy keeps this from us, a cancelled statement is left to run.
	_ = m.QueryRowContext(ctx, "SELECT id, host FROM information_schema.processlist WHERE id = CONNECTION_ID()").Scan(&m.id, &m.client)
	// These free the locks of a client that is lost or frozen.
	return m.Exec(ctx, fmt.Sprintf("%s, wait_timeout = %d, net_write_timeout = %[2]d", m.settings, idleLimit/time.Second))
}

func (m *mysql) Begin(ctx context.Context, st *script.Step, _ Table) error {
	if len(m.keys) > 0 {
		var held sql.NullBool
		if err := m.QueryRowContext(ctx, "SELECT "+joinKeys(m.keys, "IS_USED_LOCK('%d') = CONNECTION_ID()", " AND ")).Scan(&held); err != nil {
			return err
		}
		if !held.Bool {
			return ErrLockLost
		}
	}
	if st == nil {
		st = &script.Step{}
	}
	m.readOnly = st.IsReadOnly()
	return m.Exec(ctx, strings.Join(append(slices.Clone(st.Modes), st.Start()), "; "))
}

func (m *mysql) ExecLast(ctx context.Context, text string) error { return m.Exec(ctx, text) }

func (m *mysql) Commit(ctx context.Context) (bool, error) {
	err := m.Exec(ctx, "COMMIT")
	return isUnanswered(ctx, m, err), err
}

func (m *mysql) Run(ctx context.Context, q script.Query) error { return m.run(ctx, q, "", true) }

// run sends a query with a suffix. To cancel it, the driver only hangs up, and the server runs on unless it is told to stop.
func (m *mysql) run(ctx context.Context, q script.Query, suffix string, stoppable bool) error {
	err := m.send(ctx, q, suffix)
	if err == nil {
		return nil
	}
	if ctx.Err() != nil && stoppable {
		m.kill(ctx)
	}
	if q.Several {
		q = script.Query{} // the server does not say which of them failed
	}
	return StatementError{Query: q, Err: err}
}

// send asks for a query's warnings before anything else can clear them.
func (m *mysql) send(ctx context.Context, q script.Query, suffix string) error {
	if m.hear == nil || q.IsCounted {
		return m.Exec(ctx, q.Text+suffix)
	}
	text := q.Text + "\n; SHOW WARNINGS" + suffix
	if suffix == "" {
		if err := m.Exec(ctx, q.Text); err != nil {
			return err
		}
		text = "SHOW WARNINGS"
	}
	rows, err := m.QueryContext(ctx, text)
	if err != nil {
		return err
	}
	defer rows.Close()
	for more := true; more; more = rows.NextResultSet() {
		columns, _ := rows.Columns()
		areWarnings := slices.Equal(columns, []string{"Level", "Code", "Message"})
		for rows.Next() {
			var level, message string
			var code int
			if areWarnings && rows.Scan(&level, &code, &message) == nil {
				m.warn(q, level, code, message)
			}
		}
	}
	return rows.Err()
}

// kill ends this session from another. KILL QUERY would not do: SLEEP, for one, takes it as no error, and the next statement runs.
func (m *mysql) kill(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), probeTimeout)
	defer cancel()
	other, err := openMySQL(ctx, m.config, false)
	if err != nil {
		return
	}
	defer other.Close(ctx)
	// Behind a load balancer, the id may be somebody else's on another server.
	if same, _ := queryStrings(ctx, other, "SELECT id FROM information_schema.processlist WHERE id = ? AND host = ?", m.id, m.client); len(same) > 0 {
		_ = other.Exec(ctx, fmt.Sprintf("KILL %d", m.id)) // it may have ended by now
	}
}

// Any table counts, since a trigger can lead to it.
func (m *mysql) CanRollBack(ctx context.Context) (bool, error) {
	if m.transactional {
		return true, nil
	}
	err := m.QueryRowContext(ctx, `SELECT NOT EXISTS (SELECT 1 FROM information_schema.tables t JOIN information_schema.engines e USING (engine)
		WHERE t.table_schema = DATABASE() AND e.transactions <> 'YES')`).Scan(&m.transactional)
	return m.transactional, err
}

// MySQL can reset a session only by giving up its locks.
func (m *mysql) ResetSession(ctx context.Context, s *script.Script, ended bool) (bool, error) {
	if m.readOnly { // it has written nothing, so the note needs no part in it
		m.readOnly = false
		if err := m.Exec(ctx, "START TRANSACTION READ WRITE"); err != nil {
			return false, err
		}
	}
	return !ended || !slices.ContainsFunc(s.Steps, func(st script.Step) bool { return len(st.Settings) > 0 || st.DefinesObjects() }), nil
}

var nextAutoIncrement = lazy.MustCompile(` AUTO_INCREMENT=\d+`)

// CaptureEvidence returns a checksum of the definition of the statement's table.
func (m *mysql) CaptureEvidence(ctx context.Context, r script.Recovery) (string, error) {
	if r.Method != script.CompareTable {
		return "", nil
	}
	var name, definition string
	err := m.QueryRowContext(ctx, "SHOW CREATE TABLE "+r.Table).Scan(&name, &definition)
	if err != nil && !isAbsent(err) {
		if m.Fault(err) == Rejected {
			return "", nil // no evidence; the statement itself will say what is wrong
		}
		return "", err
	}
	return script.ShortHash(nextAutoIncrement.ReplaceAllString(definition, "")), nil
}

// RunAlone sends the note in the same message as the last statement, so the server runs both whatever becomes of the client.
func (m *mysql) RunAlone(ctx context.Context, st script.Step, note string) error {
	m.transactional = false
	before, after := "SET @slipway_ran = 0", "\n; SET @slipway_ran = 1; START TRANSACTION READ WRITE; "+note+"; COMMIT"
	if !st.Alone {
		before += "; " + st.Start() + "; SAVEPOINT slipway"
	} else if !st.Recovery.FailsCleanly && !st.Recovery.QueuesCleanly {
		// Giving up on a lock half-way would leave the step in doubt.
		before, after = before+", SESSION lock_wait_timeout = DEFAULT", after+"; "+m.settings
	}
	if err := m.Exec(ctx, before); err != nil {
		return err
	}
	queries := st.Queries
	if last := queries[len(queries)-1]; strings.HasPrefix(last.Text, "/*") {
		// The server may pass over a versioned comment, and then takes a semicolon after it for a mistake.
		last.Text = "DO 0"
		queries = append(slices.Clone(queries), last)
	}
	// One that could not be checked afterwards is better left to finish, with its note.
	stoppable := st.Recovery.Method != script.AskAPerson
	for i, q := range queries {
		suffix := ""
		if i+1 == len(queries) {
			suffix = after
		}
		if failure, failed := errors.AsType[StatementError](m.run(ctx, q, suffix, stoppable)); failed {
			return m.afterError(ctx, st, failure)
		}
	}
	return nil
}

func (m *mysql) afterError(ctx context.Context, st script.Step, failure StatementError) error {
	if m.Fault(failure) == Disconnected {
		return failure
	}
	var ran bool
	err := m.QueryRowContext(ctx, "SELECT coalesce(@slipway_ran, 0)").Scan(&ran)
	if err == nil && ran {
		return nil // only the note failed, and it is about to be written again
	}
	if err == nil && !st.Alone {
		// The savepoint is gone if anything has committed.
		whole := !st.MayCommit || m.Exec(ctx, "RELEASE SAVEPOINT slipway") == nil
		failure.Undone, err = m.rollBack(ctx)
		failure.Undone = failure.Undone && whole
	}
	failure.Undone = failure.Undone || st.Recovery.QueuesCleanly && m.Fault(failure) == Queued
	if err != nil {
		return mysqldriver.ErrInvalidConn
	}
	return failure
}

func (m *mysql) rollBack(ctx context.Context) (complete bool, err error) {
	const incompleteRollback = 1196
	if err := m.Exec(ctx, "ROLLBACK"); err != nil {
		return false, err
	}
	var level, message string
	var code int
	complete = true
	err = m.Each(ctx, "SHOW WARNINGS", nil, func() { complete = complete && code != incompleteRollback }, &level, &code, &message)
	return complete && err == nil, err
}

// A definition that has changed proves nothing: someone may have changed it since.
func (m *mysql) DidApply(ctx context.Context, r script.Recovery, evidence string) (Verdict, error) {
	now, err := m.CaptureEvidence(ctx, r)
	if r.Method == script.Repeat || evidence != "" && now == evidence {
		return NotApplied, err
	}
	return Unknown, err
}

func (m *mysql) Fault(err error) Fault {
	myErr, answered := errors.AsType[*mysqldriver.MySQLError](err)
	if !answered {
		if isBroken(err) || errors.Is(err, mysqldriver.ErrInvalidConn) {
			return Disconnected
		}
		return Rejected
	}
	switch myErr.Number {
	case 1205:
		return Queued
	case 1213, 1290, 1836: // a deadlock, or the server has turned read-only
		if myErr.Number == 1290 && !strings.Contains(myErr.Message, "read") {
			return Rejected
		}
		return Collided
	case 1053, 1317, 1927, 4031: // shutdown, or killed: perhaps too late to stop it
		return Disconnected
	}
	return Rejected
}

func (m *mysql) Close(ctx context.Context) {
	unlock := ""
	if m.held > 0 {
		unlock = "ROLLBACK; DO " + joinKeys(m.keys[:m.held], "RELEASE_LOCK('%d')", ", ")
	}
	m.release(ctx, unlock)
}
