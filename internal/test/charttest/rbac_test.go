package charttest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-k8s/slipway/internal/ref"
	"github.com/slipway-k8s/slipway/internal/test/testenv"
)

// rules lists a release's rules as "scope resource names verbs", but for the one that every release has.
func (r release) rules(t *testing.T) []string {
	t.Helper()
	var lines []string
	for _, object := range r {
		if !strings.HasSuffix(object.GetKind(), "Role") {
			continue
		}
		for _, rule := range testenv.As[rbacv1.Role](t, object).Rules {
			lines = append(lines, fmt.Sprint(cmp.Or(object.GetNamespace(), "cluster"), " ",
				strings.TrimSuffix(rule.Resources[0]+"."+rule.APIGroups[0], "."), " ", rule.ResourceNames, " ", rule.Verbs))
		}
	}
	slices.Sort(lines)
	return slices.DeleteFunc(lines, func(line string) bool { return line == "prod configmaps [shop-slipway] [get]" })
}

func TestRBACFollowsTheConfigAndMode(t *testing.T) {
	t.Parallel()
	const webhook = `config:
  ca: {secret: ca}
  certificates: [{secret: tls, services: [shop]}]
  caBundles: [ValidatingWebhookConfiguration/shop]
  waitFor: [Job/seed]
  workloads: [Deployment/shop]`
	for name, c := range map[string]struct {
		values string
		want   []string
	}{
		"nothing": {"", nil},
		"off":     {"rbac: {create: false}\n" + webhook, nil},
		"sync": {webhook, []string{
			"cluster validatingwebhookconfigurations.admissionregistration.k8s.io [shop] [get patch watch]",
			"prod deployments.apps [shop] [get patch watch]",
			"prod endpointslices.discovery.k8s.io [] [list]",
			"prod jobs.batch [seed] [get watch]",
			"prod pods [] [list]",
			"prod secrets [ca tls] [create get patch]",
			"prod services [] [get]",
		}},
		"prepare": {"mode: prepare\n" + webhook, []string{
			"cluster validatingwebhookconfigurations.admissionregistration.k8s.io [shop] [get patch]",
			"prod deployments.apps [shop] [get patch]",
			"prod jobs.batch [seed] [get watch]",
			"prod secrets [ca tls] [create get patch]",
		}},
		"renew without verify": {"mode: renew\n" + webhook + "\n  verify: {mode: disabled}", []string{
			"cluster validatingwebhookconfigurations.admissionregistration.k8s.io [shop] [get patch]",
			"prod deployments.apps [shop] [get patch watch]",
			"prod pods [] [list]",
			"prod secrets [ca tls] [create get patch]",
		}},
		"a ConfigMap is not verified": {"config: {caBundles: [{ref: configmap/trust, namespace: edge}]}", []string{
			"edge configmaps [trust] [create get patch]",
		}},
		"connections": {"config: {databases: [{name: a, connection: {host: db, password: {secret: p, key: k}, tls: {ca: {secret: c, key: k, namespace: data}}}}]}", []string{
			"data secrets [c] [get]",
			"prod secrets [p] [get]",
		}},
		"custom resources": {"config: {waitFor: [carts.shop.example/a, {ref: carts.shop.example/b, namespace: edge}]}", []string{
			"cluster carts.shop.example [a] [get watch]",
			"edge carts.shop.example [b] [get watch]",
		}},
		"objects": {"config: {objects: [{resource: Secret, manifest: {apiVersion: v1, kind: Secret, metadata: {name: a, namespace: edge}}, bypassWebhooks: [MutatingWebhookConfiguration/m]}]}", []string{
			"cluster mutatingwebhookconfigurations.admissionregistration.k8s.io [m] [get patch]",
			"edge secrets [] [create]",
			"edge secrets [a] [get patch]",
		}},
		"extra rules": {"rbac: {extraRules: [{apiGroups: [''], resources: [events], verbs: [list]}], extraClusterRules: [{apiGroups: [''], resources: [nodes], verbs: [get]}]}", []string{
			"cluster nodes [] [get]",
			"prod events [] [list]",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if diff := gocmp.Diff(c.want, render(t, image+bare+c.values).rules(t), cmpopts.EquateEmpty()); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestChartKnowsEverySpellingOfEveryBuiltInKind(t *testing.T) {
	t.Parallel()
	var references, want []string
	for _, r := range ref.BuiltIn() {
		scope, qualified := "prod", strings.TrimSuffix(r.Plural+"."+r.Group, ".")
		if r.ClusterWide {
			scope = "cluster"
		}
		references = append(references, r.Kind+"/a", strings.ToUpper(r.Plural)+"/b", qualified+"/c")
		want = append(want, scope+" "+qualified+" [a b c] [get watch]")
	}
	slices.Sort(want)
	if diff := gocmp.Diff(want, render(t, image+bare+"config: {waitFor: ["+strings.Join(references, ", ")+"]}").rules(t)); diff != "" {
		t.Error(diff)
	}
}

func TestGrantedRulesAreInForceAndNoOthers(t *testing.T) {
	t.Parallel()
	ns := testenv.Namespace(t)
	client, err := testenv.NewClient(ns.Grant("ca: {secret: shop-ca}").Kubeconfig)
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]metav1.StatusReason{"shop-ca": metav1.StatusReasonNotFound, "other": metav1.StatusReasonForbidden} {
		if _, err := client.Get(ns.Name, "Secret/"+name); apierrors.ReasonForError(err) != want {
			t.Errorf("getting %s gave %v, want %s", name, err, want)
		}
	}
}
