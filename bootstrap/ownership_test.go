package bootstrap_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-k8s/slipway/bootstrap"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/test/testenv"
	"github.com/slipway-k8s/slipway/internal/test/testenv/pki"
)

func TestSomeoneElsesCertificateIsRefusedUntouched(t *testing.T) {
	a := newApp(t, certificateConfig+"secrets: [{secret: keys, generate: {session: {}}}]")
	store := func(name string) {
		leaf := pki.Root().Leaf(pki.Names(name))
		a.Apply(secretYAML("tls", "tls.crt", leaf.CertPEM(), "tls.key", leaf.KeyPEM()))
	}
	store("www.example.com")
	a.wantNoWrites(func() {
		a.start("run").exits(3, "Secret/tls: it holds someone else's certificate, for www.example.com")
	})

	store("shop")
	a.sync("Secret/keys created", "Secret/ca created", "Secret/tls updated")
	a.edit("[shop]", "[store]")
	a.sync("Secret/tls updated")
}

func TestCompanysRootStaysInAConfigMap(t *testing.T) {
	a := newApp(t, gatewayConfig("ca", "shop"))
	published := a.config
	a.config = "ca: {secret: ca}\ncertificates: [{secret: shop, services: [shop]}]"
	a.apply()
	root := pki.Root()
	theirs, text := root.Leaf().CertPEM(), "# The company's root\n"+string(root.CertPEM())
	a.Apply(fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: gateway}, data: {ca.crt: %q}}", text))

	a.config = published
	a.sync("ConfigMap/gateway updated")
	a.wantGateway(2, a.cert("shop"), theirs)
	a.edit("generation: 1", "generation: 2")
	a.apply()
	a.wantGateway(2, a.cert("shop"), theirs)
	if got := testenv.As[corev1.ConfigMap](t, a.Get("ConfigMap/gateway")).Data["ca.crt"]; !strings.HasSuffix(got, text) {
		t.Errorf("their part was rewritten:\n%s", got)
	}
	if len(pki.Parse(a.Secret("shop")["ca.crt"])) != 1 {
		t.Error("their root has spread")
	}
}

func TestSuppliedCAsKeyOutlivesARotation(t *testing.T) {
	a := newApp(t, certificateConfig)
	root := pki.Root()
	a.Apply(secretYAML("ca", "tls.crt", root.CertPEM(), "tls.key", root.KeyPEM()))
	a.apply()
	a.edit("secret: ca", "secret: ca, generation: 2, minOverlap: 0s")
	said := a.apply()
	a.edit("generation: 2", "generation: 3")
	a.apply()

	var keys []string
	for name, value := range a.Secret("ca") {
		if bytes.Contains(value, []byte("PRIVATE KEY")) && name != "tls.key" {
			keys = append(keys, name)
		}
	}
	if len(keys) != 1 || !bytes.Equal(a.Secret("ca")[keys[0]], root.KeyPEM()) || !strings.Contains(said, "kept in this Secret as "+keys[0]) {
		t.Errorf("the Secret keeps %q after:\n%s", keys, said)
	}
}

func (a *app) awaitReady(deployment string) {
	a.t.Helper()
	testenv.Eventually(a.t, func() error {
		d := testenv.As[appsv1.Deployment](a.t, a.Get(deployment))
		if s := d.Status; s.ObservedGeneration < d.Generation || s.ReadyReplicas == 0 || s.UpdatedReplicas != s.Replicas {
			return fmt.Errorf("its status is %+v", s)
		}
		return nil
	})
}

func TestLostPasswordIsReplacedOnlyOnRequest(t *testing.T) {
	for name, lose := range map[string]func(*app){
		"deleted": func(a *app) { a.Delete("Secret/db") },
		"wiped":   func(a *app) { a.Apply(secretYAML("db", "password", "")) },
	} {
		t.Run(name, func(t *testing.T) {
			a := newApp(t, "secrets: [{secret: db, generate: {password: {}}}]\nworkloads: [Deployment/shop]")
			a.RunKubelet(testenv.Kubelet{Mounts: true})
			a.Apply(workloadYAML("Deployment", "shop", "db"))
			a.awaitPods(1)
			a.sync("Secret/db created")
			a.awaitReady("Deployment/shop")

			lose(a)
			a.wantNoWrites(func() {
				a.start("run").exits(3, "Secret/db: its value for password is lost", "restore the Secret", "annotate secret db slipway/regenerate=true")
			})
			a.Apply("{apiVersion: v1, kind: Secret, metadata: {name: db, annotations: {slipway/regenerate: 'true'}}}")
			a.sync("Secret/db updated", "Deployment/shop restarted")
			a.wantRollouts("Deployment/shop", 1)

			// The request counts once.
			a.awaitReady("Deployment/shop")
			a.Patch("Secret/db", "{data: {password: null}}")
			a.start("run").exits(3, "is lost")
		})
	}
}

