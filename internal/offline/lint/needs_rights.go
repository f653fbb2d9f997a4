package lint

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/slipway-k8s/slipway/internal/offline/guess"
	"github.com/slipway-k8s/slipway/internal/offline/manifest"
	"github.com/slipway-k8s/slipway/internal/ref"
)

// apiClient matches the images of tools that do nothing but call the API server.
var apiClient = regexp.MustCompile(`kubectl|certgen|k8s|^helm`)

// rightsNeeds are the bindings and roles that let the pod's commands do what they ask.
// Where lint cannot read the commands, rights that nobody else uses are taken to be there for a reason.
func (w *world) rightsNeeds(o *object) {
	shared := w.bindings.Get(everyAccount, o.Namespace)
	if len(w.bindingsOf(o))+len(shared) == 0 {
		return
	}
	var asked []guess.Request
	client := false
	for _, p := range o.programs {
		client = client || p.command.Has(guess.CallsAPI) || apiClient.MatchString(path.Base(p.repository()))
		for _, r := range p.command.Requests {
			if r := (guess.Request{Verb: r.Verb, Resource: r.Resource}); !slices.Contains(asked, r) {
				asked = append(asked, r)
			}
		}
	}
	if len(asked) == 0 && w.usesToken(o) && (client || w.hasOwnAccount(o)) {
		asked = []guess.Request{{}}
	}
	for _, r := range asked {
		n := need{kind: rights, what: "appears to need the rights of ServiceAccount/" + o.Pod.Account(), blocks: started, inferred: true}
		if r.Resource.Plural != "" {
			n.what = "appears to need the right to " + r.Verb + " " + r.Resource.Plural
		}
		bindings := func() []*object {
			return filter(slices.Concat(w.bindingsOf(o), shared), func(b *object) bool { return w.grants(b, r.Resource, r.Verb) })
		}
		key := o.Pod.Account() + " " + r.Verb + " " + r.Resource.String()
		n.from = w.supply(o, "bindings", o.Namespace, key, func() *supply { return supplyOf(exists, bindings()) })
		o.add(n)
		n.from = w.supply(o, "roles", o.Namespace, key, func() (roles *supply) {
			for _, binding := range bindings() {
				if len(w.rolesOf(binding)) == 0 {
					return nil
				}
				roles = roles.and(exists, w.rolesOf(binding))
			}
			return roles
		})
		o.add(n)
	}
}

func (w *world) bindingsOf(o *object) []*object { return w.bindings.Get(o.Pod.Account(), o.Namespace) }

// everyAccount stands for the group of a namespace's ServiceAccounts.
const everyAccount = "*"

func (w *world) indexBinding(binding *object) {
	for _, subject := range binding.Binding.Subjects {
		if subject.Kind == rbacv1.ServiceAccountKind {
			w.bindings.Add(subject.Name, cmp.Or(subject.Namespace, binding.Namespace), binding)
		} else if user, ok := strings.CutPrefix(subject.Name, "system:serviceaccount:"); ok {
			namespace, name, _ := strings.Cut(user, ":")
			w.bindings.Add(name, namespace, binding)
		} else if namespace, ok := strings.CutPrefix(subject.Name, "system:serviceaccounts:"); ok {
			w.bindings.Add(everyAccount, namespace, binding)
		}
	}
}

func (w *world) rolesOf(binding *object) []*object {
	role := binding.Binding.RoleRef
	return w.findNear(binding, rbacv1.GroupName, role.Kind, binding.Namespace, role.Name)
}

// grants reports whether a binding may allow a request. An unknown role, resource or verb may.
func (w *world) grants(binding *object, resource ref.Resource, verbs ...string) bool {
	roles := w.rolesOf(binding)
	switch verbs[0] {
	case "get":
		verbs = append(verbs, "list", "watch")
	case "create":
		// kubectl apply patches what is there.
		verbs = append(verbs, "patch")
	}
	// An aggregated role gets its rules in the cluster.
	return len(roles) == 0 || len(roles[0].Rules) == 0 || verbs[0] == "" || slices.ContainsFunc(roles[0].Rules, func(rule rbacv1.PolicyRule) bool {
		covers := has(rule.APIGroups, resource.Group) && hasAny(rule.Resources, resource.Plural, resource.Plural+"/scale", "*")
		return (covers || resource.Plural == "") && hasAny(rule.Verbs, append(verbs, "*")...)
	})
}

// mayWrite reports whether the input gives an object's pods the right to write Secrets or ConfigMaps.
func (w *world) mayWrite(o *object, kind string) bool {
	return w.answers.get(supplyKey{nil, kind, o.Namespace, o.Pod.Account()}, func() bool {
		return slices.ContainsFunc(w.bindingsOf(o), func(b *object) bool {
			return w.grants(b, ref.Resource{Plural: strings.ToLower(kind) + "s"}, "create", "update", "patch")
		})
	})
}

// usesToken reports whether the pod has a token, and a reason to send it.
func (w *world) usesToken(o *object) bool {
	mounted := o.Pod.Spec.AutomountServiceAccountToken
	return (mounted == nil || *mounted) && len(w.bindingsOf(o)) > 0 && !isDatabase(o)
}

// hasOwnAccount reports whether the pod's ServiceAccount serves only it, or only Jobs of its image.
func (w *world) hasOwnAccount(o *object) bool {
	return w.answers.get(supplyKey{nil, "own", o.Namespace, o.Pod.Account()}, func() bool {
		users := w.Users(manifest.Need{Kind: "ServiceAccount", Name: o.Pod.Account()}, o.Namespace)
		return len(users) == 1 || len(o.programs) > 0 && every(users, func(user *object) bool {
			return user.IsJob() && user.runs(o.programs[len(o.programs)-1].repository())
		})
	})
}
