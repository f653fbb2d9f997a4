package model

import (
	"cmp"
	"strings"

	"github.com/slipway-k8s/slipway/internal/offline/kit"
	"github.com/slipway-k8s/slipway/internal/ref"
)

const certManager = "cert-manager.io"

// Certificate is one of cert-manager's, with its place in a chain.
type Certificate struct {
	*Object
	Secret ref.Ref
	// IssuedBy is nil if the issuer is not in the manifests. Parent makes the Secret of a CA issuer.
	IssuedBy *Object
	Parent   *Certificate
	// Signs holds the Certificates whose Parent it is.
	Signs []*Certificate
}

func (ch *Chart) findCertificates() {
	ch.certificates = map[*Object]*Certificate{}
	for _, o := range kit.Filter(ch.Objects, func(o *Object) bool { return o.Certificate != nil }) {
		ch.certificates[o] = &Certificate{Object: o, Secret: ref.Secret.Named(o.Namespace, o.Issues)}
		ch.Certificates = append(ch.Certificates, ch.certificates[o])
	}
	for _, c := range ch.Certificates {
		from := c.Certificate.IssuerRef
		issuers := ch.FindNear(c.Object, cmp.Or(from.Group, certManager), cmp.Or(from.Kind, "Issuer"), c.Namespace, from.Name)
		if len(issuers) == 0 || issuers[0].Issuer == nil {
			continue
		}
		c.IssuedBy = issuers[0]
		if c.Parent = ch.CertificateOf(ref.Secret.Named(c.IssuedBy.Namespace, c.IssuedBy.Issuer.CA.SecretName)); c.Parent != nil {
			c.Parent.Signs = append(c.Parent.Signs, c)
		}
	}
}

// CertificateOf returns the Certificate that fills a Secret, if there is one.
func (ch *Chart) CertificateOf(secret ref.Ref) *Certificate {
	return ch.first(ch.Issuers(secret.Namespace, secret.Name))
}

func (ch *Chart) first(objects []*Object) *Certificate {
	if len(objects) == 0 {
		return nil
	}
	return ch.certificates[objects[0]]
}

// InjectedFrom returns the Certificate whose CA some annotations ask for, if it is in the manifests.
func (ch *Chart) InjectedFrom(annotations map[string]string) *Certificate {
	if namespace, name, ok := strings.Cut(annotations[InjectFromSecret], "/"); ok {
		return ch.CertificateOf(ref.Secret.Named(namespace, name))
	}
	namespace, name, _ := strings.Cut(annotations[InjectFrom], "/")
	return ch.first(ch.Find(certManager, "Certificate", namespace, name))
}

// IsSelfSigned reports whether it is signed with its own key.
func (c *Certificate) IsSelfSigned() bool {
	return c.IssuedBy != nil && c.IssuedBy.Issuer.SelfSigned != nil
}

// IsPrivate reports whether the chain ends in a self-signed issuer of the manifests, and passes through no
// ClusterIssuer's CA. Other applications trust such a CA, as they do a public one.
func (c *Certificate) IsPrivate() bool {
	const longestChain = 8
	for range longestChain {
		if c.Parent == nil || c.IssuedBy.ClusterWide {
			return c.IsSelfSigned()
		}
		c = c.Parent
	}
	return false
}

// IssuerName names the issuer, whether or not it is in the manifests.
func (c *Certificate) IssuerName() string {
	return cmp.Or(c.Certificate.IssuerRef.Kind, "Issuer") + "/" + c.Certificate.IssuerRef.Name
}
