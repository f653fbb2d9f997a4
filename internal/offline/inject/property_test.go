package inject

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/offline/derive"
	"github.com/slipway-k8s/slipway/internal/offline/lint"
	"github.com/slipway-k8s/slipway/internal/offline/manifest"
	"github.com/slipway-k8s/slipway/internal/offline/model"
	"github.com/slipway-k8s/slipway/internal/offline/timeline"
	"github.com/slipway-k8s/slipway/internal/test/apps"
	"github.com/slipway-k8s/slipway/internal/test/configgen"
	"github.com/slipway-k8s/slipway/internal/test/testenv"
)

// The two derive their digests from different things.
var digests = regexp.MustCompile(`\b[0-9a-f]{16}([0-9a-f]{48})?\b`)

const podValues = `
affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: {}}]}}
tolerations: [{operator: Exists}]
nodeSelector: {pool: system}
priorityClassName: high
podSecurityContext: {runAsUser: 1000}
securityContext: {readOnlyRootFilesystem: null}
resources: {limits: {memory: 1Gi}}
podLabels: {team: shop, kuma.io/sidecar-injection: null}
podAnnotations: {a: b}
labels: {team: shop}
annotations: {argocd.argoproj.io/sync-options: Prune=false}
serviceAccount: {annotations: {role: shop}}
extraArgs: [--timeout=90s]
backoffLimit: 2
sidecars: [{name: proxy, image: proxy, resources: {}}]
initContainers: [{name: first, image: first, securityContext: {runAsUser: 1}, resources: {}}]
env: [{name: A, value: b}]
envFrom: [{secretRef: {name: env}}]
volumes: [{name: v, emptyDir: {}}]
volumeMounts: [{name: v, mountPath: /v}]
`

func TestInjectAndTheChartGiveTheSamePodAndRBAC(t *testing.T) {
	t.Parallel()
	for seed := range uint64(20) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			cfg := configgen.Config(seed)
			if cfg["hold"] == nil {
				cfg["hold"] = false
			}
			options := Options{Config: []byte(configgen.Text(cfg)), Namespace: configgen.Home, Name: "shop", Renewal: ExternalRenewal}
			values := configgen.Map{"image": configgen.Map{"repository": "example.com/slipway", "tag": "1"}, "config": cfg, "renewal": configgen.Map{"external": true}}
			switch seed % 4 {
			case 0:
				options.Renewal, values["renewal"] = "17 3 * * *", configgen.Map{"schedule": "17 3 * * *"}
			case 1, 2:
				options.Renewal, values["renewal"] = "", configgen.Map{}
			}
			switch seed % 5 {
			case 1:
				options.MigrationsConfigMap, values["migrations"] = "sql", configgen.Map{"configMap": "sql"}
			case 2:
				options.MigrationsImage, values["migrations"] = "example.com/sql", configgen.Map{"image": "example.com/sql"}
			case 3:
				options.PullSecrets, values["imagePullSecrets"] = []string{"pull"}, []any{configgen.Map{"name": "pull"}}
			case 4:
				options.Name = strings.Repeat("long-", 9) + "name"
			}
			if seed%3 == 0 {
				options.Values = []byte(podValues)
				if err := yaml.Unmarshal(options.Values, &values); err != nil {
					t.Fatal(err)
				}
			}
			rendered, err := testenv.Render(testenv.Tool(t, "helm4"), testenv.Path(t, "chart"), configgen.Text(values), options.Name, "--namespace", configgen.Home)
			if err != nil {
				t.Fatal(err)
			}
			injected := inject(t, templatesOf(t, options.Config), options)
			want, got := parse(t, digests.ReplaceAllString(rendered, "DIGEST")), parse(t, digests.ReplaceAllString(string(injected.Manifests), "DIGEST"))
			maps.DeleteFunc(got, func(_ string, o *testenv.Object) bool { return o.GetAnnotations()[injectedAnnotation] == "" })
			for _, all := range []objects{want, got} {
				for _, o := range all {
					asCompared(t, o)
				}
			}
			if diff := cmp.Diff(want, got, cmpopts.IgnoreUnexported(config.Config{}), cmpopts.EquateComparable(netip.Addr{})); diff != "" {
				t.Errorf("-chart +inject:\n%s\n%s", diff, options.Config)
			}
		})
	}
}

