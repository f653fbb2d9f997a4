package databases

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway-k8s/slipway/bootstrap/internal/keys"
	"github.com/slipway-k8s/slipway/bootstrap/internal/rollout"
	"github.com/slipway-k8s/slipway/bootstrap/internal/secrets"
	"github.com/slipway-k8s/slipway/bootstrap/internal/step"
	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/report"
	"github.com/slipway-k8s/slipway/migrate"
)

// files applies one database's SQL files.
type files struct {
	author
	env    step.Env
	hold   rollout.Hold
	db     config.Database
	source *migrate.Source

	// pending are all that the database lacked. isNoted says that the book has some of them,
	// and offlineWork is a digest of those for which the pods were stopped.
	pending     []migrate.File
	isNoted     bool
	offlineWork string
}

func newFiles(env step.Env, hold rollout.Hold, db config.Database, source *migrate.Source) *files {
	return &files{author: author{db.Name, hold.Key(), env.RunID}, env: env, hold: hold, db: db, source: source}
}

// apply runs the files that choose picks, and tells the book how far they came.
func (s *files) apply(ctx context.Context, choose func(context.Context, migrate.Pending) (int, error)) (migrate.Result, error) {
	database := connect(s.env, s.db)
	database.Choose = choose
	result, failure := database.Migrate(ctx, s.source)
	if !s.isNoted {
		return result, failure
	}
	err := s.hold.Conclude(ctx, s.env, s.offlineWork, failure, func(book *keys.Book) { s.concludeFiles(book, result, failure) })
	return result, cmp.Or(failure, err)
}

// choose decides how many of the pending files run before the rollout, and does what must come before them.
func (s *files) choose(ctx context.Context, p migrate.Pending) (int, error) {
	if len(p.Files) > 0 {
		s.env.Begin(ctx)
	}
	s.pending = append(s.pending, p.Files...)
	n, err := s.howMany(ctx, p)
	if err != nil {
		return 0, err
	}
	chosen := p.Files[:n]
	offline := slices.IndexFunc(chosen, func(f migrate.File) bool { return f.Offline && !p.New })
	if offline >= 0 {
		if err := s.hold.CheckStoppable(ctx, s.env, s.db.Name, chosen[offline].Name); err != nil {
			return 0, err
		}
	}
	if err := s.note(ctx, p, chosen, offline >= 0); err != nil {
		return 0, err
	}
	if expands(chosen) {
		err = rollout.Outdate(ctx, s.env, s.db.Name, rollout.Schema{ID: identify(s.db), Digest: p.DigestAfter(len(p.Files))})
	}
	if err == nil && offline >= 0 {
		err = s.hold.StopPods(ctx, s.env, s.db.Name)
	}
	return n, err
}

// note refuses a release that does not fit the database, and otherwise tells the book of the chosen files.
func (s *files) note(ctx context.Context, p migrate.Pending, chosen []migrate.File, stops bool) error {
	parts := map[string]string{"": s.key}
	for _, file := range chosen {
		if file.Offline {
			parts[file.Name] = file.Checksum
		}
	}
	work := secrets.Digest(parts)
	err := s.hold.Amend(ctx, s.env, func(book *keys.Book) error {
		s.reviewFiles(book, p)
		err := s.hold.CheckFit(s.env, book, s.db.Name, map[string]keys.Files{s.db.Name: {Newest: s.source.Newest()}})
		if stops && err == nil {
			err = s.hold.Stop(s.env, book, s.db.Name, work)
		}
		s.noteFiles(book, p, chosen)
		return err
	})
	if err == nil && stops {
		s.offlineWork = work
	}
	s.isNoted = s.isNoted || err == nil && slices.ContainsFunc(chosen, takesAway)
	return err
}

func (s *files) migrate(ctx context.Context) (Migrated, error) {
	result, err := s.apply(ctx, s.choose)
	migrated := Migrated{Schema: s.schemaOf(result), version: versionOf(result)}
	if err != nil {
		return migrated, err
	}
	s.env.Report.Note(describe(stepDatabases, s.db, result, false))
	migrated.Reread = func(ctx context.Context) (string, error) {
		now, err := connect(s.env, s.db).Plan(ctx, s.source)
		if err == nil && now.Digest != result.Digest {
			warnOfLaterSchema(s.env, s.db, fmt.Sprint("it has gone on to version ", now.From))
		}
		return now.Digest, err
	}
	if len(result.Left) > 0 {
		migrated.finish = newFiles(s.env, s.hold, s.db, s.source).finish
	}
	return migrated, nil
}

func (s *files) preview(ctx context.Context) (Migrated, error) {
	database := connect(s.env, s.db)
	database.Choose = s.choose
	result, err := database.Plan(ctx, s.source)
	switch {
	case problem.IsPending(err) && ctx.Err() == nil:
		s.env.Note(stepDatabases, objectName(s.db), report.Skipped, problem.From(err).Logged()+step.WouldWait)
		return Migrated{Schema: rollout.Schema{Unknown: true}}, nil
	case err != nil:
		return Migrated{}, err
	}
	s.env.Report.Note(describe(stepDatabases, s.db, result, true))
	if len(result.Left) > 0 && s.env.Policy.NoWait() == "" {
		s.env.Note(stepFinish, objectName(s.db), report.Migrated, "once no old pod is left: "+fileNames(result.Left))
	}
	schema := s.schemaOf(result)
	if expands(s.pending) {
		schema.Digest += " once migrated" // a restored database gets the digest that it had, and still restarts its pods
	}
	return Migrated{Schema: schema}, s.warnOfRemovals(ctx)
}

// expands is false for contracting files alone, which the schema's digest counts before they have run.
func expands(pending []migrate.File) bool {
	return slices.ContainsFunc(pending, func(f migrate.File) bool { return !f.Finish })
}

func (s *files) schemaOf(result migrate.Result) rollout.Schema {
	schema := rollout.Schema{
		Digest: result.Digest, Upgraded: result.From >= 0 && len(result.Files) > 0 && expands(s.pending),
		Versions: &rollout.Versions{Applied: result.To, Newest: s.source.Newest()},
	}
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
