package bootstrap

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"

	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/report"
	"github.com/slipway-k8s/slipway/migrate"
)

const stepDatabases = "databases"

// CheckFiles parses the config's SQL files, without a database. A directory
// that is absent gets a warning, since it may exist only in the Job.
func CheckFiles(cfg *config.Config, reporter *report.Reporter) error {
	var errs []error
	for _, db := range cfg.Databases {
		engine, err := checkConnection(db, reporter)
		errs = append(errs, err)
		if db.SQL == nil {
			continue
		}
		source, err := openSource(db.SQL)
		if errors.Is(err, fs.ErrNotExist) {
			reporter.Warn(db.SQL.Path, "is not here, so its files were not checked", "")
			continue
		}
		if err == nil {
			err = source.Check(engine, reporter)
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// openSources finds what is wrong with the directories and literal URLs before anything is written.
func (r *run) openSources(context.Context) error {
	r.sources = map[string]*migrate.Source{}
	var errs []error
	for _, db := range r.cfg.Databases {
		_, err := checkConnection(db, r.report)
		if errs = append(errs, err); db.SQL != nil {
			r.sources[db.Name], err = openSource(db.SQL)
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

func openSource(sql *config.SQL) (*migrate.Source, error) {
	return migrate.Open(sql.Path, migrate.Options{
		Format: string(sql.Format), Table: sql.Table,
		AllowOutOfOrder: sql.AllowOutOfOrder, LockTimeout: sql.LockTimeout.Duration,
	})
}

// migrateSQL applies a database's pending files, and returns the schema's digest.
func (r *run) migrateSQL(ctx context.Context, db config.Database) (string, error) {
	database := r.database(db)
	apply := database.Migrate
	if r.plan {
		apply = database.Plan
	}
	result, err := apply(ctx, r.sources[db.Name])
	switch {
	case r.plan && problem.IsPending(err) && ctx.Err() == nil:
		r.tell(outcome(stepDatabases, database.Name, report.Skipped, problem.From(err).Cause.Error()+"; a run would wait for it"))
		return unknownSchema, nil
	case err != nil:
		return "", err
	case len(result.Files) == 0:
		r.tell(outcome(stepDatabases, database.Name, report.Unchanged, ""))
	default:
		r.tell(outcome(stepDatabases, database.Name, report.Migrated, describeMigration(result, r.plan)))
	}
	return result.Digest, nil
}

func describeMigration(result migrate.Result, listFiles bool) string {
	from := "empty"
	if result.From >= 0 {
		from = strconv.FormatInt(result.From, 10)
	}
	text := fmt.Sprintf("%s to %d", from, result.To)
	// With files out of order, the versions alone would hide what happened.
	if listFiles || result.From == result.To {
		text += ": " + strings.Join(result.Files, ", ")
	}
	return text
}

// withDatabase calls work once the database, if it has a connection, is up and
// Slipway's own lock is held. Losing the lock cancels work's context.
func (r *run) withDatabase(ctx context.Context, db config.Database, work func(context.Context) error) error {
	if db.Connection == nil {
		return work(ctx)
	}
	return r.database(db).WithLock(ctx, work)
}

func (r *run) database(db config.Database) migrate.Database {
	name := "database/" + db.Name
	return migrate.Database{Name: name, Report: r.report, Connection: func(ctx context.Context) (migrate.Connection, error) {
		values := valueReader{run: r, database: name, secrets: map[config.Value]*secret{}}
		return resolveConnection(db.Connection, func(v config.Value, mayBeEmpty bool) (string, error) {
			return values.read(ctx, v, mayBeEmpty)
		})
	}}
}
