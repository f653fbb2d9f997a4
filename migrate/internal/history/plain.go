package history

import (
	"cmp"
	"context"

	"github.com/slipway-k8s/slipway/migrate/internal/engine"
	"github.com/slipway-k8s/slipway/migrate/internal/script"
)

const plainTable = "slipway_migrations"

// plain is no tool's format. Its table of checksums is its history, so the Store does all the writing.
type plain struct{}

func (plain) Name() script.Format { return script.Plain }
func (plain) NewestOnly() bool    { return false }

func (plain) Owns(file File) bool { return file.HasSQL() }

func (plain) tableName(setting string, _ engine.Server) string { return cmp.Or(setting, plainTable) }

func (plain) hasColumns(columns []string) bool {
	return hasAll(columns, "version", "name", "checksum", "origin", "recorded_at", "duration_ms")
}

func (plain) lockKeys(engine.Server, engine.Table) []int64 { return nil }

func (plain) read(ctx context.Context, s engine.Session, t engine.Table) (History, error) {
	return readVersions(ctx, s, t)
}

func (plain) initialize(ctx context.Context, s engine.Session, t engine.Table, _ bool) error {
	return createChecksums(ctx, s, t)
}

func (plain) record(engine.Server, engine.Table, File, int64) string { return "" }
