// Package certs decides what a CA, its certificates and the bundles that trust
// it should hold. It has no client and no clock: state and time are arguments.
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
	// RSA asks for RSA-2048 keys in place of ECDSA P-256, for the leaves too.
	RSA        bool
	Validity   time.Duration
	Generation int
	MinOverlap time.Duration
}

// LeafSpec describes one certificate.
type LeafSpec struct {
	// Object names it in errors. Name is its common name if CommonName is empty.
	Object, Name   string
	CommonName     string
	Organizations  []string
	DNSNames       []string
	IPAddresses    []netip.Addr
	Server, Client bool
	Validity       time.Duration
}

// State is what is stored. All certificates and keys are PEM, and empty if absent.
type State struct {
	CA CAState
	// Leaves follow the order of Spec.Leaves.
	Leaves []LeafState
	// Bundles has one entry for each target that exists, with each caBundle in it.
	Bundles [][][]byte
	// Loaded is the Digest of the state that every pod is known to have loaded, if any.
	Loaded string
	// Verified says that no server was found serving a certificate that is no longer stored.
	Verified bool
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
	s.Leaves, s.Bundles = slices.Clone(s.Leaves), slices.Clone(s.Bundles)
	return s
}

// Decision is the way from one state to the next.
type Decision struct {
	// Writes must be made stage by stage, and abandoned once one fails.
	// Stopping after any of them is safe.
	Writes []Write
	// After is the state once they are made.
	After State
	// Bundle is what every client should trust afterwards.
	Bundle []byte
	// MoveHeld says that leaves wait to move to a new CA, and DropHeld that an old
	// CA waits to be dropped, until every pod has loaded After.
	MoveHeld, DropHeld bool
	Warnings           []Warning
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
	// Index says which of State.Leaves or State.Bundles.
	Index  int
	Reason string
	// Stage counts from 1. The writes of one stage are to different objects, in any order.
	Stage int
}

func (s *State) apply(w Write) {
	switch {
	case w.CA != nil:
		s.CA = *w.CA
	case w.Leaf != nil:
		s.Leaves[w.Index] = *w.Leaf
	default:
		s.Bundles[w.Index] = slices.Repeat([][]byte{w.Bundle}, len(s.Bundles[w.Index]))
	}
}
