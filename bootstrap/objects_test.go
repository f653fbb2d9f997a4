package bootstrap_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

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
func (a *app) guarded() (up func()) {
	ip, port := a.service()
	a.Apply(webhookYAML(shopServiceAt(port)))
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
	up := a.guarded()
	jobs := []*job{a.start("run"), a.start("run")}
	for _, j := range jobs {
		j.says("waiting: ConfigMap/seed: its webhook does not serve yet")
	}
	a.wantNoExemption()
	up()
	for _, j := range jobs {
		j.exits(0)
	}
	if marks := a.Get("ConfigMap/seed").GetAnnotations(); len(marks) > 0 {
		t.Errorf("the object is still marked: %v", marks)
	}
	a.sync()
}

func TestInvalidSeedFailsEveryRunUntilItIsCorrected(t *testing.T) {
	a := newApp(t, strings.Replace(seedConfig, "guarded: valid", "guarded: invalid", 1))
	up := a.guarded()
	a.start("run", "--wait=false").exits(0, "exempts itself for this one create", "a later run shows it to its webhooks")
	up()
	a.edit("guarded: invalid", "guarded: valid") // which does not change the stored object
	for range 2 {
		a.start("run").exits(1, "ConfigMap/seed: its webhook rejects it", "it is invalid")
	}
	a.Delete("ConfigMap/seed")
	mark := a.Mark()
	a.sync("ConfigMap/seed created")
	if writes := fmt.Sprint(a.Writes(a.id, mark)); strings.Contains(writes, "webhookconfigurations") {
		t.Errorf("a webhook that serves was bypassed: %s", writes)
	}
}

func TestRunThatEndsWhileExemptLeavesNoExemption(t *testing.T) {
	a := newApp(t, seedConfig)
	a.guarded()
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

const seeds = `
objects:
  - resource: Secret
    manifest: {apiVersion: v1, kind: Secret, metadata: {name: seed, creationTimestamp: null, labels: {tier: "1"}}, stringData: {password: first-secret}, data: {b: Yg==}}
  - resource: limitranges
    manifest: {apiVersion: v1, kind: LimitRange, metadata: {name: seed}, spec: {limits: [{type: Container, max: {cpu: 0.5, memory: 1024Mi}}, {type: Pod, max: {cpu: 2}}]}}
  - resource: Pod
    manifest:
      apiVersion: v1
      kind: Pod
      metadata: {name: seed, annotations: {}}
      spec:
        hostNetwork: false
        dnsPolicy: ""
        priority: null
        tolerations: [{key: a, operator: Exists}]
        containers: [{name: a, image: a, resources: {}, ports: [{containerPort: 80}]}, {name: b, image: b}]
      status: {phase: Running}
`

func TestChangedManifestIsWarnedOf(t *testing.T) {
	a := newApp(t, seeds)
	a.sync("Secret/seed created", "LimitRange/seed created", "Pod/seed created")
	a.Patch("Secret/seed", "{metadata: {labels: {theirs: a}}, data: {theirs: YQ==}}")
	if c := a.call(bootstrap.Options{}).ends(); strings.Contains(c.events.String(), "warning") {
		t.Errorf("nothing was changed, but got:\n%s", &c.events)
	}
	for _, c := range []struct{ from, to, path string }{
		{"first-secret", "second-secret", "data.password"},
		{", data: {b: Yg==}", "", "data.b"},
		{`tier: "1"`, `tier: "1.0"`, "metadata.labels.tier"},
		{`, labels: {tier: "1"}`, "", "metadata.labels.tier"},
		{"1024Mi", "1000Mi", "spec.limits"},
		{", {type: Pod, max: {cpu: 2}}", "", "spec.limits"},
		{", {name: b, image: b}", "", "spec.containers"},
		{"hostNetwork: false", "hostNetwork: true", "spec.hostNetwork"},
	} {
		a.config = seeds
		a.edit(c.from, c.to)
		a.wantNoWrites(func() {
			out := a.call(bootstrap.Options{}).ends().events.String()
			if !strings.Contains(out, "differs from its manifest ("+c.path+"), and is never updated") || strings.Contains(out, "-secret") {
				t.Errorf("%q for %q: got\n%s", c.to, c.from, out)
			}
		})
	}
	a.sync().exits(0, "warning: Pod/seed: the stored object differs")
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
		{"Secret", "metadata: {name: a}, stringData: {pin: 8080}", ".stringData.pin: expected string"},
		{"Secret", "metadata: {name: a}, data: {pin: '8080!'}", "base64"},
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
		if writes.Load() != 1 || c.kind == "Secret" && strings.Contains(err.Error(), "8080") {
			t.Errorf("%s: %d writes, and %v", c.fields, writes.Load(), err)
		}
	}
}
