package migrate

import (
	"cmp"
	"context"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/pressly/goose/v3/database"

	"github.com/slipway-k8s/slipway/internal/problem"
)

type golangMigrateFormat struct{}

func (golangMigrateFormat) name() string { return "golang-migrate" }

// A down file with no up file is a version too: one that does nothing.
func (golangMigrateFormat) owns(file migration) bool {
	return file.kind == upFile || file.kind == downFile
}

var downSection = pattern(`(?im)^--\s*(\+goose down|\+migrate down|migrate:down)\b`)

// The file is one query, and the server makes one transaction of a query.
func (golangMigrateFormat) parse(text string, _ *gooseParser) ([]query, bool, error) {
	if downSection().MatchString(text) {
		return nil, false, problem.Invalid("", "is named for golang-migrate, which would run its down section too").
			Fix("move that section to a *.down.sql file, or set sql.format")
	}
	return []query{{text: text, line: 1}}, false, nil
}

func (golangMigrateFormat) pending(files []migration, h history, _ bool) ([]migration, error) {
	next, known := slices.BinarySearchFunc(files, h.newest(), func(file migration, version int64) int {
		return cmp.Compare(file.version, version)
	})
	if known {
		return files[next+1:], nil
	}
	if h.newest() != noVersion && next < len(files) {
		return nil, problem.Refused("", "is at version %d, which no file has, so it is not known whether %s follows from it", h.newest(), files[next].name).
			Fix("check that this is the right database; if so, restore the file of version %d, or add an empty one", h.newest())
	}
	return files[next:], nil
}

func (golangMigrateFormat) remembered(versions []int64) []int64 {
	return versions[max(len(versions)-1, 0):]
}

func (golangMigrateFormat) tableName(setting string, _ server) string {
	return cmp.Or(setting, "schema_migrations")
}

func (golangMigrateFormat) columns() []string { return []string{"version", "dirty"} }

func (golangMigrateFormat) lockKeys(s server, t table) []int64 {
	key := func(parts ...string) int64 {
		return int64(crc32.ChecksumIEEE([]byte(strings.Join(parts, "\x00"))) * 1486364155)
	}
	if s.dialect != database.DialectPostgres {
		return []int64{key(t.schema + ":" + t.name)}
	}
	// Opened by URL, as by its CLI, golang-migrate keeps the slash before the database's name.
	return []int64{key(t.schema, t.name, s.database), key(t.schema, t.name, "/"+s.database)}
}

func (golangMigrateFormat) awaitLease(context.Context, engine, table) error { return nil }

func (golangMigrateFormat) read(ctx context.Context, e engine, t table) (history, error) {
	rows, err := e.QueryContext(ctx, "SELECT version, dirty FROM "+t.quoted)
	if err != nil {
		return history{}, err
	}
	defer rows.Close()
	h := history{ready: true}
	for count := 0; rows.Next(); count++ {
		if count > 0 {
			return history{}, problem.Refused("", "%s has several rows, and golang-migrate keeps one", t).
				Fix("keep only the row of the version that the schema has")
		}
		var version int64
		if err := rows.Scan(&version, &h.dirty); err != nil {
			return history{}, err
		}
		if version != noVersion {
			h.versions = []int64{version}
		}
	}
	return h, rows.Err()
}

func (golangMigrateFormat) initialize(ctx context.Context, e engine, t table, _ bool) error {
	return exec(ctx, e, "CREATE TABLE "+t.quoted+" (version bigint NOT NULL PRIMARY KEY, dirty boolean NOT NULL)")
}

func (f golangMigrateFormat) record(ctx context.Context, e engine, t table, version int64) error {
	return f.set(ctx, e, t, version, false)
}

func (f golangMigrateFormat) flag(ctx context.Context, e engine, t table, version int64) error {
	return f.set(ctx, e, t, version, true)
}

func (f golangMigrateFormat) unflag(ctx context.Context, e engine, t table, previous int64) error {
	return f.set(ctx, e, t, previous, false)
}

func (golangMigrateFormat) flags() bool { return true }

func (golangMigrateFormat) set(ctx context.Context, e engine, t table, version int64, dirty bool) error {
	text := "DELETE FROM " + t.quoted + e.server().onlyRow()
	if version != noVersion {
		text += fmt.Sprintf("; INSERT INTO %s (version, dirty) VALUES (%d, %t)", t.quoted, version, dirty)
	}
	return exec(ctx, e, text)
}
