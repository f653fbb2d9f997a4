package history

import (
	"cmp"
	"context"
	"fmt"
	"hash/crc32"
	"strings"

	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/migrate/internal/engine"
	"github.com/slipway-k8s/slipway/migrate/internal/script"
)

type golangMigrate struct{}

func (golangMigrate) Name() script.Format { return script.GolangMigrate }
func (golangMigrate) NewestOnly() bool    { return true }

func (golangMigrate) Owns(file File) bool { return file.Kind == Up }

func (golangMigrate) tableName(setting string, _ engine.Server) string {
	return cmp.Or(setting, "schema_migrations")
}

func (golangMigrate) hasColumns(columns []string) bool { return hasAll(columns, "version", "dirty") }

func (golangMigrate) lockKeys(s engine.Server, t engine.Table) []int64 {
	key := func(parts ...string) int64 {
		return int64(crc32.ChecksumIEEE([]byte(strings.Join(parts, "\x00"))) * 1486364155)
	}
	if s.Dialect != script.Postgres {
		return []int64{key(t.Schema + ":" + t.Name)}
	}
	// Opened by URL, as by its CLI, golang-migrate keeps the slash before the database's name.
	return []int64{key(t.Schema, t.Name, s.Database), key(t.Schema, t.Name, "/"+s.Database)}
}

func (golangMigrate) read(ctx context.Context, s engine.Session, t engine.Table) (History, error) {
	h, rows := History{Ready: true}, 0
	var version int64
	err := s.Each(ctx, "SELECT version, dirty FROM "+t.Quoted, nil, func() { rows++ }, &version, &h.Dirty)
	if rows > 1 {
		return History{}, problem.Refused("", "%s has several rows, and golang-migrate keeps one", t).
			Fix("keep only the row of the version that the schema has")
	}
	if rows == 1 && version != NoVersion {
		h.Versions = []int64{version}
	}
	return h, err
}

func (golangMigrate) initialize(ctx context.Context, s engine.Session, t engine.Table, _ bool) error {
	return s.Exec(ctx, "CREATE TABLE "+t.Quoted+" (version bigint NOT NULL PRIMARY KEY, dirty boolean NOT NULL)")
}

func (f golangMigrate) record(s engine.Server, t engine.Table, file File, newest int64) string {
	return f.set(s, t, max(file.Version, newest), false)
}

func (golangMigrate) set(s engine.Server, t engine.Table, version int64, dirty bool) string {
	text := "DELETE FROM " + t.Quoted + s.OnlyRow()
	if version != NoVersion {
		text += fmt.Sprintf("; INSERT INTO %s (version, dirty) VALUES (%d, %t)", t.Quoted, version, dirty)
	}
	return text
}
