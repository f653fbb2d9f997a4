package derive

import (
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/offline/kit"
	"github.com/slipway-k8s/slipway/internal/offline/model"
	"github.com/slipway-k8s/slipway/internal/yamldoc"
)

// tlsUsages are those that charts ask for on the certificate of a TLS server or client.
var tlsUsages = []string{
	"server auth", "client auth", "signing", "digital signature", "key encipherment", "key agreement", "data encipherment", "cert sign", "crl sign",
}

// leftOut names the fields of a Certificate that its replacement does without.
func leftOut(c *model.Certificate) (fields []string) {
	if slices.ContainsFunc(c.Certificate.Fields, func(f string) bool { return strings.HasPrefix(f, "secretTemplate") }) {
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
func (d *draft) beyondSlipway(c *model.Certificate) string {
	spec := c.Certificate
	usage := slices.IndexFunc(spec.Usages, func(usage string) bool { return !slices.Contains(tlsUsages, usage) })
	switch {
	case !c.IsPrivate():
		return fmt.Sprintf("its issuer, %s, is not a self-signed one in the manifests, nor a CA that is", c.IssuerName())
	case kit.HasAny(spec.Fields, "uris", "emailAddresses", "literalSubject"):
		return "it has uris, emailAddresses or a literalSubject, which Slipway does not issue"
	case kit.HasAny(spec.Fields, "keystores.jks.create", "keystores.pkcs12.create", "additionalOutputFormats"):
		return "it has keystores or additionalOutputFormats, which Slipway does not write"
	case spec.IsCA && (!c.IsSelfSigned() || len(spec.DNSNames) == 0):
		return "it is a CA for the application to sign with"
	case usage >= 0:
		return "it has the usage " + spec.Usages[usage] + ", and Slipway issues only for TLS"
	case len(spec.DNSNames)+len(spec.IPAddresses) == 0 && spec.CommonName == "":
		return "it has no name"
	case c.Parent != nil && len(d.SecretUsers(c.Parent.Secret)) > 0:
		return fmt.Sprintf("%s mounts the Secret of its CA, whose keys would change", d.SecretUsers(c.Parent.Secret)[0])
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
		case len(c.Signs) > 0:
		case reason != "":
			d.leave(c.String(), "it stays with cert-manager: "+reason, "the cluster needs cert-manager for it")
		default:
			d.replaceCertificate(c)
		}
	}
}

func (d *draft) replaceCertificate(c *model.Certificate) {
	cert := d.certificate(c.Secret, "From %s and %s.", c, c.IssuerName())
	cert.addNames(slices.Concat(c.Certificate.DNSNames, c.Certificate.IPAddresses)...)
	cert.CommonName, cert.Organizations = c.Certificate.CommonName, c.Certificate.Subject.Organizations
	cert.client = slices.Contains(c.Certificate.Usages, "client auth") || len(cert.names()) == 0
	cert.clientOnly = cert.client && !slices.Contains(c.Certificate.Usages, "server auth") || len(cert.names()) == 0
	if fields := leftOut(c); len(fields) > 0 {
		d.leave(c.String(), "the config leaves out its "+strings.Join(fields, " and "),
			"that is fine unless something reads them; if so, take the Secret out of the config, and keep cert-manager")
	}
	// Slipway writes RSA keys as PKCS#1, and ECDSA keys as PKCS#8.
	if key := c.Certificate.PrivateKey; strings.EqualFold(key.Algorithm, "RSA") && !strings.EqualFold(key.Encoding, "PKCS8") {
		d.rsaBecause = c.String()
	}
	if c.Parent != nil {
		d.issuingCA = c.Parent
		// A ClusterIssuer's Secret is in cert-manager's own namespace, which may not exist.
		if c.IssuedBy.Kind == "Issuer" {
			d.adoptCA(c.Parent.Secret, "From "+c.Parent.String()+".")
		}
	}
}
