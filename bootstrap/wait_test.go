package bootstrap_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/slipway-k8s/slipway/internal/test/testenv"
)

const cartsCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: carts.$NS.example}
spec:
  group: $NS.example
  scope: Namespaced
  names: {kind: Cart, plural: carts}
  versions: [{name: v1beta1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
`

func TestWaitForGatesOnWhatOthersMake(t *testing.T) {
	a := newApp(t, `
waitFor:
  - CustomResourceDefinition/carts.$NS.example
  - {ref: carts.$NS.example/seeded, condition: Full}
  - Job/load
  - {ref: Secret/nice-to-have, optional: true}
objects:
  - {resource: carts.$NS.example, manifest: {apiVersion: $NS.example/v1beta1, kind: Cart, metadata: {name: seeded}, spec: {size: 9007199254740993, day: 2026-01-01}}}`)
	a.Apply("{apiVersion: batch/v1, kind: Job, metadata: {name: load}, spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: example.com/a}]}}}}")
	a.wantNoWrites(func() { a.start("plan").exits(0, "a run would wait for it") })

	j := a.start("run").says("does not serve this kind yet", "waiting: Job/load: it has no condition Complete yet")
	a.Apply(cartsCRD)
	a.RunKubelet(testenv.Kubelet{Start: exitsWith(0)})
	j.says("it has no condition Full yet", `"Job/load","action":"ready"`)
	a.Patch("carts.$NS.example/seeded", `{status: {conditions: [{type: Full, status: "True"}]}}`)
	j.exits(0, `"Secret/nice-to-have","action":"skipped"`)
	if spec := fmt.Sprint(a.Get("carts.$NS.example/seeded").Object["spec"]); spec != "map[day:2026-01-01 size:9007199254740993]" {
		t.Errorf("the manifest was altered on its way: %s", spec)
	}

	a.edit("size: 9", "size: 1")
	a.sync("carts.$NS.example/seeded updated")
}

func TestLongWaitIsWatchedAndSIGTERMEndsIt(t *testing.T) {
	a := newApp(t, "waitFor: [Secret/license]")
	log, mark := filepath.Join(t.TempDir(), "termination-log"), a.Mark()
	j := a.start("run", "--termination-log", log).says("waiting: Secret/license: it does not exist (")
	j.Signal(syscall.SIGTERM)
	j.exits(1, "error: Secret/license: interrupted after waiting")
	if message, _ := os.ReadFile(log); !strings.HasPrefix(string(message), "error: Secret/license: interrupted") {
		t.Errorf("termination message: %q", message)
	}
	if requests := fmt.Sprint(a.Requests(a.id, mark)); requests != "[get secrets/license watch secrets/license]" {
		t.Errorf("requests: %s", requests)
	}
}

func TestTimeoutNamesEveryObjectWithCauseAndFix(t *testing.T) {
	a := newApp(t, "waitFor: [Secret/license, Deployment/db]")
	a.Apply(workloadYAML("Deployment", "db", "tls"))
	a.start("run", "--timeout", "4s").exits(1,
		"error: Secret/license: timed out after waiting", "it does not exist\nhint: check its name and namespace", "error: Deployment/db: timed out after waiting")
}

func TestMissingPermissionNamesTheRule(t *testing.T) {
	a := newApp(t, "waitFor: [Secret/other]")
	a.config = "waitFor: [" + webhookRef + "]"
	clusterWide := a.start("run")
	a.config = certificateConfig
	a.start("run").exits(1, a.Expand(`hint: add {apiGroups: [""], resources: [secrets], resourceNames: ["tls"], verbs: [get]} to a Role in the namespace $NS`))
	clusterWide.exits(1, "resources: [validatingwebhookconfigurations]", "to a ClusterRole")
}

func TestBadConfigExitsBeforeAnyRequest(t *testing.T) {
	a := newApp(t, certificateConfig)
	a.config += "workload: []\ntimeout: soon"
	mark := a.Mark()
	a.start("run").exits(2, `stdin:5: unknown key "workload"`, "stdin:6: timeout")
	if requests := a.Requests(a.id, mark); len(requests) > 0 {
		t.Errorf("requests: %v", requests)
	}
}

// useServer points the app's runs at a loopback address in place of the API server.
func (a *app) useServer(server string) {
	a.t.Helper()
	a.id.Kubeconfig = filepath.Join(a.t.TempDir(), "kubeconfig")
	kubeconfig := fmt.Sprintf(`{current-context: c, clusters: [{name: c, cluster: {server: %q}}], contexts: [{name: c, context: {cluster: c, namespace: %s}}]}`, server, a.Name)
	if err := os.WriteFile(a.id.Kubeconfig, []byte(kubeconfig), 0o600); err != nil {
		a.t.Fatal(err)
	}
}

func listen(t *testing.T, address string) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func TestAPIServerThatRefusesThenThrottlesThenFailsIsOutlasted(t *testing.T) {
	a := newApp(t, certificateConfig)
	port, portErr := testenv.FreePort()
	upstream, urlErr := url.Parse(a.Cluster.Config.Host)
	transport, err := rest.TransportFor(a.Cluster.Config)
	if portErr != nil || urlErr != nil || err != nil {
		t.Fatal(portErr, urlErr, err)
	}
	a.useServer("http://" + testenv.Loopback(port))
	j := a.start("run").says("cannot reach the API server", "connection refused")

	proxy := httputil.NewSingleHostReverseProxy(upstream)
	proxy.Transport = transport
	var answer atomic.Int32
	answer.Store(http.StatusTooManyRequests)
	server := &httptest.Server{Listener: listen(t, testenv.Loopback(port)), Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if code := answer.Load(); code != 0 {
			w.WriteHeader(int(code))
			_, _ = io.WriteString(w, "overloaded")
			return
		}
		proxy.ServeHTTP(w, r)
	})}}
	server.Start()
	defer server.Close()
	j.says("too many requests")
	answer.Store(http.StatusInternalServerError)
	j.says("an error on the server")
	answer.Store(0)
	j.exits(0, `"Secret/tls","action":"created"`)
}

func TestBlockedEgressIsReportedWhileItLasts(t *testing.T) {
	a := newApp(t, certificateConfig)
	silent := listen(t, "127.0.0.1:0") // accepts, and never answers
	a.useServer("https://" + silent.Addr().String())
	a.start("run").says("waiting: Secret/tls: cannot reach the API server", "NetworkPolicy")
	a.start("run", "--timeout", "1s").exits(1, "error: Secret/tls: timed out", "no answer from the API server", "hint: check that this pod may reach")
}
