package migrate

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	mysqldriver "github.com/go-sql-driver/mysql"
)

type mysql struct {
	pinned
	keys     []int64
	held     int    // how many of the keys the session holds
	settings string // Slipway's own
	// transactional remembers, until the next DDL, that every table can roll back.
	transactional bool
}

func (m *mysql) quote(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

func (m *mysql) schemaOf(context.Context, string) (string, error) { return m.info.database, nil }

func (m *mysql) columns(ctx context.Context, t table) ([]string, error) {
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

func (m *mysql) lock(ctx context.Context, keys []int64) error {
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
		return lockedBy(fmt.Sprintf("connection %d%s", holder.Int64, strings.Join(who, "")))
	}
	return nil
}

func (m *mysql) configure(ctx context.Context, lockTimeout time.Duration) error {
	// The server counts whole seconds, and by default waits a day or more.
	m.settings = fmt.Sprintf("SET SESSION lock_wait_timeout = %d", max(lockTimeout/time.Second, 1))
	// The session is never idle for long, so this frees the lock of a client whose node is lost.
	return exec(ctx, m, fmt.Sprintf("%s, wait_timeout = %d", m.settings, (time.Minute+lockTimeout)/time.Second))
}

func (m *mysql) begin(ctx context.Context, st *step, _ table) error {
	var held sql.NullBool
	if err := m.QueryRowContext(ctx, "SELECT "+joinKeys(m.keys, "IS_USED_LOCK('%d') = CONNECTION_ID()", " AND ")).Scan(&held); err != nil {
		return err
	}
	if !held.Bool {
		return errLockLost
	}
	var modes []string
	if st != nil {
		modes = st.modes
	}
	return exec(ctx, m, strings.Join(append(slices.Clone(modes), "START TRANSACTION"), "; "))
}

// Any table counts, since a trigger can lead to it.
func (m *mysql) canRollBack(ctx context.Context) (bool, error) {
	if m.transactional {
		return true, nil
	}
	err := m.QueryRowContext(ctx, `SELECT NOT EXISTS (SELECT 1 FROM information_schema.tables t JOIN information_schema.engines e USING (engine)
		WHERE t.table_schema = DATABASE() AND e.transactions <> 'YES')`).Scan(&m.transactional)
	return m.transactional, err
}

// MySQL can reset a session only by giving up its locks.
func (m *mysql) regain(_ context.Context, s *script, ended bool) (bool, error) {
	return !ended || !slices.ContainsFunc(s.steps, func(st step) bool {
		return len(st.settings) > 0 || slices.ContainsFunc(st.defines, func(name string) bool { return name != lastInsertID })
	}), nil
}

var nextAutoIncrement = pattern(` AUTO_INCREMENT=\d+`)

// witness returns a checksum of the definition of the statement's table.
func (m *mysql) witness(ctx context.Context, r recovery) (string, error) {
	if r.method != compareTable {
		return "", nil
	}
	var name, definition string
	err := m.QueryRowContext(ctx, "SHOW CREATE TABLE "+r.table).Scan(&name, &definition)
	if err != nil && !isAbsent(err) {
		if m.fault(err) == rejected {
			return "", nil // no evidence; the statement itself will say what is wrong
		}
		return "", err
	}
	return shortHash([]byte(nextAutoIncrement().ReplaceAllString(definition, ""))), nil
}

// runAlone sends the note in the same message as the last statement, so the server runs both whatever becomes of the client.
func (m *mysql) runAlone(ctx context.Context, st step, note string) error {
	m.transactional = false
	before, after := "SET @slipway_ran = 0", "\n; SET @slipway_ran = 1; START TRANSACTION; "+note+"; COMMIT"
	if !st.alone {
		before += "; START TRANSACTION; SAVEPOINT slipway"
	} else if !st.recovery.failsCleanly && !st.recovery.queuesCleanly {
		// Giving up on a lock half-way would leave the step in doubt.
		before, after = before+", SESSION lock_wait_timeout = DEFAULT", after+"; "+m.settings
	}
	if err := exec(ctx, m, before); err != nil {
		return err
	}
	queries := st.queries
	if last := queries[len(queries)-1]; strings.HasPrefix(last.text, "/*") {
		// The server may pass over a versioned comment, and then takes a semicolon after it for a mistake.
		last.text = "DO 0"
		queries = append(slices.Clone(queries), last)
	}
	for i, q := range queries {
		text := q.text
		if i+1 == len(queries) {
			text += after
		}
		if err := exec(ctx, m, text); err != nil {
			return m.afterError(ctx, st, statementError{query: q, error: err})
		}
	}
	return nil
}

func (m *mysql) afterError(ctx context.Context, st step, failure statementError) error {
	if m.fault(failure) == disconnected {
		return failure
	}
	var ran bool
	err := m.QueryRowContext(ctx, "SELECT coalesce(@slipway_ran, 0)").Scan(&ran)
	if err == nil && ran {
		return nil // only the note failed, and it is about to be written again
	}
	if err == nil && !st.alone {
		// The savepoint is gone if anything has committed.
		whole := !st.mayCommit || exec(ctx, m, "RELEASE SAVEPOINT slipway") == nil
		failure.undone, err = m.rollBack(ctx)
		failure.undone = failure.undone && whole
	}
	failure.undone = failure.undone || st.recovery.queuesCleanly && m.fault(failure) == queued
	if err != nil {
		return mysqldriver.ErrInvalidConn
	}
	return failure
}

func (m *mysql) rollBack(ctx context.Context) (complete bool, err error) {
	const incompleteRollback = 1196
	if err := exec(ctx, m, "ROLLBACK"); err != nil {
		return false, err
	}
	rows, err := m.QueryContext(ctx, "SHOW WARNINGS")
	if err != nil {
		return false, err
	}
	defer rows.Close()
	for rows.Next() {
		var level, message string
		var code int
		if err := rows.Scan(&level, &code, &message); err != nil || code == incompleteRollback {
			return false, err
		}
	}
	return true, rows.Err()
}

// A definition that has changed proves nothing: someone may have changed it since.
func (m *mysql) judge(ctx context.Context, r recovery, evidence string) (verdict, error) {
	now, err := m.witness(ctx, r)
	if r.method == repeat || evidence != "" && now == evidence {
		return notApplied, err
	}
	return unknowable, err
}

func (m *mysql) fault(err error) fault {
	myErr, answered := errors.AsType[*mysqldriver.MySQLError](err)
	if !answered {
		if isBroken(err) || errors.Is(err, mysqldriver.ErrInvalidConn) {
			return disconnected
		}
		return rejected
	}
	switch myErr.Number {
	case 1205:
		return queued
	case 1213, 1290, 1836: // a deadlock, or the server has turned read-only
		if myErr.Number == 1290 && !strings.Contains(myErr.Message, "read") {
			return rejected
		}
		return collided
	case 1053, 1317, 1927, 4031: // shutdown, or killed: perhaps too late to stop it
		return disconnected
	}
	return rejected
}

func (m *mysql) close(ctx context.Context) {
	unlock := ""
	if m.held > 0 {
		unlock = "ROLLBACK; DO " + joinKeys(m.keys[:m.held], "RELEASE_LOCK('%d')", ", ")
	}
	m.release(ctx, unlock)
}
