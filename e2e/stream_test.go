package e2e

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/e2e/cluster"
)

// stream sends requests until its test ends. Any rollout may lose the odd one while
// endpoints change, so it tells failures of TLS from the rest.
type stream struct {
	app *cluster.App

	mu             sync.Mutex
	answered, lost int
	tlsFailures    []error
}

func startStream(t *testing.T, app *cluster.App, send func(context.Context) error) *stream {
	s := &stream{app: app}
	var senders sync.WaitGroup
	// A second sender goes on while the first waits for a pod that has gone.
	for range 2 {
		senders.Go(func() {
			for ticks := time.Tick(50 * time.Millisecond); t.Context().Err() == nil; <-ticks {
				s.count(send(t.Context()))
			}
		})
	}
	t.Cleanup(senders.Wait)
	s.awaitAnswers()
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
		s.lost++
	}
}

func (s *stream) totals() (answered, lost int, tlsFailures []error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.answered, s.lost, s.tlsFailures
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
