// Package model is the one reading of a chart that lint, init and inject share: its releases, what admission
// sees, what each container appears to do, and who reads and who may write each Secret.
// A Chart is not changed once it is built. It does no I/O.
package model

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway-k8s/slipway/internal/offline/guess"
	"github.com/slipway-k8s/slipway/internal/offline/kit"
	"github.com/slipway-k8s/slipway/internal/offline/manifest"
	"github.com/slipway-k8s/slipway/internal/ref"
)

// Chart is the whole input, sorted into releases and indexed, so that no rule makes a pass over it for each object.
type Chart struct {
	Index
	reader
	// Home is the namespace of objects that name none. It is empty if nothing tells.
	Home string
	// Targets need a caBundle. Certificates are cert-manager's, and Certgens the Jobs of kube-webhook-certgen.
	Targets      []Target
	Certificates []*Certificate
	Certgens     []*Certgen
	certificates map[*Object]*Certificate
	patchedBy    map[ref.Ref]*Certgen
	createdBy    manifest.Namespaced[string, *Certgen]
	publishing   map[ref.Ref][]*SlipwayJob

	Releases []*Release
	// Runners have pods. byLabel holds them by their own labels and by those of their pods.
	Runners []*Object
	byLabel manifest.Namespaced[label, *Object]
	// services are filed under the label of their selector that the fewest workloads have.
	services manifest.Namespaced[label, *Object]
	// bindings are filed under the ServiceAccounts that they name.
	bindings manifest.Namespaced[string, *Object]
	// patchers are the Jobs, other than Slipway's, in whose commands a name stands. writers leaves out those that only read.
	patchers  map[string][]*Object
	writers   manifest.Namespaced[string, *Object]
	allGuards GuardSet
	// spared holds what an Argo CD Application tells a sync to leave alone.
	spared map[manifest.Link]bool
	// charts holds the HelmReleases by their chart's name, and crdSources the releases by the names in their remoteCRDs.
	charts, crdSources map[string][]*Release
	chartsByGroup      kit.Memo[string, []*Release]

	// Slipway's Jobs, by the Secrets that they fill, the Services that they certify, what they wait for, and their hold's ConfigMap.
	fillers                  manifest.Namespaced[string, *Object]
	certifiers               manifest.Namespaced[string, Certifier]
	gatekeepers              manifest.Namespaced[string, *Object]
	holdJobs                 manifest.Namespaced[string, *SlipwayJob]
	HasSlipway, HasBadConfig bool

	// IsWhole says that the input has workloads, and all that Flux applies.
	IsWhole bool

	servers  kit.Memo[question, []*Object]
	answers  kit.Memo[question, bool]
	chains   kit.Memo[question, Chain]
	mentions kit.Memo[string, map[string][]*Object]
}

// question names an answer that many objects of a release share.
type question struct {
	release               *Release
	what, namespace, name string
}

// Release is a set of objects that one installer applies together.
type Release struct {
	*Index
	// Owner is the Flux Kustomization or HelmRelease. The objects that no owner claims form one release without.
	Owner *Object
	order

	Guards          []*Guard
	SlipwayMigrates bool
	// RemoteCRDs are the gaps that appear to hold CRDs.
	RemoteCRDs []Gap
}

// New sorts objects into the releases of Flux that apply them, and one for the rest. Those that name no namespace go to this one.
func New(objects []*manifest.Object, namespace string) *Chart {
	return newChart(objects, newTree(objects), cmp.Or(namespace, manifest.GuessNamespace(objects)))
}

// Rendered takes the objects as one release, whatever their kinds.
func Rendered(objects []*manifest.Object, namespace string) *Chart {
	files := &tree{}
	for _, o := range objects {
		files.applied = append(files.applied, claim{Object: o})
	}
	return newChart(objects, files, cmp.Or(namespace, manifest.GuessNamespace(objects), manifest.ServingNamespace(objects)))
}

func newChart(objects []*manifest.Object, files *tree, home string) *Chart {
	ch := &Chart{
		Home: home, patchedBy: map[ref.Ref]*Certgen{}, publishing: map[ref.Ref][]*SlipwayJob{},
		patchers: map[string][]*Object{}, spared: map[manifest.Link]bool{},
		charts: map[string][]*Release{}, crdSources: map[string][]*Release{},
	}
	ch.sort(files, manifest.KindsOf(objects))
	ch.findCertificates()
	ch.wanted = map[string]bool{}
	for _, o := range ch.Objects {
		ch.relate(o)
	}
	for _, o := range kit.Filter(ch.Runners, func(o *Object) bool { return !o.IsJob() }) {
		o.Programs = ch.programsOf(o)
		for _, p := range o.Programs {
			for _, r := range p.Script.Requests {
				ch.wanted[r.Name] = true
			}
		}
	}
	for _, job := range kit.Filter(ch.Runners, (*Object).IsJob) {
		ch.readJob(job)
		ch.readCertgen(job)
	}
	for _, o := range ch.Objects {
		ch.Targets = append(ch.Targets, targetsOf(o)...)
		for _, g := range ch.guardsOf(o) {
			o.Release.Guards = append(o.Release.Guards, g)
			ch.allGuards.Add(g)
		}
	}
	ch.IsWhole = slices.ContainsFunc(ch.Runners, (*Object).IsWorkload) &&
		!slices.ContainsFunc(ch.Releases, func(r *Release) bool { return r.Owner != nil && len(r.Objects) == 0 })
	return ch
}

