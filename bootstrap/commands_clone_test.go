package bootstrap_test

import (
	"fmt"
	"maps"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/internal/test/testenv"
)

// taskFrom is a task whose from has more keys.
func taskFrom(keys string) string {
	return "tasks: [{name: admin, from: {ref: Deployment/shop, " + keys + "}, run: [admin]}]"
}

// runToSeeChild runs a task to its end, and returns its pod as the API server stored it.
func (a *app) runToSeeChild() *corev1.Pod {
	a.t.Helper()
	started := make(chan *corev1.Pod, 1)
	a.runChildren(func(_ int, child *corev1.Pod) testenv.Exit {
		started <- child.DeepCopy()
		return 0
	})
	a.start("run").exits(0, reported("task/admin ran"))
	return <-started
}

// awaitPod waits for a pod that matches a label selector and a condition.
func (a *app) awaitPod(selector string, condition func(corev1.Pod) bool) (pod corev1.Pod) {
	a.t.Helper()
	testenv.Eventually(a.t, func() error {
		for _, object := range a.List("Pod", selector) {
			if pod = testenv.As[corev1.Pod](a.t, &object); pod.DeletionTimestamp == nil && condition(pod) {
				return nil
			}
		}
		return fmt.Errorf("there is no such pod with %s; the last was %+v", selector, pod)
	})
	return pod
}

func TestChildGetsFromLabels(t *testing.T) {
	a := newApp(t, taskFrom(`labels: {db-client: "true"}`))
	a.Apply(idleShop)
	if labels := a.runToSeeChild().Labels; labels["db-client"] != "true" || labels["app"] != "" {
		t.Errorf("the child has the labels %v", labels)
	}
}

const withProxy = `
spec:
  template:
    spec:
      containers:
        - {name: shop, image: "example.com/shop:1"}
        - {name: logs, image: example.com/logs}
        - name: sql-proxy
          image: example.com/proxy
          ports: [{name: health, containerPort: 9090, hostPort: 9090}]
          readinessProbe: {httpGet: {path: /readiness, port: health}, successThreshold: 2}
          volumeMounts: [{name: credentials, mountPath: /credentials}]
      volumes: [{name: credentials, secret: {secretName: credentials}}]`

func TestFromSidecarsBecomeNativeOnes(t *testing.T) {
	a := newApp(t, taskFrom("sidecars: [sql-proxy]"))
	a.Apply(idleShop)
	a.Patch("Deployment/shop", withProxy)
	spec := a.runToSeeChild().Spec
	if len(spec.Containers) != 1 || len(spec.InitContainers) != 1 {
		t.Fatalf("the child is %+v", spec)
	}
	proxy := spec.InitContainers[0]
	if proxy.Name != "sql-proxy" || *proxy.RestartPolicy != corev1.ContainerRestartPolicyAlways || proxy.Ports[0].HostPort != 0 ||
		proxy.StartupProbe.HTTPGet.Path != "/readiness" || spec.Volumes[0].Secret.SecretName != "credentials" {
		t.Errorf("the sidecar is %+v, with the volumes %+v", proxy, spec.Volumes)
	}

	a.edit("sql-proxy", "sqlproxy")
	a.start("run").exits(1, `Deployment/shop: has no container named "sqlproxy"`, "[logs, sql-proxy]")
}

func TestCommandThatHangsIsToldOfItsDroppedSidecars(t *testing.T) {
	a := newApp(t, taskFrom("sidecars: [logs]"))
	a.Apply(idleShop)
	a.Patch("Deployment/shop", withProxy)
	a.RunKubelet(testenv.Kubelet{})
	run := a.start("run").says("run is running")
	run.Signal(syscall.SIGTERM)
	run.exits(1, "name it in from.sidecars: [sql-proxy]", "run goes on in "+taskChild)
}

