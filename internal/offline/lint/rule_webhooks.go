package lint

import (
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/offline/guess"
	"github.com/slipway-k8s/slipway/internal/offline/kit"
	"github.com/slipway-k8s/slipway/internal/offline/model"
	"github.com/slipway-k8s/slipway/internal/offline/needs"
	"github.com/slipway-k8s/slipway/internal/offline/timeline"
)

// webhookBlocksOwnPods finds webhooks that must be up for their own pods to be created.
func webhookBlocksOwnPods(t *timeline.Timeline) []verdict {
	var verdicts []verdict
	for _, g := range t.Guards() {
		if blocked, doubt := g.SeesOwnPods(); blocked {
			verdicts = append(verdicts, verdict{
				rule: WebhookBlocksOwnPods, objects: append([]*model.Object{g.Configuration}, g.Servers...),
				why: fmt.Sprintf("The webhook %s fails closed and must admit the pods that serve it. Whenever none is ready, "+
					"none can be created.", g.Name),
				fix: exempt(g, g.Servers[0].Namespace),
			}.unless(doubt))
		}
	}
	return verdicts
}

// webhookBlocksObject plays a first install through, and finds the objects that
// are sent after a webhook exists and before it can answer.
func webhookBlocksObject(waits *needs.Graph, t *timeline.Timeline) []verdict {
	guards := map[*model.Object][]*model.Guard{}
	var lastServer timeline.Step
	for _, g := range t.Guards() {
		if kit.Every(g.Servers, t.Applies) {
			guards[g.Configuration] = append(guards[g.Configuration], g)
			lastServer = slices.MaxFunc([]timeline.Step{lastServer, t.Step(g.Servers[0])}, timeline.Step.Compare)
		}
	}
	if len(guards) == 0 {
		return nil
	}
	var verdicts []verdict
	// The servers of down webhooks have not been applied. Those of unproven ones have, but nothing has waited for them.
	var down, unproven model.GuardSet
	proven, anyProven := map[*model.Object]bool{}, false
	for _, o := range t.InOrder() {
		applied := func(g *model.Guard) bool {
			return slices.ContainsFunc(g.Servers, func(s *model.Object) bool { return t.Precedes(s, o) })
		}
		seen := down.Seeing(model.Write("CREATE", o), applied)
		// A controller retries pods, so they matter only where the webhook's own wait for them.
		if len(seen) == 0 && o.Pod != nil && t.Step(o).Before(lastServer) {
			seen = kit.Filter(down.Seeing(model.CreatePod(o), applied), func(s model.Sighting) bool {
				return kit.Every(s.Servers, func(server *model.Object) bool { return t.HoldsUp(o, server) })
			})
		}
		if len(seen) == 0 && t.Step(o).Phase == timeline.Post && !anyProven {
			seen = unproven.Seeing(model.Write("CREATE", o), func(g *model.Guard) bool {
				return slices.ContainsFunc(g.Servers, func(s *model.Object) bool { return proven[s] })
			})
		}
		for _, s := range seen {
			verdicts = append(verdicts, refused(t, o, s, seen, applied(s.Guard)))
		}
		for _, g := range guards[o] {
			if down.Add(g); t.WaitDoubt(g.Servers[0]) != "" {
				unproven.Add(g)
			}
		}
		if o.IsJob() && t.Step(o).Phase == timeline.Post {
			anyProven = anyProven || !proves(waits.Of(o), proven) && slices.ContainsFunc(o.Programs, guess.Program.Waits)
		}
	}
	return verdicts
}

// proves marks the workloads that a Job waits for, and reports whether lint could tell of any.
func proves(ofJob []*needs.Need, proven map[*model.Object]bool) (told bool) {
	for _, n := range kit.Filter(ofJob, func(n *needs.Need) bool { return n.Patient }) {
		if first := n.From.Providers[0]; first.Stage == needs.Ready {
			proven[first.Object], told = true, true
		}
	}
	return told
}

func refused(t *timeline.Timeline, o *model.Object, s model.Sighting, all []model.Sighting, serverApplied bool) verdict {
	server := s.Servers[0]
	v := verdict{rule: WebhookBlocksObject, objects: []*model.Object{s.Configuration, o}}
	v.why = fmt.Sprintf("These objects are sent after %s, with no wait for %s. The webhook fails closed, so they are refused.",
		t.At(s.Configuration), server)
	switch {
	case t.Precedes(s.Configuration, o):
	case t.Installer == timeline.Helm3:
		v.why += " Helm 3 orders them by kind."
	case t.Engine == timeline.Helm:
		v.why += " Helm 4 sends webhook configurations first."
	default:
		v.why += " Argo CD orders one wave by name."
	}
	gate := fmt.Sprintf("behind a hook Job of lower weight that runs kubectl rollout status %s/%s", strings.ToLower(server.Kind),
		server.Name)
	switch {
	case serverApplied:
		v.fix = "Put them " + gate + ", or always install with --wait."
		v = v.unless(t.WaitDoubt(server))
	case t.Precedes(s.Configuration, server):
		v.fix = fmt.Sprintf("Apply %s together with %s: remove its hook and wave annotations.", s.Configuration, server)
		if t.IsHook(s.Configuration) {
			v.fix += " " + adopt
		}
		return v.unless(s.Doubt)
	case t.Engine == timeline.ArgoCD:
		v.fix = fmt.Sprintf("Annotate them with %s: \"%d\".", model.ArgoWave, t.Step(server).Wave+1)
	default:
		v.fix = "Make them post-install hooks, " + gate + "."
	}
	if o.IsCustom() {
		v.fix = moveToObjects(all) + " There is another way if " + server.String() + " can start without them. " + v.fix
	}
	if !t.IsHook(o) && t.Engine == timeline.Helm {
		v.fix += " " + keepFirst
	}
	return v.unless(s.Doubt)
}

