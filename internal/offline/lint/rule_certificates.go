package lint

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/offline/guess"
	"github.com/slipway-k8s/slipway/internal/offline/kit"
	"github.com/slipway-k8s/slipway/internal/offline/manifest"
	"github.com/slipway-k8s/slipway/internal/offline/model"
	"github.com/slipway-k8s/slipway/internal/offline/timeline"
	"github.com/slipway-k8s/slipway/internal/ref"
)

// certificateFromTemplate finds certificates for use inside the cluster that a chart rendered along with their keys.
func certificateFromTemplate(t *timeline.Timeline) []verdict {
	var verdicts []verdict
	add := func(secret *model.Object, others ...*model.Object) {
		v := verdict{
			rule: CertificateFromTemplate, objects: append([]*model.Object{secret}, others...), inferred: true,
			why: "A template appears to generate this certificate, so each render holds a new one with a new CA, and nothing restarts the pods that serve the old one. " +
				"Helm's lookup would keep it, but finds nothing under Argo CD, where the application is also never in sync.",
			fix: "Have it issued in the cluster: slipway inject removes the generated keys and bundles, and adds a Job that does so. " +
				"On an installed release, docs/switching.md says how to keep the keys. " +
				"If you supplied the certificate yourself, silence this rule.",
		}
		verdicts = append(verdicts, v)
	}
	served := kit.Memo[*model.Object, []*model.Object]{}
	for _, o := range kit.Filter(t.Objects, func(o *model.Object) bool { return o.Source.InTemplates() && t.Restores(o) }) {
		if isInternalKeyPair(t.Chart, o) && !kit.Every(t.Chart.Users(manifest.Need{Kind: "Secret", Name: o.Name}, o.Namespace), restartsOnChange) {
			add(o)
		}
		for _, call := range kit.Filter(o.Calls, func(c manifest.Call) bool { return len(c.CABundle) > 0 && c.Bundle == manifest.Filled }) {
			for _, server := range t.Chart.ServersOf(o, guess.Host{Namespace: call.Service.Namespace, Service: call.Service.Name}) {
				for _, secret := range served.Get(server, func() []*model.Object { return renderedKeyPairs(t.Chart, server) }) {
					add(secret, o, server)
				}
			}
		}
	}
	return verdicts
}

// renderedKeyPairs returns the certificates from a chart's templates that a workload goes on serving once they have changed.
func renderedKeyPairs(chart *model.Chart, server *model.Object) []*model.Object {
	var secrets []*model.Object
	if server.Pod == nil || restartsOnChange(server) {
		return nil
	}
	for _, used := range server.Pod.Uses {
		if secret := chart.Holder(server, used); secret != nil && secret.Source.InTemplates() && secret.KeyPair().Cert != nil {
			secrets = append(secrets, secret)
		}
	}
	return secrets
}

// isInternalKeyPair reports whether a Secret holds a CA with its key, or a certificate for a Service. People seldom put those in values.
func isInternalKeyPair(chart *model.Chart, o *model.Object) bool {
	isService := func(name string) bool {
		return strings.Contains(name+".", ".svc.") || len(chart.Find("", "Service", o.Namespace, strings.TrimSuffix(name, "."+o.Namespace))) > 0
	}
	c := o.KeyPair().Cert
	return c != nil && (c.IsCA && len(c.DNSNames) == 0 || slices.ContainsFunc(append(c.DNSNames, c.Subject.CommonName), isService))
}

// restartsOnChange reports whether a workload's pods appear to be replaced along with a Secret.
func restartsOnChange(o *model.Object) bool {
	for key := range o.Annotations {
		if strings.Contains(key, "reloader.stakater.com/") {
			return true
		}
	}
	return !o.IsWorkload() || slices.ContainsFunc(slices.Collect(maps.Keys(o.Pod.Annotations)), guess.FollowsSecret)
}

// certManagerAssumed finds what both cert-manager and a Slipway Job are told to look after.
func certManagerAssumed(t *timeline.Timeline) []verdict {
	const fix = "Turn cert-manager off in the chart's values, or pipe the manifests through slipway inject, which removes what the config replaces. " +
		"On an installed release, docs/switching.md says how to keep the keys."
	var verdicts []verdict
	for _, job := range t.SlipwayJobs() {
		for _, f := range job.Fills() {
			for _, o := range kit.Filter(t.Chart.Issuers(f.Secret.Namespace, f.Secret.Name), func(o *model.Object) bool { return o.Group == "cert-manager.io" }) {
				verdicts = append(verdicts, verdict{
					rule: CertManagerAssumed, objects: []*model.Object{o, job.Object}, fix: fix,
					why: fmt.Sprintf("%s has cert-manager issue Secret/%s, which %s also makes. Without cert-manager the install fails with \"no matches for kind\"; "+
						"with it, the two compete for the Secret.", o, f.Secret.Name, job),
				}.unless(o.NamespaceDoubt(f.Secret.Namespace)))
			}
		}
		for _, bundle := range kit.Filter(job.Config.CABundles, func(b config.CABundle) bool { return b.Object.Resource != ref.ConfigMap }) {
			// No post-renderer can change the crds folder.
			for _, o := range kit.Filter(t.Chart.Named(job.Resolve(bundle.Ref())), func(o *model.Object) bool {
				return strings.HasPrefix(model.Target{Annotations: o.Annotations}.Publisher(), "cert-manager") && !o.Source.InCRDFolder()
			}) {
				verdicts = append(verdicts, verdict{
					rule: CertManagerAssumed, objects: []*model.Object{o, job.Object}, fix: fix, inferred: true,
					why: fmt.Sprintf("An annotation has cert-manager fill the caBundle of %s, which %s also fills. Where cert-manager runs, the Job refuses to.", o, job),
				})
			}
		}
	}
	return verdicts
}
