package migrate

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/slipway-k8s/slipway/migrate/internal/history"
	"github.com/slipway-k8s/slipway/migrate/internal/script"
)

// work is an agenda that has been checked against the files' text and the database's tables.
type work struct {
	agenda
	// isNew means that the database has neither tables nor a history.
	isNew bool
	// adopt is the applied files whose checksums are to be written.
	adopt []history.File
	// The pending files are split between these.
	apply []history.File
	left  []File
}

// tablesFunc reads the catalog when it is first needed, which it is not in most runs.
type tablesFunc func() (inventory, error)

// survey looks at the database and the files, and finds all that can be found wrong before anything is written.
func (x *executor) survey(ctx context.Context) (w work, err error) {
	if x.seen, err = x.read(ctx); err != nil {
		return w, err
	}
	tables := sync.OnceValues(func() (inventory, error) {
		defer x.noteIfSlow(slowAfter, slowHistory())()
		all, err := x.session.Tables(ctx)
		return newInventory(all, x.session.Server().SearchPath, x.store.History), err
	})
	w.agenda, err = x.source.decide(x.seen, nil)
	if !w.hasHistory() { // a baseline may settle what was just refused
		w.agenda, w.isNew, err = x.firstContact(ctx, tables)
	}
	x.noteProgress(w.agenda)
	if err != nil {
		return w, err
	}
	x.version = w.newest()
	x.warnIfBaselineIsLate(w.agenda)
	err = x.readingFiles(ctx, func(ctx context.Context) (err error) {
		if w.adopt, err = x.verifyChecksums(ctx, w.agenda); err != nil {
			return err
		}
		return x.outlinePending(ctx, w.agenda)
	})
	if err == nil {
		err = x.checkMayKeepChecksums(ctx, &w)
	}
	if err == nil {
		err = x.warnIfUnlikeFiles(ctx, w.agenda, tables)
	}
	if err == nil {
		w.apply, w.left, err = x.choose(ctx, w, tables)
	}
	return w, err
}

func (x *executor) readingFiles(ctx context.Context, read func(context.Context) error) error {
	defer x.noteIfSlow(slowAfter, stillRunning("the reading of the files"))()
	return x.whileIdle(ctx, read)
}

// noteProgress settles what became of a file that was cut short.
func (x *executor) noteProgress(a agenda) {
	if x.unanswered && slices.Contains(names(a.applied), x.result.Partial) {
		x.result.Files = append(x.result.Files, x.result.Partial)
	}
	x.result.Partial, x.unanswered = "", false
	for _, file := range a.pending {
		if a.partial != nil && a.partial.Version == file.Version {
			x.result.Partial = file.Name
		}
	}
}

// warnIfBaselineIsLate is for a baseline that was set only after a first run had failed part-way.
func (x *executor) warnIfBaselineIsLate(a agenda) {
	baseline, isFirstLook := x.source.options.Baseline, len(x.outlines) == 0
	if baseline == nil || !isFirstLook || !a.hasHistory() || len(a.pending) == 0 || max(a.newest(), a.pending[0].Version) > *baseline {
		return
	}
	x.Report.Warn(x.Name, "has a history already, so the baseline does not cover "+a.pending[0].Name,
		fmt.Sprintf("only if the schema has all the files up to %d, start the history anew; run: DROP TABLE %s", *baseline, x.store.History.Quoted))
}

// warnIfUnlikeFiles tells of a history or a baseline that does not fit the files, and why, as far as that can be known.
func (x *executor) warnIfUnlikeFiles(ctx context.Context, a agenda, tables tablesFunc) error {
	const rollback = "this is usual after a rollback; Slipway never runs a down migration"
	switch ahead := a.newest() > x.source.Newest(); {
	case a.partial != nil && len(a.pending) == 0:
		x.Report.Warn(x.Name, fmt.Sprintf("has part of version %d, which the files lack", a.partial.Version), rollback)
	case len(a.versions) > 0 && len(a.applied) == 0:
		x.Report.Warn(x.Name, fmt.Sprintf("is at version %d, and none of its history's versions has a file here", a.newest()), sharedHint)
	case ahead:
		lacks, err := x.lacksTablesOf(ctx, a.applied, tables)
		if err != nil {
			return err
		}
		message, hint := fmt.Sprintf("is at version %d, ahead of the files, which end at %d", a.newest(), x.source.Newest()), rollback
		if lacks {
			message, hint = message+", but it has none of the tables that they create", sharedHint
		}
		x.Report.Warn(x.Name, message, hint)
	case len(a.baseline) > 0:
		lacks, err := x.lacksTablesOf(ctx, a.baseline, tables)
		if lacks {
			x.Report.Warn(x.Name, "has none of the tables that the baseline's files create",
				"if its tables are another service's, set sql.baseline: 0 to run every file, and drop this history's table if a run has made it")
		}
		return err
	}
	return nil
}

// lacksTablesOf reports whether some files create tables, and the database has none of them.
func (x *executor) lacksTablesOf(ctx context.Context, files []history.File, tables tablesFunc) (bool, error) {
	effects, err := x.effectsOf(ctx, files)
	if err != nil {
		return false, err
	}
	c, err := tables()
	created := slices.DeleteFunc(effects, func(e script.Effect) bool { return e.Action != script.Creates })
	return err == nil && len(created) > 0 && !slices.ContainsFunc(created, c.has), err
}

// effectsOf is for files that need not run, so it passes over one that cannot be parsed.
func (x *executor) effectsOf(ctx context.Context, files []history.File) (effects []script.Effect, err error) {
	err = x.readingFiles(ctx, func(ctx context.Context) error {
		for _, file := range files {
			if s, _, err := x.source.parse(file, x.syntax(), x.Report); err == nil {
				effects = append(effects, s.Effects...)
			}
			if ctx.Err() != nil {
				break
			}
		}
		return ctx.Err()
	})
	return effects, err
}
