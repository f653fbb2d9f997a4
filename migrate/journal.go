package migrate

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
)

// The journal says how far a file has come that is more than one transaction.
// It lies beside the history table, has at most one row, and is dropped once no
// file is part-way. Later releases must be able to read it: see docs/databases.md.
const journalColumns = `(
	version bigint NOT NULL PRIMARY KEY,
	previous bigint NOT NULL,
	step integer NOT NULL,
	state varchar(16) NOT NULL,
	checksum varchar(80) NOT NULL,
	evidence text NOT NULL
)`

// The states of a step. A person settles a doubt by changing running to one of the others.
const (
	stepTodo    = "todo"
	stepRunning = "running"
	stepDone    = "done"
)

// journalEntry is the journal's row.
type journalEntry struct {
	version  int64
	previous int64 // the newest version before the file began
	step     int   // from 1; all before it are applied
	state    string
	checksum string // of the steps before this one, a colon, and of those with this one
	evidence string // what the engine saw just before a running step; digits, hex and commas
}

func (s *script) entry(i int, state string, previous int64) journalEntry {
	return journalEntry{version: s.version, previous: previous, step: i + 1, state: state, checksum: s.sums[i] + ":" + s.sums[i+1]}
}

// matches reports whether the file still says what was, or may have been, applied.
func (e journalEntry) matches(s *script) bool {
	before, through, _ := strings.Cut(e.checksum, ":")
	if e.state != stepTodo {
		return e.step >= 1 && e.step < len(s.sums) && s.sums[e.step] == through
	}
	return e.step >= 1 && e.step <= len(s.sums) && s.sums[e.step-1] == before
}

type journal struct{ table }

func journalFor(e engine, history table) journal {
	const suffix, longestName = "_slipway", 63
	name := history.name
	if len(name+suffix) > longestName {
		name = shortHash([]byte(name))
	}
	return journal{history.sibling(e, name+suffix)}
}

func (j journal) create(ctx context.Context, e engine) error {
	return exec(ctx, e, "CREATE TABLE "+j.quoted+" "+journalColumns)
}

func (j journal) drop(ctx context.Context, e engine) error {
	return exec(ctx, e, "DROP TABLE "+j.quoted)
}

func (j journal) read(ctx context.Context, e engine) (*journalEntry, error) {
	var row journalEntry
	err := e.QueryRowContext(ctx, "SELECT version, previous, step, state, checksum, evidence FROM "+j.quoted).
		Scan(&row.version, &row.previous, &row.step, &row.state, &row.checksum, &row.evidence)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	}
	return &row, err
}

func (j journal) write(ctx context.Context, e engine, row journalEntry) error {
	if err := j.clear(ctx, e); err != nil {
		return err
	}
	return exec(ctx, e, fmt.Sprintf(
		"INSERT INTO %s (version, previous, step, state, checksum, evidence) VALUES (%d, %d, %d, '%s', '%s', '%s')",
		j.quoted, row.version, row.previous, row.step, row.state, row.checksum, row.evidence))
}

func (j journal) clear(ctx context.Context, e engine) error {
	return exec(ctx, e, "DELETE FROM "+j.quoted+e.server().onlyRow())
}

// mark is the statement that changes the step's state.
func (j journal) mark(state string) string {
	return "UPDATE " + j.quoted + " SET state = '" + state + "'"
}
