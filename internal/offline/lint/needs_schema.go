package lint

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/offline/guess"
)

// migrator returns the container with which a Job appears to migrate a database.
func (o *object) migrator() (program, bool) {
	if !o.IsJob() || o.slipway != nil {
		return program{}, false
	}
	main := filter(o.programs, func(p program) bool { return !p.first && !p.isSidecar() })
	if i := slices.IndexFunc(main, func(p program) bool { return p.has(guess.Migrates) }); i >= 0 {
		return main[i], !main[i].onlyChecksSchema()
	}
	// A Job may do its work in init containers.
	if i := slices.IndexFunc(o.programs, func(p program) bool { return p.has(guess.Migrates) && !p.checksSchema() }); i >= 0 {
		return o.programs[i], true
	}
	if len(main) > 0 && o.title&guess.Migrates != 0 && len(main[0].command.Requests) == 0 && !main[0].command.Has(guess.Seeds) {
		return main[0], true
	}
	return program{}, false
}

func (o *object) isMigration() bool {
	_, migrates := o.migrator()
	return migrates
}

// setsUp reports whether a migration appears to make the first schema.
func (o *object) setsUp(migrator program) bool {
	return migrator.command.Has(guess.Bootstraps) || o.title&guess.Bootstraps != 0
}

// checksSchema reports whether a container waits for a migration, or fails without one, and runs none itself.
func (p program) checksSchema() bool {
	about := p.has(guess.Migrates|guess.Queries) || strings.Contains(p.Name+" "+strings.Join(argv(p.Container), " "), "schema")
	return about && (p.has(guess.Checks) || p.title&guess.Waits != 0 || p.has(guess.Waits) && !p.has(guess.Loops))
}

func (p program) onlyChecksSchema() bool {
	return p.command.Has(guess.ChangesNothing) || p.title&guess.Waits != 0 && p.checksSchema()
}

// A release has all of its migrations under anyMigration, and under byTool those whose image no workload runs.
const (
	anyMigration = ""
	byTool       = "tool"
)

// migrationsImage matches the end of an image that holds another image's migrations.
var migrationsImage = regexp.MustCompile(`[-/_](db-?)?migrat\w+$`)

// indexMigration files a Job under its image, or if no workload runs that image, under its databases.
func (w *world) indexMigration(job *object, applications map[string]bool) {
	p, migrates := job.migrator()
	if !migrates {
		i := slices.IndexFunc(job.programs, func(p program) bool {
			return !p.first && p.command.Has(guess.Bootstraps) && len(p.command.Requests) == 0
		})
		if i < 0 || !job.IsJob() || job.slipway != nil {
			return
		}
		p = job.programs[i]
	}
	r := job.release
	if r.migrations == nil {
		r.migrations = map[string]*supply{}
	}
	add := func(key string) { r.migrations[key] = r.migrations[key].and(migrated, []*object{job}) }
	// Any Job that sets the application up may make the first schema on its way.
	if job.setsUp(p) {
		add("any setup " + p.repository())
	}
	if !migrates {
		return
	}
	add(anyMigration)
	add("image " + p.repository())
	if job.setsUp(p) {
		add("setup " + p.repository())
	}
	if !applications[p.repository()] {
		add(byTool)
		if application := migrationsImage.ReplaceAllString(p.repository(), ""); applications[application] {
			add("image " + application)
		}
		for _, key := range w.databaseKeys(job, p) {
			if add(key); job.setsUp(p) {
				add("setup " + key)
			}
		}
	}
}

// databaseKeys returns what tells a container's database from others: its address, or the Secret that holds that.
func (w *world) databaseKeys(o *object, p program) []string {
	var keys []string
	for _, host := range w.databaseHosts(o, p) {
		keys = append(keys, "host "+host.Service)
	}
	for _, v := range p.Env {
		name := strings.ToLower(strings.ReplaceAll(v.Name, "_", "-"))
		if secret := value(v.ValueFrom).SecretKeyRef; secret != nil && (databaseName.MatchString(name) || p.has(guess.Migrates) && strings.HasSuffix(name, "url")) {
			keys = append(keys, "secret "+secret.Name+" "+secret.Key)
		}
	}
	for _, from := range p.EnvFrom {
		if source := sourceOf(from); source.Kind == "Secret" && databaseName.MatchString(source.Name) {
			keys = append(keys, "secret "+source.Name)
		}
	}
	return keys
}

