package certs

import (
	"cmp"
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
	var keep map[string][]byte
	// On first contact, or when the signer was lost or swapped, the record cannot say what is in use.
	stranger := ca.signer.key == nil || ca.record.Signer != fingerprint(ca.signer.cert)
	if stranger {
		// Otherwise a config at generation 2 would replace a CA that the user has just supplied.
		ca.record.Generation = max(ca.record.Generation, spec.Generation)
	}
	if ca.signer.key != nil {
		ca.record.Origin = d.signerOrigin()
	}
	adopted := d.adopt(stranger)
	d.findRepairs()

	rotate, err := d.rotateBecause()
	switch {
	case err != nil:
		return err
	case rotate != "":
		var note string
		keep, note = d.keepSigner()
		reasons = append(reasons, rotate+note)
		if err := d.replaceSigner(); err != nil {
			return err
		}
	case stranger:
		reasons = append(reasons, fmt.Sprintf("adopted the CA %q", ca.signer.cert.Subject))
		if d.renewsSigner() && !madeHere(ca.signer.cert) {
			reasons = append(reasons, "another tool made it, so Slipway rotates it in time")
		}
		d.recordOwnCAs()
	}
	if adopted > 0 {
		reasons = append(reasons, "kept trust in "+count(adopted, "earlier CA"))
	}
	if len(reasons) > 0 {
		delete(ca.record.Others, fingerprint(ca.signer.cert))
		d.writeCA(strings.Join(reasons, "; "))
		d.Writes[len(d.Writes)-1].Keep = keep
	}
	return nil
}

// adopt adds the published CAs that may still be in use to the trust, and counts them.
func (d *decider) adopt(all bool) int {
	published := d.unknownCAs()
	d.link(slices.Concat(d.ca.trust, published))
	adopted := 0
	// An earlier release, with another CA, may be about to create an absent leaf.
	inFlight := slices.ContainsFunc(d.leaves, func(l *leaf) bool { return l.certs == nil })
	for _, cert := range published {
		// Any other CA in a bundle is a stray, and must not spread to the rest.
		needed := slices.ContainsFunc(d.leaves, func(l *leaf) bool {
			return l.reliesOn(cert) && !slices.ContainsFunc(d.ca.trust, l.reliesOn)
		})
		if all || d.ca.tracks(cert) || needed || inFlight && madeHere(cert) && !madeFor(cert, d.spec.CA.ID) {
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

// rotateBecause says why a new signer is needed now, or nothing.
func (d *decider) rotateBecause() (string, error) {
	if d.ca.signer.key == nil {
		return "a new CA", nil
	}
	cert, spec := d.ca.signer.cert, d.spec.CA
	expired, ageing := !d.now.Before(cert.NotAfter), due(cert.NotBefore, cert.NotAfter, d.now)
	const replaceIt = "the CA is yours: put a new one in the Secret; or raise ca.generation, and Slipway makes and renews one from then on"
	var reason string
	switch {
	case d.now.Before(cert.NotBefore) && madeHere(cert) && d.After.ClockChecked:
		return "rotated: a fast clock had made it valid only from " + date(cert.NotBefore), nil
	case d.now.Before(cert.NotBefore):
		return "", problem.Refused(spec.Object, "the CA is not valid before %s", date(cert.NotBefore)).
			Fix("check this machine's clock, which says %s", date(d.now))
	case spec.Generation > d.ca.record.Generation:
		reason = fmt.Sprintf("rotated from generation %d to %d", d.ca.record.Generation, spec.Generation)
	case !ageing:
	case d.renewsSigner() && expired:
		reason = "rotated: it expired on " + date(cert.NotAfter)
	case d.renewsSigner():
		reason = "rotated: less than a third of its lifetime was left"
	case expired:
		return "", problem.Refused(spec.Object, "the CA expired on %s", date(cert.NotAfter)).Fix(replaceIt)
	default:
		d.Lapsing = &Warning{spec.Object, "the CA and every certificate under it expire on " + date(cert.NotAfter), replaceIt}
		d.Warnings = append(d.Warnings, *d.Lapsing)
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
	ca.record.Generation, ca.record.Origin = max(ca.record.Generation, d.spec.CA.Generation), ""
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

// retire drops each CA that may go, and stores how far the others have come.
func (d *decider) retire() {
	var reason string
	kept, others := d.ca.trust[:1:1], map[string]other{}
	for _, cert := range d.ca.trust[1:] {
		entry, ours := d.ca.record.Others[fingerprint(cert)]
		if !ours {
			kept = append(kept, cert)
			continue
		}
		entry, dropped, why := d.retireOne(cert, entry)
		if reason = cmp.Or(why, reason); !dropped {
			kept, others[fingerprint(cert)] = append(kept, cert), entry
		}
	}
	// An entry whose CA is nowhere to be found is forgotten with the next write.
	if reason != "" {
		d.ca.trust, d.ca.record.Others = kept, others
		d.writeCA(reason)
	}
}

// retireOne starts the clock on a CA that no leaf and no other spec needs, and drops it once
// minOverlap has passed and no pod can still serve a leaf of it. The reason is empty if nothing changed.
func (d *decider) retireOne(cert *x509.Certificate, entry other) (_ other, dropped bool, reason string) {
	if d.inUse(cert) {
		if !entry.UnusedSince.IsZero() {
			entry.UnusedSince, reason = time.Time{}, "an earlier CA is in use again"
		}
		return entry, false, reason
	}
	d.warnOfHolders(cert)
	free, overlap := len(d.holders(cert)) == 0, d.spec.CA.MinOverlap
	// A time far ahead is a fast clock's, and would keep the CA for that much longer.
	if free && (entry.UnusedSince.IsZero() || d.After.ClockChecked && entry.UnusedSince.After(d.now.Add(mostBackdating))) {
		entry.UnusedSince = d.now.UTC().Truncate(time.Second)
		reason = "an earlier CA is unused, and stays trusted until at least " + date(entry.UnusedSince.Add(overlap))
	}
	drop := free && !d.now.Before(entry.UnusedSince.Add(overlap))
	// Any spec that shares the CA may be the one to drop it, so each says when its own pods are done.
	release := len(d.claims.others) > 0 && d.claims.own.needs(cert)
	switch {
	case !drop && !release:
	case !d.loaded() || !d.After.Verified:
		d.DropHeld, d.dropping = true, append(d.dropping, cert)
	case drop:
		if d.mutual() {
			d.warn(d.spec.CA.Object, "pods that read their CAs once trust the dropped one until they restart", "if its key has leaked, restart the workloads now")
		}
		return entry, true, fmt.Sprintf("dropped the earlier CA %q", cert.Subject)
	default:
		d.released = append(d.released, fingerprint(cert))
		reason = cmp.Or(reason, fmt.Sprintf("noted that this config no longer needs the earlier CA %q", cert.Subject))
	}
	return entry, false, reason
}
