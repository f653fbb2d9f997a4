package lint

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/offline/manifest"
)

// fluxPrefix starts the labels and annotations of Flux's kustomize-controller.
const fluxPrefix = "kustomize.toolkit.fluxcd.io/"

// pruneFirst keeps Flux from deleting an object that leaves its Kustomization.
const pruneFirst = "If Flux has applied them, first annotate them with " + fluxPrefix + "prune: disabled."

func (r *release) String() string {
	if r.owner == nil {
		return "the other manifests"
	}
	return r.owner.String()
}

// parent returns the release that applies this one's Kustomization or HelmRelease.
func (r *release) parent() *release {
	if r.owner == nil || r.owner.release == r {
		return nil
	}
	return r.owner.release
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
func orderReleases(all []*release, objects []*object) {
	var byName, checkers manifest.Namespaced[manifest.Link, *release]
	for _, r := range all {
		byName.Add(manifest.Link{Kind: r.owner.Kind, Name: r.owner.Name}, r.owner.Namespace, r)
		for _, check := range value(r.owner.Kustomization).HealthChecks {
			if !r.checksAll() {
				checkers.Add(manifest.Link{Kind: check.Kind, Name: check.Name}, check.Namespace, r)
			}
		}
	}
	for _, o := range objects {
		if o.checkers = checkers.Get(manifest.Link{Kind: o.Kind, Name: o.Name}, o.Namespace); o.release.checksAll() {
			o.checkers = append(o.checkers, o.release)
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
		for _, checker := range r.owner.checkers {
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

func (r *release) dependencies(byName *manifest.Namespaced[manifest.Link, *release]) []*release {
	var links []manifest.Link
	if spec := r.owner.Kustomization; spec != nil {
		links = spec.DependsOn
	} else {
		links = r.owner.HelmRelease.DependsOn
	}
	var found []*release
	for _, link := range links {
		named := byName.Get(manifest.Link{Kind: r.owner.Kind, Name: link.Name}, cmp.Or(link.Namespace, r.owner.Namespace))
		// A repository for several clusters repeats the names, in a folder for each.
		if near := filter(named, r.isBeside); len(near) > 0 {
			named = near
		}
		found = append(found, named...)
	}
	return found
}

func (r *release) isBeside(other *release) bool {
	return path.Dir(r.owner.Source.File.Path) == path.Dir(other.owner.Source.File.Path)
}

// checksAll reports whether the release counts as ready only once all of its objects are.
func (r *release) checksAll() bool {
	return r.owner != nil && (r.owner.Kustomization == nil || r.owner.Kustomization.Wait)
}

// awaitsRelease reports whether Flux applies the release only once the other is ready.
func (r *release) awaitsRelease(other *release) bool { return r.applied.follows(&other.ready) }

// awaits reports whether Flux applies the release only once the object is ready.
func (r *release) awaits(o *object) bool { return slices.ContainsFunc(o.checkers, r.awaitsRelease) }

// follows reports whether Flux applies the release only after it has applied the other.
func (r *release) follows(other *release) bool { return r.applied.follows(&other.applied) }

// kustomization returns the Kustomization that applies the release, or its HelmRelease.
func (r *release) kustomization() *release {
	if parent := r.parent(); parent != nil && parent.owner != nil && r.owner.HelmRelease != nil {
		return parent
	}
	return r
}

// waitFix says how to hold a release back until another is ready, and which object
// to change. It does not name that object, so that all with the same fix are one finding.
func (r *release) waitFix(other *release) (change *object, fix string) {
	if r.owner.Kind != other.owner.Kind {
		r, other = r.kustomization(), other.kustomization()
	}
	link := "{name: " + other.owner.Name + "}"
	if other.owner.Namespace != r.owner.Namespace && other.owner.Namespace != "" {
		link = "{name: " + other.owner.Name + ", namespace: " + other.owner.Namespace + "}"
	}
	wait := ""
	if spec := other.owner.Kustomization; spec != nil && !spec.Wait {
		wait = " Set wait: true on " + other.String() + "."
	}
	switch {
	case r == other || other.follows(r):
		return r.owner, "Move the custom resources into a Kustomization of their own, with dependsOn: [" + link + "]." + wait + " " + pruneFirst
	case r.awaitsRelease(other) && wait != "":
		return r.owner, strings.TrimSpace(wait)
	}
	return r.owner, "Add dependsOn: [" + link + "] to each " + r.owner.Kind + " listed." + wait
}

// sameName reports whether the releases are one, or the same one for two clusters.
func (r *release) sameName(other *release) bool {
	return r == other || r.owner != nil && other.owner != nil && r.String() == other.String() && r.owner.Namespace == other.owner.Namespace
}
