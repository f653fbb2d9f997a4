package lint

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway-k8s/slipway/internal/offline/guess"
	"github.com/slipway-k8s/slipway/internal/offline/manifest"
	"github.com/slipway-k8s/slipway/internal/ref"
)

// supplyKey names what a supply is of, as one release sees it.
type supplyKey struct {
	release               *release
	what, namespace, name string
}

func (w *world) supply(o *object, what, namespace, name string, compute func() *supply) *supply {
	return w.supplies.get(supplyKey{o.release, what, namespace, name}, compute)
}

// findNeeds lists the needs of all that has pods.
func (w *world) findNeeds() {
	for _, o := range w.runners {
		if o.Pod.Idle {
			continue
		}
		w.podNeeds(o)
		w.rightsNeeds(o)
		for _, p := range o.programs {
			// Of a workload's main containers, only a wait that is written out counts.
			if p.first || o.slipway == nil && (!o.IsWorkload() || (p.command.Has(guess.Loops) || p.command.AwaitsReady()) && !p.command.Has(guess.Serves)) {
				w.requestNeeds(o, p)
				w.serverNeeds(o, p)
			}
		}
		w.schemaNeeds(o)
		if o.slipway != nil {
			w.slipwayNeeds(o.slipway)
		}
	}
}

// podNeeds are the objects that the pod's spec refers to.
func (w *world) podNeeds(o *object) {
	hold, held := w.holdOf(o)
	if held {
		o.add(need{kind: holdKey, what: "is held until Slipway's Job has migrated", from: w.openers(o, hold), blocks: started, patient: true})
	}
	for _, n := range o.Pod.Needs {
		if !held || n != hold.configMap() {
			w.needObject(o, n, o.Namespace, need{what: "cannot start without " + n.String(), blocks: started})
		}
	}
	for _, secret := range o.Pod.Spec.ImagePullSecrets {
		w.needObject(o, manifest.Need{Kind: "Secret", Name: secret.Name}, o.Namespace, need{
			what: "cannot start without Secret/" + secret.Name, blocks: started, doubt: "That is, unless its images can be pulled without that Secret.",
		})
	}
	if class := o.Pod.Spec.PriorityClassName; class != "" {
		o.add(need{what: "cannot start without PriorityClass/" + class, blocks: started, from: w.supply(o, "PriorityClass", "", class, func() *supply {
			return supplyOf(exists, w.findNear(o, "scheduling.k8s.io", "PriorityClass", "", class))
		})})
	}
	for _, p := range filter(o.programs, func(p program) bool { return p.has(guess.Loops) && p.has(guess.PollsFile) && p.first }) {
		for _, n := range filter(o.Pod.Mounts(p.Container), func(n manifest.Need) bool { return !slices.Contains(o.Pod.Needs, n) }) {
			w.needObject(o, n, o.Namespace, need{what: "appears to wait for the files of " + n.String(), blocks: started, inferred: true})
		}
	}
}

// needObject adds the need for an object of the core group, which a manifest, a controller or a Job may make.
func (w *world) needObject(o *object, wanted manifest.Need, namespace string, n need) {
	shipped := w.near(o, func(x *index) []*object { return x.Makers(wanted, namespace) })
	var fillers []*object
	if wanted.Kind == "Secret" {
		if fillers = w.fillers.Get(wanted.Name, namespace); len(shipped) == 0 {
			shipped = w.clusters(o, namespace, wanted.Name, "-app", "-superuser", "-ca")
		}
	}
	if n.patient = true; len(shipped) > 0 {
		n.from = w.supply(o, wanted.Kind, namespace, wanted.Name, func() *supply { return supplyOf(exists, shipped).and(started, fillers) })
		o.add(n)
		n.doubt = "The manifests hold that Secret, so the pods can start; they may not get ready before it is filled."
	}
	if len(shipped) > 0 && isFilled(shipped[0]) || wanted.Kind != "Secret" && wanted.Kind != "ConfigMap" {
		return
	}
	// It is absent or empty, so a Job has to make its contents.
	n.from = w.supply(o, "filled "+wanted.Kind, namespace, wanted.Name, func() *supply {
		if len(fillers) > 0 || len(shipped) > 0 && w.fillsItself(wanted, namespace) {
			return supplyOf(started, fillers)
		}
		return supplyOf(started, filter(w.writers.Get(wanted.Name, namespace), func(job *object) bool { return w.mayMake(job, wanted) }))
	})
	if len(fillers) > 0 {
		n.what += ", which Slipway's Job makes"
	} else {
		n.what, n.inferred = n.what+", which a Job appears to make", true
	}
	o.add(n)
}

