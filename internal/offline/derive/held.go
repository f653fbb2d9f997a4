package derive

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/offline/kit"
	"github.com/slipway-k8s/slipway/internal/offline/model"
)

// placeWorkloads lists the workloads that tell whether the application serves, and holds those that must wait for a pre hook.
func (t takeover) placeWorkloads() {
	all := kit.Filter(t.Runners, func(o *model.Object) bool { return o.IsWorkload() && o.Namespace == t.Home && !o.IsDatabase() })
	ordinary := kit.Filter(all, func(o *model.Object) bool { return !o.IsHook() && o.Kind != "ReplicaSet" })
	early := kit.Filter(t.tasks, func(entry *task) bool { return entry.Phase == config.Before })
	needed := t.neededBy(early)

	// Slipway's Job joins the Argo CD wave of those that are listed. A later wave waits for it anyway.
	wave := func(a, b *model.Object) int { return cmp.Compare(waveOf(a), waveOf(b)) }
	listed, pick := kit.Filter(ordinary, func(o *model.Object) bool { return t.usedJob(o, t.tasks) != nil }), slices.MinFunc[[]*model.Object]
	if len(listed) == 0 {
		listed, pick = ordinary, slices.MaxFunc[[]*model.Object]
	}
	if len(listed) > 0 {
		chosen := pick(listed, wave)
		listed = kit.Filter(listed, func(o *model.Object) bool { return wave(o, chosen) == 0 })
	}
	// These come after the workloads with certificates, of which the first names the CA.
	slices.SortFunc(listed, func(a, b *model.Object) int { return cmp.Compare(a.String(), b.String()) })
	for _, o := range listed {
		i := slices.IndexFunc(t.workloads, func(w *workload) bool { return w.ref == o.Ref() })
		if i < 0 {
			i, t.workloads = len(t.workloads), append(t.workloads, &workload{ref: o.Ref()})
		}
		if job := t.usedJob(o, early); job != nil && !needed[o] {
			t.workloads[i].heldFor, t.holds = job, true
		}
	}

	// Helm applies some workloads as later hooks, without waiting for Slipway's Job. The hold keeps their place, if it is free.
	follows := func(o *model.Object) bool {
		return slices.ContainsFunc(t.tasks, func(entry *task) bool { return entry.Phase == config.Beside && o.IsLaterHookOf(entry.job) })
	}
	if !t.holds && slices.ContainsFunc(all, follows) {
		t.holds = true
		for _, entry := range kit.Filter(t.tasks, func(entry *task) bool { return entry.Phase == config.Beside }) {
			entry.Phase = config.Before
		}
	}
}

// usedJob returns a task's Job whose image the workload runs, or whose work it needs.
func (t takeover) usedJob(workload *model.Object, tasks []*task) *model.Object {
	providers := t.providers(workload)
	for _, entry := range tasks {
		if workload.SharesImage(entry.job) || slices.Contains(providers, entry.job) {
			return entry.job
		}
	}
	return nil
}

// neededBy returns all that must serve before the tasks can succeed.
func (t takeover) neededBy(tasks []*task) map[*model.Object]bool {
	var queue []*model.Object
	for _, entry := range tasks {
		queue = append(queue, entry.job)
		for _, request := range []model.Request{model.CreatePod(entry.job), model.Write("CREATE", entry.job)} {
			for _, seen := range t.Seeing(request) {
				queue = append(queue, seen.Servers...)
			}
		}
	}
	needed := map[*model.Object]bool{}
	for ; len(queue) > 0; queue = queue[1:] {
		if o := queue[0]; !needed[o] {
			needed[o], queue = true, append(queue, t.providers(o)...)
		}
	}
	return needed
}

func waveOf(o *model.Object) int {
	wave, _ := strconv.Atoi(o.Annotations[model.ArgoWave]) // Argo CD takes anything else as 0
	return wave
}
