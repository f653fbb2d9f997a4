package bootstrap_test

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/slipway-k8s/slipway/bootstrap"
	"github.com/slipway-k8s/slipway/internal/test/testenv"
)

// release is the installer's write of the config's ConfigMap. It returns the flag of that release's Job.
func (a *app) release(digest string) string {
	a.t.Helper()
	name := a.id.User[strings.LastIndex(a.id.User, ":")+1:]
	a.Apply(fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, annotations: {slipway/job: %s}}}", name, digest))
	return "--release=" + name + "=" + digest
}

func TestSupersededRunStandsDownAndARollbackStillWins(t *testing.T) {
	a := newApp(t, certificateConfig+reportConfig+"workloads: [Deployment/shop]")
	a.Apply(workloadYAML("Deployment", "shop", "tls"))
	old := a.release("old")
	stuck := a.start("run", old).says("waiting: Deployment/shop")

	a.edit("[shop]", "[shop, store]")
	fixed := a.release("fixed")
	stuck.exits(0, `"step":"release"`, "this run stands down", "warning: ConfigMap/")
	a.status().exits(0, "superseded at", "release old")
	a.start("run", fixed, "--wait=false").exits(0, "was not among its names")

	a.edit("[shop, store]", "[shop]")
	a.wantNoWrites(func() { a.start("run", old, "--mode", "renew").exits(0, "stands down") })
	a.start("run", a.release("old"), "--wait=false").exits(0, "is no longer wanted")
}

func TestRunThatIsSupersededAfterItLookedWritesNothing(t *testing.T) {
	a := newApp(t, certificateConfig)
	name, _, _ := strings.Cut(strings.TrimPrefix(a.release("old"), "--release="), "=")
	c := a.call(bootstrap.Options{Release: bootstrap.Release{ConfigMap: name, Digest: "old"}}, func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		if strings.HasSuffix(r.URL.Path, "/secrets/ca") {
			a.release("new")
		}
		return next.RoundTrip(r)
	}).ends()
	if !c.result.Superseded || a.Get("Secret/ca") != nil {
		t.Errorf("got %+v", c.result)
	}
}

func TestRenewalOfAnUpgradeThatFailedBeforeItsCronJobGoesOn(t *testing.T) {
	a := newApp(t, certificateConfig)
	old := a.release("old")
	a.release("new")
	name, _, _ := strings.Cut(strings.TrimPrefix(old, "--release="), "=")
	a.Patch("ConfigMap/"+name, fmt.Sprintf("{data: {slipway.yaml: %q}}", "apiVersion: slipway/v1"+certificateConfig))
	a.start("run", old).exits(0, "stands down")
	a.start("run", old, "--mode", "renew").exits(0, `"Secret/tls","action":"created"`)
}

func TestReleaseWithoutItsAnnotationIsAnError(t *testing.T) {
	a := newApp(t, certificateConfig)
	flag := a.release("old")
	a.release("''")
	a.wantNoWrites(func() { a.start("run", flag).exits(2, "it lacks the annotation slipway/job") })
}

func TestRunWithNoRightToItsReleaseGoesOn(t *testing.T) {
	a := newApp(t, certificateConfig)
	a.start("run", "--release", "forbidden=1").exits(0, `"Secret/tls","action":"created"`)
}

// slowTask makes a run wait, after its migrations, for a file in its own folder.
const slowTask = "\ntasks: [{name: slow, run: [sh, -c, 'echo begun; until [ -e go ]; do sleep 0.02; done']}]"

