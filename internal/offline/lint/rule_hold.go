package lint

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/offline/guess"
	"github.com/slipway-k8s/slipway/internal/offline/kit"
	"github.com/slipway-k8s/slipway/internal/offline/model"
	"github.com/slipway-k8s/slipway/internal/offline/timeline"
)

// holds finds held pods that nothing releases, and holds that leave out the pods that they are for.
func holds(t *timeline.Timeline) []verdict {
	var verdicts []verdict
	for _, o := range kit.Filter(t.Objects, func(o *model.Object) bool { return o.Pod != nil && !o.Pod.Idle }) {
		// A config that cannot be read has a finding of its own, or waits for Flux's variables.
		if h, held := t.Chart.HoldOf(o); held && !t.Chart.HasBadConfig && len(slices.Concat(t.Chart.Openers(o, h))) == 0 {
			verdicts = append(verdicts, neverReleased(t.Chart, o, h))
		}
	}
	for _, job := range t.SlipwayJobs() {
		if job.Config.Hold != nil && job.Mode == "sync" {
			verdicts = append(verdicts, wronglyHeld(t.Chart, job)...)
		}
	}
	return verdicts
}

func neverReleased(chart *model.Chart, o *model.Object, h model.Hold) verdict {
	v := verdict{rule: HoldNeverReleased, objects: []*model.Object{o}}
	waits := fmt.Sprintf("These pods wait for the key %s of ConfigMap/%s", h.Key, h.Name)
	jobs := chart.HoldJobs(h.Name, o.Namespace)
	i := slices.IndexFunc(jobs, func(job *model.SlipwayJob) bool { return job.Mode == "sync" })
	switch {
	case i >= 0:
		v.objects = append(v.objects, jobs[i].Object)
		v.why = fmt.Sprintf("%s, and %s opens only %s. None of them ever starts.", waits, jobs[i],
			cmp.Or(jobs[i].HoldKey, "the key that it is given, which is none"))
		v.fix = "Give the init container and the Job the same key. The hold template of Slipway's chart writes both."
	case len(jobs) > 0:
		v.objects = append(v.objects, jobs[0].Object)
		v.why = fmt.Sprintf("%s, and %s runs in %s mode. Only sync opens a key, so none of them ever starts.", waits, jobs[0], jobs[0].Mode)
		v.fix = "Add a Job in sync mode."
	default:
		v.why = waits + ", and no Job in the input has a hold on that ConfigMap in their namespace. None of them ever starts."
		v.fix = fmt.Sprintf("Add hold: {configMap: %s} to Slipway's config, or remove the init container.", h.Name)
		if !chart.HasSlipway {
			v = v.unless("That is, unless Slipway's Job is applied apart from these manifests.")
		}
	}
	return v
}

// wronglyHeld compares the workloads that have the hold with those that take a database's schema.
func wronglyHeld(chart *model.Chart, job *model.SlipwayJob) []verdict {
	var verdicts []verdict
	var free []*model.Object
	heldImages := map[string]bool{}
	for _, entry := range job.Config.Workloads {
		unrelated := !entry.Held && (entry.Databases != nil && len(entry.Databases) == 0 || len(job.Config.Databases) == 0)
		for _, o := range chart.Entries(entry, job.Home) {
			h, held := chart.HoldOf(o)
			waitedFor := slices.ContainsFunc(job.Config.WaitFor, func(wait config.Wait) bool { return o.Named(job.Resolve(wait.Ref())) })
			switch {
			case held && unrelated && !waitedFor && h.Name == job.Config.Hold.ConfigMap:
				verdicts = append(verdicts, verdict{
					rule: HoldNeverReleased, objects: []*model.Object{o, job.Object},
					why: fmt.Sprintf("These workloads are held, but the config gives them no database. %s refuses to run, "+
						"so none of their pods ever starts.", job),
					fix: "Remove the hold's init container from them, or list their databases in their entry of workloads.",
				})
			case held:
				heldImages[o.Programs[len(o.Programs)-1].Repository()] = true
			case !unrelated && !waitedFor && !o.IsDatabase():
				free = append(free, o)
			}
		}
	}
	for _, o := range free {
		v := verdict{
			rule: PodsRaceMigration, objects: []*model.Object{job.Object, o}, inferred: true,
			why: fmt.Sprintf("%s has a hold, but these workloads lack its init container. Their new pods start while it migrates, "+
				"on the old schema.", job),
			fix: "Add the hold's init container, as the chart's template does. If one uses no database, " +
				"give its entry in workloads databases: [].",
		}
		switch {
		case len(heldImages) == 0:
			v.why = fmt.Sprintf("%s has a hold, but none of its workloads has the init container. "+
				"Their new pods start on the old schema, and the Job waits for a held one until it times out.", job)
			verdicts = append(verdicts, v)
		case slices.ContainsFunc(o.Programs, func(p guess.Program) bool { return heldImages[p.Repository()] }):
			verdicts = append(verdicts, v)
		}
	}
	return verdicts
}
