package lint

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/lint/manifest"
)

// jobRunsTooLate finds Jobs that wait for workloads that appear to wait for them.
func jobRunsTooLate(in *install) []verdict {
	var verdicts []verdict
	jobs := filter(in.runners, func(o *object) bool { return o.isJob() && !in.world.isSlipway(o) })
	for _, workload := range filter(in.runners, (*object).isWorkload) {
		timely := filter(jobs, func(job *object) bool { return !in.holdsUp(workload, job) })
		for _, job := range filter(jobs, func(job *object) bool { return in.holdsUp(workload, job) }) {
			what := in.secretFrom(job, workload, timely)
			if what == "" && in.migratesFor(job, workload) && !slices.ContainsFunc(timely, migrates) {
				what = "migrate the database that they use"
			}
			if what == "" {
				continue
			}
			verdicts = append(verdicts, verdict{
				rule: JobRunsTooLate, objects: []*object{job, workload}, inferred: true,
				why: fmt.Sprintf("%s runs only once these workloads are ready (under Helm, with --wait), yet it appears to %s. Each waits for the other.",
					in.at(job), what),
				fix: fmt.Sprintf("Apply %s together with the workloads: remove its Helm hook and its wave, annotate it with %s: Sync, "+
					"and end its name in {{ .Release.Revision }}. Or let Slipway's Job do its work.", job, argoHook),
			})
		}
	}
	return verdicts
}

// secretFrom describes a Secret or ConfigMap that the workload needs and that only this Job seems to make.
func (in *install) secretFrom(job, workload *object, timely []*object) string {
	for _, need := range workload.Pod.Needs {
		if need.Kind != "Secret" && need.Kind != "ConfigMap" || in.slipwayFills(need, workload) {
			continue
		}
		given := slices.ContainsFunc(in.makers(need, workload.Namespace), func(o *object) bool { return o.Secret == nil || o.Secret.FilledKeys > 0 })
		makes := func(o *object) bool { return !slices.Contains(o.Pod.Needs, need) && in.mentions(o, need.Name) }
		if !given && makes(job) && !slices.ContainsFunc(timely, makes) {
			return fmt.Sprintf("make %s, without which they cannot start", need)
		}
	}
	return ""
}

// mentions reports whether a name stands as a word in a pod's arguments, environment or scripts.
func (in *install) mentions(o *object, name string) bool {
	texts := slices.Clone(o.Pod.Argv)
	for _, env := range o.Pod.Env {
		texts = append(texts, env.Value)
	}
	for _, need := range filter(o.Pod.Needs, func(n manifest.Need) bool { return n.Kind == "ConfigMap" }) {
		for _, configMap := range in.core(need.Kind, o.Namespace, need.Name) {
			for _, text := range configMap.Data {
				texts = append(texts, text)
			}
		}
	}
	notInName := func(r rune) bool { return r != '-' && r != '.' && (r < 'a' || r > 'z') && (r < '0' || r > '9') }
	return slices.ContainsFunc(texts, func(text string) bool {
		return strings.Contains(text, name) && slices.Contains(strings.FieldsFunc(text, notInName), name)
	})
}

var migration = regexp.MustCompile(`(?i)migrat|db.?init|init.?db|db.?upgrade|upgrade.?db`)

func migrates(job *object) bool {
	return migration.MatchString(job.Name + " " + strings.Join(job.Pod.Argv, " "))
}

// migratesFor passes over a hook for upgrades alone: a first install does not need it.
func (in *install) migratesFor(job, workload *object) bool {
	hooks := job.list(helmHook)
	migratedInTime := slices.ContainsFunc(in.slipwayJobs(), func(j *slipwayJob) bool { return len(j.config.Databases) > 0 })
	return migrates(job) && sharesImage(job, workload) && !migratedInTime && (len(hooks) == 0 || slices.Contains(hooks, "post-install"))
}
