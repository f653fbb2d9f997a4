// Package certs decides what a CA, its certificates and the bundles that trust
// it should hold. It has no client and no clock: state and time are arguments.
//
// Describe what is wanted in a [Spec] and what is stored in a [State], which is empty
// at first. [Decide] returns the writes that bring the two closer. Store them stage by
// stage, read the state again, and repeat until there are none.
//
// Raising [CASpec].Generation rotates the CA: every bundle trusts the new one before a
// certificate moves to it. The old one is dropped only once the caller says, through
// [State].Loaded and [State].Verified, that nothing still serves its certificates.
//
// Several specs may share a CA if their leaves have IDs, or a bundle that is listed in [State].Shared.
package certs

import (
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"net/netip"
	"slices"
	"time"
)

// Spec is what is wanted.
type Spec struct {
	CA     CASpec
	Leaves []LeafSpec
}

// CASpec describes the certificate authority.
type CASpec struct {
	// Object names it in errors. Name goes into a new CA's subject.
	Object, Name string
	// ID, if set, tells its Secret from that of every other CA.
	ID string
	// RSA asks for RSA-2048 keys in place of ECDSA P-256, for the leaves too.
	RSA        bool
	Validity   time.Duration
	Generation int
	MinOverlap time.Duration
	// Supplied says that a CA which Slipway did not make is the user's, whatever State.MadeByTool says.
	Supplied bool
}

// LeafSpec describes one certificate.
type LeafSpec struct {
	// Object names it in errors. Name is its common name if CommonName is empty.
	Object, Name string
	// ID, if set, tells its Secret from that of every other certificate under the CA.
	ID             string
	CommonName     string
	Organizations  []string
	DNSNames       []string
	IPAddresses    []netip.Addr
	Server, Client bool
	Validity       time.Duration
	// Unrestricted asks for no extended key usage. Server and Client still say how it is used.
	Unrestricted bool
	// Algorithm and Encoding, if set, are required of its key, whoever made it.
	Algorithm Algorithm
	Encoding  Encoding
}

// State is what is stored. All certificates and keys are PEM, and empty if absent.
type State struct {
	CA CAState
	// Leaves follow the order of Spec.Leaves. Any that are missing at the end are absent.
	Leaves []LeafState
	// Bundles has one entry for each target that exists, with each caBundle in it.
	Bundles [][][]byte
	// Loaded is the Digest of the state that every pod is known to have loaded, if any.
	Loaded string
	// Verified says that no server was found serving a certificate that is no longer stored.
	Verified bool

	// Annotations are those of the CA's Secret. Specs that share it note there which CAs they need.
	Annotations map[string]string
	// Shared lists the bundles that others may publish to as well.
	Shared []SharedBundle
	// Settled, if set, holds the Leaves, Bundles and Annotations as the caller last left them, in the same order.
	// Those that it has not yet brought in line with the spec are empty.
	Settled *State
	// ClockChecked says that the time is known to be right, so that a CA which is not valid yet was made by a wrong clock.
	ClockChecked bool
	// MadeByTool says that another tool made the stored CA. A root that is taken over from one is rotated in time.
	MadeByTool bool
}

// CAState is the content of the CA's Secret.
type CAState struct {
	// Certs is the signer, then every other CA that is trusted.
	Certs, Key []byte
	// Record is what Slipway remembers about them.
	Record string
}

// LeafState is the content of a certificate's Secret.
type LeafState struct {
	Cert, Key, Trust []byte
}

// Digest changes when a pod must load the Secret again: with the certificate,
// and with the signer that it trusts. Dropping an old CA does not change it.
func (l LeafState) Digest() string {
	hash := sha256.New()
	for _, data := range [][]byte{l.Cert, l.Trust} {
		if certs, _ := parseCertificates(data); len(certs) > 0 {
			hash.Write(certs[0].Raw)
		}
	}
	return hex.EncodeToString(hash.Sum(nil))
}

// DNSNames returns the stored certificate's DNS names, if it can be read.
func (l LeafState) DNSNames() []string {
	if certs, _ := parseCertificates(l.Cert); len(certs) > 0 {
		return certs[0].DNSNames
	}
	return nil
}

// Digest covers every leaf.
func (s State) Digest() string {
	hash := sha256.New()
	for _, leaf := range s.Leaves {
		hash.Write([]byte(leaf.Digest()))
	}
	return hex.EncodeToString(hash.Sum(nil))
}

func (s State) clone() State {
	s.Leaves, s.Bundles, s.Shared = slices.Clone(s.Leaves), slices.Clone(s.Bundles), slices.Clone(s.Shared)
	return s
}

// Decision is the way from one state to the next.
type Decision struct {
	// Writes must be made stage by stage, and abandoned once one fails.
	// Stopping after any of them is safe.
	Writes []Write
	// Repairs give the bundles that have lost it the trust in what is served now. Where a webhook may guard
	// a write, make them first and decide again. Writes repair those bundles too, but only after the CA is stored.
	Repairs []Write
	// After is the state once the Writes are made.
	After State
	// Bundle is what every client should trust afterwards.
	Bundle []byte
	// MoveHeld says that leaves wait to move to a new CA, and DropHeld that an old
	// CA waits to be dropped, until every pod has loaded After.
	MoveHeld, DropHeld bool
	Warnings           []Warning
	// Lapsing is the one among them, if any, that says that the user's CA has under a third of its life left.
	Lapsing *Warning
	// CAEnds and LeafEnds say when the certificates in After stop being valid.
	CAEnds   time.Time
	LeafEnds []time.Time

	// dropping lists the CAs that DropHeld is about.
	dropping []*x509.Certificate
}

// Outdates reports whether the held drop would end the trust in a certificate with these chains.
func (d Decision) Outdates(chains [][]*x509.Certificate) bool {
	return !slices.ContainsFunc(chains, func(chain []*x509.Certificate) bool {
		return !slices.ContainsFunc(d.dropping, anchor(chain).Equal)
	})
}

// Warning is something that a person should know, and what to do about it.
type Warning struct{ Object, Message, Fix string }

// Write changes one object. Exactly one of CA, Leaf and Bundle is set.
type Write struct {
	CA     *CAState
	Leaf   *LeafState
	Bundle []byte
	// Annotations come with CA, and take the place of State.Annotations.
	Annotations map[string]string
	// Keep comes with a CA that replaces one which Slipway did not make. It has more entries for the CA's Secret: that CA and its key.
	Keep map[string][]byte
	// Record comes with a shared Bundle, and takes the place of SharedBundle.Record.
	Record string
	// Index says which of State.Leaves or State.Bundles.
	Index  int
	Reason string
	// Stage counts from 1. The writes of one stage are to different objects, in any order.
	Stage int
}

func (s *State) apply(w Write) {
	switch {
	case w.CA != nil:
		s.CA, s.Annotations = *w.CA, w.Annotations
	case w.Leaf != nil:
		s.Leaves[w.Index] = *w.Leaf
	default:
		s.Bundles[w.Index] = slices.Repeat([][]byte{w.Bundle}, len(s.Bundles[w.Index]))
		for i, shared := range s.Shared {
			if shared.Index == w.Index {
				s.Shared[i] = SharedBundle{Index: w.Index, Record: w.Record, WrittenBySlipway: true}
			}
		}
	}
}
