package lint

import (
	"cmp"
	"iter"
	"slices"
	"strconv"
	"strings"
)

// operation is what an installer does to a release. To Argo CD and Flux, every sync after the first is an upgrade.
type operation int

const (
	install operation = iota
	upgrade
	uninstall
)

// event is the operation's name in Helm's hooks.
func (op operation) event() string { return []string{"install", "upgrade", "delete"}[op] }

type phase uint8

const (
	earlier phase = iota
	crdFolder
	pre
	endOfPre
	// ordinary is when the objects that are no hooks are applied, or in an uninstall deleted.
	ordinary
	post
	endOfPost
	// expiry is when a finished Job's TTL runs out.
	expiry
	never
)

// step is a moment in an operation. The installer finishes one step, and waits
// for its Jobs and workloads, before it starts the next.
type step struct {
	phase phase
	wave  int
	// Helm runs hooks one by one: those of equal weight by name, then by kind.
	name string
	rank int
}

func (s step) compare(other step) int {
	return cmp.Or(cmp.Compare(s.phase, other.phase), cmp.Compare(s.wave, other.wave), cmp.Compare(s.name, other.name), cmp.Compare(s.rank, other.rank))
}

func (s step) before(other step) bool { return s.compare(other) < 0 }

// life is what an operation does to an object.
type life struct {
	// applied has several steps for a hook of several phases.
	applied []step
	// existed says that an earlier operation left the object in the cluster, and ran that one applied it at all.
	existed, ran bool
	// replaced says that the installer deletes it each time before it applies it.
	replaced bool
	// deleted is when it goes for good. cleanedAfterPre says that it is also gone between the phases of which it is a hook.
	deleted         phase
	cleanedAfterPre bool
}

// presentAt reports whether the object is in the cluster at a step.
func (l life) presentAt(at step) bool {
	if l.cleanedAfterPre && at.phase > pre && at.before(l.applied[len(l.applied)-1]) {
		return false
	}
	return at.phase <= l.deleted && (l.existed || len(l.applied) > 0 && !at.before(l.applied[0]))
}

// timeline is one operation on one release by one installer.
type timeline struct {
	world     *world
	release   *release
	operation operation
	installer Installer
	// engine is what applies the objects: Helm for Helm 3 too, and for a Flux HelmRelease.
	engine Installer
	// lives is in the order of the release's objects.
	lives []life
	// objects are those that the operation applies.
	objects []*object
	// samples holds the results of sample.
	samples memo[*supply, []provider]
}

// timelines yields a first install, and the upgrade and the uninstall that may follow it.
func timelines(w *world, r *release, installer Installer) iter.Seq[*timeline] {
	engine := installer
	if installer == Helm3 || r.owner != nil && r.owner.HelmRelease != nil {
		engine = Helm
	}
	return func(yield func(*timeline) bool) {
		first := make([]life, len(r.Objects))
		for _, op := range []operation{install, upgrade, uninstall} {
			t := &timeline{world: w, release: r, operation: op, installer: installer, engine: engine, lives: first}
			if op != install {
				t.lives = make([]life, len(first))
			}
			for i, o := range r.Objects {
				if t.lives[i] = t.live(o, first[i]); t.applies(o) {
					t.objects = append(t.objects, o)
				}
			}
			if !yield(t) {
				return
			}
		}
	}
}

// live works out an object's life, given the one that it had in the install.
func (t *timeline) live(o *object, first life) life {
	l := life{ran: len(first.applied) > 0, deleted: never}
	l.existed = l.ran && first.deleted == never
	switch {
	case t.engine == ArgoCD:
		l.applied = argoSteps(o, t.operation)
	case t.engine == Helm:
		l.applied = helmSteps(o, t.operation)
	case t.operation != uninstall:
		l.applied = []step{{phase: ordinary}}
	}
	hook, expires := t.isHook(o), o.IsJob() && o.Job.TTLSecondsAfterFinished != nil
	beforeCreation, onSuccess := deletePolicy(o, t.engine)
	l.replaced = hook && beforeCreation
	switch {
	case len(l.applied) == 0:
		if t.operation == uninstall && !hook && !outlivesRelease(o, t.engine) {
			l.deleted = ordinary
		}
	case hook && onSuccess && t.engine == Helm && l.applied[len(l.applied)-1].phase == pre:
		l.deleted = endOfPre
	case hook && onSuccess:
		// Argo CD cleans up only once the whole sync has succeeded.
		l.deleted, l.cleanedAfterPre = endOfPost, t.engine == Helm && l.applied[0].phase == pre
	case expires && (hook || t.engine == Helm):
		l.deleted = expiry
	}
	return l
}

func (t *timeline) life(o *object) life {
	if o.release != t.release {
		return life{deleted: never}
	}
	return t.lives[o.position]
}

func (t *timeline) applies(o *object) bool { return len(t.life(o).applied) > 0 }

// step returns when the operation first applies the object.
func (t *timeline) step(o *object) step {
	if applied := t.life(o).applied; len(applied) > 0 {
		return applied[0]
	}
	return step{phase: never}
}

func (t *timeline) jobs() []*object { return filter(t.objects, (*object).IsJob) }

func (t *timeline) hooks(o *object) []string {
	switch t.engine {
	case ArgoCD:
		return argoHooks(o)
	case Helm:
		return helmHooks(o)
	}
	return nil
}

func (t *timeline) isHook(o *object) bool { return len(t.hooks(o)) > 0 }

// precedes reports whether the operation applies both, and first in an earlier step.
func (t *timeline) precedes(first, second *object) bool {
	return t.applies(second) && t.step(first).before(t.step(second))
}

// awaits reports whether the installer goes on only once the object is ready or
// complete. It assumes that Helm is told to wait; see waitDoubt.
func (t *timeline) awaits(o *object) bool {
	return t.engine != Helm || !t.isHook(o) || o.Pod != nil && !o.IsWorkload()
}

// holdsUp reports whether second is not applied until first is ready or complete.
func (t *timeline) holdsUp(first, second *object) bool {
	if first.release != second.release {
		return second.release.awaits(first)
	}
	return t.awaits(first) && t.precedes(first, second)
}

// waitDoubt is the doubt that the installer waits for the object at all.
func (t *timeline) waitDoubt(o *object) string {
	switch {
	case t.engine != Helm || t.release.owner != nil || t.isHook(o):
		return ""
	case o.IsJob():
		return "Helm waits only with --wait --wait-for-jobs."
	}
	return "Helm waits only with --wait."
}

// when describes an object's step in the words of its own manifest, so that it
// reads the same under every installer that agrees on it.
func (t *timeline) when(o *object) string {
	if o.release.owner != nil && t.engine == Flux || o.release != t.release {
		return "in " + o.release.String()
	}
	var parts []string
	hooks := t.hooks(o)
	if len(hooks) == 0 && slices.Equal(o.list(argoHook), []string{"Sync"}) {
		// To Helm it is an ordinary object, which comes to the same.
		hooks = o.list(argoHook)
	}
	if len(hooks) > 0 {
		parts = append(parts, strings.Join(hooks, ",")+" hook")
	}
	if wave := t.step(o).wave; wave != 0 && t.engine == ArgoCD && o.Annotations[argoWave] != "" {
		parts = append(parts, "wave "+strconv.Itoa(wave))
	} else if wave != 0 {
		parts = append(parts, "weight "+strconv.Itoa(wave))
	}
	return cmp.Or(strings.Join(parts, ", "), "no hook or wave")
}

// at names an object with its step.
func (t *timeline) at(o *object) string { return o.String() + " (" + t.when(o) + ")" }
