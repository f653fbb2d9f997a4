package lint

import "slices"

// need is something without which an object's pods cannot start, or its Job cannot finish.
type need struct {
	kind needKind
	user *object
	// what follows the user's name in a sentence: "cannot start without Secret/db".
	what string
	// from holds the providers, of which any one is enough.
	from *supply
	// blocks is the first stage that the user cannot reach without it.
	blocks stage
	// inferred says that it was read from a command, a name or an image, and doubt what else leaves it open.
	inferred bool
	doubt    string
	// patient says that the user waits, where others fail or go on regardless.
	patient bool
	// section is the part of a Slipway config that has the need.
	section string
}

type needKind int

const (
	// byPod is an object that the pod's spec refers to.
	byPod needKind = iota
	rights
	// awaited is an object that a command, or Slipway's config, waits for.
	awaited
	// connection is a Service that a command connects to, or the pods behind it.
	connection
	// setting is a server whose address the pod is given, but may have no use for.
	setting
	schema
	// firstSchema is what a migration needs of the Job that creates the schema.
	firstSchema
	holdKey
	// admission is a webhook's answer to one of Slipway's own writes.
	admission
)

// stage is how far a provider must have come. Needs and providers meet in stages, so that a Job
// may make a Secret and then wait for the pods that mount it without that being a cycle.
type stage int

const (
	// exists is reached once the object is applied.
	exists stage = iota
	// started pods can make Secrets.
	started
	// migrated Jobs have done their work on a database, and Slipway has opened the hold.
	migrated
	// ready is a workload that serves, or a Job that is complete.
	ready
)

// provider meets a need once it has reached a stage. What a Job does on its way outlasts it.
type provider struct {
	*object
	stage stage
}

func (p provider) outlasts() bool { return p.stage == started || p.stage == migrated }

// supply is a list of providers. The needs for one thing share it, so that it is judged once.
type supply struct{ providers []provider }

// supplyOf returns nil if there are no objects: what the input lacks is taken to be in the cluster.
func supplyOf(at stage, objects []*object) *supply { return (*supply)(nil).and(at, objects) }

func (s *supply) and(at stage, objects []*object) *supply {
	for _, o := range objects {
		if s == nil {
			s = &supply{}
		}
		s.providers = append(s.providers, provider{o, at})
	}
	return s
}

func (s *supply) objects() []*object {
	objects := make([]*object, len(s.providers))
	for i, p := range s.providers {
		objects[i] = p.object
	}
	return objects
}

// add records a need, unless the input has nothing to provide it or the object is its only provider.
func (o *object) add(n need) {
	if n.from != nil && (len(n.from.providers) > 1 || n.from.providers[0].object != o || n.kind == admission) {
		n.user, o.needs = o, append(o.needs, &n)
	}
}

// outcome is how a timeline meets a need. The first is the best.
type outcome int

const (
	met outcome = iota
	// racing providers are applied in time, but nothing waits until they are ready.
	racing
	// replaced ones are deleted and made again while they are in use.
	replaced
	// late ones are applied only once the user is ready or complete: a cycle through the installer.
	late
	deleted
	// skipped ones are hooks of other operations.
	skipped
)

// judge says how one provider serves a user that is applied at a step.
func (t *timeline) judge(n *need, at step, p provider) outcome {
	if p.release != t.release {
		if t.operation == install && p.release.awaits(n.user) {
			return late
		}
		return met
	}
	l := t.life(p.object)
	if p.outlasts() {
		// Each upgrade brings a schema of its own.
		l = life{applied: l.applied, existed: l.ran && n.kind != schema, deleted: never}
	}
	present := l.presentAt(at)
	coming := slices.ContainsFunc(l.applied, at.before)
	switch {
	case !present && l.cleanedAfterPre && at.phase == ordinary:
		return deleted
	case !present && coming && t.awaits(n.user):
		return late
	case !present && !coming && (l.ran || len(l.applied) > 0):
		return deleted
	case !present && !coming:
		return skipped
	// A workload makes new pods long after the operation has ended.
	case n.user.IsWorkload() && l.deleted < t.life(n.user).deleted && l.deleted != never:
		return deleted
	case l.existed && l.replaced && len(l.applied) > 0:
		return replaced
	case p.stage == exists || n.patient || l.existed:
		return met
	case !t.holdsUp(p.object, n.user) || t.waitDoubt(p.object) != "":
		return racing
	}
	return met
}

// sample returns the providers that can differ in their outcome: the earliest of those whose lives are alike.
func (t *timeline) sample(s *supply) []provider {
	if len(s.providers) == 1 {
		return s.providers
	}
	return t.samples.get(s, func() []provider {
		type likeness struct {
			release                *release
			stage                  stage
			existed, ran, replaced bool
			awaited                bool
			steps                  int
			deleted                phase
		}
		var sample []provider
		places := map[likeness]int{}
		for _, p := range s.providers {
			l := t.life(p.object)
			like := likeness{p.release, p.stage, l.existed, l.ran, l.replaced, t.awaits(p.object), len(l.applied), l.deleted}
			if i, known := places[like]; !known {
				places[like], sample = len(sample), append(sample, p)
			} else if t.step(p.object).before(t.step(sample[i].object)) {
				sample[i] = p
			}
		}
		return sample
	})
}

// best returns the provider that serves the need best, and how well.
func (t *timeline) best(n *need, at step) (best provider, result outcome) {
	for _, p := range t.sample(n.from) {
		if o := t.judge(n, at, p); best.object == nil || o < result {
			best, result = p, o
		}
		if result == met {
			break
		}
	}
	return best, result
}

// unmetNeeds judges every need of every object, each time that the object is applied.
func unmetNeeds(t *timeline, report func(verdict)) {
	listed := map[*supply]bool{}
	for _, o := range t.objects {
		for _, n := range o.needs {
			for _, at := range t.life(o).applied {
				p, result := t.best(n, at)
				v, matters := t.explain(n, p, result)
				if !matters {
					continue
				}
				if !listed[n.from] {
					listed[n.from], v.others = true, filter(n.from.objects(), t.applies)
				}
				report(v)
			}
		}
	}
}
