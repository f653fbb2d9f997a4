package inject

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	sigsyaml "sigs.k8s.io/yaml"

	"github.com/slipway-k8s/slipway/internal/offline/kit"
	"github.com/slipway-k8s/slipway/internal/offline/lint"
	"github.com/slipway-k8s/slipway/internal/offline/manifest"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/test/apps"
	"github.com/slipway-k8s/slipway/internal/test/testenv"
)

func TestWithNothingCertainToDoTheInputIsTheOutput(t *testing.T) {
	for says, manifests := range map[string]string{
		"Deployment/hook fills Secret/hook-tls itself":                      fixture(t, "operator-rotates"),
		"Certificate/other: it stays with cert-manager: it sets otherNames": fixture(t, "certificate-fields"),
		"ClusterIssuer/platform-ca signs with it":                           fixture(t, "cluster-issuer"),
		"the manifests do not show what fills that":                         fixture(t, "cluster-scoped-rule"),
		"the manifests have no webhook": "\ufeff# no namespace\r\n{apiVersion: v1, kind: " +
			"ConfigMap, metadata: {name: a}}",
		"(needs-later-object)": apps.Doc(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: a}}`) +
			apps.Doc(`{apiVersion: v1, kind: Pod, metadata: {name: a, annotations: {helm.sh/hook: pre-install}}, spec: {serviceAccountName: a}}`),
		"already hold Slipway's chart": strings.ReplaceAll(string(inject(t, kubebuilder,
			Options{}).Manifests), injectedAnnotation, "a"),
	} {
		result := inject(t, manifests, Options{})
		if string(result.Manifests) != manifests || !strings.Contains(result.says(), says) || strings.Contains(result.says(), "can block") {
			t.Errorf("want the input and the words %q, got:\n%s\n%s", says, result.says(), result.Manifests)
		}
	}
}

func TestAnOperatorsSecretIsTakenOnTheUsersWord(t *testing.T) {
	options := with(ownTrust)
	options.RotationOff = true
	if result := inject(t, fixture(t, "operator-rotates"), options); !strings.Contains(result.says(), "Job/hook-slipway-") {
		t.Errorf("got:\n%s", result.says())
	}
	named := strings.NewReplacer("verbs: [get", "resourceNames: [other], verbs: [get").Replace(fixture(t, "operator-rotates"))
	inject(t, named, with(ownTrust))
}

func TestAClusterIssuerStays(t *testing.T) {
	manifests := strings.NewReplacer("kind: Issuer", "kind: ClusterIssuer", "{name: self}",
		"{kind: ClusterIssuer, name: self}").Replace(kubebuilder)
	if says := inject(t, manifests, Options{}).says(); !strings.Contains(says, "Certificate/shop removed") ||
		strings.Contains(says, "Issuer/self removed") {
		t.Errorf("got:\n%s", says)
	}
}

func TestATargetInAConfigMapLosesItsAnnotation(t *testing.T) {
	crds := apps.Doc(`{apiVersion: v1, kind: ConfigMap, metadata: {name: crds, namespace: prod}, data: {all: %q}}`,
		apps.CRD(apps.InjectFrom, "")+apps.Cart(""))
	result := inject(t, kubebuilder+crds, Options{})
	got := testenv.As[corev1.ConfigMap](t, parse(t, string(result.Manifests))["ConfigMap/prod/crds"]).Data["all"]
	if diff := cmp.Diff(application(t, apps.CRD("", "")+apps.Cart("")), application(t, got)); diff != "" {
		t.Error(diff)
	}
}

func TestAnEditedDocumentMeansTheSameToKubectl(t *testing.T) {
	labelled := strings.Replace(apps.Webhook(apps.InjectFrom, ""), "{name: shop, ",
		`{name: shop, x: &a {k: "1"}, labels: {k: "3", <<: *a}, `, 1)
	read := func(manifests string) (o metav1.PartialObjectMetadata) {
		last := manifests[strings.LastIndex(manifests, "---\n"):]
		if err := sigsyaml.Unmarshal([]byte(last), &o); err != nil || o.Labels["k"] == "" {
			t.Fatalf("%v\n%s", err, last)
		}
		return o
	}
	if got := read(string(inject(t, shop+apps.SelfSigned()+labelled, Options{}).Manifests)); !maps.Equal(got.Labels,
		read(labelled).Labels) {
		t.Errorf("got %v", got.Labels)
	}
}

func TestAdviceThatNamesInjectIsTrue(t *testing.T) {
	inputs, _ := filepath.Glob("../lint/testdata/*.yaml")
	for i, name := range inputs {
		text, _ := os.ReadFile(name)
		inputs[i] = string(text)
	}
	for seed := range uint64(100) {
		inputs = append(inputs, randomApp(seed))
	}
	advised := func(manifests string) []lint.Finding {
		objects, _ := manifest.Parse(manifest.File{}, []byte(manifests))
		return kit.Filter(lint.Check(objects, lint.Options{}), func(f lint.Finding) bool {
			return strings.Contains(f.Fix, "slipway inject")
		})
	}
	cured := 0
	for _, manifests := range kit.Filter(inputs, func(manifests string) bool { return len(advised(manifests)) > 0 }) {
		var options Options
		_, refusal := try(manifests, options)
		for _, p := range problem.All(refusal) {
			options.AllowRemoval = append(options.AllowRemoval, p.Object)
		}
		output, _ := manifest.Parse(manifest.File{}, inject(t, manifests, options).Manifests)
		for _, left := range lint.Check(output, lint.Options{}) {
			if slices.ContainsFunc(advised(manifests), func(f lint.Finding) bool { return f.Rule == left.Rule }) {
				t.Errorf("%s is still found after inject, in:\n%s", left.Rule, manifests)
			}
		}
		cured++
	}
	if cured == 0 {
		t.Error("no advice names inject, so the test shows nothing")
	}
}
