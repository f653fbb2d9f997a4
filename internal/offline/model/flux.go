package model

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/offline/kit"
	"github.com/slipway-k8s/slipway/internal/offline/manifest"
)

// FluxPrefix starts the labels and annotations of Flux's kustomize-controller.
const FluxPrefix = "kustomize.toolkit.fluxcd.io/"

func (r *Release) String() string {
	if r.Owner == nil {
		return "the other manifests"
	}
	return r.Owner.String()
}

// parent returns the release that applies this one's Kustomization or HelmRelease.
func (r *Release) parent() *Release {
	if r.Owner == nil || r.Owner.Release == r {
		return nil
	}
	return r.Owner.Release
}

// moment is a release being applied, or being found ready.
type moment struct {
	// after are the moments that Flux waits for first.
	after []*moment
	// known remembers, for a few other moments, whether this one comes after them.
	known map[*moment]bool
}

// order is a release's place among those of Flux.
type order struct{ applied, ready moment }

// orderReleases links the moments of Flux's releases.
func orderReleases(all []*Release, objects []*Object) {
	var byName, checkers manifest.Namespaced[manifest.Link, *Release]
	for _, r := range all {
		byName.Add(manifest.Link{Kind: r.Owner.Kind, Name: r.Owner.Name}, r.Owner.Namespace, r)
		for _, check := range kit.Value(r.Owner.Kustomization).HealthChecks {
			if !r.checksAll() {
				checkers.Add(manifest.Link{Kind: check.Kind, Name: check.Name}, check.Namespace, r)
			}
		}
	}
	for _, o := range objects {
		if o.checkers = checkers.Get(manifest.Link{Kind: o.Kind, Name: o.Name}, o.Namespace); o.Release.checksAll() {
			o.checkers = append(o.checkers, o.Release)
		}
	}
	for _, r := range all {
		r.ready.after = append(r.ready.after, &r.applied)
		if parent := r.parent(); parent != nil {
			r.applied.after = append(r.applied.after, &parent.applied)
		}
		for _, dependency := range r.dependencies(&byName) {
			r.applied.after = append(r.applied.after, &dependency.ready)
		}
		for _, checker := range r.Owner.checkers {
			checker.ready.after = append(checker.ready.after, &r.ready)
		}
	}
}

// follows searches backwards for the other moment. It remembers the answer on its way, so that a long chain is walked once.
func (m *moment) follows(other *moment) bool {
	seen := map[*moment]bool{m: true}
	var search func(*moment) bool
	search = func(at *moment) bool {
		if answer, known := at.known[other]; known {
			return answer
		}
		found := slices.ContainsFunc(at.after, func(next *moment) bool {
			fresh := !seen[next]
			seen[next] = true
			return next == other || fresh && search(next)
		})
		if found {
			at.remember(other, true)
		}
		return found
	}
	if search(m) {
		return true
	}
	for at := range seen {
		at.remember(other, false)
	}
	return false
}

func (m *moment) remember(other *moment, follows bool) {
	const few = 8
	if m.known == nil || len(m.known) > few {
		m.known = map[*moment]bool{}
	}
	m.known[other] = follows
}

func (r *Release) dependencies(byName *manifest.Namespaced[manifest.Link, *Release]) []*Release {
	var links []manifest.Link
	if spec := r.Owner.Kustomization; spec != nil {
		links = spec.DependsOn
	} else {
		links = r.Owner.HelmRelease.DependsOn
	}
	var found []*Release
	for _, link := range links {
		named := byName.Get(manifest.Link{Kind: r.Owner.Kind, Name: link.Name}, cmp.Or(link.Namespace, r.Owner.Namespace))
		// A repository for several clusters repeats the names, in a folder for each.
		if near := kit.Filter(named, r.IsBeside); len(near) > 0 {
			named = near
		}
		found = append(found, named...)
	}
	return found
}

// IsBeside reports whether the owners of the releases are in one folder.
func (r *Release) IsBeside(other *Release) bool {
	return path.Dir(r.Owner.Source.File.Path) == path.Dir(other.Owner.Source.File.Path)
}

// checksAll reports whether the release counts as ready only once all of its objects are.
func (r *Release) checksAll() bool {
	return r.Owner != nil && (r.Owner.Kustomization == nil || r.Owner.Kustomization.Wait)
}

// AwaitsRelease reports whether Flux applies the release only once the other is ready.
func (r *Release) AwaitsRelease(other *Release) bool { return r.applied.follows(&other.ready) }

// Awaits reports whether Flux applies the release only once the object is ready.
func (r *Release) Awaits(o *Object) bool { return slices.ContainsFunc(o.checkers, r.AwaitsRelease) }

// Follows reports whether Flux applies the release only after it has applied the other.
func (r *Release) Follows(other *Release) bool { return r.applied.follows(&other.applied) }

// Kustomization returns the Kustomization that applies the release, or its HelmRelease.
func (r *Release) Kustomization() *Release {
	if parent := r.parent(); parent != nil && parent.Owner != nil && r.Owner.HelmRelease != nil {
		return parent
	}
	return r
}

// SameName reports whether the releases are one, or the same one for two clusters.
func (r *Release) SameName(other *Release) bool {
	return r == other || r.Owner != nil && other.Owner != nil && r.String() == other.String() && r.Owner.Namespace == other.Owner.Namespace
}

// TemplatesCRDs reports whether a HelmRelease's chart has CRDs among its templates.
func (r *Release) TemplatesCRDs() bool {
	if r.isUnrendered() {
		return r.Owner.HelmRelease.TemplatesCRDs
	}
	return slices.ContainsFunc(r.OfResource("apiextensions.k8s.io", "customresourcedefinitions", ""), func(o *Object) bool {
		return o.Source.InTemplates()
	})
}

func (r *Release) isUnrendered() bool {
	return r.Owner != nil && r.Owner.HelmRelease != nil && len(r.Objects) == 0
}

// FluxOption reads an option as Flux does: from a label or an annotation, in any letter case.
func FluxOption(o *Object, option, value string) bool {
	key := FluxPrefix + option
	return strings.EqualFold(o.Annotations[key], value) || strings.EqualFold(o.Labels[key], value)
}
