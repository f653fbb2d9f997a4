package bootstrap_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/bootstrap"
	"github.com/slipway-k8s/slipway/internal/test/testenv"
)

const seedConfig = webhookConfig + `
objects:
  - resource: ConfigMap
    manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: seed, labels: {guarded: valid}}}
    bypassWebhooks: [` + webhookRef + `]
`

// guarded applies the webhook, which is down until up is called.
func (a *app) guarded(operations string) (up func()) {
	ip, port := a.service()
	a.Apply(strings.Replace(webhookYAML(shopServiceAt(port)), "CREATE", operations, 1))
	a.awaitFailClosed()
	return func() { a.serve(ip, port, a.Secret("tls")["tls.crt"], a.Secret("tls")["tls.key"]) }
}

func (a *app) wantNoExemption() {
	a.t.Helper()
	if webhook := a.webhook(); len(webhook.MatchConditions) != 1 || webhook.MatchConditions[0].Name != "theirs" || *webhook.FailurePolicy != "Fail" {
		a.t.Errorf("the webhook is not as it was: %v, %s", webhook.MatchConditions, *webhook.FailurePolicy)
	}
}

func TestOverlappingRunsSeedAnObjectPastItsOwnWebhook(t *testing.T) {
	a := newApp(t, seedConfig)
	up := a.guarded("CREATE")
	jobs := []*job{a.start("run"), a.start("run")}
	for _, j := range jobs {
		j.says("waiting: ConfigMap/seed: its webhook does not serve yet")
	}
	a.wantNoExemption()
	up()
	for _, j := range jobs {
		j.exits(0)
	}
	if marks := a.Get("ConfigMap/seed").GetAnnotations(); marks["slipway/unadmitted"] != "" {
		t.Errorf("the object is still marked: %v", marks)
	}
	a.sync()
}

func TestInvalidSeedFailsEveryRunUntilItIsCorrected(t *testing.T) {
	a := newApp(t, strings.Replace(seedConfig, "guarded: valid", "guarded: invalid", 1))
	up := a.guarded("CREATE")
	a.start("run", "--wait=false").exits(0, "exempts itself for this one write", "a later run shows it to its webhooks")
	up()
	for range 2 {
		a.start("run").exits(1, "ConfigMap/seed: its webhook rejects it", "it is invalid")
	}
	a.edit("guarded: invalid", "guarded: valid")
	mark := a.Mark()
	a.sync("ConfigMap/seed updated")
	if writes := fmt.Sprint(a.Writes(a.id, mark)); strings.Contains(writes, "webhookconfigurations") {
		t.Errorf("a webhook that serves was bypassed: %s", writes)
	}
}

func TestRunThatEndsWhileExemptLeavesNoExemption(t *testing.T) {
	a := newApp(t, seedConfig)
	a.guarded("CREATE")
	// A second webhook, which is not listed, keeps the create from succeeding and so the exemption in place.
	a.Apply(strings.NewReplacer("{name: $NS}", "{name: $NS-2}", "shop.example.com", "second.example.com").Replace(webhookYAML(shopServiceAt(1))))
	a.Patch(webhookRef, "[{op: replace, path: /webhooks/0/timeoutSeconds, value: 29}]")
	exempt := func() *job {
		j := a.start("run").says(`failed calling webhook "second.example.com"`)
		testenv.Eventually(t, func() error {
			if len(a.webhook().MatchConditions) != 2 {
				return fmt.Errorf("no exemption: %v", a.webhook().MatchConditions)
			}
			return nil
		})
		return j
	}

	j := exempt()
	j.Signal(syscall.SIGTERM)
	j.exits(1)
	a.wantNoExemption()

	j = exempt()
	j.Signal(syscall.SIGKILL)
	j.exits(-1)
	a.Delete(webhookRef + "-2")
	testenv.Eventually(t, func() error {
		// Everyone else is still stopped by the first webhook.
		if err := a.askWebhook(); err == nil || !strings.Contains(err.Error(), `failed calling webhook "shop.example.com"`) {
			return fmt.Errorf("not blocked: %w", err)
		}
		return nil
	})
	a.start("run", "--wait=false").exits(0, "an earlier run had left its exemption")
	a.wantNoExemption()
}

