package certs

import (
	"bytes"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"slices"
)

// SharedBundle is a bundle that others write to as well. It loses only the CAs that Slipway put there for this spec.
type SharedBundle struct {
	// Index says which of State.Bundles.
	Index int
	// Record is the Write.Record of the last write to it.
	Record string
	// WrittenBySlipway says that nobody else has written it since. With no Record, Slipway then put every CA there.
	WrittenBySlipway bool
}

// added reports whether Slipway put the CA in the bundle.
func (b SharedBundle) added(ca *x509.Certificate) bool {
	var listed []string
	_ = json.Unmarshal([]byte(b.Record), &listed) // without it, nothing is removed
	return madeHere(ca) || slices.Contains(listed, fingerprint(ca)) || b.Record == "" && b.WrittenBySlipway
}

func (s State) shared(bundle int) (b SharedBundle, is bool) {
	if i := slices.IndexFunc(s.Shared, func(b SharedBundle) bool { return b.Index == bundle }); i >= 0 {
		return s.Shared[i], true
	}
	return b, false
}

func (s State) shares(bundle int) bool {
	_, is := s.shared(bundle)
	return is
}

// surveyShared tells the spec's own CAs in each shared bundle from those that must stay there.
func (d *decider) surveyShared() {
	known := slices.Concat(d.ca.trust, slices.Concat(d.published...))
	d.staying = map[int][]*x509.Certificate{}
	for _, shared := range d.After.Shared {
		var own []*x509.Certificate
		certs, _ := parseCertificates(slices.Concat(d.After.Bundles[shared.Index]...))
		for _, cert := range certs {
			ours := slices.ContainsFunc(known, cert.Equal) || d.recognises(cert)
			if ours {
				own = append(own, cert)
			}
			if !ours || !shared.added(cert) {
				d.staying[shared.Index] = append(d.staying[shared.Index], cert)
			}
		}
		if len(own) > 0 {
			d.published = append(d.published, own)
		}
	}
}

// recognises reports whether a CA that nothing else of this spec trusts is, or was, its own.
func (d *decider) recognises(ca *x509.Certificate) bool {
	return madeFor(ca, d.spec.CA.ID) || d.ca.tracks(ca) || d.ca.record.Signer == fingerprint(ca) ||
		slices.ContainsFunc(d.leaves, func(l *leaf) bool {
			return slices.ContainsFunc(l.certs, func(cert *x509.Certificate) bool { return cert.CheckSignatureFrom(ca) == nil })
		})
}

// publishShared puts the trusted CAs before what others have in the bundle.
func (d *decider) publishShared(shared SharedBundle) {
	value, staying := slices.Concat(d.After.Bundles[shared.Index]...), d.staying[shared.Index]
	theirs := keepBlocks(value, func(block *pem.Block) bool {
		cert, err := x509.ParseCertificate(block.Bytes)
		return err != nil || !d.ca.trusts(cert) && slices.ContainsFunc(staying, cert.Equal)
	})
	wanted, kept := slices.Concat(encodeCertificates(d.ca.trust), theirs), len(blocks(theirs))
	if holds(value, d.ca.trust) && kept == 0 || kept > 0 && sameBlocks(value, wanted) {
		return
	}
	reason := d.publishBecause(value, staying)
	if kept > 0 {
		reason += "; kept " + count(kept, "CA") + " of others"
	}
	d.write(Write{Bundle: wanted, Record: shared.recordAfter(value, wanted), Index: shared.Index, Reason: reason})
}

// recordAfter lists the CAs that Slipway put in the bundle, though it did not make them. Its format is a promise to users.
func (b SharedBundle) recordAfter(before, after []byte) string {
	was, _ := parseCertificates(before)
	now, _ := parseCertificates(after)
	if now = slices.DeleteFunc(now, madeHere); len(now) == 0 {
		return ""
	}
	added := []string{}
	for _, ca := range now {
		if b.added(ca) || !slices.ContainsFunc(was, ca.Equal) {
			added = append(added, fingerprint(ca))
		}
	}
	encoded, _ := json.Marshal(added) // plain data
	return string(encoded)
}

// keepBlocks returns some of the PEM blocks, each with the comments before it.
func keepBlocks(data []byte, keep func(*pem.Block) bool) (kept []byte) {
	data = bytes.ReplaceAll(data, []byte(bom), nil)
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		text := data[:len(data)-len(rest)]
		if bytes.Count(text, []byte(armour)) > 1 || !bytes.HasSuffix(text, []byte("\n")) {
			text = pem.EncodeToMemory(block) // a damaged block before it would make OpenSSL refuse them all
		}
		if data = rest; keep(block) {
			kept = append(kept, text...)
		}
	}
	return kept
}

// sameBlocks reports whether stored has the wanted blocks, in any order and in a way that any client can read.
func sameBlocks(stored, wanted []byte) bool {
	contents := func(data []byte) (all []string) {
		for _, block := range blocks(data) {
			all = append(all, block.Type+string(block.Bytes))
		}
		return all
	}
	return !bytes.Contains(stored, []byte(bom)) && sameSet(contents(stored), contents(wanted))
}
