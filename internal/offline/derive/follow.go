package derive

import (
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/offline/guess"
	"github.com/slipway-k8s/slipway/internal/offline/manifest"
	"github.com/slipway-k8s/slipway/internal/offline/model"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/ref"
)

// follow lists a target in caBundles if Slipway can issue the certificate of a server that it calls.
func (d *draft) follow(t model.Target) {
	if slices.ContainsFunc(d.bundles, func(b bundle) bool { return b.Ref == t.Ref }) {
		return
	}
	var hosts, served []string
	for _, call := range t.Calls {
		host := call.Host()
		if slices.Contains(hosts, host) {
			continue
		}
		hosts = append(hosts, host)
		if gap := d.serve(t, call); gap != nil {
			d.leave(t.Ref.String(), gap.Error(), gap.Hint)
		} else {
			served = append(served, host)
		}
	}
	if len(served) == 0 {
		return
	}
	b := bundle{Target: t, because: "Calls " + strings.Join(served, " and ") + "."}
	switch {
	case t.Nested && t.Object.Is("", "ConfigMap"):
		b.because += " Its manifest is in " + t.Object.String() + "."
	case t.Nested:
		b.settles, b.because = true, b.because+" A guess: an operator writes it, going by "+t.Object.String()+"."
	}
	d.bundles = append(d.bundles, b)
}

// serve sees to it that one of the certificates answers a call, or says why none can.
func (d *draft) serve(t model.Target, call manifest.Call) *problem.Problem {
	certgen, source := d.PatchedBy(t.Ref), d.InjectedFrom(t.Annotations)
	if publisher := t.Publisher(); publisher != "" && (source == nil || !d.replaces(source)) {
		return problem.Invalid("", "its caBundle comes from something that Slipway does not replace (%s)", publisher).
			Fix("that is fine if the cluster runs the controller that reads the annotation")
	}
	if call.Insecure && certgen == nil {
		return problem.Invalid("", "it has insecureSkipTLSVerify, so it needs no caBundle").Fix("to have it verified, switch that off in the chart")
	}
	servers := d.Behind(call.Service.Namespace, call.Service.Name)
	for _, cert := range d.certificates {
		mounted := slices.ContainsFunc(d.SecretUsers(cert.Ref()), func(o *model.Object) bool { return slices.Contains(servers, o) })
		if model.Covers(cert.names(), call.Host()) && (mounted || source != nil || certgen != nil) {
			return nil
		}
	}
	if len(servers) == 0 {
		return problem.Invalid("", "it calls %s, and the manifests have no pods behind that", call.Host()).
			Fix("if they should, check the namespace that they were rendered for")
	}
	return d.serveFromMount(servers, call)
}

// replaces reports whether the config takes over a Certificate or, for a CA, one that it signs.
func (d *draft) replaces(c *model.Certificate) bool {
	for ca := d.issuingCA; ca != nil; ca = ca.Parent {
		if ca == c {
			return true
		}
	}
	return d.bySecret[c.Secret] != nil
}

func (d *draft) serveFromMount(servers []*model.Object, call manifest.Call) *problem.Problem {
	m, why, gap := d.servingMount(servers, call)
	if gap != nil {
		return gap
	}
	const fine = "that is fine if it also supplies the caBundle"
	shipped, issuers := d.Named(m.secret), d.Issuers(m.secret.Namespace, m.secret.Name)
	switch {
	case d.bySecret[m.secret] != nil:
	case len(issuers) > 0:
		return problem.Invalid("", "%s serves %s, which %s makes", m.workload, d.short(m.secret), issuers[0]).Fix(fine)
	case len(shipped) > 0 && shipped[0].KeyPair().IsFromTemplate():
		d.fromTemplate(shipped[0].KeyPair())
	case len(shipped) > 0 && holdsValues(shipped[0]), len(shipped) == 0 && call.Bundle == manifest.Filled:
		return problem.Invalid("", "%s serves %s, which somebody appears to supply", m.workload, d.short(m.secret)).
			Fix("to have Slipway replace it, list it in certificates by hand")
	default:
		d.guessAt(m, why)
	}
	if cert := d.bySecret[m.secret]; !model.Covers(cert.names(), call.Host()) {
		cert.addNames(call.Host())
	}
	return nil
}

// holdsValues takes short text, such as "changeme", for a placeholder, as a run does.
func holdsValues(secret *model.Object) bool {
	const longestPlaceholder = 32
	for _, value := range secret.Data {
		if len(value) > longestPlaceholder {
			return true
		}
	}
	return false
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
		gap = problem.Invalid("", "%s, behind Service/%s, mounts no Secret that looks like its certificate, so it appears to make its own", servers[0], call.Service.Name).
			Fix("if the chart can mount a TLS Secret, or use cert-manager, switch that on and render again")
	case rival.Name != "":
		gap = problem.Invalid("", "%s may serve either %s or %s", best.workload, d.short(best.secret), d.short(rival)).Fix("list the right one in certificates by hand")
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
	d.guesses = append(d.guesses, problem.Invalid(d.short(m.secret).String(), "it is a guess that Slipway should fill it: %s %s", m.workload, why).
		Fix("if a Helm hook or the application fills it, switch that off; slipway init shows the config"))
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
		if s := m.ClientSetting(); s != "" && len(users) > 1 && !cert.client {
			cert.client, cert.because = true, cert.because+fmt.Sprintf(" %s has %s, so it is for clients too.", m.workload, s)
		}
	}
	for _, job := range d.Writers(m.secret.Name, m.secret.Namespace) {
		d.switchOff("%s names Secret/%s, and may make it.", job, m.secret.Name)
	}
}
