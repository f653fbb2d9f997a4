package history

import (
	"context"
	"fmt"
	"strings"

	"github.com/slipway-k8s/slipway/migrate/internal/engine"
	"github.com/slipway-k8s/slipway/migrate/internal/script"
)

// Journal says how far a file has come that is more than one transaction.
// It lies beside the history table, has at most one row, and is dropped once no
// file is part-way. Later releases must be able to read it: see docs/recovery.md.
type Journal struct{ engine.Table }

const journalColumns = `(
	version bigint NOT NULL PRIMARY KEY,
	previous bigint NOT NULL,
	step integer NOT NULL,
	state varchar(16) NOT NULL,
	checksum varchar(80) NOT NULL,
	evidence text NOT NULL
)`

// State is that of a step. A person settles a doubt by changing running to one of the others.
type State string

// The states. They are stored.
const (
	Todo    State = "todo"
	Running State = "running"
	Done    State = "done"
)

// Entry is the journal's row.
type Entry struct {
	Version  int64
	Previous int64 // the newest version before the file began
	Step     int   // from 1; all before it are applied
	State    State
	Checksum string // of the steps before this one, a colon, and of those with this one
	Evidence string // what the engine saw just before a running step; digits, hex and commas
}

// NewEntry says that a file has reached step i, counted from 0.
func NewEntry(version, previous int64, s *script.Script, i int, state State) Entry {
	return Entry{Version: version, Previous: previous, Step: i + 1, State: state, Checksum: s.Sums[i] + ":" + s.Sums[i+1]}
}

// Matches reports whether the file still says what was, or may have been, applied.
func (e Entry) Matches(s *script.Script) bool {
	before, through, _ := strings.Cut(e.Checksum, ":")
	if e.State != Todo {
		return e.Step >= 1 && e.Step < len(s.Sums) && s.Sums[e.Step] == through
	}
	return e.Step >= 1 && e.Step <= len(s.Sums) && s.Sums[e.Step-1] == before
}

// Mark returns the statement that changes the step's state.
func (j Journal) Mark(state State) string {
	return fmt.Sprintf("UPDATE %s SET state = '%s'", j.Quoted, state)
}

// CreateJournal makes the journal's table.
func (s *Store) CreateJournal(ctx context.Context) error {
	return s.session.Exec(ctx, "CREATE TABLE "+s.Journal.Quoted+" "+journalColumns)
}

// DropJournal drops it.
func (s *Store) DropJournal(ctx context.Context) error {
	return s.session.Exec(ctx, "DROP TABLE "+s.Journal.Quoted)
}

func (s *Store) readEntry(ctx context.Context) (entry *Entry, err error) {
	var e Entry
	err = s.session.Each(ctx, "SELECT version, previous, step, state, checksum, evidence FROM "+s.Journal.Quoted, nil,
		func() { entry = &e }, &e.Version, &e.Previous, &e.Step, &e.State, &e.Checksum, &e.Evidence)
	return entry, err
}

// WriteEntry replaces the journal's row. It marks golang-migrate's history dirty, so that the tool does not run half a file again.
func (s *Store) WriteEntry(ctx context.Context, e Entry) error {
	if err := s.setDirty(ctx, e.Version, true); err != nil {
		return err
	}
	return s.session.Exec(ctx, fmt.Sprintf(
		"%s; INSERT INTO %s (version, previous, step, state, checksum, evidence) VALUES (%d, %d, %d, '%s', '%s', '%s')",
		s.clearing(), s.Journal.Quoted, e.Version, e.Previous, e.Step, e.State, e.Checksum, e.Evidence))
}

// WithdrawEntry undoes WriteEntry for a file of which nothing is applied.
func (s *Store) WithdrawEntry(ctx context.Context, previous int64) error {
	if err := s.setDirty(ctx, previous, false); err != nil {
		return err
	}
	return s.ClearEntry(ctx)
}

// ClearEntry deletes the journal's row.
func (s *Store) ClearEntry(ctx context.Context) error { return s.session.Exec(ctx, s.clearing()) }

func (s *Store) clearing() string {
	return "DELETE FROM " + s.Journal.Quoted + s.session.Server().OnlyRow()
}

func (s *Store) setDirty(ctx context.Context, version int64, dirty bool) error {
	if f, hasFlag := s.format.(golangMigrate); hasFlag {
		return s.session.Exec(ctx, f.set(s.session.Server(), s.History, version, dirty))
	}
	return nil
}
