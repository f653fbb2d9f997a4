package lint

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

const (
	helmHook   = "helm.sh/hook"
	helmWeight = "helm.sh/hook-weight"
	argoHook   = "argocd.argoproj.io/hook"
	argoWave   = "argocd.argoproj.io/sync-wave"
)

type phase int

const (
	crdFolder phase = iota
	pre
	ordinary
	post
)

// step is when a first install applies an object. The installer finishes one
// step, and waits for its Jobs and workloads, before it starts the next.
type step struct {
	phase phase
	wave  int
	// Helm runs hooks one by one: those of equal weight by name, then by kind.
	name string
	rank int
}

func (s step) before(other step) bool {
	return cmp.Or(cmp.Compare(s.phase, other.phase), cmp.Compare(s.wave, other.wave),
		cmp.Compare(s.name, other.name), cmp.Compare(s.rank, other.rank)) < 0
}

// install is the first install of one release by one installer. Its index
// holds only the objects that are applied then.
type install struct {
	index
	world   *world
	release *release
	// engine is the installer, but Helm for a Flux HelmRelease.
	engine Installer
	steps  map[*object]step
	// byWord is what jobsThatSay has found.
	byWord map[string][]*object
}

func newInstall(w *world, r *release, installer Installer) *install {
	in := &install{world: w, release: r, engine: installer, steps: map[*object]step{}}
	if r.owner != nil && r.owner.HelmRelease != nil {
		in.engine = Helm
	}
	for _, o := range r.objects {
		at, applied := step{phase: ordinary}, true
		switch in.engine {
		case ArgoCD:
			at, applied = argoStep(o)
		case Helm:
			at, applied = helmStep(o)
		case Flux:
		}
		if applied {
			in.steps[o] = at
			in.add(o)
		}
	}
	return in
}

// helmHooks returns the object's hook events, which Helm reads in any letter case.
func helmHooks(o *object) []string { return words(strings.ToLower(o.Annotations[helmHook])) }

func helmStep(o *object) (step, bool) {
	hooks := helmHooks(o)
	switch {
	case o.Source.InCRDFolder():
		return step{phase: crdFolder}, true
	case len(hooks) == 0:
		return step{phase: ordinary}, true
	}
	at := step{phase: post, wave: number(o.Annotations[helmWeight]), name: o.Name}
	at.rank, _ = kindRank(o.Kind)
	if slices.Contains(hooks, "pre-install") {
		at.phase = pre
	}
	return at, at.phase == pre || slices.Contains(hooks, "post-install")
}

// argoStep reads Helm's hooks and weights only where Argo CD's own are absent,
// and cannot tell an install from an upgrade.
func argoStep(o *object) (step, bool) {
	at := step{phase: ordinary, wave: number(cmp.Or(o.Annotations[argoWave], o.Annotations[helmWeight]))}
	hooks := argoHooks(o)
	has := func(names ...string) bool {
		return slices.ContainsFunc(hooks, func(hook string) bool { return slices.Contains(names, hook) })
	}
	switch {
	case len(hooks) == 0:
	case has("PreSync", "pre-install", "pre-upgrade"):
		at.phase = pre
	case has("Sync"):
	case has("PostSync", "post-install", "post-upgrade"):
		at.phase = post
	default:
		return at, false
	}
	return at, true
}

func argoHooks(o *object) []string {
	if hooks := o.list(argoHook); len(hooks) > 0 || o.Annotations[helmHook] == "crd-install" {
		return hooks
	}
	return o.list(helmHook)
}

// number reads a wave or weight. Both installers take anything else as 0.
func number(text string) int {
	n, _ := strconv.Atoi(text)
	return n
}

func (in *install) applies(o *object) bool {
	_, applied := in.steps[o]
	return applied
}

func (in *install) isHook(o *object) bool {
	return in.engine == ArgoCD && len(argoHooks(o)) > 0 || in.engine == Helm && len(helmHooks(o)) > 0
}

// precedes reports whether first is applied in an earlier step of this install than second.
func (in *install) precedes(first, second *object) bool {
	return in.applies(first) && in.applies(second) && in.steps[first].before(in.steps[second])
}

// holdsUp reports whether second is not applied until first is ready or complete.
// It assumes that Helm is told to wait; see waitDoubt.
func (in *install) holdsUp(first, second *object) bool {
	if first.release != second.release {
		return second.release.awaits(first)
	}
	awaited := in.engine != Helm || !in.isHook(first) || !first.isWorkload()
	return awaited && in.precedes(first, second)
}

// waitDoubt is the doubt that the installer waits for the object at all.
func (in *install) waitDoubt(o *object) string {
	switch {
	case in.engine != Helm || in.release.owner != nil || in.isHook(o):
		return ""
	case o.isJob():
		return "Helm waits only with --wait --wait-for-jobs."
	}
	return "Helm waits only with --wait."
}

// when describes an object's step in the words of its own manifest, so that it
// reads the same under every installer that agrees on it.
func (in *install) when(o *object) string {
	if o.release.owner != nil && in.engine == Flux || o.release != in.release {
		return "in " + o.release.String()
	}
	var parts []string
	if in.isHook(o) {
		hooks := o.list(helmHook)
		if in.engine == ArgoCD {
			hooks = argoHooks(o)
		}
		parts = append(parts, strings.Join(hooks, ",")+" hook")
	}
	if wave := in.steps[o].wave; wave != 0 && in.engine == ArgoCD && o.Annotations[argoWave] != "" {
		parts = append(parts, "wave "+strconv.Itoa(wave))
	} else if wave != 0 {
		parts = append(parts, "weight "+strconv.Itoa(wave))
	}
	return cmp.Or(strings.Join(parts, ", "), "no hook or wave")
}

// at names an object with its step.
func (in *install) at(o *object) string { return o.String() + " (" + in.when(o) + ")" }
