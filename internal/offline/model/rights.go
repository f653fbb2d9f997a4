package model

import (
	"cmp"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/slipway-k8s/slipway/internal/offline/kit"
	"github.com/slipway-k8s/slipway/internal/offline/manifest"
	"github.com/slipway-k8s/slipway/internal/ref"
)

// BindingsOf returns those that name the account of an object's pods.
func (ch *Chart) BindingsOf(o *Object) []*Object {
	return ch.bindings.Get(o.Pod.Account(), o.Namespace)
}

// everyAccount stands for the group of a namespace's ServiceAccounts.
const everyAccount = "*"

func (ch *Chart) indexBinding(binding *Object) {
	for _, subject := range binding.Binding.Subjects {
		if subject.Kind == rbacv1.ServiceAccountKind {
			ch.bindings.Add(subject.Name, cmp.Or(subject.Namespace, binding.Namespace), binding)
		} else if user, ok := strings.CutPrefix(subject.Name, "system:serviceaccount:"); ok {
			namespace, name, _ := strings.Cut(user, ":")
			ch.bindings.Add(name, namespace, binding)
		} else if namespace, ok := strings.CutPrefix(subject.Name, "system:serviceaccounts:"); ok {
			ch.bindings.Add(everyAccount, namespace, binding)
		}
	}
}

// RolesOf returns the role that a binding names, if it is in the input.
func (ch *Chart) RolesOf(binding *Object) []*Object {
	role := binding.Binding.RoleRef
	return ch.FindNear(binding, rbacv1.GroupName, role.Kind, binding.Namespace, role.Name)
}

// grants reports whether a binding may allow a request. An unknown role, resource, name or verb may.
func (ch *Chart) grants(binding *Object, on ref.Ref, verbs ...string) bool {
	switch verbs[0] {
	case "get":
		verbs = append(verbs, "list", "watch")
	case "create":
		// kubectl apply patches what is there.
		verbs = append(verbs, "patch")
	}
	// An aggregated role gets its rules in the cluster.
	roles := ch.RolesOf(binding)
	return len(roles) == 0 || len(roles[0].Rules) == 0 || verbs[0] == "" ||
		slices.ContainsFunc(roles[0].Rules, func(rule rbacv1.PolicyRule) bool {
			plural := on.Resource.Plural
			covers := plural == "" || allows(rule.APIGroups, on.Resource.Group) && kit.HasAny(rule.Resources, plural, plural+"/scale", "*")
			names := on.Name == "" || len(rule.ResourceNames) == 0 || slices.Contains(rule.ResourceNames, on.Name)
			return covers && names && kit.HasAny(rule.Verbs, append(verbs, "*")...)
		})
}

// MayWrite reports whether the input gives an object's pods the right to write an object or, with no name, some of its kind.
func (ch *Chart) MayWrite(o *Object, on ref.Ref) bool {
	return ch.answers.Get(question{nil, on.String(), o.Namespace, o.Pod.Account()}, func() bool {
		return slices.ContainsFunc(ch.BindingsOf(o), func(b *Object) bool {
			// Of the roles that every cluster has, these write neither Secrets nor webhooks.
			role := b.Binding.RoleRef.Name
			harmless := len(ch.RolesOf(b)) == 0 && (role == "view" || strings.HasPrefix(role, "system:"))
			reaches := b.ClusterWide || on.Resource.Group == "" && manifest.SameNamespace(b.Namespace, on.Namespace)
			return reaches && !harmless && ch.grants(b, on, "create", "update", "patch")
		})
	})
}

// UsesToken reports whether the pod has a token, and a reason to send it.
func (ch *Chart) UsesToken(o *Object) bool {
	mounted := o.Pod.Spec.AutomountServiceAccountToken
	return (mounted == nil || *mounted) && len(ch.BindingsOf(o)) > 0 && !o.IsDatabase()
}

// HasOwnAccount reports whether the pod's ServiceAccount serves only it, or only Jobs of its image.
func (ch *Chart) HasOwnAccount(o *Object) bool {
	return ch.answers.Get(question{nil, "own", o.Namespace, o.Pod.Account()}, func() bool {
		users := ch.Users(manifest.Need{Kind: "ServiceAccount", Name: o.Pod.Account()}, o.Namespace)
		return len(users) == 1 || len(o.Programs) > 0 && kit.Every(users, func(user *Object) bool {
			return user.IsJob() && user.Runs(o.Programs[len(o.Programs)-1].Repository())
		})
	})
}

// Granting returns the bindings that may allow a request of an object's pods.
func (ch *Chart) Granting(o *Object, resource ref.Resource, verb string) []*Object {
	all := slices.Concat(ch.BindingsOf(o), ch.bindings.Get(everyAccount, o.Namespace))
	return kit.Filter(all, func(binding *Object) bool { return ch.grants(binding, ref.Ref{Resource: resource}, verb) })
}
