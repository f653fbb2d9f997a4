package lint

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"slices"
	"strings"
	"testing"
)

// encodedCertificate returns a certificate as a Secret's data holds it. With no names it is a CA.
func encodedCertificate(t *testing.T, names ...string) string {
	t.Helper()
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	template := &x509.Certificate{DNSNames: names, IsCA: len(names) == 0, BasicConstraintsValid: true}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		t.Fatal(err)
	}
	return base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
}

func TestCertificateFromTemplate(t *testing.T) {
	ca, leaf := encodedCertificate(t), encodedCertificate(t, "server")
	secret := func(annotations, data string) string {
		return doc("v1", "Secret", "tls", annotations, "data: {"+data+"}")
	}
	pair := secret("", "cert: "+leaf+", key: YQ==")
	key := pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: []byte("a")})
	decoded, _ := base64.StdEncoding.DecodeString(leaf)
	bundled := strings.Replace(webhook("", "stores", ""), "clientConfig: {", "clientConfig: {caBundle: "+ca+", ", 1)
	found := func(objects string) []string {
		return lines("warning certificate-from-template [argocd helm] Secret/tls" + objects)
	}
	run(t, []testCase{
		{name: "a webhook", input: chart(pair, server(""), bundled), want: found(" " + guardRef + " Deployment/server"), says: lines("issued in the cluster")},
		{name: "a Secret that only an install applies", input: chart(secret(hook("pre-install"), "cert: "+leaf+", key: YQ=="), server(""), bundled), want: found(" " + guardRef + " Deployment/server")},
		{name: "an APIService", input: chart(pair, server(""), doc("apiregistration.k8s.io/v1", "APIService", "v1.a", "", "spec: {service: {name: server, namespace: prod}, caBundle: "+ca+"}")),
			want: found(" APIService/v1.a Deployment/server")},
		{name: "a CA with its key", input: chart(secret("", "ca.crt: "+ca+", ca.key: YQ==")), want: found("")},
		{name: "a Service's certificate", input: chart(secret("", "tls.crt: "+encodedCertificate(t, "server.prod.svc")+", tls.key: YQ=="), server("")), want: found("")},
		{name: "by its short name", input: chart(pair, server("")), want: found("")},
		{name: "in one file with its key", input: chart(secret("", "server.pem: "+base64.StdEncoding.EncodeToString(slices.Concat(key, decoded))), server("")), want: found("")},
		{name: "a CA to trust, and a password", input: chart(secret("", "ca.crt: "+ca+", api-key: YQ=="), server(""))},
		{name: "committed manifests do not change", input: plainFile(pair, server(""), bundled)},
		{name: "the pods restart", input: chart(pair, strings.Replace(server(""), "{labels:", "{annotations: {checksum/tls-secret: a}, labels:", 1), bundled)},
		{name: "a CA to trust", input: chart(secret("", "ca.crt: "+ca), server(""))},
		{name: "a certificate for the outside", input: chart(secret("", "ca.crt: "+ca+", tls.crt: "+encodedCertificate(t, "shop.example.com")+", tls.key: YQ=="), server(""))},
	})
}

func TestCertManagerAssumed(t *testing.T) {
	config := certificates + "caBundles: [" + guardRef + "]"
	certificate := func(secret string) string {
		return doc("cert-manager.io/v1", "Certificate", "serving", "", "spec: {secretName: "+secret+"}")
	}
	injected := func(from string) string { return webhook("cert-manager.io/inject-ca-from: "+from, "stores", "") }
	run(t, []testCase{
		{name: "both make the Secret", input: chart(certificate("tls"), injected("prod/serving"), slipway("", "sync", config)), says: lines("Turn cert-manager off"),
			want: lines("error cert-manager-assumed [argocd helm] Certificate/serving Job/slipway-r1 " + guardRef)},
		{name: "only the annotation is left", input: chart(injected("prod/serving"), slipway("", "sync", config)),
			want: lines("warning cert-manager-assumed [argocd helm] " + guardRef + " Job/slipway-r1")},
		{name: "it is switched off", input: chart(injected("none"), slipway("", "sync", config))},
		{name: "in the crds folder", input: files{"-": join("# Source: app/crds/a.yaml\n"+crd("cert-manager.io/inject-ca-from: a/b"), templates(slipway("", "sync", certificates+"caBundles: ["+crdRef+"]")))}},
		{name: "another Secret", input: chart(certificate("public"), slipway("", "sync", certificates))},
		{name: "no Slipway", input: chart(certificate("tls"), injected("prod/serving"))},
	})
}
