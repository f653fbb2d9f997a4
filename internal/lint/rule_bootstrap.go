package lint

import (
	"fmt"
	"slices"

	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/lint/manifest"
	"github.com/slipway-k8s/slipway/internal/ref"
)

// webhookBlocksBootstrap finds webhooks that block the Job that gives them their certificate.
func webhookBlocksBootstrap(in *install) []verdict {
	var verdicts []verdict
	for _, g := range in.guards() {
		for _, job := range in.possibleJobs() {
			if cert := job.certificateFor(g); cert != nil {
				verdicts = append(verdicts, in.blockedWrites(g, job, cert)...)
			}
		}
		verdicts = append(verdicts, in.blockedPatchers(g)...)
	}
	return verdicts
}

func (j *slipwayJob) certificateFor(g guard) *config.Certificate {
	service := g.ClientConfig.Service
	for i, cert := range j.config.Certificates {
		home := j.resolve(cert.Ref()).Namespace
		if slices.Contains(cert.Services, service.Name) && sameNamespace(home, service.Namespace) ||
			slices.Contains(cert.DNSNames, service.Name+"."+service.Namespace+".svc") {
			return &j.config.Certificates[i]
		}
	}
	return nil
}

// certifiedEarlier reports whether a Job has made the Secrets before the webhook exists.
func (in *install) certifiedEarlier(g guard) bool {
	return slices.ContainsFunc(in.world.jobs, func(job *slipwayJob) bool {
		return job.certificateFor(g) != nil && in.holdsUp(job.object, g.configuration)
	})
}

// blockedWrites checks what must happen before the webhook can answer. Slipway
// retries its other writes until the webhook is up.
func (in *install) blockedWrites(g guard, job *slipwayJob, cert *config.Certificate) []verdict {
	if in.holdsUp(job.object, g.configuration) {
		return nil
	}
	var verdicts []verdict
	blocked := func(what string, r request, race string) {
		if sees, doubt := g.sees(r); sees {
			verdicts = append(verdicts, verdict{
				rule: WebhookBlocksBootstrap, objects: []*object{g.configuration, job.object},
				why: fmt.Sprintf("The webhook %s fails closed and cannot answer until %s has run, yet it must admit %s.", g.Name, job, what),
				fix: g.exempt(r.namespace),
			}.unless(race).unless(doubt))
		}
	}
	race := "On a first install that is a race; a later run is blocked whenever the webhook is down."
	if in.precedes(g.configuration, job.object) || job.release != in.release && job.release.follows(in.release) {
		race = ""
	}
	blocked("the Job's pod", createPod(job.object), race)
	if in.certifiedEarlier(g) {
		return verdicts
	}
	for _, secret := range []ref.Ref{job.resolve(job.config.CA.Ref()), job.resolve(cert.Ref())} {
		shipped := in.world.core("Secret", secret.Namespace, secret.Name)
		switch {
		case len(shipped) == 0:
			blocked("the Job's Secrets", createSecret(secret.Namespace), "")
		case shipped[0].Secret.FilledKeys == 0:
			blocked("the Job's Secrets", write("UPDATE", shipped[0]), "")
		}
	}
	if len(in.world.find(job.resolve(cert.Ref()))) > 0 {
		for _, server := range g.servers {
			blocked("the restart of "+server.String(), write("UPDATE", server), "Its pods start on an empty Secret, and may never read it again.")
		}
	}
	return verdicts
}

// blockedPatchers finds another tool's Job that appears to publish the webhook's caBundle.
func (in *install) blockedPatchers(g guard) []verdict {
	var verdicts []verdict
	if g.ClientConfig.CABundle.Shape() == manifest.Filled {
		return nil
	}
	for _, job := range in.jobsThatSay(g.configuration.Name) {
		if sees, doubt := g.sees(createPod(job)); sees && in.precedes(g.configuration, job) {
			verdicts = append(verdicts, verdict{
				rule: WebhookBlocksBootstrap, objects: []*object{g.configuration, job}, inferred: true,
				why: fmt.Sprintf("The webhook %s fails closed and has no caBundle. %s appears to supply it, yet the webhook must admit that Job's pod.", g.Name, job),
				fix: g.exempt(job.Namespace),
			}.unless(doubt))
		}
	}
	return verdicts
}