func TestSlowRunDoesNotPutBackAnOlderSchemaLabel(t *testing.T) {
	a := newSQLApp(t, "{url: {secret: db, key: uri}}")
	a.Apply(secretYAML("db", "uri", a.db.URL))
	a.start("run").exits(0)
	quick, oldFiles := a.config, t.TempDir()
	if err := os.CopyFS(oldFiles, os.DirFS(a.dir)); err != nil {
		t.Fatal(err)
	}
	a.config, a.app.dir = strings.Replace(quick, a.dir, oldFiles, 1)+slowTask, t.TempDir()
	slow := a.start("run").says("begun")

	a.config = quick
	a.migration("2_orders.sql", "CREATE TABLE orders (id int);")
	a.start("run").exits(0, "schema changed")
	if err := os.WriteFile(filepath.Join(a.app.dir, "go"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	slow.exits(0, "stands down", "it has gone on to version 2")
	a.sync()
	a.wantRollouts("Deployment/shop", 2)
}

func TestWorkloadThatTwoConfigsListRestartsOnlyWhenAnInputChanged(t *testing.T) {
	a := newApp(t, "workloads: [{ref: Deployment/gateway, secrets: [a, b]}]")
	a.Apply(workloadYAML("Deployment", "gateway", "a", "replicas: 0") + "---\n" + secretYAML("a", "key", "1") + "\n---\n" + secretYAML("b", "key", "1"))
	syncOf := func(secret string, changes ...string) {
		t.Helper()
		a.config = "workloads: [{ref: Deployment/gateway, secrets: [" + secret + "]}]"
		a.sync(changes...)
	}
	const restarted = "Deployment/gateway restarted"
	syncOf("a", restarted)
	syncOf("b", restarted)
	syncOf("a")
	a.Apply(secretYAML("a", "key", "2"))
	syncOf("b")
	syncOf("a", restarted)
	syncOf("b")
	a.wantRollouts("Deployment/gateway", 3)
}

func TestPartitionSaysHowManyPodsHaveTheOldInputs(t *testing.T) {
	a := newApp(t, certificateConfig+awaiting+"workloads: [StatefulSet/store]")
	a.RunKubelet(testenv.Kubelet{})
	a.Apply(workloadYAML("StatefulSet", "store", "tls", "replicas: 3", "updateStrategy: {rollingUpdate: {partition: 3}}"))
	a.awaitPods(3)
	a.start("run").exits(0, `"step":"rollouts","object":"StatefulSet/store","action":"skipped","reason":"3 of 3 pods still have the old inputs`)
	a.Patch("StatefulSet/store", "{spec: {updateStrategy: {rollingUpdate: {partition: 1}}}}")
	a.start("run").exits(0, "warning: StatefulSet/store: 1 of 3 pods still have the old inputs")
}

func TestPodsThatTheLastCheckRollsAreVerified(t *testing.T) {
	a := newApp(t, certificateConfig+"caBundles: ["+webhookRef+"]\nworkloads: [Deployment/shop]")
	_, port := a.service()
	a.Apply(webhookYAML(shopServiceAt(port)) + workloadYAML("Deployment", "shop", "tls", "replicas: 0"))
	a.endpoints(port, "127.0.0.1")
	a.start("run", "--wait=false").exits(0)
	a.serve("127.0.0.1", port, a.Secret("tls")["tls.crt"], a.Secret("tls")["tls.key"])
	wipe := sync.OnceFunc(func() { a.Delete("Secret/tls") })
	c := a.call(bootstrap.Options{}, func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		if strings.HasSuffix(r.URL.Path, "/endpointslices") {
			wipe()
		}
		return next.RoundTrip(r)
	}).ends()
	if want := "Service/shop verified, Secret/tls created, Deployment/shop restarted, Service/shop verified"; !strings.HasSuffix(c.actions(), want) {
		t.Errorf("got %s", c.actions())
	}
}

func TestFirstInstallDoesNotRollPodsThatWaitedForTheirSecret(t *testing.T) {
	a := newApp(t, certificateConfig+"workloads: [Deployment/shop, Deployment/optional]")
	a.RunKubelet(testenv.Kubelet{Mounts: true})
	// The Secret comes first, so that a slow machine cannot make the pods wait too long.
	a.start("run", "--mode", "prepare").exits(0)
	a.Apply(workloadYAML("Deployment", "shop", "tls") + workloadYAML("Deployment", "optional", "tls, optional: true"))
	for _, name := range []string{"shop", "optional"} {
		testenv.Eventually(t, func() error {
			if testenv.As[appsv1.Deployment](t, a.Get("Deployment/"+name)).Status.ReadyReplicas == 0 {
				return errors.New("not ready")
			}
			return nil
		})
	}
	a.sync("Deployment/shop updated", "Deployment/optional restarted").exits(0, "noted what its new pods start with")
	if sets := a.List("replicasets.apps", "app=shop"); len(sets) != 1 {
		t.Errorf("it has %d ReplicaSets", len(sets))
	}
	a.edit("[shop]", "[store]")
	a.sync("Secret/tls updated", "Deployment/shop restarted", "Deployment/optional restarted").exits(0, "certificates changed")
}
