package config

import (
	"net/netip"
	"slices"

	"github.com/slipway-k8s/slipway/internal/ref"
)

// CA is the certificate authority.
type CA struct {
	// The only Secret that holds the CA key.
	Secret string `yaml:"secret,required"`
	// The Secret's namespace, if it is not the Job's.
	Namespace string `yaml:"namespace"`
	// The keys inside the Secret.
	SecretKeys CAKeys `yaml:"secretKeys"`
	// The algorithm of new keys, for the CA and for certificates that name none.
	KeyAlgorithm KeyAlgorithm `yaml:"keyAlgorithm" default:"ECDSA-P256"`
	// How long a new CA lasts. It is rotated when a third is left.
	Validity Duration `yaml:"validity" default:"20y"`
	// Raise it to rotate the CA. A lower number does nothing.
	Generation int `yaml:"generation" default:"1"`
	// How long a replaced CA stays trusted after its last certificate was replaced.
	MinOverlap Duration `yaml:"minOverlap" default:"24h"`
	// Whether the CA in the Secret is yours to replace as it ages, even if another tool made it.
	Supplied bool `yaml:"supplied"`
}

// Ref names the CA's Secret.
func (c CA) Ref() ref.Ref { return ref.Secret.Named(c.Namespace, c.Secret) }

// CAKeys are the keys inside the CA's Secret.
type CAKeys struct {
	// Holds the signer first, then any CA that is still trusted.
	Cert string `yaml:"cert" default:"tls.crt"`
	// Holds the signer's private key.
	Key string `yaml:"key" default:"tls.key"`
}

// KeyAlgorithm is the kind of a new key.
type KeyAlgorithm string

// RSA2048 is the algorithm that is not the default.
const RSA2048 KeyAlgorithm = "RSA-2048"

func (KeyAlgorithm) choices() []string { return []string{"ECDSA-P256", "RSA-2048"} }

// Certificate is a TLS Secret signed by the CA.
type Certificate struct {
	// The Secret's name.
	Secret string `yaml:"secret,required"`
	// The namespace of the Secret and its Services, if it is not the Job's.
	Namespace string `yaml:"namespace"`
	// Services to name, each as NAME, NAME.NS, NAME.NS.svc and NAME.NS.svc.CLUSTERDOMAIN.
	Services []string `yaml:"services"`
	// More DNS names. A name may start with a wildcard label.
	DNSNames []string `yaml:"dnsNames"`
	// IP addresses to name.
	IPAddresses []netip.Addr `yaml:"ipAddresses"`
	// What the certificate is for. With any, it has no extended key usage.
	Usages []Usage `yaml:"usages" default:"[server]"`
	// The subject's common name.
	CommonName string `yaml:"commonName"`
	// The subject's organizations.
	Organizations []string `yaml:"organizations"`
	// How long a new certificate lasts. It is renewed when a third is left.
	Validity Duration `yaml:"validity" default:"10y"`
	// The algorithm and size that its key must have. By default, a new key follows ca.keyAlgorithm.
	KeyAlgorithm LeafAlgorithm `yaml:"keyAlgorithm"`
	// The form that its key must have; for ECDSA, PKCS1 means SEC1. By default, a new RSA key is PKCS1 and any other PKCS8.
	KeyEncoding KeyEncoding `yaml:"keyEncoding"`
	// The keys inside the Secret.
	SecretKeys CertificateKeys `yaml:"secretKeys"`
}

// LeafAlgorithm is the kind and size of a certificate's key.
type LeafAlgorithm string

func (LeafAlgorithm) choices() []string {
	return []string{"ECDSA-P256", "ECDSA-P384", "ECDSA-P521", "RSA-2048", "RSA-3072", "RSA-4096", "Ed25519"}
}

// LeafAlgorithms lists those that Slipway makes.
func LeafAlgorithms() (all []LeafAlgorithm) {
	for _, name := range LeafAlgorithm("").choices() {
		all = append(all, LeafAlgorithm(name))
	}
	return all
}

// KeyEncoding is the form in which a key is stored.
type KeyEncoding string

func (KeyEncoding) choices() []string { return []string{"PKCS1", "PKCS8"} }

// Allows reports whether the certificate may be used in that way.
func (c Certificate) Allows(usage Usage) bool {
	return slices.Contains(c.Usages, usage) || slices.Contains(c.Usages, AnyUsage)
}

// Ref names the certificate's Secret.
func (c Certificate) Ref() ref.Ref { return ref.Secret.Named(c.Namespace, c.Secret) }

// Names returns the certificate's DNS names, for a Job in the namespace home.
func (c Certificate) Names(home, clusterDomain string) []string {
	if c.Namespace != "" {
		home = c.Namespace
	}
	names := slices.Clone(c.DNSNames)
	for _, service := range c.Services {
		qualified := service + "." + home
		names = append(names, service, qualified, qualified+".svc", qualified+".svc."+clusterDomain)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// CertificateKeys are the keys inside a certificate's Secret.
type CertificateKeys struct {
	// Holds the certificate, then any intermediate CA.
	Cert string `yaml:"cert" default:"tls.crt"`
	// Holds the private key.
	Key string `yaml:"key" default:"tls.key"`
	// Holds every trusted CA.
	CA string `yaml:"ca" default:"ca.crt"`
}

// Usage is what a certificate may be used for.
type Usage string

// The usages.
const (
	Server   Usage = "server"
	Client   Usage = "client"
	AnyUsage Usage = "any"
)

func (Usage) choices() []string { return []string{"server", "client", "any"} }

// CABundle is a webhook configuration, CustomResourceDefinition, APIService or ConfigMap that gets the CA.
type CABundle struct {
	Target
	// The key of a ConfigMap, which is created if absent. By default, ca.crt.
	Key string `yaml:"key"`
	// How long the bundle must stay right after the last rollout, for a target that an operator rewrites.
	Settle Duration `yaml:"settle"`
}
