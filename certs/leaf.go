package certs

import (
	"crypto/x509"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/slipway-k8s/slipway/internal/problem"
)

// leaf is a certificate's Secret, read.
type leaf struct {
	spec LeafSpec
	// certs is the leaf, then its intermediates.
	certs []*x509.Certificate
	// chains lead from the leaf to each trusted CA that vouches for it.
	chains [][]*x509.Certificate
	// encoding is that of its key.
	encoding Encoding
	// broken says why the key pair cannot be served, whoever trusts it.
	broken string
}

func readLeaf(spec LeafSpec, s LeafState) (*leaf, error) {
	const hint = "check secretKeys; else restore the Secret from a backup, or delete it to have a new certificate issued"
	l := &leaf{spec: spec, encoding: encodingOf(s.Key)}
	var err error
	if !placeholder(s.Cert) {
		if l.certs, err = parseCertificates(s.Cert); err != nil {
			return nil, problem.Refused(spec.Object, "the certificate cannot be read: %w", err).Fix(hint)
		}
	}
	key, err := parseKey(s.Key)
	switch {
	case err != nil && !placeholder(s.Key):
		return nil, problem.Refused(spec.Object, "the key cannot be read: %w", err).Fix(hint)
	case l.certs == nil:
		l.broken = "it held no certificate"
	case key == nil:
		l.broken = "it held no key"
	case matches(key, l.certs[0]):
	case madeHere(l.certs[0]):
		l.broken = "its key did not match"
	default:
		return nil, problem.Refused(spec.Object, "the key does not match the certificate").Fix(hint)
	}
	return l, nil
}

// verify matches the leaf to its CAs by signature, because subjects repeat.
func (l *leaf) verify(roots *x509.CertPool, usage x509.ExtKeyUsage, now time.Time) ([][]*x509.Certificate, error) {
	if l.certs == nil {
		return nil, nil
	}
	return l.certs[0].Verify(x509.VerifyOptions{
		Roots: roots, Intermediates: pool(l.certs[1:]), KeyUsages: []x509.ExtKeyUsage{usage}, CurrentTime: now,
	})
}

// usable reports whether a pod could serve the leaf and be trusted.
func (l *leaf) usable() bool { return l.broken == "" && len(l.chains) > 0 }

func (l *leaf) signedBy(ca *x509.Certificate) bool {
	return slices.ContainsFunc(l.chains, func(chain []*x509.Certificate) bool { return len(chain) > 1 && chain[1].Equal(ca) })
}

func (l *leaf) reliesOn(ca *x509.Certificate) bool {
	return slices.ContainsFunc(l.chains, func(chain []*x509.Certificate) bool { return anchor(chain).Equal(ca) })
}

func anchor(chain []*x509.Certificate) *x509.Certificate { return chain[len(chain)-1] }

// ends is when the leaf stops being trusted: another tool's can outlive its CA.
func (l *leaf) ends() time.Time {
	var latest time.Time
	for _, chain := range l.chains {
		first := slices.MinFunc(chain, func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) })
		if first.NotAfter.After(latest) {
			latest = first.NotAfter
		}
	}
	return latest
}

// replaceBecause says why the leaf must be issued again, or nothing if it is kept.
func (l *leaf) replaceBecause(ca *authority, useRSA bool, now time.Time) string {
	if l.broken != "" {
		return l.broken
	}
	cert := l.certs[0]
	replaced := func(chain []*x509.Certificate) bool { return ca.record.Others[fingerprint(anchor(chain))].Replaced }
	switch {
	case now.After(cert.NotAfter):
		return "it expired on " + date(cert.NotAfter)
	case now.Before(cert.NotBefore):
		return "it was not valid before " + date(cert.NotBefore)
	case len(l.chains) == 0:
		return "no trusted CA vouched for it"
	case !l.signedBy(ca.signer.cert) && (madeHere(cert) || slices.ContainsFunc(l.chains, replaced)):
		return "its CA was replaced"
	case l.misfit(useRSA) != "":
		return l.misfit(useRSA)
	// A leaf is capped at its CA's end, so renewing under one that ends no later gains nothing.
	case due(cert.NotBefore, l.ends(), now) && ca.signer.cert.NotAfter.After(l.ends()):
		return "less than a third of its lifetime was left"
	}
	return ""
}

