package inject

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/offline/derive"
	"github.com/slipway-k8s/slipway/internal/offline/manifest"
	"github.com/slipway-k8s/slipway/internal/offline/model"
	"github.com/slipway-k8s/slipway/internal/test/apps"
	"github.com/slipway-k8s/slipway/internal/test/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const image = "example.com/slipway:1"

var (
	shop        = apps.Server("shop", apps.TLSMount)
	webhook     = apps.Webhook("", "")
	kubebuilder = shop + apps.SelfSigned() + apps.Webhook(apps.InjectFrom, "")
)

// trust is a config's sections for the shop.
const trust = `ca: {secret: ca}, certificates: [{secret: shop-tls, services: [shop]}], caBundles: [ValidatingWebhookConfiguration/shop]`

// with returns options with a config that has these sections.
func with(sections string) Options {
	return Options{ConfigName: "config", Config: []byte("{apiVersion: slipway/v1, " + sections + "}")}
}

func try(manifests string, options Options) (*Result, error) {
	documents, err := manifest.ParseDocuments(manifest.File{Name: "input"}, []byte(manifests))
	if err != nil {
		return nil, fmt.Errorf("the test's manifests: %w", err)
	}
	options.Image = cmp.Or(options.Image, image)
	return Inject(documents, options)
}

// inject also checks that a second injection changes nothing, with the same options and with none.
func inject(t *testing.T, manifests string, options Options) *Result {
	t.Helper()
	result, err := try(manifests, options)
	if err != nil {
		t.Fatalf("%v\n%s\n%s", err, options.Config, manifests)
	}
	bare := Options{Image: options.Image}
	for _, options := range []Options{options, bare} {
		again, err := try(string(result.Manifests), options)
		if err != nil {
			t.Fatalf("injecting again: %v", err)
		}
		if string(again.Manifests) != string(result.Manifests) {
			t.Fatalf("injecting again changed\n%s\n\nto\n\n%s", result.Manifests, again.Manifests)
		}
	}
	return result
}

// objects are by Kind/namespace/name. A Job's name is cut before its digest.
type objects map[string]*testenv.Object

func parse(t *testing.T, manifests string) objects {
	t.Helper()
	parsed, err := testenv.ParseObjects(manifests)
	if err != nil {
		t.Fatalf("%v\n%s", err, manifests)
	}
	all := objects{}
	for _, o := range parsed {
		name := o.GetName()
		if o.GetKind() == "Job" && o.GetLabels()[nameLabel] == "slipway" {
			name = name[:strings.LastIndex(name, "-")]
		}
		all[o.GetKind()+"/"+o.GetNamespace()+"/"+name] = o
	}
	return all
}

// application returns the objects that are not Slipway's.
func application(t *testing.T, manifests string) objects {
	t.Helper()
	all := parse(t, manifests)
	for key, o := range all {
		if o.GetAnnotations()[injectedAnnotation] != "" {
			delete(all, key)
		} else if len(o.GetAnnotations()) == 0 {
			o.SetAnnotations(nil)
		}
	}
	return all
}

func (all objects) config(t *testing.T) *config.Config {
	t.Helper()
	cfg, err := config.Parse(configKey, []byte(testenv.As[corev1.ConfigMap](t, all["ConfigMap/prod/shop-slipway"]).Data[configKey]))
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

func (r *Result) job(t *testing.T) *testenv.Object {
	t.Helper()
	return parse(t, string(r.Manifests))["Job/prod/shop-slipway"]
}

func (r *Result) says() (text string) {
	for _, c := range r.Changes {
		text += c.Object + " " + c.Action + " " + c.Reason + "\n"
	}
	for _, w := range r.Warnings {
		text += w.Error() + "; " + w.Hint + "\n"
	}
	return text
}

func fixture(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile("testdata/" + name + ".yaml")
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// ownTrust is a config's sections for the fixture operator-rotates.
const ownTrust = `ca: {secret: ca}, certificates: [{secret: hook-tls, services: [hook]}], caBundles: [ValidatingWebhookConfiguration/hook]`

// guessedConfig is what init prints.
func guessedConfig(t *testing.T, manifests string) []byte {
	t.Helper()
	documents, _ := manifest.ParseDocuments(manifest.File{}, []byte(manifests))
	in, _ := readInput(documents)
	proposal, err := derive.Derive(model.Rendered(in.objects, ""), derive.Options{Guess: true})
	if err != nil {
		t.Fatal(err)
	}
	return proposal.Config
}
