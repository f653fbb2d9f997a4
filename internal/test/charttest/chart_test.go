package charttest

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	batchv1 "k8s.io/api/batch/v1"

	"github.com/slipway-k8s/slipway/internal/test/testenv"
)

func TestHelm3And4RenderTheSame(t *testing.T) {
	t.Parallel()
	text, err := template(t, "helm3", everything(t))
	if diff := cmp.Diff(parse(t, text, err), render(t, everything(t))); diff != "" {
		t.Errorf("-Helm 3 +Helm 4:\n%s", diff)
	}
}

func TestHelmLintPasses(t *testing.T) {
	t.Parallel()
	for _, helm := range []string{"helm3", "helm4"} {
		cmd := exec.Command(testenv.Tool(t, helm), "lint", "--strict", testenv.Path(t, "chart"), "--values", "testdata/everything.yaml")
		cmd.Env = append(os.Environ(), "KUBECONFIG="+os.DevNull)
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Errorf("%s lint: %v\n%s", helm, err, output)
		}
	}
}

func TestJobIsAHookOnlyForArgoCD(t *testing.T) {
	t.Parallel()
	r := render(t, image+"annotations: {argocd.argoproj.io/sync-wave: '-1'}")
	want := map[string]string{
		"argocd.argoproj.io/hook":               "Sync",
		"argocd.argoproj.io/hook-delete-policy": "BeforeHookCreation",
		"argocd.argoproj.io/sync-wave":          "-1",
		"kustomize.toolkit.fluxcd.io/force":     "enabled",
	}
	job := testenv.As[batchv1.Job](t, r["Job/shop-slipway-r1"])
	if diff := cmp.Diff(want, job.Annotations); diff != "" {
		t.Error(diff)
	}
	if job.Spec.TTLSecondsAfterFinished != nil || job.Spec.Template.Spec.SecurityContext.RunAsUser != nil {
		t.Errorf("the Job has a TTL or a fixed UID: %+v", job.Spec)
	}
	for name, object := range r {
		if object.GetAnnotations()["argocd.argoproj.io/sync-wave"] != "-1" {
			t.Errorf("%s is not in the Job's wave", name)
		}
	}
}

func TestOnlyNamesAreTemplated(t *testing.T) {
	t.Parallel()
	r := render(t, everything(t))
	cfg := r.config(t, "shop-slipway")
	got := []string{
		cfg.CA.Secret, cfg.Certificates[0].Services[0], cfg.CABundles[0].Ref().Name,
		r.pod(t, "shop-slipway-r1").Spec.Containers[0].Image,
		cfg.Databases[1].Commands.Upgrade[2],
	}
	if diff := cmp.Diff([]string{"shop-ca", "shop", "shop", "example.com/shop:1", "{{ not a template }}"}, got); diff != "" {
		t.Error(diff)
	}
	if manifest := string(cfg.Objects[0].Manifest.JSON); !strings.Contains(manifest, `{"size":10000000,"text":"{{ kept }}"}`) {
		t.Errorf("the manifest became %s", manifest)
	}
}

func TestMigrationFilesArriveByteForByte(t *testing.T) {
	t.Parallel()
	files := map[string]string{
		"1_braces.sql":   "SELECT '{{1}}', '${x}';\n",
		"2_windows.sql":  "\ufeffSELECT 1;\r\n",
		"3_dashes.sql":   "  SELECT 1;\n---\n\tSELECT 'é';",
		"4_trailing.sql": "SELECT 1;\n\n\n",
	}
	encoded, _ := json.Marshal(files)
	values := image + "migrations: {files: " + strings.ReplaceAll(string(encoded), "\ufeff", `\ufeff`) + "}"
	for _, helm := range []string{"helm3", "helm4"} {
		text, err := template(t, helm, values)
		r := parse(t, text, err)
		if diff := cmp.Diff(files, r.data(t, "shop-slipway-migrations")); diff != "" {
			t.Errorf("%s:\n%s", helm, diff)
		}
		for _, name := range []string{"ConfigMap/shop-slipway", "ConfigMap/shop-slipway-migrations"} {
			if r[name].GetAnnotations()["kustomize.toolkit.fluxcd.io/substitute"] != "disabled" {
				t.Errorf("Flux would substitute variables in %s", name)
			}
		}
	}
}

