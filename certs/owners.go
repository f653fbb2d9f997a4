package certs

import (
	"bytes"
	"cmp"
	"crypto/x509"
	"errors"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/problem"
)

// origin says where a signer that Slipway did not make came from. It is stored in the record.
type origin string

const (
	fromTool origin = "tool"
	fromUser origin = "user"
)

// signerOrigin takes the caller's evidence only for the first signer: its marks outlast a swap.
func (d *decider) signerOrigin() origin {
	signer, record := d.ca.signer.cert, d.ca.record
	same := record.Signer == fingerprint(signer)
	switch {
	case madeHere(signer):
		return ""
	case same && record.Origin != "":
		return record.Origin
	// Clients may trust the root above an intermediate, which Slipway cannot stand in for.
	case d.After.MadeByTool && (same || record.Signer == "") && bytes.Equal(signer.RawIssuer, signer.RawSubject):
		return fromTool
	}
	return fromUser
}

// renewsSigner reports whether it is for Slipway to replace the signer as it ages.
func (d *decider) renewsSigner() bool {
	return madeHere(d.ca.signer.cert) || d.ca.record.Origin == fromTool && !d.spec.CA.Supplied
}

// keepSigner returns the entries under which a replaced signer stays in its Secret, unless Slipway made it.
func (d *decider) keepSigner() (entries map[string][]byte, note string) {
	old := d.ca.signer
	if old.key == nil || madeHere(old.cert) {
		return nil, ""
	}
	name := "replaced-" + fingerprint(old.cert)[:8]
	return map[string][]byte{name + ".crt": encodeCertificates([]*x509.Certificate{old.cert}), name + ".key": old.keyPEM},
		"; its earlier key is kept in this Secret as " + name + ".key"
}

// refuseStrangers keeps Slipway from overwriting a certificate that has nothing to do with the spec.
func (d *decider) refuseStrangers() error {
	var errs []error
	roots := pool(d.ca.trust)
	for _, l := range d.leaves {
		if l.certs == nil || madeHere(l.certs[0]) || d.spec.wantsNameOf(l.certs[0]) {
			continue
		}
		// One that an earlier run took over may follow a rename.
		if chains, _ := l.verify(roots, x509.ExtKeyUsageAny, d.now); len(chains) > 0 && slices.Contains(d.claims.own.Certificates, l.spec.ID) {
			continue
		}
		names := cmp.Or(strings.Join(namesIn(l.certs[0]), ", "), l.certs[0].Subject.String())
		errs = append(errs, problem.Refused(l.spec.Object, "it holds someone else's certificate, for %.200s, and the config asks for none of its names", names).
			Fix("give the config another Secret; or, if that certificate and its key are not needed, delete this one"))
	}
	return errors.Join(errs...)
}

// wantsNameOf reports whether the certificate is for a name that any leaf is to have.
func (s Spec) wantsNameOf(cert *x509.Certificate) bool {
	has := func(name string) bool {
		return strings.EqualFold(name, cert.Subject.CommonName) || slices.Contains(namesIn(cert), name) || cert.VerifyHostname(name) == nil
	}
	return slices.ContainsFunc(s.Leaves, func(l LeafSpec) bool {
		return slices.ContainsFunc(l.names(), has) || (l.CommonName != "" || len(l.names()) == 0) && has(l.commonName())
	})
}
