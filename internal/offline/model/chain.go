package model

import (
	"slices"

	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/offline/kit"
	"github.com/slipway-k8s/slipway/internal/offline/manifest"
	"github.com/slipway-k8s/slipway/internal/ref"
)

// Chain is the way from one of the API server's calls to the certificates that may answer it.
type Chain struct {
	// Servers are the workloads behind the call's Service.
	Servers []*Object
	// Served has the Secrets that they use and in which the manifests put a certificate.
	Served []Served
}

// Served is a certificate in a Secret.
type Served struct {
	Secret ref.Ref
	// Maker is a Certificate, a Job of Slipway or certgen, or the Secret's own manifest.
	Maker *Object
	Names []string
}

// Follow returns the chain of a call that a target makes.
func (ch *Chart) Follow(t Target, call manifest.Call) Chain {
	return ch.chains.Get(question{t.Object.Release, "", call.Service.Namespace, call.Service.Name}, func() (chain Chain) {
		chain.Servers = ch.Near(t.Object, func(x *Index) []*Object { return x.Behind(call.Service.Namespace, call.Service.Name) })
		seen := map[manifest.Need]bool{}
		for _, server := range chain.Servers {
			for _, used := range kit.Filter(server.Pod.Uses, func(n manifest.Need) bool { return n.Kind == "Secret" && !seen[n] }) {
				seen[used] = true
				chain.Served = append(chain.Served, ch.certificatesIn(ref.Secret.Named(server.Namespace, used.Name))...)
			}
		}
		return chain
	})
}

// For returns the certificates that have the name of a call's host.
func (c Chain) For(call manifest.Call) []Served {
	return kit.Filter(c.Served, func(s Served) bool { return Covers(s.Names, call.Host()) })
}

func (ch *Chart) certificatesIn(secret ref.Ref) (all []Served) {
	if c := ch.CertificateOf(secret); c != nil {
		all = append(all, Served{secret, c.Object, slices.Concat(c.Certificate.DNSNames, c.Certificate.IPAddresses)})
	}
	for _, c := range ch.createdBy.Get(secret.Name, secret.Namespace) {
		all = append(all, Served{secret, c.Object, c.Hosts})
	}
	for _, o := range ch.Fillers(secret.Name, secret.Namespace) {
		for _, cert := range kit.Filter(o.Slipway.Config.Certificates, func(c config.Certificate) bool { return c.Secret == secret.Name }) {
			all = append(all, Served{secret, o, ServerNames(cert, o.Slipway.Home, o.Slipway.Config.ClusterDomain)})
		}
	}
	for _, o := range ch.Named(secret) {
		if cert := o.KeyPair().Cert; cert != nil {
			all = append(all, Served{secret, o, cert.DNSNames})
		}
	}
	return all
}

// ServerNames returns the DNS names and addresses of a certificate, for a Job in the namespace home.
func ServerNames(c config.Certificate, home, clusterDomain string) []string {
	names := c.Names(home, clusterDomain)
	for _, address := range c.IPAddresses {
		names = append(names, address.String())
	}
	return names
}

// Publishing returns the Slipway Jobs that give a target its caBundle.
func (ch *Chart) Publishing(target ref.Ref) []*SlipwayJob { return ch.publishing[target] }
