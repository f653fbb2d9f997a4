package model

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway-k8s/slipway/internal/offline/guess"
	"github.com/slipway-k8s/slipway/internal/offline/kit"
	"github.com/slipway-k8s/slipway/internal/offline/manifest"
	"github.com/slipway-k8s/slipway/internal/ref"
)

// Object is a manifest as one release applies it. Its Namespace is empty if it
// is cluster-wide, or if nothing tells where it goes.
type Object struct {
	manifest.Object
	Release *Release
	// Position is its place among the release's objects.
	Position int
	// Edited says that kustomize may change the object before it is applied.
	Edited bool
	// checkers are the Flux releases that count as ready only once it is.
	checkers []*Release

	// title holds the traits of a Job's name.
	title guess.Trait
	// Programs are the containers of its pods.
	Programs []guess.Program
	// Slipway is set on a Job that runs Slipway.
	Slipway *SlipwayJob
}

// List splits an annotation at its commas.
func (o *Object) List(annotation string) []string { return Words(o.Annotations[annotation]) }

// Words splits a list at its commas and spaces.
func Words(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(", \t\r\n", r) })
}

// NamespaceDoubt is the doubt that is left when the object only may be in the namespace.
func (o *Object) NamespaceDoubt(namespace string) string {
	if o.ClusterWide || o.Namespace == namespace || o.Namespace != "" && namespace != "" {
		return ""
	}
	return "That is, if they go to the same namespace, which the manifests leave open; pass -n."
}

// Ref names the object as a config would.
func (o *Object) Ref() ref.Ref {
	resource, err := ref.ParseResource(strings.TrimSuffix(o.Plural+"."+o.Group, "."))
	if err != nil {
		resource = ref.Resource{Group: o.Group, Plural: o.Plural}
	}
	return resource.Named(o.Namespace, o.Name)
}

// Named reports whether a reference from a Slipway config means this object.
func (o *Object) Named(r ref.Ref) bool {
	return o.Name == r.Name && o.Group == r.Resource.Group && o.Plural == r.Resource.Plural &&
		manifest.SameNamespace(o.Namespace, r.Namespace)
}

// allows reads a list of a webhook's or a role's rule, in which * stands for everything.
func allows[T ~string](list []T, value string) bool { return kit.HasAny(list, T(value), "*") }

// IsFilled is false only for a Secret with no value.
func (o *Object) IsFilled() bool { return o.Secret == nil || o.Secret.FilledKeys > 0 }

func (o *Object) podLabels() labels.Set {
	if o.IsJob() {
		return labels.Merge(o.Pod.Labels, labels.Set{"job-name": o.Name, "batch.kubernetes.io/job-name": o.Name})
	}
	return o.Pod.Labels
}

// ownLabels returns the labels that an object has in the cluster. A Job with none gets those of its pods.
func (o *Object) ownLabels() labels.Set {
	if o.IsJob() && len(o.Labels) == 0 {
		return o.podLabels()
	}
	return o.Labels
}

// Migrator returns the container with which a Job appears to migrate a database.
func (o *Object) Migrator() (guess.Program, bool) {
	if !o.IsJob() || o.Slipway != nil {
		return guess.Program{}, false
	}
	main := kit.Filter(o.Programs, func(p guess.Program) bool { return !p.First && !p.IsSidecar() })
	if i := slices.IndexFunc(main, func(p guess.Program) bool { return p.Has(guess.Migrates) }); i >= 0 {
		return main[i], !main[i].OnlyChecksSchema()
	}
	// A Job may do its work in init containers.
	if i := slices.IndexFunc(o.Programs, func(p guess.Program) bool { return p.Has(guess.Migrates) && !p.ChecksSchema() }); i >= 0 {
		return o.Programs[i], true
	}
	if len(main) > 0 && o.title&guess.Migrates != 0 && len(main[0].Script.Requests) == 0 && !main[0].Script.Has(guess.Seeds) {
		return main[0], true
	}
	return guess.Program{}, false
}

// IsMigration reports whether the object has a Migrator.
func (o *Object) IsMigration() bool {
	_, migrates := o.Migrator()
	return migrates
}

// SetsUp reports whether a migration appears to make the first schema.
func (o *Object) SetsUp(migrator guess.Program) bool {
	return migrator.Script.Has(guess.Bootstraps) || o.title&guess.Bootstraps != 0
}

// IsDatabase reports whether the object appears to run a database.
func (o *Object) IsDatabase() bool {
	return o.Group == "postgresql.cnpg.io" || o.IsWorkload() && slices.ContainsFunc(o.Programs, guess.Program.IsDatabase)
}

// Runs reports whether one of the object's containers has that image, in any version.
func (o *Object) Runs(repository string) bool {
	return repository != "" && slices.ContainsFunc(o.Programs, func(p guess.Program) bool { return p.Repository() == repository })
}
