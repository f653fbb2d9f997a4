package lint

import (
	"strings"

	"github.com/slipway-k8s/slipway/internal/offline/kit"
	"github.com/slipway-k8s/slipway/internal/offline/model"
	"github.com/slipway-k8s/slipway/internal/offline/needs"
	"github.com/slipway-k8s/slipway/internal/offline/timeline"
)

// cycles reports each cycle in the release that it starts in.
func cycles(g *needs.Graph, t *timeline.Timeline) []verdict {
	const told = 6
	var verdicts []verdict
	for _, cycle := range g.Cycles(t.Release) {
		if !kit.Every(cycle, func(n *needs.Need) bool { return n.User.Release != t.Release || t.Applies(n.User) }) {
			continue
		}
		v := verdict{rule: WaitCycle, fix: "Remove one of these waits."}
		var links []string
		for i, n := range cycle {
			v.objects, v.inferred = append(v.objects, n.User), v.inferred || n.Inferred
			if i < told {
				links, v = append(links, n.User.String()+" "+n.What+"."), v.unless(n.Doubt)
			}
			if n.Kind == needs.HoldKey {
				v.rule, v.fix = HoldBlocksMigration, releaseFix(cycle[(i+1)%len(cycle)], n.User)
			}
		}
		v.why = strings.Join(links, " ") + " So each waits for the next, and a first install hangs."
		v.inferred = v.inferred || v.rule == WaitCycle
		verdicts = append(verdicts, v)
	}
	return verdicts
}

// releaseFix is the fix for a need of Slipway's Job that leads to pods which it holds.
func releaseFix(n *needs.Need, held *model.Object) string {
	fix := "Remove the hold's init container from " + held.String() +
		", and give its entry in workloads databases: []. Nothing that a migration needs may be held."
	if n.Kind == needs.Admission {
		fix += " Or have the webhook's rules or selectors leave that write alone."
	}
	return fix
}
