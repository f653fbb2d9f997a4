package lint

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/offline/manifest"
)

const otherwise = " If the chart is not yours: slipway inject removes it; under Argo CD, set ignoreDifferences with jqPathExpressions: [%q] and the sync option " +
	"RespectIgnoreDifferences=true; under Flux, remove it with a patch."

// restores reports whether an upgrade, which applies the object, puts the manifest's value back over what a Job or controller wrote.
func (t *timeline) restores(o *object) bool {
	if t.engine != ArgoCD {
		return t.engine == Helm || !fluxLeavesAlone(o)
	}
	return !slices.ContainsFunc([]manifest.Link{{Kind: o.Kind, Name: o.Name}, {Kind: o.Kind}, {Kind: "*", Name: o.Name}, {Kind: "*"}},
		func(l manifest.Link) bool { return t.world.spared[l] })
}

// placeholderCABundle finds bundles that hold no certificate, and so must be filled by someone.
func placeholderCABundle(t *timeline) []verdict {
	var verdicts []verdict
	for _, o := range t.objects {
		for _, bundle := range o.Calls {
			// Server-side apply, which Flux uses, does not claim a null.
			if !bundle.HasPlaceholder() || !t.restores(o) || bundle.Bundle == manifest.Null && t.engine == Flux {
				continue
			}
			v := verdict{
				rule: PlaceholderCABundle, objects: []*object{o},
				why: "The caBundle holds no certificate, so something must fill it. The next sync or upgrade puts the placeholder back, " +
					"or under Helm 4 fails with a conflict, and the API server can no longer call the service.",
				fix: "Delete the caBundle line. Helm 3's next upgrade empties the field one last time, so whatever fills it must run again." + fmt.Sprintf(otherwise, bundle.Path),
			}
			if bundle.Bundle == manifest.Null {
				v = v.unless("It is null, which only client-side apply puts back.")
			}
			verdicts = append(verdicts, v)
		}
	}
	return verdicts
}

var (
	certificateKey  = regexp.MustCompile(`(?i)(\.crt|\.pem|^cert)$`)
	certificateName = regexp.MustCompile(`(^|-)(tls|ca|certs?)($|-)`)
)

// placeholderSecret finds empty values that someone will fill. An empty value
// that nobody fills, such as an unused password, is fine.
func placeholderSecret(t *timeline) []verdict {
	var verdicts []verdict
	for _, o := range filter(t.objects, func(o *object) bool { return o.Secret != nil && t.restores(o) }) {
		v := verdict{rule: PlaceholderSecret, objects: []*object{o}}
		filled, empty := t.world.filledKeys(o), o.Secret.EmptyKeys
		filler := "Slipway fills"
		switch {
		case len(filled) > 0:
			empty = filter(empty, func(key string) bool { return slices.Contains(filled, key) })
		case looksLikeCertificate(o) && t.mayFill(o):
			filler, v.inferred = "Something appears to fill", true
		default:
			continue
		}
		switch {
		case len(empty) > 0:
			v.why = fmt.Sprintf("%s %s, which the manifest gives as empty. The next sync or upgrade empties them again, or under Helm 4 fails with a conflict.",
				filler, strings.Join(empty, ", "))
			v.fix = "Take the Secret out of the manifests, if whatever fills it can create it, as Slipway can. " + keepFirst +
				" Deleting only those keys needs the type Opaque, which a live Secret cannot change to, and has Helm 3 wipe them one last time."
		case o.Secret.Data == manifest.Null && t.engine != Flux:
			v.why = filler + " the Secret, whose data is null. Helm 3 and Argo CD's client-side apply then wipe it on the next upgrade or sync."
			v.fix = "Delete the data line."
		case o.Secret.Data == manifest.Empty && t.engine == ArgoCD:
			v.why = filler + " the Secret, whose data is {}. Under client-side apply the application then stays OutOfSync."
			v.fix, v.inferred = "Delete the data line.", true
		default:
			continue
		}
		v.fix += fmt.Sprintf(otherwise, ".data")
		verdicts = append(verdicts, v)
	}
	return verdicts
}

func (w *world) filledKeys(secret *object) []string {
	var keys []string
	for _, job := range w.fillers.Get(secret.Name, secret.Namespace) {
		for _, f := range filter(job.slipway.fills(), func(f filling) bool { return secret.named(f.secret) }) {
			keys = append(keys, f.keys...)
		}
	}
	return keys
}

func looksLikeCertificate(o *object) bool {
	if len(o.Secret.EmptyKeys) > 0 {
		return o.Secret.FilledKeys == 0 && slices.ContainsFunc(o.Secret.EmptyKeys, certificateKey.MatchString)
	}
	return o.Secret.FilledKeys == 0 && certificateName.MatchString(o.Name)
}

// mayFill reports whether the input has a use for a certificate that is made in the cluster.
// Otherwise the Secret is likely one that the chart's user left blank, as for an Ingress.
func (t *timeline) mayFill(secret *object) bool {
	w := t.world
	return len(w.Issuers(secret.Namespace, secret.Name))+len(w.writers.Get(secret.Name, secret.Namespace))+
		len(w.Users(manifest.Need{Kind: "Secret", Name: secret.Name}, secret.Namespace))+
		len(t.release.OfResource("admissionregistration.k8s.io", "validatingwebhookconfigurations", ""))+
		len(t.release.OfResource("admissionregistration.k8s.io", "mutatingwebhookconfigurations", "")) > 0
}
