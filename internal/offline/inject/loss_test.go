package inject

import (
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/test/apps"
)

func TestOwnCAStaysAndATemplatesGoes(t *testing.T) {
	for stays, ca := range map[bool]apps.KeyPair{true: apps.NewCA("Corp"), false: apps.NewCA()} {
		options := with(trust)
		options.AllowRemoval = []string{"Secret/ca"}
		result := inject(t, kubebuilder+apps.Secret("ca", ca.Data()), options)
		if strings.Contains(string(result.Manifests), ca.Key) != stays {
			t.Errorf("want the CA to stay: %t, got:\n%s", stays, result.says())
		}
	}
}

func TestRewritingADocumentDropsNoPartOfIt(t *testing.T) {
	const nameless = `{"metadata": {"name": "typed"}}`
	for name, document := range map[string]string{
		"JSON with no kind":  nameless,
		"a typed JSON list":  `{"apiVersion": "v1", "kind": "ConfigMapList", "items": [` + nameless + `]}`,
		"a List that is cut": `{apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: Secret, metadata: {name: shop-tls}, data: {tls.crt: ""}}, ` + nameless + `]}`,
	} {
		if _, err := try(kubebuilder+apps.Doc("%s", document), Options{}); problem.ExitCode(err) != 2 || !strings.Contains(err.Error(), "no apiVersion or no kind") {
			t.Errorf("%s: got %v", name, err)
		}
	}
	inject(t, kubebuilder+apps.Doc(`{"apiVersion": "v1", "kind": "List", "items": []}`)+apps.Doc("null"), Options{})
}

func TestHoldFollowsTheMigrationsOrSaysThatItCannot(t *testing.T) {
	options := with(`hold: {configMap: held}, databases: [{name: main, connection: {host: db}, sql: {}}], workloads: [Deployment/shop]`)
	options.MigrationsConfigMap = "sql"
	held := func(content string) string {
		files := apps.Doc(`{apiVersion: v1, kind: ConfigMap, metadata: {name: sql, namespace: prod}, binaryData: {1_a.sql: %s}}`, content)
		return inject(t, shop+files, options).Changes[0].Reason
	}
	if first := held("QQ=="); first == held("Qg==") {
		t.Errorf("with other binaryData it is still %s", first)
	}
	if says := inject(t, shop, options).says(); !strings.Contains(says, "ConfigMap/sql: it is not in the manifests") {
		t.Errorf("got:\n%s", says)
	}
}
