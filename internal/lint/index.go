package lint

import (
	"slices"

	"github.com/slipway-k8s/slipway/internal/lint/manifest"
	"github.com/slipway-k8s/slipway/internal/ref"
)

type groupResource struct{ group, resource string }

func resourceOf(r ref.Ref) groupResource { return groupResource{r.Resource.Group, r.Resource.Plural} }

type label struct{ key, value string }

// index finds objects without a pass over all of them, so that rules stay quick on thousands.
type index struct {
	objects []*object
	byName  map[string][]*object
	// resources are the keys of byResource, in the order of the input.
	resources  []groupResource
	byResource map[groupResource][]*object
	// runners have pods.
	runners []*object
	// byPodLabel holds the workloads.
	byPodLabel map[label][]*object
	// issuers have a controller make the Secret of that name.
	issuers map[string][]*object
}

func (x *index) add(o *object) {
	x.objects = append(x.objects, o)
	put(&x.byName, o.Name, o)
	if x.byResource[o.resource()] == nil {
		x.resources = append(x.resources, o.resource())
	}
	put(&x.byResource, o.resource(), o)
	if o.Pod != nil {
		x.runners = append(x.runners, o)
	}
	if o.isWorkload() {
		for key, value := range o.Pod.Labels {
			put(&x.byPodLabel, label{key, value}, o)
		}
	}
	if o.Issues != "" {
		put(&x.issuers, o.Issues, o)
	}
}

// put adds an object to the list under a key, and makes the map if there is none.
func put[K comparable](lists *map[K][]*object, key K, o *object) {
	if *lists == nil {
		*lists = map[K][]*object{}
	}
	(*lists)[key] = append((*lists)[key], o)
}

// core returns the objects of the core API group that have this kind and name.
func (x *index) core(kind, namespace, name string) []*object {
	return filter(x.byName[name], func(o *object) bool { return o.Is("", kind) && sameNamespace(o.Namespace, namespace) })
}

func (x *index) find(r ref.Ref) []*object {
	return filter(x.byName[r.Name], func(o *object) bool { return o.named(r) })
}

// makers returns the object that a pod needs, or the one for which a controller makes it.
func (x *index) makers(need manifest.Need, namespace string) []*object {
	if found := x.core(need.Kind, namespace, need.Name); len(found) > 0 || need.Kind != "Secret" {
		return found
	}
	return filter(x.issuers[need.Name], func(o *object) bool { return sameNamespace(o.Namespace, namespace) })
}

// behind returns the workloads whose pods a Service selects.
func (x *index) behind(namespace, name string) []*object {
	var workloads []*object
	for _, service := range x.core("Service", namespace, name) {
		var lists [][]*object
		for key, value := range service.Selector {
			lists = append(lists, x.byPodLabel[label{key, value}])
		}
		if len(lists) == 0 {
			continue
		}
		shortest := slices.MinFunc(lists, func(a, b []*object) int { return len(a) - len(b) })
		workloads = append(workloads, filter(shortest, func(o *object) bool {
			return sameNamespace(o.Namespace, service.Namespace) && hasLabels(o.Pod.Labels, service.Selector)
		})...)
	}
	return workloads
}

func hasLabels(labels, wanted map[string]string) bool {
	for key, value := range wanted {
		if got, ok := labels[key]; !ok || got != value {
			return false
		}
	}
	return true
}
