package lint

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway-k8s/slipway/internal/test/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// edit is a change to a chart whose release is installed, and what Helm then does to one of its objects.
type edit struct {
	before, after string
	object        string
	// live is a patch of the object between the two, and flag one more for the upgrade.
	live, flag string
	// helm3 and helm4 are kept, wiped (of the patch's value), deleted, or a part of Helm's error.
	helm3, helm4 string
}

// Each fix that changes what kind of object Helm sees is tried, and so is the danger of which its words warn.
func TestAdviceOnRealHelm(t *testing.T) {
	const (
		keep   = `{"metadata": {"annotations": {"helm.sh/resource-policy": "keep"}}}`
		filled = "ZmlsbGVk"
		early  = "helm.sh/hook: 'pre-install,pre-upgrade'"
		things = "CustomResourceDefinition/things.$NS.test"
	)
	secret := func(name, annotations, rest string) string {
		return fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: %s, annotations: {%s}}, %s}", name, annotations, rest)
	}
	plainSecret := secret("a", "", "")
	definition := `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: things.$NS.test}, spec: {group: $NS.test,
  scope: Namespaced, names: {kind: Thing, plural: things}, versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`
	setup := func(name, image string) string {
		return "{apiVersion: batch/v1, kind: Job, metadata: {name: '" + name + "'}, spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: " + image + "}]}}}}"
	}
	guard := func(bundle string) string {
		return "{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: $NS}, webhooks: [{name: a.b.test, " +
			"sideEffects: None, admissionReviewVersions: [v1], clientConfig: {" + bundle + "service: {name: a, namespace: $NS}}}]}"
	}
	fillGuard := strings.ReplaceAll(`{"webhooks": [{"name": "a.b.test", "sideEffects": "None", "admissionReviewVersions": ["v1"],
  "clientConfig": {"caBundle": "?", "service": {"name": "a", "namespace": "$NS"}}}]}`, "?", filled)
	fillSecret, blank := `{"data": {"tls.crt": "`+filled+`"}}`, `data: {tls.crt: "", tls.key: ""}`
	for name, e := range map[string]edit{
		"an object becomes a hook":        {before: plainSecret, after: secret("a", early, ""), object: "Secret/a", helm3: "deleted", helm4: "deleted"},
		"a hook gets a copy":              {before: plainSecret, after: join(plainSecret, secret("b", early, "")), object: "Secret/a", helm3: "kept", helm4: "kept"},
		"a kept object becomes a hook":    {before: plainSecret, after: secret("a", hook("post-install"), ""), object: "Secret/a", live: keep, helm3: "kept", helm4: "kept"},
		"a hook becomes an object":        {before: secret("a", early, ""), after: plainSecret, object: "Secret/a", helm3: "invalid ownership metadata", helm4: "invalid ownership metadata"},
		"and Helm takes ownership":        {before: secret("a", early, ""), after: plainSecret, object: "Secret/a", flag: "--take-ownership", helm3: "kept", helm4: "kept"},
		"a hook gets a lower weight":      {before: secret("a", hook("pre-install"), ""), after: secret("a", weighted("pre-install", -1), ""), object: "Secret/a", helm3: "kept", helm4: "kept"},
		"a CRD leaves the templates":      {before: definition, after: plainSecret, object: things, helm3: "deleted", helm4: "deleted"},
		"a kept CRD leaves them":          {before: definition, after: plainSecret, object: things, live: keep, helm3: "kept", helm4: "kept"},
		"a Job keeps its name":            {before: setup("a", "a"), after: setup("a", "b"), object: "Job/a", helm3: "field is immutable", helm4: "field is immutable"},
		"a Job takes the revision":        {before: setup("a", "a"), after: setup("a-{{ .Release.Revision }}", "b"), object: "Job/a", helm3: "deleted", helm4: "deleted"},
		"a placeholder caBundle goes":     {before: guard("caBundle: Cg==, "), after: guard(""), object: "ValidatingWebhookConfiguration/$NS", live: fillGuard, helm3: "wiped", helm4: "kept"},
		"placeholder keys go":             {before: secret("a", "", blank), after: plainSecret, object: "Secret/a", live: fillSecret, helm3: "wiped", helm4: "kept"},
		"and the Secret's type with them": {before: secret("a", "", "type: kubernetes.io/tls, "+blank), after: secret("a", "", "type: Opaque"), object: "Secret/a", helm3: "field is immutable", helm4: "field is immutable"},
		"a kept placeholder Secret goes": {before: secret("a", "", "type: kubernetes.io/tls, "+blank), after: secret("b", "", ""), object: "Secret/a",
			live: strings.TrimSuffix(keep, "}") + ", " + fillSecret[1:], helm3: "kept", helm4: "kept"},
	} {
		for helm, want := range map[string]string{"helm3": e.helm3, "helm4": e.helm4} {
			t.Run(name+"/"+helm, func(t *testing.T) {
				t.Parallel()
				if got := e.try(t, helm, filled); !strings.Contains(got, want) {
					t.Errorf("got %s, want %s", got, want)
				}
			})
		}
	}
}

func (e edit) try(t *testing.T, helm, filled string) string {
	space := testenv.Namespace(t)
	install := func(templates string, flags ...string) ([]byte, error) {
		dir := written(t, files{"Chart.yaml": "{apiVersion: v2, name: app, version: 1.0.0}", "templates/all.yaml": "# Not JSON.\n" + space.Expand(templates)})
		cmd := exec.Command(testenv.Tool(t, helm), append([]string{"upgrade", "--install", "app", dir, "--namespace", space.Name}, flags...)...)
		cmd.Env = append(os.Environ(), "KUBECONFIG="+space.Cluster.Kubeconfig)
		return cmd.CombinedOutput()
	}
	if out, err := install(e.before); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	old := space.Get(e.object)
	if e.live != "" {
		old = space.Patch(e.object, e.live)
	}
	if out, err := install(e.after, strings.Fields(e.flag)...); err != nil {
		return string(out)
	}
	holds := func(o *unstructured.Unstructured) bool {
		return strings.Contains(fmt.Sprint(o.Object["data"], o.Object["webhooks"]), filled)
	}
	switch now := space.Get(e.object); {
	case now == nil || now.GetDeletionTimestamp() != nil || now.GetUID() != old.GetUID():
		return "deleted"
	case holds(old) && !holds(now):
		return "wiped"
	}
	return "kept"
}
