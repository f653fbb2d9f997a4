// Package databases migrates the databases, by SQL files or by the application's own commands.
package databases

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/bootstrap/internal/rollout"
	"github.com/slipway-k8s/slipway/bootstrap/internal/secrets"
	"github.com/slipway-k8s/slipway/bootstrap/internal/step"
	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/report"
	"github.com/slipway-k8s/slipway/internal/retry"
)

const (
	stepDatabases = "databases"
	stepFinish    = "finish"
)

// Migrated is the state in which a database was left.
type Migrated struct {
	rollout.Schema
	// version is for the report. It is empty if it is not known.
	version string
	// finish does what must wait until no old pod is left, and returns any new version. It is nil if nothing does.
	finish func(context.Context) (version string, err error)
}

// Result holds each database by its name.
type Result map[string]Migrated

// Schemas returns what decides on restarts.
func (r Result) Schemas() map[string]rollout.Schema {
	schemas := map[string]rollout.Schema{}
	for name, migrated := range r {
		schemas[name] = migrated.Schema
	}
	return schemas
}

// Versions holds those that are known.
func (r Result) Versions() map[string]string {
	versions := map[string]string{}
	for name, migrated := range r {
		if migrated.version != "" {
			versions[name] = migrated.version
		}
	}
	return versions
}

// Unread names the databases that a plan could not read.
func (r Result) Unread() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(r)), func(name string) bool { return !r[name].Unknown })
}

// Unfinished reports whether some work waits for the old pods to go.
func (r Result) Unfinished() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(r)), func(m Migrated) bool { return m.finish != nil })
}

// Migrate brings each database up to date, in order. After a failure it returns those before it too.
func Migrate(ctx context.Context, env step.Env, sources Sources, hold rollout.Hold) (Result, error) {
	return eachDatabase(ctx, env, hold, func(db config.Database) (Migrated, error) {
		if db.SQL != nil {
			return newFiles(env, hold, db, sources[db.Name]).migrate(ctx)
		}
		return migrateByCommands(ctx, env, hold, db)
	})
}

// Preview reports what Migrate would do. It runs no statement and no command.
func Preview(ctx context.Context, env step.Env, sources Sources, hold rollout.Hold) (Result, error) {
	return eachDatabase(ctx, env, hold, func(db config.Database) (Migrated, error) {
		if db.SQL != nil {
			return newFiles(env, hold, db, sources[db.Name]).preview(ctx)
		}
		return previewCommands(ctx, env, db)
	})
}

func eachDatabase(ctx context.Context, env step.Env, hold rollout.Hold, do func(config.Database) (Migrated, error)) (Result, error) {
	result := Result{}
	for _, db := range env.Config.Databases {
		if err := retry.Stopped(ctx); err != nil {
			return result, err
		}
		if workload := hold.Recreated(db.Name); workload != "" && env.Policy.BeforeWorkloads() {
			env.Note(stepDatabases, objectName(db), report.Skipped, workload+" has the strategy Recreate, so sync migrates once its old pods are gone (prepare mode)")
			continue
		}
		if db.Commands != nil && db.Commands.Offline && env.Policy.BeforeWorkloads() {
			env.Note(stepDatabases, objectName(db), report.Skipped, "its commands are offline, so sync runs them (prepare mode)")
			continue
		}
		migrated, err := do(db)
		migrated.ID = identify(db)
		if result[db.Name] = migrated; err != nil {
			return result, err
		}
	}
	return result, nil
}

// Finish does the work that old pods could not bear, once they are gone.
func Finish(ctx context.Context, env step.Env, before Result) (Result, error) {
	after := maps.Clone(before)
	for _, db := range env.Config.Databases {
		switch migrated, why := before[db.Name], env.Policy.NoWait(); {
		case migrated.finish == nil:
		case why != "":
			env.Note(stepFinish, objectName(db), report.Skipped, "finish is left to a later run ("+why+")")
		default:
			version, err := migrated.finish(ctx)
			migrated.version = cmp.Or(version, migrated.version)
			if after[db.Name] = migrated; err != nil {
				return after, err
			}
		}
	}
	return after, nil
}

// warnOfLaterSchema does not end the run: a task or another service may have migrated, and then no other run will follow.
func warnOfLaterSchema(env step.Env, db config.Database, change string) {
	env.Report.Warn(objectName(db), change+" since this run migrated it, so this run stands down from its own schema label and uses the newer one", "")
}

// identify goes by where the database's state is kept. The result is stored on workloads.
func identify(db config.Database) string {
	place := map[string]string{}
	if db.SQL == nil {
		place["record"] = recordRef(db).Name
	} else {
		place["table"] = db.SQL.Table
		for field, v := range map[string]config.Value{"url": db.Connection.URL, "host": db.Connection.Host, "database": db.Connection.Database} {
			place[field] = strings.Join([]string{v.Literal, v.Namespace, v.Secret, v.Key, v.File, v.Env}, "/")
		}
	}
	return objectName(db) + "/" + secrets.Digest(place)[:8]
}

func objectName(db config.Database) string { return "database/" + db.Name }
