package certs

import (
	"bytes"
	"crypto/x509"
	"errors"
	"slices"

	"github.com/slipway-k8s/slipway/internal/problem"
)

// ErrOvertaken is in the error of [Decide] if it would have to undo what was written
// for another spec since [State].Settled. Damage by anything else is repaired as ever.
var ErrOvertaken = errors.New("since this run had settled it")

func (d *decider) checkOvertaken() error {
	settled := d.After.Settled
	if settled == nil {
		return nil
	}
	for i, was := range settled.Leaves {
		if why := d.reissuedBecause(d.leaves[i], was); why != "" {
			return problem.Failed(d.leaves[i].spec.Object, "it was issued for another config %w (%s)", ErrOvertaken, why)
		}
		if ca := d.newSigner(was.Trust, d.After.Leaves[i].Trust); ca != nil {
			return problem.Failed(d.leaves[i].spec.Object, "it has moved to the CA %q %w", ca.Subject, ErrOvertaken)
		}
	}
	for i, was := range settled.Bundles {
		for _, value := range d.After.Bundles[i] {
			if ca := d.newSigner(slices.Concat(was...), value); ca != nil && !d.After.shares(i) {
				return problem.Failed(d.spec.CA.Object, "a bundle has moved to the CA %q %w", ca.Subject, ErrOvertaken)
			}
		}
	}
	was, _ := readClaims(d.spec, settled.Annotations) // they were read once before
	if ids, now := d.spec.leafIDs(), d.claims.own.Certificates; len(now) > 0 && slices.Equal(was.own.Certificates, ids) && !slices.Equal(now, ids) {
		return problem.Failed(d.spec.CA.Object, "it was noted to sign other certificates %w", ErrOvertaken)
	}
	return nil
}

// reissuedBecause says how a leaf that fitted the spec no longer does, if Slipway has issued the present one.
func (d *decider) reissuedBecause(l *leaf, settled LeafState) string {
	if l.broken != "" || !madeHere(l.certs[0]) || l.misfit(d.spec.CA.RSA) == "" {
		return ""
	}
	if before, err := readLeaf(l.spec, settled); err != nil || before.certs == nil || before.misfit(d.spec.CA.RSA) != "" {
		return ""
	}
	return l.misfit(d.spec.CA.RSA)
}

// newSigner returns the CA that a settled bundle now starts with, if Slipway made it for another Secret.
func (d *decider) newSigner(settled, stored []byte) *x509.Certificate {
	if len(settled) == 0 || bytes.Equal(settled, stored) {
		return nil
	}
	before, _ := parseCertificates(settled)
	now, _ := parseCertificates(stored)
	if len(now) == 0 || !madeHere(now[0]) || madeFor(now[0], d.spec.CA.ID) || d.ca.trusts(now[0]) || slices.ContainsFunc(before, now[0].Equal) {
		return nil
	}
	return now[0]
}
