package bootstrap_test

import (
	"bytes"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/slipway-k8s/slipway/bootstrap"
	"github.com/slipway-k8s/slipway/internal/test/testenv/pki"
)

// stuck starts a run, and stops it at its workloads, once it has settled the certificates.
func (a *app) stuck(o bootstrap.Options) (resume func() *call) {
	arrived, resumed := make(chan struct{}), make(chan struct{})
	arrive := sync.OnceFunc(func() { close(arrived) })
	c := a.call(o, func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		if strings.Contains(r.URL.Path, "/deployments") {
			arrive()
			select {
			case <-resumed:
			case <-a.t.Context().Done():
			}
		}
		return next.RoundTrip(r)
	})
	select {
	case <-arrived:
	case <-c.done:
		a.t.Fatalf("the run ended early: %v", c.err)
	}
	return func() *call { close(resumed); return c.ends() }
}

func newStuckApp(t *testing.T) *app {
	a := newApp(t, webhookConfig+"workloads: [Deployment/shop]")
	a.Apply(webhookYAML(shopService) + workloadYAML("Deployment", "shop", "tls", "replicas: 0"))
	return a
}

func TestOlderRunLeavesALaterReleasesCertificate(t *testing.T) {
	for name, c := range map[string]struct {
		mode              bootstrap.Mode
		from, to, service string
	}{
		"a name added":      {bootstrap.Sync, "[shop]}", "[shop, store]}", "shop"},
		"during a renewal":  {bootstrap.Renew, "[shop]}", "[shop, store]}", "shop"},
		"a Service renamed": {bootstrap.Sync, "[shop]}", "[store]}", "store"},
		"a usage added":     {bootstrap.Sync, "[shop]}", "[shop], usages: [server, client]}", "shop"},
		"another subject":   {bootstrap.Sync, "[shop]}", "[shop], organizations: [a]}", "shop"},
		"another algorithm": {bootstrap.Sync, "{secret: ca}", "{secret: ca, keyAlgorithm: RSA-2048}", "shop"},
		"another CA":        {bootstrap.Sync, "{secret: ca}", "{secret: new-ca}", "shop"},
	} {
		t.Run(name, func(t *testing.T) {
			old := newStuckApp(t)
			resume := old.stuck(bootstrap.Options{Mode: c.mode})
			fixed := old.beside(strings.Replace(old.config, c.from, c.to, 1))
			fixed.Apply(webhookYAML("service: {namespace: $NS, name: " + c.service + "}"))
			fixed.apply()
			old.wantNoWrites(func() {
				if c := resume(); !c.result.Superseded || !strings.Contains(c.events.String(), "since this run had settled it") {
					t.Errorf("the old run did not stand down:\n%s", &c.events)
				}
			})
			fixed.wantAtRest()
			fixed.wantRollouts("Deployment/shop", 1)

			// A rollback is a new run.
			old.Apply(webhookYAML(shopService))
			if c := old.call(bootstrap.Options{}).ends(); c.result.Superseded {
				t.Errorf("the rollback stood down:\n%s", &c.events)
			}
			old.wantRollouts("Deployment/shop", 2)
			old.wantServable("tls", "shop")
		})
	}
}

func TestStuckRunRepairsWhatNoLaterReleaseWrote(t *testing.T) {
	for name, meanwhile := range map[string]func(*app){
		"a wipe": func(a *app) { a.Apply(secretYAML("tls", "tls.crt", "", "tls.key", "")) },
		"a template's certificate": func(a *app) {
			root := pki.Root()
			leaf := root.Leaf(pki.Names("shop"))
			a.Apply(secretYAML("tls", "tls.crt", leaf.CertPEM(), "tls.key", leaf.KeyPEM(), "ca.crt", root.CertPEM()))
			a.Apply(webhookYAML(shopService + ", caBundle: " + b64(root.CertPEM())))
		},
		"a run of its own config": func(a *app) { a.Delete("Secret/tls"); a.Delete("Secret/ca"); a.apply() },
		"a rotation":              func(a *app) { a.edit("{secret: ca}", "{secret: ca, generation: 2}"); a.apply() },
	} {
		t.Run(name, func(t *testing.T) {
			a := newStuckApp(t)
			resume := a.stuck(bootstrap.Options{})
			meanwhile(a)
			if c := resume(); c.result.Superseded {
				t.Errorf("it stood down:\n%s", &c.events)
			}
			a.wantServable("tls", "shop")
			a.wantAtRest()
		})
	}
}

// releaseOptions applies a release, and returns the options of its run.
func (a *app) releaseOptions(digest string) bootstrap.Options {
	name, _, _ := strings.Cut(strings.TrimPrefix(a.release(digest), "--release="), "=")
	return bootstrap.Options{Release: bootstrap.Release{ConfigMap: name, Digest: digest}}
}

func TestNewestRunRepairsWhatAnotherConfigWrote(t *testing.T) {
	a := newStuckApp(t)
	resume := a.stuck(a.releaseOptions("newest"))
	a.beside(strings.Replace(a.config, "[shop]}", "[shop, store]}", 1)).apply()
	if c := resume(); c.result.Superseded {
		t.Errorf("it stood down:\n%s", &c.events)
	}
	a.wantAtRest()
}

func TestRevertWinsOverAWriteThatIsOnItsWay(t *testing.T) {
	a := newStuckApp(t)
	good := a.config
	a.call(a.releaseOptions("good")).ends()
	certificate := a.cert("tls")

	a.edit("[shop]}", "[shop, typo]}")
	sent, reverted := make(chan struct{}), make(chan struct{})
	send := sync.OnceFunc(func() { close(sent) })
	bad := a.call(a.releaseOptions("bad"), func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		if r.Method != http.MethodGet && strings.HasSuffix(r.URL.Path, "/secrets/tls") && r.ContentLength > int64(len(certificate)) {
			send()
			<-reverted
			r = r.WithContext(t.Context()) // it has left, and cannot be called back
		}
		return next.RoundTrip(r)
	})
	<-sent
	a.config = good
	revert := a.call(a.releaseOptions("good"))
	<-revert.done
	close(reverted)
	if revert.ends().result.Superseded || !bad.ends().result.Superseded || !bytes.Equal(a.cert("tls"), certificate) {
		t.Errorf("the revert said:\n%s\nand the run before it:\n%s", &revert.events, &bad.events)
	}
	a.wantNoWrites(func() { a.call(a.releaseOptions("good")).ends() })
}

func TestRenewLeavesThePreparedReleasesCertificate(t *testing.T) {
	a := newApp(t, certificateConfig+"report: {configMap: report}")
	old := a.config
	a.apply()
	a.Patch("ConfigMap/report", `{data: {sync: '{"outcome": "succeeded", "time": "2020-01-01T00:00:00Z"}'}}`)
	a.edit("[shop]", "[shop, store]")
	a.start("run", "--mode", "prepare").exits(0)
	a.config = old
	a.wantNoWrites(func() { a.start("run", "--mode", "renew").exits(0, "stands down") })
	// The release never came.
	a.Patch("ConfigMap/report", `{data: {prepare: '{"outcome": "succeeded", "time": "2020-01-02T00:00:00Z"}'}}`)
	a.start("run", "--mode", "renew").exits(0, "is no longer wanted")
}
