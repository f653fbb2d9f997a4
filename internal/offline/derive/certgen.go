package derive

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/offline/manifest"
	"github.com/slipway-k8s/slipway/internal/ref"
)

// Certgen is a Job of kube-webhook-certgen. It is known by its arguments, since its image has many names.
type Certgen struct {
	*manifest.Object
	Secret ref.Ref
	// Patches are the targets that it gives a caBundle, and FailurePolicy what it sets in their webhooks.
	Patches       []ref.Ref
	FailurePolicy string

	hosts []string
	keys  config.CertificateKeys
}

func (r *Release) findCertgens() []Certgen {
	var all []Certgen
	for _, job := range r.OfResource("batch", "jobs", "") {
		var certgens []Certgen
		for _, c := range job.Pod.Containers() {
			if certgen, ok := readCertgen(job, c); ok {
				certgens = append(certgens, certgen)
			}
		}
		// A Job that does other work too is not Slipway's to replace.
		if len(certgens) == len(job.Pod.Containers()) {
			all = append(all, certgens...)
		}
	}
	return all
}

func readCertgen(job *manifest.Object, c *corev1.Container) (Certgen, bool) {
	flags := map[string]string{}
	for _, s := range flagsOf(c) {
		flags[s.name] = expand(s.value, job, c)
	}
	certgen := Certgen{Object: job, Secret: ref.Secret.Named(cmp.Or(flags["--namespace"], job.Namespace), flags["--secret-name"])}
	switch argv := slices.Concat(c.Command, c.Args); {
	case certgen.Secret.Name == "":
	case slices.Contains(argv, "create") && flags["--host"] != "":
		certgen.hosts = strings.Split(flags["--host"], ",")
		certgen.keys = config.CertificateKeys{Cert: flags["--cert-name"], Key: flags["--key-name"], CA: flags["--ca-name"]}
	case slices.Contains(argv, "patch"):
		patch := func(kind ref.Resource, name, enabled string) {
			if name != "" && enabled != "false" {
				certgen.Patches = append(certgen.Patches, kind.Named("", name))
			}
		}
		patch(ref.ValidatingWebhook, flags["--webhook-name"], flags["--patch-validating"])
		patch(ref.MutatingWebhook, flags["--webhook-name"], flags["--patch-mutating"])
		patch(ref.APIService, flags["--apiservice-name"], "")
		certgen.FailurePolicy = flags["--patch-failure-policy"]
	}
	return certgen, len(certgen.hosts)+len(certgen.Patches) > 0
}

// expand replaces $(NAME) as the kubelet would.
func expand(text string, job *manifest.Object, c *corev1.Container) string {
	for _, env := range c.Env {
		switch from := env.ValueFrom; {
		case from == nil:
			text = strings.ReplaceAll(text, "$("+env.Name+")", env.Value)
		case from.FieldRef != nil && from.FieldRef.FieldPath == "metadata.namespace":
			text = strings.ReplaceAll(text, "$("+env.Name+")", job.Namespace)
		}
	}
	return text
}

// PatchedBy returns the certgen Job that gives a target its caBundle, if there is one.
func (r *Release) PatchedBy(target ref.Ref) *Certgen {
	if i := slices.IndexFunc(r.Certgens, func(c Certgen) bool { return slices.Contains(c.Patches, target) }); i >= 0 {
		return &r.Certgens[i]
	}
	return nil
}

func (d *draft) fromCertgen() {
	for _, c := range d.Certgens {
		if len(c.hosts) == 0 || d.bySecret[c.Secret] != nil {
			continue
		}
		cert := d.certificate(c.Secret, "From the arguments of %s.", c)
		cert.addNames(c.hosts...)
		cert.SecretKeys = firstKeys(c.keys, d.keysInUse(c.Secret), config.CertificateKeys{Cert: "cert", Key: "key", CA: "ca"})
		d.switchOff("%s runs kube-webhook-certgen. inject removes its Jobs and their RBAC, except as a Helm 3 post-renderer, which sees no hook.", c)
	}
	for _, c := range d.Certgens {
		if c.FailurePolicy != "" {
			d.switchOff("%s sets failurePolicy: %s. inject writes that into the webhooks; without inject, have the chart do so.", c, c.FailurePolicy)
		}
	}
}
