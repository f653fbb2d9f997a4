package lint

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway-k8s/slipway/internal/offline/guess"
	"github.com/slipway-k8s/slipway/internal/offline/manifest"
)

type (
	index = manifest.Index[*object]
	label struct{ key, value string }
)

// world is the whole input, sorted into releases and indexed, so that no rule makes a pass over it for each object.
type world struct {
	index
	reader
	releases []*release
	// runners have pods. byLabel holds them by their own labels and by those of their pods.
	runners []*object
	byLabel manifest.Namespaced[label, *object]
	// bindings are filed under the ServiceAccounts that they name.
	bindings manifest.Namespaced[string, *object]
	// patchers are the Jobs, other than Slipway's, in whose commands a name stands. writers leaves out those that only read.
	patchers  map[string][]*object
	writers   manifest.Namespaced[string, *object]
	allGuards guardSet
	// spared holds what an Argo CD Application tells a sync to leave alone.
	spared map[manifest.Link]bool
	// charts holds the HelmReleases by their chart's name, and crdSources the releases by the names in their remoteCRDs.
	charts, crdSources map[string][]*release
	chartsByGroup      memo[string, []*release]

	// Slipway's Jobs, by the Secrets that they fill, the Services that they certify, what they wait for, and their hold's ConfigMap.
	fillers                  manifest.Namespaced[string, *object]
	certifiers               manifest.Namespaced[string, certifier]
	gatekeepers              manifest.Namespaced[string, *object]
	holdJobs                 manifest.Namespaced[string, *slipwayJob]
	hasSlipway, hasBadConfig bool

	// isWhole says that the input has workloads, and all that Flux applies.
	isWhole bool
	// searches counts the calls of nearest.
	searches int

	supplies memo[supplyKey, *supply]
	servers  memo[supplyKey, []*object]
	answers  memo[supplyKey, bool]
}

// release is a set of objects that one installer applies together.
type release struct {
	*index
	// owner is the Flux Kustomization or HelmRelease. The objects that no owner claims form one release without.
	owner *object
	order

	guards []*guard
	cycles [][]*need
	// migrations holds the Jobs that migrate, by what ties a workload to them.
	migrations      map[string]*supply
	slipwayMigrates bool
	// remoteCRDs are the gaps that appear to hold CRDs.
	remoteCRDs []gap
}

func newWorld(objects []*manifest.Object, namespace string) *world {
	w := &world{patchers: map[string][]*object{}, spared: map[manifest.Link]bool{}, charts: map[string][]*release{}, crdSources: map[string][]*release{}}
	w.sort(objects, namespace)
	w.wanted = map[string]bool{}
	for _, o := range w.Objects {
		w.relate(o)
	}
	applications := map[string]bool{}
	for _, o := range filter(w.runners, func(o *object) bool { return !o.IsJob() }) {
		o.programs = w.programsOf(o)
		for _, p := range o.programs {
			applications[p.repository()] = applications[p.repository()] || o.IsWorkload() && !p.first && !isDatabase(o)
			for _, r := range p.command.Requests {
				w.wanted[r.Name] = true
			}
		}
	}
	for _, job := range filter(w.runners, (*object).IsJob) {
		w.readJob(job)
	}
	for _, o := range w.Objects {
		w.indexMigration(o, applications)
		for _, g := range w.guardsOf(o) {
			o.release.guards = append(o.release.guards, g)
			w.allGuards.add(g)
		}
	}
	w.isWhole = slices.ContainsFunc(w.runners, (*object).IsWorkload) &&
		!slices.ContainsFunc(w.releases, func(r *release) bool { return r.owner != nil && len(r.Objects) == 0 })
	w.findNeeds()
	for _, cycle := range findCycles(w.runners) {
		r := cycle[0].user.release
		r.cycles = append(r.cycles, cycle)
	}
	return w
}

