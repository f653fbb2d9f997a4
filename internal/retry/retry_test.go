package retry

import (
	"context"
	"errors"
	"fmt"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-k8s/slipway/internal/problem"
)

// These tests run on synctest's clock, so an hour takes no time.

type heard []string

func (h *heard) Waiting(p *problem.Problem, elapsed time.Duration) {
	*h = append(*h, fmt.Sprint(elapsed, " ", p))
}

func TestEndOfALongWaitIsNoticedAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ready := time.Now().Add(time.Hour)
		err := Until(t.Context(), new(heard), func() error {
			if time.Now().Before(ready) {
				return problem.Pending("db", "down")
			}
			return nil
		})
		if late := time.Since(ready); err != nil || late > 400*time.Millisecond {
			t.Errorf("noticed %v late: %v", late, err)
		}
	})
}

func TestOnlyPendingIsRetried(t *testing.T) {
	tries := 0
	err := Until(t.Context(), new(heard), func() error { tries++; return io.EOF })
	if !errors.Is(err, io.EOF) || tries != 1 {
		t.Errorf("%d tries, then %v", tries, err)
	}
}

func TestBlockedWaitReportsProgressAndItsTimeoutKeepsTheCause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
		defer cancel()
		var progress heard
		err := Watch(ctx, &progress, func(note func(error)) error {
			note(problem.Pending("db", "down").Fix("start it"))
			<-ctx.Done()
			return ctx.Err()
		})
		p := problem.From(err)
		progress = append(progress, p.Error(), p.Hint, fmt.Sprint(problem.ExitCode(err), problem.IsPending(err)))
		want := heard{"1s db: down", "16s db: down", "db: timed out after waiting 20s: down", "start it", "1 false"}
		if diff := cmp.Diff(want, progress); diff != "" {
			t.Error(diff)
		}
	})
}

func TestInnerTimeoutPassesThroughAnOuterWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		err := Until(ctx, new(heard), func() error {
			return Until(ctx, new(heard), func() error { return problem.Pending("db", "down") })
		})
		if want := "db: timed out after waiting 1m0s: down"; err == nil || err.Error() != want {
			t.Errorf("got %v, want %s", err, want)
		}
	})
}
