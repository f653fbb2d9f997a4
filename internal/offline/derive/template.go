package derive

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"maps"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/offline/manifest"
)

// keyPair is a certificate and its key in a Secret of the manifests.
type keyPair struct {
	secret *manifest.Object
	cert   *x509.Certificate
	keys   config.CertificateKeys
}

// readKeyPair prefers a leaf to a CA. Its cert is nil if the Secret holds neither.
func readKeyPair(secret *manifest.Object) keyPair {
	pair := keyPair{secret: secret}
	names := slices.Sorted(maps.Keys(secret.Data))
	// Each certificate is tried with each key, and no TLS Secret has many.
	const mostKeys = 16
	for _, name := range names[:min(len(names), mostKeys)] {
		block, _ := pem.Decode([]byte(secret.Data[name]))
		if block == nil || block.Type != "CERTIFICATE" {
			continue
		}
		cert, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			continue
		}
		if cert.IsCA && pair.keys.CA == "" {
			pair.keys.CA = name
		}
		for _, key := range names[:min(len(names), mostKeys)] {
			if !strings.Contains(secret.Data[key], "PRIVATE KEY") || pair.cert != nil && !pair.cert.IsCA {
				continue
			}
			if _, err := tls.X509KeyPair([]byte(secret.Data[name]), []byte(secret.Data[key])); err == nil {
				pair.cert, pair.keys.Cert, pair.keys.Key = cert, name, key
			}
		}
	}
	return pair
}

// madeByTemplate tells the work of Helm's genSignedCert and genSelfSignedCert from a certificate that
// somebody supplied: subject and issuer are a bare common name, and it is for both servers and clients.
func (p keyPair) madeByTemplate() bool {
	return p.cert != nil && !p.cert.IsCA && looksGenerated(p.cert)
}

func looksGenerated(cert *x509.Certificate) bool {
	return len(cert.Subject.Names) <= 1 && len(cert.Issuer.Names) <= 1 &&
		slices.Equal(cert.ExtKeyUsage, []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth})
}

// HoldsOwnCA reports whether a Secret holds a CA and its key that somebody supplied, and that Helm's genCA did not make.
func HoldsOwnCA(secret *manifest.Object) bool {
	cert := readKeyPair(secret).cert
	return cert != nil && cert.IsCA && !looksGenerated(cert)
}

// fromTemplate takes over all that the leaf's CA signed, since each render has a new CA and they must agree on one.
func (d *draft) fromTemplate(leaf keyPair) {
	var family []keyPair
	for _, secret := range d.OfResource("", "secrets", "") {
		switch pair := readKeyPair(secret); {
		case pair.cert == nil || !bytes.Equal(pair.cert.RawIssuer, leaf.cert.RawIssuer):
		case pair.cert.IsCA && leaf.cert.CheckSignatureFrom(pair.cert) == nil && len(d.SecretUsers(RefOf(secret))) == 0:
			if d.adoptCA(RefOf(secret), "From "+secret.String()+", which a template fills.") {
				d.ca.SecretKeys = config.CAKeys{Cert: pair.keys.Cert, Key: pair.keys.Key}
			}
		case pair.madeByTemplate() && bytes.Equal(pair.cert.AuthorityKeyId, leaf.cert.AuthorityKeyId):
			family = append(family, pair)
		}
	}
	for _, pair := range family {
		cert := d.certificate(RefOf(pair.secret), "From the certificate that a template put in %s.", pair.secret)
		cert.addNames(pair.cert.DNSNames...)
		for _, address := range pair.cert.IPAddresses {
			cert.addNames(address.String())
		}
		cert.SecretKeys, cert.client, cert.clientOnly = pair.keys, len(family) > 1, len(cert.names()) == 0
		if cert.clientOnly || pair.secret != leaf.secret {
			cert.CommonName = pair.cert.Subject.CommonName
		}
		d.switchOff("A template generates the keys in %s, and the caBundles that go with them. inject removes them.", pair.secret)
	}
}
