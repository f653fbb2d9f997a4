package e2e

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"text/template"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/e2e/cluster"
)

const (
	storeChart    = "e2e/testdata/store"
	storeReplicas = 2
)

// storeRelease is what the chart's values.tmpl takes.
type storeRelease struct {
	// Workloads maps each name to its kind.
	Workloads map[string]string
	// MigratedBy is "sql" or "from", or "hook" for a plain Job and no Slipway.
	MigratedBy                      string
	Held, Recreate, TLS, NeverReady bool
	Image, Columns                  string
	Migrations, DNSNames, WaitFor   []string
}

// store is an application that fails its requests on the wrong schema. A test changes its release, and then applies it.
type store struct {
	*cluster.App
	storeRelease
	t              testing.TB
	db             *cluster.Postgres
	installer      installer
	starts         map[string]*cluster.Starts
	requests       map[string]*stream
	requestTimeout time.Duration
}

func newStore(t testing.TB, app *cluster.App, with newInstaller, first storeRelease) *store {
	first.Columns, first.Migrations = "id, owner", []string{"CREATE TABLE items (id bigint, owner text);"}
	first.DNSNames, first.WaitFor = []string{}, []string{}
	if first.Workloads == nil {
		first.Workloads = map[string]string{"store": "Deployment"}
	}
	s := &store{
		App: app, storeRelease: first, t: t, db: app.Postgres().Arrive(), installer: with(t, app, storeChart),
		starts: map[string]*cluster.Starts{}, requests: map[string]*stream{},
	}
	for name := range s.Workloads {
		s.starts[name] = app.WatchStarts("app=" + name)
	}
	return s
}

// addColumn makes a release that needs its migration.
func (s *store) addColumn(name string) {
	s.Columns += ", " + name
	s.Migrations = append(slices.Clone(s.Migrations), "ALTER TABLE items ADD COLUMN "+name+" text;")
}

func (s *store) writeValues() {
	s.t.Helper()
	asJSON := func(value any) (string, error) { text, err := json.Marshal(value); return string(text), err }
	parsed, err := template.New("").Funcs(template.FuncMap{"json": asJSON}).Parse(s.Read(storeChart + "/values.tmpl"))
	s.Check(err)
	var values strings.Builder
	s.Check(parsed.Execute(&values, s.storeRelease))
	s.Write(storeChart+"/values.yaml", values.String())
}

func (s *store) begin() (wait func()) {
	s.t.Helper()
	s.writeValues()
	return s.installer.begin()
}

// install applies the first release, and starts the requests.
func (s *store) install() {
	s.t.Helper()
	s.begin()()
	s.startRequests()
}

// startRequests sends ten requests a second to each workload's Service. What has started so far is forgotten.
func (s *store) startRequests() {
	s.t.Helper()
	for name := range s.Workloads {
		s.AwaitReplicas("app="+name, storeReplicas)
		s.starts[name].Take()
		send := s.requester(cluster.Get[corev1.Service](s.App, name).Spec.ClusterIP, name+"."+s.Namespace+".svc")
		s.Eventually("Service/"+name+" to be routed", func() error { return send(s.t.Context()) })
		s.requests[name] = newStream(s.t, s.App, 200*time.Millisecond, send)
	}
}

func (s *store) requester(ip, serverName string) func(context.Context) error {
	// Slow is not failed, on a node that other tests share.
	web, scheme := &http.Client{Timeout: cmp.Or(s.requestTimeout, 30*time.Second)}, "http"
	if s.TLS {
		roots := x509.NewCertPool()
		roots.AddCert(certificates(s.App, "store-ca", "tls.crt")[0])
		web.Transport, scheme = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, ServerName: serverName}}, "https"
	}
	return func(ctx context.Context) error { return fetchWith(ctx, web, scheme+"://"+ip+":8443") }
}

// migrateSlowly applies the release, and lets its migration go on only once the kubelet has tried to start new pods.
func (s *store) migrateSlowly() {
	s.t.Helper()
	resume := s.db.StallDDL()
	wait := s.begin()
	s.db.AwaitStalledDDL()
	s.awaitHeldPods()
	resume()
	wait()
}

// awaitHeldPods waits until each workload has a pod that waits for its key. None may start meanwhile.
func (s *store) awaitHeldPods() {
	s.t.Helper()
	for name := range s.Workloads {
		s.Eventually("a pod of "+name+" to be held", func() error {
			if started := s.starts[name].Take(); len(started) > 0 {
				s.t.Fatalf("%v started before the schema was ready", started)
			}
			if !slices.ContainsFunc(s.Pods("app="+name), isHeld) {
				return fmt.Errorf("none of %d is", len(s.Pods("app="+name)))
			}
			return nil
		})
	}
}

func isHeld(pod corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.InitContainerStatuses, func(c corev1.ContainerStatus) bool {
		return c.Name == "slipway-hold" && c.State.Waiting != nil && c.State.Waiting.Reason == "CreateContainerConfigError"
	})
}

// checkEachReplicaStartedOnce also checks that no container restarted and no request failed.
func (s *store) checkEachReplicaStartedOnce(during string) {
	s.t.Helper()
	want := map[string]int{}
	for name := range s.Workloads {
		want[name] = storeReplicas
	}
	s.checkStarts(during, want)
}

// checkStarts waits until the old pods are gone, and compares how many of each workload's have started since the last check.
func (s *store) checkStarts(during string, want map[string]int) {
	s.t.Helper()
	for _, name := range slices.Sorted(maps.Keys(s.Workloads)) {
		s.AwaitReplicas("app="+name, storeReplicas)
		if started := s.starts[name].Take(); len(started) != want[name] {
			s.t.Fatalf("%s started %d pods of %s, want %d: %v\n%s", during, len(started), name, want[name], started, s.JobLog())
		}
	}
	s.checkNoRequestFailed(during)
}

func (s *store) checkNoRequestFailed(during string) {
	s.t.Helper()
	for name, requests := range s.requests {
		answered, failures := requests.take()
		if len(failures) > 0 || answered == 0 {
			s.t.Fatalf("during %s, %s answered %d requests and failed %d: %q", during, name, answered, len(failures), failures[:min(5, len(failures))])
		}
		s.t.Logf("during %s, %s answered all %d requests", during, name, answered)
	}
}

// checkEveryPodServes checks that each pod has a certificate with that name, and the schema that it needs.
func (s *store) checkEveryPodServes(dnsName string) {
	s.t.Helper()
	for name := range s.Workloads {
		for _, pod := range s.Pods("app=" + name) {
			s.Check(s.requester(pod.Status.PodIP, dnsName)(s.t.Context()))
		}
	}
}

func (s *store) openKeys() []string {
	return slices.Sorted(maps.Keys(cluster.Get[corev1.ConfigMap](s.App, "store-held").Data))
}
