package lint

import (
	"fmt"
	"slices"

	"github.com/agnivade/levenshtein"

	"github.com/slipway-k8s/slipway/internal/offline/manifest"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/ref"
)

func slipwayInvalidConfig(t *timeline) []verdict {
	var verdicts []verdict
	for _, job := range t.slipwayJobs() {
		if job.hasVariables && t.engine == Flux {
			continue
		}
		for _, mistake := range problem.All(job.mistakes) {
			v := verdict{
				rule: SlipwayInvalidConfig, topic: mistake.Error(), objects: []*object{job.configMap, job.object},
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

// slipwayMissingObject finds names in a config that match nothing in the
// manifests. It passes over what others usually make, and over input that
// plainly is not the whole application.
func slipwayMissingObject(t *timeline) []verdict {
	w := t.world
	if !w.isWhole {
		return nil
	}
	var verdicts []verdict
	for _, job := range t.slipwayJobs() {
		made := job.makes()
		for _, m := range job.ownParts() {
			if len(w.matches(job, m)) > 0 || made[m.ref] || !manifest.SameNamespace(m.ref.Namespace, job.Namespace) {
				continue
			}
			name := m.ref.In("")
			v := verdict{
				rule: SlipwayMissingObject, topic: name.String(), objects: []*object{job.object}, inferred: true,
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
	parts := filter(j.awaited(), func(m mention) bool {
		return !m.foreign && slices.Contains([]string{"workloads", "caBundles", "from"}, m.section)
	})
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
	// Each search is a pass over the kind, so only the first get one.
	if w.searches++; w.searches > 100 {
		return nil
	}
	var best *object
	least := len(r.Name)/2 + 1
	for _, o := range w.OfResource(r.Resource.Group, r.Resource.Plural, "") {
		if len(o.Name) <= longestName {
			if distance := levenshtein.ComputeDistance(o.Name, r.Name); distance < least {
				best, least = o, distance
			}
		}
	}
	return best
}
