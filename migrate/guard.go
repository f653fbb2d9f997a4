package migrate

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/migrate/internal/engine"
	"github.com/slipway-k8s/slipway/migrate/internal/history"
	"github.com/slipway-k8s/slipway/migrate/internal/script"
)

// firstContact decides for a database that has no history. If it has tables, only a person can know which files made them.
func (x *executor) firstContact(ctx context.Context, tables tablesFunc) (a agenda, isNew bool, err error) {
	c, err := tables()
	if err != nil {
		return a, false, err
	}
	found := slices.DeleteFunc(slices.Clone(c.tables), func(t engine.Relation) bool { return !c.isHome(t) })
	isHome, baseline := len(found) > 0, x.source.options.Baseline
	if !isHome {
		if found, err = x.mentioned(ctx, c.tables); err != nil {
			return a, false, err
		}
	}
	switch {
	case len(found) == 0:
		a, err = x.source.decide(x.seen, nil)
		return a, true, err
	case baseline == nil:
		return a, false, c.unknownState(found)
	}
	if a, err = x.source.decide(x.seen, baseline); err != nil || isHome {
		return a, false, err
	}
	// A new environment may have only the tables of a platform, to which the files refer.
	if isNew, err = x.lacksTablesOf(ctx, a.baseline, tables); isNew {
		a, err = x.source.decide(x.seen, nil)
	}
	return a, isNew, err
}

// mentioned keeps the tables of each schema that a file names. The others may be another service's.
func (x *executor) mentioned(ctx context.Context, tables []engine.Relation) (found []engine.Relation, err error) {
	if len(tables) == 0 {
		return nil, nil
	}
	schemas := map[string]bool{}
	err = x.readingFiles(ctx, func(ctx context.Context) error {
		for _, file := range x.source.files {
			text, err := x.source.read(file)
			if err = cmp.Or(err, ctx.Err()); err != nil {
				return err
			}
			maps.Copy(schemas, script.PossibleSchemas(text))
		}
		return nil
	})
	return slices.DeleteFunc(slices.Clone(tables), func(t engine.Relation) bool { return !schemas[strings.ToLower(t.Schema)] }), err
}

func (c inventory) unknownState(found []engine.Relation) error {
	hint := "set sql.baseline to the version of the last file that the schema already has, or to 0 to run them all"
	var others []string
	for _, t := range c.toolTables {
		if t.Columns != nil || t.Schema == found[0].Schema { // on MySQL, the rest are other databases
			others = append(others, fmt.Sprintf("%s (%s)", t, history.ToolOf(t.Name)))
		}
	}
	if len(others) > 0 {
		hint = "it has another history, in " + strings.Join(others, " and ") + ": keep that tool, or " + hint
	}
	return problem.Refused("", "has tables but no history, so it is not known which files are applied; one is %s", found[0]).Fix("%s", hint)
}

// checkHistoryTable refuses a file, most often a dump, that would fail half-way because it has the history table in it.
// One that drops the table and makes it again is fine, unless a dirty flag must be written there in between.
func checkHistoryTable(file outline, searchPath []string, table engine.Table, needsFlag bool) error {
	isOnTable := func(e script.Effect) bool {
		c := inventory{searchPath: searchPath}
		if e.SearchPath != "" {
			c.searchPath = nil // here a doubt must not count against the file
		}
		return e.Table != "" && e.Column == "" && c.names(e, engine.Relation{Table: table})
	}
	var gone *script.Effect
	refuse := func(e script.Effect) error {
		return problem.Refused("", "%s:%d %s the history table %s", file.Name, e.Line, e.Action, table).
			Fix("remove that table's statements from the file; to dump without it, use pg_dump --exclude-table or mysqldump --ignore-table")
	}
	for _, e := range file.effects {
		switch {
		case !isOnTable(e), e.Action != script.Creates && e.Optional:
		case e.Action != script.Creates && needsFlag, e.Action == script.Creates && gone == nil && !e.Optional:
			return refuse(e)
		case e.Action == script.Creates:
			gone = nil
		default:
			gone = &e
		}
	}
	if gone != nil {
		return refuse(*gone)
	}
	return nil
}
