package model

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/offline/guess"
	"github.com/slipway-k8s/slipway/internal/ref"
)

// Certgen is a Job of kube-webhook-certgen. It is known by its arguments, since its image has many names.
type Certgen struct {
	*Object
	Secret ref.Ref
	// Patches are the targets that it gives a caBundle, and FailurePolicy what it sets in their webhooks.
	Patches       []ref.Ref
	FailurePolicy string
	// Hosts and Keys are those of the certificate that it creates.
	Hosts []string
	Keys  config.CertificateKeys
}

// readCertgen passes over a Job that does other work too.
func (ch *Chart) readCertgen(job *Object) {
	var all []*Certgen
	for _, p := range job.Programs {
		c := ch.certgenIn(job, p.Container)
		if len(c.Hosts)+len(c.Patches) == 0 {
			return
		}
		all = append(all, c)
	}
	for _, c := range all {
		ch.Certgens = append(ch.Certgens, c)
		if len(c.Hosts) > 0 {
			ch.createdBy.Add(c.Secret.Name, c.Secret.Namespace, c)
		}
		for _, target := range c.Patches {
			ch.patchedBy[target] = c
		}
	}
}

func (ch *Chart) certgenIn(job *Object, container *corev1.Container) *Certgen {
	argv := guess.Argv(container)
	if guess.Flag(argv, "--secret-name") == "" {
		return &Certgen{}
	}
	_, variable := ch.environment(job, container)
	flag := func(name string) string { return guess.Expand(guess.Flag(argv, "--"+name), variable) }
	c := &Certgen{Object: job, Secret: ref.Secret.Named(cmp.Or(flag("namespace"), job.Namespace), flag("secret-name"))}
	patch := func(kind ref.Resource, name, enabled string) {
		if name != "" && enabled != "false" {
			c.Patches = append(c.Patches, kind.Named("", name))
		}
	}
	if slices.Contains(argv, "create") && flag("host") != "" {
		c.Hosts = strings.Split(flag("host"), ",")
		c.Keys = config.CertificateKeys{Cert: flag("cert-name"), Key: flag("key-name"), CA: flag("ca-name")}
	} else if slices.Contains(argv, "patch") {
		patch(ref.ValidatingWebhook, flag("webhook-name"), flag("patch-validating"))
		patch(ref.MutatingWebhook, flag("webhook-name"), flag("patch-mutating"))
		patch(ref.APIService, flag("apiservice-name"), "")
		c.FailurePolicy = flag("patch-failure-policy")
	}
	return c
}

// PatchedBy returns the certgen Job that gives a target its caBundle, if there is one.
func (ch *Chart) PatchedBy(target ref.Ref) *Certgen { return ch.patchedBy[target] }
