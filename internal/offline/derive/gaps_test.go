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

func TestWhatACertificateLosesIsNamed(t *testing.T) {
	for spec, says := range map[string]string{
		"secretTemplate: {labels: {a: b}}":                     "leaves out its secretTemplate",
		"subject: {organizations: [a], countries: [NZ]}":       "leaves out its subject.countries",
		"usages: [code signing]":                               "it stays with cert-manager: it has the usage code signing",
		"subject: {organizations: [a]}, usages: [server auth]": "",
		"secretTemplate: {labels: {}, annotations: null}":      "",
	} {
		wantGap(t, apps.Issuer("self", "selfSigned: {}")+apps.Certificate("shop", "self", apps.ShopName+", "+spec), says)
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
