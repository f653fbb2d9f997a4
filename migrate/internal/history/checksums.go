package history

import (
	"context"
	"encoding/hex"
	"fmt"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/internal/lazy"
	"github.com/slipway-k8s/slipway/migrate/internal/engine"
	"github.com/slipway-k8s/slipway/migrate/internal/script"
)

// Origin is how a file came to have a row.
type Origin string

// The origins. They are stored.
const (
	Ran Origin = "ran"
	// RanLate is a file that ran after one with a higher version.
	RanLate Origin = "late"
	// Adopted is a file that the history already had.
	Adopted  Origin = "adopted"
	Baseline Origin = "baseline"
)

// Row is what the table of checksums says of a file.
type Row struct {
	Name, Checksum string
	Origin         Origin
}

// Later releases must be able to read this table: see docs/recovery.md.
func createChecksums(ctx context.Context, s engine.Session, t engine.Table) error {
	name, moment := "text", "timestamptz"
	if s.Server().Dialect == script.MySQL {
		name, moment = "text CHARACTER SET utf8mb4", "datetime"
	}
	return s.Exec(ctx, fmt.Sprintf(`CREATE TABLE %s (
	version bigint NOT NULL PRIMARY KEY,
	name %s NOT NULL,
	checksum varchar(64) NOT NULL,
	origin varchar(16) NOT NULL,
	recorded_at %s NOT NULL,
	duration_ms bigint
)`, t.Quoted, name, moment))
}

func (s *Store) readChecksums(ctx context.Context, expected int) (map[int64]Row, error) {
	rows := make(map[int64]Row, expected)
	var version int64
	var row Row
	err := s.session.Each(ctx, "SELECT version, name, checksum, origin FROM "+s.Checksums.Quoted, nil,
		func() { rows[version] = row }, &version, &row.Name, &row.Checksum, &row.Origin)
	return rows, err
}

// MayWriteChecksums asks the server whether the user may. If not, the Store writes none from now on.
func (s *Store) MayWriteChecksums(ctx context.Context, seen Snapshot) (bool, error) {
	// A user who is to create the history can create this table too, or fails on that one.
	if !seen.HasTable || s.Checksums == s.History && len(seen.Rows) == 0 {
		return true, nil
	}
	may, err := s.session.MayWrite(ctx, s.Checksums, seen.Rows != nil)
	s.denied = s.denied || !may
	return !s.denied, err
}

// Accept returns the statement that gives a file's row another checksum.
func (s *Store) Accept(file File, checksum string) string {
	return fmt.Sprintf("UPDATE %s SET checksum = '%s' WHERE version = %d", s.Checksums.Quoted, checksum, file.Version)
}

// Adopt records the checksum of a file that the history has already. A row that is there keeps all else.
func (s *Store) Adopt(ctx context.Context, seen Snapshot, file File, checksum string) error {
	if _, hasRow := seen.Rows[file.Version]; hasRow {
		return s.session.Exec(ctx, s.Accept(file, checksum))
	}
	return s.session.Exec(ctx, s.checksumRow(seen, file, Row{Checksum: checksum, Origin: Adopted}, 0))
}

// needsNoEscape matches text that means the same in a literal, whatever the session has set.
var needsNoEscape = lazy.MustCompile(`^[\w.-]+$`)

// checksumRow returns the SQL that writes a file's row. There is one already if the tool has migrated down since.
func (s *Store) checksumRow(seen Snapshot, file File, row Row, took time.Duration) string {
	// In hex, the name is safe from whatever the file has set, such as the session's encoding. Most names need no such care.
	hexName := hex.EncodeToString([]byte(strings.ToValidUTF8(file.Name, "?")))
	name, now := "pg_catalog.convert_from(pg_catalog.decode('"+hexName+"', 'hex'), 'UTF8')", "pg_catalog.clock_timestamp()"
	if s.session.Server().Dialect == script.MySQL {
		name, now = "_utf8mb4 X'"+hexName+"'", "UTC_TIMESTAMP()"
	} else if needsNoEscape.MatchString(file.Name) {
		name = "'" + file.Name + "'"
	}
	duration := "NULL"
	if row.Origin == Ran || row.Origin == RanLate {
		duration = fmt.Sprint(took.Milliseconds())
	}
	text := fmt.Sprintf("INSERT INTO %s (version, name, checksum, origin, recorded_at, duration_ms) VALUES (%d, %s, '%s', '%s', %s, %s)",
		s.Checksums.Quoted, file.Version, name, row.Checksum, row.Origin, now, duration)
	if _, hasRow := seen.Rows[file.Version]; hasRow {
		return fmt.Sprintf("DELETE FROM %s WHERE version = %d; %s", s.Checksums.Quoted, file.Version, text)
	}
	return text
}
