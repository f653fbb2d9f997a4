package lint

import (
	"cmp"
	"slices"

	"github.com/slipway-k8s/slipway/internal/offline/manifest"
	"github.com/slipway-k8s/slipway/internal/offline/model"
	"github.com/slipway-k8s/slipway/internal/offline/timeline"
)

// Gap is a reference that lint did not follow. What lies behind it was not checked.
type Gap struct {
	At Location
	// Why says what was not followed, and Fix how to have it checked. Many gaps share a Fix.
	Why, Fix string
}

// Gaps lists the paths, sources, charts and remote bases that the manifests refer to and the input lacks,
// and what Flux applies if it is not among the wanted installers.
func Gaps(objects []*manifest.Object, wanted ...timeline.Installer) []Gap {
	var all []Gap
	for _, g := range model.Unfollowed(objects, len(wanted) == 0 || slices.Contains(wanted, timeline.Flux)) {
		all = append(all, Gap{location(g.From), plain(g.Why), g.Fix})
	}
	slices.SortStableFunc(all, func(a, b Gap) int { return cmp.Compare(a.Fix, b.Fix) })
	return all
}