const storeConfig = `
objects:
  - resource: ConfigMap
    manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: store}, data: {endpoint: etcd-a, driver: etcd}}`

func (a *app) wantStore(data string) {
	a.t.Helper()
	if got := fmt.Sprint(testenv.As[corev1.ConfigMap](a.t, a.Get("ConfigMap/store")).Data); got != "map["+data+"]" {
		a.t.Errorf("got %s, want %s", got, data)
	}
}

func TestObjectFollowsItsManifest(t *testing.T) {
	a := newApp(t, storeConfig)
	a.sync("ConfigMap/store created")
	a.Patch("ConfigMap/store", "{data: {endpoint: by-hand, theirs: kept}}")
	a.sync()
	a.edit("etcd-a, driver: etcd", "etcd-b")
	a.sync("ConfigMap/store updated")
	a.wantStore("endpoint:etcd-b theirs:kept")

	a.Patch("ConfigMap/store", "{immutable: true}")
	a.edit("etcd-b", "etcd-c")
	a.start("run").exits(1, "ConfigMap/store", "immutable", "delete the object")
}

func TestObjectThatOthersMadeKeepsTheirValuesUntilItsManifestChanges(t *testing.T) {
	a := newApp(t, storeConfig)
	a.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: store}, data: {endpoint: theirs}}")
	a.sync("ConfigMap/store updated").exits(0, "warning: ConfigMap/store: it differs from its manifest", ".data.endpoint")
	a.wantStore("endpoint:theirs")
	a.edit("etcd-a", "etcd-b")
	a.sync("ConfigMap/store updated")
	a.wantStore("driver:etcd endpoint:etcd-b")
}

func TestChangedManifestGetsPastItsWebhookAndIsShownToItLater(t *testing.T) {
	a := newApp(t, seedConfig)
	a.Apply(strings.Replace(webhookYAML(shopService), "[configmaps]", "[limitranges]", 1))
	a.start("run").exits(0)
	up := a.guarded("CREATE, UPDATE")
	a.edit("guarded: valid", "guarded: invalid")
	a.start("run", "--wait=false").exits(0, "exempts itself for this one write", "a later run shows it to its webhooks")
	a.wantNoExemption()
	up()
	a.start("run").exits(1, "ConfigMap/seed: its webhook rejects it")
}

func TestManifestThatDoesNotFitItsKindFailsAtOnce(t *testing.T) {
	const config = "objects: [{resource: %[1]s, manifest: {apiVersion: v1, kind: %[1]s, %[2]s}, bypassWebhooks: [" + webhookRef + "]}]"
	a := newApp(t, "")
	a.id = a.Admin()
	for _, c := range []struct{ kind, fields, want string }{
		{"ConfigMap", "metadata: {name: a}, data: {port: 8080}", ".data.port: expected string"},
		{"ConfigMap", "metadata: {name: a}, data: {a: true, b: [c]}", ".data.b: expected string"},
		{"ConfigMap", "metadata: {name: a, annotations: {port: 8080}}", "annotations.port"},
		{"ConfigMap", "metadata: {name: a, labels: {port: 8080}}", "labels.port"},
		{"ConfigMap", "metadata: {name: a}, date: {a: b}", ".date: field not declared"},
		{"Service", "metadata: {name: a}, spec: {ports: [{port: '8080'}]}", "port: expected numeric"},
		{"Pod", "metadata: {name: a}, spec: {containers: [{name: a, image: a, resources: {limits: {cpu: much}}}]}", "quantities must match"},
	} {
		a.config = fmt.Sprintf(config, c.kind, c.fields)
		var writes atomic.Int32
		err := a.call(bootstrap.Options{}, func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
			if r.Method != http.MethodGet && writes.Add(1) > 1 {
				return answer(r, http.StatusBadRequest)
			}
			return next.RoundTrip(r)
		}).ends(c.kind+"/a: ", c.want).err
		if writes.Load() != 1 {
			t.Errorf("%s: %d writes, and %v", c.fields, writes.Load(), err)
		}
	}
}
