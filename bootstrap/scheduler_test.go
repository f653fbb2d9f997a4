package bootstrap_test

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/slipway-k8s/slipway/bootstrap"
	"github.com/slipway-k8s/slipway/internal/test/testenv"
)

// scheduler has one request of its runs under way at a time. The seed fixes which run goes
// next, but not how often it polls, so a schedule repeats only roughly. Its log is exact.
type scheduler struct {
	t      *testing.T
	space  *testenv.Space
	random *rand.Rand
	// stored hears of each write that succeeded.
	stored func(*testenv.Object)
	log    testenv.Buffer
}

func newScheduler(t *testing.T, space *testenv.Space, random *rand.Rand, stored func(*testenv.Object)) *scheduler {
	s := &scheduler{t: t, space: space, random: random, stored: stored}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(s.log.String())
		}
	})
	return s
}

func (s *scheduler) logf(format string, args ...any) {
	_, _ = fmt.Fprintf(&s.log, format+"\n", args...)
}

// run is a call of Apply whose requests wait for the scheduler.
type run struct {
	name, config string
	options      bootstrap.Options
	cancel       func()
	arrivals     chan parked
	parked       []parked
	done         chan struct{}
	result       bootstrap.Result
	err          error

	// ended says that the scheduler has seen it end, and atWorkloads that its first look at the certificates is over.
	ended, atWorkloads bool
	writes             int
}

func (r *run) live() bool { return !r.ended }

// parked is a request that the scheduler will send itself.
type parked struct {
	*http.Request
	next   http.RoundTripper
	answer chan *http.Response
}

func (s *scheduler) start(name, config string, o bootstrap.Options) *run {
	cfg, err := bootstrap.ParseConfig(name, []byte("apiVersion: slipway/v1"+s.space.Expand(config)))
	if err != nil {
		s.t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(s.t.Context())
	r := &run{name: name, config: config, options: o, cancel: cancel, arrivals: make(chan parked, 100), done: make(chan struct{})}
	cluster := rest.CopyConfig(s.space.Cluster.Config)
	cluster.Wrap(func(next http.RoundTripper) http.RoundTripper { return intercepted{r.park(ctx), next} })
	o.Namespace, o.Timeout = s.space.Name, 10*testenv.Patience
	o.OnEvent = func(e bootstrap.Event) {
		if e.Kind != bootstrap.KindChange || e.Change.Action != bootstrap.Unchanged {
			s.logf("    %s: %s", name, e)
		}
	}
	s.logf("%s starts", name)
	go func() {
		defer close(r.done)
		r.result, r.err = bootstrap.Apply(ctx, cluster, cfg, o)
	}()
	s.t.Cleanup(func() { <-r.done })
	return r
}

func (r *run) park(alive context.Context) roundTrip {
	return func(request *http.Request, next http.RoundTripper) (*http.Response, error) {
		if request.URL.Query().Has("watch") {
			return next.RoundTrip(request)
		}
		p := parked{request, next, make(chan *http.Response, 1)}
		r.arrivals <- p
		select {
		case response := <-p.answer:
			return response, nil
		case <-request.Context().Done():
		case <-alive.Done():
		}
		return nil, errors.New("killed")
	}
}

// advanceToWrite stops when the run's nth write is on its way, or the run has ended.
func (s *scheduler) advanceToWrite(r *run, n int) {
	isWrite := func(p parked) bool { return p.Method != http.MethodGet }
	for s.gather(r); r.live() && (r.writes < n-1 || !slices.ContainsFunc(r.parked, isWrite)); s.gather(r) {
		s.advance(r)
	}
}

// gather waits until the run has a request to send, or has ended.
func (s *scheduler) gather(r *run) {
	if len(r.parked) == 0 && r.live() {
		select {
		case p := <-r.arrivals:
			r.parked = append(r.parked, p)
		case <-r.done:
			if r.ended = true; r.err != nil {
				s.t.Fatalf("%s failed: %v", r.name, r.err)
			}
		case <-time.After(testenv.Patience):
			s.t.Fatalf("%s is stuck", r.name)
		}
	}
	for len(r.arrivals) > 0 {
		r.parked = append(r.parked, <-r.arrivals)
	}
}

// advance sends one request of the run, and reports whether it was a write.
func (s *scheduler) advance(r *run) (write bool) {
	if s.gather(r); !r.live() {
		return false
	}
	slices.SortFunc(r.parked, func(a, b parked) int { return cmp.Compare(a.URL.Path, b.URL.Path) })
	i := int(s.random.Float64() * float64(len(r.parked)))
	p := r.parked[i]
	r.parked = slices.Delete(r.parked, i, i+1)
	r.atWorkloads = r.atWorkloads || strings.Contains(p.URL.Path, "/deployments/")
	s.send(r, p)
	return p.Method != http.MethodGet
}

func (s *scheduler) send(r *run, p parked) {
	if p.Context().Err() != nil {
		return
	}
	response, err := p.next.RoundTrip(p.WithContext(s.t.Context()))
	if err != nil {
		s.t.Fatal(err)
	}
	body, err := io.ReadAll(response.Body)
	if err := errors.Join(err, response.Body.Close()); err != nil {
		s.t.Fatal(err)
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	defer func() { p.answer <- response }()
	if p.Method == http.MethodGet {
		return
	}
	r.writes++
	s.logf("%s writes %s/%s: %d", r.name, path.Base(path.Dir(p.URL.Path)), path.Base(p.URL.Path), response.StatusCode)
	if obj := new(testenv.Object); response.StatusCode < http.StatusMultipleChoices {
		if err := obj.UnmarshalJSON(body); err != nil {
			s.t.Fatal(err)
		}
		s.stored(obj)
	}
}

func (s *scheduler) finish(r *run) *run {
	for r.live() {
		s.advance(r)
	}
	return r
}

// kill lets no more of the run's requests through.
func (s *scheduler) kill(r *run) {
	s.logf("%s is killed", r.name)
	r.cancel()
	<-r.done
	r.ended = true
}
