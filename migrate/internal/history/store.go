package history

import (
	"context"
	"strings"
	"time"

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
	// denied means that the user may not write checksums.
	denied bool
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

// Named returns the history table's name, and its schema if that is given. The setting, if any, wins over the URL's table.
func Named(f Format, setting string, fromURL engine.Table, server engine.Server) (schema, name string) {
	if setting == "" && fromURL.Name != "" {
		return fromURL.Schema, fromURL.Name
	}
	name = f.tableName(setting, server)
	if before, after, qualified := strings.Cut(name, "."); qualified {
		return before, after
	}
	return "", name
}

// At returns the store of a history table.
func At(session engine.Session, f Format, schema, name string, checksums bool) *Store {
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
	return s
}

// Exists reports whether the history table does.
func (s *Store) Exists(ctx context.Context) (bool, error) { return s.session.Exists(ctx, s.History) }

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
	if seen.HasJournal, err = s.session.Exists(ctx, s.Journal.Table); seen.HasJournal {
		seen.Entry, err = s.readEntry(ctx)
	}
	if err != nil || s.Checksums.Name == "" {
		return seen, err
	}
	hasRows, err := s.session.Exists(ctx, s.Checksums)
	if hasRows && s.Checksums != s.History {
		hasRows, err = s.session.MayRead(ctx, s.Checksums)
		s.denied = s.denied || !hasRows
	}
	if hasRows {
		seen.Rows, err = s.readChecksums(ctx, len(seen.History.Versions))
	}
	if engine.IsDenied(err) && s.Checksums != s.History { // MySQL does not even tell whether it exists
		s.denied, err = true, nil
	}
	return seen, err
}

// Lacks reports whether Initialize has anything to do.
func (s *Store) Lacks(seen Snapshot) bool { return !seen.History.Ready || s.lacksChecksums(seen) }

func (s *Store) lacksChecksums(seen Snapshot) bool {
	return s.Checksums.Name != "" && s.Checksums != s.History && seen.Rows == nil && !s.denied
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

// Record returns the SQL that adds a file to the tool's history, whose newest version is given, and writes its row.
func (s *Store) Record(seen Snapshot, file File, newest int64, row Row, took time.Duration) string {
	text := s.format.record(s.session.Server(), s.History, file, newest)
	if s.Checksums == s.History || s.Checksums.Name != "" && !s.denied {
		text = strings.TrimPrefix(text+"; "+s.checksumRow(seen, file, row, took), "; ")
	}
	return text
}
