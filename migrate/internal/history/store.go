package history

import (
	"context"
	"strings"

	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/migrate/internal/engine"
	"github.com/slipway-k8s/slipway/migrate/internal/script"
)

// Store reads and writes the tables of one history on one session. Transactions are its caller's.
type Store struct {
	History engine.Table
	Journal Journal
	// Checksums has no name unless they are kept.
	Checksums engine.Table

	format  Format
	session engine.Session
}

// Snapshot is all that a database says about its migrations.
type Snapshot struct {
	History    History
	HasTable   bool
	HasJournal bool
	Entry      *Entry
	// Rows is nil if there is no table of checksums, or they are not kept.
	Rows map[int64]Row
}

// Locate fixes the tables' schema before any file can change the search path. The setting, if any, wins over the URL's table.
func Locate(ctx context.Context, session engine.Session, f Format, setting string, fromURL engine.Table, checksums bool) (_ *Store, err error) {
	schema, name := fromURL.Schema, fromURL.Name
	if setting != "" || name == "" {
		schema, name = "", f.tableName(setting, session.Server())
		if before, after, qualified := strings.Cut(name, "."); qualified {
			schema, name = before, after
		}
	}
	if schema == "" {
		if schema, err = session.SchemaOf(ctx, name); err != nil {
			return nil, err
		}
	}
	beside := func(suffix string) engine.Table {
		const longestName = 63
		if len(name+suffix) > longestName {
			return session.Table(schema, script.ShortHash(name)+suffix)
		}
		return session.Table(schema, name+suffix)
	}
	s := &Store{History: session.Table(schema, name), Journal: Journal{beside(journalSuffix)}, format: f, session: session}
	if f.Name() == script.Plain {
		s.Checksums = s.History
	} else if checksums {
		s.Checksums = beside(checksumsSuffix)
	}
	return s, nil
}

// LockKeys returns Slipway's own key, and then the tool's.
func (s *Store) LockKeys() []int64 {
	server := s.session.Server()
	return append([]int64{server.OwnKey()}, s.format.lockKeys(server, s.History)...)
}

// CheckLease is pending while the tool holds a lock that lives in a table.
func (s *Store) CheckLease(ctx context.Context) error {
	if f, hasLease := s.format.(goose); hasLease {
		return f.checkLease(ctx, s.session, s.History)
	}
	return nil
}

// Read takes a snapshot.
func (s *Store) Read(ctx context.Context) (seen Snapshot, err error) {
	columns, err := s.session.Columns(ctx, s.History)
	if err != nil {
		return seen, err
	}
	if seen.HasTable = len(columns) > 0; seen.HasTable {
		if !s.format.hasColumns(columns) {
			return seen, problem.Refused("", "%s has the columns %s, so it is not %s's history table", s.History, strings.Join(columns, ", "), s.format.Name()).
				Fix("if another tool migrates this database, run that tool with commands in place of sql; otherwise set sql.table")
		}
		if seen.History, err = s.format.read(ctx, s.session, s.History); err != nil {
			return seen, err
		}
	}
	if seen.HasJournal, err = s.exists(ctx, s.Journal.Table); seen.HasJournal {
		seen.Entry, err = s.readEntry(ctx)
	}
	if err != nil || s.Checksums.Name == "" {
		return seen, err
	}
	hasRows, err := s.exists(ctx, s.Checksums)
	if hasRows {
		seen.Rows, err = s.readChecksums(ctx)
	}
	return seen, err
}

func (s *Store) exists(ctx context.Context, t engine.Table) (bool, error) {
	columns, err := s.session.Columns(ctx, t)
	return len(columns) > 0, err
}

// Lacks reports whether Initialize has anything to do.
func (s *Store) Lacks(seen Snapshot) bool { return !seen.History.Ready || s.lacksChecksums(seen) }

func (s *Store) lacksChecksums(seen Snapshot) bool {
	return s.Checksums.Name != "" && s.Checksums != s.History && seen.Rows == nil
}

// Initialize makes the tables that a snapshot lacks, but for the journal.
func (s *Store) Initialize(ctx context.Context, seen Snapshot) error {
	if !seen.History.Ready {
		if err := s.format.initialize(ctx, s.session, s.History, seen.HasTable); err != nil {
			return err
		}
	}
	if s.lacksChecksums(seen) {
		return createChecksums(ctx, s.session, s.Checksums)
	}
	return nil
}

// Record adds a file to the tool's history, whose newest version is given.
func (s *Store) Record(ctx context.Context, file File, newest int64) error {
	return s.format.record(ctx, s.session, s.History, file, newest)
}
