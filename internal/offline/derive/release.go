// Package derive works out a Slipway config from the model of a chart. It does no I/O.
package derive

import (
	"cmp"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/lazy"
	"github.com/slipway-k8s/slipway/internal/offline/model"
	"github.com/slipway-k8s/slipway/internal/ref"
)

// short leaves out the Job's own namespace.
func (d *draft) short(at ref.Ref) ref.Ref {
	if at.Namespace == d.Home {
		return at.In("")
	}
	return at
}

var notInLabel = lazy.MustCompile(`[^a-z0-9]+`)

// Name returns the application's name: the Helm release or the name of the first workload
// in the manifests that is among those given, or else of the first of all.
func Name(r *model.Chart, workloads []ref.Ref) string {
	var candidates []*model.Object
	for _, at := range workloads {
		candidates = append(candidates, r.Named(r.Resolve(at))...)
	}
	for _, o := range slices.Concat(candidates, r.Objects) {
		if o.IsWorkload() {
			name := notInLabel.ReplaceAllString(strings.ToLower(cmp.Or(o.Labels["app.kubernetes.io/instance"], o.Name)), "-")
			return cmp.Or(strings.Trim(name[:min(len(name), 63)], "-"), "app")
		}
	}
	return "app"
}
