package derive

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/lazy"
	"github.com/slipway-k8s/slipway/internal/offline/kit"
	"github.com/slipway-k8s/slipway/internal/offline/model"
)

// These are the fields of a Certificate that its replacement reproduces, and those that no reader of the Secret can tell.
// Any other field that is set, also one that cert-manager adds later, leaves the Certificate where it is.
var (
	reproduced = []string{
		"secretName", "commonName", "dnsNames", "ipAddresses", "usages", "isCA", "subject.organizations",
		"privateKey.algorithm", "privateKey.size", "privateKey.encoding", "issuerRef.group", "issuerRef.kind", "issuerRef.name",
	}
	unseen = []string{
		"duration", "renewBefore", "renewBeforePercentage", "revisionHistoryLimit", "encodeUsagesInRequest", "privateKey.rotationPolicy",
	}
	// tlsUsages make no difference to TLS, beyond the first two.
	tlsUsages = []string{
		"server auth", "client auth", "signing", "digital signature", "key encipherment", "key agreement", "data encipherment",
		"cert sign", "crl sign",
	}
	dnsName = lazy.MustCompile(`^(\*\.)?[\w.-]+$`)
)

// fromCertManager takes over a CA with all of its certificates or with none, since they trust each other.
func (d *draft) fromCertManager() {
	for _, c := range d.Certificates {
		family := []*model.Certificate{c}
		switch {
		case len(c.Signs) > 0:
			family = append(family, c.Signs...)
		case c.Parent != nil:
			continue
		}
		obstacle, reason := d.obstacleAmong(family)
		for _, member := range family {
			own := Obstacle(d.Chart, member)
			switch {
			case obstacle == member || own != "":
				d.leave(member.String(), "it stays with cert-manager: "+cmp.Or(own, reason), "the cluster needs cert-manager for it")
			case obstacle == nil && len(member.Signs) > 0:
				d.issuingCA = member
				d.adoptCA(member.Secret, "From "+member.String()+".")
			case obstacle == nil:
				entry := d.certificate(member.Secret, "From %s and %s.", member, member.IssuerName())
				entry.Certificate = Reproduce(member)
			default:
				d.leave(member.String(), fmt.Sprintf("it stays with cert-manager, as %s of the same CA does", obstacle),
					"the cluster needs cert-manager for it")
			}
		}
	}
}

func (d *draft) obstacleAmong(family []*model.Certificate) (*model.Certificate, string) {
	for _, c := range family {
		if reason := Obstacle(d.Chart, c); reason != "" {
			return c, reason
		}
	}
	if len(family) > 1 && d.issuingCA != nil {
		return family[0], fmt.Sprintf("a config has one CA, which is %s", d.issuingCA)
	}
	return nil, ""
}

// Obstacle says why the readers of a Certificate's Secret could tell Slipway's from it, if they could.
func Obstacle(chart *model.Chart, c *model.Certificate) string {
	spec, isCA := c.Certificate, len(c.Signs) > 0
	for _, field := range spec.Fields {
		// The API server reads no subject, and a CA's is only matched with its certificates' issuer.
		isUnread := strings.HasPrefix(field, "subject.") && (isCA || c.IsSelfSigned())
		if !isUnread && !slices.Contains(reproduced, field) && !slices.Contains(unseen, field) {
			return "it sets " + field + ", which Slipway does not reproduce"
		}
	}
	usage := slices.IndexFunc(spec.Usages, func(usage string) bool { return !slices.Contains(tlsUsages, usage) })
	hasNames := len(spec.DNSNames)+len(spec.IPAddresses) > 0
	switch {
	case !c.IsPrivate():
		return fmt.Sprintf("its issuer, %s, may be one that others trust", c.IssuerName())
	case isCA:
		return sharesCA(chart, c)
	case spec.IsCA && (!c.IsSelfSigned() || !hasNames):
		return "it is a CA for the application to sign with"
	case usage >= 0:
		return "it has the usage " + spec.Usages[usage] + ", and Slipway issues only for TLS"
	case !hasNames && (spec.CommonName == "" || slices.Contains(spec.Usages, "server auth")):
		return "it has no dnsNames or ipAddresses, and is not a client's with a commonName"
	case slices.ContainsFunc(spec.DNSNames, func(name string) bool { return !dnsName.MatchString(name) }):
		return "one of its dnsNames is not a DNS name"
	case !slices.Contains(config.LeafAlgorithms(), Reproduce(c).KeyAlgorithm):
		return "its privateKey is of a kind or size that Slipway does not make"
	case c.IsSelfSigned():
		return mayBePinned(chart, c)
	}
	return ""
}

