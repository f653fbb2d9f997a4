package migrate

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/problem"
)

// Result is what a migration did, or would do.
type Result struct {
	// From and To are the newest version before and after, or -1 if there is none.
	From, To int64
	// Files are the ones that it applied, in order.
	Files []string
	// Digest stands for the versions that the database has afterwards, whoever applied them.
	Digest string
}

// Migrate waits for the database and its lock, and applies the pending files.
// It goes on by itself after a lost connection. With nothing pending it writes nothing.
func (d Database) Migrate(ctx context.Context, source *Source) (Result, error) {
	x := newExecutor(d, source)
	defer x.close(ctx)
	err := x.until(ctx, func() error { return x.migrate(ctx) })
	return x.result, err
}

// Plan tells what Migrate would do. It takes no lock, writes nothing and does
// not wait: a database that is out of reach gives a pending problem.
func (d Database) Plan(ctx context.Context, source *Source) (Result, error) {
	x := newExecutor(d, source)
	defer x.close(ctx)
	if err := x.connect(ctx); err != nil {
		return Result{}, x.own(err)
	}
	result, err := x.plan(ctx)
	return result, x.own(x.explain(ctx, err, ""))
}

// executor applies one source to one database.
type executor struct {
	*link
	source    *Source
	format    format
	scripts   map[int64]*script
	committed map[int64]bool
	result    Result

	// These are learnt anew on each pass.
	history table
	journal journal
	seen    snapshot
	version int64
}

func newExecutor(d Database, source *Source) *executor {
	source.warn(d.Report)
	return &executor{
		link:   &link{Database: d, note: func(error) {}},
		source: source, format: source.format,
		scripts: map[int64]*script{}, committed: map[int64]bool{},
	}
}

func (x *executor) plan(ctx context.Context) (Result, error) {
	if err := x.locate(ctx); err != nil {
		return Result{}, err
	}
	a, err := x.look(ctx)
	if err != nil {
		return Result{}, err
	}
	first, err := x.prepare(a)
	if err != nil {
		return Result{}, err
	}
	if len(a.pending) > 0 && a.partial != nil && a.partial.state == stepRunning {
		x.Report.Warn(x.Name, x.scripts[a.partial.version].describeStep(first)+" is running now, or was cut short",
			"a run goes on if it can prove that safe, and otherwise exits 3")
	}
	result, versions := Result{From: a.version()}, slices.Clone(a.applied)
	for _, file := range a.pending {
		result.Files, versions = append(result.Files, file.name), append(versions, file.version)
	}
	slices.Sort(versions)
	versions = x.format.remembered(versions)
	result.To, result.Digest = history{versions: versions}.newest(), digest(versions)
	return result, nil
}

func (x *executor) migrate(ctx context.Context) error {
	if err := x.locate(ctx); err != nil {
		return err
	}
	s := x.engine.server()
	if err := x.engine.lock(ctx, append([]int64{s.ownKey()}, x.format.lockKeys(s, x.history)...)); err != nil {
		return err
	}
	for {
		a, err := x.lookLocked(ctx)
		if err != nil {
			return err
		}
		if len(x.result.Files) == 0 {
			x.result.From = a.version()
		}
		x.result.To, x.result.Digest = a.version(), digest(a.applied)
		if len(a.pending) == 0 {
			if a.partial != nil {
				return nil
			}
			return x.dropJournal(ctx)
		}
		if err := x.applyAll(ctx, a); err != nil {
			return err
		}
	}
}

// locate fixes the history table's schema before any file can change the search path.
func (x *executor) locate(ctx context.Context) (err error) {
	schema, name := x.table.schema, x.table.name
	if x.source.options.Table != "" || name == "" {
		schema, name = "", x.format.tableName(x.source.options.Table, x.engine.server())
		if before, after, qualified := strings.Cut(name, "."); qualified {
			schema, name = before, after
		}
	}
	if schema == "" {
		if schema, err = x.engine.schemaOf(ctx, name); err != nil {
			return err
		}
	}
	x.history = table{schema: schema}.sibling(x.engine, name)
	x.journal = journalFor(x.engine, x.history)
	return nil
}

