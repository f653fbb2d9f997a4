package manifest

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway-k8s/slipway/internal/ref"
)

// Item is an *Object, or a type that embeds an Object.
type Item interface {
	object() *Object
}

func (o *Object) object() *Object { return o }

// Index says how objects relate, without a pass over all of them. The zero value is empty.
type Index[T Item] struct {
	// Objects are in the order in which they were added.
	Objects []T

	// plurals has the resource of each kind that is among the objects.
	plurals     map[schema.GroupKind]string
	byName      Namespaced[identity, T]
	byResource  Namespaced[schema.GroupResource, T]
	byPodLabel  Namespaced[label, T]
	users       Namespaced[Need, T]
	issuers     Namespaced[string, T]
	definitions Namespaced[schema.GroupKind, T]
}

type (
	identity struct{ group, plural, name string }
	label    struct{ key, value string }
)

// NewIndex places the objects, which changes them, and indexes them. If the namespace is empty, it is guessed.
func NewIndex(objects []*Object, namespace string) *Index[*Object] {
	x, kinds := &Index[*Object]{}, KindsOf(objects)
	namespace = cmp.Or(namespace, GuessNamespace(objects))
	for _, o := range objects {
		kinds.Place(o, namespace)
		x.Add(o)
	}
	return x
}

// Add indexes an object that has been placed.
func (x *Index[T]) Add(item T) {
	o := item.object()
	x.Objects = append(x.Objects, item)
	if x.plurals == nil {
		x.plurals = map[schema.GroupKind]string{}
	}
	x.plurals[schema.GroupKind{Group: o.Group, Kind: o.Kind}] = o.Plural
	x.byName.Add(identity{o.Group, o.Plural, o.Name}, o.Namespace, item)
	x.byResource.Add(o.Resource(), o.Namespace, item)
	if o.IsWorkload() {
		for key, value := range o.Pod.Labels {
			x.byPodLabel.Add(label{key, value}, o.Namespace, item)
		}
	}
	if o.Pod != nil {
		for _, need := range o.Pod.Uses {
			x.users.Add(need, o.Namespace, item)
		}
	}
	if o.Issues != "" {
		x.issuers.Add(o.Issues, o.Namespace, item)
	}
	if o.CRD != nil {
		x.definitions.Add(schema.GroupKind{Group: o.CRD.Group, Kind: o.CRD.Names.Kind}, "", item)
	}
}

// Find returns the objects of this kind and name.
func (x *Index[T]) Find(group, kind, namespace, name string) []T {
	found := x.byName.Get(identity{group, x.plurals[schema.GroupKind{Group: group, Kind: kind}], name}, namespace)
	if len(found) > 0 && found[0].object().Kind != kind {
		return nil
	}
	return found
}

// Named returns the objects that a reference from a Slipway config means.
func (x *Index[T]) Named(r ref.Ref) []T {
	return x.byName.Get(identity{r.Resource.Group, r.Resource.Plural, r.Name}, r.Namespace)
}

// OfResource returns all objects of a resource.
func (x *Index[T]) OfResource(group, plural, namespace string) []T {
	return x.byResource.Get(schema.GroupResource{Group: group, Resource: plural}, namespace)
}

// Definitions returns the CRDs that define a kind.
func (x *Index[T]) Definitions(group, kind string) []T {
	return x.definitions.Get(schema.GroupKind{Group: group, Kind: kind}, "")
}

// Users returns the objects whose pods use something.
func (x *Index[T]) Users(need Need, namespace string) []T { return x.users.Get(need, namespace) }

// Issuers returns the objects for which a controller makes a Secret.
func (x *Index[T]) Issuers(namespace, secret string) []T { return x.issuers.Get(secret, namespace) }

// Makers returns the object that a pod needs, or the one for which a controller makes it.
func (x *Index[T]) Makers(need Need, namespace string) []T {
	if found := x.Find("", need.Kind, namespace, need.Name); len(found) > 0 || need.Kind != "Secret" {
		return found
	}
	return x.Issuers(namespace, need.Name)
}

// Behind returns the workloads whose pods a Service selects.
func (x *Index[T]) Behind(namespace, service string) []T {
	var workloads []T
	for _, item := range x.Find("", "Service", namespace, service) {
		workloads = append(workloads, x.Selected(item.object().Namespace, item.object().Selector)...)
	}
	return workloads
}

// Selected returns the workloads whose pods have all of the labels. An empty selector selects none.
func (x *Index[T]) Selected(namespace string, selector map[string]string) []T {
	var lists [][]T
	for key, value := range selector {
		lists = append(lists, x.byPodLabel.Get(label{key, value}, namespace))
	}
	if len(lists) == 0 {
		return nil
	}
	var workloads []T
	for _, item := range slices.MinFunc(lists, func(a, b []T) int { return len(a) - len(b) }) {
		if labels.ValidatedSetSelector(selector).Matches(labels.Set(item.object().Pod.Labels)) {
			workloads = append(workloads, item)
		}
	}
	return workloads
}
