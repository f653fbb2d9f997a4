package lint

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// webhookBlocksOwnPods finds webhooks that must be up for their own pods to be created.
func webhookBlocksOwnPods(t *timeline) []verdict {
	var verdicts []verdict
	for _, g := range t.guards() {
		if blocked, doubt := g.seesOwnPods(); blocked {
			verdicts = append(verdicts, verdict{
				rule: WebhookBlocksOwnPods, objects: append([]*object{g.configuration}, g.servers...),
				why: fmt.Sprintf("The webhook %s fails closed and must admit the pods that serve it. Whenever none is ready, none can be created.", g.Name),
				fix: g.exempt(g.servers[0].Namespace),
			}.unless(doubt))
		}
	}
	return verdicts
}

func (g *guard) seesOwnPods() (all bool, doubt string) {
	all = every(g.servers, func(server *object) (sees bool) {
		if server.Pod != nil {
			sees, doubt = g.sees(createPod(server))
		}
		return sees
	})
	return all, doubt
}

// inOrder returns the objects as the installer sends them. In one step, it goes by kind, and then each in its own way.
func (t *timeline) inOrder() []*object {
	within := func(o *object) string {
		switch hooked := len(o.Webhooks) > 0; {
		case t.engine == ArgoCD:
			return o.Name
		case t.installer == Helm3:
			return o.Kind
		case hooked == (t.engine == Flux):
			// Helm 4 sends webhook configurations first, and Flux last.
			return "last"
		}
		return "first"
	}
	return slices.SortedStableFunc(slices.Values(t.objects), func(a, b *object) int {
		return cmp.Or(t.step(a).compare(t.step(b)), kindRank(a.Kind)-kindRank(b.Kind), cmp.Compare(within(a), within(b)), len(a.Webhooks)-len(b.Webhooks))
	})
}

// webhookBlocksObject plays a first install through, and finds the objects that
// are sent after a webhook exists and before it can answer.
func webhookBlocksObject(t *timeline) []verdict {
	guards := map[*object][]*guard{}
	var lastServer step
	for _, g := range t.guards() {
		if every(g.servers, t.applies) {
			guards[g.configuration] = append(guards[g.configuration], g)
			lastServer = slices.MaxFunc([]step{lastServer, t.step(g.servers[0])}, step.compare)
		}
	}
	if len(guards) == 0 {
		return nil
	}
	var verdicts []verdict
	// The servers of down webhooks have not been applied. Those of unproven ones have, but nothing has waited for them.
	var down, unproven guardSet
	proven, anyProven := map[*object]bool{}, false
	for _, o := range t.inOrder() {
		applied := func(g *guard) bool {
			return slices.ContainsFunc(g.servers, func(s *object) bool { return t.precedes(s, o) })
		}
		seen := down.seeing(write("CREATE", o), applied)
		// A controller retries pods, so they matter only where the webhook's own wait for them.
		if len(seen) == 0 && o.Pod != nil && t.step(o).before(lastServer) {
			seen = filter(down.seeing(createPod(o), applied), func(s sighting) bool {
				return every(s.servers, func(server *object) bool { return t.holdsUp(o, server) })
			})
		}
		if len(seen) == 0 && t.step(o).phase == post && !anyProven {
			seen = unproven.seeing(write("CREATE", o), func(g *guard) bool { return slices.ContainsFunc(g.servers, func(s *object) bool { return proven[s] }) })
		}
		for _, s := range seen {
			verdicts = append(verdicts, t.refused(o, s, seen, applied(s.guard)))
		}
		for _, g := range guards[o] {
			if down.add(g); t.waitDoubt(g.servers[0]) != "" {
				unproven.add(g)
			}
		}
		if o.IsJob() && t.step(o).phase == post {
			anyProven = anyProven || !proves(o, proven) && slices.ContainsFunc(o.programs, program.waits)
		}
	}
	return verdicts
}

// proves marks the workloads that a Job waits for, and reports whether lint could tell of any.
func proves(job *object, proven map[*object]bool) (told bool) {
	for _, n := range filter(job.needs, func(n *need) bool { return n.patient }) {
		if first := n.from.providers[0]; first.stage == ready {
			proven[first.object], told = true, true
		}
	}
	return told
}

