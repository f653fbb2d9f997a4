package migrate

import (
	"context"
	"errors"
	"slices"

	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/migrate/internal/history"
	"github.com/slipway-k8s/slipway/migrate/internal/script"
)

// choose splits the pending files as the caller asks.
func (x *executor) choose(ctx context.Context, w work, tables tablesFunc) (apply []history.File, left []File, err error) {
	if x.Choose != nil && x.left == nil {
		if err := x.ask(ctx, w, tables); err != nil {
			return nil, nil, err
		}
	}
	for _, file := range w.pending {
		if declined, isLeft := x.left[file.Version]; isLeft {
			left = append(left, declined)
		} else {
			apply = append(apply, file)
		}
	}
	return apply, left, nil
}

// describe reads the catalog only if the file removes something.
func (x *executor) describe(file history.File, tables tablesFunc) (File, error) {
	o := x.outlines[file.Version]
	f := File{Version: file.Version, Name: file.Name, Checksum: o.checksum, Finish: o.Finish, Offline: o.Offline, Unused: o.Unused}
	if !slices.ContainsFunc(o.effects, script.Effect.Removes) {
		return f, nil
	}
	c, err := tables()
	f.Removes = c.removals(o.effects)
	return f, err
}

func (x *executor) ask(ctx context.Context, w work, tables tablesFunc) (err error) {
	files := make([]File, len(w.pending))
	for i, file := range w.pending {
		if files[i], err = x.describe(file, tables); err != nil {
			return err
		}
	}
	source, rows := x.source, x.seen.Rows
	pending := Pending{From: w.newest(), New: w.isNew, Files: slices.Clone(files)}
	if w.partial != nil {
		begun := w.partial.Version
		pending.Begun = &begun
	}
	if len(w.baseline) > 0 {
		pending.From = w.baseline[len(w.baseline)-1].Version
	}
	pending.DigestAfter = func(n int) string {
		a := w.agenda
		a.pending = a.pending[:n]
		return source.digest(a, rows)
	}
	x.note(nil) // what held this call up so far has passed, and Choose has waits of its own
	return x.whileIdle(ctx, func(ctx context.Context) error {
		n, err := x.Choose(ctx, pending)
		if err != nil && !errors.As(err, new(*Problem)) && !isSignal(err) {
			return problem.From(err) // so that it is not taken for the driver's
		}
		if err != nil {
			return err
		}
		x.left = map[int64]File{}
		for _, file := range files[min(max(n, 0), len(files)):] {
			x.left[file.Version] = file
		}
		return nil
	})
}
