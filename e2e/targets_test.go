package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/slipway-k8s/slipway/e2e/cluster"
)

func TestEveryKindOfTargetArrivesLateAndAnswers(t *testing.T) {
	app := cluster.NewAppAlone(t)
	group := app.Namespace + ".example.com"
	t.Cleanup(func() { app.Kubectl("delete", "--ignore-not-found", "apiservice/v1.api."+group, "crd/carts."+group) })

	app.Apply(app.Read("e2e/testdata/late/services.yaml"))
	_, err := app.Helm(cluster.Helm4, "chart").Run("install", app.Namespace, "./chart", "--values", "e2e/testdata/late/values.yaml")
	app.Check(err)
	applyEachOnceAwaited(app, app.Read("e2e/testdata/late/objects.yaml"))
	app.AwaitJob(app.Namespace + "-slipway-r1")

	// The aggregator's own probe skips verification, but a request that it proxies does not.
	app.Eventually("the aggregated API to answer", func() error {
		out, err := app.Run("kubectl", "get", "--raw", "/apis/api."+group+"/v1")
		if err == nil && !strings.Contains(out, "standins") {
			t.Fatalf("the answer is not the stand-in's: %s", out)
		}
		return err
	})

	app.Apply("apiVersion: " + group + "/v1\nkind: Cart\nmetadata: {name: first}")
	var converted struct{ APIVersion, ConvertedBy string }
	app.Check(json.Unmarshal([]byte(app.Kubectl("get", "--raw", "/apis/"+group+"/v2/namespaces/"+app.Namespace+"/carts/first")), &converted))
	if converted.APIVersion != group+"/v2" || converted.ConvertedBy != "converter-0" {
		t.Errorf("the cart came back as %+v", converted)
	}

	if _, err := admitter(app)(t.Context()); err != nil {
		t.Errorf("through both kinds of webhook: %v", err)
	}

	app.Write("ca.crt", cluster.Get[corev1.ConfigMap](app, "trust").Data["ca.crt"])
	app.Write("tls.crt", string(cluster.Get[corev1.Secret](app, "tls").Data["tls.crt"]))
	_, err = app.Run("openssl", "verify", "-x509_strict", "-purpose", "sslserver", "-CAfile", "ca.crt", "tls.crt")
	app.Check(err)
}

// applyEachOnceAwaited creates each object only when the audit log shows that the Job watches for it.
func applyEachOnceAwaited(app *cluster.App, manifests string) {
	pending := strings.Split(strings.ReplaceAll(manifests, "$NAMESPACE", app.Namespace), "---\n")
	app.Eventually("the Job to wait for every object", func() error {
		requests := app.Requests(time.Time{})
		pending = slices.DeleteFunc(pending, func(manifest string) bool {
			var object metav1.PartialObjectMetadata
			app.Check(yaml.Unmarshal([]byte(manifest), &object))
			awaited := slices.ContainsFunc(requests, func(r cluster.Request) bool {
				return r.Verb == "watch" && r.ObjectRef.Name == object.Name && r.ObjectRef.Resource == strings.ToLower(object.Kind)+"s"
			})
			if awaited {
				app.Apply(manifest)
			}
			return awaited
		})
		if len(pending) > 0 {
			return fmt.Errorf("it has not watched for:\n%s", pending[0])
		}
		return nil
	})
}
