// Package retry holds the one wait loop: it retries what is pending, reports
// progress while it lasts, and keeps the last cause for the timeout.
package retry

import (
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/slipway-k8s/slipway/internal/problem"
)

const (
	firstPause = 10 * time.Millisecond
	// longestPause bounds how late the end of a polled wait is noticed.
	longestPause = 300 * time.Millisecond
	// quietFor keeps waits that pass at once out of the log.
	quietFor = time.Second
	// hintAfter is longer than the waits of a healthy run. An error has its hint at any time.
	hintAfter = time.Minute
	// repeatAfter is how often an unchanged cause is told again.
	repeatAfter = 15 * time.Second
)

// Progress hears about waits that last. It must be safe for concurrent use.
type Progress interface {
	Waiting(p *problem.Problem, elapsed time.Duration)
}

// Until calls try until it returns anything but a pending problem. If ctx ends
// first, the error names what was waited for, the last cause and its fix. After
// a stop, it returns ErrStopped in place of trying again.
func Until(ctx context.Context, progress Progress, try func() error) error {
	return Watch(ctx, progress, func(func(error)) error { return try() })
}

// Watch is Until for an attempt that blocks. It calls note with a pending
// problem whenever it learns what it is blocked on, and with nil once that has passed.
func Watch(ctx context.Context, progress Progress, try func(note func(error)) error) error {
	w := startWait(progress)
	defer w.stop()
	waiting, cancel := Waiting(ctx)
	defer cancel()

	pauses := backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(firstPause),
		backoff.WithMaxInterval(longestPause),
		backoff.WithRandomizationFactor(0.2),
		backoff.WithMaxElapsedTime(0), // the default gives up after 15 minutes
	)
	var final error
	err := backoff.Retry(func() error {
		err := try(w.note)
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil && errors.Is(err, ctx.Err()) && !errors.As(err, new(ended)):
			// The attempt was cut short, so an earlier cause says more.
			w.noteIfFirst(err)
		case problem.IsPending(err):
			w.note(err)
		default:
			final = err
			return nil
		}
		return err
	}, backoff.WithContext(pauses, waiting))
	switch {
	case err == nil:
		return final
	case ctx.Err() == nil:
		return ErrStopped
	}
	return w.end(ctx)
}

// Pause sleeps, but no longer than a wait under ctx would.
func Pause(ctx context.Context, duration time.Duration) {
	waiting, cancel := Waiting(ctx)
	defer cancel()
	select {
	case <-waiting.Done():
	case <-time.After(duration):
	}
}
