package bootstrap_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/internal/test/testenv"
	"github.com/slipway-k8s/slipway/internal/test/testenv/pki"
)

func TestOnlyAChangedInputRestartsAWorkload(t *testing.T) {
	a := newApp(t, certificateConfig+`
workloads:
  - {kind: Deployment, selector: part-of=shop}
  - {ref: Deployment/licensed, secrets: [license]}
  - StatefulSet/store
  - DaemonSet/agent
  - {ref: Deployment/extra, optional: true}`)
	a.RunKubelet(testenv.Kubelet{})
	a.Apply(workloadYAML("Deployment", "shop", "tls") + workloadYAML("Deployment", "licensed", "tls") + workloadYAML("Deployment", "plain", "other") +
		workloadYAML("StatefulSet", "store", "tls") + workloadYAML("DaemonSet", "agent", "tls") + "---\n" + secretYAML("license", "key", "one"))
	serving := []string{"Deployment/shop restarted", "StatefulSet/store restarted", "DaemonSet/agent restarted"}
	a.sync(append(serving, "Secret/ca created", "Secret/tls created", "Deployment/licensed restarted")...).
		exits(0, `"Deployment/extra","action":"skipped"`)
	if status := testenv.As[appsv1.StatefulSet](t, a.Get("StatefulSet/store")).Status; status.CurrentRevision != status.UpdateRevision {
		t.Error("the run ended before the rollout did")
	}

	a.edit("[shop]", "[store]")
	a.sync(append(serving, "Secret/tls updated")...).exits(0, a.Expand("store.$NS.svc.cluster.local was not among its names"), "certificates changed")
	a.Apply(secretYAML("license", "key", "two"))
	a.sync("Deployment/licensed restarted")
	for workload, restarts := range map[string]int64{"Deployment/shop": 2, "Deployment/licensed": 2, "Deployment/plain": 0, "DaemonSet/agent": 2} {
		a.wantRollouts(workload, restarts)
	}
}

func TestWorkloadThatTwoSelectorsMatchBelongsToTheFirst(t *testing.T) {
	a := newApp(t, certificateConfig+`
waitFor: [Secret/license]
workloads: [{kind: Deployment, selector: part-of=shop, secrets: [license]}, {kind: Deployment, selector: part-of}]`)
	a.Apply(workloadYAML("Deployment", "shop", "tls", "replicas: 0") + "---\n" + secretYAML("license", "key", "one"))
	a.sync("Secret/ca created", "Secret/tls created", "Deployment/shop restarted")
	a.wantRollouts("Deployment/shop", 1)
}

func TestRestartOwedByARunThatDiedIsNotLost(t *testing.T) {
	a := newApp(t, certificateConfig+"workloads: [Deployment/shop]")
	a.Apply(workloadYAML("Deployment", "shop", "tls", "replicas: 0"))
	a.start("run").exits(0)
	a.edit("[shop]", "[store]")
	// A run that ends after the Secret leaves what a killed one does.
	a.edit("workloads:", "# workloads:")
	a.sync("Secret/tls updated")
	a.edit("# workloads:", "workloads:")
	a.sync("Deployment/shop restarted")
}

func TestSecretThatTheApplicationFillsCostsOneRestart(t *testing.T) {
	a := newApp(t, "waitFor: [{ref: Secret/tls, keys: [tls.crt]}]\nworkloads: [{ref: Deployment/shop, secrets: [tls]}]")
	a.Apply(workloadYAML("Deployment", "shop", "tls", "replicas: 0") + "---\n" + secretYAML("tls", "tls.crt", ""))
	j := a.start("run").says("waiting: Secret/tls: it has no value for tls.crt")
	a.Apply(secretYAML("tls", "tls.crt", "filled"))
	j.exits(0)
	a.wantRollouts("Deployment/shop", 1)
}

func TestWorkloadThatCannotRollIsNamedWithTheCommandThatFreesIt(t *testing.T) {
	a := newApp(t, certificateConfig+awaiting+"workloads: [Deployment/paused, StatefulSet/manual]")
	a.RunKubelet(testenv.Kubelet{})
	a.Apply(workloadYAML("Deployment", "paused", "tls") + workloadYAML("StatefulSet", "manual", "tls", "updateStrategy: {type: OnDelete}"))
	a.awaitPods(2)
	a.Patch("Deployment/paused", "{spec: {paused: true}}")
	a.start("run").says("it is paused", "its update strategy is OnDelete").
		interrupt(a.Expand("kubectl -n $NS rollout resume deployment/paused"), "delete pod NAME")
	j := a.start("run").says("it is paused")
	a.Patch("Deployment/paused", "{spec: {paused: false}}")
	a.Delete("Pod/manual-0")
	j.exits(0)

	a.Patch("Deployment/paused", "{spec: {paused: true}}")
	a.sync() // paused, but with nothing to roll
}

func (a *app) awaitPods(n int) {
	a.t.Helper()
	testenv.Eventually(a.t, func() error {
		if got := len(a.List("Pod", "")); got != n {
			return fmt.Errorf("%d pods, want %d", got, n)
		}
		return nil
	})
}

