package derive

import (
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/test/apps"
)

func wantGap(t *testing.T, manifests, says string) {
	t.Helper()
	gaps := mustDerive(t, manifests).Gaps
	if says == "" && len(gaps) > 0 || says != "" && (len(gaps) != 1 || !strings.Contains(gaps[0].Error(), says)) {
		t.Errorf("want %q, got %v, from:\n%s", says, gaps, manifests)
	}
}

func TestACertificateIsReproducedOrItsFieldIsNamed(t *testing.T) {
	for spec, says := range map[string]string{
		"secretTemplate: {labels: {a: b}}":                        "it sets secretTemplate.labels.a",
		"subject: {organizations: [a], countries: [NZ]}":          "it sets subject.countries",
		"otherNames: [{oid: 1.2.3, utf8Value: a}]":                "it sets otherNames",
		"fieldOfTomorrow: 1":                                      "it sets fieldOfTomorrow",
		"usages: [code signing]":                                  "it has the usage code signing",
		"privateKey: {size: 8192}":                                "its privateKey is of a kind or size",
		"subject: {organizations: [a]}, usages: [server auth]":    "",
		"secretTemplate: {labels: {}, annotations: null}":         "",
		"keystores: {jks: {create: false}}, duration: 2160h":      "",
		"privateKey: {algorithm: Ed25519, rotationPolicy: Never}": "",
	} {
		p := mustDerive(t, strings.Replace(apps.Chain(), apps.ShopName, apps.ShopName+", "+spec, 1))
		if p.IsEmpty != (says != "") || !strings.Contains(prose(p.Config), says) {
			t.Errorf("%s: want %q, got:\n%s", spec, says, p.Config)
		}
	}
}

func TestWebhookThatBlocksTheRunIsNamed(t *testing.T) {
	guarding := func(group, resource, operation string) string {
		return shop + apps.SelfSigned() + strings.NewReplacer("[shop.example]", "["+group+"]", "[carts]", "["+resource+"]", "CREATE", operation).Replace(asking)
	}
	deployments := guarding("apps", "deployments", "UPDATE")
	for manifests, says := range map[string]string{
		deployments:                         "must admit the restart of Deployment/shop",
		guarding(`""`, "pods", "CREATE"):    "must admit the pod of Slipway's Job",
		guarding("batch", "jobs", "CREATE"): "must admit Slipway's Job",

		guarding("apps", "deployments", "DELETE"):                      "",
		deployments + "    failurePolicy: Ignore\n":                    "",
		deployments + "    objectSelector: {matchLabels: {a: b}}\n":    "",
		deployments + "    namespaceSelector: {matchLabels: {a: b}}\n": "",
		deployments + "    namespaceSelector: {matchExpressions: [{key: kubernetes.io/metadata.name, operator: NotIn, values: [prod]}]}\n": "",
	} {
		wantGap(t, manifests, says)
	}
}
