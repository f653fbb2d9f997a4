package bootstrap_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/internal/test/testenv"
)

// awaitRollout does an installer's wait. It reads a Deployment as a StatefulSet, which has the same counts.
func (a *app) awaitRollout(workload string) {
	a.t.Helper()
	testenv.Eventually(a.t, func() error {
		w := testenv.As[appsv1.StatefulSet](a.t, a.Get(workload))
		s, n := w.Status, *w.Spec.Replicas
		if s.ObservedGeneration < w.Generation || s.Replicas != n || s.UpdatedReplicas != n || s.ReadyReplicas != n {
			return fmt.Errorf("%s is not rolled out: %+v", workload, s)
		}
		return nil
	})
}

func neverReady(context.Context, *corev1.Pod) error { return errors.New("never ready") }

func TestRunWithNothingToProveLeavesTheRolloutToTheInstaller(t *testing.T) {
	a := newSQLApp(t, "{url: {secret: db, key: uri}}")
	a.RunKubelet(testenv.Kubelet{Start: neverReady})
	a.Apply(secretYAML("db", "uri", a.db.URL) + workloadYAML("Deployment", "shop", "none"))
	j := a.start("run").exits(0, "its rollout is not awaited (nothing of this run depends on the rollout)")
	if out := j.all(); strings.Contains(out, "warning") || strings.Contains(out, "hint") {
		t.Errorf("it gives advice:\n%s", out)
	}
}

func TestStuckRolloutCostsOneTimeoutHoweverOftenTheRunIsRetried(t *testing.T) {
	a := newApp(t, "ca: {secret: ca}\ncertificates: [{secret: tls, services: [shop]}]\nworkloads: [Deployment/shop]")
	a.RunKubelet(testenv.Kubelet{Start: neverReady})
	a.Apply(workloadYAML("Deployment", "shop", "tls"))
	a.awaitPods(1)
	a.start("run", "--timeout", "3s").exits(1, "error: Deployment/shop: timed out", "is not ready")
	a.start("run").exits(0)

	const stuck = "Deployment/shop: its rollout has not moved since an earlier run gave up on it"
	a.config += "\n" + awaiting
	a.start("run").exits(1, "error: "+stuck)
	a.Delete("Pod/" + a.List("Pod", "")[0].GetName())
	a.start("run").says("waiting: Deployment/shop").interrupt()
}
