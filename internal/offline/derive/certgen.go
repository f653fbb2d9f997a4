package derive

import "github.com/slipway-k8s/slipway/internal/config"

func (d *draft) fromCertgen() {
	for _, c := range d.Certgens {
		if len(c.Hosts) == 0 || d.bySecret[c.Secret] != nil {
			continue
		}
		cert := d.certificate(c.Secret, "From the arguments of %s.", c)
		cert.addNames(c.Hosts...)
		cert.SecretKeys = firstKeys(c.Keys, d.keysInUse(c.Secret), config.CertificateKeys{Cert: "cert", Key: "key", CA: "ca"})
		d.switchOff("%s runs kube-webhook-certgen. inject removes its Jobs and their RBAC, except as a Helm 3 post-renderer, "+
			"which sees no hook.", c)
	}
	for _, c := range d.Certgens {
		if c.FailurePolicy != "" {
			d.switchOff("%s sets failurePolicy: %s. inject writes that into the webhooks; without inject, have the chart do so.", c,
				c.FailurePolicy)
		}
	}
}