func due(start, end, now time.Time) bool { return end.Sub(now) <= end.Sub(start)/3 }

func date(t time.Time) string { return t.UTC().Format("2006-01-02 15:04 UTC") }

// misfit says how the certificate differs from what is wanted, or nothing.
func (l *leaf) misfit(useRSA bool) string {
	if lack := l.lacks(); lack != "" || !madeHere(l.certs[0]) {
		return lack
	}
	return l.exceeds(useRSA)
}

// lacks names something wanted that the certificate does not have.
func (l *leaf) lacks() string {
	cert := l.certs[0]
	// Longest first: the full name says most about what changed.
	names := l.spec.names()
	slices.SortStableFunc(names, func(a, b string) int { return len(b) - len(a) })
	for _, name := range names {
		if !slices.Contains(namesIn(cert), name) && (madeHere(cert) || cert.VerifyHostname(name) != nil) {
			return name + " was not among its names"
		}
	}
	unrestricted := len(cert.ExtKeyUsage)+len(cert.UnknownExtKeyUsage) == 0 || slices.Contains(cert.ExtKeyUsage, x509.ExtKeyUsageAny)
	switch {
	case l.spec.Algorithm != "" && l.spec.Algorithm != algorithmOf(cert):
		return "its key was " + string(algorithmOf(cert))
	case l.spec.Encoding != "" && l.spec.Encoding != l.encoding && l.spec.Algorithm != Ed25519:
		return "its key was stored as " + string(l.encoding)
	case l.spec.Unrestricted && !unrestricted:
		return "its usages were restricted"
	case l.spec.Server && !unrestricted && !slices.Contains(cert.ExtKeyUsage, x509.ExtKeyUsageServerAuth):
		return "it was not a server certificate"
	case l.spec.Client && !unrestricted && !slices.Contains(cert.ExtKeyUsage, x509.ExtKeyUsageClientAuth):
		return "it was not a client certificate"
	case l.spec.CommonName != "" && l.spec.CommonName != cert.Subject.CommonName:
		return fmt.Sprintf("its common name was %q", cert.Subject.CommonName)
	case len(l.spec.Organizations) > 0 && !sameSet(l.spec.Organizations, cert.Subject.Organization):
		return "its organizations changed"
	}
	return ""
}

// exceeds names something that the certificate has and the config no longer
// asks for. Only Slipway's own certificates are held to that.
func (l *leaf) exceeds(useRSA bool) string {
	cert, wanted := l.certs[0], l.spec.names()
	for _, name := range namesIn(cert) {
		if !slices.Contains(wanted, name) {
			return name + " is no longer wanted"
		}
	}
	switch {
	case !slices.Equal(cert.ExtKeyUsage, l.spec.extendedUsages()):
		return "its usages changed"
	case cert.Subject.CommonName != l.spec.commonName() || !sameSet(l.spec.Organizations, cert.Subject.Organization):
		return "its subject changed"
	case l.spec.Algorithm == "" && useRSA != (cert.PublicKeyAlgorithm == x509.RSA):
		return "the key algorithm changed"
	}
	return ""
}

func (s LeafSpec) names() []string {
	names := slices.Clone(s.DNSNames)
	for _, address := range s.IPAddresses {
		names = append(names, address.Unmap().WithZone("").String())
	}
	return names
}

func namesIn(cert *x509.Certificate) []string {
	spec := LeafSpec{DNSNames: cert.DNSNames}
	for _, ip := range cert.IPAddresses {
		address, _ := netip.AddrFromSlice(ip)
		spec.IPAddresses = append(spec.IPAddresses, address)
	}
	return spec.names()
}

func sameSet(a, b []string) bool {
	return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}
