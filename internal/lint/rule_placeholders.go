package lint

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/lint/manifest"
	"github.com/slipway-k8s/slipway/internal/ref"
)

const otherwise = " If the chart is not yours: under Argo CD, set ignoreDifferences with jqPathExpressions: [%q] and the sync option " +
	"RespectIgnoreDifferences=true; under Helm or Flux, remove it with a post-renderer or a patch."

// restores reports whether the installer puts the manifest's value back over what a Job or controller wrote.
func (in *install) restores(o *object) bool {
	switch in.engine {
	case ArgoCD:
		return !slices.ContainsFunc(in.world.applications, func(a *manifest.Application) bool { return a.Spares(&o.Object) })
	case Helm:
		hooks := helmHooks(o)
		return !o.Source.InCRDFolder() && (len(hooks) == 0 || slices.Contains(hooks, "pre-upgrade") || slices.Contains(hooks, "post-upgrade"))
	default:
		return !fluxLeavesAlone(o)
	}
}

// placeholderCABundle finds bundles that hold no certificate, and so must be filled by someone.
func placeholderCABundle(in *install) []verdict {
	var verdicts []verdict
	for _, o := range in.objects {
		for _, bundle := range o.Bundles {
			// Server-side apply, which Flux uses, does not claim a null.
			if bundle.Shape == manifest.Filled || !in.restores(o) || bundle.Shape == manifest.Null && in.engine == Flux {
				continue
			}
			v := verdict{
				rule: PlaceholderCABundle, objects: []*object{o},
				why: "The caBundle holds no certificate, so something must fill it. The next sync or upgrade puts the placeholder back, " +
					"or under Helm 4 fails with a conflict, and the API server can no longer call the service.",
				fix: "Delete the caBundle line." + fmt.Sprintf(otherwise, bundle.Path),
			}
			if bundle.Shape == manifest.Null {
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
func placeholderSecret(in *install) []verdict {
	var verdicts []verdict
	for _, o := range filter(in.objects, func(o *object) bool { return o.Secret != nil && in.restores(o) }) {
		v := verdict{rule: PlaceholderSecret, objects: []*object{o}}
		filled, empty := in.world.filledKeys(o), o.Secret.EmptyKeys
		filler := "Slipway fills"
		switch {
		case len(filled) > 0:
			empty = filter(empty, func(key string) bool { return slices.Contains(filled, key) })
		case looksLikeCertificate(o) && in.mayFill(o):
			filler, v.inferred = "Something appears to fill", true
		default:
			continue
		}
		switch {
		case len(empty) > 0:
			v.why = fmt.Sprintf("%s %s, which the manifest gives as empty. The next sync or upgrade empties them again, or under Helm 4 fails with a conflict.",
				filler, strings.Join(empty, ", "))
			v.fix = "Delete those keys, and data if nothing is left in it; the Secret's type must then be Opaque."
		case o.Secret.Data == manifest.Null && in.engine != Flux:
			v.why = filler + " the Secret, whose data is null. Helm 3 and Argo CD's client-side apply then wipe it on the next upgrade or sync."
			v.fix = "Delete the data line."
		case o.Secret.Data == manifest.Empty && in.engine == ArgoCD:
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
	for _, job := range w.jobs {
		for _, f := range job.fills() {
			if secret.named(f.secret) {
				keys = append(keys, f.keys...)
			}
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
func (in *install) mayFill(secret *object) bool {
	at := ref.Secret.Named(secret.Namespace, secret.Name)
	return len(in.issuers[secret.Name]) > 0 || len(in.jobsThatSay(secret.Name)) > 0 ||
		slices.ContainsFunc(in.objects, func(o *object) bool { return len(o.Webhooks) > 0 || o.Pod != nil && o.needs(at) })
}
