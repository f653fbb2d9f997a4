package databases

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway-k8s/slipway/bootstrap/internal/rollout"
	"github.com/slipway-k8s/slipway/bootstrap/internal/step"
	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/report"
	"github.com/slipway-k8s/slipway/migrate"
)

func migrateSQL(ctx context.Context, env step.Env, hold rollout.Hold, db config.Database, source *migrate.Source) (Migrated, error) {
	database := connect(env, db)
	var pending []migrate.File
	database.Choose = func(ctx context.Context, p migrate.Pending) (int, error) {
		if len(p.Files) > 0 {
			env.Begin(ctx)
		}
		pending = append(pending, p.Files...)
		return choose(ctx, env, hold, db, p.From, p.Files)
	}
	result, err := database.Migrate(ctx, source)
	migrated := Migrated{Schema: schemaOf(result, pending), version: versionOf(result)}
	if err != nil {
		return migrated, err
	}
	env.Report.Note(describe(stepDatabases, db, result, false))
	migrated.Reread = func(ctx context.Context) (string, error) {
		now, err := connect(env, db).Plan(ctx, source)
		if err == nil && now.Digest != result.Digest {
			warnOfLaterSchema(env, db, fmt.Sprint("it has gone on to version ", now.From))
		}
		return now.Digest, err
	}
	if len(result.Left) > 0 {
		migrated.finish = func(ctx context.Context) (string, error) { return finishSQL(ctx, env, hold, db, source) }
	}
	return migrated, nil
}

func previewSQL(ctx context.Context, env step.Env, hold rollout.Hold, db config.Database, source *migrate.Source) (Migrated, error) {
	database := connect(env, db)
	var pending []migrate.File
	database.Choose = func(ctx context.Context, p migrate.Pending) (int, error) {
		pending = p.Files
		return choose(ctx, env, hold, db, p.From, p.Files)
	}
	result, err := database.Plan(ctx, source)
	switch {
	case problem.IsPending(err) && ctx.Err() == nil:
		env.Note(stepDatabases, objectName(db), report.Skipped, problem.From(err).Logged()+step.WouldWait)
		return Migrated{Schema: rollout.Schema{Unknown: true}}, nil
	case err != nil:
		return Migrated{}, err
	}
	env.Report.Note(describe(stepDatabases, db, result, true))
	if len(result.Left) > 0 && env.Policy.NoWait() == "" {
		env.Note(stepFinish, objectName(db), report.Migrated, "once no old pod is left: "+fileNames(result.Left))
	}
	return Migrated{Schema: schemaOf(result, pending)}, warnOfRemovals(ctx, env, db, pending)
}

func schemaOf(result migrate.Result, pending []migrate.File) rollout.Schema {
	// Contracting files alone are no upgrade: the label had counted them already.
	expands := slices.ContainsFunc(pending, func(f migrate.File) bool { return !f.Finish })
	schema := rollout.Schema{Digest: result.Digest, Upgraded: result.From >= 0 && len(result.Files) > 0 && expands}
	for _, file := range result.Left {
		schema.Left = append(schema.Left, file.Version)
	}
	return schema
}

// versionOf is empty if the history was not read, or has no version.
func versionOf(result migrate.Result) string {
	if result.Digest == "" || result.To < 0 {
		return ""
	}
	return strconv.FormatInt(result.To, 10)
}

func fileNames(files []migrate.File) string {
	var names []string
	for _, file := range files {
		names = append(names, file.Name)
	}
	return strings.Join(names, ", ")
}

// describe words what a migration did, or would do.
func describe(stepName string, db config.Database, result migrate.Result, listFiles bool) report.Outcome {
	line := report.Outcome{Step: stepName, Object: objectName(db), Action: report.Unchanged}
	var parts []string
	if n := len(result.Adopted); n > 0 {
		line.Action, parts = report.Updated, append(parts, "recorded the checksums of "+step.Count(n, "applied file"))
	}
	if n := len(result.Baselined); n > 0 {
		line.Action = report.Migrated
		parts = append(parts, fmt.Sprintf("baseline: %s up to %s recorded without running", step.Count(n, "file"), result.Baselined[n-1]))
	}
	if len(result.Files) > 0 {
		line.Action, parts = report.Migrated, append(parts, describeFiles(result, listFiles))
	}
	if len(result.Left) > 0 {
		parts = append(parts, "left until no old pod runs: "+fileNames(result.Left))
	}
	line.Reason = strings.Join(parts, "; ")
	return line
}

func describeFiles(result migrate.Result, listFiles bool) string {
	text := fmt.Sprintf("%d to %d", result.From, result.To)
	switch {
	case len(result.Baselined) > 0:
		text = fmt.Sprintf("then to %d", result.To)
	case result.From < 0:
		text = fmt.Sprintf("empty to %d", result.To)
	}
	// With files out of order, the versions alone would hide what happened.
	if listFiles || result.From == result.To {
		text += ": " + strings.Join(result.Files, ", ")
	}
	return text
}
