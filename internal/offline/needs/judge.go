package needs

import (
	"iter"
	"slices"

	"github.com/slipway-k8s/slipway/internal/offline/guess"
	"github.com/slipway-k8s/slipway/internal/offline/kit"
	"github.com/slipway-k8s/slipway/internal/offline/model"
	"github.com/slipway-k8s/slipway/internal/offline/timeline"
)

// harms reports whether an outcome matters to that kind of need.
func (t *judge) harms(n *Need, p Provider, result Outcome) bool {
	switch {
	case n.Kind == Admission, n.Kind == awaited && result == Deleted && t.Operation == timeline.Uninstall:
		// The first matters only in a cycle. The second is a wait for the object to go.
		return false
	case result == Racing && n.Kind == Schema:
		// Upgrades tell, and the Job that creates the schema has nothing to do in them if there is another.
		migrator, _ := p.Migrator()
		return t.Operation == timeline.Upgrade && (len(n.From.Providers) == 1 || !p.SetsUp(migrator))
	case result == Racing && n.Kind == FirstSchema:
		return t.Step(n.User) == t.Step(p.Object) && !slices.ContainsFunc(n.User.Programs, guess.Program.Waits) && t.IsHook(n.User)
	case result == Racing:
		return n.Kind == Connection && hasFewRetries(n.User)
	case result == Replaced && p.Is("", "ServiceAccount"):
		return n.User.IsWorkload() && t.Chart.UsesToken(n.User)
	case result == Replaced:
		return p.Is("", "PersistentVolumeClaim") || p.IsDatabase() && p.Kind != "Service" && n.Kind == Connection
	case n.Kind == Schema && !n.Patient:
		// A migration after an upgrade, or for upgrades alone, is taken to be a second phase.
		return result == late && t.Operation == timeline.Install && p.ForInstall() && !t.isSetUpEarlier(p.Object, n.User)
	case result == Skipped:
		// Something else may do a Job's work on install, and what other hooks make is no part of the release.
		return t.Operation == timeline.Install && t.Engine == timeline.Helm && !p.outlasts() && n.Kind != setting &&
			kit.HasAny(p.HelmHooks(), "pre-upgrade", "post-upgrade")
	case n.Kind == setting:
		return result == late
	}
	return true
}

// hasFewRetries reports whether a Job gives up within seconds.
func hasFewRetries(o *model.Object) bool {
	return o.IsJob() && o.Job.BackoffLimit != nil && *o.Job.BackoffLimit <= 1
}

// Outcome is how a timeline meets a need. The first is the best.
type Outcome int

// The outcomes.
const (
	met Outcome = iota
	// Racing providers are applied in time, but nothing waits until they are ready.
	Racing
	// Replaced ones are deleted and made again while they are in use.
	Replaced
	// late ones are applied only once the user is ready or complete: a cycle through the installer.
	late
	Deleted
	// Skipped ones are hooks of other operations.
	Skipped
)

// judge holds needs against one timeline.
type judge struct {
	*timeline.Timeline
	graph   *Graph
	samples kit.Memo[*Supply, []Provider]
}

// outcome says how one provider serves a user that is applied at a step.
func (t *judge) outcome(n *Need, at timeline.Step, p Provider) Outcome {
	if p.Release != t.Release {
		if t.Operation == timeline.Install && p.Release.Awaits(n.User) {
			return late
		}
		return met
	}
	l := t.Life(p.Object)
	if p.outlasts() {
		// Each upgrade brings a schema of its own.
		l = timeline.Life{Applied: l.Applied, Existed: l.Ran && n.Kind != Schema, Deleted: timeline.Never}
	}
	present := l.PresentAt(at)
	coming := slices.ContainsFunc(l.Applied, at.Before)
	switch {
	case !present && l.CleanedAfterPre && at.Phase == timeline.Ordinary:
		return Deleted
	case !present && coming && t.Awaits(n.User):
		return late
	case !present && !coming && (l.Ran || len(l.Applied) > 0):
		return Deleted
	case !present && !coming:
		return Skipped
	// A workload makes new pods long after the operation has ended.
	case n.User.IsWorkload() && l.Deleted < t.Life(n.User).Deleted && l.Deleted != timeline.Never:
		return Deleted
	case l.Existed && l.Replaced && len(l.Applied) > 0:
		return Replaced
	case p.Stage == exists || n.Patient || l.Existed:
		return met
	case !t.HoldsUp(p.Object, n.User) || t.WaitDoubt(p.Object) != "":
		return Racing
	}
	return met
}

// sample returns the providers that can differ in their outcome: the earliest of those whose lives are alike.
func (t *judge) sample(s *Supply) []Provider {
	if len(s.Providers) == 1 {
		return s.Providers
	}
	return t.samples.Get(s, func() []Provider {
		type likeness struct {
			release                *model.Release
			stage                  Stage
			existed, ran, replaced bool
			awaited                bool
			steps                  int
			deleted                timeline.Phase
		}
		var sample []Provider
		places := map[likeness]int{}
		for _, p := range s.Providers {
			l := t.Life(p.Object)
			like := likeness{p.Release, p.Stage, l.Existed, l.Ran, l.Replaced, t.Awaits(p.Object), len(l.Applied), l.Deleted}
			if i, known := places[like]; !known {
				places[like], sample = len(sample), append(sample, p)
			} else if t.Step(p.Object).Before(t.Step(sample[i].Object)) {
				sample[i] = p
			}
		}
		return sample
	})
}

// best returns the provider that serves the need best, and how well.
func (t *judge) best(n *Need, at timeline.Step) (best Provider, result Outcome) {
	for _, p := range t.sample(n.From) {
		if o := t.outcome(n, at, p); best.Object == nil || o < result {
			best, result = p, o
		}
		if result == met {
			break
		}
	}
	return best, result
}

// Miss is a need that even its best provider does not meet.
type Miss struct {
	Need     *Need
	Provider Provider
	Outcome  Outcome
}

// Unmet judges every need of every object, each time that the object is applied, and yields the misses that do harm.
func (g *Graph) Unmet(t *timeline.Timeline) iter.Seq[Miss] {
	return func(yield func(Miss) bool) {
		j := &judge{Timeline: t, graph: g}
		for _, o := range t.Objects {
			for _, n := range g.needs[o] {
				for _, at := range t.Life(o).Applied {
					if p, result := j.best(n, at); result != met && j.harms(n, p, result) && !yield(Miss{n, p, result}) {
						return
					}
				}
			}
		}
	}
}

// isSetUpEarlier reports whether a Job of a migration's image, or a tool, sets the application up before the user is applied.
func (t *judge) isSetUpEarlier(migration, user *model.Object) bool {
	p, _ := migration.Migrator()
	return slices.ContainsFunc([]string{"any setup " + p.Repository(), byTool}, func(key string) bool {
		setups := t.graph.migrations[t.Release][key]
		return setups != nil && slices.ContainsFunc(t.sample(setups), func(setup Provider) bool { return t.Precedes(setup.Object, user) })
	})
}
