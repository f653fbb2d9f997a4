package certs

import (
	"crypto/x509"
	"fmt"
	"slices"
)

// survey reads what the bundles and the leaves' Secrets trust, and tells this spec's CAs from its neighbours'.
func (d *decider) survey() {
	seen := map[string]bool{}
	note := func(value []byte) {
		if !seen[string(value)] {
			seen[string(value)] = true
			if certs, _ := parseCertificates(value); len(certs) > 0 {
				d.published = append(d.published, certs)
			}
		}
	}
	for i, values := range d.After.Bundles {
		for _, value := range values {
			if !d.After.shares(i) {
				note(value)
			}
		}
	}
	for _, l := range d.After.Leaves {
		note(l.Trust)
	}
	d.surveyShared()
}

// unknownCAs lists the unexpired CAs that are published, but not in the CA's Secret.
func (d *decider) unknownCAs() []*x509.Certificate {
	var found []*x509.Certificate
	for _, cert := range slices.Concat(d.published...) {
		if d.now.Before(cert.NotAfter) && !d.ca.trusts(cert) && !slices.ContainsFunc(found, cert.Equal) {
			found = append(found, cert)
		}
	}
	return found
}

// findRepairs looks for bundles that do not trust what may be served now.
func (d *decider) findRepairs() {
	broken := func(value []byte) bool {
		if holds(value, d.ca.trust) {
			return false
		}
		certs, _ := parseCertificates(value)
		return !slices.ContainsFunc(certs, d.ca.trusts) ||
			slices.ContainsFunc(d.leaves, func(l *leaf) bool { return l.usable() && !slices.ContainsFunc(certs, l.reliesOn) })
	}
	for i, values := range d.After.Bundles {
		if at := slices.IndexFunc(values, broken); at >= 0 && len(d.ca.trust) > 0 && !d.After.shares(i) {
			d.Repairs = append(d.Repairs, Write{Bundle: encodeCertificates(d.ca.trust), Index: i, Reason: d.publishBecause(values[at], nil), Stage: 1})
		}
	}
}

// publish puts the trusted CAs in every bundle, and then beside every stored leaf. In that
// order, a dropped CA is known as this spec's own until every shared bundle has lost it.
func (d *decider) publish() {
	d.stage++
	before := len(d.Writes)
	for i, values := range d.After.Bundles {
		if shared, is := d.After.shared(i); is {
			d.publishShared(shared)
		} else if at := slices.IndexFunc(values, func(value []byte) bool { return !holds(value, d.ca.trust) }); at >= 0 {
			d.write(Write{Bundle: encodeCertificates(d.ca.trust), Index: i, Reason: d.publishBecause(values[at], nil)})
		}
	}
	if len(d.Writes) > before {
		d.stage++
	}
	bundle := encodeCertificates(d.ca.trust)
	for i, l := range d.leaves {
		// A broken leaf gets its trust together with its new key pair.
		if state := d.After.Leaves[i]; l.broken == "" && !holds(state.Trust, d.ca.trust) {
			reason := d.publishBecause(state.Trust, nil)
			state.Trust = bundle
			d.write(Write{Leaf: &state, Index: i, Reason: reason})
		}
	}
}

func (d *decider) publishBecause(old []byte, staying []*x509.Certificate) string {
	certs, _ := parseCertificates(old)
	unwanted := func(cert *x509.Certificate) bool {
		return !d.ca.trusts(cert) && !slices.ContainsFunc(staying, cert.Equal)
	}
	switch {
	case len(certs) == 0:
		return "it trusted no CA"
	case !slices.ContainsFunc(certs, d.ca.trust[0].Equal):
		return "it did not trust the signing CA"
	case slices.ContainsFunc(certs, unwanted):
		return "it trusted a CA that is no longer needed"
	}
	return "its CAs differed from those of " + d.spec.CA.Object
}

// warnOfRestored names each CA that is in the CA's Secret, though everything published has moved on from it.
func (d *decider) warnOfRestored() {
	published := slices.Concat(d.published...)
	for i, ca := range d.ca.trust {
		// What a user supplies is meant to be trusted, however old it is.
		signed := i == 0 && (madeHere(ca) || d.ca.record.Signer == fingerprint(ca))
		retired := i > 0 && (madeFor(ca, d.spec.CA.ID) || d.ca.record.Others[fingerprint(ca)].Replaced)
		if (signed || retired) && d.now.Before(ca.NotAfter) && !slices.ContainsFunc(published, ca.Equal) && d.succeeded(i) {
			d.warn(d.spec.CA.Object, fmt.Sprintf("the CA %q had been dropped and is trusted again, as after restoring an older backup", ca.Subject),
				"if its key has leaked, raise ca.generation and set ca.minOverlap: 0s")
		}
	}
}

// succeeded reports whether a signer that came after the i-th trusted CA has been published.
func (d *decider) succeeded(i int) bool {
	// A tie proves nothing: bundles are read first, so they may be from just before this CA was made.
	later := func(cert *x509.Certificate) bool { return cert.NotBefore.After(d.ca.trust[i].NotBefore) }
	return slices.ContainsFunc(d.published, func(bundle []*x509.Certificate) bool {
		signer := bundle[0]
		if at := slices.IndexFunc(d.ca.trust, signer.Equal); at >= 0 {
			return at < i // the Secret lists the newest first
		}
		if madeFor(signer, d.spec.CA.ID) {
			return later(signer)
		}
		return slices.ContainsFunc(d.leaves, func(l *leaf) bool {
			return len(l.certs) > 0 && madeHere(l.certs[0]) && later(l.certs[0]) && l.certs[0].CheckSignatureFrom(signer) == nil
		})
	})
}
