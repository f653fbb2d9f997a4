package bootstrap_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/slipway-k8s/slipway/bootstrap"
	"github.com/slipway-k8s/slipway/internal/test/testenv"
)

// call is one run inside the test's process, where its graces and transport can be changed.
type call struct {
	t      *testing.T
	done   chan struct{}
	events testenv.Buffer
	result bootstrap.Result
	err    error
}

// roundTrip stands between a run and the API server.
type roundTrip func(r *http.Request, next http.RoundTripper) (*http.Response, error)

type intercepted struct {
	by   roundTrip
	next http.RoundTripper
}

func (i intercepted) RoundTrip(r *http.Request) (*http.Response, error) { return i.by(r, i.next) }

func answer(r *http.Request, code int) (*http.Response, error) {
	return &http.Response{StatusCode: code, Request: r, Body: http.NoBody}, nil
}

func (a *app) parse() *bootstrap.Config {
	a.t.Helper()
	cfg, err := bootstrap.ParseConfig("config", []byte("apiVersion: slipway/v1\n"+a.Expand(a.config)))
	if err != nil {
		a.t.Fatal(err)
	}
	return cfg
}

func (a *app) call(o bootstrap.Options, through ...roundTrip) *call {
	a.t.Helper()
	return a.callUnder(a.t.Context(), o, through...)
}

func (a *app) callUnder(ctx context.Context, o bootstrap.Options, through ...roundTrip) *call {
	a.t.Helper()
	cluster, err := clientcmd.BuildConfigFromFlags("", a.id.Kubeconfig)
	if err != nil {
		a.t.Fatal(err)
	}
	for _, by := range through {
		cluster.Wrap(func(next http.RoundTripper) http.RoundTripper { return intercepted{by, next} })
	}
	c, cfg := &call{t: a.t, done: make(chan struct{})}, a.parse()
	o.Namespace, o.Timeout = a.Name, testenv.Patience
	o.OnEvent = func(e bootstrap.Event) { _, _ = fmt.Fprintln(&c.events, e) }
	go func() {
		defer close(c.done)
		c.result, c.err = bootstrap.Apply(ctx, cluster, cfg, o)
	}()
	a.t.Cleanup(func() { <-c.done })
	return c
}

// ends waits for the call, and checks that its error has each text. With none, it must succeed.
func (c *call) ends(texts ...string) *call {
	c.t.Helper()
	<-c.done
	if (c.err == nil) != (len(texts) == 0) {
		c.t.Fatalf("got the error %v after:\n%s", c.err, &c.events)
	}
	for _, text := range texts {
		if !strings.Contains(c.err.Error(), text) {
			c.t.Errorf("the error lacks %q: %v", text, c.err)
		}
	}
	return c
}

func (c *call) actions() string {
	var actions []string
	for _, change := range c.result.Changes {
		actions = append(actions, change.Object+" "+string(change.Action))
	}
	return strings.Join(actions, ", ")
}

func TestZeroOptionsAreASyncRunThatChangesNoArgument(t *testing.T) {
	a := newApp(t, "timeout: 5s\nsecrets: [{secret: $NS, namespace: default, generate: {password: {}}}]\nworkloads: [{ref: Deployment/absent, namespace: $NS}]")
	cluster, cfg := rest.CopyConfig(a.Cluster.Config), a.parse()
	clusterBefore, cfgBefore := fmt.Sprintf("%+v", *cluster), a.parse()
	result, err := bootstrap.Apply(t.Context(), cluster, cfg, bootstrap.Options{})
	// Only sync waits for a workload.
	if p, _ := errors.AsType[*bootstrap.Problem](err); p == nil || p.Class != bootstrap.ClassFailed || p.Hint == "" || !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
	if len(result.Changes) != 1 || result.Changes[0].Object != "Secret/"+a.Name {
		t.Errorf("got %+v", result)
	}
	if !cfg.Equal(cfgBefore) {
		t.Errorf("the call changed the config to %+v", cfg)
	}
	if after := fmt.Sprintf("%+v", *cluster); after != clusterBefore {
		t.Errorf("the call changed %s to %s", clusterBefore, after)
	}
}

func TestBadArgumentsAreInvalid(t *testing.T) {
	cfg, _ := bootstrap.ParseConfig("config", []byte("apiVersion: slipway/v1"))
	cluster := &rest.Config{Host: "http://127.0.0.1:1"}
	_, noCluster := bootstrap.Apply(t.Context(), nil, cfg, bootstrap.Options{})
	_, notParsed := bootstrap.Plan(t.Context(), cluster, &bootstrap.Config{}, bootstrap.Options{})
	_, noMode := bootstrap.Apply(t.Context(), cluster, cfg, bootstrap.Options{Mode: "Sync"})
	for _, err := range []error{noCluster, notParsed, noMode} {
		if p, _ := errors.AsType[*bootstrap.Problem](err); p == nil || p.Class != bootstrap.ClassInvalid {
			t.Errorf("got %v", err)
		}
	}
}