// rotateAs stores a certificate for shop under a new CA, as an operator does. It may be called from any goroutine.
func (a *app) rotateAs(manager string) {
	root := pki.Root()
	leaf := root.Leaf(pki.Names("shop." + a.Name + ".svc"))
	patch, _ := json.Marshal(corev1.Secret{Data: map[string][]byte{"tls.crt": leaf.CertPEM(), "tls.key": leaf.KeyPEM(), "ca.crt": root.CertPEM()}})
	_, err := a.Cluster.Dynamic.Resource(corev1.SchemeGroupVersion.WithResource("secrets")).Namespace(a.Name).
		Patch(a.t.Context(), "tls", types.MergePatchType, patch, metav1.PatchOptions{FieldManager: manager})
	if err != nil {
		a.t.Error(err)
	}
}

// afterWrites calls do after each write to such a path, until it has done so 30 times.
func afterWrites(path string, do func()) roundTrip {
	var times atomic.Int32
	return func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		response, err := next.RoundTrip(r)
		if r.Method != http.MethodGet && strings.Contains(r.URL.Path, path) && times.Add(1) <= 30 {
			do()
		}
		return response, err
	}
}

func (a *app) wantRefusedWithLittleHarm(c *call, manager string, restarts int64) {
	a.t.Helper()
	if p := problem.From(c.ends("Secret/tls", manager).err); p.Class != bootstrap.ClassRefused {
		a.t.Errorf("the class is %v", p.Class)
	}
	if got := a.Get("Deployment/shop").GetGeneration() - 1; got > restarts {
		a.t.Errorf("%d restarts", got)
	}
	if trusted := slices.Max([]int{len(pki.Parse(a.webhook().ClientConfig.CABundle)), len(pki.Parse(a.cert("ca")))}); trusted > 2 {
		a.t.Errorf("%d CAs are trusted", trusted)
	}
}

func TestFightOverACertificateEndsTheRun(t *testing.T) {
	for name, c := range map[string]struct{ manager, trigger string }{
		"an operator that watches":       {"controller", "/secrets/tls"},
		"an operator that starts":        {"controller", "/deployments/"},
		"an installer that keeps trying": {"argocd-controller", "/secrets/tls"},
	} {
		t.Run(name, func(t *testing.T) {
			a := newStuckApp(t)
			rival := afterWrites(c.trigger, func() { a.rotateAs(c.manager) })
			a.wantRefusedWithLittleHarm(a.call(bootstrap.Options{}, rival), c.manager, 1)
		})
	}
}

func TestScheduleDoesNotKeepUpAFight(t *testing.T) {
	a := newStuckApp(t)
	a.apply()
	renew := func() *call { return a.call(bootstrap.Options{Mode: bootstrap.Renew}) }
	a.rotateAs("controller")
	renew().ends() // once is no fight
	a.wantServable("tls", "shop")

	a.rotateAs("controller")
	a.wantNoWrites(func() { a.wantRefusedWithLittleHarm(renew(), "controller", 2) })
	a.Patch("Secret/tls", "{metadata: {annotations: {slipway/written: null}}}")
	renew().ends()
	a.wantServable("tls", "shop")
}

func TestFightOverABundleNamesTheOtherWriter(t *testing.T) {
	a := newStuckApp(t)
	entry := `{"name": "shop.example.com", "clientConfig": {"caBundle": "` + b64(pki.Root().CertPEM()) + `"}}`
	rival := afterWrites("webhookconfigurations/", func() { a.patchWebhookAs("injector", entry) })
	if p := problem.From(a.call(bootstrap.Options{}, rival).ends("injector undid this run's write").err); p.Class != bootstrap.ClassRefused {
		t.Errorf("the class is %v", p.Class)
	}
}
