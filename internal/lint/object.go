package lint

import (
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/lint/manifest"
	"github.com/slipway-k8s/slipway/internal/ref"
)

// object is a manifest as one release applies it. Its Namespace is empty if it
// is cluster-wide, or if nothing tells where it goes.
type object struct {
	manifest.Object
	release     *release
	plural      string
	clusterWide bool
	// edited says that kustomize may change the object before it is applied.
	edited bool
}

// list splits an annotation at its commas.
func (o *object) list(annotation string) []string {
	return strings.FieldsFunc(o.Annotations[annotation], func(r rune) bool { return strings.ContainsRune(", \t\r\n", r) })
}

func (o *object) isJob() bool { return o.Is("batch", "Job") }

// isWorkload reports whether the object keeps pods running.
func (o *object) isWorkload() bool { return o.Pod != nil && o.Group == "apps" }

// isCustom reports whether the object's kind comes from a CRD. Kubernetes' own
// groups have no dot or end in k8s.io, as do a few CRDs, which the input must then hold.
func (o *object) isCustom() bool {
	return strings.Contains(o.Group, ".") && !strings.HasSuffix(o.Group, ".k8s.io")
}

// sameNamespace gives an unknown namespace the benefit of the doubt.
func sameNamespace(a, b string) bool { return a == b || a == "" || b == "" }

// named reports whether a reference from a Slipway config means this object.
func (o *object) named(r ref.Ref) bool {
	return o.Name == r.Name && o.plural == r.Resource.Plural && o.Group == r.Resource.Group && sameNamespace(o.Namespace, r.Namespace)
}

func (o *object) needs(secret ref.Ref) bool {
	return sameNamespace(o.Namespace, secret.Namespace) && slices.Contains(o.Pod.Needs, manifest.Need{Kind: "Secret", Name: secret.Name})
}

// index finds objects by name and by what they are.
type index struct {
	objects []*object
	byName  map[string][]*object
	// runners have pods.
	runners []*object
	// issuers have a controller make the Secret of that name.
	issuers map[string][]*object
}

func (x *index) add(o *object) {
	if x.byName == nil {
		x.byName, x.issuers = map[string][]*object{}, map[string][]*object{}
	}
	x.objects = append(x.objects, o)
	x.byName[o.Name] = append(x.byName[o.Name], o)
	if o.Pod != nil {
		x.runners = append(x.runners, o)
	}
	if o.Issues != "" {
		x.issuers[o.Issues] = append(x.issuers[o.Issues], o)
	}
}

// core returns the objects of the core API group that have this kind and name.
func (x *index) core(kind, namespace, name string) []*object {
	return filter(x.byName[name], func(o *object) bool { return o.Is("", kind) && sameNamespace(o.Namespace, namespace) })
}

func (x *index) find(r ref.Ref) []*object {
	return filter(x.byName[r.Name], func(o *object) bool { return o.named(r) })
}

// behind returns the workloads whose pods a Service selects.
func (x *index) behind(namespace, name string) []*object {
	var workloads []*object
	for _, service := range x.core("Service", namespace, name) {
		workloads = append(workloads, filter(x.runners, func(o *object) bool {
			return o.isWorkload() && sameNamespace(o.Namespace, service.Namespace) &&
				len(service.Selector) > 0 && hasLabels(o.Pod.Labels, service.Selector)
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

func filter[T any](items []T, keep func(T) bool) []T {
	var kept []T
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

// every reports whether there are items and all of them pass.
func every[T any](items []T, pass func(T) bool) bool {
	return len(items) > 0 && !slices.ContainsFunc(items, func(item T) bool { return !pass(item) })
}
