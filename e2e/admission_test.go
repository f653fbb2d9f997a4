package e2e

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/slipway-k8s/slipway/e2e/cluster"
)

// admitter returns a function that sends one request through the API server to the
// stand-in's webhook, and returns the name of the pod that answered.
func admitter(app *cluster.App) func(context.Context) (string, error) {
	api, err := corev1client.NewForConfig(app.Config())
	app.Check(err)
	guarded := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "probe", Labels: map[string]string{"example.com/guarded": "true"}}}
	return func(ctx context.Context) (string, error) {
		result := api.RESTClient().Post().Namespace(app.Namespace).Resource("configmaps").Param("dryRun", "All").Body(guarded).Do(ctx)
		if err := result.Error(); err != nil {
			return "", err
		}
		for _, warning := range result.Warnings() {
			if pod, ok := strings.CutPrefix(warning.Text, "answered by "); ok {
				return pod, nil
			}
		}
		return "", fmt.Errorf("no webhook was asked: the warnings are %v", result.Warnings())
	}
}

// checkEveryReplicaAdmits sends 200 requests in a row. Each must be answered, and each of three replicas must answer.
func checkEveryReplicaAdmits(t *testing.T, app *cluster.App, selector string) {
	t.Helper()
	silent := map[string]bool{}
	for _, pod := range app.AwaitReplicas(selector, 3) {
		silent[pod.Name] = true
	}
	admit := admitter(app)
	for i := range 200 {
		pod, err := admit(t.Context())
		if err != nil {
			t.Fatalf("admission request %d: %v", i+1, err)
		}
		delete(silent, pod)
	}
	if len(silent) > 0 {
		t.Fatalf("%v never answered", slices.Sorted(maps.Keys(silent)))
	}
}