func moveToObjects(seen []model.Sighting) string {
	var names []string
	for _, s := range seen {
		names = append(names, s.Configuration.String())
	}
	slices.Sort(names)
	return "List them under objects in a Slipway config, with bypassWebhooks: [" + strings.Join(slices.Compact(names), ", ") +
		"], in place of their manifests."
}

// webhookBlocksHook finds hooks that each upgrade creates anew, through a webhook
// whose pods it has yet to update. While those are broken, no upgrade can mend them.
func webhookBlocksHook(t *timeline.Timeline) []verdict {
	var up model.GuardSet
	for _, g := range kit.Filter(t.Release.Guards, func(g *model.Guard) bool {
		return t.Life(g.Configuration).Existed && kit.Every(g.Servers, t.Applies)
	}) {
		up.Add(g)
	}
	var verdicts []verdict
	for _, o := range t.Objects {
		if l := t.Life(o); !o.IsCustom() || !t.IsHook(o) || l.Existed && !l.Replaced {
			continue
		}
		seen := up.Seeing(model.Write("CREATE", o), func(*model.Guard) bool { return false })
		if len(seen) == 0 && t.Life(o).Existed {
			seen = up.Seeing(model.Write("DELETE", o), func(*model.Guard) bool { return false })
		}
		for _, s := range kit.Filter(seen, func(s model.Sighting) bool { return t.Precedes(o, s.Servers[0]) }) {
			verdicts = append(verdicts, verdict{
				rule: WebhookBlocksObject, topic: "hook", objects: []*model.Object{s.Configuration, o, s.Servers[0]}, inferred: true,
				why: fmt.Sprintf("Each later upgrade or sync deletes %s and creates it again, "+
					"which the fail-closed webhook of %s must admit. "+
					"While no pod is ready that fails, and nothing after it is applied. If the pods need the object to start, "+
					"none ever gets ready again.", t.At(o), s.Servers[0]),
				fix: moveToObjects(seen) + " Or have an objectSelector take them out of the webhook's reach, " +
					"and remove their hook annotations. " + adopt,
			}.unless(s.Doubt))
		}
	}
	return verdicts
}

// resourceBeforeWebhook finds custom resources that Flux may apply before the webhook of another release answers.
func resourceBeforeWebhook(t *timeline.Timeline) []verdict {
	var verdicts []verdict
	r := t.Release
	if r.Owner == nil {
		return nil
	}
	for _, o := range kit.Filter(t.Objects, func(o *model.Object) bool {
		return o.IsCustom() && o.Kustomization == nil && o.HelmRelease == nil
	}) {
		for _, s := range t.Chart.Seeing(model.Write("CREATE", o)) {
			// What comes wholly before the webhook never meets it.
			theirs := s.Configuration.Release
			if theirs.Owner == nil || r.SameName(theirs) || awaitsWebhook(t, s.Guard) || theirs.Follows(r) {
				continue
			}
			change, fix := waitFix(r, theirs)
			verdicts = append(verdicts, verdict{
				rule: ResourceBeforeWebhook, objects: []*model.Object{s.Configuration, change, o}, inferred: true,
				why: fmt.Sprintf("Flux may apply these custom resources before %s of %s answers. It fails closed, "+
					"so their whole apply fails until a later retry.",
					s.Configuration, theirs),
				fix: fix + " To wait until the webhook really answers, depend on a Slipway Job with verify.targets: [" +
					s.Configuration.String() + "].",
			}.unless(s.Doubt))
		}
	}
	return verdicts
}

// awaitsWebhook accepts any copy of the webhook: a repository for several clusters has one for each.
func awaitsWebhook(t *timeline.Timeline, g *model.Guard) bool {
	chart, r := t.Chart, t.Release
	return chart.Gates(r, g.Configuration) || slices.ContainsFunc(g.Servers, func(server *model.Object) bool {
		return chart.Gates(r, server) || slices.ContainsFunc(chart.Named(server.Ref()), r.Awaits)
	})
}
