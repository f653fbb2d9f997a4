package child

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/report"
	"github.com/slipway-k8s/slipway/internal/retry"
	"github.com/slipway-k8s/slipway/internal/test/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const shop = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: shop}
spec:
  replicas: 0
  selector: {matchLabels: {app: shop}}
  template:
    metadata: {labels: {app: shop}}
    spec:
      containers: [{name: shop, image: "example.com/shop:1"}]`

// jobRun runs a command in a child of Deployment/shop, on a real API server.
type jobRun struct {
	*testenv.Space
	t     *testing.T
	job   *Job
	shown *testenv.Buffer
}

func newJobRun(t *testing.T) jobRun {
	t.Helper()
	t.Parallel()
	r := jobRun{Space: testenv.Namespace(t), t: t, shown: &testenv.Buffer{}}
	cfg, err := config.Parse("config", []byte("{apiVersion: slipway/v1, tasks: [{name: t, from: Deployment/shop, run: [t]}]}"))
	if err != nil {
		t.Fatal(err)
	}
	client, err := kube.New(r.Cluster.Config, kube.Options{Namespace: r.Name})
	if err != nil {
		t.Fatal(err)
	}
	r.job = &Job{Kube: client, Report: report.New(r.shown, r.shown, report.Text), Name: "child", From: *cfg.Tasks[0].From}
	return r
}

func (r jobRun) run(ctx context.Context) (Result, error) {
	ctx, cancel := context.WithTimeout(ctx, testenv.Patience)
	defer cancel()
	return r.job.Run(ctx, Command{Object: "task/t", Step: "run", Argv: []string{"t"}, Accepts: func(Result) bool { return true }})
}

// stopAt returns a context that is stopped once the text has been shown.
func (r jobRun) stopAt(text string) context.Context {
	ctx, stop := retry.WithStop(r.t.Context())
	go func() {
		_ = r.awaitShown(text) // if it never is, the test's own checks fail
		stop()
	}()
	return ctx
}

func (r jobRun) awaitShown(text string) error {
	return testenv.Poll(func() error {
		if !strings.Contains(r.shown.String(), text) {
			return fmt.Errorf("%q was not shown", text)
		}
		return nil
	})
}

func (r jobRun) wantStoppedWithNoChild(ctx context.Context) {
	r.t.Helper()
	if _, err := r.run(ctx); !errors.Is(err, retry.ErrStopped) || r.Get("Job/child") != nil {
		r.t.Fatalf("got %v and the child %v:\n%s", err, r.Get("Job/child"), r.shown)
	}
}

func TestNoChildIsCreatedAfterAStop(t *testing.T) {
	r := newJobRun(t)
	r.Apply(shop)
	ctx, stop := retry.WithStop(t.Context())
	stop()
	r.wantStoppedWithNoChild(ctx)
}

func TestStopEndsTheWaitForTheWorkload(t *testing.T) {
	r := newJobRun(t)
	r.wantStoppedWithNoChild(r.stopAt("does not exist"))
}

func TestStopWithdrawsAChildThatCannotStart(t *testing.T) {
	r := newJobRun(t)
	r.Apply(shop + "\n      priorityClassName: absent")
	r.wantStoppedWithNoChild(r.stopAt("cannot start"))
}

func TestStopLetsARunningChildEnd(t *testing.T) {
	r := newJobRun(t)
	r.Apply(shop)
	ctx, stop := retry.WithStop(t.Context())
	r.RunKubelet(testenv.Kubelet{Start: func(context.Context, *corev1.Pod) error {
		stop()
		if err := r.awaitShown("run is running"); err != nil {
			return err
		}
		return testenv.Exit(7)
	}})
	if result, err := r.run(ctx); err != nil || result.ExitCode != 7 || r.Get("Job/child") != nil {
		t.Fatalf("got exit %d, %v:\n%s", result.ExitCode, err, r.shown)
	}
}

func TestChildOfAHeldWorkloadIsNotHeld(t *testing.T) {
	r := newJobRun(t)
	r.job.Hold = "held"
	const held, other = "{name: HOLD, valueFrom: {configMapKeyRef: {name: held, key: v2}}}", "{name: OTHER, valueFrom: {configMapKeyRef: {name: other, key: v2}}}"
	r.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: other}, data: {v2: open}}")
	r.Apply(shop + `
      initContainers:
        - {name: slipway-hold, image: example.com/slipway, env: [` + held + `]}
        - {name: proxy, image: example.com/proxy, restartPolicy: Always, env: [` + held + `, ` + other + `]}`)
	started := make(chan *corev1.Pod, 1)
	r.RunKubelet(testenv.Kubelet{Start: func(_ context.Context, child *corev1.Pod) error {
		started <- child.DeepCopy()
		return testenv.Exit(0)
	}})
	if _, err := r.run(t.Context()); err != nil {
		t.Fatal(err)
	}
	child := <-started
	if len(child.Spec.InitContainers) != 1 || child.Labels["app"] != "" {
		t.Fatalf("the child has the labels %v and the init containers %v", child.Labels, child.Spec.InitContainers)
	}
	expect(t, child.Spec.InitContainers[0].Env, "["+other+"]")
}
