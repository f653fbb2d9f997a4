package migrate

import (
	"cmp"
	"context"
	"slices"

	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/migrate/internal/history"
	"github.com/slipway-k8s/slipway/migrate/internal/script"
)

// locate fixes the history's schema before any file can change the search path.
func (x *executor) locate(ctx context.Context) (err error) {
	defer x.noteIfSlow(slowAfter, slowHistory())()
	schema, name := history.Named(x.source.format, x.source.options.Table, x.target.History, x.session.Server())
	if schema == "" {
		schema, err = x.historySchema(ctx, name)
	}
	x.store = history.At(x.session, x.source.format, schema, name, !x.source.options.NoChecksums)
	return err
}

// historySchema is the current schema, or a later one whose history has applied the files that made those before it.
func (x *executor) historySchema(ctx context.Context, name string) (string, error) {
	path, asked := x.session.Server().SearchPath, ""
	if x.source.format.Name() == script.Dbmate {
		asked = x.target.FirstSchema // dbmate makes it if need be
	}
	if len(path) == 0 && asked == "" {
		return "", problem.Failed("", "no schema on the search path exists and is open to this user").
			Fix("create the schema, or grant the user USAGE and CREATE on it")
	}
	if len(path) == 0 {
		return asked, nil
	}
	home := cmp.Or(asked, path[0])
	for i, schema := range path {
		if len(path) == 1 && schema == home {
			break
		}
		store := history.At(x.session, x.source.format, schema, name, false)
		switch exists, err := store.Exists(ctx); {
		case err != nil || exists && schema == home:
			return home, err
		case !exists:
			continue
		}
		applied, err := x.filesRunBy(ctx, store)
		switch {
		case err != nil:
			return "", err
		case len(applied) == 0 && asked != "":
			return home, nil
		case !slices.ContainsFunc(path[:i], func(earlier string) bool { return !x.createSchema(applied, earlier) }):
			return schema, nil
		}
		// It may be another tenant's, and yet starting a second history could apply every file again.
		return "", problem.Refused("", "%s is in the schema %s, but the current schema is %s", name, schema, home).
			Fix("set sql.table to %s.%s to go on from that history, or to %s.%[2]s to start another", schema, name, home)
	}
	return home, nil
}

// filesRunBy returns the files that a history has applied or begun.
func (x *executor) filesRunBy(ctx context.Context, store *history.Store) ([]history.File, error) {
	seen, err := store.Read(ctx)
	if problem.From(err).Class == problem.ClassRefused {
		return nil, nil // it is another tool's
	}
	isApplied := x.source.appliedBy(seen.History.Versions, nil)
	return slices.DeleteFunc(slices.Clone(x.source.files), func(file history.File) bool {
		return !isApplied(file.Version) && (seen.Entry == nil || seen.Entry.Version != file.Version)
	}), err
}

func (x *executor) createSchema(files []history.File, schema string) bool {
	return slices.ContainsFunc(files, func(file history.File) bool {
		text, _ := x.source.read(file) // one that cannot be read proves nothing
		return script.MayCreateSchema(text, schema)
	})
}
