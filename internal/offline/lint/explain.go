package lint

import (
	"fmt"
	"slices"
)

// explain turns an outcome into a verdict, if it does harm to that kind of need.
func (t *timeline) explain(n *need, p provider, result outcome) (verdict, bool) {
	if result == met || !t.harms(n, p, result) {
		return verdict{}, false
	}
	v := verdict{objects: []*object{n.user, p.object}, inferred: n.inferred, why: t.at(n.user) + " " + n.what}
	switch result {
	case racing:
		t.explainRace(&v, n, p)
	case replaced:
		v.rule, v.inferred = HookRecreated, true
		v.why += fmt.Sprintf(", and each later upgrade or sync deletes %s and makes it again. %s", t.at(p.object), lossOf(p.object))
		v.fix = fmt.Sprintf("Remove the hook annotations from %s, and from the Jobs that need it. %s", p, adopt)
	case deleted:
		t.explainDeleted(&v, n, p)
	default:
		t.explainLate(&v, n, p, result)
	}
	return v.unless(n.doubt, p.namespaceDoubt(n.user.Namespace)), true
}

func (t *timeline) harms(n *need, p provider, result outcome) bool {
	switch {
	case n.kind == admission, n.kind == awaited && result == deleted && t.operation == uninstall:
		// The first matters only in a cycle. The second is a wait for the object to go.
		return false
	case result == racing && n.kind == schema:
		// Upgrades tell, and the Job that creates the schema has nothing to do in them if there is another.
		migrator, _ := p.migrator()
		return t.operation == upgrade && (len(n.from.providers) == 1 || !p.setsUp(migrator))
	case result == racing && n.kind == firstSchema:
		return t.step(n.user) == t.step(p.object) && !slices.ContainsFunc(n.user.programs, program.waits) && t.isHook(n.user)
	case result == racing:
		return n.kind == connection && hasFewRetries(n.user)
	case result == replaced && p.Is("", "ServiceAccount"):
		return n.user.IsWorkload() && t.world.usesToken(n.user)
	case result == replaced:
		return p.Is("", "PersistentVolumeClaim") || isDatabase(p.object) && p.Kind != "Service" && n.kind == connection
	case n.kind == schema && !n.patient:
		// A migration after an upgrade, or for upgrades alone, is taken to be a second phase.
		return result == late && t.operation == install && forInstall(p.object) && !t.isSetUpEarlier(p.object, n.user)
	case result == skipped:
		// Something else may do a Job's work on install, and what other hooks make is no part of the release.
		return t.operation == install && t.engine == Helm && !p.outlasts() && n.kind != setting && hasAny(helmHooks(p.object), "pre-upgrade", "post-upgrade")
	case n.kind == setting:
		return result == late
	}
	return true
}

// forInstall passes over a hook that was written for upgrades alone, even where Argo CD runs it on a first sync.
func forInstall(o *object) bool {
	return hasAny(helmHooks(o), "pre-install", "post-install") || !hasAny(helmHooks(o), "pre-upgrade", "post-upgrade")
}

// hasFewRetries reports whether a Job gives up within seconds.
func hasFewRetries(o *object) bool {
	return o.IsJob() && o.Job.BackoffLimit != nil && *o.Job.BackoffLimit <= 1
}

func lossOf(o *object) string {
	switch o.Kind {
	case "ServiceAccount":
		return "The API server then refuses the tokens of the pods that are running."
	case "PersistentVolumeClaim":
		return "The deletion hangs while a pod uses the claim, and then takes its data."
	}
	return "The database is then down, and loses whatever no claim of its own keeps."
}

