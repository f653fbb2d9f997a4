package lint

import (
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/offline/guess"
	"github.com/slipway-k8s/slipway/internal/offline/manifest"
	"github.com/slipway-k8s/slipway/internal/ref"
)

// object is a manifest as one release applies it. Its Namespace is empty if it
// is cluster-wide, or if nothing tells where it goes.
type object struct {
	manifest.Object
	release *release
	// position is its place among the release's objects.
	position int
	// edited says that kustomize may change the object before it is applied.
	edited bool
	// checkers are the Flux releases that count as ready only once it is.
	checkers []*release

	// title holds the traits of a Job's name.
	title guess.Trait
	// programs and needs are those of its pods.
	programs []program
	needs    []*need
	// slipway is set on a Job that runs Slipway.
	slipway *slipwayJob
}

// list splits an annotation at its commas.
func (o *object) list(annotation string) []string { return words(o.Annotations[annotation]) }

func words(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(", \t\r\n", r) })
}

// namespaceDoubt is the doubt that is left when the object only may be in the namespace.
func (o *object) namespaceDoubt(namespace string) string {
	if o.ClusterWide || o.Namespace == namespace || o.Namespace != "" && namespace != "" {
		return ""
	}
	return "That is, if they go to the same namespace, which the manifests leave open; pass -n."
}

func (o *object) ref() ref.Ref {
	return ref.Ref{Resource: ref.Resource{Group: o.Group, Plural: o.Plural}, Namespace: o.Namespace, Name: o.Name}
}

// named reports whether a reference from a Slipway config means this object.
func (o *object) named(r ref.Ref) bool {
	return o.Name == r.Name && o.Group == r.Resource.Group && o.Plural == r.Resource.Plural && manifest.SameNamespace(o.Namespace, r.Namespace)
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

func hasAny[T comparable](items []T, wanted ...T) bool {
	return slices.ContainsFunc(items, func(item T) bool { return slices.Contains(wanted, item) })
}

// has reads a list of a webhook's or a role's rule, in which * stands for everything.
func has[T ~string](list []T, value string) bool { return hasAny(list, T(value), "*") }

func value[T any](p *T) (v T) {
	if p != nil {
		v = *p
	}
	return v
}

// memo keeps results that many objects share, so that the work grows with the input and not with its square.
type memo[K comparable, V any] map[K]V

func (m *memo[K, V]) get(key K, compute func() V) V {
	result, known := (*m)[key]
	if !known {
		if result = compute(); *m == nil {
			*m = memo[K, V]{}
		}
		(*m)[key] = result
	}
	return result
}
