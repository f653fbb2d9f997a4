package inject

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/offline/derive"
	"github.com/slipway-k8s/slipway/internal/offline/kit"
	"github.com/slipway-k8s/slipway/internal/offline/manifest"
	"github.com/slipway-k8s/slipway/internal/offline/model"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/ref"
	"github.com/slipway-k8s/slipway/internal/yamldoc"
)

const rbacGroup = rbacv1.GroupName

// issues reports whether the config puts its CA or a certificate in the Secret.
func (e *editor) issues(secret ref.Ref) bool {
	return e.config.CA != nil && e.Resolve(e.config.CA.Ref()) == secret ||
		slices.ContainsFunc(e.config.Certificates, func(c config.Certificate) bool { return e.Resolve(c.Ref()) == secret })
}

func (e *editor) removeCertManager() {
	for _, c := range e.Certificates {
		switch {
		case !e.issues(c.Secret):
		case !c.IsPrivate() || slices.ContainsFunc(c.Signs, func(leaf *model.Certificate) bool { return leaf.IssuedBy.ClusterWide }):
			e.refuse(problem.Invalid(c.String(), "it and the config both write Secret/%s, and its CA may be one that others trust",
				c.Secret.Name).
				Fix("take the Secret out of the config, or the Certificate out of the chart"))
		default:
			e.remove(c.Object, "Slipway issues Secret/"+c.Secret.Name)
			e.reissued[c.Secret] = c.Object
			e.warnOfDifference(c)
			e.warn(problem.Invalid(c.String(), "if cert-manager serves a live release, hand the Secret over first").Fix(
				"kubectl -n %[1]s delete certificate %[2]s --cascade=orphan && kubectl -n %[1]s annotate secret %[3]s "+
					"cert-manager.io/certificate-name-",
				c.Namespace, c.Name, c.Secret.Name))
		}
	}
	// Each round goes one step up the chains.
	for count := -1; count != len(e.removed); {
		count = len(e.removed)
		for _, c := range e.Certificates {
			if !e.removed[c.Object] {
				continue
			}
			// A ClusterIssuer serves other applications too.
			if issuer := c.IssuedBy; !issuer.ClusterWide && len(e.kept(e.Naming("issuer", issuer.Namespace, issuer.Name))) == 0 {
				e.remove(c.IssuedBy, "nothing is left for it to issue")
			}
			if ca := c.Parent; ca != nil && !e.signsWith(ca) && len(e.kept(e.SecretUsers(ca.Secret))) == 0 {
				e.remove(ca.Object, "nothing is left for it to sign")
			}
		}
	}
}

func (e *editor) signsWith(ca *model.Certificate) bool {
	return slices.ContainsFunc(e.Certificates, func(c *model.Certificate) bool { return c.Parent == ca && !e.removed[c.IssuedBy] })
}

// warnOfDifference is for a config that the user wrote. It has the last word, but may be older than the chart.
func (e *editor) warnOfDifference(c *model.Certificate) {
	const hint = "check that the Secret's readers do not mind; slipway init shows what it would write"
	if reason := derive.Obstacle(e.Chart, c); reason != "" {
		e.warn(problem.Invalid(c.String(), "the config takes it over, though %s", reason).Fix(hint))
		return
	}
	want := derive.Reproduce(c)
	for _, cert := range kit.Filter(e.config.Certificates, func(cert config.Certificate) bool {
		return e.Resolve(cert.Ref()) == c.Secret
	}) {
		if cert.KeyAlgorithm != want.KeyAlgorithm || cert.KeyEncoding != want.KeyEncoding || !slices.Equal(cert.Usages, want.Usages) {
			e.warn(problem.Invalid(c.String(), "it gives keyAlgorithm: %s, keyEncoding: %s and usages: %s, and the config does not",
				want.KeyAlgorithm, want.KeyEncoding, want.Usages).Fix(hint))
		}
	}
}

func (e *editor) removeCertgen() {
	for _, c := range e.Certgens {
		if !e.issues(c.Secret) {
			continue
		}
		e.remove(c.Object, "Slipway issues Secret/"+c.Secret.Name)
		e.reissued[c.Secret] = c.Object
		for _, target := range c.Patches {
			for _, o := range e.Named(target) {
				e.setFailurePolicy(o, c)
			}
		}
	}
	for _, c := range e.Certgens {
		inUse := slices.ContainsFunc(e.kept(e.Objects), func(o *model.Object) bool { return runsAs(o, c.Namespace, c.Pod.Account()) })
		if e.removed[c.Object] && !inUse {
			e.removeAccount(c.Namespace, c.Pod.Account())
		}
	}
}

// runsAs looks at any object, since CronJobs and custom resources hold pod templates too.
func runsAs(o *model.Object, namespace, account string) (runs bool) {
	if o.Namespace == namespace {
		yamldoc.Walk(o.Node, func(key string, value *yaml.Node) {
			runs = runs || strings.HasPrefix(key, "serviceAccount") && yamldoc.Decode[string](value) == account
		})
	}
	return runs || account == "default"
}

// setFailurePolicy does what certgen would have. Such charts ship Ignore, which would otherwise stay.
func (e *editor) setFailurePolicy(o *model.Object, c *model.Certgen) {
	e.edit(o, "failurePolicy: "+c.FailurePolicy+", as "+c.String()+" set it", func(root *yaml.Node) (changed bool) {
		for _, webhook := range yamldoc.Items(yamldoc.Get(root, "webhooks")) {
			if old := yamldoc.Get(webhook, "failurePolicy"); c.FailurePolicy != "" && (old == nil || old.Value != c.FailurePolicy) {
				yamldoc.Set(webhook, "failurePolicy", yamldoc.Text(c.FailurePolicy))
				changed = true
			}
		}
		return changed
	})
}

// removeAccount removes a ServiceAccount, the bindings that are only for it, and the roles that only those bind.
func (e *editor) removeAccount(namespace, account string) {
	const reason = "only certgen used it"
	for _, o := range e.Find("", "ServiceAccount", namespace, account) {
		e.remove(o, reason)
	}
	bindings := slices.Concat(e.OfResource(rbacGroup, "rolebindings", ""), e.OfResource(rbacGroup, "clusterrolebindings", ""))
	var unbound []*model.Object
	for _, o := range bindings {
		subjects := o.Binding.Subjects
		if len(subjects) == 1 && subjects[0].Kind == "ServiceAccount" && subjects[0].Name == account &&
			manifest.SameNamespace(subjects[0].Namespace, namespace) {
			e.remove(o, reason)
			unbound = append(unbound, e.rolesOf(o)...)
		}
	}
	for _, role := range unbound {
		if !slices.ContainsFunc(e.kept(bindings), func(o *model.Object) bool { return slices.Contains(e.rolesOf(o), role) }) {
			e.remove(role, reason)
		}
	}
}

func (e *editor) rolesOf(binding *model.Object) []*model.Object {
	return e.Find(rbacGroup, binding.Binding.RoleRef.Kind, binding.Namespace, binding.Binding.RoleRef.Name)
}
