package lint

import (
	"github.com/slipway-k8s/slipway/internal/offline/kit"
	"github.com/slipway-k8s/slipway/internal/offline/model"
	"github.com/slipway-k8s/slipway/internal/offline/needs"
	"github.com/slipway-k8s/slipway/internal/offline/timeline"
)

// Mistiming is a finding that running a Job at another time would cure.
type Mistiming struct {
	Rule Rule
	// Awaited says that pods, or another Job, cannot do without the Job and do not get it.
	Awaited bool
}

// MistimedJobs returns the Jobs of a rendered chart that an install or an upgrade runs at the wrong time.
func MistimedJobs(chart *model.Chart, g *needs.Graph, installers []timeline.Installer) map[*model.Object]Mistiming {
	found := map[*model.Object]Mistiming{}
	blame := func(o *model.Object, rule Rule, awaited bool) {
		if before, known := found[o]; o.IsJob() && (!known || awaited && !before.Awaited) {
			found[o] = Mistiming{rule, awaited}
		}
	}
	for _, r := range chart.Releases {
		for _, installer := range timeline.Choose(r, installers) {
			for t := range timeline.Of(chart, r, installer) {
				if t.Operation == timeline.Uninstall {
					continue
				}
				for miss := range g.Unmet(t) {
					user, provider := miss.Need.User, miss.Provider.Object
					switch rule := explain(t, miss.Need, miss.Provider, miss.Outcome).rule; {
					case rule == UpgradeBeforeBootstrap:
						blame(user, rule, false)
						blame(provider, rule, true)
					case rule == JobRunsTooLate, rule == NeedsDeletedObject && provider.IsJob():
						blame(provider, rule, true)
						if t.IsHook(user) {
							blame(user, rule, false)
						}
					case (rule == NeedsLaterObject || rule == NeedsDeletedObject) && t.IsHook(user):
						blame(user, rule, false)
					}
				}
				if t.Operation == timeline.Upgrade {
					for _, v := range kit.Filter(jobImmutable(t), func(v verdict) bool { return !v.inferred }) {
						blame(v.objects[0], v.rule, false)
					}
				}
			}
		}
	}
	return found
}