func TestEachSourceOfMigrationsIsMounted(t *testing.T) {
	t.Parallel()
	for source, want := range map[string]string{
		"configMap: '{{ .Release.Name }}-sql'":              `"configMap":{"name":"shop-sql"}`,
		"volume: {persistentVolumeClaim: {claimName: sql}}": `"persistentVolumeClaim":{"claimName":"sql"}`,
		"image: example.com/sql, imagePath: /db/":           `"image":"example.com/sql","command":["cp","-RL","/db/.","/slipway-migrations"]`,
	} {
		pod, _ := json.Marshal(render(t, image+"migrations: {"+source+"}").pod(t, "shop-slipway-r1"))
		if !strings.Contains(string(pod), want) || !strings.Contains(string(pod), `"mountPath":"/migrations"`) {
			t.Errorf("%s gave %s", source, pod)
		}
	}
}

// Argo CD notices only the ConfigMap, and Flux replaces the Job only if its pod changed.
func TestAnyChangeReachesBothTheConfigMapAndThePod(t *testing.T) {
	t.Parallel()
	before := render(t, everything(t))
	for _, change := range []string{"image.tag=v2", "config.timeout=1m", `migrations.files.2_more\.sql=SELECT 1;`} {
		after := render(t, everything(t), "--set", change)
		if cmp.Equal(before["ConfigMap/shop-slipway"], after["ConfigMap/shop-slipway"]) {
			t.Errorf("%s left the ConfigMap as it was", change)
		}
		if cmp.Equal(before["Job/shop-slipway-r1"], after["Job/shop-slipway-r1"]) {
			t.Errorf("%s left the Job as it was", change)
		}
	}
}

func TestPreInstallHookNeedsNothingFromTheRelease(t *testing.T) {
	t.Parallel()
	r := render(t, everything(t))
	cfg := r.config(t, "shop-slipway-prepare")
	if len(cfg.Databases) != 1 || cfg.Databases[0].Name != "main" || len(cfg.Certificates) != 2 || cfg.WaitFor != nil || cfg.Objects != nil {
		t.Errorf("the hook's config is %+v", cfg)
	}
	pod := r.pod(t, "shop-slipway-prepare").Spec
	needs := []string{"ServiceAccount/" + pod.ServiceAccountName, "RoleBinding/shop-slipway-prepare"}
	for _, volume := range pod.Volumes {
		if volume.ConfigMap != nil {
			needs = append(needs, "ConfigMap/"+volume.ConfigMap.Name)
		}
	}
	for _, name := range needs {
		if r[name] == nil || r[name].GetAnnotations()["helm.sh/hook-weight"] != "-20" {
			t.Errorf("%s is not made before the hook", name)
		}
	}

	certificatesOnly := render(t, everything(t)+"envFrom: [{secretRef: {name: late}}]", "--set-json", "preInstall.databases=[]")
	pod = certificatesOnly.pod(t, "shop-slipway-prepare").Spec
	if len(pod.Volumes) != 1 || pod.InitContainers != nil || pod.Containers[0].EnvFrom != nil {
		t.Errorf("a hook without databases depends on more than its config: %+v", pod)
	}
}

