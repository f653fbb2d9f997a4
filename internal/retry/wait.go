package retry

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/slipway-k8s/slipway/internal/problem"
)

// wait remembers the last cause of one wait and tells it on a timer, so that a
// blocked attempt cannot silence it.
type wait struct {
	progress Progress
	began    time.Time

	mu      sync.Mutex
	timer   *time.Timer
	last    error
	told    string
	toldAt  time.Time
	stopped bool
}

func startWait(progress Progress) *wait {
	w := &wait{progress: progress, began: time.Now()}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.timer = time.AfterFunc(quietFor, w.tell)
	return w
}

func (w *wait) note(err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.last = err
}

func (w *wait) noteIfFirst(err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.last == nil {
		w.last = err
	}
}

func (w *wait) tell() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.stopped {
		return
	}
	next := quietFor
	if w.last != nil && (w.last.Error() != w.told || time.Since(w.toldAt) >= repeatAfter) {
		w.told, w.toldAt = w.last.Error(), time.Now()
		for _, p := range problem.All(w.last) {
			w.progress.Waiting(withoutEarlyHint(p, time.Since(w.began)), time.Since(w.began))
		}
		next = 3 * quietFor // a cause that keeps changing must not flood the log
	}
	w.timer.Reset(next)
}

// withoutEarlyHint keeps advice out of a wait that may well be healthy.
func withoutEarlyHint(p *problem.Problem, elapsed time.Duration) *problem.Problem {
	if elapsed < hintAfter {
		return p.Fix("")
	}
	return p
}

func (w *wait) stop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stopped = true
	w.timer.Stop()
}

// end turns the last cause into the failure of a wait that ctx ended.
func (w *wait) end(ctx context.Context) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	var errs []error
	for _, p := range problem.All(w.last) {
		cause := ended{why: ctx.Err(), after: time.Since(w.began), last: p.Cause}
		errs = append(errs, &problem.Problem{Class: problem.ClassFailed, Object: p.Object, Cause: cause, Hint: p.Hint})
	}
	return errors.Join(errs...)
}

// ended is the cause of a wait that ran out or was interrupted.
type ended struct {
	why   error
	after time.Duration
	last  error
}

func (e ended) Error() string {
	how := "interrupted"
	if errors.Is(e.why, context.DeadlineExceeded) {
		how = "timed out"
	}
	return fmt.Sprintf("%s after waiting %s: %v", how, e.after.Round(time.Second), e.last)
}

func (e ended) Unwrap() error { return e.why }

// As passes on the last cause's quote, and nothing else of it.
func (e ended) As(target any) bool {
	quote, wanted := target.(*problem.Quote)
	return wanted && errors.As(e.last, quote)
}
