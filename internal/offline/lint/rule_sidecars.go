package lint

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-k8s/slipway/internal/offline/guess"
	"github.com/slipway-k8s/slipway/internal/offline/model"
	"github.com/slipway-k8s/slipway/internal/offline/timeline"
)

// jobNeverEnds finds Jobs with a container that serves until it is stopped, and nothing to stop it.
func jobNeverEnds(t *timeline.Timeline) []verdict {
	const waits = "A Job completes only when all of its containers have ended, so whatever waits for this one hangs."
	var verdicts []verdict
	for _, job := range t.Jobs() {
		v := verdict{rule: JobNeverEnds, objects: []*model.Object{job}, inferred: true}
		main := job.Programs[len(job.Pod.Spec.InitContainers):]
		if i := slices.IndexFunc(job.Programs, guess.Program.IsProxyRunFirst); i >= 0 {
			v.why = fmt.Sprintf("The init container %s appears to run until it is stopped, so the Job's other containers never start.",
				job.Programs[i].Name)
			v.fix = "Make it a native sidecar: give it restartPolicy: Always."
			verdicts = append(verdicts, v)
		} else if slices.ContainsFunc(main, func(p guess.Program) bool { return p.Script.Has(guess.Stops) }) {
			continue
		} else if sidecar, found := guess.EndlessSidecar(main); found {
			v.why = fmt.Sprintf("The container %s appears to be a sidecar that runs until it is stopped. %s", sidecar.Name, waits)
			v.fix = "Make it a native sidecar: move it to initContainers, with restartPolicy: Always."
			verdicts = append(verdicts, v)
		} else if mesh, fix := guess.InjectedSidecar(job.Pod.ObjectMeta, namespaceMeta(t.Chart, job.Namespace)); mesh != "" {
			v.why, v.fix = fmt.Sprintf("The pod gets the sidecar of %s, which runs until it is stopped. %s", mesh, waits), fix
			verdicts = append(verdicts, v.unless("That is, unless it is injected as a native sidecar."))
		}
	}
	return verdicts
}

func namespaceMeta(chart *model.Chart, name string) metav1.ObjectMeta {
	for _, o := range chart.Find("", "Namespace", "", name) {
		return metav1.ObjectMeta{Labels: o.Labels, Annotations: o.Annotations}
	}
	return metav1.ObjectMeta{}
}
