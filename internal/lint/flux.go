package lint

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/lint/manifest"
)

// fluxPrefix starts the labels and annotations of Flux's kustomize-controller.
const fluxPrefix = "kustomize.toolkit.fluxcd.io/"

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

// orderReleases works out which releases Flux has found ready before it applies each one.
func orderReleases(all []*release) {
	byName, children := map[string][]*release{}, map[*release][]*release{}
	for _, r := range filter(all, func(r *release) bool { return r.owner != nil }) {
		byName[r.owner.Name] = append(byName[r.owner.Name], r)
		children[r.owner.release] = append(children[r.owner.release], r)
	}
	for _, r := range filter(all, func(r *release) bool { return r.owner != nil }) {
		r.dependsOn = r.dependencies(byName)
		candidates := slices.Clone(children[r])
		if spec := r.owner.Kustomization; spec != nil {
			for _, check := range spec.HealthChecks {
				candidates = append(candidates, byName[check.Name]...)
			}
		}
		r.checked = filter(candidates, func(other *release) bool { return r.checks(other.owner) })
	}
	for _, r := range all {
		r.ready = readyBefore(r)
	}
}

// readyBefore follows dependsOn, and the health checks of what it leads to.
func readyBefore(start *release) map[*release]bool {
	ready, visited := map[*release]bool{}, map[*release]bool{}
	var visit, markReady func(*release)
	markReady = func(r *release) {
		if ready[r] {
			return
		}
		ready[r] = true
		visit(r)
		for _, child := range r.checked {
			markReady(child)
		}
	}
	visit = func(r *release) {
		if r == nil || visited[r] {
			return
		}
		visited[r] = true
		for _, dependency := range r.dependsOn {
			markReady(dependency)
		}
		visit(r.parent())
	}
	visit(start)
	return ready
}

func (r *release) dependencies(byName map[string][]*release) []*release {
	var links []manifest.Link
	if spec := r.owner.Kustomization; spec != nil {
		links = spec.DependsOn
	} else {
		links = r.owner.HelmRelease.DependsOn
	}
	var found []*release
	for _, link := range links {
		named := filter(byName[link.Name], func(other *release) bool {
			return other.owner.Kind == r.owner.Kind && sameNamespace(other.owner.Namespace, cmp.Or(link.Namespace, r.owner.Namespace))
		})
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

// checks reports whether the release counts as ready only once the object is.
func (r *release) checks(o *object) bool {
	if r.owner == nil {
		return false
	}
	spec := r.owner.Kustomization
	if spec == nil || spec.Wait {
		return o.release == r
	}
	return slices.ContainsFunc(spec.HealthChecks, func(l manifest.Link) bool {
		return l.Kind == o.Kind && l.Name == o.Name && sameNamespace(l.Namespace, o.Namespace)
	})
}

// awaits reports whether Flux applies the release only once the object is ready.
func (r *release) awaits(o *object) bool {
	for earlier := range r.ready {
		if earlier.checks(o) {
			return true
		}
	}
	return false
}

// follows reports whether Flux applies the release only after it has applied the other.
func (r *release) follows(other *release) bool {
	for earlier := range r.ready {
		if earlier == other || earlier.descendsFrom(other) {
			return true
		}
	}
	return r.descendsFrom(other)
}

func (r *release) descendsFrom(other *release) bool {
	seen := map[*release]bool{}
	for r = r.parent(); r != nil && !seen[r]; r = r.parent() {
		if seen[r] = true; r == other {
			return true
		}
	}
	return false
}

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
		return r.owner, "Move the custom resources into a Kustomization of their own, with dependsOn: [" + link + "]." + wait
	case r.ready[other] && wait != "":
		return r.owner, strings.TrimSpace(wait)
	}
	return r.owner, "Add dependsOn: [" + link + "] to each " + r.owner.Kind + " listed." + wait
}

// sameName reports whether the releases are one, or the same one for two clusters.
func (r *release) sameName(other *release) bool {
	return r == other || r.owner != nil && other.owner != nil && r.String() == other.String() && r.owner.Namespace == other.owner.Namespace
}
