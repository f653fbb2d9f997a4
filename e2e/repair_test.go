package e2e

import (
	"errors"
	"fmt"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	batchv1 "k8s.io/api/batch/v1"

	"github.com/slipway-k8s/slipway/e2e/cluster"
)

func TestScheduleRepairsWhatSelfHealRecreates(t *testing.T) {
	app := cluster.NewApp(t)
	const chart, period = "examples/ha-webhook/fixed", time.Minute
	app.Edit(chart+"/values.yaml", "  config:", "  renewal: {schedule: '* * * * *'}\n  config:")
	argo := app.Argo(chart)
	argo.AwaitSuccess()
	name, renewal := "tenants-"+app.Namespace, app.Namespace+"-slipway-renew"
	hook := func() *batchv1.Job { return cluster.Get[batchv1.Job](app, app.Namespace+"-slipway-r1") }
	firstHook, firstRollouts := hook().UID, rollouts(app, name)

	app.Kubectl("delete", "validatingwebhookconfiguration", name)
	var healed admissionv1.ValidatingWebhookConfiguration
	app.Eventually("self-heal", func() error { return app.Client.Get(t.Context(), app.Key(name), &healed) })
	if len(healed.Webhooks[0].ClientConfig.CABundle) > 0 {
		t.Fatal("self-heal left nothing to repair")
	}
	app.RunSchedules(true)
	admit := admitter(app)
	app.Eventually("the webhook to answer", func() error { _, err := admit(t.Context()); return err })
	app.RunSchedules(false)
	checkEveryReplicaAdmits(t, app, tenantsPods)
	var status batchv1.CronJobStatus
	app.Eventually("the run to succeed", func() error {
		if status = cluster.Get[batchv1.CronJob](app, renewal).Status; status.LastSuccessfulTime == nil || len(status.Active) > 0 {
			return errors.New("it has not")
		}
		return nil
	})
	if runs := len(app.Pods(cluster.SlipwayPods)) - 1; runs != 1 || hook().UID != firstHook || rollouts(app, name) != firstRollouts {
		t.Errorf("one scheduled run must repair it, with no sync and no restart; there were %d", runs)
	}

	// A later schedule with no success is how Argo CD sees a failed run. That must not fail a sync.
	failed := status.LastSuccessfulTime.Add(10 * period).UTC().Format(time.RFC3339)
	app.Kubectl("patch", "cronjob", renewal, "--subresource=status", "--type=merge",
		"--patch", fmt.Sprintf(`{"status": {"lastScheduleTime": %q}}`, failed))
	argo.Sync()
	argo.AwaitSuccess()
}
