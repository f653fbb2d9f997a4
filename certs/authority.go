package certs

import (
	"bytes"
	"crypto/x509"
	"encoding/json"
	"slices"
	"time"

	"github.com/slipway-k8s/slipway/internal/problem"
)

// record is stored as JSON beside the CA. Its format is a promise to users.
type record struct {
	Generation int `json:"generation"`
	// Signer is the fingerprint of the signer that the record was written for.
	Signer string `json:"signer"`
	// Origin is that of a signer which Slipway did not make.
	Origin origin `json:"origin,omitempty"`
	// Others are the CAs that Slipway will drop, by fingerprint. A CA that is
	// trusted but not listed was put there by the user, and stays.
	Others map[string]other `json:"others,omitempty"`
}

type other struct {
	// Replaced CAs lose their leaves. An adopted one keeps them while they are good.
	Replaced bool `json:"replaced,omitempty"`
	// UnusedSince is when it was first seen to have signed no stored leaf.
	UnusedSince time.Time `json:"unusedSince,omitzero"`
}

// track lists the CA among those that Slipway will drop.
func (r *record) track(cert *x509.Certificate, replaced bool) {
	entry := r.Others[fingerprint(cert)]
	entry.Replaced = entry.Replaced || replaced
	r.Others[fingerprint(cert)] = entry
}

// authority is a CA's Secret, read.
type authority struct {
	// signer has a nil key if the Secret has none.
	signer keyPair
	// trust starts with the signer, if there is one.
	trust  []*x509.Certificate
	record record
}

const restoreOrDelete = "restore the Secret from a backup, or delete it to have a new CA issued"

func readAuthority(object string, s CAState) (authority, error) {
	a := authority{}
	if s.Record != "" {
		if err := json.Unmarshal([]byte(s.Record), &a.record); err != nil {
			return a, problem.Refused(object, "its slipway/ca annotation cannot be read: %w", err).
				Fix("remove the annotation; the next run writes it again")
		}
	}
	if a.record.Others == nil {
		a.record.Others = map[string]other{}
	}
	if blank(s.Certs) && blank(s.Key) {
		return a, nil
	}

	var err error
	if a.trust, err = parseCertificates(s.Certs); err != nil {
		return a, problem.Refused(object, "the CA certificate cannot be read: %w", err).Fix("check ca.secretKeys; else " + restoreOrDelete)
	}
	cert := a.trust[0]
	if blank(s.Key) && madeHere(cert) {
		return a, nil // the key is lost, but the trust is not
	}
	key, err := parseKey(s.Key)
	switch {
	case blank(s.Key):
		return a, problem.Refused(object, "it has a CA certificate but no key").
			Fix("check ca.secretKeys; if the key is gone, give ca.secret a new name: the old CA stays trusted while it is needed")
	case err != nil:
		return a, problem.Refused(object, "the CA key cannot be read: %w", err).Fix(restoreOrDelete)
	case !matches(key, cert):
		return a, problem.Refused(object, "the CA key does not match the first certificate").Fix(restoreOrDelete)
	case !cert.IsCA || cert.KeyUsage != 0 && cert.KeyUsage&x509.KeyUsageCertSign == 0:
		return a, problem.Refused(object, "the certificate %q may not sign others", cert.Subject).
			Fix("point ca.secret at a CA, or at a new name to have one issued")
	}
	a.signer = keyPair{cert, key, s.Key}
	return a, nil
}

// state encodes the authority. Certificates that did not change keep their bytes.
func (a *authority) state(before CAState) CAState {
	after := before
	after.Key = a.signer.keyPEM
	if stored, _ := parseCertificates(before.Certs); !slices.EqualFunc(stored, a.trust, (*x509.Certificate).Equal) {
		after.Certs = encodeCertificates(a.trust)
	}
	encoded, _ := json.Marshal(a.record) // plain data
	after.Record = string(encoded)
	return after
}

func (a *authority) trusts(cert *x509.Certificate) bool {
	return slices.ContainsFunc(a.trust, cert.Equal)
}

// tracks reports whether the CA is among those that Slipway will drop.
func (a *authority) tracks(cert *x509.Certificate) bool {
	_, listed := a.record.Others[fingerprint(cert)]
	return listed
}

// intermediates lists the CAs that a server sends after its leaf: from the signer up, without the root.
func (a *authority) intermediates() []*x509.Certificate {
	var chain []*x509.Certificate
	for cert := a.signer.cert; !bytes.Equal(cert.RawIssuer, cert.RawSubject) && !slices.Contains(chain, cert); {
		chain = append(chain, cert)
		i := slices.IndexFunc(a.trust, func(issuer *x509.Certificate) bool { return cert.CheckSignatureFrom(issuer) == nil })
		if i < 0 {
			break
		}
		cert = a.trust[i]
	}
	return chain
}

func pool(certs []*x509.Certificate) *x509.CertPool {
	p := x509.NewCertPool()
	for _, cert := range certs {
		p.AddCert(cert)
	}
	return p
}
