package sweep_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/internal/status"
	"github.com/slipway-k8s/slipway/internal/test/testenv"
)

// The Deployment's pod must be woken in each release, and its schema never changes.
const heldConfig = `
apiVersion: slipway/v1
timeout: 2m
databases:
  - {name: main, connection: {url: {secret: db, key: url}}, sql: {path: migrations}}
  - {name: still, commands: {upgrade: ["true"]}}
workloads: [{ref: StatefulSet/store, databases: [main]}, {ref: Deployment/worker, databases: [still]}]
hold: {configMap: hold, key: v%d}
report: {configMap: report, events: true}
`

// The ConfigMap "woken" stands for a kubelet that looks again only when it is woken.
const heldWorkload = `
---
apiVersion: apps/v1
kind: %[1]s
metadata: {name: %[2]s}
spec:
  selector: {matchLabels: {app: %[2]s}}
  template:
    metadata: {labels: {app: %[2]s, release: v%[3]d}}
    spec:
      initContainers:
        - name: hold
          image: example.com/slipway
          env:
            - {name: A, valueFrom: {configMapKeyRef: {name: hold, key: v%[3]d}}}
            - {name: B, valueFrom: {configMapKeyRef: {name: %[4]s, key: v%[3]d}}}
      containers: [{name: app, image: example.com/shop}]
`

// heldApp notes each pod that starts, with the schema's version.
type heldApp struct {
	*app
	started chan string
}

func newHeldApp(t *testing.T) heldApp {
	a := heldApp{&app{Space: testenv.Namespace(t), db: testenv.Database(t), dir: t.TempDir()}, make(chan string, 100)}
	a.Apply(fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {url: %q}}", a.beforeDatabase(t, a.db.URL)))
	a.writeKubeconfig(t)
	a.RunKubelet(testenv.Kubelet{Start: func(_ context.Context, pod *corev1.Pod) error {
		if pod.Labels["app"] == "store" {
			a.started <- fmt.Sprint(pod.Labels["release"], " at ", a.version())
		}
		return nil
	}})
	a.onWrite = func(write string) {
		if strings.HasPrefix(write, "PATCH pods worker") {
			a.wake()
		}
	}
	return a
}

func (a heldApp) wake() {
	_, _ = a.Cluster.Apply(a.Name, fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: woken}, data: {v%d: ''}}", a.release))
}

// wakeOnceStruck is the kubelet that looks again by itself, so a run need not repeat a wake that failed.
func (a heldApp) wakeOnceStruck(t *testing.T) (stop func()) {
	var looking sync.WaitGroup
	ctx, cancel := context.WithCancel(t.Context())
	looking.Go(func() {
		for ticks := time.Tick(20 * time.Millisecond); ctx.Err() == nil; <-ticks {
			if _, struck := a.result(); struck {
				a.wake()
				return
			}
		}
	})
	return func() { cancel(); looking.Wait() }
}

func (a heldApp) version() (version int) {
	_ = a.db.QueryRow("SELECT max(version_id) FROM goose_db_version").Scan(&version) // 0 with no table
	return version
}

// hold applies a release of a workload, and waits for its new pod.
func (a heldApp) hold(t *testing.T, kind, name string, release int, secondHold string) {
	t.Helper()
	a.Apply(fmt.Sprintf(heldWorkload, kind, name, release, secondHold))
	testenv.Eventually(t, func() error {
		if len(a.List("Pod", fmt.Sprintf("app=%s,release=v%d", name, release))) == 0 {
			return errors.New("the new pod is not there yet")
		}
		return nil
	})
}

// deploy runs a release with an additive and a contracting file, and one write spoilt.
func (a heldApp) deploy(t *testing.T, target string, f fault) {
	t.Helper()
	a.release++
	n := a.release
	a.write(t, "slipway.yaml", fmt.Sprintf(heldConfig, n))
	a.write(t, fmt.Sprintf("migrations/%d_add.sql", 2*n-1), fmt.Sprintf("-- +goose Up\nCREATE TABLE t%d (id int);\n", n))
	a.write(t, fmt.Sprintf("migrations/%d_drop.sql", 2*n), fmt.Sprintf("-- +goose Up\n-- slipway:finish\nDROP TABLE IF EXISTS t%d;\n", n-1))
	if strings.HasPrefix(target, "DELETE pods") {
		// A release that never ran leaves a held pod, which its StatefulSet does not replace.
		a.hold(t, "StatefulSet", "store", 1000+n, "hold")
		a.Apply(fmt.Sprintf(heldWorkload, "StatefulSet", "store", n, "hold"))
	} else {
		a.hold(t, "StatefulSet", "store", n, "hold")
	}
	a.hold(t, "Deployment", "worker", n, "woken")

	a.aim(target, f)
	if strings.HasPrefix(target, "PATCH pods") {
		defer a.wakeOnceStruck(t)()
	}
	code, output := a.run(t)
	writes, struck := a.result()
	if target != "" && !struck {
		t.Fatalf("%s was not among the writes %q:\n%s", target, writes, output)
	}
	if f.kills {
		a.wake()
		a.aim("", fault{})
		code, output = a.run(t)
	}
	// The only pod of the StatefulSet is gone before the migrations, so the contracting file runs in its turn.
	if want := fmt.Sprintf("v%d at %d", n, 2*n); code != 0 || len(a.started) != 1 || <-a.started != want {
		t.Fatalf("%s: exit code %d, or the pod did not start once, as %s:\n%s", target, code, want, output)
	}
	report := status.Decode(testenv.As[corev1.ConfigMap](t, a.Get("ConfigMap/report")).Data)
	if report.Runs["sync"].Outcome != status.Succeeded || report.Databases["main"] != fmt.Sprint(2*n) {
		t.Errorf("%s: the report is %+v", target, report)
	}
	if keys := testenv.As[corev1.ConfigMap](t, a.Get("ConfigMap/hold")).Data; len(keys) != 1 {
		t.Errorf("%s: the keys are %v", target, keys)
	}
	a.aim("", fault{})
	code, again := a.run(t)
	// Its command runs again, so it reports that it is running and then that it has succeeded.
	if more, _ := a.result(); code != 0 || fmt.Sprint(more) != "[PATCH configmaps report #1 PATCH configmaps report #2]" {
		t.Errorf("%s: a further run exits %d and writes %q:\n%s", target, code, more, again)
	}
}

func TestHoldAndReport(t *testing.T) {
	t.Parallel()
	install := []string{"PATCH configmaps hold #1", "PATCH configmaps report #1"}
	upgrade := append([]string{"PATCH statefulsets store #1", "DELETE pods store #1", "PATCH pods worker #1", "POST NS events #1"}, install...)
	t.Logf("%d cases", (len(install)+len(upgrade))*len(faults))
	for _, f := range faults {
		t.Run(f.name, func(t *testing.T) {
			t.Parallel()
			var a heldApp
			for _, write := range install {
				a = newHeldApp(t)
				a.deploy(t, write, f)
			}
			for _, write := range upgrade {
				a.deploy(t, write, f)
			}
		})
	}
}
