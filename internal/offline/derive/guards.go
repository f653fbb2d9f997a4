package derive

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/internal/offline/kit"
	"github.com/slipway-k8s/slipway/internal/offline/model"
	"github.com/slipway-k8s/slipway/internal/ref"
)

// findBlockers names the webhooks that must admit a part of the very run that makes them answer.
func (d *draft) findBlockers() {
	d.findBlockersOf("Slipway's Job", model.Create(ref.Job, d.Home))
	d.findBlockersOf("the pod of Slipway's Job", model.Create(ref.Pod, d.Home))
	for _, w := range d.workloads {
		for _, o := range d.Named(w.ref) {
			d.findBlockersOf("the restart of "+o.String(), model.Write("UPDATE", o))
		}
	}
}

func (d *draft) findBlockersOf(what string, r model.Request) {
	for _, s := range kit.Filter(d.seeing(r), func(s model.Sighting) bool { return len(s.MatchConditions) == 0 }) {
		d.leave(s.Configuration.String(), fmt.Sprintf("its webhook %s fails closed and must admit %s, which can block a first install",
			s.Name, what),
			fmt.Sprintf("add {key: %s, operator: NotIn, values: [%s]} to its namespaceSelector.matchExpressions", corev1.LabelMetadataName,
				cmp.Or(r.Namespace, "NAMESPACE")))
	}
}

// seeing returns the webhooks that see a request, of those whose caBundle the config publishes.
func (d *draft) seeing(r model.Request) []model.Sighting {
	return kit.Filter(d.Seeing(r), func(s model.Sighting) bool {
		return slices.ContainsFunc(d.bundles, func(b bundle) bool { return b.Object == s.Configuration })
	})
}
