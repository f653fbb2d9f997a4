package model

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/offline/guess"
	"github.com/slipway-k8s/slipway/internal/offline/kit"
)

// Timing is where the chart's author meant an object to come in an install or an upgrade, whatever an installer makes of that.
type Timing int

// The timings, in order.
const (
	Pre Timing = iota
	Ordinary
	Post
)

// IsHook reports whether Helm or Argo CD takes the object for one.
func (o *Object) IsHook() bool { return len(o.HelmHooks())+len(o.List(ArgoHook)) > 0 }

// Timings goes by Helm's hooks, which tell an install from an upgrade, and by Argo CD's only without them.
func (o *Object) Timings(op config.Operation) (all []Timing) {
	hooks, names := o.HelmHooks(), []string{"pre-" + string(op), "", "post-" + string(op)}
	if len(hooks) == 0 {
		hooks, names = o.List(ArgoHook), []string{"PreSync", "Sync", "PostSync"}
	}
	for timing, name := range names {
		if slices.Contains(hooks, name) || len(hooks) == 0 && Timing(timing) == Ordinary {
			all = append(all, Timing(timing))
		}
	}
	return all
}

// CompareHooks orders the hooks of one event: by weight or wave, and then by name.
func CompareHooks(a, b *Object) int {
	weight := func(o *Object) int {
		n, _ := strconv.Atoi(cmp.Or(o.Annotations[HelmWeight], o.Annotations[ArgoWave])) // anything else is 0
		return n
	}
	return cmp.Or(cmp.Compare(weight(a), weight(b)), cmp.Compare(a.Name, b.Name))
}

// SharesImage reports whether a main container of each has the same image, in any version.
func (o *Object) SharesImage(other *Object) bool {
	isMain := func(p guess.Program) bool { return !p.First && !p.IsSidecar() && p.Image != "" }
	theirs := kit.Filter(other.Programs, isMain)
	return slices.ContainsFunc(o.Programs, func(p guess.Program) bool {
		return isMain(p) && slices.ContainsFunc(theirs, func(q guess.Program) bool { return p.Repository() == q.Repository() })
	})
}

// IsLaterHookOf reports whether the object is a workload of the Job's image that Helm applies as a post hook, once the Job is complete.
func (o *Object) IsLaterHookOf(job *Object) bool {
	isPost := kit.HasAny(o.HelmHooks(), "post-install", "post-upgrade") && !kit.HasAny(o.HelmHooks(), "pre-install", "pre-upgrade")
	return o.IsWorkload() && isPost && !o.IsDatabase() && o.SharesImage(job) && CompareHooks(job, o) < 0
}

// IsTemplate reports whether the object is a task's PodTemplate, which the model reads as the Job that it becomes.
func (o *Object) IsTemplate() bool { return o.IsJob() && o.Kind == "PodTemplate" }
