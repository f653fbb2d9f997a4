package model

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"maps"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/offline/guess"
	"github.com/slipway-k8s/slipway/internal/offline/kit"
	"github.com/slipway-k8s/slipway/internal/offline/manifest"
	"github.com/slipway-k8s/slipway/internal/ref"
	"github.com/slipway-k8s/slipway/internal/yamldoc"
)

// KeyPair is a certificate in a Secret of the manifests that also holds a key.
type KeyPair struct {
	Secret *Object
	Cert   *x509.Certificate
	// Keys has no Key if none of the Secret's fits the certificate.
	Keys config.CertificateKeys
}

// KeyPair prefers a leaf to a CA. Its Cert is nil if the object holds neither, or no key.
func (o *Object) KeyPair() KeyPair {
	pair, names := KeyPair{Secret: o}, slices.Sorted(maps.Keys(o.Data))
	// Each certificate is tried with each key, and no TLS Secret has many.
	names = names[:min(len(names), 16)]
	keys := kit.Filter(names, func(name string) bool { return o.Secret != nil && guess.IsPrivateKey(name, o.Data[name]) })
	for _, name := range names {
		cert := firstCertificate(o.Data[name])
		if cert == nil || len(keys) == 0 {
			continue
		}
		if cert.IsCA {
			pair.Keys.CA = cmp.Or(pair.Keys.CA, name)
		}
		if pair.Cert == nil || pair.Cert.IsCA && (!cert.IsCA || pair.Keys.Key == "") {
			pair.Cert, pair.Keys.Cert, pair.Keys.Key = cert, name, ""
			for _, key := range keys {
				if _, err := tls.X509KeyPair([]byte(o.Data[name]), []byte(o.Data[key])); err == nil {
					pair.Keys.Key = key
				}
			}
		}
	}
	return pair
}

// firstCertificate returns the leaf of a chain, which a key may precede.
func firstCertificate(text string) *x509.Certificate {
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		if cert, err := x509.ParseCertificate(block.Bytes); err == nil {
			return cert
		}
	}
	return nil
}

// IsFromTemplate reports whether it is a leaf that Helm appears to have made.
func (p KeyPair) IsFromTemplate() bool {
	return p.Keys.Key != "" && !p.Cert.IsCA && guess.LooksGenerated(p.Cert)
}

// SecretUsers returns the objects whose pods use a Secret.
func (ch *Chart) SecretUsers(secret ref.Ref) []*Object {
	return ch.Users(manifest.Need{Kind: "Secret", Name: secret.Name}, secret.Namespace)
}

// WorkloadsUsing leaves out Jobs and hooks, which are not there to be restarted.
func (ch *Chart) WorkloadsUsing(secret ref.Ref) []*Object {
	return kit.Filter(ch.SecretUsers(secret), func(o *Object) bool {
		return o.IsWorkload() && o.Kind != "ReplicaSet" && len(o.HelmHooks()) == 0
	})
}

// Resolve gives a reference from a config its namespace.
func (ch *Chart) Resolve(at ref.Ref) ref.Ref { return at.In(cmp.Or(at.Namespace, ch.Home)) }

// HoldsCertificate reports whether a Secret has a value that could be one. It takes
// short text, such as "changeme", for a placeholder, as a run does.
func (o *Object) HoldsCertificate() bool {
	const longestPlaceholder = 32
	for _, value := range o.Data {
		if len(value) > longestPlaceholder {
			return true
		}
	}
	return false
}

// Operator returns the workload that fills a certificate's Secret itself, and what it may write. That is any which may write
// the Secret or one of the targets, if nothing in the manifests fills the Secret. It needs no flag of the operator's.
func (ch *Chart) Operator(secret ref.Ref, targets ...ref.Ref) (*Object, ref.Ref) {
	makers := len(ch.Issuers(secret.Namespace, secret.Name)) + len(ch.createdBy.Get(secret.Name, secret.Namespace))
	if makers > 0 || slices.ContainsFunc(ch.Named(secret), (*Object).HoldsCertificate) {
		return nil, ref.Ref{}
	}
	for _, at := range append([]ref.Ref{secret}, targets...) {
		for _, o := range slices.Concat(ch.WorkloadsUsing(secret), ch.Runners) {
			if o.IsWorkload() && ch.MayWrite(o, at) {
				return o, at
			}
		}
	}
	return nil, ref.Ref{}
}

// Naming returns the objects that name something under a key with this word in it, as an Ingress or a custom
// resource names an issuer or a secret. It sees only objects that have their nodes.
func (ch *Chart) Naming(word, namespace, name string) []*Object {
	byName := ch.mentions.Get(word, func() map[string][]*Object {
		found := map[string][]*Object{}
		for _, o := range kit.Filter(ch.Objects, func(o *Object) bool { return o.CRD == nil }) {
			yamldoc.Walk(o.Node, func(key string, value *yaml.Node) {
				if strings.Contains(strings.ToLower(key), word) {
					name := path.Base(cmp.Or(yamldoc.Decode[string](value), yamldoc.Decode[manifest.Link](value).Name))
					found[name] = append(found[name], o)
				}
			})
		}
		return found
	})
	return kit.Filter(byName[name], func(o *Object) bool { return manifest.SameNamespace(o.Namespace, namespace) })
}
