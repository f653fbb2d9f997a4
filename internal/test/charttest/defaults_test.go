package charttest

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	batchv1 "k8s.io/api/batch/v1"

	"github.com/slipway-k8s/slipway/internal/test/testenv"
)

func TestRepairIsOnWithCertificatesOrAHold(t *testing.T) {
	t.Parallel()
	const ca = "config: {ca: {secret: a}}\n"
	for values, want := range map[string]string{
		ca:                                       "*/10 * * * *, Forbid, 720s",
		"config: {hold: {configMap: a}}":         "*/10 * * * *, Forbid, 720s",
		"config: {waitFor: [Job/a]}":             "none",
		ca + "renewal: {external: true}":         "none",
		ca + "renewal: {schedule: '@daily'}":     "@daily, Forbid, 720s",
		ca + "extraArgs: [--timeout, 1m30s]":     "*/10 * * * *, Forbid, 210s",
		"config: {ca: {secret: a}, timeout: 1D}": "*/10 * * * *, Forbid, 86520s",
	} {
		got := "none"
		if object := render(t, image+values)["CronJob/shop-slipway-renew"]; object != nil {
			spec := testenv.As[batchv1.CronJob](t, object).Spec
			got = fmt.Sprintf("%s, %s, %ds", spec.Schedule, spec.ConcurrencyPolicy, *spec.JobTemplate.Spec.ActiveDeadlineSeconds)
		}
		if got != want {
			t.Errorf("%q gives %s, want %s", values, got, want)
		}
	}
}

func TestRenewalOfAHeldReleaseCanDoWhatItsJobCan(t *testing.T) {
	t.Parallel()
	r := render(t, image+`
app: {image: example.com/shop}
migrations: {image: example.com/sql}
sidecars: [{name: proxy, image: example.com/proxy}]
config: {hold: {configMap: held}}`)
	job := r.pod(t, "shop-slipway-r1")
	job.Spec.Containers[0].Args[4] = "renew"
	if diff := cmp.Diff(job, r.renewalPod(t)); diff != "" || job.Spec.Containers[0].Args[8] != flagOf(job, "--hold-key") {
		t.Errorf("the arguments are %q (-Job +CronJob):\n%s", job.Spec.Containers[0].Args, diff)
	}
}

func TestReportIsOn(t *testing.T) {
	t.Parallel()
	for values, want := range map[string]string{
		"": "shop-slipway-report", "config: {report: {configMap: mine}}": "mine", "report: {enabled: false}": "",
	} {
		r := render(t, image+"preInstall: {enabled: true}\n"+values)
		for _, name := range []string{"shop-slipway", "shop-slipway-prepare"} {
			got := ""
			if report := r.config(t, name).Report; report != nil {
				got = report.ConfigMap
			}
			if got != want {
				t.Errorf("with %q, %s reports to %q", values, name, got)
			}
		}
	}
}
