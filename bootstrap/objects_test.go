package bootstrap_test

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/slipway-k8s/slipway/internal/testenv"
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
		j := a.start("run").says("webhook second.example.com guards this write", "that is a cycle")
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
