package certs

import (
	"bytes"
	"cmp"
	"crypto"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"math/big"
	"time"
)

// serialPrefix starts every serial number that Slipway makes. It tells Slipway's
// certificates from other people's even when a Secret has lost its annotations.
const serialPrefix = "SLIP"

const mostBackdating = time.Hour

func madeHere(cert *x509.Certificate) bool {
	return bytes.HasPrefix(cert.SerialNumber.Bytes(), []byte(serialPrefix))
}

// tagOf ends the serial number of a CA, and says which Secret it was made for.
func tagOf(id string) []byte {
	sum := sha256.Sum256([]byte(id))
	return sum[:6]
}

func madeFor(ca *x509.Certificate, id string) bool {
	return id != "" && madeHere(ca) && bytes.HasSuffix(ca.SerialNumber.Bytes(), tagOf(id))
}

// keyPair is a certificate with its key.
type keyPair struct {
	cert   *x509.Certificate
	key    crypto.Signer
	keyPEM []byte
}

func newCA(spec CASpec, now time.Time) (keyPair, error) {
	template := newTemplate(spec.Validity, now)
	if serial, tag := template.SerialNumber.Bytes(), tagOf(spec.ID); spec.ID != "" {
		template.SerialNumber.SetBytes(append(serial[:len(serial)-len(tag)], tag...))
	}
	// Some clients pick a CA by subject, so two in one bundle must differ in it.
	template.Subject.CommonName = fmt.Sprintf("%.40s CA %x", spec.Name, template.SerialNumber.Bytes()[len(serialPrefix):][:6])
	template.IsCA, template.MaxPathLenZero = true, true
	template.KeyUsage = x509.KeyUsageCertSign | x509.KeyUsageCRLSign | x509.KeyUsageDigitalSignature
	return sign(template, spec.algorithm(), "", nil)
}

func newLeaf(spec LeafSpec, usual Algorithm, signer keyPair, now time.Time) (keyPair, error) {
	algorithm := cmp.Or(spec.Algorithm, usual)
	template := newTemplate(spec.Validity, now)
	if template.NotAfter.After(signer.cert.NotAfter) {
		template.NotAfter = signer.cert.NotAfter
	}
	template.Subject = pkix.Name{CommonName: spec.commonName(), Organization: spec.Organizations}
	template.DNSNames = spec.DNSNames
	for _, address := range spec.IPAddresses {
		template.IPAddresses = append(template.IPAddresses, address.AsSlice())
	}
	template.ExtKeyUsage = spec.extendedUsages()
	template.KeyUsage = x509.KeyUsageDigitalSignature
	if algorithm.isRSA() {
		template.KeyUsage |= x509.KeyUsageKeyEncipherment
	}
	return sign(template, algorithm, spec.Encoding, &signer)
}

func (s LeafSpec) commonName() string {
	if s.CommonName != "" {
		return s.CommonName
	}
	return fmt.Sprintf("%.64s", s.Name) // the most that X.509 allows
}

// extendedUsages are those that the certificate lists.
func (s LeafSpec) extendedUsages() []x509.ExtKeyUsage {
	if s.Unrestricted {
		return nil
	}
	return s.usages()
}

func (s LeafSpec) usages() []x509.ExtKeyUsage {
	var usages []x509.ExtKeyUsage
	if s.Server {
		usages = append(usages, x509.ExtKeyUsageServerAuth)
	}
	if s.Client {
		usages = append(usages, x509.ExtKeyUsageClientAuth)
	}
	return usages
}

func newTemplate(validity time.Duration, now time.Time) *x509.Certificate {
	serial := make([]byte, 20)
	_, _ = rand.Read(serial) // documented never to fail
	copy(serial, serialPrefix)
	return &x509.Certificate{
		SerialNumber: new(big.Int).SetBytes(serial),
		// Backdated for nodes whose clock is behind, but not so far that it is born due.
		NotBefore:             now.Add(-min(mostBackdating, validity/4)),
		NotAfter:              now.Add(validity),
		BasicConstraintsValid: true,
	}
}

// sign makes a key and its certificate, which is self-signed if there is no signer.
func sign(template *x509.Certificate, algorithm Algorithm, encoding Encoding, signer *keyPair) (keyPair, error) {
	key, keyPEM, err := newKey(algorithm, encoding)
	if err != nil {
		return keyPair{}, err
	}
	public, err := x509.MarshalPKIXPublicKey(key.Public())
	if err != nil {
		return keyPair{}, err
	}
	id := sha256.Sum256(public)
	template.SubjectKeyId = id[:20]
	if signer == nil {
		signer = &keyPair{cert: template, key: key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, signer.cert, key.Public(), signer.key)
	if err != nil {
		return keyPair{}, err
	}
	cert, err := x509.ParseCertificate(der)
	return keyPair{cert, key, keyPEM}, err
}