func isFilled(o *object) bool { return o.Secret == nil || o.Secret.FilledKeys > 0 }

// mayMake reports whether a Job that names an object could be the one that writes it.
func (w *world) mayMake(job *object, wanted manifest.Need) bool {
	switch {
	case slices.Contains(job.Pod.Needs, wanted):
		return false
	case len(w.bindingsOf(job)) > 0:
		return w.mayWrite(job, wanted.Kind)
	}
	// Charts give one name to many objects, so the name alone proves nothing.
	return slices.ContainsFunc(job.programs, func(p program) bool { return p.has(guess.NamesStore) || p.env.Has(guess.NamesStore) })
}

// fillsItself reports whether one of the workloads that use an empty Secret has the right to fill it.
func (w *world) fillsItself(secret manifest.Need, namespace string) bool {
	return slices.ContainsFunc(w.Users(secret, namespace), func(o *object) bool { return o.IsWorkload() && w.mayWrite(o, secret.Kind) })
}

// clusters returns the CloudNativePG Cluster for which the operator makes an object of that name.
func (w *world) clusters(o *object, namespace, name string, suffixes ...string) []*object {
	for _, suffix := range suffixes {
		if cluster, ok := strings.CutSuffix(name, suffix); ok {
			return w.findNear(o, "postgresql.cnpg.io", "Cluster", namespace, cluster)
		}
	}
	return nil
}

// stageOf is the first stage that a program's wait keeps its object from.
func stageOf(p program, otherwise stage) stage {
	if p.first {
		return started
	}
	return otherwise
}

// requestNeeds are the objects that a command waits for.
func (w *world) requestNeeds(o *object, p program) {
	requests := p.command.Requests
	switch {
	case p.first && p.waits():
		requests = slices.Concat(requests, p.env.Requests)
	case !p.first && !p.waits():
		// A Job that only looks may be content with what it finds.
		return
	}
	for _, r := range filter(requests, func(r guess.Request) bool { return r.Awaited }) {
		target := r.Resource.Named(cmp.Or(r.Namespace, o.Namespace), r.Name)
		n := need{kind: awaited, what: "appears to wait for " + target.In("").String(), blocks: stageOf(p, ready), inferred: true, patient: true}
		switch {
		case r.Resource == ref.Secret || r.Resource == ref.ConfigMap:
			w.needObject(o, manifest.Need{Kind: r.Resource.Kind, Name: r.Name}, target.Namespace, n)
			continue
		case r.Name == "":
			n.what = "appears to wait for a " + r.Resource.String() + " by its labels"
		}
		at := exists
		if r.Ready {
			at = ready
		}
		n.from = w.supply(o, fmt.Sprint("awaited ", r.Resource, at), target.Namespace, r.Name+" "+r.Selector, func() *supply {
			return supplyOf(at, w.requested(o, target, r))
		})
		o.add(n)
	}
}

var ordinal = regexp.MustCompile(`-\d+$`)

// requested returns the objects that a request means. For pods, and for a Service that must be ready, that is what runs them.
func (w *world) requested(o *object, target ref.Ref, r guess.Request) []*object {
	if selector, err := labels.Parse(r.Selector); r.Name == "" && err == nil && !selector.Empty() {
		return w.selected(target, selector)
	}
	return w.near(o, func(x *index) []*object {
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

// selected returns the objects of the reference's kind that have the labels. For pods it returns what runs them.
func (w *world) selected(kind ref.Ref, selector labels.Selector) []*object {
	candidates := w.runners
	requirements, _ := selector.Requirements()
	for _, r := range requirements {
		if exact, ok := selector.RequiresExactMatch(r.Key()); ok {
			if found := w.byLabel.Get(label{r.Key(), exact}, kind.Namespace); len(found) < len(candidates) {
				candidates = found
			}
		}
	}
	return filter(candidates, func(o *object) bool {
		if kind.Resource == ref.Pod {
			return manifest.SameNamespace(o.Namespace, kind.Namespace) && selector.Matches(podLabels(o))
		}
		return o.named(kind.Resource.Named(kind.Namespace, o.Name)) && selector.Matches(ownLabels(o))
	})
}

func podLabels(o *object) labels.Set {
	if o.IsJob() {
		return labels.Merge(o.Pod.Labels, labels.Set{"job-name": o.Name, "batch.kubernetes.io/job-name": o.Name})
	}
	return o.Pod.Labels
}

// ownLabels returns the labels that an object has in the cluster. A Job with none gets those of its pods.
func ownLabels(o *object) labels.Set {
	if o.IsJob() && len(o.Labels) == 0 {
		return podLabels(o)
	}
	return o.Labels
}
