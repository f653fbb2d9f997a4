package config

import (
	"net/netip"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway-k8s/slipway/internal/ref"
)

// shortestValidity keeps a certificate from being due again before its run ends.
const shortestValidity = time.Minute

func (c checker) authority() {
	ca := c.cfg.CA
	if ca == nil {
		if len(c.cfg.Certificates)+len(c.cfg.CABundles) > 0 {
			c.in(&c.cfg.CA, "missing, and certificates and caBundles need it").Hint = "add ca: {secret: NAME}"
		}
		return
	}
	c.name(&ca.Secret, validation.IsDNS1123Subdomain)
	c.keys(ca.Ref(), &ca.SecretKeys.Cert, &ca.SecretKeys.Key)
	c.validity(&ca.Validity)
	if ca.Generation < 1 {
		c.in(&ca.Generation, "must be 1 or more")
	}
}

func (c checker) keys(secret ref.Ref, keys ...*string) {
	for _, key := range keys {
		c.name(key, validation.IsConfigMapKey)
		c.claim(key, *key+" in "+secret.String())
	}
}

func (c checker) validity(field *Duration) {
	if field.Duration < shortestValidity {
		c.in(field, "must be at least 1m")
	}
}

func (c checker) certificate(cert *Certificate) {
	c.name(&cert.Secret, validation.IsDNS1123Subdomain)
	if _, repeated := c.claimed[cert.Ref().String()]; !repeated {
		c.keys(cert.Ref(), &cert.SecretKeys.Cert, &cert.SecretKeys.Key)
		// A Secret that holds both the CA and a certificate needs the trusted CAs only once.
		if ca := c.cfg.CA; ca == nil || ca.Ref() != cert.Ref() || ca.SecretKeys.Cert != cert.SecretKeys.CA {
			c.keys(cert.Ref(), &cert.SecretKeys.CA)
		}
	}
	c.claim(&cert.Secret, cert.Ref().String())
	c.validity(&cert.Validity)
	each(cert.Services, func(service *string) { c.name(service, validation.IsDNS1123Label) })
	each(cert.DNSNames, func(name *string) {
		*name = strings.TrimSuffix(strings.ToLower(*name), ".")
		if len(validation.IsDNS1123SubdomainWithUnderscore(strings.TrimPrefix(*name, "*."))) > 0 {
			c.in(name, "%q is not a DNS name", *name).Hint = "put addresses in ipAddresses, and write other scripts as punycode"
		}
	})
	each(cert.IPAddresses, func(address *netip.Addr) {
		if !address.IsValid() {
			c.in(address, "is empty").Hint = "remove it, or write an address"
		}
	})
	if cert.KeyAlgorithm == "Ed25519" && cert.KeyEncoding == "PKCS1" {
		c.in(&cert.KeyEncoding, "an Ed25519 key has no PKCS1 form").Hint = "use PKCS8, or leave it out"
	}
	named := len(cert.Services)+len(cert.DNSNames)+len(cert.IPAddresses) > 0
	path := c.places[cert].path
	switch {
	case len(cert.Usages) == 0:
		c.in(&cert.Usages, "is empty").Hint = "use server, client, both or any"
	case named || c.unread[path+".services"] || c.unread[path+".dnsNames"] || c.unread[path+".ipAddresses"]:
	case slices.Contains(cert.Usages, Server):
		c.in(cert, "a server certificate needs a name").Hint = "add services, dnsNames or ipAddresses"
	case cert.CommonName == "":
		c.in(cert, "a client certificate needs a name").Hint = "add commonName"
	}
}

func bundleKinds() []ref.Resource {
	return []ref.Resource{ref.ValidatingWebhook, ref.MutatingWebhook, ref.CRD, ref.APIService}
}

func (c checker) caBundle(b *CABundle) {
	if !c.target(&b.Target, append(bundleKinds(), ref.ConfigMap)...) {
		return
	}
	c.claim(&b.Object, "target "+b.Ref().String())
	if timeout := c.cfg.Timeout.Duration; timeout > 0 && b.Settle.Duration >= timeout {
		c.in(&b.Settle, "is not shorter than the timeout of %s, so no run could end", timeout).Hint = "shorten it, or raise timeout"
	}
	switch {
	case b.Object.Resource != ref.ConfigMap && b.Key != "":
		c.in(&b.Key, "only a ConfigMap has keys")
	case b.Object.Resource != ref.ConfigMap:
	case b.Key == "":
		b.Key = "ca.crt"
	default:
		c.name(&b.Key, validation.IsConfigMapKey)
	}
}

func (c checker) verifyTarget(t *VerifyTarget) {
	if !c.target(&t.Target, append(bundleKinds(), ref.Service)...) {
		return
	}
	switch isService := t.Object.Resource == ref.Service; {
	case isService && c.cfg.CA == nil:
		c.in(&t.Object, "a Service is verified against Slipway's CA, and there is none").
			Hint = "add ca, or name the webhook configuration that holds its caBundle"
	case t.Port != 0 && !isService:
		c.in(&t.Port, "only a Service takes a port")
	case t.Port < 0 || t.Port > 65535:
		c.in(&t.Port, "must be from 1 to 65535")
	}
}
