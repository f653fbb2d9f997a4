package certs

import (
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/slipway-k8s/slipway/internal/problem"
)

// Decide returns the writes that bring the state closer to the spec: the signer,
// then every bundle, then the leaves. Decide again after them, until there are none.
func Decide(spec Spec, state State, now time.Time) (Decision, error) {
	d := &decider{spec: spec, now: now, Decision: Decision{After: state.clone()}}
	for len(d.After.Leaves) < len(spec.Leaves) {
		d.After.Leaves = append(d.After.Leaves, LeafState{})
	}
	if err := d.read(); err != nil {
		return Decision{}, err
	}
	if err := d.checkOvertaken(); err != nil {
		return Decision{}, err
	}
	if err := d.refuseStrangers(); err != nil {
		return Decision{}, err
	}
	d.survey()
	d.warnOfRestored()
	if err := d.establish(); err != nil {
		return Decision{}, err
	}
	d.publish()
	d.claim()
	if err := d.issue(); err != nil {
		return Decision{}, err
	}
	d.retire()
	d.publish()

	d.Bundle, d.CAEnds = encodeCertificates(d.ca.trust), d.ca.signer.cert.NotAfter
	for _, l := range d.leaves {
		d.LeafEnds = append(d.LeafEnds, l.ends())
		d.warnIfShortLived(l)
	}
	return d.Decision, nil
}

// decider works on a copy of the state, so each phase sees the writes before it.
type decider struct {
	Decision
	spec   Spec
	now    time.Time
	ca     authority
	leaves []*leaf
	stage  int

	claims claims
	// released are the fingerprints that leave the spec's claim.
	released []string
	// published has the spec's own part of each bundle as it was found, and staying what each shared one must keep.
	published [][]*x509.Certificate
	staying   map[int][]*x509.Certificate
}

func (d *decider) write(w Write) {
	w.Stage = d.stage
	d.Writes = append(d.Writes, w)
	d.After.apply(w)
}

func (d *decider) writeCA(reason string) {
	d.ca.record.Signer = fingerprint(d.ca.signer.cert)
	state := d.ca.state(d.After.CA)
	d.stage++
	d.write(Write{CA: &state, Annotations: d.renewClaim(), Reason: reason})
}

func (d *decider) warn(object, message, fix string) {
	d.Warnings = append(d.Warnings, Warning{object, message, fix})
}

// warnIfShortLived tells of a kept leaf that needs a run far sooner than the
// configured validity suggests, as cert-manager's do.
func (d *decider) warnIfShortLived(l *leaf) {
	start, end := l.certs[0].NotBefore, l.ends()
	if end.Sub(d.now) < l.spec.Validity/3 && end.Before(d.ca.signer.cert.NotAfter) {
		d.warn(l.spec.Object, "its certificate is kept, and expires on "+date(end),
			"a run after "+date(end.Add(-end.Sub(start)/3))+" renews it, as those of the renew CronJob do; or raise ca.generation to replace it now")
	}
}

// read refuses everything unreadable before anything is written.
func (d *decider) read() error {
	errs := make([]error, 2)
	d.ca, errs[0] = readAuthority(d.spec.CA.Object, d.After.CA)
	d.claims, errs[1] = readClaims(d.spec, d.After.Annotations)
	for i, spec := range d.spec.Leaves {
		l, err := readLeaf(spec, d.After.Leaves[i])
		d.leaves, errs = append(d.leaves, l), append(errs, err)
	}
	return errors.Join(errs...)
}

// link finds each leaf's chains to the given CAs.
func (d *decider) link(cas []*x509.Certificate) {
	roots := pool(cas)
	for _, l := range d.leaves {
		l.chains, _ = l.verify(roots, x509.ExtKeyUsageAny, d.now)
	}
}

// mutual reports whether pods verify each other, and so must load new trust too.
func (d *decider) mutual() bool {
	return slices.ContainsFunc(d.spec.Leaves, func(l LeafSpec) bool { return l.Client })
}

func (d *decider) loaded() bool { return d.After.Loaded != "" && d.After.Loaded == d.After.Digest() }

// inUse reports whether a stored leaf relies on the CA.
func (d *decider) inUse(ca *x509.Certificate) bool {
	return slices.ContainsFunc(d.leaves, func(l *leaf) bool { return l.reliesOn(ca) })
}

// issue replaces the leaves that need it. Under mutual TLS a leaf moves to
// another CA only once every pod trusts that CA.
func (d *decider) issue() error {
	hold := d.mutual() && !d.loaded()
	d.stage++
	roots, bundle, intermediates := pool(d.ca.trust), encodeCertificates(d.ca.trust), d.ca.intermediates()
	for i, old := range d.leaves {
		reason := old.replaceBecause(&d.ca, d.spec.CA.RSA, d.now)
		if reason == "" {
			continue
		}
		if hold && old.usable() && !old.signedBy(d.ca.signer.cert) {
			d.MoveHeld = true
			continue
		}
		pair, err := newLeaf(old.spec, d.spec.CA.algorithm(), d.ca.signer, d.now)
		if err != nil {
			return problem.Failed(old.spec.Object, "issuing a certificate: %w", err)
		}
		l := &leaf{spec: old.spec, encoding: encodingOf(pair.keyPEM), certs: append([]*x509.Certificate{pair.cert}, intermediates...)}
		for _, usage := range l.spec.usages() {
			if l.chains, err = l.verify(roots, usage, d.now); err != nil {
				return problem.Refused(l.spec.Object, "%s cannot vouch for this certificate: %w", d.spec.CA.Object, err).
					Fix("keep its names and usages within the CA's constraints, or use another CA")
			}
		}
		d.leaves[i] = l
		d.write(Write{Leaf: &LeafState{encodeCertificates(l.certs), pair.keyPEM, bundle}, Index: i, Reason: reason})
	}
	return nil
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
