package lint

import (
	"fmt"

	"github.com/agnivade/levenshtein"

	"github.com/slipway-k8s/slipway/internal/offline/kit"
	"github.com/slipway-k8s/slipway/internal/offline/manifest"
	"github.com/slipway-k8s/slipway/internal/offline/model"
	"github.com/slipway-k8s/slipway/internal/offline/timeline"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/ref"
)

func slipwayInvalidConfig(t *timeline.Timeline) []verdict {
	var verdicts []verdict
	for _, job := range t.SlipwayJobs() {
		if job.HasVariables && t.Engine == timeline.Flux {
			continue
		}
		for _, mistake := range problem.All(job.Mistakes) {
			v := verdict{
				rule: SlipwayInvalidConfig, topic: mistake.Error(), objects: []*model.Object{job.ConfigMap, job.Object},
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
func slipwayMissingObject(t *timeline.Timeline) []verdict {
	chart := t.Chart
	if !chart.IsWhole {
		return nil
	}
	var verdicts []verdict
	for _, job := range t.SlipwayJobs() {
		made := job.Makes()
		for _, m := range job.OwnParts() {
			if len(chart.Matches(job, m)) > 0 || made[m.Ref] || !manifest.SameNamespace(m.Ref.Namespace, job.Namespace) {
				continue
			}
			name := m.Ref.In("")
			v := verdict{
				rule: SlipwayMissingObject, topic: name.String(), objects: []*model.Object{job.Object}, inferred: true,
				why: fmt.Sprintf("The config names %s under %s, but the manifests do not have it. Unless something else makes it, "+
					"the run cannot succeed.", name, m.Section),
				fix: fmt.Sprintf("Correct the name. If something else makes it, annotate the Job with %s: %s.", IgnoreAnnotation,
					SlipwayMissingObject),
			}
			// Each search is a pass over the kind, so only the first get one.
			if len(verdicts) < 100 {
				v.fix = kit.Sentences(nearest(chart, m.Ref), v.fix)
			}
			verdicts = append(verdicts, v)
		}
	}
	return verdicts
}

// nearest suggests the object of the same kind whose name is most alike, if any is close.
func nearest(chart *model.Chart, r ref.Ref) (question string) {
	const longestName = 253
	least := len(r.Name)/2 + 1
	for _, o := range chart.OfResource(r.Resource.Group, r.Resource.Plural, "") {
		if len(o.Name) <= longestName {
			if distance := levenshtein.ComputeDistance(o.Name, r.Name); distance < least {
				question, least = fmt.Sprintf("Did you mean %s?", o), distance
			}
		}
	}
	return question
}
