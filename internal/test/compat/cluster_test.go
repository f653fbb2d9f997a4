package compat

import (
	"bytes"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	registrationv1 "k8s.io/api/admissionregistration/v1"

	"github.com/slipway-k8s/slipway/internal/test/testenv"
	"github.com/slipway-k8s/slipway/internal/test/testenv/pki"
)

const (
	webhookRef = "ValidatingWebhookConfiguration/$NS"
	webhook    = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: $NS}
webhooks:
  - name: shop.example.com
    clientConfig: {service: {namespace: $NS, name: shop}}
    admissionReviewVersions: [v1]
    sideEffects: None`

	mutualTLS = `
ca: {secret: ca, generation: 1, minOverlap: 24h}
certificates: [{secret: tls, services: [shop], usages: [server, client]}]
caBundles: [` + webhookRef + `, ConfigMap/trust]
verify: {mode: disabled}
`
)

func TestWhatTheReleaseInstalledIsLeftAlone(t *testing.T) {
	eachRelease(t, whatTheReleaseInstalledIsLeftAlone)
}

func whatTheReleaseInstalledIsLeftAlone(t *testing.T, from version) {
	a := newAppOf(t, from, mutualTLS+`
secrets: [{secret: keys, generate: {session: {length: 50}}}]
waitFor: [{ref: Secret/db, keys: [uri]}]
databases:
  - {name: main, connection: {url: {secret: db, key: uri}}, sql: {path: goose}}
  - {name: other, connection: {url: {secret: db, key: uri}}, sql: {path: golang-migrate}}
  - {name: own, commands: `+scriptedCommands+`}
tasks: [{name: admin, run: ["true"]}]
workloads:
  - {ref: Deployment/shop, secrets: [tls, keys]}
  - {ref: StatefulSet/store, databases: [main]}
  - {kind: Deployment, selector: part-of=shop}`)
	a.Apply(webhook)
	a.addDatabase("db", testenv.Database(t).URL)
	a.addWorkload("Deployment", "shop")
	a.addWorkload("Deployment", "worker")
	a.addWorkload("StatefulSet", "store")
	a.write("goose/1_carts.sql", "-- +goose Up\nCREATE TABLE carts (id int);\n")
	a.write("golang-migrate/1_tills.up.sql", "CREATE TABLE tills (id int);\n")
	a.write("state", "5")
	a.RunKubelet(testenv.Kubelet{})
	a.release("run").exits(0)
	a.today("run").changes("database/main updated", "database/other updated") // their checksums

	for _, mode := range []string{"sync", "prepare", "renew"} {
		a.grant(mode)
		run := a.wantSettled("--mode", mode)
		if diff := cmp.Diff(a.release("run", "--mode", mode).changes().lines(), run.lines()); diff != "" {
			t.Errorf("the output of %s (-release +today):\n%s", mode, diff)
		}
	}
}

func TestRotationThatTheReleaseBeganIsFinished(t *testing.T) {
	eachRelease(t, rotationThatTheReleaseBeganIsFinished)
}

func rotationThatTheReleaseBeganIsFinished(t *testing.T, from version) {
	a := newAppOf(t, from, mutualTLS+"workloads: [Deployment/shop]")
	a.Apply(webhook)
	a.addWorkload("Deployment", "shop")
	a.RunKubelet(testenv.Kubelet{})
	a.release("run").exits(0)
	oldLeaf := a.Secret("tls")["tls.crt"]

	// Without a wait, the release stops once the pods are told to load both CAs.
	a.edit("generation: 1", "generation: 2")
	a.release("run", "--wait=false").exits(0)
	newKey, newCA := a.Secret("ca")["tls.key"], pki.Pair{Cert: pki.Parse(a.Secret("ca")["tls.crt"])[0]}.CertPEM()
	if !bytes.Equal(a.Secret("tls")["tls.crt"], oldLeaf) {
		t.Fatal("the release went on to move the certificate")
	}
	bundle := func() []byte {
		return testenv.As[registrationv1.ValidatingWebhookConfiguration](t, a.Get(webhookRef)).Webhooks[0].ClientConfig.CABundle
	}

	a.wantRestarts("Deployment/shop", 1, func() {
		a.today("run").changes("Secret/ca updated", "Secret/tls updated", "Deployment/shop restarted")
	})
	check(t, pki.Verify(a.Secret("tls")["tls.crt"], newCA, "shop", time.Now()))
	check(t, pki.Verify(oldLeaf, bundle(), "shop", time.Now()))
	a.wantSettled()

	a.edit("24h", "0s")
	a.today("run").changes("Secret/ca updated", "Secret/tls updated", "ConfigMap/trust updated", webhookRef+" updated")
	if !bytes.Equal(bundle(), newCA) || !bytes.Equal(a.Secret("ca")["tls.key"], newKey) {
		t.Error("the CA that the release made is not the one that is left")
	}
	a.wantSettled()
}

func TestOverlapThatTheReleaseBeganIsKept(t *testing.T) {
	a := newApp(t, mutualTLS+"workloads: [Deployment/shop]")
	a.Apply(webhook)
	a.addWorkload("Deployment", "shop", "replicas: 0")
	a.release("run").exits(0)
	a.edit("generation: 1", "generation: 2")
	a.release("run").exits(0)
	a.wantSettled()
	if trusted := pki.Parse(a.Secret("tls")["ca.crt"]); len(trusted) != 2 {
		t.Errorf("%d CAs are trusted, want both", len(trusted))
	}
}

// A first install and an upgrade need rights that a settled run does not use.
func TestReleasesRightsSufficeForEveryWrite(t *testing.T) {
	a := newApp(t, mutualTLS+`
secrets: [{secret: keys, generate: {session: {}}}]
databases: [{name: own, commands: `+scriptedCommands+`}]
objects: [{resource: ConfigMap, manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: seed}}}]
workloads: [Deployment/shop]`)
	a.Apply(webhook)
	a.addWorkload("Deployment", "shop")
	a.write("state", "5")
	a.RunKubelet(testenv.Kubelet{})
	a.today("run").exits(0)
	for _, mode := range []string{"prepare", "renew", "sync"} {
		a.grant(mode)
		a.Delete("Secret/tls")
		if lines := a.today("run", "--mode", mode).exits(0).lines(); !slices.Contains(lines, line{"certificates", "Secret/tls", "created"}) {
			t.Errorf("%s did not replace the certificate: %v", mode, lines)
		}
	}
}
