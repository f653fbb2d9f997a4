package inject

import (
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/offline/derive"
	"github.com/slipway-k8s/slipway/internal/offline/kit"
	"github.com/slipway-k8s/slipway/internal/offline/manifest"
	"github.com/slipway-k8s/slipway/internal/offline/model"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/ref"
	"github.com/slipway-k8s/slipway/internal/yamldoc"
)

// removeKeys takes out of the manifests whatever would overwrite a value that Slipway writes to a Secret.
func (e *editor) removeKeys() {
	var secrets []ref.Ref
	keys := map[ref.Ref][]string{}
	fills := func(secret ref.Ref, names ...string) {
		if secret = e.Resolve(secret); keys[secret] == nil {
			secrets = append(secrets, secret)
		}
		keys[secret] = append(keys[secret], names...)
	}
	for _, secret := range e.config.Secrets {
		fills(secret.Ref(), slices.Collect(maps.Keys(secret.Generate))...)
	}
	// Without the user's own CA, a first install would make another.
	if ca := e.config.CA; ca != nil && !slices.ContainsFunc(e.Named(e.Resolve(ca.Ref())), derive.HoldsOwnCA) {
		fills(ca.Ref(), ca.SecretKeys.Cert, ca.SecretKeys.Key)
	}
	for _, cert := range e.config.Certificates {
		// Pods have no use for a CA's key that a template left beside their own.
		fills(cert.Ref(), cert.SecretKeys.Cert, cert.SecretKeys.Key, cert.SecretKeys.CA, "ca.key")
	}
	for _, secret := range secrets {
		for _, o := range e.Named(secret) {
			e.removeKeysFrom(o, keys[secret])
		}
		if e.issues(secret) {
			e.refuseOtherWriters(secret)
		}
	}
}

// removeKeysFrom removes the whole Secret where it can. An installer erases the keys that leave
// a manifest, and nothing stops that; but it can be told to keep a Secret that leaves.
func (e *editor) removeKeysFrom(secret *model.Object, filled []string) {
	var ours, others []string
	for _, key := range slices.Sorted(maps.Keys(secret.Data)) {
		if slices.Contains(filled, key) {
			ours = append(ours, key)
		} else {
			others = append(others, key)
		}
	}
	isPlaceholder := !slices.ContainsFunc(ours, func(key string) bool { return !slices.Contains(secret.Secret.EmptyKeys, key) })
	isTLS := secret.Secret.Type == corev1.SecretTypeTLS
	switch {
	case len(ours) == 0 && (len(others) > 0 || secret.Secret.Data == manifest.Absent && len(secret.HelmHooks()) == 0):
	case len(others) == 0:
		e.remove(secret, "Slipway fills it")
		switch {
		case !isPlaceholder:
			e.reissued[secret.Ref()] = secret
			e.needsConsent(secret, "it holds "+strings.Join(ours, ", ")+", which the config fills")
		case len(secret.HelmHooks()) > 0:
		case len(ours) > 0 && e.issues(secret.Ref()):
			// Each upgrade writes the empty keys over the certificate anyway.
			e.warn(problem.Invalid(secret.String(),
				"it leaves the manifests, so a live release gets a new certificate unless you first run this").
				Fix("%s", keepCommand(secret)))
		default:
			e.needsConsent(secret, "the config fills it")
		}
	case isPlaceholder && !isTLS:
		e.edit(secret, "removed the placeholders "+strings.Join(ours, ", "), func(root *yaml.Node) bool {
			for _, key := range ours {
				yamldoc.Delete(yamldoc.Get(root, "data"), key)
				yamldoc.Delete(yamldoc.Get(root, "stringData"), key)
			}
			return true
		})
	default:
		e.refuse(problem.Invalid(secret.String(),
			"it holds %s, which the config fills, beside %s; taking those out would erase them from a live release",
			strings.Join(ours, ", "), strings.Join(others, ", ")).
			Fix("check the config's names for the keys; else have the chart leave them out, or take the Secret out of the config"))
	}
}

// refuseOperators keeps Slipway out of a fight with an operator that rotates its own certificate.
func (e *editor) refuseOperators() {
	var targets []ref.Ref
	for _, b := range kit.Filter(e.config.CABundles, func(b config.CABundle) bool { return b.Object.Resource != ref.ConfigMap }) {
		targets = append(targets, b.Ref())
	}
	// What an earlier injection fills has passed this check, or had a maker that was then removed.
	var earlier []config.Certificate
	if parsed, err := config.Parse(configKey, e.earlier.config); err == nil {
		earlier = parsed.Certificates
	}
	for _, cert := range e.config.Certificates {
		secret := e.Resolve(cert.Ref())
		isSettled := e.options.RotationOff || slices.ContainsFunc(earlier, func(c config.Certificate) bool {
			return e.Resolve(c.Ref()) == secret
		})
		if operator, writes := e.Operator(secret, targets...); operator != nil && !isSettled {
			e.refuse(problem.Invalid(operator.String(),
				"it may write %s, and nothing in the manifests fills Secret/%s, so it appears to do that itself",
				writes.In(""), secret.Name).
				Fix("it and Slipway would overwrite each other; if it rotates no certificate, or you have switched that off, " +
					"pass --rotation-off"))
		}
	}
}

func (e *editor) refuseOtherWriters(secret ref.Ref) {
	for _, issuer := range e.Issuers(secret.Namespace, secret.Name) {
		// A CA may well come from a vault. Slipway adopts it.
		if issuer.Kind != "Certificate" && e.Resolve(e.config.CA.Ref()) != secret {
			e.refuse(problem.Invalid(issuer.String(), "it and the config both write Secret/%s", secret.Name).
				Fix("take the Secret out of one of them"))
		}
	}
}
