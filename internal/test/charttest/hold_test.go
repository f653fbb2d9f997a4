package charttest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/internal/test/testenv"
)

const heldValues = `
global: {image: "example.com/shop:1"}
slipway:
  image: {repository: example.com/slipway, tag: "1"}
  app: {release: "{{ .Values.global.image }}"}
  preInstall: {enabled: true, databases: [main]}
  renewal: {schedule: "@daily"}
  migrations: {files: {1_carts.sql: "CREATE TABLE carts ();"}}
  config:
    hold: {configMap: "{{ .Release.Name }}-held"}
    databases: [{name: main, connection: {host: db}, sql: {}}]
    workloads: [Deployment/shop]
`

// parentChart makes a chart whose Deployment passes context to slipway.hold.
func parentChart(t *testing.T, alias, context string) string {
	t.Helper()
	dir := t.TempDir()
	if err := os.CopyFS(filepath.Join(dir, "charts", "slipway"), os.DirFS(testenv.Path(t, "chart"))); err != nil {
		t.Fatal(err)
	}
	write(t, filepath.Join(dir, "Chart.yaml"),
		"{apiVersion: v2, name: shop, version: 1.0.0, dependencies: [{name: slipway, version: '*', alias: "+alias+"}]}")
	write(t, filepath.Join(dir, "templates", "shop.yaml"), `
apiVersion: apps/v1
kind: Deployment
metadata: {name: shop}
spec:
  selector: {matchLabels: {app: shop}}
  template:
    metadata: {labels: {app: shop}}
    spec:
      initContainers:
        {{- include "slipway.hold" `+context+` | nindent 8 }}
      containers:
        - name: shop
          image: {{ .Values.global.image }}
          securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
`)
	return dir
}

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
		t.Fatal(err)
	}
}

func renderParent(t *testing.T, helm, dir, values string, flags ...string) release {
	t.Helper()
	text, err := testenv.Render(testenv.Tool(t, helm), dir, values, append([]string{"shop", "--namespace", "prod"}, flags...)...)
	return parse(t, text, err)
}

func (r release) holder(t *testing.T) corev1.Container {
	t.Helper()
	return testenv.As[appsv1.Deployment](t, r["Deployment/shop"]).Spec.Template.Spec.InitContainers[0]
}

func (r release) heldKey(t *testing.T) string {
	t.Helper()
	return r.holder(t).Env[0].ValueFrom.ConfigMapKeyRef.Key
}

func (r release) renewalPod(t *testing.T) corev1.PodTemplateSpec {
	t.Helper()
	return testenv.As[batchv1.CronJob](t, r["CronJob/shop-slipway-renew"]).Spec.JobTemplate.Spec.Template
}

func flagOf(pod corev1.PodTemplateSpec, name string) string {
	args := pod.Spec.Containers[0].Args
	if i := slices.Index(args, name); i >= 0 {
		return args[i+1]
	}
	return ""
}

// Any change to this container, or to how its key is made, restarts every user's pods when they upgrade the chart.
func TestHoldContainerNeverChanges(t *testing.T) {
	t.Parallel()
	objects, err := testenv.ParseObjects(`
apiVersion: v1
kind: Pod
spec:
  containers:
    - name: slipway-hold
      image: example.com/slipway:1
      imagePullPolicy: IfNotPresent
      args: [version]
      env: [{name: SLIPWAY_HOLD, valueFrom: {configMapKeyRef: {name: shop-held, key: "d40a8e7b7f23d9d0"}}}]
      resources: {requests: {cpu: 10m, memory: 32Mi}}
      securityContext:
        {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}, allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}`)
	if err != nil {
		t.Fatal(err)
	}
	want := testenv.As[corev1.Pod](t, objects[0]).Spec.Containers[0]
	dir := parentChart(t, "slipway", ".")
	write(t, filepath.Join(dir, "charts", "slipway", "Chart.yaml"), "{apiVersion: v2, name: slipway, version: 9.0.0, appVersion: 9.0.0}")
	for _, helm := range []string{"helm3", "helm4"} {
		if diff := cmp.Diff(want, renderParent(t, helm, dir, heldValues).holder(t)); diff != "" {
			t.Errorf("%s:\n%s", helm, diff)
		}
	}
}

