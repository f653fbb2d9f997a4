package e2e

import (
	"context"
	"io/fs"
	"os"
	"strings"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-k8s/slipway/e2e/cluster"
)

const operatorPods = "app=operator"

// newSeedObject gives the test's copy of the example an API group of its own, as CRDs are cluster-wide.
func newSeedObject(t *testing.T, variant string) (app *cluster.App, chart string) {
	app, chart = cluster.NewApp(t), "examples/seed-object/"+variant
	app.Check(fs.WalkDir(os.DirFS(app.Path("")), chart, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			app.Write(name, strings.ReplaceAll(app.Read(name), "stores.example.com", storesGroup(app)))
		}
		return err
	}))
	return app, chart
}

func storesGroup(app *cluster.App) string { return app.Namespace + ".example.com" }

func eachSeedInstaller(t *testing.T, test func(t *testing.T, installer string, install func(app *cluster.App, chart string) error)) {
	t.Parallel()
	t.Run("argocd", func(t *testing.T) {
		test(t, "argocd", func(app *cluster.App, chart string) error { return syncError(app.Argo(chart).AwaitOperation()) })
	})
	t.Run("helm4", func(t *testing.T) {
		test(t, "helm", func(app *cluster.App, chart string) error { return app.Helm(cluster.Helm4, chart).TryInstall() })
	})
}

func TestSeedObjectBroken(t *testing.T) {
	eachSeedInstaller(t, func(t *testing.T, installer string, install func(*cluster.App, string) error) {
		app, chart := newSeedObject(t, "broken")
		checkLintError(t, app, app.Helm(cluster.Helm4, chart).Template("--include-crds"), "webhook-blocks-object", "--for", installer)
		checkFailedWith(t, install(app, chart), "failed calling webhook")
		app.AwaitLog(operatorPods, "cannot start without datastores")
	})
}

func TestSeedObjectFixed(t *testing.T) {
	eachSeedInstaller(t, func(t *testing.T, _ string, install func(*cluster.App, string) error) {
		app, chart := newSeedObject(t, "fixed")
		stop := intrude(t, app)
		app.Check(install(app, chart))
		stop()

		checkJobSaid(t, app, "exempts itself", "1 of 1")
		if pods := app.Pods(cluster.SlipwayPods); len(pods) != 1 {
			t.Errorf("it took %d pods, not one pass", len(pods))
		}
		app.AwaitReplicas(operatorPods, 1)
		app.Kubectl("get", "datastores."+storesGroup(app)+"/primary")
		webhook := cluster.Get[admissionv1.ValidatingWebhookConfiguration](app, "operator-"+app.Namespace).Webhooks[0]
		if len(webhook.MatchConditions) > 0 || *webhook.FailurePolicy != admissionv1.Fail {
			t.Errorf("the webhook was left with %v and %s", webhook.MatchConditions, *webhook.FailurePolicy)
		}
	})
}

// intrude keeps offering, as the administrator, a DataStore that the webhook would
// deny. Once the webhook has turned one away, none may get through.
func intrude(t *testing.T, app *cluster.App) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan struct{})
	refused, admitted := 0, 0
	go func() {
		defer close(done)
		for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
			store := &unstructured.Unstructured{Object: map[string]any{"apiVersion": storesGroup(app) + "/v1", "kind": "DataStore"}}
			store.SetNamespace(app.Namespace)
			store.SetGenerateName("intruder-")
			store.SetLabels(map[string]string{"standin/deny": "true"})
			// Not a dry run: the exemption never covers those. An unreachable webhook can keep it waiting.
			attempt, giveUp := context.WithTimeout(ctx, time.Second)
			err := app.Client.Create(attempt, store, client.FieldOwner("intruder"))
			giveUp()
			if err != nil && strings.Contains(err.Error(), "webhook") {
				refused++
			} else if err == nil && refused > 0 {
				admitted++
			}
		}
	}()
	return func() {
		cancel()
		if <-done; refused == 0 || admitted > 0 {
			t.Errorf("the webhook refused %d of the administrator's DataStores, and %d got past it", refused, admitted)
		}
	}
}

func TestSeedObjectThatTheWebhookDenies(t *testing.T) {
	app, chart := newSeedObject(t, "fixed")
	app.Edit(chart+"/values.yaml", "{name: primary}", `{name: primary, labels: {standin/deny: "true"}}`)
	// The Job's second pod finds the object there, and must fail all the same.
	checkFailedWith(t, syncError(app.Argo(chart).AwaitOperation()), "backoff limit")
	checkJobSaid(t, app, "it has the label standin/deny")
}