func (t *timeline) explainRace(v *verdict, n *need, p provider) {
	v.inferred, v.why = true, n.user.String()+" "+n.what
	switch n.kind {
	case firstSchema:
		v.rule, v.fix = UpgradeBeforeBootstrap, t.bootstrapFirst(n.user, p.object)
		v.why += fmt.Sprintf(", and starts together with %s. On a first install it may find an empty database.", p)
		return
	case schema:
		v.rule, v.objects = PodsRaceMigration, []*object{p.object, n.user}
		v.why += fmt.Sprintf(", and nothing holds its pods back while %s runs. They may start on a half-made schema.", p)
		v.fix = "Have the pods wait for the schema in an init container. " + useHold
		return
	}
	v.rule = JobRacesServer
	v.why += fmt.Sprintf(", and does not wait for it. Nothing makes sure that %s is ready by then, and with a backoffLimit of %d the Job fails if it is first.",
		p, *n.user.Job.BackoffLimit)
	v.fix = "Have the Job wait for the server in an init container, or raise its backoffLimit. Slipway's databases section waits by itself."
	if t.precedes(p.object, n.user) {
		*v = v.unless(t.waitDoubt(p.object))
	}
}

func (t *timeline) explainDeleted(v *verdict, n *need, p provider) {
	v.rule = NeedsDeletedObject
	_, onSuccess := deletePolicy(p.object, t.engine)
	switch {
	case t.isHook(p.object) && onSuccess:
		v.why += fmt.Sprintf(", but the installer deletes %s once it has succeeded.", t.at(p.object))
		v.fix = fmt.Sprintf("Take hook-succeeded and HookSucceeded out of the delete policy of %s.", p)
		if n.user.IsWorkload() && !p.IsJob() {
			v.fix = fmt.Sprintf("Remove the hook annotations from %s, and give any hook that needs it a copy under another name.", p)
		} else if !p.IsJob() {
			v.fix = fmt.Sprintf("Have %s run whenever %s does: add that hook to its own, with a lower weight.", p, n.user)
		}
	case t.operation == uninstall && !t.isHook(p.object):
		v.why += fmt.Sprintf(", but the uninstall has deleted %s by then.", p)
		v.fix = fmt.Sprintf("Make %s a pre-delete hook. Or give it copies of what it needs, under other names, as post-delete hooks of a lower weight.", n.user)
	default:
		v.why += fmt.Sprintf(", but its ttlSecondsAfterFinished deletes %s.", p)
		v.fix = fmt.Sprintf("Remove ttlSecondsAfterFinished from %s.", p)
	}
	switch {
	case n.user.IsWorkload():
		v.why += " No pod can start after that."
	case t.operation == upgrade:
		v.why += " An upgrade hangs."
	}
	if p.IsJob() && n.user.IsWorkload() {
		v.fix += " Better, have the pods wait for what the Job does. " + useHold
	}
}

func (t *timeline) explainLate(v *verdict, n *need, p provider, result outcome) {
	hangs := []string{"A first install hangs.", "An upgrade hangs.", "An uninstall hangs."}[t.operation]
	v.rule, v.fix = NeedsLaterObject, t.supplyEarlier(p.object, n.user)
	switch {
	case n.user.slipway != nil && n.section != "":
		v.rule, v.fix = SlipwayWrongWave, t.slipwayLater(n, p.object)
	case p.slipway != nil:
		v.rule, v.objects, v.fix = SlipwayWrongWave, []*object{p.object, n.user}, t.slipwayTogether(p.object, n.user)
	case n.kind == firstSchema:
		v.rule, hangs = UpgradeBeforeBootstrap, "The migration finds an empty database, and a first install fails."
		v.fix = t.bootstrapFirst(n.user, p.object)
		if !forInstall(n.user) {
			hangs = "Argo CD runs upgrade hooks on a first sync too. " + hangs
		}
	case p.IsJob():
		v.rule, v.objects, v.fix = JobRunsTooLate, []*object{p.object, n.user}, t.runEarlier(n, p.object)
	}
	if result == skipped {
		v.why += fmt.Sprintf(", but Helm does not apply %s on install. %s", t.at(p.object), hangs)
		v.fix = fmt.Sprintf("Add pre-install to the %s annotation of %s.", helmHook, p)
		return
	}
	v.why += fmt.Sprintf(", and the installer waits for it before it applies %s. %s", t.at(p.object), hangs)
	*v = v.unless(t.waitDoubt(n.user))
}
