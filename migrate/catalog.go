package migrate

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/migrate/internal/engine"
	"github.com/slipway-k8s/slipway/migrate/internal/history"
	"github.com/slipway-k8s/slipway/migrate/internal/script"
)

// Catalog holds the columns of each of an application's tables. A table's name has its schema, unless that is on the search path.
// It leaves out temporary tables, partitions, and the tables of extensions, of migration tools and of Slipway.
type Catalog map[string][]string

// Removed returns what the catalog has and a later one lacks. A rename looks like a drop.
func (c Catalog) Removed(later Catalog) (removals []Removal) {
	for _, table := range slices.Sorted(maps.Keys(c)) {
		left, exists := later[table]
		if !exists {
			removals = append(removals, Removal{Table: table})
			continue
		}
		for _, column := range c[table] {
			if !slices.Contains(left, column) {
				removals = append(removals, Removal{Table: table, Column: column})
			}
		}
	}
	return removals
}

func readCatalog(ctx context.Context, session engine.Session) (Catalog, error) {
	all, err := session.Tables(ctx)
	c, found := newInventory(all, session.Server().SearchPath, engine.Table{}), Catalog{}
	for _, t := range c.tables {
		if t.Columns != nil {
			found[c.shortName(t)] = append(found[c.shortName(t)], t.Columns...)
		}
	}
	return found, err
}

// inventory is the tables that a database has before the pending files run.
type inventory struct {
	// tables leaves out Slipway's own, and toolTables.
	tables []engine.Relation
	// toolTables are other histories.
	toolTables []engine.Relation
	searchPath []string
	own        engine.Table
}

func newInventory(all []engine.Relation, searchPath []string, own engine.Table) inventory {
	c := inventory{searchPath: searchPath, own: own}
	for _, t := range all {
		switch {
		case t.Schema == own.Schema && t.Name == own.Name, history.IsSlipways(t.Name):
		case history.ToolOf(t.Name) == "":
			c.tables = append(c.tables, t)
		default:
			c.toolTables = append(c.toolTables, t)
		}
	}
	return c
}

// isHome reports whether a table is this history's concern even if no file names it.
func (c inventory) isHome(t engine.Relation) bool {
	return t.Schema == c.own.Schema || slices.Contains(c.searchPath, t.Schema)
}

func (c inventory) shortName(t engine.Relation) string {
	if slices.Contains(c.searchPath, t.Schema) {
		return t.Name
	}
	return t.String()
}

// names reports whether an effect may be on a table. Letter case is ignored, which errs on the safe side.
func (c inventory) names(e script.Effect, t engine.Relation) bool {
	switch {
	case e.Table != "" && !strings.EqualFold(e.Table, t.Name):
		return false
	case e.Schema != "":
		return strings.EqualFold(e.Schema, t.Schema)
	}
	return c.isHome(t) || e.Searches(t.Schema)
}

func (c inventory) has(e script.Effect) bool {
	return slices.ContainsFunc(c.tables, func(t engine.Relation) bool { return c.names(e, t) })
}

// removals returns what a file takes away from code that uses the tables as they are.
func (c inventory) removals(effects []script.Effect) (removals []Removal) {
	for _, e := range effects {
		for _, t := range c.tables {
			if !e.Removes() || !c.names(e, t) {
				continue
			}
			at := slices.IndexFunc(t.Columns, func(column string) bool { return strings.EqualFold(column, e.Column) })
			removal := Removal{Line: e.Line, Table: c.shortName(t), Column: e.Column, Renamed: e.Action == script.Renames}
			if at >= 0 {
				removal.Column = t.Columns[at]
			}
			if e.Column == "" || at >= 0 || t.Columns == nil {
				removals = append(removals, removal)
			}
		}
	}
	return removals
}