func (t *timeline) refused(o *object, s sighting, all []sighting, serverApplied bool) verdict {
	server := s.servers[0]
	v := verdict{rule: WebhookBlocksObject, objects: []*object{s.configuration, o}}
	v.why = fmt.Sprintf("These objects are sent after %s, with no wait for %s. The webhook fails closed, so they are refused.", t.at(s.configuration), server)
	switch {
	case t.precedes(s.configuration, o):
	case t.installer == Helm3:
		v.why += " Helm 3 orders them by kind."
	case t.engine == Helm:
		v.why += " Helm 4 sends webhook configurations first."
	default:
		v.why += " Argo CD orders one wave by name."
	}
	gate := fmt.Sprintf("behind a hook Job of lower weight that runs kubectl rollout status %s/%s", strings.ToLower(server.Kind), server.Name)
	switch {
	case serverApplied:
		v.fix = "Put them " + gate + ", or always install with --wait."
		v = v.unless(t.waitDoubt(server))
	case t.precedes(s.configuration, server):
		v.fix = fmt.Sprintf("Apply %s together with %s: remove its hook and wave annotations.", s.configuration, server)
		if t.isHook(s.configuration) {
			v.fix += " " + adopt
		}
		return v.unless(s.doubt)
	case t.engine == ArgoCD:
		v.fix = fmt.Sprintf("Annotate them with %s: \"%d\".", argoWave, t.step(server).wave+1)
	default:
		v.fix = "Make them post-install hooks, " + gate + "."
	}
	if o.IsCustom() {
		v.fix = moveToObjects(all) + " There is another way if " + server.String() + " can start without them. " + v.fix
	}
	if !t.isHook(o) && t.engine == Helm {
		v.fix += " " + keepFirst
	}
	return v.unless(s.doubt)
}

func moveToObjects(seen []sighting) string {
	var names []string
	for _, s := range seen {
		names = append(names, s.configuration.String())
	}
	slices.Sort(names)
	return "List them under objects in a Slipway config, with bypassWebhooks: [" + strings.Join(slices.Compact(names), ", ") + "]; slipway inject then moves them there."
}

// webhookBlocksHook finds hooks that each upgrade creates anew, through a webhook
// whose pods it has yet to update. While those are broken, no upgrade can mend them.
func webhookBlocksHook(t *timeline) []verdict {
	var up guardSet
	for _, g := range filter(t.release.guards, func(g *guard) bool { return t.life(g.configuration).existed && every(g.servers, t.applies) }) {
		up.add(g)
	}
	var verdicts []verdict
	for _, o := range t.objects {
		if l := t.life(o); !o.IsCustom() || !t.isHook(o) || l.existed && !l.replaced {
			continue
		}
		seen := up.seeing(write("CREATE", o), func(*guard) bool { return false })
		if len(seen) == 0 && t.life(o).existed {
			seen = up.seeing(write("DELETE", o), func(*guard) bool { return false })
		}
		for _, s := range filter(seen, func(s sighting) bool { return t.precedes(o, s.servers[0]) }) {
			verdicts = append(verdicts, verdict{
				rule: WebhookBlocksObject, topic: "hook", objects: []*object{s.configuration, o, s.servers[0]}, inferred: true,
				why: fmt.Sprintf("Each later upgrade or sync deletes %s and creates it again, which the fail-closed webhook of %s must admit. "+
					"While no pod is ready that fails, and nothing after it is applied. If the pods need the object to start, none ever gets ready again.", t.at(o), s.servers[0]),
				fix: moveToObjects(seen) + " Or have an objectSelector take them out of the webhook's reach, and remove their hook annotations. " + adopt,
			}.unless(s.doubt))
		}
	}
	return verdicts
}

// resourceBeforeWebhook finds custom resources that Flux may apply before the webhook of another release answers.
func resourceBeforeWebhook(t *timeline) []verdict {
	var verdicts []verdict
	r := t.release
	if r.owner == nil {
		return nil
	}
	for _, o := range filter(t.objects, func(o *object) bool { return o.IsCustom() && o.Kustomization == nil && o.HelmRelease == nil }) {
		for _, s := range t.world.allGuards.seeing(write("CREATE", o), func(*guard) bool { return false }) {
			// What comes wholly before the webhook never meets it.
			theirs := s.configuration.release
			if theirs.owner == nil || r.sameName(theirs) || t.awaitsWebhook(s.guard) || theirs.follows(r) {
				continue
			}
			change, fix := r.waitFix(theirs)
			verdicts = append(verdicts, verdict{
				rule: ResourceBeforeWebhook, objects: []*object{s.configuration, change, o}, inferred: true,
				why: fmt.Sprintf("Flux may apply these custom resources before %s of %s answers. It fails closed, so their whole apply fails until a later retry.",
					s.configuration, theirs),
				fix: fix + " To wait until the webhook really answers, depend on a Slipway Job with verify.targets: [" + s.configuration.String() + "].",
			}.unless(s.doubt))
		}
	}
	return verdicts
}

// awaitsWebhook accepts any copy of the webhook: a repository for several clusters has one for each.
func (t *timeline) awaitsWebhook(g *guard) bool {
	w, r := t.world, t.release
	return w.gates(r, g.configuration) || slices.ContainsFunc(g.servers, func(server *object) bool {
		return w.gates(r, server) || slices.ContainsFunc(w.Named(server.ref()), r.awaits)
	})
}