func (x *executor) observe(ctx context.Context) (s snapshot, err error) {
	columns, err := x.engine.columns(ctx, x.history)
	if err != nil {
		return s, err
	}
	if s.hasTable = len(columns) > 0; s.hasTable {
		for _, wanted := range x.format.columns() {
			if !slices.Contains(columns, wanted) {
				return s, problem.Refused("", "%s has the columns %s, so it is not %s's history table", x.history, strings.Join(columns, ", "), x.format.name()).
					Fix("if another tool migrates this database, run that tool with commands in place of sql; otherwise set sql.table")
			}
		}
		if s.history, err = x.format.read(ctx, x.engine, x.history); err != nil {
			return s, err
		}
	}
	columns, err = x.engine.columns(ctx, x.journal.table)
	if s.hasJournal = len(columns) > 0; s.hasJournal {
		s.entry, err = x.journal.read(ctx, x.engine)
	}
	return s, err
}

func (x *executor) look(ctx context.Context) (a agenda, err error) {
	if x.seen, err = x.observe(ctx); err != nil {
		return a, err
	}
	a, err = decide(x.format, x.source.files, x.seen, x.source.options.AllowOutOfOrder)
	if a.warning != "" {
		x.Report.Warn(x.Name, a.warning, "this is usual after a rollback; Slipway never runs a down migration")
	}
	x.version = a.version()
	return a, err
}

func (x *executor) lookLocked(ctx context.Context) (agenda, error) {
	if !x.engine.server().pooled {
		return x.look(ctx)
	}
	if err := x.engine.begin(ctx, nil, x.history); err != nil {
		return agenda{}, err
	}
	a, err := x.look(ctx)
	if err != nil {
		return a, err
	}
	return a, exec(ctx, x.engine, "COMMIT")
}

// prepare parses and checks all pending files, and returns the step that the first is taken up at.
func (x *executor) prepare(a agenda) (first int, err error) {
	s := x.engine.server()
	unread := slices.DeleteFunc(slices.Clone(a.pending), func(file migration) bool { return x.scripts[file.version] != nil })
	scripts, err := x.source.load(unread, dialects[string(s.dialect)], x.Report)
	if err != nil {
		return 0, err
	}
	maps.Copy(x.scripts, scripts)
	for _, file := range a.pending {
		if x.committed[file.version] {
			return 0, problem.Refused("", "%s was applied a moment ago, but %s no longer has it", file.name, x.history).
				Fix("check whether a migration changes the history table, or a failover lost the transaction")
		}
		if s.pooled {
			if err := checkPooled(x.scripts[file.version]); err != nil {
				return 0, err
			}
		}
	}
	if a.partial == nil || len(a.pending) == 0 {
		return 0, nil
	}
	return resumeAt(x.scripts[a.partial.version], *a.partial, x.journal)
}

func (x *executor) applyAll(ctx context.Context, a agenda) error {
	first, err := x.prepare(a)
	if err != nil {
		return err
	}
	if err := x.format.awaitLease(ctx, x.engine, x.history); err != nil {
		return err
	}
	if err := x.engine.configure(ctx, x.source.options.LockTimeout); err != nil {
		return err
	}
	if a.partial == nil {
		err = x.dropJournal(ctx) // its entry, if any, is out of date
	}
	if err == nil && !x.seen.history.ready {
		err = x.transact(ctx, nil, func(notes engine) error { return x.format.initialize(ctx, notes, x.history, x.seen.hasTable) })
	}
	for i := 0; err == nil && i < len(a.pending); i++ {
		err = x.applyFile(ctx, x.scripts[a.pending[i].version], first, a.partial)
		first, a.partial = 0, nil
	}
	if err != nil && x.seen.entry == nil && !errors.Is(err, errLookAgain) && !problem.IsPending(x.explain(ctx, err, "")) {
		_ = x.dropJournal(ctx) // a failure should leave nothing of Slipway's behind; the next run tries again
	}
	return err
}

func (x *executor) dropJournal(ctx context.Context) error {
	if !x.seen.hasJournal {
		return nil
	}
	err := x.transact(ctx, nil, func(notes engine) error { return x.journal.drop(ctx, notes) })
	if err == nil {
		x.seen.hasJournal, x.seen.entry = false, nil
	}
	if !isDenied(err) {
		return err
	}
	// An empty journal does no harm, so the user needs no right to drop it.
	if x.seen.entry == nil {
		return nil
	}
	return x.transact(ctx, nil, func(notes engine) error {
		x.seen.entry = nil
		return x.journal.clear(ctx, notes)
	})
}
