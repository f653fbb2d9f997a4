package lint

import (
	"fmt"
	"slices"

	"github.com/slipway-k8s/slipway/internal/ref"
)

// webhookBlocksOwnPods finds webhooks that must be up for their own pods to be created.
func webhookBlocksOwnPods(in *install) []verdict {
	var verdicts []verdict
	for _, g := range in.guards() {
		var doubt string
		blocked := every(g.servers, func(server *object) (sees bool) {
			sees, doubt = g.sees(createPod(server))
			return sees
		})
		if blocked {
			verdicts = append(verdicts, verdict{
				rule: WebhookBlocksOwnPods, objects: append([]*object{g.configuration}, g.servers...),
				why: fmt.Sprintf("The webhook %s fails closed and must admit the pods that serve it. Whenever none is ready, none can be created.", g.Name),
				fix: g.exempt(g.servers[0].Namespace),
			}.unless(doubt))
		}
	}
	return verdicts
}

// webhookBlocksObject finds objects that are applied after a webhook exists and before it can answer.
func webhookBlocksObject(in *install) []verdict {
	var verdicts []verdict
	for _, g := range in.guards() {
		if !every(g.servers, func(server *object) bool { return server.release == in.release }) {
			continue
		}
		for _, o := range g.reach(&in.index) {
			sees, doubt := g.sees(write("CREATE", o))
			// A controller retries pods, so they matter only where the webhook's own wait for them.
			if !sees && o.Pod != nil && every(g.servers, func(server *object) bool { return in.holdsUp(o, server) }) {
				sees, doubt = g.sees(createPod(o))
			}
			if !sees || slices.ContainsFunc(g.servers, func(server *object) bool { return in.precedes(server, o) }) {
				continue
			}
			if order := in.appliesAfter(g.configuration, o); order != "" {
				verdicts = append(verdicts, verdict{
					rule: WebhookBlocksObject, objects: []*object{g.configuration, o},
					why: fmt.Sprintf("%s, without waiting for %s. The webhook fails closed, so they are refused.", order, g.servers[0]),
					fix: in.unblock(g, o),
				}.unless(doubt))
			}
		}
	}
	return verdicts
}

// appliesAfter says why the object comes after the webhook configuration, if it does.
func (in *install) appliesAfter(configuration, o *object) string {
	_, ranked := kindRank(o.Kind)
	switch {
	case in.precedes(configuration, o):
		return "The installer applies these objects after " + in.at(configuration)
	case ranked || in.precedes(o, configuration):
	case in.engine == Helm:
		return "Helm 4 applies these objects right after " + configuration.String()
	case in.engine == ArgoCD && o.Name > configuration.Name:
		return "Argo CD applies these objects in the same wave as " + configuration.String() + " and, going by name, after it"
	}
	return ""
}

func (in *install) unblock(g guard, o *object) string {
	if in.precedes(g.configuration, g.servers[0]) {
		return fmt.Sprintf("Apply %s together with %s: remove its hook and wave annotations.", g.configuration, g.servers[0])
	}
	later := "Annotate them with " + helmHook + ": post-install,post-upgrade and install with --wait."
	if in.engine == ArgoCD {
		later = fmt.Sprintf("Annotate them with %s: \"%d\".", argoWave, in.steps[g.servers[0]].wave+1)
	}
	if !o.isCustom() {
		return later
	}
	return fmt.Sprintf("Move them to the objects section of a Slipway config, with bypassWebhooks: [%s]. Or, if %s can start without them: %s",
		g.configuration, g.servers[0], later)
}

// resourceBeforeWebhook finds custom resources that Flux may apply before the webhook of another release answers.
func resourceBeforeWebhook(in *install) []verdict {
	var verdicts []verdict
	if in.release.owner == nil {
		return nil
	}
	for _, g := range in.world.guards {
		theirs := g.configuration.release
		if theirs.owner == nil || in.release.sameName(theirs) || in.awaitsWebhook(g) {
			continue
		}
		for _, o := range filter(g.reach(&in.index), (*object).isCustom) {
			// What comes wholly before the webhook never meets it.
			if sees, doubt := g.sees(write("CREATE", o)); sees && o.Kustomization == nil && o.HelmRelease == nil && !theirs.follows(in.release) {
				change, fix := in.release.waitFix(theirs)
				verdicts = append(verdicts, verdict{
					rule: ResourceBeforeWebhook, objects: []*object{g.configuration, change, o}, inferred: true,
					why: fmt.Sprintf("Flux may apply these custom resources before %s of %s answers. It fails closed, so their whole apply fails until a later retry.",
						g.configuration, theirs),
					fix: fix + " To wait until the webhook really answers, depend on a Slipway Job with verify.targets: [" + g.configuration.String() + "].",
				}.unless(doubt))
			}
		}
	}
	return verdicts
}

// awaitsWebhook accepts any copy of the webhook: a repository for several clusters has one for each.
func (in *install) awaitsWebhook(g guard) bool {
	return slices.ContainsFunc(g.servers, in.release.awaits) || in.world.gates(in.release, func(r ref.Ref) bool {
		return g.configuration.named(r) || slices.ContainsFunc(g.servers, func(server *object) bool { return server.named(r) })
	})
}