func TestAPIServerAdmitsEverythingUnderRestrictedPodSecurity(t *testing.T) {
	t.Parallel()
	ns := testenv.Namespace(t)
	ns.Patch("Namespace/$NS", "metadata: {labels: {pod-security.kubernetes.io/enforce: restricted}}")
	ns.Apply("{apiVersion: v1, kind: Namespace, metadata: {name: edge}}\n---\n{apiVersion: v1, kind: Namespace, metadata: {name: data}}")
	longest := strings.Repeat("shop.", 10) + "end"
	text, err := testenv.Render(testenv.Tool(t, "helm4"), testenv.Path(t, "chart"), everything(t), longest, "--namespace", ns.Name,
		"--set", "migrations.files=null,migrations.image=example.com/sql")
	if err != nil {
		t.Fatal(err)
	}
	ns.Apply(text)
	testenv.Eventually(t, func() error {
		if pods := ns.List("Pod", "app.kubernetes.io/name=slipway"); len(pods) != 2 {
			return fmt.Errorf("%d pods for two Jobs", len(pods))
		}
		return nil
	})
}

func TestLongReleaseNamesStayApart(t *testing.T) {
	t.Parallel()
	seen := map[string]bool{}
	for _, last := range []string{"a", "b"} {
		text, err := testenv.Render(testenv.Tool(t, "helm4"), testenv.Path(t, "chart"), image, strings.Repeat("x", 52)+last)
		for name := range parse(t, text, err) {
			if seen[name] {
				t.Errorf("two releases share %s", name)
			}
			seen[name] = true
		}
	}
}

func TestWorksAsASubchart(t *testing.T) {
	t.Parallel()
	parent := t.TempDir()
	if err := os.CopyFS(filepath.Join(parent, "charts", "slipway"), os.DirFS(testenv.Path(t, "chart"))); err != nil {
		t.Fatal(err)
	}
	chart := "{apiVersion: v2, name: shop, version: 1.0.0, dependencies: [{name: slipway, version: '*', alias: bootStrap, condition: bootStrap.enabled}]}"
	if err := os.WriteFile(filepath.Join(parent, "Chart.yaml"), []byte(chart), 0o600); err != nil {
		t.Fatal(err)
	}
	values := `
global: {team: carts}
bootStrap:
  enabled: true
  image: {repository: example.com/slipway}
  podLabels: {sidecar.istio.io/inject: null}
  config: {ca: {secret: "{{ .Values.global.team }}-ca"}}`
	for _, helm := range []string{"helm3", "helm4"} {
		text, err := testenv.Render(testenv.Tool(t, helm), parent, values, "shop")
		r := parse(t, text, err)
		if got := r.config(t, "shop-bootstrap").CA.Secret; got != "carts-ca" {
			t.Errorf("%s: the CA's Secret is %q", helm, got)
		}
		if _, kept := r.pod(t, "shop-bootstrap-r1").Labels["sidecar.istio.io/inject"]; kept {
			t.Errorf("%s: null did not remove a default label", helm)
		}
	}
}

func TestBadValuesAreRefused(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ values, want string }{
		{"image: {repository: ''}", "set image.repository"},
		{"preinstall: {enabled: true}", "preinstall"},
		{"mode: upgrade", "mode"},
		{"config: {certificates: [{secret: a, service: [b]}]}", "service"},
		{"config: {tasks: [{name: a, run: [set, off]}]}", "run/1"},
		{"config: {workloads: [Deploymnet/shop]}", `"Deploymnet" in config is not a built-in kind`},
		{"preInstall: {databases: [main]}", `names "main"`},
		{"migrations: {configMap: a, image: b}", "migrations.configMap and migrations.image"},
		{"migrations: {files: {a/b.sql: x}}", "a/b.sql"},
		{"migrations: {files: {1.sql: " + strings.Repeat("x", 1<<20) + "}}", "over the 1 MiB"},
		{"serviceAccount: {create: false}", "set serviceAccount.name"},
	} {
		t.Run(c.want, func(t *testing.T) {
			t.Parallel()
			values := c.values
			if !strings.HasPrefix(values, "image:") {
				values = image + values
			}
			for _, helm := range []string{"helm3", "helm4"} {
				if _, err := template(t, helm, values); err == nil || !strings.Contains(err.Error(), c.want) {
					t.Errorf("%s: got %v", helm, err)
				}
			}
		})
	}
}