// sort gives each object to the releases that apply it.
func (w *world) sort(objects []*manifest.Object, namespace string) {
	files, kinds := newTree(objects), manifest.KindsOf(objects)
	placed := map[*manifest.Object]*object{}
	add := func(r *release, c claim) {
		o := &object{Object: *c.Object, release: r, position: len(r.Objects), edited: c.edited}
		o.Namespace = cmp.Or(c.namespace, o.Namespace)
		kinds.Place(&o.Object, c.fallback)
		if r.Add(o); r.index != &w.index {
			w.Add(o)
		}
		placed[c.Object] = o
	}
	for _, owner := range files.owners {
		r := &release{index: &index{}}
		claims, gaps := files.claims(owner)
		for _, c := range claims {
			add(r, c)
		}
		r.remoteCRDs, w.releases = filter(gaps, gap.holdsCRDs), append(w.releases, r)
	}
	rest := &release{index: &index{}}
	if len(files.owners) == 0 {
		rest.index = &w.index
	}
	namespace = cmp.Or(namespace, manifest.GuessNamespace(objects))
	for _, c := range files.applied {
		if c.fallback = namespace; placed[c.Object] == nil {
			add(rest, c)
		}
	}
	for i, owner := range files.owners {
		r := w.releases[i]
		if r.owner = placed[owner]; owner.HelmRelease != nil {
			w.charts[owner.HelmRelease.Chart] = append(w.charts[owner.HelmRelease.Chart], r)
		}
	}
	for _, r := range w.releases {
		for _, g := range r.remoteCRDs {
			for _, name := range g.names() {
				w.crdSources[name] = append(w.crdSources[name], r)
			}
		}
	}
	orderReleases(w.releases, w.Objects)
	w.releases = append(w.releases, rest)
}

// relate files an object under what others will look for.
func (w *world) relate(o *object) {
	switch {
	case o.Pod != nil:
		w.runners = append(w.runners, o)
		for key, value := range labels.Merge(podLabels(o), o.Labels) {
			w.byLabel.Add(label{key, value}, o.Namespace, o)
			if ofPod, ok := o.Pod.Labels[key]; ok && ofPod != value {
				w.byLabel.Add(label{key, ofPod}, o.Namespace, o)
			}
		}
		for _, used := range o.Pod.Uses {
			w.wanted[used.Name] = true
		}
	case o.Binding != nil:
		w.indexBinding(o)
	case len(o.Webhooks) > 0 || !isFilled(o):
		w.wanted[o.Name] = true
	case o.Application != nil:
		for _, link := range o.Application.Spared() {
			w.spared[manifest.Link{Kind: link.Kind, Name: link.Name}] = true
		}
	}
}

// readJob files a Job under the wanted names that it says.
func (w *world) readJob(o *object) {
	o.programs = w.programsOf(o)
	if o.slipway = w.findSlipway(o); o.slipway != nil {
		w.indexSlipway(o.slipway)
		return
	}
	o.title = guess.TraitsOf(o.Name)
	var named, written []string
	for _, p := range o.programs {
		if named = slices.Concat(named, p.command.Names, p.env.Names); !p.has(guess.OnlyReads) {
			facts := guess.Facts{Requests: p.command.Requests, Names: slices.Concat(p.command.Names, p.env.Names)}
			written = append(written, facts.Written()...)
		}
		for _, r := range filter(p.command.Requests, func(r guess.Request) bool { return r.Verb == "create" && r.Namespace != "" }) {
			w.writers.Add(r.Name, r.Namespace, o)
		}
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(named))) {
		w.patchers[name] = append(w.patchers[name], o)
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(written))) {
		w.writers.Add(name, o.Namespace, o)
	}
}

// near looks in the object's own release, and then in all.
func (w *world) near(o *object, find func(*index) []*object) []*object {
	if found := find(o.release.index); len(found) > 0 || o.release.index == &w.index {
		return found
	}
	return find(&w.index)
}

func (w *world) findNear(o *object, group, kind, namespace, name string) []*object {
	return w.near(o, func(x *index) []*object { return x.Find(group, kind, namespace, name) })
}
