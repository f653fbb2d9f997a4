package manifest

import (
	"cmp"
	"slices"
)

// SameNamespace gives an unknown namespace, the empty one, the benefit of the doubt.
func SameNamespace(a, b string) bool { return a == b || a == "" || b == "" }

// Namespaced holds lists by key and namespace, and matches namespaces as SameNamespace does. The zero value is empty.
type Namespaced[K comparable, V any] struct {
	lists map[K]*list[V]
}

// list has the values of one key. They are nearly always in one namespace; if not, split has them by namespace too.
type list[V any] struct {
	values    []V
	namespace string
	split     map[string][]V
}

// Add appends a value.
func (n *Namespaced[K, V]) Add(key K, namespace string, value V) {
	l := n.lists[key]
	switch {
	case n.lists == nil:
		n.lists = map[K]*list[V]{}
		fallthrough
	case l == nil:
		l = &list[V]{namespace: namespace}
		n.lists[key] = l
	case l.split == nil && l.namespace != namespace:
		l.split = map[string][]V{l.namespace: slices.Clone(l.values)}
	}
	if l.values = append(l.values, value); l.split != nil {
		l.split[namespace] = append(l.split[namespace], value)
	}
}

// Get returns the values that may be in the namespace. The caller must not change them.
func (n *Namespaced[K, V]) Get(key K, namespace string) []V {
	switch l := n.lists[key]; {
	case l == nil:
		return nil
	case namespace == "" || l.split == nil && SameNamespace(l.namespace, namespace):
		return slices.Clip(l.values)
	case len(l.split[""]) == 0:
		return slices.Clip(l.split[namespace])
	default:
		return slices.Concat(l.split[namespace], l.split[""])
	}
}

// GuessNamespace returns the namespace that the manifests were rendered for, if they give it away.
func GuessNamespace(objects []*Object) string {
	return cmp.Or(calledNamespace(objects), podNamespace(objects))
}

// calledNamespace finds it where a chart has to spell it out: in a call to a Service that names none.
func calledNamespace(objects []*Object) string {
	services := map[string]bool{}
	for _, o := range objects {
		if o.Is("", "Service") && o.Namespace == "" {
			services[o.Name] = true
		}
	}
	for _, o := range objects {
		for _, call := range o.Calls {
			if services[call.Service.Name] {
				return call.Service.Namespace
			}
		}
	}
	return ""
}

// podNamespace takes the one namespace in which a chart says that its pods run.
func podNamespace(objects []*Object) string {
	found := ""
	for _, o := range objects {
		if o.Pod == nil || !o.Source.InTemplates() || o.Namespace == "" || o.Namespace == "kube-system" {
			continue
		}
		if found != "" && found != o.Namespace {
			return ""
		}
		found = o.Namespace
	}
	return found
}

// ServingNamespace returns the namespace of the first Service that the API server calls, or else of any Service or workload.
func ServingNamespace(objects []*Object) string {
	services, fallback := map[Link]bool{}, ""
	for _, o := range objects {
		if o.Is("", "Service") {
			services[Link{Namespace: o.Namespace, Name: o.Name}] = true
		}
		if o.Is("", "Service") || o.IsWorkload() {
			fallback = cmp.Or(fallback, o.Namespace)
		}
	}
	for _, o := range objects {
		for _, call := range o.Calls {
			if services[call.Service] {
				return call.Service.Namespace
			}
		}
	}
	return fallback
}
