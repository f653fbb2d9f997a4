package e2e

// These tests show that what lint calls an error really fails. The scenarios
// seed-object and crd-race show webhook-blocks-object and crd-two-owners.

import (
	"errors"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-k8s/slipway/e2e/cluster"
)

func withoutSlipway() []string { return []string{"withSlipway: true", "withSlipway: false"} }

func TestLintNeedsLaterObject(t *testing.T) {
	showFault(t, "needs-later-object", "argocd helm4", withoutSlipway(), func(f *faulty) {
		f.begin()
		f.awaitWarning(`serviceaccount "setup" not found`)
		f.checkWithheld("serviceaccount/setup")
	})
}

func TestLintJobImmutable(t *testing.T) {
	showFault(t, "job-immutable", "argocd flux", withoutSlipway(), func(f *faulty) {
		f.Check(f.apply())
		f.Edit(faultsChart+"/templates/job.yaml", "echo first", "echo second")
		checkFailedWith(f.t, f.apply(), "field is immutable")
	})
}

func TestLintResourceBeforeCRD(t *testing.T) {
	showFault(t, "resource-before-crd", "helm3 helm4", withoutSlipway(), func(f *faulty) {
		checkFailedWith(f.t, f.apply(), `no matches for kind "Thing"`)
	})
}

// Lint is silent on this, and relies on Argo CD to go on doing it.
func TestLintArgoCDMovesACRDForward(t *testing.T) {
	f := newFaulty(t, "resource-before-crd", "argocd", withoutSlipway())
	f.Check(f.apply())
}

func TestLintWebhookBlocksOwnPods(t *testing.T) {
	showFault(t, "webhook-blocks-own-pods", "argocd flux helm4", []string{"guards: podtemplates", "guards: pods"}, func(f *faulty) {
		f.begin()
		// The first pod may win the race with the webhook. It is lost, as in a drain.
		f.Eventually("the webhook to lock its pods out", func() error {
			f.Check(f.Client.DeleteAllOf(f.t.Context(), &corev1.Pod{}, client.InNamespace(f.Namespace), client.MatchingLabels{"app": "server"}, client.GracePeriodSeconds(0)))
			if !strings.Contains(f.Kubectl("get", "replicasets", "--output=jsonpath={..conditions}"), "failed calling webhook") || len(f.Pods("app=server")) > 0 {
				return errors.New("it has not")
			}
			return nil
		})
	})
}

func TestLintWebhookBlocksBootstrap(t *testing.T) {
	showFault(t, "webhook-blocks-bootstrap", "argocd flux helm4", []string{"guards: podtemplates", "guards: secrets"}, func(f *faulty) {
		f.begin()
		f.AwaitLog(cluster.SlipwayPods, "faults.example.com")
		f.checkWithheld("secret/server-tls")
	})
}

func TestLintPlaceholderCABundle(t *testing.T) {
	showPlaceholder(t, "placeholder-ca-bundle", func(f *faulty) []byte {
		return cluster.Get[admissionv1.ValidatingWebhookConfiguration](f.App, f.Namespace).Webhooks[0].ClientConfig.CABundle
	})
}

func TestLintPlaceholderSecret(t *testing.T) {
	showPlaceholder(t, "placeholder-secret", func(f *faulty) []byte {
		return cluster.Get[corev1.Secret](f.App, "server-tls").Data["tls.crt"]
	})
}

func showPlaceholder(t *testing.T, rule string, value func(*faulty) []byte) {
	showFault(t, rule, "argocd flux helm4", nil, func(f *faulty) {
		f.Check(f.apply())
		switch f.installer {
		case "helm4":
			checkFailedWith(f.t, f.apply(), "conflict")
			return
		case "flux":
			f.Check(f.reconcile(false))
		}
		// Argo CD heals it unasked.
		f.Eventually("the placeholder to come back", func() error {
			if strings.Contains(string(value(f)), "CERTIFICATE") {
				return errors.New("the certificate is still there")
			}
			return nil
		})
	})
}

func TestLintSlipwayInvalidConfig(t *testing.T) {
	showFault(t, "slipway-invalid-config", "argocd flux helm4", []string{"services: [server]", "ipAddresses: [nowhere]"}, func(f *faulty) {
		f.begin()
		f.awaitWarning("BackoffLimitExceeded")
		checkJobSaid(f.t, f.App, "ipAddresses")
	})
}

func TestLintSlipwayTooEarly(t *testing.T) {
	early := []string{"annotations: {}", `annotations: {argocd.argoproj.io/sync-wave: "-1"}`}
	showFault(t, "slipway-wrong-wave", "argocd", early, func(f *faulty) {
		f.begin()
		f.AwaitLog(cluster.SlipwayPods, "waiting: ValidatingWebhookConfiguration/")
		f.checkWithheld("validatingwebhookconfiguration/" + f.Namespace)
	})
}

func TestLintSlipwayTooLate(t *testing.T) {
	late := []string{"annotations: {}", `annotations: {argocd.argoproj.io/sync-wave: "1"}`}
	showFault(t, "slipway-wrong-wave", "argocd", late, func(f *faulty) {
		f.begin()
		f.awaitWarning(`secret "server-tls" not found`)
		f.checkWithheld("jobs")
	})
}
