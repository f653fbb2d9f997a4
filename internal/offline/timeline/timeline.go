// Package timeline says in what order each installer applies, replaces and deletes the objects of a release.
package timeline

import (
	"cmp"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway-k8s/slipway/internal/offline/kit"
	"github.com/slipway-k8s/slipway/internal/offline/manifest"
	"github.com/slipway-k8s/slipway/internal/offline/model"
)

// Operation is what an installer does to a release. To Argo CD and Flux, every sync after the first is an upgrade.
type Operation int

// The operations.
const (
	Install Operation = iota
	Upgrade
	Uninstall
)

// Event is the operation's name in Helm's hooks.
func (op Operation) Event() string { return []string{"install", "upgrade", "delete"}[op] }

// Phase is a part of an operation.
type Phase uint8

// The phases, in order.
const (
	earlier Phase = iota
	crdFolder
	Pre
	endOfPre
	// Ordinary is when the objects that are no hooks are applied, or in an uninstall deleted.
	Ordinary
	Post
	endOfPost
	// expiry is when a finished Job's TTL runs out.
	expiry
	Never
)

// Step is a moment in an operation. The installer finishes one step, and waits
// for its Jobs and workloads, before it starts the next.
type Step struct {
	Phase Phase
	Wave  int
	// Helm runs hooks one by one: those of equal weight by name, then by kind.
	name string
	rank int
}

// Compare orders steps by time.
func (s Step) Compare(other Step) int {
	return cmp.Or(cmp.Compare(s.Phase, other.Phase), cmp.Compare(s.Wave, other.Wave), cmp.Compare(s.name, other.name),
		cmp.Compare(s.rank, other.rank))
}

// Before reports whether the step ends before the other starts.
func (s Step) Before(other Step) bool { return s.Compare(other) < 0 }

// Life is what an operation does to an object.
// Life returns what the operation does to an object. It does nothing to those of other releases.
type Life struct {
	// Applied has several steps for a hook of several phases.
	Applied []Step
	// Existed says that an earlier operation left the object in the cluster, and ran that one applied it at all.
	Existed, Ran bool
	// Replaced says that the installer deletes it each time before it applies it.
	Replaced bool
	// Deleted is when it goes for good. cleanedAfterPre says that it is also gone between the phases of which it is a hook.
	Deleted         Phase
	CleanedAfterPre bool
}

// PresentAt reports whether the object is in the cluster at a step.
func (l Life) PresentAt(at Step) bool {
	if l.CleanedAfterPre && at.Phase > Pre && at.Before(l.Applied[len(l.Applied)-1]) {
		return false
	}
	return at.Phase <= l.Deleted && (l.Existed || len(l.Applied) > 0 && !at.Before(l.Applied[0]))
}

// Timeline is one operation on one release by one installer.
type Timeline struct {
	Chart     *model.Chart
	Release   *model.Release
	Operation Operation
	Installer Installer
	// Engine is what applies the objects: Helm for Helm 3 too, and for a Flux HelmRelease.
	Engine Installer
	// lives is in the order of the release's objects.
	lives []Life
	// Objects are those that the operation applies.
	Objects []*model.Object
}

// Of yields a first install, and the upgrade and the uninstall that may follow it.
func Of(w *model.Chart, r *model.Release, installer Installer) iter.Seq[*Timeline] {
	engine := installer
	if installer == Helm3 || r.Owner != nil && r.Owner.HelmRelease != nil {
		engine = Helm
	}
	return func(yield func(*Timeline) bool) {
		first := make([]Life, len(r.Objects))
		for _, op := range []Operation{Install, Upgrade, Uninstall} {
			t := &Timeline{Chart: w, Release: r, Operation: op, Installer: installer, Engine: engine, lives: first}
			if op != Install {
				t.lives = make([]Life, len(first))
			}
			for i, o := range r.Objects {
				if t.lives[i] = t.live(o, first[i]); t.Applies(o) {
					t.Objects = append(t.Objects, o)
				}
			}
			if !yield(t) {
				return
			}
		}
	}
}

// live works out an object's life, given the one that it had in the install.
func (t *Timeline) live(o *model.Object, first Life) Life {
	l := Life{Ran: len(first.Applied) > 0, Deleted: Never}
	l.Existed = l.Ran && first.Deleted == Never
	switch {
	case t.Engine == ArgoCD:
		l.Applied = argoSteps(o, t.Operation)
	case t.Engine == Helm:
		l.Applied = helmSteps(o, t.Operation)
	case t.Operation != Uninstall:
		l.Applied = []Step{{Phase: Ordinary}}
	}
	hook, expires := t.IsHook(o), o.IsJob() && o.Job.TTLSecondsAfterFinished != nil
	beforeCreation, onSuccess := DeletePolicy(o, t.Engine)
	l.Replaced = hook && beforeCreation
	switch {
	case len(l.Applied) == 0:
		if t.Operation == Uninstall && !hook && !outlivesRelease(o, t.Engine) {
			l.Deleted = Ordinary
		}
	case hook && onSuccess && t.Engine == Helm && l.Applied[len(l.Applied)-1].Phase == Pre:
		l.Deleted = endOfPre
	case hook && onSuccess:
		// Argo CD cleans up only once the whole sync has succeeded.
		l.Deleted, l.CleanedAfterPre = endOfPost, t.Engine == Helm && l.Applied[0].Phase == Pre
	case expires && (hook || t.Engine == Helm):
		l.Deleted = expiry
	}
	return l
}

// Life returns what the operation does to an object. It does nothing to those of other releases.
func (t *Timeline) Life(o *model.Object) Life {
	if o.Release != t.Release {
		return Life{Deleted: Never}
	}
	return t.lives[o.Position]
}

