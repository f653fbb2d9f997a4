package lint

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"

	"github.com/slipway-k8s/slipway/internal/offline/manifest"
	"github.com/slipway-k8s/slipway/internal/offline/model"
	"github.com/slipway-k8s/slipway/internal/offline/timeline"
)

// A test names its files by their paths in a repository. "-" is rendered input.
type files map[string]string

type testCase struct {
	name  string
	input files
	// want has a line for each finding: severity, rule, installers, objects.
	want []string
	// says are pieces of the text output, and hides must not be.
	says, hides []string
	options     Options
}

func run(t *testing.T, cases []testCase) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			found := Check(parse(t, c.input), c.options)
			var text strings.Builder
			if err := WriteText(&text, found); err != nil {
				t.Fatal(err)
			}
			var got []string
			for _, f := range found {
				line := fmt.Sprint(f.Severity, " ", f.Rule, " ", f.Installers)
				for _, o := range f.Objects {
					line += " " + o.Kind + "/" + o.Name
				}
				got = append(got, line)
			}
			if diff := gocmp.Diff(c.want, got); diff != "" {
				t.Errorf("findings (-want +got):\n%s\n%s", diff, &text)
			}
			for _, piece := range c.hides {
				if strings.Contains(text.String(), piece) {
					t.Errorf("the output holds %q:\n%s", piece, &text)
				}
			}
			for _, piece := range c.says {
				if !strings.Contains(text.String(), piece) {
					t.Errorf("the output lacks %q:\n%s", piece, &text)
				}
			}
		})
	}
}

func parse(t testing.TB, input files) []*manifest.Object {
	t.Helper()
	var all []*manifest.Object
	for _, name := range slices.Sorted(maps.Keys(input)) {
		objects, err := manifest.Parse(manifest.File{Name: name, Path: "/repo/" + name}, []byte(input[name]))
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, objects...)
	}
	return all
}

func lines(want ...string) []string { return want }

func only(installers ...timeline.Installer) Options { return Options{For: installers} }

func plainFile(documents ...string) files { return files{"app.yaml": join(documents...)} }

// chart is what helm template prints for the chart "app".
func chart(documents ...string) files { return files{"-": templates(documents...)} }

func templates(documents ...string) string {
	const source = "# Source: app/templates/all.yaml\n"
	return source + strings.ReplaceAll(join(documents...), "---\n", "---\n"+source)
}

func join(documents ...string) string { return strings.Join(documents, "\n---\n") + "\n" }

func doc(apiVersion, kind, name, annotations, rest string) string {
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %s, namespace: prod, annotations: {%s}}, %s}", apiVersion, kind, name, annotations, rest)
}

func core(kind, name, annotations string) string { return doc("v1", kind, name, annotations, "") }

func job(name, annotations, pod string) string {
	return doc("batch/v1", "Job", name, annotations, "spec: {template: {spec: {"+pod+"}}}")
}

func deployment(name, annotations, pod string) string {
	return doc("apps/v1", "Deployment", name, annotations, "spec: {template: {metadata: {labels: {app: "+name+"}}, spec: {"+pod+"}}}")
}

func service(name, annotations string) string {
	return doc("v1", "Service", name, annotations, "spec: {selector: {app: "+name+"}}")
}

func mounts(secret string) string {
	return "containers: [{image: app, volumeMounts: [{name: v}]}], volumes: [{name: v, secret: {secretName: " + secret + "}}]"
}

func hook(names string) string { return model.HelmHook + ": " + strconv.Quote(names) }

func wave(n int) string { return model.ArgoWave + ": " + strconv.Quote(strconv.Itoa(n)) }

// webhook is the configuration "guard", which calls Service/server when such a resource is created.
func webhook(annotations, resource, settings string) string {
	return doc("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "guard", annotations,
		`webhooks: [{name: guard.test, clientConfig: {service: {name: server, namespace: prod}}, rules: [{operations: [CREATE], apiGroups: ["*"], apiVersions: [v1], resources: ["`+
			resource+`"]}], `+settings+"}]")
}

// server is the Service and the Deployment behind the webhook.
func server(annotations string) string {
	return join(service("server", annotations), deployment("server", annotations, mounts("tls")))
}

func crd(annotations string) string {
	return doc("apiextensions.k8s.io/v1", "CustomResourceDefinition", "stores.app.test", annotations,
		"spec: {group: app.test, scope: Namespaced, names: {kind: Store, plural: stores}}")
}

func store(name, annotations string) string {
	return doc("app.test/v1", "Store", name, annotations, "")
}

const certificates = "ca: {secret: ca}\ncertificates: [{secret: tls, services: [server]}]\n"

const published = certificates + "caBundles: [{ref: ValidatingWebhookConfiguration/guard, optional: true}]\n"

func slipway(annotations, mode, config string) string {
	return join(
		doc("v1", "ConfigMap", "slipway", annotations, "data: {slipway.yaml: "+strconv.Quote("apiVersion: slipway/v1\n"+config)+"}"),
		job("slipway-r1", "kustomize.toolkit.fluxcd.io/force: enabled, "+cmp.Or(annotations, model.ArgoHook+": Sync"),
			"containers: [{args: [run, -f, /etc/slipway.yaml, --mode, "+mode+"], volumeMounts: [{name: c}]}], volumes: [{name: c, configMap: {name: slipway}}]"),
	)
}

func kustomization(name, spec string) string {
	return doc("kustomize.toolkit.fluxcd.io/v1", "Kustomization", name, "", "spec: {path: ./"+name+", "+spec+"}")
}

func helmRelease(spec string) string {
	return doc("helm.toolkit.fluxcd.io/v2", "HelmRelease", "app", "", "spec: {chart: {spec: {chart: app}}, "+spec+"}")
}

// noNamespace takes the namespace out of documents, as most charts leave it out.
func noNamespace(documents string) string {
	return strings.ReplaceAll(documents, "namespace: prod, ", "")
}

func weighted(events string, weight int) string {
	return fmt.Sprintf("%s, %s: '%d'", hook(events), model.HelmWeight, weight)
}

// shell is the command of a container that runs a script.
func shell(script string) string { return "command: [sh, -c, " + strconv.Quote(script) + "]" }

// runs is a pod that runs a script.
func runs(script string) string { return "containers: [{image: tools, " + shell(script) + "}]" }

// after is a pod of the image app, with an init container of these fields.
func after(init string) string {
	return "containers: [{image: 'app:2'}], initContainers: [{" + init + "}]"
}

// rbac is a Role and its binding to the ServiceAccount of the same name.
func rbac(name, annotations, rule string) string {
	return join(
		doc("rbac.authorization.k8s.io/v1", "Role", name, annotations, "rules: [{apiGroups: ['', batch], "+rule+"}]"),
		doc("rbac.authorization.k8s.io/v1", "RoleBinding", name, annotations, "roleRef: {kind: Role, name: "+name+"}, subjects: [{kind: ServiceAccount, name: "+name+"}]"),
	)
}

func database(annotations string) string {
	return join(service("store", annotations), deployment("store", annotations, "containers: [{image: 'postgres:17'}]"))
}
