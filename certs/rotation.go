package certs

import (
	"crypto/x509"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/internal/problem"
)

// establish leaves a signer that may sign, and trust in every CA that a pod may still need.
func (d *decider) establish() error {
	ca, spec := &d.ca, d.spec.CA
	var reasons []string
	// On first contact, or when the signer was lost or swapped, the record cannot say what is in use.
	stranger := ca.signer.key == nil || ca.record.Signer != fingerprint(ca.signer.cert)
	if stranger {
		// Otherwise a config at generation 2 would replace a CA that the user has just supplied.
		ca.record.Generation = max(ca.record.Generation, spec.Generation)
	}
	adopted := d.adopt(stranger)

	rotate, err := d.rotateBecause()
	switch {
	case err != nil:
		return err
	case rotate != "":
		reasons = append(reasons, rotate)
		if err := d.replaceSigner(); err != nil {
			return err
		}
	case stranger:
		reasons = append(reasons, fmt.Sprintf("adopted the CA %q", ca.signer.cert.Subject))
		d.recordOwnCAs()
	}
	if adopted > 0 {
		reasons = append(reasons, "kept trust in "+count(adopted, "earlier CA"))
	}
	if len(reasons) > 0 {
		delete(ca.record.Others, fingerprint(ca.signer.cert))
		d.writeCA(strings.Join(reasons, "; "))
	}
	return nil
}

// adopt adds the published CAs that may still be in use to the trust, and counts them.
func (d *decider) adopt(all bool) int {
	published := d.published()
	d.link(slices.Concat(d.ca.trust, published))
	adopted := 0
	for _, cert := range published {
		_, recorded := d.ca.record.Others[fingerprint(cert)]
		// Any other CA in a bundle is a stray, and must not spread to the rest.
		needed := slices.ContainsFunc(d.leaves, func(l *leaf) bool {
			return l.reliesOn(cert) && !slices.ContainsFunc(d.ca.trust, l.reliesOn)
		})
		if all || recorded || needed {
			d.ca.trust = append(d.ca.trust, cert)
			d.ca.record.track(cert, false)
			adopted++
		}
	}
	if adopted < len(published) {
		d.link(d.ca.trust)
	}
	return adopted
}

// published lists the unexpired CAs that a bundle or a leaf's Secret trusts and the CA's Secret does not.
func (d *decider) published() []*x509.Certificate {
	values := slices.Concat(d.After.Bundles...)
	for _, l := range d.After.Leaves {
		values = append(values, l.Trust)
	}
	var found []*x509.Certificate
	parsed := map[string]bool{}
	for _, value := range values {
		if parsed[string(value)] {
			continue
		}
		parsed[string(value)] = true
		certs, _ := parseCertificates(value)
		for _, cert := range certs {
			if d.now.Before(cert.NotAfter) && !d.ca.trusts(cert) && !slices.ContainsFunc(found, cert.Equal) {
				found = append(found, cert)
			}
		}
	}
	return found
}

// rotateBecause says why a new signer is needed now, or nothing.
func (d *decider) rotateBecause() (string, error) {
	if d.ca.signer.key == nil {
		return "a new CA", nil
	}
	cert, spec := d.ca.signer.cert, d.spec.CA
	expired, ageing := !d.now.Before(cert.NotAfter), due(cert.NotBefore, cert.NotAfter, d.now)
	const replaceIt = "Slipway does not replace a CA that it did not make: put a new one in the Secret, or delete the Secret to have one issued"
	var reason string
	switch {
	case d.now.Before(cert.NotBefore):
		return "", problem.Refused(spec.Object, "the CA is not valid before %s", date(cert.NotBefore)).
			Fix("check this machine's clock, which says %s", date(d.now))
	case spec.Generation > d.ca.record.Generation:
		reason = fmt.Sprintf("rotated from generation %d to %d", d.ca.record.Generation, spec.Generation)
	case !ageing:
	case madeHere(cert) && expired:
		reason = "rotated: it expired on " + date(cert.NotAfter)
	case madeHere(cert):
		reason = "rotated: less than a third of its lifetime was left"
	case expired:
		return "", problem.Refused(spec.Object, "the CA expired on %s", date(cert.NotAfter)).Fix(replaceIt)
	default:
		d.warn(spec.Object, "the CA and every certificate under it expire on "+date(cert.NotAfter), replaceIt)
	}
	// Pods cannot roll to load new trust without their leaves, and only the old
	// key can sign a leaf that their peers trust today. So repair first.
	if d.mutual() && !expired && slices.ContainsFunc(d.leaves, func(l *leaf) bool { return !l.usable() }) {
		return "", nil
	}
	return reason, nil
}

func (d *decider) replaceSigner() error {
	ca := &d.ca
	signer, err := newCA(d.spec.CA, d.now)
	if err != nil {
		return problem.Failed(d.spec.CA.Object, "issuing a CA: %w", err)
	}
	for _, cert := range ca.trust {
		// With no signer to replace this is adoption, and other tools' leaves stay.
		ca.record.track(cert, ca.signer.key != nil)
	}
	ca.signer, ca.trust = signer, slices.Insert(ca.trust, 0, signer.cert)
	ca.record.Generation = max(ca.record.Generation, d.spec.CA.Generation)
	return nil
}

// recordOwnCAs lists Slipway's earlier CAs again after the record was lost, so that they are still dropped.
func (d *decider) recordOwnCAs() {
	for _, cert := range d.ca.trust[1:] {
		if madeHere(cert) {
			d.ca.record.track(cert, false)
		}
	}
}

// retire starts the clock on each CA that no leaf needs, and drops it once
// minOverlap has passed and no pod can still serve a leaf of it.
func (d *decider) retire() {
	var reason string
	kept, others := d.ca.trust[:1:1], map[string]other{}
	for _, cert := range d.ca.trust[1:] {
		entry, ours := d.ca.record.Others[fingerprint(cert)]
		if !ours {
			kept = append(kept, cert)
			continue
		}
		switch used := slices.ContainsFunc(d.leaves, func(l *leaf) bool { return l.reliesOn(cert) }); {
		case used && !entry.UnusedSince.IsZero():
			entry.UnusedSince, reason = time.Time{}, "an earlier CA is in use again"
		case !used && entry.UnusedSince.IsZero():
			entry.UnusedSince = d.now.UTC().Truncate(time.Second)
			reason = "an earlier CA is unused, and stays trusted until at least " + date(entry.UnusedSince.Add(d.spec.CA.MinOverlap))
		}
		if !entry.UnusedSince.IsZero() && !d.now.Before(entry.UnusedSince.Add(d.spec.CA.MinOverlap)) {
			if d.loaded() && d.After.Verified {
				reason = fmt.Sprintf("dropped the earlier CA %q", cert.Subject)
				if d.mutual() {
					d.warn(d.spec.CA.Object, "pods that read their CAs once trust the dropped one until they restart", "if its key has leaked, restart the workloads now")
				}
				continue
			}
			d.DropHeld, d.dropping = true, append(d.dropping, cert)
		}
		kept, others[fingerprint(cert)] = append(kept, cert), entry
	}
	// An entry whose CA is nowhere to be found is forgotten with the next write.
	if reason != "" {
		d.ca.trust, d.ca.record.Others = kept, others
		d.writeCA(reason)
	}
}
