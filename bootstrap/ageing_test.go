package bootstrap_test

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/bootstrap"
	"github.com/slipway-k8s/slipway/internal/test/testenv/pki"
)

const (
	day = 24 * time.Hour
	// certManagersMark stays on a Secret that cert-manager has handed over.
	certManagersMark = "{metadata: {annotations: {cert-manager.io/issuer-name: root}}}"
)

// supply stores a CA that lasts 90 days, as cert-manager's do.
func (a *app) supply(from time.Time) {
	root := pki.Root(pki.Valid(from, from.Add(90*day)))
	a.Apply(secretYAML("ca", "tls.crt", root.CertPEM(), "tls.key", root.KeyPEM()))
}

// renewForAYear runs renew every fifth day by a simulated clock, and checks that the webhook's certificate lasts until the next.
func (a *app) renewForAYear(failed func(now time.Time, err error)) {
	a.t.Helper()
	const period = 5 * day
	began := time.Now()
	for now := began; now.Sub(began) < 365*day; now = now.Add(period) {
		c := a.call(bootstrap.Options{Mode: bootstrap.Renew}.At(now))
		if <-c.done; c.err != nil {
			failed(now, c.err)
		}
		if err := pki.Verify(a.cert("tls"), a.webhook().ClientConfig.CABundle, "shop", now.Add(period)); err != nil {
			a.t.Fatalf("after day %d: %v", now.Sub(began)/day, err)
		}
	}
}

func TestCAFromAToolIsRotatedInTime(t *testing.T) {
	a := newStuckApp(t)
	a.supply(time.Now())
	a.Patch("Secret/ca", certManagersMark)
	a.renewForAYear(func(_ time.Time, err error) { t.Fatal(err) })
	a.wantRollouts("Deployment/shop", 2)
	if trusted := pki.Parse(a.webhook().ClientConfig.CABundle); len(trusted) != 1 {
		t.Errorf("%d CAs are trusted", len(trusted))
	}
}

func TestRenewAsksForTheUsersNextCAInTime(t *testing.T) {
	a := newStuckApp(t)
	supplied, asked := time.Now(), 0
	a.supply(supplied)
	a.renewForAYear(func(now time.Time, err error) {
		if age := now.Sub(supplied); age < 59*day || age > 66*day || !strings.Contains(err.Error(), "every certificate under it expire on") {
			t.Fatalf("at the age of %d days: %v", age/day, err)
		}
		supplied, asked = now, asked+1
		a.supply(now)
	})
	if asked < 5 {
		t.Errorf("it asked %d times", asked)
	}
}

func TestAgeingCAIsRotatedOnlyIfAToolLeftIt(t *testing.T) {
	for name, c := range map[string]struct {
		mark, ca string
		rotated  bool
	}{
		"cert-manager's":   {certManagersMark, "secret: ca", true},
		"unmarked":         {"{}", "secret: ca", false},
		"said to be yours": {certManagersMark, "secret: ca, supplied: true", false},
	} {
		t.Run(name, func(t *testing.T) {
			a := newApp(t, strings.Replace(certificateConfig, "secret: ca", c.ca, 1))
			a.supply(time.Now().Add(-70 * day))
			a.Patch("Secret/ca", c.mark)
			key := a.Secret("ca")["tls.key"]
			a.start("run").exits(0)
			if c.rotated {
				a.start("run", "--mode", "renew").exits(0)
			} else {
				a.start("run", "--mode", "renew").exits(3, "error: Secret/ca: the CA and every certificate under it expire on")
			}
			if rotated := !bytes.Equal(a.Secret("ca")["tls.key"], key); rotated != c.rotated {
				t.Errorf("rotated: %t", rotated)
			}
		})
	}
}