func TestStatefulSetStuckOnANeverReadyPodIsNamed(t *testing.T) {
	a := newApp(t, certificateConfig+awaiting+"workloads: [StatefulSet/store]")
	a.RunKubelet(testenv.Kubelet{Start: func(_ context.Context, pod *corev1.Pod) error {
		if pod.Labels["slipway/secrets"] == "" {
			return errors.New("never ready")
		}
		return nil
	}})
	a.Apply(workloadYAML("StatefulSet", "store", "tls"))
	a.awaitPods(1)
	a.start("run", "--wait=false").exits(0, "its rollout is not awaited (--wait=false)")
	testenv.Eventually(t, func() error {
		if set := testenv.As[appsv1.StatefulSet](t, a.Get("StatefulSet/store")); set.Status.ObservedGeneration < 2 {
			return errors.New("the controller has not seen the restart")
		}
		return nil
	})
	a.start("run", "--timeout", "4s").exits(1, "error: StatefulSet/store: timed out", "pod store-0 is not ready", a.Expand("kubectl -n $NS delete pod store-0"))
	a.Delete("Pod/store-0")
	a.sync()
}

func TestPrepareAndRenewSkipWhatIsAbsent(t *testing.T) {
	for _, mode := range []string{"prepare", "renew"} {
		t.Run(mode, func(t *testing.T) {
			a := newApp(t, certificateConfig+"caBundles: ["+webhookRef+`]
workloads: [Deployment/shop, {kind: DaemonSet, selector: a=b}]
objects: [{resource: ConfigMap, manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: seed}}}]`, "mode: "+mode)
			a.start("run", "--mode", mode).exits(0, `"Secret/tls","action":"created"`, `"Deployment/shop","action":"skipped"`, a.Expand(webhookRef+`","action":"skipped"`))
			if made := a.Get("ConfigMap/seed") != nil; made != (mode == "prepare") {
				t.Errorf("the object was made: %v", made)
			}
		})
	}
}

// peers plays pods that load their Secret once, and checks that all that run at one time trust each other.
type peers struct {
	*app
	mu      sync.Mutex
	running map[string]map[string][]byte
	// held lists the slipway/secrets labels whose pods cannot finish terminating.
	held sync.Map
}

func (p *peers) start(_ context.Context, pod *corev1.Pod) error {
	secret, err := p.Cluster.Get(p.Name, "Secret/"+pod.Spec.Volumes[0].Secret.SecretName)
	if err != nil {
		return err
	}
	data := testenv.As[corev1.Secret](p.t, secret).Data
	p.mu.Lock()
	defer p.mu.Unlock()
	for name, peer := range p.running {
		if err := errors.Join(pki.Verify(data["tls.crt"], peer["ca.crt"], "", time.Now()), pki.Verify(peer["tls.crt"], data["ca.crt"], "", time.Now())); err != nil {
			p.t.Errorf("%s and %s: %v", pod.Name, name, err)
		}
	}
	p.running[pod.Name] = data
	return nil
}

func (p *peers) stop(ctx context.Context, pod *corev1.Pod) {
	_ = testenv.Poll(func() error {
		if _, held := p.held.Load(pod.Labels["slipway/secrets"]); held && ctx.Err() == nil {
			return errors.New("held")
		}
		return nil
	})
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.running, pod.Name)
}

// hold keeps the pods of the client's present template alive after their deletion.
func (p *peers) hold() (release func()) {
	label := testenv.As[appsv1.Deployment](p.t, p.Get("Deployment/client")).Spec.Template.Labels["slipway/secrets"]
	p.held.Store(label, true)
	return func() { p.held.Delete(label) }
}

func TestMutualTLSRotationRollsTwiceAndOutwaitsTerminatingPods(t *testing.T) {
	a := newApp(t, `
ca: {secret: ca, generation: 1, minOverlap: 1h}
certificates:
  - {secret: server, services: [shop]}
  - {secret: client, commonName: till, usages: [client]}
workloads: [Deployment/server, Deployment/client]`)
	p := &peers{app: a, running: map[string]map[string][]byte{}}
	a.RunKubelet(testenv.Kubelet{Start: p.start, Stop: p.stop})
	a.Apply(workloadYAML("Deployment", "server", "server") + workloadYAML("Deployment", "client", "client"))
	a.start("run").exits(0)
	a.awaitPods(2)
	leaf := string(a.Secret("server")["tls.crt"])
	wantCAs := func(n int) {
		t.Helper()
		if got := len(pki.Parse(a.Secret("client")["ca.crt"])); got != n {
			t.Fatalf("%d CAs are trusted, want %d", got, n)
		}
	}

	release := p.hold()
	a.edit("generation: 1", "generation: 2")
	a.start("run", "--mode", "prepare").exits(0, "certificates move to the new CA in a later run")
	j := a.start("run").says("is still terminating")
	if string(a.Secret("server")["tls.crt"]) != leaf {
		t.Fatal("the leaf changed while a pod did not trust its CA")
	}
	releaseSecond := p.hold()
	release()
	j.exits(0)
	wantCAs(2)
	a.sync()

	a.edit("minOverlap: 1h", "minOverlap: 0s")
	j = a.start("run").says("is still terminating")
	wantCAs(2)
	releaseSecond()
	j.exits(0, "dropped the earlier CA")
	wantCAs(1)
	a.wantRollouts("Deployment/server", 3)
	a.wantRollouts("Deployment/client", 3)

	a.edit("generation: 2", "generation: 3")
	a.sync("Secret/ca updated", "Secret/server updated", "Secret/client updated", "Deployment/server restarted", "Deployment/client restarted")
	wantCAs(1)
}

func exitsWith(code testenv.Exit) func(context.Context, *corev1.Pod) error {
	return func(context.Context, *corev1.Pod) error { return code }
}
