package lint

import (
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/offline/guess"
	"github.com/slipway-k8s/slipway/internal/offline/kit"
	"github.com/slipway-k8s/slipway/internal/offline/manifest"
	"github.com/slipway-k8s/slipway/internal/offline/model"
	"github.com/slipway-k8s/slipway/internal/offline/timeline"
)

const otherwise = " If the chart is not yours: under Argo CD, set ignoreDifferences with jqPathExpressions: [%q] and the sync option " +
	"RespectIgnoreDifferences=true; under Flux, remove it with a patch."

// placeholderCABundle finds bundles that hold no certificate, and so must be filled by someone.
func placeholderCABundle(t *timeline.Timeline) []verdict {
	var verdicts []verdict
	for _, o := range t.Objects {
		for _, bundle := range o.Calls {
			// Server-side apply, which Flux uses, does not claim a null.
			if !bundle.HasPlaceholder() || !t.Restores(o) || bundle.Bundle == manifest.Null && t.Engine == timeline.Flux {
				continue
			}
			v := verdict{
				rule: PlaceholderCABundle, objects: []*model.Object{o},
				why: "The caBundle holds no certificate, so something must fill it. The next sync or upgrade puts the placeholder back, " +
					"or under Helm 4 fails with a conflict, and the API server can no longer call the service.",
				fix: "Delete the caBundle line. Helm 3's next upgrade empties the field one last time, " +
					"so whatever fills it must run again." + fmt.Sprintf(otherwise, bundle.Path),
			}
			if bundle.Bundle == manifest.Null {
				v = v.unless("It is null, which only client-side apply puts back.")
			}
			verdicts = append(verdicts, v)
		}
	}
	return verdicts
}

// placeholderSecret finds empty values that someone will fill. An empty value
// that nobody fills, such as an unused password, is fine.
func placeholderSecret(t *timeline.Timeline) []verdict {
	var verdicts []verdict
	for _, o := range kit.Filter(t.Objects, func(o *model.Object) bool { return o.Secret != nil && t.Restores(o) }) {
		v := verdict{rule: PlaceholderSecret, objects: []*model.Object{o}}
		filled, empty := filledKeys(t.Chart, o), o.Secret.EmptyKeys
		filler := "Slipway fills"
		switch {
		case len(filled) > 0:
			empty = kit.Filter(empty, func(key string) bool { return slices.Contains(filled, key) })
		case looksLikeCertificate(o) && mayFill(t, o):
			filler, v.inferred = "Something appears to fill", true
		default:
			continue
		}
		switch {
		case len(empty) > 0:
			v.why = fmt.Sprintf("%s %s, which the manifest gives as empty. The next sync or upgrade empties them again, "+
				"or under Helm 4 fails with a conflict.",
				filler, strings.Join(empty, ", "))
			v.fix = "Take the Secret out of the manifests, if whatever fills it can create it, as Slipway can. " + keepFirst +
				" Deleting only those keys needs the type Opaque, which a live Secret cannot change to, " +
				"and has Helm 3 wipe them one last time."
		case o.Secret.Data == manifest.Null && t.Engine != timeline.Flux:
			v.why = filler + " the Secret, whose data is null. Helm 3 and Argo CD's client-side apply then wipe it on the next " +
				"upgrade or sync."
			v.fix = "Delete the data line."
		case o.Secret.Data == manifest.Empty && t.Engine == timeline.ArgoCD:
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

func filledKeys(chart *model.Chart, secret *model.Object) []string {
	var keys []string
	for _, job := range chart.Fillers(secret.Name, secret.Namespace) {
		for _, f := range kit.Filter(job.Slipway.Fills(), func(f model.Filling) bool { return secret.Named(f.Secret) }) {
			keys = append(keys, f.Keys...)
		}
	}
	return keys
}

func looksLikeCertificate(o *model.Object) bool {
	if len(o.Secret.EmptyKeys) > 0 {
		return o.Secret.FilledKeys == 0 && slices.ContainsFunc(o.Secret.EmptyKeys, guess.IsCertificateKey)
	}
	return o.Secret.FilledKeys == 0 && guess.IsCertificateName(o.Name)
}

// mayFill reports whether the input has a use for a certificate that is made in the cluster.
// Otherwise the Secret is likely one that the chart's user left blank, as for an Ingress.
func mayFill(t *timeline.Timeline, secret *model.Object) bool {
	chart := t.Chart
	return len(chart.Issuers(secret.Namespace, secret.Name))+len(chart.Writers(secret.Name, secret.Namespace))+
		len(chart.Users(manifest.Need{Kind: "Secret", Name: secret.Name}, secret.Namespace))+
		len(t.Release.OfResource("admissionregistration.k8s.io", "validatingwebhookconfigurations", ""))+
		len(t.Release.OfResource("admissionregistration.k8s.io", "mutatingwebhookconfigurations", "")) > 0
}
