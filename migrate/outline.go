package migrate

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/migrate/internal/history"
	"github.com/slipway-k8s/slipway/migrate/internal/script"
)

// keepBytes is how much SQL stays parsed between its check and its turn: as much as a ConfigMap holds.
// The rest is parsed again then, so memory follows the largest file and not the directory.
const keepBytes = 1 << 20

// outline is what is kept of a pending file once it is checked.
type outline struct {
	history.File
	checksum string
	script.Directives
	effects []script.Effect
	steps   int
	// unpoolable is why it cannot run through a pooler, if so.
	unpoolable error
	// resumesAt names the step that it is taken up at, if it was begun before.
	resumesAt string
	// script is nil past keepBytes, and for a file that was begun before.
	script *script.Script
}

func (x *executor) syntax() script.Syntax {
	format := x.source.format.Name()
	return script.Syntax{Format: format, Dialect: x.target.Dialect, OneByOne: x.target.OneByOne && format == script.GolangMigrate}
}

// outlinePending parses and checks all pending files, and reports every one that is wrong.
func (x *executor) outlinePending(ctx context.Context, a agenda) error {
	unread := slices.DeleteFunc(slices.Clone(a.pending), func(file history.File) bool {
		_, known := x.outlines[file.Version]
		return known && !isBegun(file, a.partial)
	})
	if err := x.outlineAll(ctx, unread, a.partial); err != nil {
		return err
	}
	server := x.session.Server()
	for _, file := range a.pending {
		o := x.outlines[file.Version]
		if x.committed[file.Version] {
			return problem.Refused("", "%s was applied a moment ago, but %s no longer has it", file.Name, x.store.History).
				Fix("check whether a migration changes the history table, or a failover lost the transaction")
		}
		if o.Squashed && len(a.versions) > 0 {
			return problem.Refused("", "%s stands for all the versions up to its own, and only some of them are applied", file.Name).
				Fix("first run a release that still has the files that were squashed")
		}
		if server.Pooled && o.unpoolable != nil {
			return o.unpoolable
		}
		if err := checkHistoryTable(o, server.SearchPath, x.store.History, x.source.format.NewestOnly() && o.steps > 1); err != nil {
			return err
		}
	}
	return nil
}

func isBegun(file history.File, partial *history.Entry) bool {
	return partial != nil && partial.Version == file.Version
}

// outlineAll takes two files at a time if all of them are to stay in memory anyway.
func (x *executor) outlineAll(ctx context.Context, files []history.File, partial *history.Entry) error {
	size, err := x.source.checkSize(files)
	if err != nil {
		return err
	}
	var parsing errgroup.Group
	if parsing.SetLimit(1); size <= keepBytes {
		parsing.SetLimit(2)
	}
	var keeping sync.Mutex
	errs := make([]error, len(files))
	for i := 0; i < len(files) && ctx.Err() == nil; i++ {
		parsing.Go(func() error {
			o, err := x.outline(files[i], partial)
			keeping.Lock()
			defer keeping.Unlock()
			if errs[i] = err; err == nil {
				x.keep(o)
			}
			return nil
		})
	}
	_ = parsing.Wait() // errs has every error, in the files' order
	return cmp.Or(ctx.Err(), errors.Join(errs...))
}

func (x *executor) outline(file history.File, partial *history.Entry) (outline, error) {
	s, checksum, next, err := x.load(file, partial)
	if err != nil {
		return outline{}, x.withObject(err)
	}
	o := outline{File: file, checksum: checksum, Directives: s.Directives, effects: s.Effects, steps: len(s.Steps)}
	if x.target.Dialect == script.Postgres {
		o.unpoolable = checkPooled(s)
	}
	if isBegun(file, partial) {
		o.resumesAt = s.DescribeStep(next)
	} else {
		o.script = s
	}
	return o, nil
}

func (x *executor) keep(o outline) {
	if o.script != nil && x.kept+o.script.Size <= keepBytes {
		x.kept += o.script.Size
	} else {
		o.script = nil
	}
	x.outlines[o.Version] = o
}

// load parses a file, and returns the step to start at. That is the first, unless the journal's entry is for this file.
func (x *executor) load(file history.File, partial *history.Entry) (s *script.Script, checksum string, next int, err error) {
	syntax := x.syntax()
	s, checksum, err = x.source.parse(file, syntax, x.Report)
	if err != nil || !isBegun(file, partial) {
		return s, checksum, 0, err
	}
	if !partial.Matches(s) {
		for _, stored := range []int{2, 1} {
			syntax.Stored, syntax.OneByOne = stored, syntax.OneByOne && stored > 1
			if earlier, same, err := x.source.parse(file, syntax, x.Report); err == nil && same == checksum && partial.Matches(earlier) {
				s = earlier
				break
			}
		}
	}
	next, err = resumeAt(s, *partial, x.store.Journal)
	return s, checksum, next, err
}
