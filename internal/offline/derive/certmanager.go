package derive

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/slipway-k8s/slipway/internal/offline/manifest"
	"github.com/slipway-k8s/slipway/internal/ref"
	"github.com/slipway-k8s/slipway/internal/yamldoc"
)

const certManager = "cert-manager.io"

// Certificate is one of cert-manager's.
type Certificate struct {
	*manifest.Object
	Secret ref.Ref
	// Issuer is nil if it is not in the manifests. Parent makes the Secret of a CA issuer.
	Issuer *manifest.Object
	Parent *Certificate
	// Signs says that an issuer in the manifests signs with this one.
	Signs bool

	spec       certificateSpec
	selfSigned bool
}

type certificateSpec struct {
	CommonName, LiteralSubject    string
	DNSNames, IPAddresses, Usages []string
	URIs, EmailAddresses          []string
	Subject                       struct{ Organizations []string }
	SecretTemplate                struct{ Labels, Annotations map[string]string }
	PrivateKey                    struct{ Algorithm, Encoding string }
	IssuerRef                     struct{ Group, Kind, Name string }
	IsCA                          bool
	Keystores                     map[string]struct{ Create bool }
	AdditionalOutputFormats       []yaml.Node
}

type issuerSpec struct {
	SelfSigned *struct{}
	CA         struct{ SecretName string }
}

func (r *Release) findCertificates() []*Certificate {
	var all []*Certificate
	var bySecret manifest.Namespaced[string, *Certificate]
	for _, o := range r.OfResource(certManager, "certificates", "") {
		c := &Certificate{Object: o, Secret: ref.Secret.Named(o.Namespace, o.Issues)}
		c.spec = yamldoc.Decode[struct{ Spec certificateSpec }](o.Node).Spec
		all = append(all, c)
		bySecret.Add(o.Issues, o.Namespace, c)
	}
	for _, c := range all {
		from := c.spec.IssuerRef
		issuers := r.Find(cmp.Or(from.Group, certManager), cmp.Or(from.Kind, "Issuer"), c.Namespace, from.Name)
		if len(issuers) == 0 || issuers[0].Group != certManager {
			continue
		}
		spec := yamldoc.Decode[struct{ Spec issuerSpec }](issuers[0].Node).Spec
		c.Issuer, c.selfSigned = issuers[0], spec.SelfSigned != nil
		if parents := bySecret.Get(spec.CA.SecretName, c.Issuer.Namespace); spec.CA.SecretName != "" && len(parents) > 0 {
			c.Parent, parents[0].Signs = parents[0], true
		}
	}
	return all
}

// IsPrivate reports whether the chain ends in a self-signed issuer of the manifests, which nobody else trusts.
func (c *Certificate) IsPrivate() bool {
	const longestChain = 8
	for range longestChain {
		if c.Parent == nil {
			return c.selfSigned
		}
		c = c.Parent
	}
	return false
}

// IssuerName names the issuer, whether or not it is in the manifests.
func (c *Certificate) IssuerName() string {
	return cmp.Or(c.spec.IssuerRef.Kind, "Issuer") + "/" + c.spec.IssuerRef.Name
}

// InjectedFrom returns the Certificate whose CA some annotations ask for, if it is in the manifests.
func (r *Release) InjectedFrom(annotations map[string]string) *Certificate {
	for _, c := range r.Certificates {
		if annotations[InjectFrom] == c.Namespace+"/"+c.Name || annotations[InjectFromSecret] == c.Namespace+"/"+c.Secret.Name {
			return c
		}
	}
	return nil
}

// tlsUsages are those that charts ask for on the certificate of a TLS server or client.
var tlsUsages = []string{
	"server auth", "client auth", "signing", "digital signature", "key encipherment", "key agreement", "data encipherment", "cert sign", "crl sign",
}

