package derive

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/offline/model"
	"github.com/slipway-k8s/slipway/internal/offline/timeline"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/ref"
)

// Proposal is what Derive found.
type Proposal struct {
	// Config is the text of a config, with comments. Values is the same for a chart that depends on Slipway's.
	Config, Values []byte
	// IsEmpty says that the config does no work.
	IsEmpty bool
	// Gaps are what could not be derived.
	Gaps []*problem.Problem
}

// Options say how far Derive goes beyond what the manifests show.
type Options struct {
	// Guess adds the Secrets that a webhook's pods appear to serve and that nothing fills, for a person to check.
	Guess bool
	// RotationOff is the user's word that no operator fills such a Secret.
	RotationOff bool
	// For lists the installers under which a Job may be broken. If it is empty, the manifests decide.
	For []timeline.Installer
	// TakeJobs and LeaveJobs name Jobs that become tasks, or do not, whatever lint finds.
	TakeJobs, LeaveJobs []string
}

// draft is a config in the making, with the reason for each part.
type draft struct {
	*model.Chart
	Options
	ca           config.CA
	caBecause    string
	issuingCA    *model.Certificate
	certificates []*certificate
	bySecret     map[ref.Ref]*certificate
	bundles      []bundle
	workloads    []*workload
	seeds        []seed
	tasks        []*task
	holds        bool
	switches     []string
	gaps         []*problem.Problem
}

type certificate struct {
	config.Certificate
	because string
	// readers are the servers that get the Secret from the API, and not from a volume.
	readers []*model.Object
}

type bundle struct {
	model.Target
	settles bool
	because string
}

type workload struct {
	ref     ref.Ref
	secrets []string
	// unmounted are those that its pod does not name.
	unmounted []string
	// heldFor is a Job that its new pods must wait for.
	heldFor *model.Object
}

// Derive proposes a config.
func Derive(chart *model.Chart, options Options) (*Proposal, error) {
	d := &draft{Chart: chart, Options: options, bySecret: map[ref.Ref]*certificate{}}
	d.fromCertManager()
	d.fromCertgen()
	for _, target := range chart.Targets {
		d.follow(target)
	}
	d.listWorkloads()
	d.findOtherIssuers()
	d.findBlockers()
	d.findSeeds()
	d.findTasks()
	if len(d.certificates)+len(d.tasks)+len(d.gaps) == 0 {
		d.leave("", "the manifests have no webhook, conversion CRD, APIService or Certificate to follow, and no Job that runs at the wrong time",
			"render the chart with its webhooks on and with --include-crds, name a Job with --take-job, or write the config by hand")
	}
	return d.proposal()
}

// certificate returns the entry for a Secret, which it adds if there is none.
func (d *draft) certificate(secret ref.Ref, because string, args ...any) *certificate {
	if d.bySecret[secret] == nil {
		cert := &certificate{Certificate: config.Certificate{Secret: secret.Name, Namespace: secret.Namespace},
			because: fmt.Sprintf(because, args...)}
		d.bySecret[secret], d.certificates = cert, append(d.certificates, cert)
	}
	return d.bySecret[secret]
}

func (c *certificate) addNames(names ...string) {
	for _, name := range names {
		if address, err := netip.ParseAddr(name); err == nil {
			c.IPAddresses = append(c.IPAddresses, address)
		} else if name = strings.ToLower(strings.TrimSpace(name)); name != "" && !slices.Contains(c.DNSNames, name) {
			c.DNSNames = append(c.DNSNames, name)
		}
	}
}

func (c *certificate) names() []string { return model.ServerNames(c.Certificate, "", "cluster.local") }

// adoptCA keeps the CA where a live release has it, unless another has been chosen.
func (d *draft) adoptCA(secret ref.Ref, because string) bool {
	if d.ca.Secret != "" {
		return false
	}
	d.ca.Secret, d.ca.Namespace, d.caBecause = secret.Name, secret.Namespace, because
	return true
}

func (d *draft) switchOff(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(d.switches, text) {
		d.switches = append(d.switches, text)
	}
}

// leave names something that the config does not cover.
func (d *draft) leave(object, cause, hint string) {
	gap := problem.Invalid(object, "%s", cause).Fix("%s", hint)
	if !slices.ContainsFunc(d.gaps, func(p *problem.Problem) bool { return p.Error() == gap.Error() }) {
		d.gaps = append(d.gaps, gap)
	}
}

func (d *draft) listWorkloads() {
	byRef := map[ref.Ref]*workload{}
	for _, cert := range d.certificates {
		for _, o := range slices.Concat(d.WorkloadsUsing(cert.Ref()), cert.readers) {
			w := cmp.Or(byRef[o.Ref()], &workload{ref: o.Ref()})
			byRef[o.Ref()], w.secrets = w, append(w.secrets, "Secret/"+cert.Secret)
			if slices.Contains(cert.readers, o) {
				w.unmounted = append(w.unmounted, cert.Secret)
			}
		}
	}
	// Installers order the manifests differently, and the first workload names the CA.
	d.workloads = slices.SortedFunc(maps.Values(byRef), func(a, b *workload) int { return strings.Compare(a.ref.String(), b.ref.String()) })
}

// findOtherIssuers looks for what may fight Slipway over a caBundle.
func (d *draft) findOtherIssuers() {
	called := map[*model.Object]bool{}
	for _, target := range d.Targets {
		for _, call := range target.Calls {
			for _, server := range d.Behind(call.Service.Namespace, call.Service.Name) {
				called[server] = true
			}
		}
	}
	for _, o := range d.Objects {
		switch {
		case !o.IsWorkload():
		case len(called) == 0 && d.writesWebhooks(o):
			d.leave(o.String(), "it may write webhook configurations, and the manifests hold none, so it appears to create its own",
				"if it can leave the certificate and the caBundles to others, list them by hand, each with settle")
		case slices.ContainsFunc(d.workloads, func(w *workload) bool { return w.ref == o.Ref() }) && d.writesWebhooks(o):
			d.switchOff("%s may write webhook configurations. If it publishes a caBundle, stop that; if it adds webhooks, "+
				"give their caBundles entry a settle.", o)
		}
	}
}

func (d *draft) writesWebhooks(o *model.Object) bool {
	return d.MayWrite(o, ref.ValidatingWebhook.Named("", "")) || d.MayWrite(o, ref.MutatingWebhook.Named("", ""))
}
