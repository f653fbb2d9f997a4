package lint

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/offline/manifest"
	"github.com/slipway-k8s/slipway/internal/ref"
)

// hold is the key of a ConfigMap without which the kubelet does not start a pod.
type hold struct{ name, key string }

func (h hold) configMap() manifest.Need { return manifest.Need{Kind: "ConfigMap", Name: h.name} }

// holdOf knows a hold by its usual names, or by a config that names its ConfigMap.
func (w *world) holdOf(o *object) (hold, bool) {
	for _, c := range o.Pod.Spec.InitContainers {
		for _, v := range c.Env {
			from := value(v.ValueFrom).ConfigMapKeyRef
			if from != nil && !value(from.Optional) && (c.Name == "slipway-hold" || v.Name == "SLIPWAY_HOLD" || len(w.holdJobs.Get(from.Name, o.Namespace)) > 0) {
				return hold{from.Name, from.Key}, true
			}
		}
	}
	return hold{}, false
}

// openers returns the Jobs that open a key, or a manifest that holds it open.
func (w *world) openers(o *object, h hold) *supply {
	return w.supply(o, "hold", o.Namespace, h.name+" "+h.key, func() (openers *supply) {
		for _, job := range w.holdJobs.Get(h.name, o.Namespace) {
			if job.mode == "sync" && job.holdKey == h.key {
				openers = openers.and(migrated, []*object{job.object})
			}
		}
		return openers.and(exists, filter(w.Find("", "ConfigMap", o.Namespace, h.name), func(shipped *object) bool {
			_, open := shipped.Data[h.key]
			return open
		}))
	})
}

// holds finds held pods that nothing releases, and holds that leave out the pods that they are for.
func holds(t *timeline) []verdict {
	var verdicts []verdict
	for _, o := range filter(t.objects, func(o *object) bool { return o.Pod != nil && !o.Pod.Idle }) {
		// A config that cannot be read has a finding of its own, or waits for Flux's variables.
		if h, held := t.world.holdOf(o); held && t.world.openers(o, h) == nil && !t.world.hasBadConfig {
			verdicts = append(verdicts, t.world.neverReleased(o, h))
		}
	}
	for _, job := range t.slipwayJobs() {
		if job.config.Hold != nil && job.mode == "sync" {
			verdicts = append(verdicts, t.world.wronglyHeld(job)...)
		}
	}
	return verdicts
}

func (w *world) neverReleased(o *object, h hold) verdict {
	v := verdict{rule: HoldNeverReleased, objects: []*object{o}}
	waits := fmt.Sprintf("These pods wait for the key %s of ConfigMap/%s", h.key, h.name)
	jobs := w.holdJobs.Get(h.name, o.Namespace)
	i := slices.IndexFunc(jobs, func(job *slipwayJob) bool { return job.mode == "sync" })
	switch {
	case i >= 0:
		v.objects = append(v.objects, jobs[i].object)
		v.why = fmt.Sprintf("%s, and %s opens only %s. None of them ever starts.", waits, jobs[i], cmp.Or(jobs[i].holdKey, "the key that it is given, which is none"))
		v.fix = "Give the init container and the Job the same key. The hold template of Slipway's chart, and slipway inject, write both."
	case len(jobs) > 0:
		v.objects = append(v.objects, jobs[0].object)
		v.why = fmt.Sprintf("%s, and %s runs in %s mode. Only sync opens a key, so none of them ever starts.", waits, jobs[0], jobs[0].mode)
		v.fix = "Add a Job in sync mode."
	default:
		v.why = waits + ", and no Job in the input has a hold on that ConfigMap in their namespace. None of them ever starts."
		v.fix = fmt.Sprintf("Add hold: {configMap: %s} to Slipway's config, or remove the init container.", h.name)
		if !w.hasSlipway {
			v = v.unless("That is, unless Slipway's Job is applied apart from these manifests.")
		}
	}
	return v
}