// leftOut names the fields of a Certificate that its replacement does without.
func (c *Certificate) leftOut() (fields []string) {
	if template := c.spec.SecretTemplate; len(template.Labels)+len(template.Annotations) > 0 {
		fields = append(fields, "secretTemplate")
	}
	for _, e := range yamldoc.Entries(yamldoc.Get(c.Node, "spec", "subject")) {
		if key := e.Key.Value; key != "organizations" {
			fields = append(fields, "subject."+key)
		}
	}
	return fields
}

// beyondSlipway says why Slipway cannot make the same Secret, if it cannot.
func (r *Release) beyondSlipway(c *Certificate) string {
	spec, keystore := c.spec, false
	for _, store := range spec.Keystores {
		keystore = keystore || store.Create
	}
	usage := slices.IndexFunc(spec.Usages, func(usage string) bool { return !slices.Contains(tlsUsages, usage) })
	switch {
	case !c.IsPrivate():
		return fmt.Sprintf("its issuer, %s, is not a self-signed one in the manifests, nor a CA that is", c.IssuerName())
	case len(spec.URIs)+len(spec.EmailAddresses) > 0 || spec.LiteralSubject != "":
		return "it has uris, emailAddresses or a literalSubject, which Slipway does not issue"
	case keystore || len(spec.AdditionalOutputFormats) > 0:
		return "it has keystores or additionalOutputFormats, which Slipway does not write"
	case spec.IsCA && (!c.selfSigned || len(spec.DNSNames) == 0):
		return "it is a CA for the application to sign with"
	case usage >= 0:
		return "it has the usage " + spec.Usages[usage] + ", and Slipway issues only for TLS"
	case len(spec.DNSNames)+len(spec.IPAddresses) == 0 && spec.CommonName == "":
		return "it has no name"
	case c.Parent != nil && len(r.SecretUsers(c.Parent.Secret)) > 0:
		return fmt.Sprintf("%s mounts the Secret of its CA, whose keys would change", r.SecretUsers(c.Parent.Secret)[0])
	}
	return ""
}

func (d *draft) fromCertManager() {
	for _, c := range d.Certificates {
		reason := d.beyondSlipway(c)
		if reason == "" && c.Parent != nil && d.issuingCA != nil && d.issuingCA != c.Parent {
			reason = fmt.Sprintf("its CA is not %s, and a config has one CA", d.issuingCA)
		}
		switch {
		case c.Signs:
		case reason != "":
			d.leave(c.String(), "it stays with cert-manager: "+reason, "the cluster needs cert-manager for it")
		default:
			d.replaceCertificate(c)
		}
	}
}

func (d *draft) replaceCertificate(c *Certificate) {
	cert := d.certificate(c.Secret, "From %s and %s.", c, c.IssuerName())
	cert.addNames(slices.Concat(c.spec.DNSNames, c.spec.IPAddresses)...)
	cert.CommonName, cert.Organizations = c.spec.CommonName, c.spec.Subject.Organizations
	cert.client = slices.Contains(c.spec.Usages, "client auth") || len(cert.names()) == 0
	cert.clientOnly = cert.client && !slices.Contains(c.spec.Usages, "server auth") || len(cert.names()) == 0
	if fields := c.leftOut(); len(fields) > 0 {
		d.leave(c.String(), "the config leaves out its "+strings.Join(fields, " and "),
			"that is fine unless something reads them; if so, take the Secret out of the config, and keep cert-manager")
	}
	// Slipway writes RSA keys as PKCS#1, and ECDSA keys as PKCS#8.
	if key := c.spec.PrivateKey; strings.EqualFold(key.Algorithm, "RSA") && !strings.EqualFold(key.Encoding, "PKCS8") {
		d.rsaBecause = c.String()
	}
	if c.Parent != nil {
		d.issuingCA = c.Parent
		// A ClusterIssuer's Secret is in cert-manager's own namespace, which may not exist.
		if c.Issuer.Kind == "Issuer" {
			d.adoptCA(c.Parent.Secret, "From "+c.Parent.String()+".")
		}
	}
}
