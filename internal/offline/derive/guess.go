package derive

import (
	"fmt"
	"slices"

	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/offline/guess"
	"github.com/slipway-k8s/slipway/internal/offline/manifest"
	"github.com/slipway-k8s/slipway/internal/offline/model"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/ref"
)

// serveByGuess is for servers whose certificate the manifests do not show.
func (d *draft) serveByGuess(t model.Target, call manifest.Call, servers []*model.Object) *problem.Problem {
	m, why, gap := d.servingMount(servers, call)
	if gap != nil {
		return gap
	}
	secret, shipped, issuers := d.short(m.secret), d.Named(m.secret), d.Issuers(m.secret.Namespace, m.secret.Name)
	switch operator, writes := d.Operator(m.secret, t.Ref); {
	case d.bySecret[m.secret] != nil && d.Guess:
	case len(issuers) > 0:
		return problem.Invalid("", "%s serves %s, which %s makes", m.workload, secret, issuers[0]).
			Fix("that is fine if it also supplies the caBundle")
	case slices.ContainsFunc(shipped, (*model.Object).HoldsCertificate), len(shipped) == 0 && call.Bundle == manifest.Filled:
		return problem.Invalid("", "%s serves %s, which somebody appears to supply", m.workload, secret).
			Fix("to have Slipway replace it, list it in certificates by hand")
	case operator != nil && !d.RotationOff:
		return problem.Invalid("", "%s fills %s itself: nothing in the manifests does, and it may write %s", operator, secret,
			d.short(writes)).
			Fix("that is fine; if you have switched its rotation off, pass --rotation-off to slipway init, and to inject with that config")
	case !d.Guess:
		return problem.Invalid("", "%s appears to serve %s, and the manifests do not show what fills that", m.workload, secret).
			Fix("if nothing does, check the config that slipway init guesses, and pass it with -f")
	default:
		d.guessAt(m, why)
	}
	if cert := d.bySecret[m.secret]; !model.Covers(cert.names(), call.Host()) {
		cert.addNames(call.Host())
	}
	return nil
}

// servingMount picks the one Secret that the servers most likely present.
func (d *draft) servingMount(servers []*model.Object, call manifest.Call) (best mount, why string, gap *problem.Problem) {
	var surest guess.Evidence
	var rival ref.Ref
	for _, server := range servers {
		for _, m := range mountsOf(server) {
			sure, because := m.Serves(server.Name, call.Service.Name)
			if d.isFor(m.secret, call.Host()) {
				sure = guess.ByContent
			}
			if sure > surest {
				best, why, surest, rival = m, because, sure, ref.Ref{}
			} else if sure == surest && m.secret != best.secret {
				rival = m.secret
			}
		}
	}
	switch {
	case surest == guess.NoEvidence:
		gap = problem.Invalid("", "%s, behind Service/%s, mounts no Secret that looks like its certificate, so it appears to make its own",
			servers[0], call.Service.Name).
			Fix("if the chart can mount a TLS Secret, or use cert-manager, switch that on and render again")
	case rival.Name != "":
		gap = problem.Invalid("", "%s may serve either %s or %s", best.workload, d.short(best.secret), d.short(rival)).
			Fix("list the right one in certificates by hand")
	}
	return best, why, gap
}

// isFor reports whether the manifests give a Secret a certificate for the host.
func (d *draft) isFor(secret ref.Ref, host string) bool {
	if shipped := d.Named(secret); len(shipped) > 0 {
		cert := shipped[0].KeyPair().Cert
		return cert != nil && model.Covers(cert.DNSNames, host)
	}
	return slices.ContainsFunc(d.Certificates, func(c *model.Certificate) bool {
		return c.Secret == secret && model.Covers(c.Certificate.DNSNames, host)
	})
}

// guessAt makes a certificate for a Secret that nothing in the manifests fills. Workloads
// that share it may also call each other, so it names every Service before one of them.
func (d *draft) guessAt(m mount, why string) {
	cert := d.certificate(m.secret, "A guess: %s %s, and nothing in the manifests fills it.", m.workload, why)
	// These are certgen's names. Where its hooks are hidden and still run, they publish what the key ca holds.
	if cert.SecretKeys = d.keysInUse(m.secret); cert.SecretKeys == (config.CertificateKeys{Cert: "cert", Key: "key"}) {
		cert.SecretKeys.CA = "ca"
	}
	users := d.WorkloadsUsing(m.secret)
	for _, service := range d.OfResource("", "services", m.secret.Namespace) {
		if slices.ContainsFunc(d.Behind(service.Namespace, service.Name), func(o *model.Object) bool { return slices.Contains(users, o) }) {
			cert.Services = append(cert.Services, service.Name)
		}
	}
	slices.Sort(cert.Services)
	for _, m := range d.mountsOfSecret(m.secret) {
		if s := m.ClientSetting(); s != "" && len(users) > 1 && cert.Usages == nil {
			cert.Usages = []config.Usage{config.Server, config.Client}
			cert.because += fmt.Sprintf(" %s has %s, so it is for clients too.", m.workload, s)
		}
	}
	for _, job := range d.Writers(m.secret.Name, m.secret.Namespace) {
		d.switchOff("%s names Secret/%s, and may make it.", job, m.secret.Name)
	}
}