// Applies reports whether the operation sends the object to the cluster.
func (t *Timeline) Applies(o *model.Object) bool { return len(t.Life(o).Applied) > 0 }

// Step returns when the operation first applies the object.
func (t *Timeline) Step(o *model.Object) Step {
	if applied := t.Life(o).Applied; len(applied) > 0 {
		return applied[0]
	}
	return Step{Phase: Never}
}

// Jobs returns those that the operation applies.
func (t *Timeline) Jobs() []*model.Object { return kit.Filter(t.Objects, (*model.Object).IsJob) }

func (t *Timeline) hooks(o *model.Object) []string {
	switch t.Engine {
	case ArgoCD:
		return argoHooks(o)
	case Helm:
		return o.HelmHooks()
	}
	return nil
}

// IsHook reports whether the installer takes the object for a hook.
func (t *Timeline) IsHook(o *model.Object) bool { return len(t.hooks(o)) > 0 }

// Precedes reports whether the operation applies both, and first in an earlier step.
func (t *Timeline) Precedes(first, second *model.Object) bool {
	return t.Applies(second) && t.Step(first).Before(t.Step(second))
}

// Awaits reports whether the installer goes on only once the object is ready or
// complete. It assumes that Helm is told to wait; see waitDoubt.
func (t *Timeline) Awaits(o *model.Object) bool {
	return t.Engine != Helm || !t.IsHook(o) || o.Pod != nil && !o.IsWorkload()
}

// HoldsUp reports whether second is not applied until first is ready or complete.
func (t *Timeline) HoldsUp(first, second *model.Object) bool {
	if first.Release != second.Release {
		return second.Release.Awaits(first)
	}
	return t.Awaits(first) && t.Precedes(first, second)
}

// WaitDoubt is the doubt that the installer waits for the object at all.
func (t *Timeline) WaitDoubt(o *model.Object) string {
	switch {
	case t.Engine != Helm || t.Release.Owner != nil || t.IsHook(o):
		return ""
	case o.IsJob():
		return "Helm waits only with --wait --wait-for-jobs."
	}
	return "Helm waits only with --wait."
}

// when describes an object's step in the words of its own manifest, so that it
// reads the same under every installer that agrees on it.
func (t *Timeline) when(o *model.Object) string {
	if o.Release.Owner != nil && t.Engine == Flux || o.Release != t.Release {
		return "in " + o.Release.String()
	}
	var parts []string
	hooks := t.hooks(o)
	if len(hooks) == 0 && slices.Equal(o.List(model.ArgoHook), []string{"Sync"}) {
		// To Helm it is an ordinary object, which comes to the same.
		hooks = o.List(model.ArgoHook)
	}
	if len(hooks) > 0 {
		parts = append(parts, strings.Join(hooks, ",")+" hook")
	}
	if wave := t.Step(o).Wave; wave != 0 && t.Engine == ArgoCD && o.Annotations[model.ArgoWave] != "" {
		parts = append(parts, "wave "+strconv.Itoa(wave))
	} else if wave != 0 {
		parts = append(parts, "weight "+strconv.Itoa(wave))
	}
	return cmp.Or(strings.Join(parts, ", "), "no hook or wave")
}

// At names an object with its step.
func (t *Timeline) At(o *model.Object) string { return o.String() + " (" + t.when(o) + ")" }

// Guards returns the webhooks that the operation applies.
func (t *Timeline) Guards() []*model.Guard {
	return kit.Filter(t.Release.Guards, func(g *model.Guard) bool { return t.Applies(g.Configuration) })
}

// FluxLeavesAlone reports whether Flux never updates the object.
func FluxLeavesAlone(o *model.Object) bool {
	return model.FluxOption(o, "ssa", "IfNotPresent") || model.FluxOption(o, "ssa", "Ignore") ||
		model.FluxOption(o, "reconcile", "disabled")
}

// Restores reports whether an upgrade, which applies the object, puts the manifest's value back over what a Job or controller wrote.
func (t *Timeline) Restores(o *model.Object) bool {
	if t.Engine != ArgoCD {
		return t.Engine == Helm || !FluxLeavesAlone(o)
	}
	return !slices.ContainsFunc([]manifest.Link{{Kind: o.Kind, Name: o.Name}, {Kind: o.Kind}, {Kind: "*", Name: o.Name}, {Kind: "*"}},
		func(l manifest.Link) bool { return t.Chart.IsSpared(l) })
}

// InOrder returns the objects as the installer sends them. In one step, it goes by kind, and then each in its own way.
func (t *Timeline) InOrder() []*model.Object {
	within := func(o *model.Object) string {
		switch hooked := len(o.Webhooks) > 0; {
		case t.Engine == ArgoCD:
			return o.Name
		case t.Installer == Helm3:
			return o.Kind
		case hooked == (t.Engine == Flux):
			// Helm 4 sends webhook configurations first, and Flux last.
			return "last"
		}
		return "first"
	}
	return slices.SortedStableFunc(slices.Values(t.Objects), func(a, b *model.Object) int {
		return cmp.Or(t.Step(a).Compare(t.Step(b)), kindRank(a.Kind)-kindRank(b.Kind), cmp.Compare(within(a), within(b)),
			len(a.Webhooks)-len(b.Webhooks))
	})
}

// SlipwayJobs returns the Slipway Jobs that the operation applies.
func (t *Timeline) SlipwayJobs() []*model.SlipwayJob {
	var jobs []*model.SlipwayJob
	for _, o := range t.Objects {
		if o.Slipway != nil {
			jobs = append(jobs, o.Slipway)
		}
	}
	return jobs
}
