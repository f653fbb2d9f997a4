package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/e2e/cluster"
)

const tenantsPods = "app=tenants"

func TestHAWebhookBroken(t *testing.T) {
	app := cluster.NewApp(t)
	app.Helm(cluster.Helm4, "examples/ha-webhook/broken").Install()
	app.Eventually("the leader to exit", func() error {
		if exits(app) == 0 {
			return fmt.Errorf("no pod with %s has", tenantsPods)
		}
		return nil
	})
	app.AwaitReplicas(tenantsPods, 3)

	admit, refused := admitter(app), 0
	for range 50 {
		if _, err := admit(t.Context()); err != nil && strings.Contains(err.Error(), "connection refused") {
			refused++
		}
	}
	if refused == 0 {
		t.Error("two of the three ready replicas should refuse connections")
	}
}

func TestHAWebhookFixed(t *testing.T) {
	t.Parallel()
	const chart = "examples/ha-webhook/fixed"
	for name, install := range map[string]func(*cluster.App){
		"argocd": func(app *cluster.App) { app.Argo(chart).AwaitSuccess() },
		"helm4":  func(app *cluster.App) { app.Helm(cluster.Helm4, chart).Install() },
	} {
		t.Run(name, func(t *testing.T) {
			app := cluster.NewApp(t)
			install(app)
			// The first pods are still draining, so an exit of theirs would show here.
			if n := exits(app); n > 0 {
				t.Errorf("replicas exited %d times", n)
			}
			checkEveryReplicaAdmits(t, app, tenantsPods)
			for _, name := range []string{"tenants-ca", "tenants-tls"} {
				if secret := cluster.Get[corev1.Secret](app, name); secret.Type != corev1.SecretTypeOpaque || len(secret.Data["tls.key"]) == 0 {
					t.Errorf("Secret/%s must be filled in place; its type is %s", name, secret.Type)
				}
			}
		})
	}
}

func TestHAWebhookThatFillsItsOwnSecret(t *testing.T) {
	app := cluster.NewApp(t)
	app.Helm(cluster.Helm4, "examples/ha-webhook/fixed").Install("--values", "examples/ha-webhook/fixed/self-filling.yaml")
	checkEveryReplicaAdmits(t, app, tenantsPods)
	checkJobSaid(t, app, "3 of 3 replicas")

	var writes []string
	for _, r := range app.Writes(time.Time{}) {
		isReport := r.ObjectRef.Resource == "events" || strings.HasSuffix(r.ObjectRef.Name, "-report")
		if strings.HasSuffix(r.User.Username, "-slipway") && !isReport {
			writes = append(writes, r.Verb+" "+r.ObjectRef.Resource)
		}
	}
	if fmt.Sprint(writes) != "[patch deployments]" {
		t.Errorf("Slipway must only restart, and only once, but sent %q", writes)
	}
}

// exits counts the times that the kubelet has restarted a replica.
func exits(app *cluster.App) (n int32) {
	for _, pod := range app.Pods(tenantsPods) {
		for _, container := range pod.Status.ContainerStatuses {
			n += container.RestartCount
		}
	}
	return n
}

// The settings are those that docs/argocd.md gives for a chart whose placeholders cannot be removed.
func TestHAWebhookWithPlaceholdersThatArgoCDIgnores(t *testing.T) {
	app := cluster.NewApp(t)
	const chart = "examples/ha-webhook/fixed"
	app.Write(chart+"/templates/webhook.yaml", app.Read("examples/ha-webhook/broken/templates/webhook.yaml"))
	app.Write(chart+"/templates/secrets.yaml", "apiVersion: v1\nkind: Secret\nmetadata: {name: tenants-tls}\ndata: {tls.crt: '', tls.key: ''}")
	argo := app.Argo(chart, `
spec:
  ignoreDifferences:
    - group: admissionregistration.k8s.io
      kind: ValidatingWebhookConfiguration
      jqPathExpressions: [".webhooks[]?.clientConfig.caBundle"]
    - {kind: Secret, name: tenants-tls, jsonPointers: [/data]}
  syncPolicy:
    syncOptions: [RespectIgnoreDifferences=true]`)
	argo.AwaitSuccess()
	checkJobSaid(t, app, "warning: Secret/tenants-tls", "warning: ValidatingWebhookConfiguration/", "RespectIgnoreDifferences=true")

	since := time.Now()
	argo.Sync()
	argo.AwaitSuccess()
	if requests, writes := app.Requests(since), app.Writes(since); len(requests) == 0 || len(writes) > 0 {
		t.Errorf("the second sync must leave the Job nothing to repair, but of %d requests it wrote %v", len(requests), writes)
	}
	checkEveryReplicaAdmits(t, app, tenantsPods)
}
