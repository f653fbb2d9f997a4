package migrate

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/migrate/internal/history"
	"github.com/slipway-k8s/slipway/migrate/internal/script"
)

// verifyChecksums refuses applied files that have changed, and returns those whose rows are missing or out of date.
func (x *executor) verifyChecksums(ctx context.Context, a agenda) (adopt []history.File, err error) {
	if x.source.options.NoChecksums {
		return nil, nil
	}
	if early := x.ahead.stop(); early != nil {
		// What was read ahead may confirm a row. Nothing is refused or stored on its word.
		maps.DeleteFunc(early, func(version int64, checksum string) bool { return checksum != x.seen.Rows[version].Checksum })
		x.checksums = early
	}
	for _, file := range slices.Concat(a.applied, a.baseline) {
		if x.checksums[file.Version] == "" {
			text, err := x.source.read(file)
			if err = errors.Join(err, ctx.Err()); err != nil {
				return nil, err
			}
			x.checksums[file.Version] = script.Checksum(text, x.syntax())
		}
	}
	var errs []error
	for _, file := range a.applied {
		switch row, known := x.seen.Rows[file.Version]; {
		case !known:
			adopt = append(adopt, file)
		case row.Checksum != x.checksums[file.Version]:
			isOutOfDate, err := x.explainDifference(file, row)
			if errs = append(errs, err); isOutOfDate {
				adopt = append(adopt, file)
			}
		}
	}
	return adopt, errors.Join(errs...)
}

// explainDifference is for a file whose row has another checksum. That may be the one of an earlier stored format.
func (x *executor) explainDifference(file history.File, row history.Row) (isOutOfDate bool, err error) {
	text, err := x.source.read(file)
	accept := x.store.Accept(file, x.checksums[file.Version])
	switch {
	case err != nil || row.Checksum == script.TextChecksum(text):
		return err == nil, err
	case row.Name == file.Name:
		return false, problem.Refused(x.Name, "%s has been edited since it was applied", file.Name).
			Fix("restore it, and put the change in a new file; or, if the schema already matches it, run: %s", accept)
	case file == x.source.files[0] && script.ReadDirectives(x.source.format.Name(), text).Squashed:
		return false, nil // the row stays, so that the files as they were still pass after a rollback
	}
	return false, problem.Refused(x.Name, "version %d was applied from %s, and %s is another file", file.Version, row.Name, file.Name).
		Fix("give this file a new number; %s; if it is the same migration, run: %s", sharedHint, accept)
}

// checkMayKeepChecksums goes on without new rows if the user may not write them. The files themselves may need no such right.
func (x *executor) checkMayKeepChecksums(ctx context.Context, w *work) error {
	isDue := len(w.adopt) > 0 || !x.isPlan && len(w.pending)+len(w.baseline) > 0
	if x.source.options.NoChecksums || !isDue {
		return nil
	}
	may, err := x.store.MayWriteChecksums(ctx, x.seen)
	if err == nil && !may {
		w.adopt = nil
		x.Report.Warn(x.Name, fmt.Sprintf("this user may not keep checksums in %s, so an edit to a file may go unnoticed", x.store.Checksums),
			"let it create, read and write that table, or set sql.checksums: false")
	}
	return err
}