// entries returns the workloads of the input that an entry of the config means.
func (w *world) entries(job *slipwayJob, entry config.Workload) []*object {
	if selector, err := labels.Parse(entry.Selector); err == nil && !selector.Empty() {
		return w.selected(job.resolve(entry.Kind.Named(entry.Namespace, "")), selector)
	}
	return filter(w.matches(job, mention{ref: job.resolve(entry.Ref())}), (*object).IsWorkload)
}

// wronglyHeld compares the workloads that have the hold with those that take a database's schema.
func (w *world) wronglyHeld(job *slipwayJob) []verdict {
	var verdicts []verdict
	var free []*object
	heldImages := map[string]bool{}
	for _, entry := range job.config.Workloads {
		unrelated := entry.Databases != nil && len(entry.Databases) == 0 || len(job.config.Databases) == 0
		for _, o := range w.entries(job, entry) {
			h, held := w.holdOf(o)
			waitedFor := slices.ContainsFunc(job.config.WaitFor, func(wait config.Wait) bool { return o.named(job.resolve(wait.Ref())) })
			switch {
			case held && unrelated && !waitedFor && h.name == job.config.Hold.ConfigMap:
				verdicts = append(verdicts, verdict{
					rule: HoldNeverReleased, objects: []*object{o, job.object},
					why: fmt.Sprintf("These workloads are held, but the config gives them no database. %s refuses to run, so none of their pods ever starts.", job),
					fix: "Remove the hold's init container from them, or list their databases in their entry of workloads.",
				})
			case held:
				heldImages[o.programs[len(o.programs)-1].repository()] = true
			case !unrelated && !waitedFor && !isDatabase(o):
				free = append(free, o)
			}
		}
	}
	for _, o := range free {
		v := verdict{
			rule: PodsRaceMigration, objects: []*object{job.object, o}, inferred: true,
			why: fmt.Sprintf("%s has a hold, but these workloads lack its init container. Their new pods start while it migrates, on the old schema.", job),
			fix: "Add the hold's init container, as the chart's template and slipway inject do. If one uses no database, give its entry in workloads databases: [].",
		}
		switch {
		case len(heldImages) == 0:
			v.why = fmt.Sprintf("%s has a hold, but none of its workloads has the init container. Their new pods start on the old schema, and the Job waits for a held one until it times out.", job)
			verdicts = append(verdicts, v)
		case slices.ContainsFunc(o.programs, func(p program) bool { return heldImages[p.repository()] }):
			verdicts = append(verdicts, v)
		}
	}
	return verdicts
}

// admissionNeeds are the webhooks that must answer before a Job can open its key.
func (w *world) admissionNeeds(job *slipwayJob) {
	admit := func(what string, requests ...request) {
		for _, r := range requests {
			for _, s := range w.allGuards.seeing(r, func(*guard) bool { return false }) {
				job.add(need{
					kind: admission, what: fmt.Sprintf("must have the webhook %s, which fails closed, admit %s", s.Name, what),
					from: s.supply, blocks: migrated, doubt: s.doubt, patient: true,
				})
			}
		}
	}
	admit("the hold's ConfigMap", create(ref.ConfigMap, job.home))
	for _, f := range job.fills() {
		if len(w.Named(f.secret)) == 0 {
			admit("its Secrets", create(ref.Secret, f.secret.Namespace))
		}
	}
	for _, entry := range job.config.Workloads {
		for _, o := range w.entries(job, entry) {
			if _, held := w.holdOf(o); held {
				admit("the labels that it sets on "+o.String(), write("UPDATE", o))
			}
		}
	}
	for _, o := range filter(job.config.Objects, func(o config.Object) bool { return len(o.BypassWebhooks) == 0 }) {
		admit(o.Ref().In("").String(), createObject(job, o))
	}
	for _, m := range filter(job.prerequisites(), func(m mention) bool { return m.section == "from" }) {
		admit("the Job that runs its commands", create(ref.Job, m.ref.Namespace), create(ref.Pod, m.ref.Namespace))
	}
}
