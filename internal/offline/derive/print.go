package derive

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/offline/model"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/ref"
)

// settleGuess is several times as long as an operator has been seen to take.
const settleGuess = "10s"

func (d *draft) proposal() (*Proposal, error) {
	var plain, values page
	plain.line("apiVersion: %s", config.APIVersion)
	values.comment("For a chart that depends on Slipway's. Names are as they were rendered: " +
		"use {{ .Release.Name }} where they follow the release.")
	values.line("slipway:")
	values.line("  image: {repository: example.com/slipway}  # where you pushed the image")
	values.line("  config:")
	values.line("    apiVersion: %s", config.APIVersion)
	values.prefix, values.home = "    ", d.Home
	for _, p := range []*page{&plain, &values} {
		if err := d.print(p); err != nil {
			return nil, err
		}
	}
	p := &Proposal{[]byte(plain.String()), []byte(values.String()), len(d.certificates)+len(d.tasks) == 0, d.gaps}
	if _, err := config.Parse("the derived config", p.Config); err != nil {
		return nil, problem.From(err).Fix("correct that name in the manifests, or write the config by hand")
	}
	return p, nil
}

func (d *draft) print(p *page) error {
	var gaps []string
	for _, gap := range d.gaps {
		gaps = append(gaps, gap.Error()+"; "+gap.Hint+".")
	}
	p.notes("Not derived:", gaps)
	p.notes("To switch off. A render does not show which of the chart's values does that:", d.switches)
	if len(d.certificates)+len(d.tasks) == 0 {
		return nil
	}
	var workloads []ref.Ref
	for _, w := range d.workloads {
		workloads = append(workloads, w.ref)
	}
	name := Name(d.Chart, workloads) + "-slipway"
	if len(d.certificates) > 0 {
		d.printCA(p, name)
	}
	for i, cert := range d.certificates {
		p.entry(i, "certificates", cert.because)
		d.printCertificate(p, cert)
	}
	for i, b := range d.bundles {
		p.entry(i, "caBundles", b.because)
		if b.settles {
			p.line("  - {ref: %s, settle: %s}", p.text(b.Ref.String()), settleGuess)
		} else {
			p.line("  - %s", d.reference(p, b.Ref))
		}
	}
	d.printTasks(p, name)
	for i, w := range d.workloads {
		p.entry(i, "workloads", w.because())
		if len(w.unmounted) == 0 && w.heldFor == nil {
			p.line("  - %s", d.reference(p, w.ref))
			continue
		}
		p.line("  - ref: %s", p.text(w.ref.In("").String()))
		p.indented("    ", func() {
			p.field("namespace", d.short(w.ref).Namespace)
			p.list("secrets", w.unmounted)
			if w.heldFor != nil {
				p.line("held: true")
			}
		})
	}
	if err := d.printSeeds(p); err != nil {
		return err
	}
	p.blank()
	p.line("report: {configMap: %s-report, events: true}", name)
	return nil
}

func (w *workload) because() string {
	var reasons []string
	if len(w.secrets) > 0 {
		reasons = append(reasons, "Uses "+strings.Join(w.secrets, " and ")+".")
	}
	if w.heldFor != nil {
		reasons = append(reasons, "Its new pods wait for "+w.heldFor.String()+".")
	}
	return cmp.Or(strings.Join(reasons, " "), "Its pods show the tasks whether the application serves.")
}

func (d *draft) reference(p *page, at ref.Ref) string {
	if at = d.short(at); at.Namespace != "" {
		return fmt.Sprintf("{ref: %s, namespace: %s}", p.text(at.In("").String()), p.text(at.Namespace))
	}
	return p.text(at.String())
}

func (d *draft) printCA(p *page, name string) {
	p.blank()
	p.line("ca:")
	p.indented("  ", func() {
		p.comment(cmp.Or(d.caBecause, "A new Secret, which alone holds the CA's key."))
		p.field("secret", cmp.Or(d.ca.Secret, name+"-ca"))
		p.field("namespace", d.short(d.ca.Ref()).Namespace)
		p.secretKeys(config.CertificateKeys{Cert: d.ca.SecretKeys.Cert, Key: d.ca.SecretKeys.Key})
	})
}

func (d *draft) printCertificate(p *page, cert *certificate) {
	p.line("  - secret: %s", p.text(cert.Secret))
	p.indented("    ", func() {
		p.field("namespace", d.short(cert.Ref()).Namespace)
		p.list("services", cert.Services)
		p.list("dnsNames", cert.DNSNames)
		p.list("ipAddresses", model.ServerNames(config.Certificate{IPAddresses: cert.IPAddresses}, "", ""))
		if !slices.Equal(cert.Usages, []config.Usage{config.Server}) {
			var usages []string
			for _, usage := range cert.Usages {
				usages = append(usages, string(usage))
			}
			p.list("usages", usages)
		}
		p.field("keyAlgorithm", string(cert.KeyAlgorithm))
		p.field("keyEncoding", string(cert.KeyEncoding))
		p.field("commonName", cert.CommonName)
		p.list("organizations", cert.Organizations)
		p.secretKeys(cert.SecretKeys)
	})
}

// printSeeds puts the suggestions last, so that uncommenting them continues the list.
func (d *draft) printSeeds(p *page) error {
	live := slices.DeleteFunc(slices.Clone(d.seeds), func(s seed) bool { return !s.once })
	for i, s := range live {
		body, err := Body(s.Object)
		if err != nil {
			return err
		}
		p.entry(i, "objects", s.String()+" is a pre-install hook that the release's own webhook guards. Like Helm, "+
			"Slipway creates it once.")
		d.printSeed(p, s)
		p.line("    manifest:")
		for line := range strings.Lines(string(body)) {
			p.line("      %s", strings.TrimSuffix(line, "\n"))
		}
	}
	if len(live) == len(d.seeds) {
		return nil
	}
	p.blank()
	p.comment("A suggestion, for an object that its operator needs in order to start. Slipway creates it past the webhooks, " +
		"and updates it when its manifest changes. " +
		"inject moves the rest of the manifest here; without inject, do that by hand.")
	p.indented("# ", func() {
		if len(live) == 0 {
			p.line("objects:")
		}
		for _, s := range d.seeds {
			if !s.once {
				d.printSeed(p, s)
				p.line("    manifest: {apiVersion: %s, kind: %s, metadata: {name: %s}}", p.text(s.Group+"/"+s.Version), p.text(s.Kind),
					p.text(s.Name))
			}
		}
	})
	return nil
}

func (d *draft) printSeed(p *page, s seed) {
	var guards []string
	for _, guard := range s.guards {
		guards = append(guards, guard.String())
	}
	p.line("  - resource: %s", p.text(s.Plural+"."+s.Group))
	p.indented("    ", func() {
		p.field("namespace", d.short(s.Object.Ref()).Namespace)
		p.list("bypassWebhooks", guards)
	})
}
