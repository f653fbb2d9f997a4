package bootstrap_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/bootstrap"
	"github.com/slipway-k8s/slipway/internal/test/testenv"
	"github.com/slipway-k8s/slipway/internal/test/testenv/pki"
)

// beside returns another config in the same namespace, with rights of its own.
func (a *app) beside(config string) *app {
	return &app{Space: a.Space, t: a.t, config: config, id: a.Grant(config)}
}

// apply runs inside the test's process, and returns what the run said.
func (a *app) apply() string {
	a.t.Helper()
	return a.call(bootstrap.Options{}).ends().events.String()
}

func (a *app) wantAtRest(others ...*app) {
	a.t.Helper()
	for _, each := range append(others, a) {
		each.wantNoWrites(func() { each.apply() })
	}
}

// wantGateway checks how many CAs ConfigMap/gateway trusts, and that they vouch for each certificate.
func (a *app) wantGateway(cas int, served ...[]byte) {
	a.t.Helper()
	bundle := []byte(testenv.As[corev1.ConfigMap](a.t, a.Get("ConfigMap/gateway")).Data["ca.crt"])
	if got := len(pki.Parse(bundle)); got != cas {
		a.t.Fatalf("the gateway trusts %d CAs, want %d", got, cas)
	}
	for i, cert := range served {
		if err := pki.Verify(cert, bundle, "", time.Now()); err != nil {
			a.t.Fatalf("certificate %d: %v", i, err)
		}
	}
}

func (a *app) cert(secret string) []byte { return a.Secret(secret)["tls.crt"] }

func gatewayConfig(ca, name string) string {
	return fmt.Sprintf("ca: {secret: %s, generation: 1, minOverlap: 0s}\ncertificates: [{secret: %[2]s, services: [%[2]s]}]\ncaBundles: [ConfigMap/gateway]\n", ca, name)
}

func TestSharedCAStaysWhileAnyConfigNeedsIt(t *testing.T) {
	shop := newApp(t, gatewayConfig("ca", "shop"))
	till := shop.beside(gatewayConfig("ca", "till"))
	shop.apply()
	till.sync("Secret/ca updated", "Secret/till created")
	served := till.cert("till")

	shop.edit("generation: 1", "generation: 2")
	shop.sync("Secret/ca updated", "Secret/shop updated", "ConfigMap/gateway updated").
		exits(0, "stays trusted, since the config that issues till may still need it", "remove the annotation slipway/needed-by-")
	shop.wantGateway(2, served, shop.cert("shop"))

	// Its certificate has moved, but its pods may not have.
	till.start("run", "--wait=false").exits(0)
	shop.wantAtRest()
	shop.wantGateway(2, served, till.cert("till"))

	till.sync("Secret/ca updated", "Secret/till updated", "ConfigMap/gateway updated")
	shop.sync("Secret/shop updated")
	shop.wantGateway(1, shop.cert("shop"), till.cert("till"))
}

// The names and values are format 2. They must never be edited.
func TestClaimOfAConfigThatIsGoneCanBeRemoved(t *testing.T) {
	a := newApp(t, gatewayConfig("ca", "shop"))
	a.apply()
	ca := pki.Parse(a.cert("ca"))[0]
	id, tag := sha256.Sum256([]byte("shop")), sha256.Sum256([]byte(a.Name+"/ca"))
	claim := func(secret string) string {
		return fmt.Sprintf(`{"certificates":[%q],"cas":["%x"]}`, secret, sha256.Sum256(ca.Raw))
	}
	want := map[string]string{
		"slipway/ca": fmt.Sprintf(`{"generation":1,"signer":"%x"}`, sha256.Sum256(ca.Raw)),
		fmt.Sprintf("slipway/needed-by-%x", id[:5]): claim("shop"),
	}
	if diff := cmp.Diff(want, a.Get("Secret/ca").GetAnnotations()); diff != "" || !bytes.HasSuffix(ca.SerialNumber.Bytes(), tag[:6]) {
		t.Errorf("the serial number is %x; the annotations (-want +got):\n%s", ca.SerialNumber, diff)
	}

	a.Patch("Secret/ca", "{metadata: {annotations: {slipway/needed-by-0123456789: '"+claim("gone")+"'}}}")
	a.edit("generation: 1", "generation: 2")
	if out := a.apply(); !strings.Contains(out, "remove the annotation slipway/needed-by-0123456789") {
		t.Errorf("got:\n%s", out)
	}
	a.wantGateway(2)
	a.Patch("Secret/ca", "{metadata: {annotations: {slipway/needed-by-0123456789: null}}}")
	a.apply()
	a.wantGateway(1, a.cert("shop"))
}

func TestConfigsWithTheirOwnCAsShareAKey(t *testing.T) {
	for name, supplied := range map[string]bool{"made by Slipway": false, "supplied": true} {
		t.Run(name, func(t *testing.T) {
			shop := newApp(t, gatewayConfig("shop-ca", "shop"))
			till := shop.beside(gatewayConfig("till-ca", "till"))
			for _, secret := range []string{"shop-ca", "till-ca"} {
				if root := pki.Root(); supplied {
					shop.Apply(secretYAML(secret, "tls.crt", root.CertPEM(), "tls.key", root.KeyPEM()))
				}
			}
			shop.apply()
			till.start("run").exits(0, "kept 1 CA of others")
			shop.wantAtRest(till)
			if !bytes.Equal(till.Secret("till")["ca.crt"], till.cert("till-ca")) || len(pki.Parse(till.cert("till-ca"))) != 1 {
				t.Error("the neighbour's CA has spread")
			}
			for _, change := range []func(){
				func() { shop.edit("generation: 1", "generation: 2") },
				func() { shop.Delete("Secret/shop-ca") },
				func() { shop.Delete("Secret/shop-ca"); shop.Delete("Secret/shop") },
				func() { shop = shop.beside(gatewayConfig("renamed-ca", "shop")) },
			} {
				change()
				shop.apply()
				shop.wantGateway(2, shop.cert("shop"), till.cert("till"))
				shop.wantAtRest(till)
			}
		})
	}
}

func TestRunThatLookedBeforeAWholeRotationLeavesTheDroppedCAOut(t *testing.T) {
	slow := newApp(t, gatewayConfig("ca", "shop"))
	slow.apply()
	quick := slow.beside(strings.Replace(slow.config, "generation: 1", "generation: 2", 1))
	reached, resume := make(chan struct{}), make(chan struct{})
	var first sync.Once
	c := slow.call(bootstrap.Options{}, func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		if strings.HasSuffix(r.URL.Path, "/secrets/ca") {
			first.Do(func() { close(reached); <-resume })
		}
		return next.RoundTrip(r)
	})
	<-reached
	quick.apply()
	slow.wantNoWrites(func() { close(resume); c.ends() })
}
