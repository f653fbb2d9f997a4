package lint

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/offline/timeline"
)

func TestPlaceholderCABundle(t *testing.T) {
	bundle := func(value string) string {
		return strings.Replace(webhook("", "pods", ""), "clientConfig: {", "clientConfig: {caBundle: "+value+", ", 1)
	}
	application := func(options string) string {
		return doc("argoproj.io/v1alpha1", "Application", "app", "",
			"spec: {ignoreDifferences: [{kind: ValidatingWebhookConfiguration}], syncPolicy: {syncOptions: ["+options+"]}}")
	}
	converted := strings.Replace(crd(""), "spec: {", "spec: {conversion: {webhook: {clientConfig: {caBundle: Cg==}}}, ", 1)
	all := lines("error placeholder-ca-bundle [argocd helm flux] " + guardRef)
	run(t, []testCase{
		{name: "a line break", input: plainFile(bundle("Cg==")), want: all},
		{name: "empty", input: plainFile(bundle(`""`)), want: all},
		{name: "null", input: plainFile(bundle("null")), want: lines("warning placeholder-ca-bundle [argocd helm] " + guardRef)},
		{name: "a certificate", input: plainFile(bundle(base64.StdEncoding.EncodeToString([]byte("-----BEGIN CERTIFICATE-----"))))},
		{name: "a variable", input: plainFile(bundle(`"${CA}"`))},
		{name: "a URL with public roots", input: plainFile(strings.Replace(bundle(`""`), "service: {name: server, namespace: prod}", "url: 'https://a.test'", 1))},
		{name: "Argo CD is told to keep it", input: plainFile(bundle("Cg=="), application("RespectIgnoreDifferences=true")), options: only(timeline.ArgoCD)},
		{name: "only to hide it", input: plainFile(bundle("Cg=="), application("")), want: all},
		{name: "an APIService", input: chart(doc("apiregistration.k8s.io/v1", "APIService", "v1.a", "", "spec: {service: {name: a}, caBundle: Cg==}")),
			want: lines("error placeholder-ca-bundle [argocd helm] APIService/v1.a"), says: lines(`".spec.caBundle"`)},
		{name: "each object keeps its own installers", input: files{"-": join("# Source: app/crds/a.yaml\n"+converted, templates(strings.NewReplacer("stores", "shops", "Store", "Shop").Replace(converted)))},
			want: lines("error placeholder-ca-bundle [argocd] "+crdRef, "error placeholder-ca-bundle [argocd helm] CustomResourceDefinition/shops.app.test")},
		{name: "Helm never updates the crds folder", want: lines("error placeholder-ca-bundle [argocd] CustomResourceDefinition/stores.app.test"),
			input: files{"-": "# Source: app/crds/a.yaml\n" + converted}},
	})
}

func TestPlaceholderSecret(t *testing.T) {
	filled := func(data string) files {
		return chart(doc("v1", "Secret", "tls", "", data), slipway("", "sync", certificates))
	}
	mounted := func(annotations, data string) files {
		return chart(doc("v1", "Secret", "a", annotations, data), deployment("web", "", mounts("a")))
	}
	run(t, []testCase{
		{name: "empty keys", input: filled(`data: {tls.crt: "", tls.key: ""}`), want: lines("error placeholder-secret [argocd helm] Secret/tls")},
		{name: "null data", input: filled("data: null"), want: lines("error placeholder-secret [argocd helm] Secret/tls")},
		{name: "empty data", input: filled("data: {}"), want: lines("warning placeholder-secret [argocd] Secret/tls")},
		{name: "no data", input: filled("")},
		{name: "a key that Slipway leaves", input: filled(`stringData: {note: ""}`)},
		{name: "someone else fills it", input: mounted("", `data: {tls.crt: ""}`), want: lines("warning placeholder-secret [argocd helm] Secret/a")},
		{name: "Helm applies an install hook once", input: mounted(hook("pre-install"), `data: {tls.crt: ""}`), want: lines("warning placeholder-secret [argocd] Secret/a")},
		{name: "and an upgrade hook again", input: mounted(hook("pre-install,pre-upgrade"), `data: {tls.crt: ""}`), want: lines("warning placeholder-secret [argocd helm] Secret/a")},
		{name: "a webhook's operator fills it", input: chart(doc("v1", "Secret", "a", "", `data: {ca.crt: ""}`), webhook("", "pods", "")), want: lines("warning placeholder-secret [argocd helm] Secret/a")},
		{name: "a certificate that the user did not supply", input: chart(doc("v1", "Secret", "ingress-tls", "", `data: {tls.crt: ""}`), deployment("web", "", ""))},
		{name: "an unused password", input: chart(doc("v1", "Secret", "smtp", "", `data: {password: ""}`), doc("v1", "Secret", "extra", "", "data: null"))},
		{name: "an unused CA", input: mounted("", `data: {ca.crt: "", tls.crt: Yg==}`)},
	})
}
