package needs

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway-k8s/slipway/internal/lazy"
	"github.com/slipway-k8s/slipway/internal/offline/guess"
	"github.com/slipway-k8s/slipway/internal/offline/kit"
	"github.com/slipway-k8s/slipway/internal/offline/manifest"
	"github.com/slipway-k8s/slipway/internal/offline/model"
	"github.com/slipway-k8s/slipway/internal/ref"
)

// findNeeds lists the needs of all that has pods.
func (g *Graph) findNeeds() {
	for _, o := range g.chart.Runners {
		if o.Pod.Idle {
			continue
		}
		g.podNeeds(o)
		g.rightsNeeds(o)
		for _, p := range o.Programs {
			// Of a workload's main containers, only a wait that is written out counts.
			if p.First || o.Slipway == nil && (!o.IsWorkload() ||
				(p.Script.Has(guess.Loops) || p.Script.AwaitsReady()) && !p.Script.Has(guess.Serves)) {
				g.requestNeeds(o, p)
				g.serverNeeds(o, p)
			}
		}
		g.schemaNeeds(o)
		if o.Slipway != nil {
			g.slipwayNeeds(o.Slipway)
		}
	}
}

// podNeeds are the objects that the pod's spec refers to.
func (g *Graph) podNeeds(o *model.Object) {
	hold, held := g.chart.HoldOf(o)
	if held {
		openers := g.supply(o, "hold", o.Namespace, hold.Name+" "+hold.Key, func() *Supply {
			jobs, shipped := g.chart.Openers(o, hold)
			return supplyOf(migrated, jobs).and(exists, shipped)
		})
		g.add(o, Need{Kind: HoldKey, What: "is held until Slipway's Job has migrated", From: openers, Blocks: started, Patient: true})
	}
	for _, n := range o.Pod.Needs {
		if !held || n != hold.ConfigMap() {
			g.needObject(o, n, o.Namespace, Need{What: "cannot start without " + n.String(), Blocks: started})
		}
	}
	for _, secret := range o.Pod.Spec.ImagePullSecrets {
		g.needObject(o, manifest.Need{Kind: "Secret", Name: secret.Name}, o.Namespace, Need{
			What: "cannot start without Secret/" +
				secret.Name, Blocks: started, Doubt: "That is, unless its images can be pulled without that Secret.",
		})
	}
	if class := o.Pod.Spec.PriorityClassName; class != "" {
		g.add(o, Need{What: "cannot start without PriorityClass/" + class, Blocks: started,
			From: g.supply(o, "PriorityClass", "", class, func() *Supply {
				return supplyOf(exists, g.chart.FindNear(o, "scheduling.k8s.io", "PriorityClass", "", class))
			})})
	}
	for _, p := range kit.Filter(o.Programs, func(p guess.Program) bool {
		return p.Has(guess.Loops) && p.Has(guess.PollsFile) && p.First
	}) {
		for _, m := range kit.Filter(o.Pod.Mounts(p.Container), func(m manifest.Mount) bool {
			return !slices.Contains(o.Pod.Needs, m.Need)
		}) {
			g.needObject(o, m.Need, o.Namespace,
				Need{What: "appears to wait for the files of " + m.String(), Blocks: started, Inferred: true})
		}
	}
}

// needObject adds the need for an object of the core group, which a manifest, a controller or a Job may make.
func (g *Graph) needObject(o *model.Object, wanted manifest.Need, namespace string, n Need) {
	shipped := g.chart.Near(o, func(x *model.Index) []*model.Object { return x.Makers(wanted, namespace) })
	var fillers []*model.Object
	if wanted.Kind == "Secret" {
		if fillers = g.chart.Fillers(wanted.Name, namespace); len(shipped) == 0 {
			shipped = g.chart.Clusters(o, namespace, wanted.Name, "-app", "-superuser", "-ca")
		}
	}
	if n.Patient = true; len(shipped) > 0 {
		n.From = g.supply(o, wanted.Kind, namespace, wanted.Name, func() *Supply { return supplyOf(exists, shipped).and(started, fillers) })
		g.add(o, n)
		n.Doubt = "The manifests hold that Secret, so the pods can start; they may not get ready before it is filled."
	}
	if len(shipped) > 0 && shipped[0].IsFilled() || wanted.Kind != "Secret" && wanted.Kind != "ConfigMap" {
		return
	}
	// It is absent or empty, so a Job has to make its contents.
	n.From = g.supply(o, "filled "+wanted.Kind, namespace, wanted.Name, func() *Supply {
		if len(fillers) > 0 || len(shipped) > 0 && g.fillsItself(wanted, namespace) {
			return supplyOf(started, fillers)
		}
		return supplyOf(started, kit.Filter(g.chart.Writers(wanted.Name, namespace), func(job *model.Object) bool {
			return g.mayMake(job, wanted)
		}))
	})
	if len(fillers) > 0 {
		n.What += ", which Slipway's Job makes"
	} else {
		n.What, n.Inferred = n.What+", which a Job appears to make", true
	}
	g.add(o, n)
}