// templatesOf returns manifests with nothing but the PodTemplates that a config's tasks name.
func templatesOf(t *testing.T, text []byte) string {
	cfg, err := config.Parse(configKey, text)
	if err != nil {
		t.Fatal(err)
	}
	manifests := apps.Doc("{apiVersion: v1, kind: Namespace, metadata: {name: unrelated}}")
	for _, task := range cfg.Tasks {
		if task.Template != "" {
			manifests += apps.Doc("{apiVersion: v1, kind: PodTemplate, metadata: {name: %s}}", task.Template)
		}
	}
	return manifests
}

// asCompared leaves out what is meant to differ: how the Job is named and replaced, and who manages the objects.
func asCompared(t *testing.T, o *testenv.Object) {
	labels, annotations := o.GetLabels(), o.GetAnnotations()
	delete(labels, "app.kubernetes.io/managed-by")
	delete(annotations, injectedAnnotation)
	if o.GetKind() == "Job" {
		o.SetName("")
		annotations = nil
	}
	unstructured.RemoveNestedField(o.Object, "spec", "jobTemplate", "metadata")
	o.Object["metadata"] = fmt.Sprint(o.GetNamespace(), o.GetName(), labels, annotations)
	if o.GetKind() == "ConfigMap" {
		cfg, err := config.Parse(configKey, []byte(o.Object["data"].(map[string]any)[configKey].(string)))
		if err != nil {
			t.Fatal(err)
		}
		if cfg.TaskRecord != nil {
			cfg.TaskRecord.Release = "" // inject derives it
		}
		o.Object["data"] = *cfg
	}
}

