package lint

import (
	"fmt"

	"github.com/slipway-k8s/slipway/internal/offline/kit"
	"github.com/slipway-k8s/slipway/internal/offline/model"
	"github.com/slipway-k8s/slipway/internal/offline/needs"
	"github.com/slipway-k8s/slipway/internal/offline/timeline"
)

// unmetNeeds reports each need that a timeline misses. They can be many, so it does not collect them.
func unmetNeeds(g *needs.Graph, t *timeline.Timeline, report func(verdict)) {
	listed := map[*needs.Supply]bool{}
	for miss := range g.Unmet(t) {
		v, from := explain(t, miss.Need, miss.Provider, miss.Outcome), miss.Need.From
		if !listed[from] {
			listed[from], v.others = true, kit.Filter(from.Objects(), t.Applies)
		}
		report(v)
	}
}

func explain(t *timeline.Timeline, n *needs.Need, p needs.Provider, result needs.Outcome) verdict {
	v := verdict{objects: []*model.Object{n.User, p.Object}, inferred: n.Inferred, why: t.At(n.User) + " " + n.What}
	switch result {
	case needs.Racing:
		explainRace(t, &v, n, p)
	case needs.Replaced:
		v.rule, v.inferred = HookRecreated, true
		v.why += fmt.Sprintf(", and each later upgrade or sync deletes %s and makes it again. %s", t.At(p.Object), lossOf(p.Object))
		v.fix = fmt.Sprintf("Remove the hook annotations from %s, and from the Jobs that need it. %s", p, adopt)
	case needs.Deleted:
		explainDeleted(t, &v, n, p)
	default:
		explainLate(t, &v, n, p, result)
	}
	return v.unless(n.Doubt, p.NamespaceDoubt(n.User.Namespace))
}

func lossOf(o *model.Object) string {
	switch o.Kind {
	case "ServiceAccount":
		return "The API server then refuses the tokens of the pods that are running."
	case "PersistentVolumeClaim":
		return "The deletion hangs while a pod uses the claim, and then takes its data."
	}
	return "The database is then down, and loses whatever no claim of its own keeps."
}

func explainRace(t *timeline.Timeline, v *verdict, n *needs.Need, p needs.Provider) {
	v.inferred, v.why = true, n.User.String()+" "+n.What
	switch n.Kind {
	case needs.FirstSchema:
		v.rule, v.fix = UpgradeBeforeBootstrap, bootstrapFirst(t, n.User, p.Object)
		v.why += fmt.Sprintf(", and starts together with %s. On a first install it may find an empty database.", p)
		return
	case needs.Schema:
		v.rule, v.objects = PodsRaceMigration, []*model.Object{p.Object, n.User}
		v.why += fmt.Sprintf(", and nothing holds its pods back while %s runs. They may start on a half-made schema.", p)
		v.fix = "Have the pods wait for the schema in an init container. " + useHold
		return
	}
	v.rule = JobRacesServer
	v.why += fmt.Sprintf(", and does not wait for it. Nothing makes sure that %s is ready by then, "+
		"and with a backoffLimit of %d the Job fails if it is first.",
		p, *n.User.Job.BackoffLimit)
	v.fix = "Have the Job wait for the server in an init container, or raise its backoffLimit. Slipway's databases section waits by itself."
	if t.Precedes(p.Object, n.User) {
		*v = v.unless(t.WaitDoubt(p.Object))
	}
}

func explainDeleted(t *timeline.Timeline, v *verdict, n *needs.Need, p needs.Provider) {
	v.rule = NeedsDeletedObject
	_, onSuccess := timeline.DeletePolicy(p.Object, t.Engine)
	switch {
	case t.IsHook(p.Object) && onSuccess:
		v.why += fmt.Sprintf(", but the installer deletes %s once it has succeeded.", t.At(p.Object))
		v.fix = fmt.Sprintf("Take hook-succeeded and HookSucceeded out of the delete policy of %s.", p)
		if n.User.IsWorkload() && !p.IsJob() {
			v.fix = fmt.Sprintf("Remove the hook annotations from %s, and give any hook that needs it a copy under another name.", p)
		} else if !p.IsJob() {
			v.fix = fmt.Sprintf("Have %s run whenever %s does: add that hook to its own, with a lower weight.", p, n.User)
		}
	case t.Operation == timeline.Uninstall && !t.IsHook(p.Object):
		v.why += fmt.Sprintf(", but the uninstall has deleted %s by then.", p)
		v.fix = fmt.Sprintf("Make %s a pre-delete hook. Or give it copies of what it needs, under other names, "+
			"as post-delete hooks of a lower weight.", n.User)
	default:
		v.why += fmt.Sprintf(", but its ttlSecondsAfterFinished deletes %s.", p)
		v.fix = fmt.Sprintf("Remove ttlSecondsAfterFinished from %s.", p)
	}
	switch {
	case n.User.IsWorkload():
		v.why += " No pod can start after that."
	case t.Operation == timeline.Upgrade:
		v.why += " An upgrade hangs."
	}
	if p.IsJob() && n.User.IsWorkload() {
		v.fix += " Better, have the pods wait for what the Job does. " + useHold
	}
}

func explainLate(t *timeline.Timeline, v *verdict, n *needs.Need, p needs.Provider, result needs.Outcome) {
	hangs := []string{"A first install hangs.", "An upgrade hangs.", "An uninstall hangs."}[t.Operation]
	v.rule, v.fix = NeedsLaterObject, supplyEarlier(t, p.Object, n.User)
	switch {
	case n.User.Slipway != nil && n.Section != "":
		v.rule, v.fix = SlipwayWrongWave, slipwayLater(t, n, p.Object)
	case p.Slipway != nil:
		v.rule, v.objects, v.fix = SlipwayWrongWave, []*model.Object{p.Object, n.User}, slipwayTogether(t, p.Object, n.User)
	case n.Kind == needs.FirstSchema:
		v.rule, hangs = UpgradeBeforeBootstrap, "The migration finds an empty database, and a first install fails."
		v.fix = bootstrapFirst(t, n.User, p.Object)
		if !n.User.ForInstall() {
			hangs = "Argo CD runs upgrade hooks on a first sync too. " + hangs
		}
	case p.IsJob():
		v.rule, v.objects, v.fix = JobRunsTooLate, []*model.Object{p.Object, n.User}, runEarlier(t, n, p.Object)
	}
	if result == needs.Skipped {
		v.why += fmt.Sprintf(", but Helm does not apply %s on install. %s", t.At(p.Object), hangs)
		v.fix = fmt.Sprintf("Add pre-install to the %s annotation of %s.", model.HelmHook, p)
		return
	}
	v.why += fmt.Sprintf(", and the installer waits for it before it applies %s. %s", t.At(p.Object), hangs)
	*v = v.unless(t.WaitDoubt(n.User))
}