// mayMake reports whether a Job that names an object could be the one that writes it.
func (g *Graph) mayMake(job *model.Object, wanted manifest.Need) bool {
	switch {
	case slices.Contains(job.Pod.Needs, wanted):
		return false
	case len(g.chart.BindingsOf(job)) > 0:
		return g.chart.MayWrite(job, kindOf(wanted))
	}
	// Charts give one name to many objects, so the name alone proves nothing.
	return slices.ContainsFunc(job.Programs, guess.Program.NamesStore)
}

func kindOf(n manifest.Need) ref.Ref {
	return ref.Ref{Resource: ref.Resource{Kind: n.Kind, Plural: strings.ToLower(n.Kind) + "s"}}
}

// fillsItself reports whether one of the workloads that use an empty Secret has the right to fill it.
func (g *Graph) fillsItself(secret manifest.Need, namespace string) bool {
	return slices.ContainsFunc(g.chart.Users(secret, namespace), func(o *model.Object) bool {
		return o.IsWorkload() && g.chart.MayWrite(o, kindOf(secret))
	})
}

// stageOf is the first stage that a program's wait keeps its object from.
func stageOf(p guess.Program, otherwise Stage) Stage {
	if p.First {
		return started
	}
	return otherwise
}

// requestNeeds are the objects that a command waits for.
func (g *Graph) requestNeeds(o *model.Object, p guess.Program) {
	requests := p.Script.Requests
	switch {
	case p.First && p.Waits():
		requests = slices.Concat(requests, p.Variables.Requests)
	case !p.First && !p.Waits():
		// A Job that only looks may be content with what it finds.
		return
	}
	for _, r := range kit.Filter(requests, func(r guess.Request) bool { return r.Awaited }) {
		target := r.Resource.Named(cmp.Or(r.Namespace, o.Namespace), r.Name)
		n := Need{Kind: awaited, What: "appears to wait for " + target.In("").String(), Blocks: stageOf(p, Ready), Inferred: true,
			Patient: true}
		switch {
		case r.Resource == ref.Secret || r.Resource == ref.ConfigMap:
			g.needObject(o, manifest.Need{Kind: r.Resource.Kind, Name: r.Name}, target.Namespace, n)
			continue
		case r.Name == "":
			n.What = "appears to wait for a " + r.Resource.String() + " by its labels"
		}
		at := exists
		if r.Ready {
			at = Ready
		}
		n.From = g.supply(o, fmt.Sprint("awaited ", r.Resource, at), target.Namespace, r.Name+" "+r.Selector, func() *Supply {
			return supplyOf(at, g.requested(o, target, r))
		})
		g.add(o, n)
	}
}

var ordinal = lazy.MustCompile(`-\d+$`)

// requested returns the objects that a request means. For pods, and for a Service that must be ready, that is what runs them.
func (g *Graph) requested(o *model.Object, target ref.Ref, r guess.Request) []*model.Object {
	if selector, err := labels.Parse(r.Selector); r.Name == "" && err == nil && !selector.Empty() {
		return g.chart.WithLabels(target, selector)
	}
	return g.chart.Near(o, func(x *model.Index) []*model.Object {
		switch found := x.Named(target); {
		case target.Resource == ref.Service && r.Ready:
			return x.Behind(target.Namespace, target.Name)
		case target.Resource == ref.Pod && len(found) == 0:
			return x.Named(ref.StatefulSet.Named(target.Namespace, ordinal.ReplaceAllString(target.Name, "")))
		default:
			return found
		}
	})
}
