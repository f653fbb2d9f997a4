package derive

import (
	"bytes"

	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/offline/guess"
	"github.com/slipway-k8s/slipway/internal/offline/model"
)

// HoldsOwnCA reports whether a Secret holds a CA and its key that somebody supplied, and that Helm's genCA did not make.
func HoldsOwnCA(secret *model.Object) bool {
	cert := secret.KeyPair().Cert
	return cert != nil && cert.IsCA && !guess.LooksGenerated(cert)
}

// fromTemplate takes over all that the leaf's CA signed, since each render has a new CA and they must agree on one.
func (d *draft) fromTemplate(leaf model.KeyPair) {
	var family []model.KeyPair
	for _, secret := range d.OfResource("", "secrets", "") {
		switch pair := secret.KeyPair(); {
		case pair.Cert == nil || !bytes.Equal(pair.Cert.RawIssuer, leaf.Cert.RawIssuer):
		case pair.Cert.IsCA && leaf.Cert.CheckSignatureFrom(pair.Cert) == nil && len(d.SecretUsers(secret.Ref())) == 0:
			if d.adoptCA(secret.Ref(), "From "+secret.String()+", which a template fills.") {
				d.ca.SecretKeys = config.CAKeys{Cert: pair.Keys.Cert, Key: pair.Keys.Key}
			}
		case pair.IsFromTemplate() && bytes.Equal(pair.Cert.AuthorityKeyId, leaf.Cert.AuthorityKeyId):
			family = append(family, pair)
		}
	}
	for _, pair := range family {
		cert := d.certificate(pair.Secret.Ref(), "From the certificate that a template put in %s.", pair.Secret)
		cert.addNames(pair.Cert.DNSNames...)
		for _, address := range pair.Cert.IPAddresses {
			cert.addNames(address.String())
		}
		cert.SecretKeys = pair.Keys
		// Sprig allows both usages. A webhook's only certificate needs one, and is then rotated with fewer restarts.
		if len(cert.names()) == 0 {
			cert.Usages = []config.Usage{config.Client}
		} else if len(family) > 1 {
			cert.Usages = []config.Usage{config.Server, config.Client}
		}
		if len(cert.names()) == 0 || pair.Secret != leaf.Secret {
			cert.CommonName = pair.Cert.Subject.CommonName
		}
		d.switchOff("A template generates the keys in %s, and the caBundles that go with them. inject removes them.", pair.Secret)
	}
}
