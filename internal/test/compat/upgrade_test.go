package compat

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/internal/test/testenv"
)

// runPod runs a binary as the pod would: with its arguments, its config and its ServiceAccount.
func (a *app) runPod(binary string, pod corev1.PodSpec) *invocation {
	a.t.Helper()
	data := func(name string) map[string]string {
		return testenv.As[corev1.ConfigMap](a.t, a.Get("ConfigMap/"+name)).Data
	}
	for name, text := range data("shop-slipway-migrations") {
		a.write("sql/"+name, text)
	}
	a.write("slipway.yaml", data("shop-slipway")["slipway.yaml"])
	args := slices.Concat(pod.Containers[0].Args, []string{"-o", "json", "--kubeconfig", a.ServiceAccount(pod.ServiceAccountName).Kubeconfig})
	for i, arg := range args {
		args[i] = strings.NewReplacer("/etc/slipway/", "", "/dev/termination-log", "message").Replace(arg)
	}
	i := start(a.t, a.dir, "", binary, args...)
	i.expand = a.Expand
	return i
}

func TestReleasesChartUpgradesWithNoRotationAndNoRestart(t *testing.T) {
	t.Parallel()
	a := &app{Space: testenv.Namespace(t), t: t, dir: t.TempDir()}
	a.addDatabase("postgres", testenv.Database(t).URL)
	a.RunKubelet(testenv.Kubelet{Mounts: true})
	a.write("values.yaml", `
replicas: 1
slipway:
  config:
    secrets: [{secret: keys, generate: {session: {}}}]
    databases: [{name: main, connection: {url: {secret: postgres, key: uri}}, sql: {path: sql}}]
    verify: {mode: disabled}
    report: null`)
	revision := 0
	install := func(chart string) corev1.PodSpec {
		parent := withDependency(t, latest.tree(t).path("examples/quickstart/chart"), chart)
		_, err := output(a.dir, nil, testenv.Tool(t, "helm"), "upgrade", "--install", "shop", parent,
			"--namespace", a.Name, "--kubeconfig", a.Admin().Kubeconfig, "--values", filepath.Join(a.dir, "values.yaml"))
		check(t, err)
		revision++
		return testenv.As[batchv1.Job](t, a.Get(fmt.Sprint("Job/shop-slipway-r", revision))).Spec.Template.Spec
	}
	t.Cleanup(func() { a.Delete("ValidatingWebhookConfiguration/shop-$NS") })
	stored := func() []map[string][]byte {
		return []map[string][]byte{a.Secret("shop-ca"), a.Secret("shop-tls"), a.Secret("keys")}
	}

	a.runPod(latest.binary(t), install(latest.tree(t).path("chart"))).exits(0)
	before := stored()
	a.wantRestarts("Deployment/shop", 0, func() {
		a.runPod(testenv.Binary(t), install(testenv.Path(t, "chart"))).exits(0)
		renewal := testenv.As[batchv1.CronJob](t, a.Get("CronJob/shop-slipway-renew"))
		a.runPod(testenv.Binary(t), renewal.Spec.JobTemplate.Spec.Template.Spec).changes()
	})
	if !cmp.Equal(before, stored()) || a.Get("ConfigMap/shop-slipway-report") == nil {
		t.Error("a Secret has changed, or there is no report")
	}
}

func TestObjectsThatTheReleaseCreatedFollowTheirManifests(t *testing.T) {
	const secretData = ", data: {password: c2VjcmV0}"
	a := newApp(t, `
objects:
  - {resource: ConfigMap, manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: store}, data: {endpoint: etcd-a}}}
  - {resource: ConfigMap, manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: edited}, data: {size: small}}}
  - {resource: Secret, manifest: {apiVersion: v1, kind: Secret, metadata: {name: seed}`+secretData+`}}`)
	a.release("run").exits(0)
	a.Patch("ConfigMap/edited", "{data: {size: large}}")
	a.edit("etcd-a", "etcd-b")
	a.edit(secretData, "")
	a.today("run").changes("ConfigMap/store updated", "ConfigMap/edited updated", "Secret/seed updated")
	a.wantSettled()
	a.edit("{name: seed}", "{name: seed, labels: {a: b}}")
	a.today("run").changes("Secret/seed updated")

	got := fmt.Sprintf("%s %s %s", a.Get("ConfigMap/store").Object["data"], a.Get("ConfigMap/edited").Object["data"], a.Secret("seed"))
	if want := "map[endpoint:etcd-b] map[size:large] map[password:secret]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
