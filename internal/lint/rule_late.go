package lint

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/lint/manifest"
)

// jobRunsTooLate finds Jobs that wait for workloads that appear to wait for them.
func jobRunsTooLate(in *install) []verdict {
	var verdicts []verdict
	migrations := filter(in.otherJobs(), migrates)
	if slices.ContainsFunc(in.slipwayJobs(), func(j *slipwayJob) bool { return len(j.config.Databases) > 0 }) {
		migrations = nil
	}
	for _, workload := range filter(in.runners, (*object).isWorkload) {
		told := map[*object]bool{}
		tell := func(job *object, what string) {
			if !told[job] {
				told[job] = true
				verdicts = append(verdicts, in.tooLate(job, workload, what))
			}
		}
		late := func(job *object) bool { return in.holdsUp(workload, job) }
		for _, need := range workload.Pod.Needs {
			if jobs := in.jobsThatMake(need, workload); every(jobs, late) {
				for _, job := range jobs {
					tell(job, fmt.Sprintf("make %s, without which they cannot start", need))
				}
			}
		}
		if every(migrations, late) {
			for _, job := range filter(migrations, func(job *object) bool { return sharesImage(job, workload) && isForInstall(job) }) {
				tell(job, "migrate the database that they use")
			}
		}
	}
	return verdicts
}

func (in *install) tooLate(job, workload *object, what string) verdict {
	return verdict{
		rule: JobRunsTooLate, objects: []*object{job, workload}, inferred: true,
		why: fmt.Sprintf("%s runs only once these workloads are ready (under Helm, with --wait), yet it appears to %s. Each waits for the other.",
			in.at(job), what),
		fix: fmt.Sprintf("Apply %s together with the workloads: remove its Helm hook and its wave, annotate it with %s: Sync, "+
			"and end its name in {{ .Release.Revision }}. Or let Slipway's Job do its work.", job, argoHook),
	}
}

// otherJobs returns the Jobs that do not run Slipway.
func (in *install) otherJobs() []*object {
	return filter(in.runners, func(o *object) bool { return o.isJob() && !o.runsSlipway })
}

// jobsThatMake returns the Jobs that seem to make a Secret or ConfigMap that nothing else gives the workload.
func (in *install) jobsThatMake(need manifest.Need, workload *object) []*object {
	if need.Kind != "Secret" && need.Kind != "ConfigMap" || in.slipwayFills(need, workload) ||
		slices.ContainsFunc(in.makers(need, workload.Namespace), func(o *object) bool { return o.Secret == nil || o.Secret.FilledKeys > 0 }) {
		return nil
	}
	return filter(in.jobsThatSay(need.Name), func(job *object) bool { return !slices.Contains(job.Pod.Needs, need) })
}

// jobsThatSay returns the other Jobs in whose arguments, environment or scripts a name stands as a word.
func (in *install) jobsThatSay(name string) []*object {
	if in.byWord != nil {
		return in.byWord[name]
	}
	in.byWord = map[string][]*object{}
	notInName := func(r rune) bool { return r != '-' && r != '.' && (r < 'a' || r > 'z') && (r < '0' || r > '9') }
	for _, job := range in.otherJobs() {
		for _, text := range append(job.Pod.Texts(), in.scripts(job)...) {
			for word := range strings.FieldsFuncSeq(text, notInName) {
				if jobs := in.byWord[word]; len(jobs) == 0 || jobs[len(jobs)-1] != job {
					in.byWord[word] = append(jobs, job)
				}
			}
		}
	}
	return in.byWord[name]
}

// scripts returns the text of the ConfigMaps that the object's pods use.
func (in *install) scripts(o *object) []string {
	var texts []string
	for _, need := range filter(o.Pod.Needs, func(n manifest.Need) bool { return n.Kind == "ConfigMap" }) {
		for _, configMap := range in.core(need.Kind, o.Namespace, need.Name) {
			texts = slices.AppendSeq(texts, maps.Values(configMap.Data))
		}
	}
	return texts
}

var migration = regexp.MustCompile(`(?i)migrat|db.?init|init.?db|db.?upgrade|upgrade.?db`)

func migrates(job *object) bool {
	return migration.MatchString(job.Name + " " + strings.Join(job.Pod.Argv, " "))
}

// isForInstall passes over a hook for upgrades alone: a first install does not need it.
func isForInstall(job *object) bool {
	hooks := helmHooks(job)
	return len(hooks) == 0 || slices.Contains(hooks, "post-install")
}
