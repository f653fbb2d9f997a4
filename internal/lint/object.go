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
	// runsSlipway says that the object is one of the world's jobs.
	runsSlipway bool
}

// list splits an annotation at its commas.
func (o *object) list(annotation string) []string { return words(o.Annotations[annotation]) }

func words(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(", \t\r\n", r) })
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

// namespaceDoubt is the doubt that is left when the object only may be in the namespace.
func (o *object) namespaceDoubt(namespace string) string {
	if o.clusterWide || o.Namespace == namespace {
		return ""
	}
	return "That is, if they go to the same namespace, which the manifests leave open; pass -n."
}

func (o *object) resource() groupResource { return groupResource{o.Group, o.plural} }

// named reports whether a reference from a Slipway config means this object.
func (o *object) named(r ref.Ref) bool {
	return o.Name == r.Name && o.resource() == resourceOf(r) && sameNamespace(o.Namespace, r.Namespace)
}

func (o *object) needs(secret ref.Ref) bool {
	return sameNamespace(o.Namespace, secret.Namespace) && slices.Contains(o.Pod.Needs, manifest.Need{Kind: "Secret", Name: secret.Name})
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
