package e2e

import (
	"context"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/e2e/cluster"
)

const (
	ownIssuerChart = "e2e/testdata/own-issuer"
	allowFlag      = "--allow-removal=Secret/shop-admission"
)

func TestInjectReplacesAChartsOwnIssuer(t *testing.T) {
	t.Parallel()
	for _, issuer := range []string{"certgen", "template"} {
		t.Run(issuer, func(t *testing.T) {
			app := cluster.NewApp(t)
			prepareInject(t, app)
			helm, flags := app.Helm(cluster.Helm4, ownIssuerChart), append(postRenderer(cluster.Helm4), "--post-renderer-args="+allowFlag, "--set=issuer="+issuer)
			helm.Install(flags...)
			checkInjectedShop(t, app, helm)
			first := cluster.Get[corev1.Secret](app, "shop-admission").Data
			helm.Install(append(flags, "--set=image=example.com/standin:2")...)
			checkInjectedShop(t, app, helm)
			checkKeysAreKept(t, app, first)
		})
	}
}

func awaitAnswer(t *testing.T, app *cluster.App) {
	t.Helper()
	admit := admitter(app)
	app.Eventually("the webhook to answer", func() error { _, err := admit(t.Context()); return err })
}

func checkInjectedShop(t *testing.T, app *cluster.App, helm *cluster.Helm) {
	t.Helper()
	awaitAnswer(t, app)
	webhook := cluster.Get[admissionv1.ValidatingWebhookConfiguration](app, "shop-"+app.Namespace).Webhooks[0]
	if *webhook.FailurePolicy != admissionv1.Fail {
		t.Errorf("the webhook fails open")
	}
	if hooks, err := helm.Run("get", "hooks", app.Namespace); err != nil || strings.Contains(hooks, "kind:") {
		t.Errorf("the release still has hooks: %v\n%s", err, hooks)
	}
}

// checkKeysAreKept leaves out the trusted CAs, which Slipway's joins.
func checkKeysAreKept(t *testing.T, app *cluster.App, before map[string][]byte) {
	t.Helper()
	after := cluster.Get[corev1.Secret](app, "shop-admission").Data
	for key := range before {
		if !strings.HasPrefix(key, "ca") && !cmp.Equal(before[key], after[key]) {
			t.Errorf("%s was replaced", key)
		}
	}
}

// liveShop installs the chart as it is, and returns it with its Secret's data.
func liveShop(t *testing.T, issuer string) (*cluster.App, *cluster.Helm, map[string][]byte) {
	app := cluster.NewApp(t)
	prepareInject(t, app)
	app.Edit(ownIssuerChart+"/values.yaml", "issuer: certgen", "issuer: "+issuer)
	helm := app.Helm(cluster.Helm4, ownIssuerChart)
	helm.Install()
	awaitAnswer(t, app)
	return app, helm, cluster.Get[corev1.Secret](app, "shop-admission").Data
}

func TestSwitchFromCertgenFailsNoRequest(t *testing.T) {
	app, helm, keys := liveShop(t, "certgen")
	admit := admitter(app)
	requests := startStream(t, app, func(ctx context.Context) error { _, err := admit(ctx); return err })
	helm.Install(postRenderer(cluster.Helm4)...)
	requests.checkNoTLSFailure(t, "the switch")
	if _, lost, _ := requests.totals(); lost > 0 {
		t.Errorf("%d requests failed", lost)
	}
	checkInjectedShop(t, app, helm)
	checkKeysAreKept(t, app, keys)
}

func takeTheStepThatInjectGives(t *testing.T, app *cluster.App, manifests string) {
	t.Helper()
	cmd := app.Command("slipway", "inject", imageFlag)
	cmd.Stdin = strings.NewReader(manifests)
	messages, refusal := cmd.CombinedOutput()
	step := regexp.MustCompile(`first run: kubectl (.*)`).FindStringSubmatch(string(messages))
	if refusal == nil || step == nil {
		t.Fatalf("inject gives no step to take first:\n%s", messages)
	}
	app.Kubectl(strings.Fields(step[1])...)
}

func TestSwitchUnderArgoCDLosesNoKey(t *testing.T) {
	app := cluster.NewApp(t)
	helm := app.Helm(cluster.Helm4, ownIssuerChart)
	app.Write("rendered/all.yaml", helm.Template("--set=issuer=template"))
	argo := app.Argo("rendered")
	argo.AwaitSuccess()
	keys := cluster.Get[corev1.Secret](app, "shop-admission").Data

	next := helm.Template("--set=issuer=template")
	takeTheStepThatInjectGives(t, app, next)
	commitInjected(app, next, allowFlag)
	argo.Push()
	argo.AwaitSuccess()
	awaitAnswer(t, app)
	checkKeysAreKept(t, app, keys)
}

func TestSwitchFromATemplatesCALosesNoKey(t *testing.T) {
	app, helm, keys := liveShop(t, "template")
	takeTheStepThatInjectGives(t, app, helm.Template())

	var mu sync.Mutex
	var failures []time.Time
	admit := admitter(app)
	requests := startStream(t, app, func(ctx context.Context) error {
		_, err := admit(ctx)
		if mu.Lock(); err != nil {
			failures = append(failures, time.Now())
		}
		mu.Unlock()
		return err
	})
	helm.Install(append(postRenderer(cluster.Helm4), "--post-renderer-args="+allowFlag)...)
	checkInjectedShop(t, app, helm)
	checkKeysAreKept(t, app, keys)

	answered, lost, tlsFailures := requests.totals()
	mu.Lock()
	defer mu.Unlock()
	if len(failures) > 0 {
		t.Logf("requests failed for %v: %d on TLS and %d otherwise, and %d were answered",
			failures[len(failures)-1].Sub(failures[0]).Round(100*time.Millisecond), len(tlsFailures), lost, answered)
	}
}
