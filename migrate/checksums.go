package migrate

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/migrate/internal/history"
)

// verifyChecksums refuses applied files that have changed, and returns those that have no checksum yet.
func (x *executor) verifyChecksums(ctx context.Context, a agenda) (adopt []history.File, err error) {
	if x.source.options.NoChecksums {
		return nil, nil
	}
	var errs []error
	for _, file := range slices.Concat(a.applied, a.baseline) {
		if x.checksums[file.Version] == "" {
			text, err := x.source.read(file)
			if err = errors.Join(err, ctx.Err()); err != nil {
				return nil, err
			}
			x.checksums[file.Version] = history.Checksum(text)
		}
	}
	for _, file := range a.applied {
		row, known := x.seen.Rows[file.Version]
		accept := fmt.Sprintf("UPDATE %s SET checksum = '%s' WHERE version = %d", x.store.Checksums.Quoted, x.checksums[file.Version], file.Version)
		switch {
		case !known:
			adopt = append(adopt, file)
		case row.Checksum == x.checksums[file.Version]:
		case row.Name != file.Name:
			errs = append(errs, problem.Refused(x.Name, "version %d was applied from %s, and %s is another file", file.Version, row.Name, file.Name).
				Fix("give this file a new number; %s; if it is the same migration, run: %s", sharedHint, accept))
		default:
			errs = append(errs, problem.Refused(x.Name, "%s has been edited since it was applied", file.Name).
				Fix("restore it, and put the change in a new file; or, if the schema already matches it, run: %s", accept))
		}
	}
	return adopt, errors.Join(errs...)
}
