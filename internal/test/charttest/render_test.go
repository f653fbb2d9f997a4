package charttest

import (
	"os"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/test/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// release is what the chart renders, by Kind/name. Roles outside the release's
// namespace are Kind/namespace/name.
type release map[string]*testenv.Object

const (
	image = "image: {repository: example.com/slipway}\n"
	// bare leaves out what the chart adds to a config.
	bare = "renewal: {external: true}\nreport: {enabled: false}\n"
)

func everything(t *testing.T) string {
	t.Helper()
	values, err := os.ReadFile("testdata/everything.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return string(values)
}

// template renders the release shop in the namespace prod.
func template(t *testing.T, helm, values string, flags ...string) (string, error) {
	t.Helper()
	return testenv.Render(testenv.Tool(t, helm), testenv.Path(t, "chart"), values, append([]string{"shop", "--namespace", "prod"}, flags...)...)
}

func render(t *testing.T, values string, flags ...string) release {
	t.Helper()
	text, err := template(t, "helm4", values, flags...)
	return parse(t, text, err)
}

func parse(t *testing.T, text string, err error) release {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	objects, err := testenv.ParseObjects(text)
	if err != nil {
		t.Fatal(err)
	}
	r := release{}
	for _, object := range objects {
		key := object.GetKind() + "/" + object.GetName()
		if namespace := object.GetNamespace(); strings.HasPrefix(key, "Role") && namespace != "prod" {
			key = object.GetKind() + "/" + namespace + "/" + object.GetName()
		}
		if r[key] != nil {
			t.Fatalf("%s is rendered twice", key)
		}
		r[key] = object
	}
	return r
}

func (r release) data(t *testing.T, configMap string) map[string]string {
	t.Helper()
	return testenv.As[corev1.ConfigMap](t, r["ConfigMap/"+configMap]).Data
}

func (r release) config(t *testing.T, configMap string) *config.Config {
	t.Helper()
	text := r.data(t, configMap)["slipway.yaml"]
	cfg, err := config.Parse("slipway.yaml", []byte(text))
	if err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	return cfg
}

func (r release) pod(t *testing.T, job string) corev1.PodTemplateSpec {
	t.Helper()
	return testenv.As[batchv1.Job](t, r["Job/"+job]).Spec.Template
}
