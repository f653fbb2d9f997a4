package e2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/e2e/cluster"
)

// stream sends requests until its test ends. A rollout of pods that do not drain may lose
// the odd one while endpoints change, so it tells failures of TLS from the rest.
type stream struct {
	app *cluster.App
	// stop lets the requests that are under way end.
	stop    func()
	sending sync.RWMutex

	mu                sync.Mutex
	answered          int
	lost, tlsFailures []error
	// firstFailure and lastFailure are when requests were lost.
	firstFailure, lastFailure time.Time
}

func startStream(t *testing.T, app *cluster.App, send func(context.Context) error) *stream {
	s := newStream(t, app, 50*time.Millisecond, send)
	s.awaitAnswers()
	return s
}

func newStream(t testing.TB, app *cluster.App, pause time.Duration, send func(context.Context) error) *stream {
	var senders sync.WaitGroup
	running, cancel := context.WithCancel(t.Context())
	s := &stream{app: app, stop: func() { cancel(); senders.Wait() }}
	// A second sender goes on while the first waits for a pod that has gone.
	for range 2 {
		senders.Go(func() {
			for ticks := time.Tick(pause); running.Err() == nil; <-ticks {
				s.sending.RLock()
				s.count(send(t.Context()))
				s.sending.RUnlock()
			}
		})
	}
	t.Cleanup(s.stop)
	return s
}

func (s *stream) count(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case err == nil:
		s.answered++
	case strings.Contains(err.Error(), "tls:"), strings.Contains(err.Error(), "x509:"), strings.Contains(err.Error(), "root certificates"):
		s.tlsFailures = append(s.tlsFailures, err)
	default:
		if s.lastFailure = time.Now(); len(s.lost) == 0 {
			s.firstFailure = s.lastFailure
		}
		s.lost = append(s.lost, fmt.Errorf("at %s: %w", time.Now().Format(time.StampMilli), err))
	}
}

func (s *stream) totals() (answered, lost int, tlsFailures []error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.answered, len(s.lost), s.tlsFailures
}

// take returns and forgets the outcome of every request begun so far.
func (s *stream) take() (answered int, failures []error) {
	s.sending.Lock()
	defer s.sending.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	answered, failures = s.answered, slices.Concat(s.lost, s.tlsFailures)
	s.answered, s.lost, s.tlsFailures = 0, nil, nil
	return answered, failures
}

// awaitAnswers waits until 20 more requests have been answered, or one has failed TLS.
func (s *stream) awaitAnswers() {
	before, _, _ := s.totals()
	s.app.Eventually("requests to be answered", func() error {
		if answered, _, tlsFailures := s.totals(); answered < before+20 && len(tlsFailures) == 0 {
			return errors.New("too few were")
		}
		return nil
	})
}

func (s *stream) checkNoTLSFailure(t *testing.T, during string) {
	t.Helper()
	s.awaitAnswers()
	answered, lost, tlsFailures := s.totals()
	if len(tlsFailures) > 0 {
		t.Fatalf("%s: %d requests failed TLS, the first with: %v", during, len(tlsFailures), tlsFailures[0])
	}
	t.Logf("%s: %d requests answered so far, %d lost otherwise, no TLS failure", during, answered, lost)
}

// awaitTLSFailure shows that the stream can see what it is there to see.
func (s *stream) awaitTLSFailure() {
	s.app.Eventually("the stream to notice a CA that is not trusted", func() error {
		if _, _, tlsFailures := s.totals(); len(tlsFailures) == 0 {
			return errors.New("it counts no TLS failure")
		}
		return nil
	})
}

func fetch(ctx context.Context, url string) error {
	return fetchWith(ctx, &http.Client{Timeout: 3 * time.Second}, url)
}

// fetchWith returns the body of any answer but 200 as an error.
func fetchWith(ctx context.Context, web *http.Client, url string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := web.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", response.Status, body)
	}
	return err
}
