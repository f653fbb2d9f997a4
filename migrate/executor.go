package migrate

import (
	"context"
	"errors"
	"slices"

	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/retry"
	"github.com/slipway-k8s/slipway/migrate/internal/engine"
	"github.com/slipway-k8s/slipway/migrate/internal/history"
)

// executor applies one source to one database.
type executor struct {
	*link
	source *Source
	result Result
	isPlan bool

	// These last for the whole call, by version.
	outlines  map[int64]outline
	checksums map[int64]string
	committed map[int64]bool
	// left is what Choose has declined. It is nil until Choose has answered.
	left map[int64]File
	// kept is the size of the scripts that outlines has held.
	kept int
	// setbacks is how often in a row a statement has stepped aside.
	setbacks int
	// unanswered means that it is not known whether the last transaction has committed.
	unanswered bool
	// ahead is empty after the first attempt, since a mounted volume can change during a wait.
	ahead readAhead

	// These are learnt anew with each look at the database.
	store   *history.Store
	seen    history.Snapshot
	version int64
}

func newExecutor(d Database, source *Source) *executor {
	x := &executor{
		link: newLink(d, source.options.LockTimeout), source: source,
		outlines: map[int64]outline{}, checksums: map[int64]string{}, committed: map[int64]bool{},
	}
	if source.dir != "" && !source.options.NoChecksums {
		x.meanwhile = func() func() {
			x.ahead.start(source, x.syntax())
			return func() { x.ahead.stop() }
		}
	}
	source.warn(x.Report)
	return x
}

func (x *executor) plan(ctx context.Context) error {
	x.isPlan = true
	if err := x.locate(ctx); err != nil {
		return err
	}
	w, err := x.survey(ctx)
	if err != nil {
		return err
	}
	if len(w.apply) > 0 && w.partial != nil && w.partial.State == history.Running {
		x.Report.Warn(x.Name, x.outlines[w.partial.Version].resumesAt+" is running now, or was cut short",
			"a run goes on if it can prove that safe, and otherwise exits 3")
	}
	x.result = Result{
		From: w.newest(), To: w.newest(), Digest: w.digest, Left: w.left, Partial: x.result.Partial,
		Files: names(w.apply), Baselined: names(w.baseline), Adopted: names(w.adopt),
	}
	for _, file := range slices.Concat(w.baseline, w.apply) {
		x.result.To = max(x.result.To, file.Version)
	}
	if x.Statements == nil {
		return nil
	}
	return x.showStatements(ctx, w)
}

func names(files []history.File) (names []string) {
	for _, file := range files {
		names = append(names, file.Name)
	}
	return names
}

func (x *executor) migrate(ctx context.Context) error {
	if err := x.locate(ctx); err != nil {
		return err
	}
	done := x.noteIfSlow(slowAfter, x.target.NoAnswer())
	err := x.session.Lock(ctx, x.store.LockKeys())
	if done(); err != nil {
		return err
	}
	for {
		w, err := x.surveyLocked(ctx)
		if err != nil {
			return err
		}
		if len(x.result.Files)+len(x.result.Baselined) == 0 {
			x.result.From = w.newest()
		}
		x.result.To, x.result.Digest, x.result.Left = w.newest(), w.digest, w.left
		if len(w.apply)+len(w.baseline)+len(w.adopt) == 0 {
			if w.partial != nil {
				return nil
			}
			return x.dropJournal(ctx)
		}
		if err := x.carryOut(ctx, w); err != nil {
			return err
		}
	}
}

func (x *executor) read(ctx context.Context) (history.Snapshot, error) {
	defer x.noteIfSlow(slowAfter, slowHistory())()
	return x.store.Read(ctx)
}

// surveyLocked opens a transaction behind a pooler, where nothing else can hold the lock.
func (x *executor) surveyLocked(ctx context.Context) (work, error) {
	if !x.session.Server().Pooled {
		return x.survey(ctx)
	}
	if err := x.session.Begin(ctx, nil, x.store.History); err != nil {
		return work{}, err
	}
	w, err := x.survey(ctx)
	if err != nil {
		return w, err
	}
	return w, x.session.Exec(ctx, "COMMIT")
}

func (x *executor) carryOut(ctx context.Context, w work) error {
	if err := retry.Stopped(ctx); err != nil {
		return err
	}
	if err := x.store.CheckLease(ctx); err != nil {
		return err
	}
	err := x.recordWithoutRunning(ctx, w)
	for i := 0; err == nil && i < len(w.apply); i++ {
		if err = retry.Stopped(ctx); err == nil {
			err = x.applyFile(ctx, w.apply[i], w.partial)
		}
		x.result.Partial = ""
		if x.seen.Entry != nil || x.unanswered {
			x.result.Partial = w.apply[i].Name
		}
		w.partial = nil
	}
	x.result.To = x.version
	if err != nil && x.result.Partial == "" && x.seen.Entry == nil && !errors.Is(err, errLookAgain) && !problem.IsPending(x.explain(ctx, err, "")) {
		_ = x.dropJournal(ctx) // a failure should leave nothing of Slipway's behind; the next run tries again
	}
	return err
}

// recordWithoutRunning readies the tables, and writes a baseline or adopts files.
// Those rows are one transaction, so a kill leaves all of them or none.
func (x *executor) recordWithoutRunning(ctx context.Context, w work) error {
	defer x.noteIfSlow(slowAfter, slowHistory())()
	if w.partial == nil {
		if err := x.dropJournal(ctx); err != nil { // its entry, if any, is out of date
			return err
		}
	}
	if x.store.Lacks(x.seen) {
		// On MySQL this commits, so it cannot share a transaction with the rows.
		if err := x.transact(ctx, nil, func() error { return x.store.Initialize(ctx, x.seen) }); err != nil {
			return err
		}
	}
	if len(w.baseline)+len(w.adopt) == 0 {
		return nil
	}
	return x.transact(ctx, nil, func() error {
		for _, file := range w.adopt {
			if err := x.store.Adopt(ctx, x.seen, file, x.checksums[file.Version]); err != nil {
				return err
			}
		}
		for _, file := range w.baseline {
			if err := x.session.Exec(ctx, x.record(file, history.Baseline, 0)); err != nil {
				return err
			}
			x.version = file.Version
		}
		// Counted before the commit, whose answer may get lost.
		x.result.Baselined, x.result.Adopted = names(w.baseline), names(w.adopt)
		return nil
	})
}

func (x *executor) dropJournal(ctx context.Context) error {
	if !x.seen.HasJournal {
		return nil
	}
	err := x.transact(ctx, nil, func() error { return x.store.DropJournal(ctx) })
	if err == nil {
		x.seen.HasJournal, x.seen.Entry = false, nil
	}
	if !engine.IsDenied(err) {
		return err
	}
	// An empty journal does no harm, so the user needs no right to drop it.
	if x.seen.Entry == nil {
		return nil
	}
	return x.transact(ctx, nil, func() error {
		x.seen.Entry = nil
		return x.store.ClearEntry(ctx)
	})
}
