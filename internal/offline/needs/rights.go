package needs

import (
	"slices"

	"github.com/slipway-k8s/slipway/internal/offline/guess"
	"github.com/slipway-k8s/slipway/internal/offline/model"
)

// rightsNeeds are the bindings and roles that let the pod's commands do what they ask.
// Where lint cannot read the commands, rights that nobody else uses are taken to be there for a reason.
func (g *Graph) rightsNeeds(o *model.Object) {
	var asked []guess.Request
	client := false
	for _, p := range o.Programs {
		client = client || p.CallsAPI()
		for _, r := range p.Script.Requests {
			if r := (guess.Request{Verb: r.Verb, Resource: r.Resource}); !slices.Contains(asked, r) {
				asked = append(asked, r)
			}
		}
	}
	if len(asked) == 0 && g.chart.UsesToken(o) && (client || g.chart.HasOwnAccount(o)) {
		asked = []guess.Request{{}}
	}
	for _, r := range asked {
		n := Need{Kind: rights, What: "appears to need the rights of ServiceAccount/" + o.Pod.Account(), Blocks: started, Inferred: true}
		if r.Resource.Plural != "" {
			n.What = "appears to need the right to " + r.Verb + " " + r.Resource.Plural
		}
		bindings := func() []*model.Object { return g.chart.Granting(o, r.Resource, r.Verb) }
		key := o.Pod.Account() + " " + r.Verb + " " + r.Resource.String()
		n.From = g.supply(o, "bindings", o.Namespace, key, func() *Supply { return supplyOf(exists, bindings()) })
		g.add(o, n)
		n.From = g.supply(o, "roles", o.Namespace, key, func() (roles *Supply) {
			for _, binding := range bindings() {
				if len(g.chart.RolesOf(binding)) == 0 {
					return nil
				}
				roles = roles.and(exists, g.chart.RolesOf(binding))
			}
			return roles
		})
		g.add(o, n)
	}
}
