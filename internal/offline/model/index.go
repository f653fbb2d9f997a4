package model

import (
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway-k8s/slipway/internal/offline/manifest"
	"github.com/slipway-k8s/slipway/internal/ref"
)

// Index says how objects relate, without a pass over all of them. The zero value is empty.
type Index struct {
	// Objects are in the order in which they were added.
	Objects []*Object

	// plurals has the resource of each kind that is among the objects.
	plurals     map[schema.GroupKind]string
	byName      manifest.Namespaced[identity, *Object]
	byResource  manifest.Namespaced[schema.GroupResource, *Object]
	byPodLabel  manifest.Namespaced[label, *Object]
	users       manifest.Namespaced[manifest.Need, *Object]
	issuers     manifest.Namespaced[string, *Object]
	definitions manifest.Namespaced[schema.GroupKind, *Object]
}

type (
	identity struct{ group, plural, name string }
	label    struct{ key, value string }
)

// add indexes an object that has been placed.
func (x *Index) add(o *Object) {
	x.Objects = append(x.Objects, o)
	if x.plurals == nil {
		x.plurals = map[schema.GroupKind]string{}
	}
	x.plurals[schema.GroupKind{Group: o.Group, Kind: o.Kind}] = o.Plural
	x.byName.Add(identity{o.Group, o.Plural, o.Name}, o.Namespace, o)
	x.byResource.Add(o.Resource(), o.Namespace, o)
	if o.IsWorkload() {
		for key, value := range o.Pod.Labels {
			x.byPodLabel.Add(label{key, value}, o.Namespace, o)
		}
	}
	if o.Pod != nil {
		for _, need := range o.Pod.Uses {
			x.users.Add(need, o.Namespace, o)
		}
	}
	if o.Issues != "" {
		x.issuers.Add(o.Issues, o.Namespace, o)
	}
	if o.CRD != nil {
		x.definitions.Add(schema.GroupKind{Group: o.CRD.Group, Kind: o.CRD.Names.Kind}, "", o)
	}
}

// Find returns the objects of this kind and name.
func (x *Index) Find(group, kind, namespace, name string) []*Object {
	found := x.byName.Get(identity{group, x.plurals[schema.GroupKind{Group: group, Kind: kind}], name}, namespace)
	if len(found) > 0 && found[0].Kind != kind {
		return nil
	}
	return found
}

// Named returns the objects that a reference from a Slipway config means.
func (x *Index) Named(r ref.Ref) []*Object {
	return x.byName.Get(identity{r.Resource.Group, r.Resource.Plural, r.Name}, r.Namespace)
}

// OfResource returns all objects of a resource.
func (x *Index) OfResource(group, plural, namespace string) []*Object {
	return x.byResource.Get(schema.GroupResource{Group: group, Resource: plural}, namespace)
}

// Definitions returns the CRDs that define a kind.
func (x *Index) Definitions(group, kind string) []*Object {
	return x.definitions.Get(schema.GroupKind{Group: group, Kind: kind}, "")
}

// Users returns the objects whose pods use something.
func (x *Index) Users(need manifest.Need, namespace string) []*Object {
	return x.users.Get(need, namespace)
}

// Issuers returns the objects for which a controller makes a Secret.
func (x *Index) Issuers(namespace, secret string) []*Object { return x.issuers.Get(secret, namespace) }

// Makers returns the object that a pod needs, or the one for which a controller makes it.
func (x *Index) Makers(need manifest.Need, namespace string) []*Object {
	if found := x.Find("", need.Kind, namespace, need.Name); len(found) > 0 || need.Kind != "Secret" {
		return found
	}
	return x.Issuers(namespace, need.Name)
}

// Behind returns the workloads whose pods a Service selects.
func (x *Index) Behind(namespace, service string) []*Object {
	var workloads []*Object
	for _, o := range x.Find("", "Service", namespace, service) {
		workloads = append(workloads, x.Selected(o.Namespace, o.Service.Selector)...)
	}
	return workloads
}

// Selected returns the workloads whose pods have all of the labels. An empty selector selects none.
func (x *Index) Selected(namespace string, selector map[string]string) []*Object {
	var lists [][]*Object
	for key, value := range selector {
		lists = append(lists, x.byPodLabel.Get(label{key, value}, namespace))
	}
	if len(lists) == 0 {
		return nil
	}
	var workloads []*Object
	for _, o := range slices.MinFunc(lists, func(a, b []*Object) int { return len(a) - len(b) }) {
		if labels.ValidatedSetSelector(selector).Matches(labels.Set(o.Pod.Labels)) {
			workloads = append(workloads, o)
		}
	}
	return workloads
}
