package databases

import (
	"errors"
	"io/fs"
	"strings"

	"github.com/slipway-k8s/slipway/bootstrap/internal/step"
	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/report"
	"github.com/slipway-k8s/slipway/migrate"
)

// Sources holds each directory of SQL files, by its database's name.
type Sources map[string]*migrate.Source

// Open finds what is wrong with the directories and literal URLs, before anything is written.
func Open(env step.Env) (Sources, error) {
	sources := Sources{}
	var errs []error
	for _, db := range env.Config.Databases {
		_, err := checkConnection(db, env.Report)
		errs = append(errs, checkOffline(env.Config, db))
		if errs = append(errs, err); db.SQL != nil {
			sources[db.Name], err = openSource(db.SQL)
			errs = append(errs, err)
		}
	}
	return sources, errors.Join(errs...)
}

// CheckFiles parses the config's SQL files, without a database. A directory
// that is absent gets a warning, since it may exist only in the Job.
func CheckFiles(cfg *config.Config, reporter *report.Reporter) error {
	var errs []error
	for _, db := range cfg.Databases {
		engine, err := checkConnection(db, reporter)
		errs = append(errs, err, checkOffline(cfg, db))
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
			if url := db.Connection.URL; url.IsSet() && (url.Literal == "" || strings.Contains(url.Literal, "x-multi-statement")) {
				err = warnIfOneByOneWouldDo(err, reporter)
			}
		}
		if err == nil && cfg.Hold == nil {
			// Only a warning, since the file may have been applied long ago.
			var marked []string
			if marked, err = source.FinishFiles(); len(marked) > 0 {
				reporter.Warn(objectName(db), marked[len(marked)-1]+" has the line -- slipway:finish, which needs a hold", needsHoldHint)
			}
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// warnIfOneByOneWouldDo is for a URL that may have golang-migrate's x-multi-statement.
func warnIfOneByOneWouldDo(err error, reporter *report.Reporter) error {
	var errs []error
	for _, p := range problem.All(err) {
		if errors.Is(p, migrate.ErrNeedsOneByOne) {
			reporter.Warn(p.Object, p.Cause.Error(), p.Hint)
		} else {
			errs = append(errs, p)
		}
	}
	return errors.Join(errs...)
}

// checkOffline is no check of the config itself, since inject adds the hold to one that lacks it.
func checkOffline(cfg *config.Config, db config.Database) error {
	if db.Commands == nil || !db.Commands.Offline || cfg.Hold != nil {
		return nil
	}
	return problem.Invalid(objectName(db), "commands.offline needs a hold, which keeps the stopped pods from starting again").
		Fix("add hold to the config, or remove offline")
}

func openSource(sql *config.SQL) (*migrate.Source, error) {
	return migrate.Open(sql.Path, migrate.Options{
		Format: string(sql.Format), Table: sql.Table,
		AllowOutOfOrder: sql.AllowOutOfOrder, LockTimeout: sql.LockTimeout.Duration,
		Baseline: sql.Baseline, NoChecksums: !sql.Checksums,
	})
}