func TestJobsCarryTheKeyThatThePodsName(t *testing.T) {
	t.Parallel()
	dir := parentChart(t, "slipway", ".")
	before := renderParent(t, "helm4", dir, heldValues).heldKey(t)
	for change, newKey := range map[string]bool{
		"global.image=example.com/shop:2":                                          true,
		`slipway.migrations.files.2_more\.sql=SELECT 1;`:                           true,
		"slipway.migrations.files=null,slipway.migrations.image=example.com/sql":   true,
		"slipway.config.tasks[0].name=seed,slipway.config.tasks[0].run={seed}":     true,
		"slipway.app.image=example.com/shop:1":                                     true,
		"slipway.config.hold.key=v2":                                               true,
		"slipway.image.tag=2,slipway.config.timeout=1m,slipway.config.ca.secret=a": false,
		"slipway.mode=prepare":                                                     false,
	} {
		t.Run(change, func(t *testing.T) {
			t.Parallel()
			r := renderParent(t, "helm4", dir, heldValues, "--set", change)
			key := r.heldKey(t)
			if (key != before) != newKey {
				t.Errorf("the key went from %s to %s", before, key)
			}
			got := []string{
				flagOf(r.pod(t, "shop-slipway-r1"), "--hold-key"), flagOf(r.pod(t, "shop-slipway-prepare"), "--hold-key"),
				flagOf(r.renewalPod(t), "--hold-key"), r.config(t, "shop-slipway-prepare").Hold.ConfigMap,
			}
			if diff := cmp.Diff([]string{key, key, key, "shop-held"}, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

// The hook has no waitFor and only some databases, but must not take a cache's pods for old users of the schema.
func TestHookKnowsWhichWorkloadsUseNoDatabase(t *testing.T) {
	t.Parallel()
	r := render(t, image+`
preInstall: {enabled: true, databases: [main]}
config:
  hold: {configMap: held}
  waitFor: [statefulsets/cache]
  databases: [{name: main, connection: {host: db}, sql: {}}, {name: other, commands: {upgrade: [up]}}]
  workloads: [Deployment/shop, {ref: Deployment/till, databases: [other]}, {ref: DaemonSet/agent, databases: []}, StatefulSet/cache]`)
	var got [][]string
	for _, entry := range r.config(t, "shop-slipway-prepare").Workloads {
		got = append(got, entry.Databases)
	}
	if diff := cmp.Diff([][]string{nil, nil, {}, {}}, got); diff != "" {
		t.Error(diff)
	}
}

func TestPinnedHoldImageOutlastsANewSlipway(t *testing.T) {
	t.Parallel()
	dir := parentChart(t, "slipway", ".")
	const pin = "slipway.holdContainer.image=example.com/slipway:1,slipway.image.tag="
	before, after := renderParent(t, "helm4", dir, heldValues, "--set", pin), renderParent(t, "helm4", dir, heldValues, "--set", pin+"2")
	if diff := cmp.Diff(before["Deployment/shop"], after["Deployment/shop"]); diff != "" {
		t.Error(diff)
	}
}

func TestHoldWorksUnderAnAlias(t *testing.T) {
	t.Parallel()
	values := strings.Replace(heldValues, "\nslipway:", "\nsetup:", 1)
	for _, helm := range []string{"helm3", "helm4"} {
		r := renderParent(t, helm, parentChart(t, "setup", ".Subcharts.setup"), values)
		if key := flagOf(r.pod(t, "shop-setup-r1"), "--hold-key"); key != r.heldKey(t) {
			t.Errorf("%s: the Job has the key %q, and the pods %q", helm, key, r.heldKey(t))
		}
	}
	_, err := testenv.Render(testenv.Tool(t, "helm4"), parentChart(t, "setup", "."), values, "shop")
	if err == nil || !strings.Contains(err.Error(), "Subcharts.ALIAS") {
		t.Errorf("the wrong context gave %v", err)
	}
}

func TestHoldThatCannotWorkIsRefused(t *testing.T) {
	t.Parallel()
	dir := parentChart(t, "slipway", ".")
	const noRelease = `slipway.app.release="",`
	for change, want := range map[string]string{
		noRelease + `slipway.migrations={"configMap":"sql"}`: "come from a ConfigMap or volume that the chart cannot see: set app.release",
		`slipway.app.release="{{ .Values.global.typo }}",slipway.preInstall={},` +
			`slipway.config.databases=[{"name":"main","commands":{"from":"Deployment/shop","upgrade":["up"]}}]`: "the hold's key would never change",
		`slipway.config.hold=null`:                             "or decline that with config.hold: false",
		`slipway.config.hold=false`:                            "has no hold",
		`slipway.config.hold=true`:                             "a hold needs a name",
		`slipway.config.databases=[],slipway.preInstall={}`:    "no database to wait for",
		`slipway.config.hold.key="{{ .Values.global.image }}"`: `"example.com/shop:1" is not a valid ConfigMap key`,
		`slipway.image.tag=""`:                                 "set holdContainer.image",
	} {
		if _, err := testenv.Render(testenv.Tool(t, "helm4"), dir, heldValues, "shop", "--set-json", change); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: want %q, got %v", change, want, err)
		}
	}
	// The chart sees these files change.
	renderParent(t, "helm4", dir, heldValues, "--set", "slipway.app.release=")
}

func TestHeldPodPassesRestrictedPodSecurity(t *testing.T) {
	t.Parallel()
	ns := testenv.Namespace(t)
	ns.Patch("Namespace/$NS", "metadata: {labels: {pod-security.kubernetes.io/enforce: restricted}}")
	text, err := testenv.Render(testenv.Tool(t, "helm4"), parentChart(t, "slipway", "."), heldValues, "shop", "--show-only", "templates/shop.yaml")
	if err != nil {
		t.Fatal(err)
	}
	ns.Apply(text)
	testenv.Eventually(t, func() error {
		if pods := ns.List("Pod", "app=shop"); len(pods) != 1 {
			return fmt.Errorf("%d pods were admitted", len(pods))
		}
		return nil
	})
}
