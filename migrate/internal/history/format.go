// Package history knows how each migration tool names its files and records them,
// and keeps Slipway's own tables beside that record: the journal and the checksums.
package history

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway-k8s/slipway/migrate/internal/engine"
	"github.com/slipway-k8s/slipway/migrate/internal/script"
)

// NoVersion is the version of a database that has had no migration. Zero is a valid version.
const NoVersion = -1

// Format is a migration tool's way with files and history.
type Format interface {
	Name() script.Format
	// Owns reports whether the tool takes the file for a version.
	Owns(file File) bool
	// NewestOnly reports whether the history is one version, with a flag for one that is partly applied.
	NewestOnly() bool

	// tableName is the history table that the tool makes of the user's setting, which may be empty.
	tableName(setting string, s engine.Server) string
	// hasColumns reports whether a table with these columns is the tool's.
	hasColumns(columns []string) bool
	lockKeys(s engine.Server, t engine.Table) []int64

	read(ctx context.Context, s engine.Session, t engine.Table) (History, error)
	// initialize makes a history that is not ready so. It may have been cut short before.
	initialize(ctx context.Context, s engine.Session, t engine.Table, exists bool) error
	// record returns the SQL that adds a file to a history whose newest version is given.
	record(s engine.Server, t engine.Table, file File, newest int64) string
}

// Formats holds each format by its name.
var Formats = map[script.Format]Format{
	script.Goose: goose{}, script.GolangMigrate: golangMigrate{}, script.Dbmate: dbmate{}, script.Plain: plain{},
}

// History is what a history table says.
type History struct {
	// Ready means that the table is there, and can take a version.
	Ready bool
	// Versions ascend.
	Versions []int64
	// Dirty means that the newest is partly applied.
	Dirty bool
}

// Newest returns the last of some ascending versions, or NoVersion.
func Newest(versions []int64) int64 {
	if len(versions) == 0 {
		return NoVersion
	}
	return versions[len(versions)-1]
}

// Digest stands for some ascending versions. It ends up in pod templates, so
// a change to it would restart every user's workloads.
func Digest(versions []int64) string {
	var text []byte
	for _, version := range versions {
		text = append(strconv.AppendInt(text, version, 10), '\n')
	}
	return script.ShortHash(string(text))
}

func hasAll(columns []string, wanted ...string) bool {
	return !slices.ContainsFunc(wanted, func(column string) bool { return !slices.Contains(columns, column) })
}

// toolTables are where migration tools keep their histories and locks, by default.
var toolTables = map[string]string{
	"goose_db_version": "goose", gooseLeaseTable: "goose", plainTable: "Slipway's plain format",
	"schema_migrations": "golang-migrate, dbmate or Rails", "ar_internal_metadata": "Rails",
	"flyway_schema_history": "Flyway", "databasechangelog": "Liquibase", "databasechangeloglock": "Liquibase",
	"atlas_schema_revisions": "Atlas", "django_migrations": "Django", "alembic_version": "Alembic",
	"_prisma_migrations": "Prisma", "gorp_migrations": "sql-migrate", "schema_version": "tern or Flyway",
	"knex_migrations": "Knex", "knex_migrations_lock": "Knex", "__efmigrationshistory": "Entity Framework",
	"_sqlx_migrations": "SQLx", "__diesel_schema_migrations": "Diesel", "sequelizemeta": "Sequelize",
	"__drizzle_migrations": "Drizzle", "pgmigrations": "node-pg-migrate", "kysely_migration": "Kysely", "kysely_migration_lock": "Kysely",
	"seaql_migrations": "SeaORM", "refinery_schema_history": "refinery", "doctrine_migration_versions": "Doctrine",
}

// ToolOf names the tool that a table of this name belongs to, if any.
func ToolOf(table string) string { return toolTables[strings.ToLower(table)] }

// The suffixes of the tables that Slipway keeps beside a history.
const journalSuffix, checksumsSuffix = "_slipway", "_slipway_files"

// IsSlipways reports whether a table of this name is a journal or holds checksums.
func IsSlipways(table string) bool {
	return strings.HasSuffix(table, journalSuffix) || strings.HasSuffix(table, checksumsSuffix)
}
