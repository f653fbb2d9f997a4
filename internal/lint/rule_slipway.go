package lint

import (
	"fmt"
	"slices"

	"github.com/agnivade/levenshtein"

	"github.com/slipway-k8s/slipway/internal/lint/manifest"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/ref"
)

func slipwayInvalidConfig(in *install) []verdict {
	var verdicts []verdict
	for _, job := range in.slipwayJobs() {
		if job.hasVariables && in.engine == Flux {
			continue
		}
		for _, mistake := range problem.All(job.mistakes) {
			v := verdict{
				rule: SlipwayInvalidConfig, objects: []*object{job.configMap, job.object},
				why: fmt.Sprintf("The Job will exit 2: %v.", mistake), fix: mistake.Hint,
			}
			if v.fix == "" {
				v.fix = "Correct that line of the config."
			}
			verdicts = append(verdicts, v)
		}
	}
	return verdicts
}

// slipwayTooEarly finds Jobs that wait for something that the installer applies only after them.
func slipwayTooEarly(in *install) []verdict {
	var verdicts []verdict
	for _, job := range in.slipwayJobs() {
		for _, m := range job.awaited() {
			found := in.world.matches(m)
			if !every(found, func(o *object) bool { return in.holdsUp(job.object, o) }) || job.makes(m.ref) {
				continue
			}
			fix := in.applyTogether(job, found[0])
			switch {
			case slices.Contains([]string{"workloads", "secrets", "caBundles", "verify"}, m.section):
				fix += " To keep it early, set mode: prepare."
			case job.mode == "prepare" && in.steps[job.object].phase == pre && (m.section == "connection" || m.section == "from"):
				fix += " If it is the hook of Slipway's chart, take that database out of preInstall.databases instead."
			}
			verdicts = append(verdicts, verdict{
				rule: SlipwayWrongWave, objects: []*object{job.object, found[0]},
				why: fmt.Sprintf("%s waits in %s mode for these objects (%s), which the installer applies only after the Job has finished.",
					in.at(job.object), job.mode, in.when(found[0])),
				fix: fix,
			}.unless(in.waitDoubt(job.object)).unless(found[0].namespaceDoubt(m.ref.Namespace)))
		}
	}
	return verdicts
}

// applyTogether is the fix for a Job that is applied before or after the object.
func (in *install) applyTogether(job *slipwayJob, o *object) string {
	switch {
	case o.release != job.release:
		return fmt.Sprintf("Move the Job into %s.", o.release)
	case in.steps[o].phase == pre && in.precedes(o, job.object):
		return "Run a Job in prepare mode ahead of them. In Slipway's chart, preInstall.enabled adds such a hook with weight -10; give them a higher one."
	case in.steps[o].phase == post && in.precedes(job.object, o):
		return "Remove the hook annotations from these objects, and apply them in the Job's wave."
	case in.steps[job.object].phase == ordinary && in.steps[o].phase == ordinary:
		return fmt.Sprintf("Annotate the Job and what it needs (annotations, in Slipway's chart) with %s: \"%d\", their wave.", argoWave, in.steps[o].wave)
	}
	return "Apply the Job together with them: no Helm hook, " + argoHook + ": Sync, and their wave."
}

func (j *slipwayJob) makes(r ref.Ref) bool {
	for _, o := range j.config.Objects {
		if j.resolve(o.Ref()) == r {
			return true
		}
	}
	return slices.ContainsFunc(j.fills(), func(f filling) bool { return f.secret == r })
}

// slipwayTooLate finds Jobs that come only after workloads that cannot start without their Secrets.
func slipwayTooLate(in *install) []verdict {
	var verdicts []verdict
	for _, job := range in.slipwayJobs() {
		for _, o := range filter(in.world.runners, func(o *object) bool { return in.holdsUp(o, job.object) }) {
			for _, f := range job.fills() {
				need := manifest.Need{Kind: "Secret", Name: f.secret.Name}
				if !o.needs(f.secret) || in.slipwayFills(need, o) {
					continue
				}
				v := verdict{
					rule: SlipwayWrongWave, objects: []*object{job.object, o},
					why: fmt.Sprintf("%s is applied only once these objects (%s) are ready, and they need %s, which it makes.", in.at(job.object), in.when(o), need),
					fix: in.applyTogether(job, o),
				}
				if len(in.world.find(f.secret)) > 0 {
					v = v.unless("The manifests hold that Secret, so the pods can start; they may not get ready before it is filled.")
				}
				verdicts = append(verdicts, v.unless(in.waitDoubt(o)).unless(o.namespaceDoubt(f.secret.Namespace)))
			}
		}
	}
	return verdicts
}

// slipwayMissingObject finds names in a config that match nothing in the
// manifests. It passes over what others usually make, and over input that
// plainly is not the whole application.
func slipwayMissingObject(in *install) []verdict {
	w := in.world
	if len(in.slipwayJobs()) == 0 || !slices.ContainsFunc(w.runners, (*object).isWorkload) ||
		slices.ContainsFunc(w.releases, func(r *release) bool { return r.owner != nil && len(r.objects) == 0 }) {
		return nil
	}
	var verdicts []verdict
	for _, job := range in.slipwayJobs() {
		for _, m := range job.ownParts() {
			if len(w.matches(m)) > 0 || job.makes(m.ref) || !sameNamespace(m.ref.Namespace, job.Namespace) {
				continue
			}
			name := m.ref.In("")
			v := verdict{
				rule: SlipwayMissingObject, objects: []*object{job.object}, inferred: true,
				why: fmt.Sprintf("The config names %s under %s, but the manifests do not have it. Unless something else makes it, the run cannot succeed.", name, m.section),
				fix: fmt.Sprintf("Correct the name. If something else makes it, annotate the Job with %s: %s.", IgnoreAnnotation, SlipwayMissingObject),
			}
			if near := w.nearest(m.ref); near != nil {
				v.fix = fmt.Sprintf("Did you mean %s? %s", near, v.fix)
			}
			verdicts = append(verdicts, v)
		}
	}
	return verdicts
}

// ownParts lists the objects that a config takes to be parts of the application.
func (j *slipwayJob) ownParts() []mention {
	parts := filter(j.awaited(), func(m mention) bool { return slices.Contains([]string{"workloads", "caBundles", "from"}, m.section) })
	if j.mode != "sync" {
		return parts
	}
	for _, cert := range j.config.Certificates {
		for _, service := range cert.Services {
			parts = append(parts, mention{section: "certificates", ref: j.resolve(ref.Service.Named(cert.Namespace, service))})
		}
	}
	for _, o := range j.config.Objects {
		for _, webhook := range o.BypassWebhooks {
			parts = append(parts, j.mention("bypassWebhooks", webhook)...)
		}
	}
	return parts
}

// nearest returns the object of the same kind whose name is most alike, if any is close.
func (w *world) nearest(r ref.Ref) *object {
	const longestName = 253
	var best *object
	least := len(r.Name)/2 + 1
	for _, o := range w.byResource[resourceOf(r)] {
		if len(o.Name) <= longestName {
			if distance := levenshtein.ComputeDistance(o.Name, r.Name); distance < least {
				best, least = o, distance
			}
		}
	}
	return best
}