// sort gives each object to the releases that apply it.
func (ch *Chart) sort(files *tree, kinds manifest.Kinds) {
	placed := map[*manifest.Object]*Object{}
	add := func(r *Release, c claim) {
		o := &Object{Object: *c.Object, Release: r, Position: len(r.Objects), Edited: c.edited}
		o.Namespace = cmp.Or(c.namespace, o.Namespace)
		kinds.Place(&o.Object, c.fallback)
		r.add(o)
		if r.Index != &ch.Index {
			ch.add(o)
		}
		placed[c.Object] = o
	}
	for _, owner := range files.owners {
		r := &Release{Index: &Index{}}
		claims, gaps := files.claims(owner)
		for _, c := range claims {
			add(r, c)
		}
		r.RemoteCRDs, ch.Releases = kit.Filter(gaps, Gap.holdsCRDs), append(ch.Releases, r)
	}
	rest := &Release{Index: &Index{}}
	if len(files.owners) == 0 {
		rest.Index = &ch.Index
	}
	for _, c := range files.applied {
		c.fallback = ch.Home
		if placed[c.Object] == nil {
			add(rest, c)
		}
	}
	for i, owner := range files.owners {
		r := ch.Releases[i]
		if r.Owner = placed[owner]; owner.HelmRelease != nil {
			ch.charts[owner.HelmRelease.Chart] = append(ch.charts[owner.HelmRelease.Chart], r)
		}
	}
	for _, r := range ch.Releases {
		for _, g := range r.RemoteCRDs {
			for _, name := range g.names() {
				ch.crdSources[name] = append(ch.crdSources[name], r)
			}
		}
	}
	orderReleases(ch.Releases, ch.Objects)
	ch.Releases = append(ch.Releases, rest)
}

// relate files an object under what others will look for.
func (ch *Chart) relate(o *Object) {
	switch {
	case o.Pod != nil:
		ch.Runners = append(ch.Runners, o)
		for key, value := range labels.Merge(o.podLabels(), o.Labels) {
			ch.byLabel.Add(label{key, value}, o.Namespace, o)
			if ofPod, ok := o.Pod.Labels[key]; ok && ofPod != value {
				ch.byLabel.Add(label{key, ofPod}, o.Namespace, o)
			}
		}
		for _, used := range o.Pod.Uses {
			ch.wanted[used.Name] = true
		}
	case o.Service != nil && len(o.Service.Selector) > 0:
		ch.services.Add(ch.rarest(o), o.Namespace, o)
	case o.Binding != nil:
		ch.indexBinding(o)
	case len(o.Webhooks) > 0 || !o.IsFilled():
		ch.wanted[o.Name] = true
	case o.Application != nil:
		for _, link := range o.Application.Spared() {
			ch.spared[manifest.Link{Kind: link.Kind, Name: link.Name}] = true
		}
	}
}

// readJob indexes a Job by the object names in its script.
func (ch *Chart) readJob(o *Object) {
	o.Programs = ch.programsOf(o)
	if o.Slipway = ch.findSlipway(o); o.Slipway != nil {
		ch.indexSlipway(o.Slipway)
		return
	}
	o.title = guess.TraitsOf(o.Name)
	var named, written []string
	for _, p := range o.Programs {
		if named = slices.Concat(named, p.Script.Names, p.Variables.Names); !p.Has(guess.OnlyReads) {
			facts := guess.Facts{Requests: p.Script.Requests, Names: slices.Concat(p.Script.Names, p.Variables.Names)}
			written = append(written, facts.Written()...)
		}
		for _, r := range kit.Filter(p.Script.Requests, func(r guess.Request) bool { return r.Verb == "create" && r.Namespace != "" }) {
			ch.writers.Add(r.Name, r.Namespace, o)
		}
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(named))) {
		ch.patchers[name] = append(ch.patchers[name], o)
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(written))) {
		ch.writers.Add(name, o.Namespace, o)
	}
}

// Near looks in the object's own release, and then in all.
func (ch *Chart) Near(o *Object, find func(*Index) []*Object) []*Object {
	if found := find(o.Release.Index); len(found) > 0 || o.Release.Index == &ch.Index {
		return found
	}
	return find(&ch.Index)
}

// FindNear is Find, with the preference of Near.
func (ch *Chart) FindNear(o *Object, group, kind, namespace, name string) []*Object {
	return ch.Near(o, func(x *Index) []*Object { return x.Find(group, kind, namespace, name) })
}

// Patchers returns the Jobs, other than Slipway's, in whose commands a name stands.
func (ch *Chart) Patchers(name string) []*Object { return ch.patchers[name] }

// Writers returns those of the Patchers that may write the Secret or ConfigMap.
func (ch *Chart) Writers(name, namespace string) []*Object { return ch.writers.Get(name, namespace) }

// Seeing returns the first few of all webhooks that see a request.
func (ch *Chart) Seeing(r Request) []Sighting {
	return ch.allGuards.Seeing(r, func(*Guard) bool { return false })
}

// IsSpared reports whether an Argo CD Application tells a sync to leave some fields of the objects alone.
func (ch *Chart) IsSpared(objects manifest.Link) bool { return ch.spared[objects] }

// CRDSources returns the releases that fetch CRDs from a place with this name in it.
func (ch *Chart) CRDSources(name string) []*Release { return ch.crdSources[name] }
