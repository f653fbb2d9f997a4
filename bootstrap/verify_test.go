package bootstrap_test

import (
	"crypto/tls"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/internal/test/testenv"
	"github.com/slipway-k8s/slipway/internal/test/testenv/pki"
)

// endpoints lists ready replicas of shop, and one that is not ready. The API
// server allows a loopback address only if it is called a name.
func (a *app) endpoints(port int, ready ...string) {
	entries := []string{"{addresses: [127.0.0.99], conditions: {ready: false}}"}
	for _, address := range ready {
		entries = append(entries, "{addresses: ["+address+"]}")
	}
	a.Apply(fmt.Sprintf(`
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: shop, labels: {kubernetes.io/service-name: shop}}
addressType: FQDN
ports: [{name: other, port: 1}, {name: tls, port: %d}]
endpoints: [%s]`, port, strings.Join(entries, ", ")))
}

func TestVerifyWaitsForEveryReadyReplica(t *testing.T) {
	a := newApp(t, certificateConfig+"caBundles: ["+webhookRef+"]")
	_, port := a.service()
	a.Apply(webhookYAML(shopServiceAt(port)))
	a.endpoints(port)
	j := a.start("run").says("waiting: Service/shop: it has no ready endpoint")

	secret := a.Secret("tls")
	a.serve("127.0.0.1", port, secret["tls.crt"], secret["tls.key"])
	a.endpoints(port, "127.0.0.1", "127.0.0.2")
	j.says("1 of 2 replicas answer; 127.0.0.2")
	a.start("run").says("1 of 2 replicas answer").interrupt("ready but does not listen")

	stray := pki.Root().Leaf(pki.Names(a.Expand("shop.$NS.svc")))
	stop := a.serve("127.0.0.2", port, stray.CertPEM(), stray.KeyPEM())
	j.says("certificate signed by unknown authority")
	a.start("run", "--timeout", "3s").exits(1, "error: Service/shop: timed out", "unknown authority", "serves another certificate")

	stop()
	a.serve("127.0.0.2", port, secret["tls.crt"], secret["tls.key"], func(c *tls.Config) {
		c.ClientAuth, c.MaxVersion = tls.RequireAnyClientCert, tls.VersionTLS12
	})
	j.exits(0, `"Service/shop","action":"verified","reason":"2 of 2 replicas"`)

	a.config = certificateConfig + fmt.Sprintf("verify: {targets: [{ref: Service/shop, port: %d}]}", port)
	a.sync().exits(0, "2 of 2 replicas")
}

func TestUnreachableReplicasAreAWarningUnlessRequired(t *testing.T) {
	a := newApp(t, certificateConfig+"caBundles: ["+webhookRef+"]\nverify: {mode: required}")
	_, port := a.service()
	a.Apply(webhookYAML(shopServiceAt(port)))
	a.endpoints(port, "127.0.0.1")
	required := a.start("run").says("0 of 1 replicas answer")
	a.edit("required", "auto")
	a.start("run").exits(0, "warning: Service/shop: not verified", "NetworkPolicy", `"Service/shop","action":"skipped"`)
	a.serve("127.0.0.1", port, a.Secret("tls")["tls.crt"], a.Secret("tls")["tls.key"])
	required.exits(0, "1 of 1 replicas")
}

func TestVerifyGatesOnAnotherToolsURLWebhook(t *testing.T) {
	a := newApp(t, "verify: {mode: required, targets: ["+webhookRef+"]}")
	port, err := testenv.FreePort()
	if err != nil {
		t.Fatal(err)
	}
	j := a.start("run").says("it does not exist")
	ca := pki.Root()
	leaf := ca.Leaf(pki.Names("localhost"))
	a.serve("127.0.0.1", port, leaf.CertPEM(), leaf.KeyPEM())
	a.Apply(webhookYAML(fmt.Sprintf(`url: "https://localhost:%d/", caBundle: %s`, port, b64(ca.CertPEM()))))
	j.exits(0, fmt.Sprintf(`"URL/localhost:%d","action":"verified"`, port))
}

func TestOldCAStaysWhileAnUnlistedReplicaServesItsLeaf(t *testing.T) {
	a := newApp(t, "ca: {secret: ca, generation: 1, minOverlap: 0s}\ncertificates: [{secret: tls, services: [shop]}]\ncaBundles: ["+webhookRef+"]")
	_, port := a.service()
	a.Apply(webhookYAML(shopServiceAt(port)))
	a.endpoints(port, "127.0.0.1")
	a.start("run", "--wait=false").exits(0)
	old := a.Secret("tls")
	stop := a.serve("127.0.0.1", port, old["tls.crt"], old["tls.key"])

	a.edit("generation: 1", "generation: 2")
	a.start("run").exits(0, "an earlier CA is dropped in a later run", "of Service/shop still serves one")
	if err := pki.Verify(old["tls.crt"], a.webhook().ClientConfig.CABundle, "", time.Now()); err != nil {
		t.Fatal(err)
	}
	stop()
	a.serve("127.0.0.1", port, a.Secret("tls")["tls.crt"], a.Secret("tls")["tls.key"])
	a.sync("Secret/ca updated", "Secret/tls updated", webhookRef+" updated")
}
