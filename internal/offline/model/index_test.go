package model

import (
	"fmt"
	"slices"
	"testing"

	"github.com/slipway-k8s/slipway/internal/offline/manifest"
	"github.com/slipway-k8s/slipway/internal/ref"
)

const operator = `
{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: guard}, webhooks: [
  {clientConfig: {service: {name: api, namespace: shop}}}, {clientConfig: {service: {name: api, namespace: shop}, caBundle: Cg==}}]}
---
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: geese.shop.test}, spec: {group: shop.test, scope: Cluster,
  names: {kind: Goose, plural: geese}, conversion: {webhook: {clientConfig: {service: {name: api, namespace: shop}}}}}}
---
{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.a}, spec: {service: {name: api, namespace: shop}}}
---
{apiVersion: shop.test/v1, kind: Goose, metadata: {name: first}}
---
{apiVersion: v1, kind: Service, metadata: {name: api}, spec: {selector: {app: api, tier: 1}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: api}, spec: {replicas: "${N}", template: {metadata: {labels: {app: api, tier: 1}}, spec: {
  containers: [{resources: {limits: {cpu: "${CPU}"}}, args: [sleep, 1.10], ports: 7, volumeMounts: [{name: v}]}], volumes: [{name: v, secret: {secretName: tls}}]}}}}
---
{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: idle}, spec: {replicas: 0, template: {metadata: {labels: {app: api}}, spec: {
  containers: [{envFrom: [{secretRef: {name: tls}}]}]}}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: far, namespace: other}, spec: {template: {metadata: {labels: {app: api, tier: 1}}}}}
---
{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: serving}, spec: {secretName: tls}}
`

func servers(x *Chart, o *Object) (all []*Object) {
	for _, call := range o.Calls {
		all = append(all, x.Behind(call.Service.Namespace, call.Service.Name)...)
	}
	return slices.Compact(all)
}

func TestIndexFollowsCallsToPodsAndSecrets(t *testing.T) {
	objects, err := manifest.Parse(manifest.File{}, []byte(operator))
	if err != nil {
		t.Fatal(err)
	}
	x, tls := New(objects, ""), manifest.Need{Kind: "Secret", Name: "tls"}
	api := x.Find("apps", "Deployment", "shop", "api")[0]
	for _, c := range []struct {
		got  any
		want string
	}{
		{servers(x, x.Objects[0]), "[Deployment/api]"},
		{servers(x, x.Objects[1]), "[Deployment/api]"},
		{servers(x, x.Objects[2]), "[Deployment/api]"},
		{x.Users(tls, "shop"), "[Deployment/api StatefulSet/idle]"},
		{x.Users(tls, "other"), "[]"},
		{x.Makers(tls, "shop"), "[Certificate/serving]"},
		{x.Named(ref.Resource{Group: "shop.test", Plural: "geese"}.Named("any", "first")), "[Goose/first]"},
		{x.Definitions("shop.test", "Goose"), "[CustomResourceDefinition/geese.shop.test]"},
		// Values of the wrong type spoil nothing around them.
		{api.Pod.Needs, "[Secret/tls]"},
		{api.Pod.Spec.Containers[0].Args, "[sleep 1.10]"},
	} {
		if got := fmt.Sprint(c.got); got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}
