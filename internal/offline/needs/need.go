// Package needs lists what each pod and Job of a chart waits for, and judges whether a timeline provides it in time.
package needs

import (
	"github.com/slipway-k8s/slipway/internal/offline/kit"
	"github.com/slipway-k8s/slipway/internal/offline/model"
)

// Graph holds what each object of a chart needs, under any installer.
type Graph struct {
	chart  *model.Chart
	needs  map[*model.Object][]*Need
	cycles map[*model.Release][][]*Need
	// migrations holds the Jobs that migrate, by what ties a workload to them.
	migrations map[*model.Release]map[string]*Supply
	supplies   kit.Memo[supplyKey, *Supply]
}

// New finds the needs, and the cycles among them.
func New(chart *model.Chart) *Graph {
	g := &Graph{chart: chart, needs: map[*model.Object][]*Need{}, cycles: map[*model.Release][][]*Need{},
		migrations: map[*model.Release]map[string]*Supply{}}
	applications := map[string]bool{}
	for _, o := range kit.Filter(chart.Runners, func(o *model.Object) bool { return o.IsWorkload() && !o.IsDatabase() }) {
		for _, p := range o.Programs {
			applications[p.Repository()] = applications[p.Repository()] || !p.First
		}
	}
	for _, job := range chart.Runners {
		g.indexMigration(job, applications)
	}
	g.findNeeds()
	g.findCycles()
	return g
}

// Of returns an object's needs.
func (g *Graph) Of(o *model.Object) []*Need { return g.needs[o] }

// Cycles returns those that start in a release. Each need waits for the user of the next, and the last for that of the first.
func (g *Graph) Cycles(r *model.Release) [][]*Need { return g.cycles[r] }

// supplyKey names what a supply is of, as one release sees it.
type supplyKey struct {
	release               *model.Release
	what, namespace, name string
}

func (g *Graph) supply(o *model.Object, what, namespace, name string, compute func() *Supply) *Supply {
	return g.supplies.Get(supplyKey{o.Release, what, namespace, name}, compute)
}

// Need is something without which an object's pods cannot start, or its Job cannot finish.
type Need struct {
	Kind Kind
	User *model.Object
	// What follows the user's name in a sentence: "cannot start without Secret/db".
	What string
	// From holds the providers, of which any one is enough.
	From *Supply
	// Blocks is the first stage that the user cannot reach without it.
	Blocks Stage
	// Inferred says that it was read from a command, a name or an image, and doubt what else leaves it open.
	Inferred bool
	Doubt    string
	// Patient says that the user waits, where others fail or go on regardless.
	Patient bool
	// Section is the part of a Slipway config that has the need.
	Section string
}

// Kind says how a need came to be known.
type Kind int

// The kinds.
const (
	// ByPod is an object that the pod's spec refers to.
	ByPod Kind = iota
	rights
	// awaited is an object that a command, or Slipway's config, waits for.
	awaited
	// Connection is a Service that a command connects to, or the pods behind it.
	Connection
	// setting is a server whose address the pod is given, but may have no use for.
	setting
	Schema
	// FirstSchema is what a migration needs of the Job that creates the schema.
	FirstSchema
	HoldKey
	// Admission is a webhook's answer to one of Slipway's own writes.
	Admission
)

// Stage is how far a provider must have come. Needs and providers meet in stages, so that a Job
// may make a Secret and then wait for the pods that mount it without that being a cycle.
type Stage int

// The stages.
const (
	// exists is reached once the object is applied.
	exists Stage = iota
	// started pods can make Secrets.
	started
	// migrated Jobs have done their work on a database, and Slipway has opened the hold.
	migrated
	// Ready is a workload that serves, or a Job that is complete.
	Ready
)

// Provider meets a need once it has reached a stage. What a Job does on its way outlasts it.
type Provider struct {
	*model.Object
	Stage Stage
}

func (p Provider) outlasts() bool { return p.Stage == started || p.Stage == migrated }

// Supply is a list of providers. The needs for one thing share it, so that it is judged once.
type Supply struct{ Providers []Provider }

// supplyOf returns nil if there are no objects: what the input lacks is taken to be in the cluster.
func supplyOf(at Stage, objects []*model.Object) *Supply { return (*Supply)(nil).and(at, objects) }

func (s *Supply) and(at Stage, objects []*model.Object) *Supply {
	for _, o := range objects {
		if s == nil {
			s = &Supply{}
		}
		s.Providers = append(s.Providers, Provider{o, at})
	}
	return s
}

// Objects returns those of the providers.
func (s *Supply) Objects() []*model.Object {
	objects := make([]*model.Object, len(s.Providers))
	for i, p := range s.Providers {
		objects[i] = p.Object
	}
	return objects
}

// add records a need, unless the input has nothing to provide it or the object is its only provider.
func (g *Graph) add(o *model.Object, n Need) {
	if n.From != nil && (len(n.From.Providers) > 1 || n.From.Providers[0].Object != o || n.Kind == Admission) {
		n.User, g.needs[o] = o, append(g.needs[o], &n)
	}
}
