package lint

import (
	"fmt"
	"slices"

	"github.com/slipway-k8s/slipway/internal/offline/manifest"
	"github.com/slipway-k8s/slipway/internal/offline/model"
	"github.com/slipway-k8s/slipway/internal/offline/timeline"
	"github.com/slipway-k8s/slipway/internal/ref"
)

// webhookBlocksBootstrap finds webhooks that block the Job that gives them their certificate.
func webhookBlocksBootstrap(t *timeline.Timeline) []verdict {
	var verdicts []verdict
	for _, g := range t.Guards() {
		jobs := t.Chart.Certifiers(g.Call.Service.Name, g.Call.Service.Namespace)
		// A Job may have made the Secrets before the webhook exists.
		early := func(job model.Certifier) bool { return t.HoldsUp(job.Object, g.Configuration) }
		certified := slices.ContainsFunc(jobs, early)
		for _, job := range jobs {
			if !early(job) && (job.Release != t.Release || t.Applies(job.Object)) {
				verdicts = append(verdicts, blockedWrites(t, g, job, certified)...)
			}
		}
		verdicts = append(verdicts, blockedPatchers(t, g)...)
	}
	return verdicts
}

// blockedWrites checks what must happen before the webhook can answer. Slipway
// retries its other writes until the webhook is up.
func blockedWrites(t *timeline.Timeline, g *model.Guard, job model.Certifier, certified bool) []verdict {
	var verdicts []verdict
	blocked := func(what string, r model.Request, race string) {
		if sees, doubt := g.Sees(r); sees {
			verdicts = append(verdicts, verdict{
				rule: WebhookBlocksBootstrap, topic: what, objects: []*model.Object{g.Configuration, job.Object},
				why: fmt.Sprintf("The webhook %s fails closed and cannot answer until %s has run, yet it must admit %s.", g.Name,
					job.Object, what),
				fix: exempt(g, r.Namespace),
			}.unless(race, doubt))
		}
	}
	race := "On a first install that is a race; a later run is blocked whenever the webhook is down."
	if t.Precedes(g.Configuration, job.Object) || job.Release != t.Release && job.Release.Follows(t.Release) {
		race = ""
	}
	// A webhook that blocks its own pods in that namespace has a finding with the same cause and fix.
	if own, _ := g.SeesOwnPods(); !own || job.Namespace != g.Servers[0].Namespace {
		blocked("the Job's pod", model.CreatePod(job.Object), race)
	}
	if certified {
		return verdicts
	}
	leaf := job.Resolve(job.Certificate.Ref())
	for _, secret := range []ref.Ref{job.Resolve(job.Config.CA.Ref()), leaf} {
		switch shipped := t.Chart.Named(secret); {
		case len(shipped) == 0:
			blocked("the Job's Secrets", model.Create(ref.Secret, secret.Namespace), "")
		case !shipped[0].IsFilled():
			blocked("the Job's Secrets", model.Write("UPDATE", shipped[0]), "")
		}
	}
	if len(t.Chart.Named(leaf)) > 0 {
		for _, server := range g.Servers {
			blocked("the restart of "+server.String(), model.Write("UPDATE", server),
				"Its pods start on an empty Secret, and may never read it again.")
		}
	}
	return verdicts
}

// blockedPatchers finds another tool's Job that appears to publish the webhook's caBundle.
func blockedPatchers(t *timeline.Timeline, g *model.Guard) []verdict {
	var verdicts []verdict
	if g.Call.Bundle == manifest.Filled {
		return nil
	}
	for _, job := range t.Chart.Patchers(g.Configuration.Name) {
		if sees, doubt := g.Sees(model.CreatePod(job)); sees && t.Precedes(g.Configuration, job) {
			verdicts = append(verdicts, verdict{
				rule: WebhookBlocksBootstrap, objects: []*model.Object{g.Configuration, job}, inferred: true,
				why: fmt.Sprintf("The webhook %s fails closed and has no caBundle. %s appears to supply it, "+
					"yet the webhook must admit that Job's pod.", g.Name, job),
				fix: exempt(g, job.Namespace),
			}.unless(doubt))
		}
	}
	return verdicts
}