// migrationsFor returns the Jobs that appear to migrate a workload's database: by the image of one of these programs, or else by the database.
func (w *world) migrationsFor(o *object, programs []program) *supply {
	for _, p := range programs {
		if found := o.release.migrations["image "+p.repository()]; found != nil && p.Image != "" {
			return found
		}
	}
	for _, p := range o.programs {
		for _, key := range w.databaseKeys(o, p) {
			if found := o.release.migrations[key]; found != nil {
				return found
			}
		}
	}
	return nil
}

// schemaNeeds are a workload's need for its migration, and a migration's need for the first schema.
func (w *world) schemaNeeds(o *object) {
	all := o.release.migrations[anyMigration]
	switch {
	case o.release.slipwayMigrates || isDatabase(o):
	case o.IsJob():
		w.needFirstSchema(o)
	case o.IsWorkload() && all != nil:
		w.needSchema(o, all)
	}
}

func (w *world) needSchema(o *object, all *supply) {
	n := need{kind: schema, what: "appears to use a database that a Job migrates", blocks: started, inferred: true}
	n.from = w.migrationsFor(o, filter(o.programs, func(p program) bool { return !p.first }))
	if slices.ContainsFunc(o.needs, func(n *need) bool { return n.kind == awaited && n.from.providers[0].IsJob() }) {
		return
	}
	for _, p := range filter(o.programs, func(p program) bool { return p.first || p.command.Has(guess.Loops|guess.Migrates) }) {
		// An init container of the application's own image that waits, and names no server, waits for the schema.
		own := p.waits() && len(p.command.Hosts) == 0 && !p.command.Has(guess.Pings) && o.release.migrations["image "+p.repository()] != nil
		switch {
		case p.checksSchema() || own && p.first && !p.has(guess.Migrates):
			n.what, n.patient = "appears to wait for a database's schema", true
			if n.from == nil {
				n.from = all
			}
		case p.has(guess.Migrates):
			return
		}
	}
	o.add(n)
}

var upgrades = regexp.MustCompile(`\b(upgrade|update|up)\b`)

// needFirstSchema has a migration need another Job that sets the database up.
// Of a hook that was written for upgrades alone, lint asks for less proof.
func (w *world) needFirstSchema(o *object) {
	p, migrates := o.migrator()
	if !migrates && !forInstall(o) && len(o.programs) > 0 {
		p = o.programs[len(o.programs)-1]
		migrates = upgrades.MatchString(strings.Join(argv(p.Container), " ")) && len(p.command.Requests) == 0
	}
	if !migrates || o.setsUp(p) {
		return
	}
	setups := o.release.migrations["setup "+p.repository()]
	if !forInstall(o) {
		setups = cmp.Or(setups, o.release.migrations["any setup "+p.repository()])
		for _, key := range w.databaseKeys(o, p) {
			setups = cmp.Or(setups, o.release.migrations["setup "+key])
		}
	}
	if setups == nil {
		return
	}
	// A first Job that runs the same command shows that the command can start from nothing.
	if !slices.ContainsFunc(setups.providers[0].programs, func(first program) bool { return slices.Equal(argv(first.Container), argv(p.Container)) }) {
		o.add(need{kind: firstSchema, what: "appears to migrate a schema that another Job creates", from: setups, blocks: migrated, inferred: true})
	}
}

// isSetUpEarlier reports whether a Job of a migration's image, or a tool, sets the application up before the user is applied.
func (t *timeline) isSetUpEarlier(migration, user *object) bool {
	p, _ := migration.migrator()
	return slices.ContainsFunc([]string{"any setup " + p.repository(), byTool}, func(key string) bool {
		setups := t.release.migrations[key]
		return setups != nil && slices.ContainsFunc(t.sample(setups), func(setup provider) bool { return t.precedes(setup.object, user) })
	})
}
