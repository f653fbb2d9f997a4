package derive

import (
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/offline/manifest"
	"github.com/slipway-k8s/slipway/internal/offline/model"
	"github.com/slipway-k8s/slipway/internal/problem"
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
	certgen, source, chain := d.PatchedBy(t.Ref), d.InjectedFrom(t.Annotations), d.Follow(t, call)
	if publishers := t.Publishers(); len(publishers) > 0 && (source == nil || !d.replaces(source)) {
		return problem.Invalid("", "its caBundle comes from something that Slipway does not replace (%s: %s)", publishers[0],
			t.Annotations[publishers[0]]).
			Fix("that is fine if the cluster runs the controller that reads the annotation")
	}
	if call.Insecure && certgen == nil {
		return problem.Invalid("", "it has insecureSkipTLSVerify, so it needs no caBundle").
			Fix("to have it verified, switch that off in the chart")
	}
	for _, s := range chain.For(call) {
		if pair := s.Maker.KeyPair(); pair.IsFromTemplate() && d.bySecret[s.Secret] == nil {
			d.fromTemplate(pair)
		}
	}
	for _, cert := range d.certificates {
		isUsed := slices.ContainsFunc(d.SecretUsers(cert.Ref()), func(o *model.Object) bool { return slices.Contains(chain.Servers, o) })
		if !model.Covers(cert.names(), call.Host()) || !isUsed && source == nil && certgen == nil {
			continue
		}
		for _, server := range chain.Servers {
			if !isUsed && server.Namespace == cert.Namespace && server.Kind != "ReplicaSet" && !slices.Contains(cert.readers, server) {
				cert.readers = append(cert.readers, server)
			}
		}
		return nil
	}
	if source != nil && slices.ContainsFunc(chain.Served, func(s model.Served) bool { return s.Secret == source.Secret }) {
		d.bySecret[source.Secret].addNames(call.Host())
		return nil
	}
	if len(chain.Servers) == 0 {
		return problem.Invalid("", "it calls %s, and the manifests have no pods behind that", call.Host()).
			Fix("if they should, check the namespace that they were rendered for")
	}
	return d.serveByGuess(t, call, chain.Servers)
}

// replaces reports whether the config takes over a Certificate.
func (d *draft) replaces(c *model.Certificate) bool {
	return c == d.issuingCA || d.bySecret[c.Secret] != nil
}
