package derive

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway-k8s/slipway/internal/offline/manifest"
)

// findBlockers names the webhooks that must admit a part of the very run that makes them answer.
func (d *draft) findBlockers() {
	own := map[string]string{"app.kubernetes.io/name": "slipway"}
	d.findBlockersOf("Slipway's Job", "CREATE", &manifest.Object{Group: "batch", Plural: "jobs", Namespace: d.Home, Labels: own})
	d.findBlockersOf("the pod of Slipway's Job", "CREATE", &manifest.Object{Plural: "pods", Namespace: d.Home, Labels: own})
	for _, w := range d.workloads {
		for _, o := range d.Named(w.ref) {
			d.findBlockersOf("the restart of "+o.String(), "UPDATE", o)
		}
	}
}

func (d *draft) findBlockersOf(what, operation string, o *manifest.Object) {
	// Helm gives a namespace that it creates the label name.
	namespace := map[string]string{corev1.LabelMetadataName: o.Namespace, "name": o.Namespace}
	for _, found := range d.Find("", "Namespace", "", o.Namespace) {
		maps.Copy(namespace, found.Labels)
	}
	for _, b := range d.bundles {
		for _, w := range b.Object.Webhooks {
			if guards(w, operation, o) && selects(w.NamespaceSelector, namespace) && len(w.MatchConditions) == 0 {
				d.leave(b.Ref.String(), fmt.Sprintf("its webhook %s fails closed and must admit %s, which can block a first install", w.Name, what),
					fmt.Sprintf("add {key: %s, operator: NotIn, values: [%s]} to its namespaceSelector.matchExpressions", corev1.LabelMetadataName, cmp.Or(o.Namespace, "NAMESPACE")))
			}
		}
	}
}

// guards reports whether a webhook fails closed on a write, in some namespace.
func guards(w manifest.Webhook, operation string, o *manifest.Object) bool {
	return w.FailsClosed() && selects(w.ObjectSelector, o.Labels) &&
		slices.ContainsFunc(w.Rules, func(rule manifest.WebhookRule) bool { return rule.Covers(operation, o.Group, o.Plural) })
}

func selects(selector *metav1.LabelSelector, set labels.Set) bool {
	parsed, err := metav1.LabelSelectorAsSelector(cmp.Or(selector, &metav1.LabelSelector{}))
	return err == nil && parsed.Matches(set)
}
