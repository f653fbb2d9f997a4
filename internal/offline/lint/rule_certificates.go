package lint

import (
	"cmp"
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
	add := func(fix string, objects ...*model.Object) {
		verdicts = append(verdicts, verdict{
			rule: CertificateFromTemplate, objects: objects, inferred: true,
			why: "A template appears to generate this certificate, so each render holds a new one with a new CA, and nothing restarts " +
				"the pods that serve the old one. Helm's lookup would keep it, but finds nothing under Argo CD, where the application " +
				"is also never in sync.",
			fix: fix + " On an installed release, docs/switching.md says how to keep the keys. " +
				"If you supplied the certificate yourself, silence this rule.",
		})
	}
	const byHand = "Have it issued in the cluster: take it out of the chart, and list it under certificates in a Slipway config."
	ofCA := byHand
	rendered := kit.Filter(t.Objects, func(o *model.Object) bool { return o.Source.InTemplates() && t.Restores(o) })
	served := kit.Memo[*model.Object, []*model.Object]{}
	for _, o := range rendered {
		for _, call := range kit.Filter(o.Calls, func(c manifest.Call) bool { return len(c.CABundle) > 0 && c.Bundle == manifest.Filled }) {
			target := model.Target{Object: o, Annotations: o.Annotations}
			chain := t.Chart.Follow(target, call)
			for _, server := range chain.Servers {
				for _, secret := range served.Get(server, func() []*model.Object { return renderedKeyPairs(t.Chart, server) }) {
					fix := byHand
					if injectReplaces(t, secret, call) && len(target.Publishers()) == 0 {
						fix = "Have it issued in the cluster: slipway inject does that, and names the flag that lets it remove the keys."
						ofCA = fix
					}
					add(fix, secret, o, server)
				}
			}
		}
	}
	for _, o := range rendered {
		users := t.Chart.SecretUsers(ref.Secret.Named(o.Namespace, o.Name))
		switch {
		case !isInternalKeyPair(t.Chart, o) || kit.Every(users, restartsOnChange):
		case len(users) == 0 && o.KeyPair().Cert.IsCA:
			add(ofCA, o)
		default:
			add(byHand, o)
		}
	}
	return verdicts
}

// injectReplaces reports whether inject takes a template's Secret over, so that advice may say so.
func injectReplaces(t *timeline.Timeline, secret *model.Object, call manifest.Call) bool {
	pair := secret.KeyPair()
	onlyKeys := kit.Every(slices.Collect(maps.Keys(secret.Data)), func(key string) bool {
		return slices.Contains([]string{pair.Keys.Cert, pair.Keys.Key, cmp.Or(pair.Keys.CA, "ca.crt"), "ca.key"}, key)
	})
	return pair.IsFromTemplate() && onlyKeys && model.Covers(pair.Cert.DNSNames, call.Host()) && !t.Chart.HasSlipway &&
		t.Release.Owner == nil
}

func asksCertManager(o *model.Object) bool {
	return kit.HasAny(model.Target{Annotations: o.Annotations}.Publishers(), model.InjectFrom, model.InjectFromSecret,
		model.InjectAPIServer)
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
		return strings.Contains(name+".", ".svc.") ||
			len(chart.Find("", "Service", o.Namespace, strings.TrimSuffix(name, "."+o.Namespace))) > 0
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
	const fix = "Turn cert-manager off in the chart's values. " +
		"On an installed release, docs/switching.md says how to keep the keys."
	var verdicts []verdict
	for _, job := range t.SlipwayJobs() {
		for _, f := range job.Fills() {
			for _, o := range kit.Filter(t.Chart.Issuers(f.Secret.Namespace, f.Secret.Name), func(o *model.Object) bool {
				return o.Group == "cert-manager.io"
			}) {
				verdicts = append(verdicts, verdict{
					rule: CertManagerAssumed, objects: []*model.Object{o, job.Object}, fix: fix,
					why: fmt.Sprintf("%s has cert-manager issue Secret/%s, which %s also makes. "+
						"Without cert-manager the install fails with \"no matches for kind\"; "+
						"with it, the two compete for the Secret.", o, f.Secret.Name, job),
				}.unless(o.NamespaceDoubt(f.Secret.Namespace)))
			}
		}
		for _, bundle := range kit.Filter(job.Config.CABundles, func(b config.CABundle) bool {
			return b.Object.Resource != ref.ConfigMap
		}) {
			// No post-renderer can change the crds folder.
			for _, o := range kit.Filter(t.Chart.Named(job.Resolve(bundle.Ref())), func(o *model.Object) bool {
				return asksCertManager(o) && !o.Source.InCRDFolder()
			}) {
				verdicts = append(verdicts, verdict{
					rule: CertManagerAssumed, objects: []*model.Object{o, job.Object}, fix: fix, inferred: true,
					why: fmt.Sprintf("An annotation has cert-manager fill the caBundle of %s, which %s also fills. "+
						"Where cert-manager runs, the Job refuses to.", o, job),
				})
			}
		}
	}
	return verdicts
}
