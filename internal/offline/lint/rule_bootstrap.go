package lint

import (
	"fmt"
	"slices"

	"github.com/slipway-k8s/slipway/internal/offline/manifest"
	"github.com/slipway-k8s/slipway/internal/ref"
)

// webhookBlocksBootstrap finds webhooks that block the Job that gives them their certificate.
func webhookBlocksBootstrap(t *timeline) []verdict {
	var verdicts []verdict
	for _, g := range t.guards() {
		jobs := t.world.certifiers.Get(g.call.Service.Name, g.call.Service.Namespace)
		// A Job may have made the Secrets before the webhook exists.
		early := func(job certifier) bool { return t.holdsUp(job.object, g.configuration) }
		certified := slices.ContainsFunc(jobs, early)
		for _, job := range jobs {
			if !early(job) && (job.release != t.release || t.applies(job.object)) {
				verdicts = append(verdicts, t.blockedWrites(g, job, certified)...)
			}
		}
		verdicts = append(verdicts, t.blockedPatchers(g)...)
	}
	return verdicts
}

// blockedWrites checks what must happen before the webhook can answer. Slipway
// retries its other writes until the webhook is up.
func (t *timeline) blockedWrites(g *guard, job certifier, certified bool) []verdict {
	var verdicts []verdict
	blocked := func(what string, r request, race string) {
		if sees, doubt := g.sees(r); sees {
			verdicts = append(verdicts, verdict{
				rule: WebhookBlocksBootstrap, topic: what, objects: []*object{g.configuration, job.object},
				why: fmt.Sprintf("The webhook %s fails closed and cannot answer until %s has run, yet it must admit %s.", g.Name, job.object, what),
				fix: g.exempt(r.namespace),
			}.unless(race, doubt))
		}
	}
	race := "On a first install that is a race; a later run is blocked whenever the webhook is down."
	if t.precedes(g.configuration, job.object) || job.release != t.release && job.release.follows(t.release) {
		race = ""
	}
	// A webhook that blocks its own pods in that namespace has a finding with the same cause and fix.
	if own, _ := g.seesOwnPods(); !own || job.Namespace != g.servers[0].Namespace {
		blocked("the Job's pod", createPod(job.object), race)
	}
	if certified {
		return verdicts
	}
	leaf := job.resolve(job.certificate.Ref())
	for _, secret := range []ref.Ref{job.resolve(job.config.CA.Ref()), leaf} {
		switch shipped := t.world.Named(secret); {
		case len(shipped) == 0:
			blocked("the Job's Secrets", create(ref.Secret, secret.Namespace), "")
		case !isFilled(shipped[0]):
			blocked("the Job's Secrets", write("UPDATE", shipped[0]), "")
		}
	}
	if len(t.world.Named(leaf)) > 0 {
		for _, server := range g.servers {
			blocked("the restart of "+server.String(), write("UPDATE", server), "Its pods start on an empty Secret, and may never read it again.")
		}
	}
	return verdicts
}

// blockedPatchers finds another tool's Job that appears to publish the webhook's caBundle.
func (t *timeline) blockedPatchers(g *guard) []verdict {
	var verdicts []verdict
	if g.call.Bundle == manifest.Filled {
		return nil
	}
	for _, job := range t.world.patchers[g.configuration.Name] {
		if sees, doubt := g.sees(createPod(job)); sees && t.precedes(g.configuration, job) {
			verdicts = append(verdicts, verdict{
				rule: WebhookBlocksBootstrap, objects: []*object{g.configuration, job}, inferred: true,
				why: fmt.Sprintf("The webhook %s fails closed and has no caBundle. %s appears to supply it, yet the webhook must admit that Job's pod.", g.Name, job),
				fix: g.exempt(job.Namespace),
			}.unless(doubt))
		}
	}
	return verdicts
}
