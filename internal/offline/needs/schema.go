package needs

import (
	"cmp"
	"slices"

	"github.com/slipway-k8s/slipway/internal/offline/guess"
	"github.com/slipway-k8s/slipway/internal/offline/kit"
	"github.com/slipway-k8s/slipway/internal/offline/model"
)

// A release has all of its migrations under anyMigration, and under byTool those whose image no workload runs.
const (
	anyMigration = ""
	byTool       = "tool"
)

// indexMigration files a Job under its image, or if no workload runs that image, under its databases.
func (g *Graph) indexMigration(job *model.Object, applications map[string]bool) {
	p, migrates := job.Migrator()
	if !migrates {
		i := slices.IndexFunc(job.Programs, func(p guess.Program) bool {
			return !p.First && p.Script.Has(guess.Bootstraps) && len(p.Script.Requests) == 0
		})
		if i < 0 || !job.IsJob() || job.Slipway != nil {
			return
		}
		p = job.Programs[i]
	}
	if g.migrations[job.Release] == nil {
		g.migrations[job.Release] = map[string]*Supply{}
	}
	index := g.migrations[job.Release]
	add := func(key string) { index[key] = index[key].and(migrated, []*model.Object{job}) }
	// Any Job that sets the application up may make the first schema on its way.
	if job.SetsUp(p) {
		add("any setup " + p.Repository())
	}
	if !migrates {
		return
	}
	add(anyMigration)
	add("image " + p.Repository())
	if job.SetsUp(p) {
		add("setup " + p.Repository())
	}
	if !applications[p.Repository()] {
		add(byTool)
		if applications[p.Application()] {
			add("image " + p.Application())
		}
		for _, key := range g.databaseKeys(job, p) {
			add(key)
			if job.SetsUp(p) {
				add("setup " + key)
			}
		}
	}
}

// databaseKeys returns what tells a container's database from others: its address, or the Secret that holds that.
func (g *Graph) databaseKeys(o *model.Object, p guess.Program) []string {
	var keys []string
	for _, host := range g.chart.DatabaseHosts(o, p) {
		keys = append(keys, "host "+host.Service)
	}
	return append(keys, p.DatabaseSecrets()...)
}

// migrationsFor returns the Jobs that appear to migrate a workload's database: by the image of one of these programs, or
// else by the database.
func (g *Graph) migrationsFor(o *model.Object, programs []guess.Program) *Supply {
	for _, p := range programs {
		if found := g.migrations[o.Release]["image "+p.Repository()]; found != nil && p.Image != "" {
			return found
		}
	}
	for _, p := range o.Programs {
		for _, key := range g.databaseKeys(o, p) {
			if found := g.migrations[o.Release][key]; found != nil {
				return found
			}
		}
	}
	return nil
}

// schemaNeeds are a workload's need for its migration, and a migration's need for the first schema.
func (g *Graph) schemaNeeds(o *model.Object) {
	all := g.migrations[o.Release][anyMigration]
	switch {
	case o.Release.SlipwayMigrates || o.IsDatabase():
	case o.IsJob():
		g.needFirstSchema(o)
	case o.IsWorkload() && all != nil:
		g.needSchema(o, all)
	}
}

func (g *Graph) needSchema(o *model.Object, all *Supply) {
	n := Need{Kind: Schema, What: "appears to use a database that a Job migrates", Blocks: started, Inferred: true}
	n.From = g.migrationsFor(o, kit.Filter(o.Programs, func(p guess.Program) bool { return !p.First }))
	if slices.ContainsFunc(g.needs[o], func(n *Need) bool { return n.Kind == awaited && n.From.Providers[0].IsJob() }) {
		return
	}
	for _, p := range kit.Filter(o.Programs, func(p guess.Program) bool { return p.First || p.Script.Has(guess.Loops|guess.Migrates) }) {
		// An init container of the application's own image that waits, and names no server, waits for the schema.
		own := p.Waits() && len(p.Script.Hosts) == 0 && !p.Script.Has(guess.Pings) &&
			g.migrations[o.Release]["image "+p.Repository()] != nil
		switch {
		case p.ChecksSchema() || own && p.First && !p.Has(guess.Migrates):
			n.What, n.Patient = "appears to wait for a database's schema", true
			if n.From == nil {
				n.From = all
			}
		case p.Has(guess.Migrates):
			return
		}
	}
	g.add(o, n)
}

// needFirstSchema has a migration need another Job that sets the database up.
// Of a hook that was written for upgrades alone, lint asks for less proof.
func (g *Graph) needFirstSchema(o *model.Object) {
	p, migrates := o.Migrator()
	if !migrates && !o.ForInstall() && len(o.Programs) > 0 {
		p = o.Programs[len(o.Programs)-1]
		migrates = p.Upgrades()
	}
	if !migrates || o.SetsUp(p) {
		return
	}
	setups := g.migrations[o.Release]["setup "+p.Repository()]
	if !o.ForInstall() {
		setups = cmp.Or(setups, g.migrations[o.Release]["any setup "+p.Repository()])
		for _, key := range g.databaseKeys(o, p) {
			setups = cmp.Or(setups, g.migrations[o.Release]["setup "+key])
		}
	}
	if setups == nil {
		return
	}
	// A first Job that runs the same command shows that the command can start from nothing.
	if !slices.ContainsFunc(setups.Providers[0].Programs, func(first guess.Program) bool {
		return slices.Equal(guess.Argv(first.Container), guess.Argv(p.Container))
	}) {
		g.add(o, Need{Kind: FirstSchema, What: "appears to migrate a schema that another Job creates", From: setups, Blocks: migrated,
			Inferred: true})
	}
}
