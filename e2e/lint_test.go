//go:build slow

package e2e

// These tests show that what lint calls an error really fails. The scenarios
// seed-object and crd-race show webhook-blocks-object and crd-two-owners.

import (
	"errors"
	"fmt"
	"slices"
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

// pair is a fault that lint calls an error, and the same chart with lint's fix. The edits are of values.yaml.
type pair struct {
	rule, fault, installers string
	edits, fix              []string
	// hangs shows the failure. passes shows the success, if that is more than an install.
	hangs, passes func(*faulty)
}

func (p pair) show(t *testing.T) {
	t.Parallel()
	for _, installer := range strings.Fields(p.installers) {
		flags := []string{"--for", strings.TrimSuffix(installer, "4")}
		t.Run(installer+"-faulty", func(t *testing.T) {
			f := newFaulty(t, p.fault, installer, p.edits)
			checkLintError(t, f.App, f.helm().Template(), p.rule, flags...)
			p.hangs(f)
		})
		t.Run(installer+"-fixed", func(t *testing.T) {
			f := newFaulty(t, p.fault, installer, slices.Concat(p.edits, p.fix, []string{"fixed: false", "fixed: true"}))
			f.Write("fixed.yaml", f.helm().Template())
			_, err := f.Run("slipway", append([]string{"lint", "fixed.yaml", "--strict", "--namespace", f.Namespace}, flags...)...)
			f.Check(err)
			if p.passes == nil {
				f.Check(f.apply())
			} else {
				p.passes(f)
			}
		})
	}
}

func TestLintAccountGoneWithTheUninstall(t *testing.T) {
	uninstall := func(f *faulty) (ended func() bool) {
		f.Check(f.apply())
		if f.installer == "argocd" {
			argocd := func(args ...string) string { return f.Kubectl(append(args, "--namespace=argocd")...) }
			finalizers := argocd("get", "application", f.Namespace, "--output=jsonpath={.metadata.finalizers}")
			argocd("patch", "application", f.Namespace, "--type=merge", "--patch",
				fmt.Sprintf(`{"metadata": {"finalizers": %s, "resources-finalizer.argocd.argoproj.io"]}}`, strings.TrimSuffix(finalizers, "]")))
			argocd("delete", "application", f.Namespace, "--wait=false")
			return func() bool { return argocd("get", "application", f.Namespace, "--ignore-not-found") == "" }
		}
		helm, done := f.helm(), make(chan error, 1)
		go func() {
			if _, err := helm.Run("uninstall", f.Namespace); err == nil {
				done <- nil
			}
		}()
		return func() bool { return len(done) > 0 }
	}
	pair{
		rule: "needs-deleted-object", fault: "deleted-account", installers: "argocd helm4", edits: withoutSlipway(),
		hangs: func(f *faulty) {
			ended := uninstall(f)
			f.awaitWarning(`serviceaccount "needed" not found`)
			// Argo CD may drop the application meanwhile, and leave the Job stuck behind it.
			if len(f.Pods("job-name=user-r1")) > 0 || f.installer != "argocd" && ended() {
				f.t.Error("the hook ran, or Helm went on without it")
			}
		},
		passes: func(f *faulty) {
			ended := uninstall(f)
			f.Eventually("the hook to complete, and the uninstall to end", func() error {
				if !strings.Contains(f.Kubectl("events"), "Job completed") || !ended() {
					return errors.New("they have not")
				}
				return nil
			})
		},
	}.show(t)
}

func TestLintSecretCleanedUp(t *testing.T) {
	pair{
		rule: "needs-deleted-object", fault: "deleted-secret", installers: "helm3", edits: withoutSlipway(),
		hangs: func(f *faulty) {
			f.begin()
			f.awaitWarning(`secret "needed" not found`)
		},
	}.show(t)
}

func TestLintCertManagerAssumed(t *testing.T) {
	pair{
		rule: "cert-manager-assumed", fault: "cert-manager-assumed", installers: "helm4",
		hangs: func(f *faulty) { checkFailedWith(f.t, f.apply(), `no matches for kind "Certificate"`) },
	}.show(t)
}

// heldFor holds the server's pods for a key. The Job opens v1.
func heldFor(key string) []string {
	return []string{`heldFor: ""`, "heldFor: " + key, "  config:\n", `  migrations: {files: {1_a.up.sql: SELECT 1;}}
  config:
    hold: {configMap: held, key: v1}
    databases: [{name: main, sql: {}, connection: {url: {secret: postgres, key: uri}}}]
`}
}

func installWithDatabase(f *faulty) {
	f.Postgres().Arrive()
	f.Check(f.apply())
}

// staysHeld waits until the Job has said why it cannot go on, and the kubelet why the pod cannot start.
func staysHeld(said string) func(*faulty) {
	return func(f *faulty) {
		f.Postgres().Arrive()
		f.begin()
		f.AwaitLog(cluster.SlipwayPods, said)
		f.checkWithheld("configmap/held")
		f.Eventually("the pod to be held", func() error {
			if status := f.Kubectl("get", "pods", "--selector=app=server", "--output=jsonpath={..waiting.message}"); !strings.Contains(status, `configmap "held" not found`) {
				return fmt.Errorf("it says %q", status)
			}
			return nil
		})
	}
}

func TestLintHoldNeverReleased(t *testing.T) {
	pair{
		rule: "hold-never-released", fault: "none", installers: "helm4", edits: heldFor("v0"), fix: []string{"heldFor: v0", "heldFor: v1"},
		hangs: staysHeld("it is held for the key v0"), passes: installWithDatabase,
	}.show(t)
}

func TestLintHeldWebhookGuardsTheKey(t *testing.T) {
	pair{
		rule: "hold-blocks-migration", fault: "none", installers: "helm4",
		edits: append(heldFor("v1"), "guards: podtemplates", "guards: configmaps"), fix: []string{"guards: configmaps", "guards: podtemplates"},
		hangs: staysHeld("faults.example.com"), passes: installWithDatabase,
	}.show(t)
}
