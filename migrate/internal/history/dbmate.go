package history

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/migrate/internal/engine"
	"github.com/slipway-k8s/slipway/migrate/internal/script"
)

type dbmate struct{}

func (dbmate) Name() script.Format { return script.Dbmate }
func (dbmate) NewestOnly() bool    { return false }

func (dbmate) Owns(file File) bool { return file.HasSQL() }

func (dbmate) tableName(setting string, _ engine.Server) string {
	return cmp.Or(setting, "schema_migrations")
}

// golang-migrate's table has the same name.
func (dbmate) hasColumns(columns []string) bool {
	return hasAll(columns, "version") && !hasAll(columns, "dirty")
}

// dbmate takes no lock.
func (dbmate) lockKeys(engine.Server, engine.Table) []int64 { return nil }

func (dbmate) read(ctx context.Context, s engine.Session, t engine.Table) (History, error) {
	return readVersions(ctx, s, t)
}

func readVersions(ctx context.Context, s engine.Session, t engine.Table) (History, error) {
	h := History{Ready: true}
	var text string
	var refusal error
	err := s.Each(ctx, "SELECT version FROM "+t.Quoted, nil, func() {
		version, err := strconv.ParseUint(text, 10, 63)
		if err != nil {
			value := problem.Quote{Text: fmt.Sprintf("the version %q, which", text), Instead: "a version that"}
			refusal = problem.Refused("", "%s has %w is not a number", t, value).
				Fix("if another tool migrates this database, run that tool with commands in place of sql; otherwise set sql.table")
		}
		h.Versions = append(h.Versions, int64(version))
	}, &text)
	slices.Sort(h.Versions)
	h.Versions = slices.Compact(h.Versions)
	return h, cmp.Or(err, refusal)
}

func (dbmate) initialize(ctx context.Context, s engine.Session, t engine.Table, _ bool) error {
	column := "varchar"
	if s.Server().Dialect == script.MySQL {
		column = "varchar(128)"
	} else if err := s.EnsureSchema(ctx, t.Schema); err != nil { // as dbmate does
		return err
	}
	return s.Exec(ctx, "CREATE TABLE "+t.Quoted+" (version "+column+" PRIMARY KEY)")
}

// dbmate compares versions as text, so the padding is kept.
func (dbmate) record(_ engine.Server, t engine.Table, file File, _ int64) string {
	return "INSERT INTO " + t.Quoted + " (version) VALUES ('" + file.number() + "')"
}
