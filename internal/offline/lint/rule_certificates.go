package lint

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/offline/guess"
	"github.com/slipway-k8s/slipway/internal/offline/manifest"
	"github.com/slipway-k8s/slipway/internal/ref"
)

// certificateFromTemplate finds certificates for use inside the cluster that a chart rendered along with their keys.
func certificateFromTemplate(t *timeline) []verdict {
	var verdicts []verdict
	add := func(secret *object, others ...*object) {
		v := verdict{
			rule: CertificateFromTemplate, objects: append([]*object{secret}, others...), inferred: true,
			why: "A template appears to generate this certificate, so each render holds a new one with a new CA, and nothing restarts the pods that serve the old one. " +
				"Helm's lookup would keep it, but finds nothing under Argo CD, where the application is also never in sync.",
			fix: "Have it issued in the cluster: slipway inject removes the generated keys and bundles, and adds a Job that does so. " +
				"On an installed release, docs/switching.md says how to keep the keys. " +
				"If you supplied the certificate yourself, silence this rule.",
		}
		verdicts = append(verdicts, v)
	}
	served := memo[*object, []*object]{}
	for _, o := range filter(t.objects, func(o *object) bool { return o.Source.InTemplates() && t.restores(o) }) {
		if t.world.isInternalKeyPair(o) && !every(t.world.Users(manifest.Need{Kind: "Secret", Name: o.Name}, o.Namespace), restartsOnChange) {
			add(o)
		}
		for _, call := range filter(o.Calls, func(c manifest.Call) bool { return len(c.CABundle) > 0 && c.Bundle == manifest.Filled }) {
			for _, server := range t.world.serversOf(o, guess.Host{Namespace: call.Service.Namespace, Service: call.Service.Name}) {
				for _, secret := range served.get(server, func() []*object { return t.world.renderedKeyPairs(server) }) {
					add(secret, o, server)
				}
			}
		}
	}
	return verdicts
}

// renderedKeyPairs returns the certificates from a chart's templates that a workload goes on serving once they have changed.
func (w *world) renderedKeyPairs(server *object) []*object {
	var secrets []*object
	if server.Pod == nil || restartsOnChange(server) {
		return nil
	}
	for _, used := range server.Pod.Uses {
		if secret := w.holder(server, used); secret != nil && secret.Source.InTemplates() && len(keyPairIn(secret)) > 0 {
			secrets = append(secrets, secret)
		}
	}
	return secrets
}

var keyName = regexp.MustCompile(`(^|\.)key$|key\.pem$`)

// keyPairIn returns the certificates of a Secret that also holds a key.
func keyPairIn(o *object) []*x509.Certificate {
	var certificates []*x509.Certificate
	hasKey := false
	if o.Secret == nil {
		return nil
	}
	for _, key := range slices.Sorted(maps.Keys(o.Data)) {
		hasKey = hasKey || o.Data[key] != "" && keyName.MatchString(key) || strings.Contains(o.Data[key], "PRIVATE KEY-----")
		// A chain starts with its leaf, which a key may precede.
		for block, rest := pem.Decode([]byte(o.Data[key])); block != nil; block, rest = pem.Decode(rest) {
			if certificate, err := x509.ParseCertificate(block.Bytes); err == nil {
				certificates = append(certificates, certificate)
				break
			}
		}
	}
	if !hasKey {
		return nil
	}
	return certificates
}

// isInternalKeyPair reports whether a Secret holds a CA with its key, or a certificate for a Service. People seldom put those in a chart's values.
func (w *world) isInternalKeyPair(o *object) bool {
	isService := func(name string) bool {
		return strings.Contains(name+".", ".svc.") || len(w.Find("", "Service", o.Namespace, strings.TrimSuffix(name, "."+o.Namespace))) > 0
	}
	certificates := keyPairIn(o)
	return every(certificates, func(c *x509.Certificate) bool { return c.IsCA && len(c.DNSNames) == 0 }) ||
		slices.ContainsFunc(certificates, func(c *x509.Certificate) bool {
			return slices.ContainsFunc(append(c.DNSNames, c.Subject.CommonName), isService)
		})
}

var restartAnnotation = regexp.MustCompile(`(?i)(checksum|hash|sha|digest).*(secret|cert|tls|\bca\b|webhook)|(secret|cert|tls).*(checksum|hash)|rollme`)

// restartsOnChange reports whether a workload's pods appear to be replaced along with a Secret.
func restartsOnChange(o *object) bool {
	for key := range o.Annotations {
		if strings.Contains(key, "reloader.stakater.com/") {
			return true
		}
	}
	return !o.IsWorkload() || slices.ContainsFunc(slices.Collect(maps.Keys(o.Pod.Annotations)), restartAnnotation.MatchString)
}

// certManagerAssumed finds what both cert-manager and a Slipway Job are told to look after.
func certManagerAssumed(t *timeline) []verdict {
	const fix = "Turn cert-manager off in the chart's values, or pipe the manifests through slipway inject, which removes what the config replaces. " +
		"On an installed release, docs/switching.md says how to keep the keys."
	var verdicts []verdict
	for _, job := range t.slipwayJobs() {
		for _, f := range job.fills() {
			for _, o := range filter(t.world.Issuers(f.secret.Namespace, f.secret.Name), func(o *object) bool { return o.Group == "cert-manager.io" }) {
				verdicts = append(verdicts, verdict{
					rule: CertManagerAssumed, objects: []*object{o, job.object}, fix: fix,
					why: fmt.Sprintf("%s has cert-manager issue Secret/%s, which %s also makes. Without cert-manager the install fails with \"no matches for kind\"; "+
						"with it, the two compete for the Secret.", o, f.secret.Name, job),
				}.unless(o.namespaceDoubt(f.secret.Namespace)))
			}
		}
		for _, bundle := range filter(job.config.CABundles, func(b config.CABundle) bool { return b.Object.Resource != ref.ConfigMap }) {
			// No post-renderer can change the crds folder.
			for _, o := range filter(t.world.Named(job.resolve(bundle.Ref())), func(o *object) bool { return asksForInjection(o) && !o.Source.InCRDFolder() }) {
				verdicts = append(verdicts, verdict{
					rule: CertManagerAssumed, objects: []*object{o, job.object}, fix: fix, inferred: true,
					why: fmt.Sprintf("An annotation has cert-manager fill the caBundle of %s, which %s also fills. Where cert-manager runs, the Job refuses to.", o, job),
				})
			}
		}
	}
	return verdicts
}

func asksForInjection(o *object) bool {
	return slices.ContainsFunc([]string{"inject-ca-from", "inject-ca-from-secret", "inject-apiserver-ca"}, func(name string) bool {
		source := o.Annotations["cert-manager.io/"+name]
		return source != "" && source != "none"
	})
}