// An injector decides by these keys and by the namespace, so a child that has the same ones gets the same answer.
func TestChildJoinsAMeshExactlyWhenTheWorkloadDoes(t *testing.T) {
	t.Parallel()
	switches := []string{
		"sidecar.istio.io/inject", "istio.io/rev", "istio.io/dataplane-mode", "kuma.io/sidecar-injection", "kuma.io/mesh",
		"linkerd.io/inject", "consul.hashicorp.com/connect-inject",
	}
	for name, metadata := range map[string]string{
		"as the namespace says": "{}",
		"in": `{labels: {sidecar.istio.io/inject: "true", istio.io/rev: canary, istio.io/dataplane-mode: ambient, kuma.io/sidecar-injection: enabled, kuma.io/mesh: shop},
			annotations: {linkerd.io/inject: enabled, consul.hashicorp.com/connect-inject: "true"}}`,
		"out": `{labels: {sidecar.istio.io/inject: "false", istio.io/dataplane-mode: none, kuma.io/sidecar-injection: disabled},
			annotations: {sidecar.istio.io/inject: "false", linkerd.io/inject: disabled, consul.hashicorp.com/connect-inject: "false"}}`,
	} {
		t.Run(name, func(t *testing.T) {
			a := newApp(t, clonedTask)
			a.Apply(idleShop)
			workload := testenv.As[appsv1.Deployment](t,

				a.Patch("Deployment/shop", "{spec: {template: {metadata: "+strings.ReplaceAll(metadata, "\t", " ")+"}}}")).Spec.Template
			child := a.runToSeeChild()
			for _, key := range switches {
				if child.Labels[key] != workload.Labels[key] || child.Annotations[key] != workload.Annotations[key] {
					t.Errorf("%s differs: the workload has %v %v, and the child %v %v", key, workload.Labels, workload.Annotations, child.Labels, child.Annotations)
				}
			}
			if child.Annotations["sidecar.istio.io/nativeSidecar"] != "true" {
				t.Errorf("a proxy would not start first and end last: %v", child.Annotations)
			}
		})
	}
}

func TestChildInConsulTakesNoTrafficAndSaysWhatItWaitsFor(t *testing.T) {
	a := newApp(t, clonedTask)
	a.Apply(idleShop)
	a.Patch("Deployment/shop", `
spec:
  template:
    metadata:
      annotations:
        consul.hashicorp.com/connect-inject: "true"
        consul.hashicorp.com/connect-service: shop
        consul.hashicorp.com/connect-service-port: http
        consul.hashicorp.com/kubernetes-service: shop
        consul.hashicorp.com/enable-consul-dataplane-as-sidecar: "false"`)
	run := a.start("run")
	child := a.awaitPod("slipway/child", func(corev1.Pod) bool { return true })
	maps.DeleteFunc(child.Annotations, func(key, _ string) bool { return !strings.HasPrefix(key, "consul.") })
	got := strings.ReplaceAll(fmt.Sprint(child.Annotations, child.Spec.ReadinessGates), "consul.hashicorp.com/", "")
	if want := "map[connect-inject:true connect-service:shop enable-consul-dataplane-as-sidecar:false] [{slipway/never-ready}]"; got != want {
		t.Errorf("the child has %s, want %s", got, want)
	}

	a.Patch("Pod/"+child.Name, `{status: {initContainerStatuses: [{name: consul-connect-inject-init, state: {running: {startedAt: "2020-01-01T00:00:00Z"}}}]}}`, "status")
	run.says("still waiting for the container consul-connect-inject-init", "selector {slipway/child: shop-slipway-task-admin}")
	run.Signal(syscall.SIGTERM)
	if run.exits(1); a.Get(taskChild) != nil {
		t.Error("the child was left to start later")
	}
}

func TestFailedCommandIsToldOfItsDroppedSidecars(t *testing.T) {
	a := newApp(t, clonedShop)
	a.Apply(idleShop)
	a.Patch("Deployment/shop", withProxy)
	var statusAnswers atomic.Bool
	a.runChildren(func(_ int, child *corev1.Pod) testenv.Exit {
		if statusAnswers.Load() && child.Spec.Containers[0].Command[0] == "status" {
			return 5
		}
		return 1
	})
	const hint = "name it in from.sidecars: [logs, sql-proxy]. Otherwise, "
	a.start("run").says("status exited 1").interrupt(hint + "check that the database is up")
	statusAnswers.Store(true)
	a.start("run").exits(1, "upgrade exited 1", hint+"its pod stays")
}