// sharesCA says what else than its own certificates depends on a CA.
func sharesCA(chart *model.Chart, ca *model.Certificate) string {
	isFamily := func(o *model.Object) bool {
		return o == ca.Object || len(o.Calls) > 0 ||
			slices.ContainsFunc(ca.Signs, func(c *model.Certificate) bool { return o == c.Object || o == c.IssuedBy })
	}
	if !ca.IsSelfSigned() {
		return "it is an intermediate CA, and a config has one CA"
	}
	for _, o := range slices.Concat(chart.SecretUsers(ca.Secret), chart.Naming("secret", ca.Namespace, ca.Secret.Name)) {
		if !isFamily(o) {
			return fmt.Sprintf("%s uses its Secret, whose keys would change", o)
		}
	}
	for _, c := range ca.Signs {
		if c.IssuedBy.ClusterWide {
			return fmt.Sprintf("%s signs with it for every namespace", c.IssuedBy)
		}
		for _, o := range chart.Naming("issuer", c.Namespace, c.IssuedBy.Name) {
			if !isFamily(o) {
				return fmt.Sprintf("%s also asks %s for a certificate", o, c.IssuedBy)
			}
		}
	}
	return ""
}

// mayBePinned says why a peer may trust a self-signed certificate itself, and so not one that a CA has signed.
// The API server does not: Slipway gives it the CA. A webhook's pods may have more of the same issuer, as for metrics.
func mayBePinned(chart *model.Chart, c *model.Certificate) string {
	servers, isInjected, isForWebhook := map[*model.Object]bool{}, false, false
	for _, t := range chart.Targets {
		source := chart.InjectedFrom(t.Annotations)
		isInjected, isForWebhook = isInjected || source == c, isForWebhook || source != nil && source.IssuedBy == c.IssuedBy
		for _, call := range t.Calls {
			chain := chart.Follow(t, call)
			for _, server := range chain.Servers {
				servers[server] = true
			}
			isForWebhook = isForWebhook || slices.ContainsFunc(chain.Served, func(s model.Served) bool { return s.Maker == c.Object })
		}
	}
	for _, user := range chart.SecretUsers(c.Secret) {
		if !servers[user] {
			return fmt.Sprintf("it is self-signed, and %s may pin it", user)
		}
	}
	if !isInjected && (!isForWebhook || slices.Contains(c.Certificate.Usages, "client auth")) {
		return "it is self-signed and not a webhook's, so its peers may pin it"
	}
	return ""
}

// Reproduce returns the entry that gives the Secret what cert-manager would, by the Certificate's fields and by its own defaults.
func Reproduce(c *model.Certificate) config.Certificate {
	spec := c.Certificate
	entry := certificate{Certificate: config.Certificate{
		Secret: c.Secret.Name, Namespace: c.Secret.Namespace, CommonName: spec.CommonName, Organizations: spec.Subject.Organizations,
	}}
	entry.addNames(slices.Concat(spec.DNSNames, spec.IPAddresses)...)
	entry.Usages = kit.Filter([]config.Usage{config.Server, config.Client}, func(usage config.Usage) bool {
		return slices.Contains(spec.Usages, string(usage)+" auth")
	})
	if len(entry.Usages) == 0 {
		entry.Usages = []config.Usage{config.AnyUsage}
	}
	key := spec.PrivateKey
	entry.KeyEncoding = config.KeyEncoding(strings.ToUpper(cmp.Or(key.Encoding, "PKCS1")))
	switch algorithm := strings.ToUpper(cmp.Or(key.Algorithm, "RSA")); algorithm {
	case "ED25519":
		entry.KeyAlgorithm, entry.KeyEncoding = "Ed25519", "PKCS8"
	case "ECDSA":
		entry.KeyAlgorithm = config.LeafAlgorithm("ECDSA-P" + cmp.Or(key.Size, "256"))
	default:
		entry.KeyAlgorithm = config.LeafAlgorithm(algorithm + "-" + cmp.Or(key.Size, "2048"))
	}
	return entry.Certificate
}