// parentOf writes a chart that depends on Slipway's, with one template.
func parentOf(t *testing.T, template string) string {
	dir := t.TempDir()
	err := errors.Join(
		os.CopyFS(filepath.Join(dir, "charts", "slipway"), os.DirFS(testenv.Path(t, "chart"))),
		os.Mkdir(filepath.Join(dir, "templates"), 0o700),
		os.WriteFile(filepath.Join(dir, "Chart.yaml"), []byte(`{apiVersion: v2, name: shop, version: 1.0.0, dependencies: [{name: slipway, version: "*"}]}`), 0o600),
		os.WriteFile(filepath.Join(dir, "templates", "app.yaml"), []byte(template), 0o600),
	)
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestInjectAndTheChartGiveTheSameHold(t *testing.T) {
	t.Parallel()
	const sections = "hold: {configMap: held, key: v1}, databases: [{name: main, connection: {host: db}, sql: {}}], workloads: [Deployment/shop]"
	parent := parentOf(t, "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: shop, namespace: prod}\nspec:\n  template:\n    spec:\n"+
		`      initContainers: {{- include "slipway.hold" . | nindent 8 }}`)
	rendered, err := testenv.Render(testenv.Tool(t, "helm4"), parent, `slipway: {image: {repository: example.com/slipway, tag: "1"}, config: {`+sections+"}}", "shop")
	if err != nil {
		t.Fatal(err)
	}
	holder := func(manifests string) any {
		return testenv.As[appsv1.Deployment](t, parse(t, manifests)["Deployment/prod/shop"]).Spec.Template.Spec.InitContainers[0]
	}
	if diff := cmp.Diff(holder(rendered), holder(string(inject(t, shop, with(sections)).Manifests))); diff != "" {
		t.Errorf("-chart +inject:\n%s", diff)
	}
}

func TestInitsValuesGiveTheChartTheSameConfig(t *testing.T) {
	t.Parallel()
	manifests := kubebuilder + apps.Cart("helm.sh/hook: pre-install")
	documents, _ := manifest.ParseDocuments(manifest.File{}, []byte(manifests))
	in, _ := readInput(documents)
	proposal, err := derive.Derive(model.Rendered(in.objects, ""), derive.Options{Guess: true})
	if err != nil {
		t.Fatal(err)
	}
	rendered, err := testenv.Render(testenv.Tool(t, "helm4"), parentOf(t, ""), string(proposal.Values), "shop", "--namespace", "prod")
	if err != nil || !strings.Contains(string(proposal.Values), "shop.{{ .Release.Namespace }}.svc") {
		t.Fatalf("%v\n%s", err, proposal.Values)
	}
	want := parse(t, string(inject(t, manifests, Options{}).Manifests)).config(t)
	if diff := cmp.Diff(want, parse(t, rendered).config(t), cmpopts.IgnoreUnexported(config.Config{})); diff != "" {
		t.Error(diff)
	}
}

// randomApp draws one of the ways to get a certificate, some targets, some bystanders, and an order.
func randomApp(seed uint64) string {
	r := rand.New(rand.NewPCG(seed, 0))
	pick := func(choices ...string) string { return choices[r.IntN(len(choices))] }
	var issuer, annotation string
	client, targets := pick("", "caBundle: Cg==", "caBundle: ''", "caBundle: null"), 1+r.IntN(7)
	switch ca := apps.NewCA(); r.IntN(4) {
	case 0:
		issuer, annotation = pick(apps.SelfSigned(), apps.Chain()), apps.InjectFrom
	case 1:
		issuer, targets = apps.Certgen("", pick("", "--patch-failure-policy=Fail")), targets|1
	case 2:
		issuer, client = apps.Secret("shop-tls", ca.Sign("shop", "shop.prod.svc").Data())+pick("", apps.Secret("root", ca.Data())), "caBundle: "+ca.Cert
	case 3:
		issuer = pick("", apps.Secret("shop-tls", pick("", "data: {}", "data: null", `type: kubernetes.io/tls, data: {tls.crt: "", tls.key: ""}`)))
		annotation = pick("", "cert-manager.io/inject-ca-from: none")
	}
	all := shop + issuer + pick("", apps.Server("worker", apps.TLSMount)) + pick("", apps.Cart(pick("", "helm.sh/hook: pre-install"))) +
		pick("", apps.Issuer("acme", "acme: {}")+apps.Certificate("public", "acme", "dnsNames: [shop.example]")) +
		pick("", apps.Doc("{apiVersion: batch/v1, kind: Job, metadata: {name: migrate, namespace: prod, annotations: {%s}}}", pick("", "argocd.argoproj.io/hook: Sync")))
	for i, target := range []func(string, string) string{apps.Webhook, apps.CRD, apps.APIService} {
		if targets&(1<<i) != 0 {
			all += target(annotation, client)
		}
	}
	documents := strings.Split(all, "---\n")[1:]
	r.Shuffle(len(documents), func(i, j int) { documents[i], documents[j] = documents[j], documents[i] })
	marker := "---\n" + pick("", "# Source: shop/templates/all.yaml\n")
	return marker + strings.Join(documents, marker)
}

// The helper inject checks that twice equals once.
func TestInjectingTwiceEqualsOnceAndLintFindsNothingNew(t *testing.T) {
	t.Parallel()
	findings := func(manifests string) map[string]bool {
		objects, err := manifest.Parse(manifest.File{}, []byte(manifests))
		if err != nil {
			t.Fatal(err)
		}
		found := map[string]bool{}
		for _, f := range lint.Check(objects, lint.Options{For: timeline.Installers(), Namespace: "prod"}) {
			for _, o := range f.Objects {
				found[fmt.Sprint(f.Severity, " ", f.Rule, " ", o.Kind, "/", o.Name)] = true
			}
		}
		return found
	}
	cured := 0
	for seed := range uint64(100) {
		manifests := randomApp(seed)
		options := Options{AllowRemoval: []string{"Secret/shop-tls", "Secret/root"}}
		if result := inject(t, manifests, options); !strings.Contains(string(result.Manifests), "certificates:") {
			options.Config = guessedConfig(t, manifests)
		}
		if options.Config != nil && !strings.Contains(string(options.Config), "certificates:") {
			continue // a second workload may pin the self-signed certificate
		}
		result := inject(t, manifests, options)
		before, after := findings(manifests), findings(string(result.Manifests))
		for _, finding := range slices.Sorted(maps.Keys(after)) {
			if !before[finding] || strings.Contains(finding, "placeholder") {
				t.Fatalf("seed %d: lint finds %s in:\n%s", seed, finding, result.Manifests)
			}
		}
		cured += len(before) - len(after)
	}
	if cured == 0 {
		t.Error("lint found nothing for inject to cure, so the comparison shows little")
	}
}
