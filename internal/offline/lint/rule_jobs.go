package lint

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/internal/offline/guess"
	"github.com/slipway-k8s/slipway/internal/offline/kit"
	"github.com/slipway-k8s/slipway/internal/offline/model"
	"github.com/slipway-k8s/slipway/internal/offline/timeline"
)

// jobImmutable finds Jobs that the installer will try to patch, though a Job's pod template cannot change.
func jobImmutable(t *timeline.Timeline) []verdict {
	var verdicts []verdict
	for _, job := range ordinaryJobs(t) {
		if job.Job.TTLSecondsAfterFinished != nil || guess.IsVersioned(job.Name) {
			continue
		}
		v := verdict{
			rule: JobImmutable, objects: []*model.Object{job},
			why: "The Job keeps its name and is no hook, so an upgrade patches it. " +
				"A new image or setting then fails with \"field is immutable\".",
		}
		switch {
		case t.Engine == timeline.ArgoCD && !slices.Contains(job.List(model.ArgoSync), "Force=true"):
			v.fix = "Annotate it with " + model.ArgoHook + ": Sync and " + model.ArgoDelete + ": BeforeHookCreation."
		case t.Engine == timeline.Helm && !guess.IsInstallOnly(job.Name):
			v = v.unless("That is, unless the chart renders it only on install.")
			v.fix = "End its name in -{{ .Release.Revision }}."
		case t.Engine == timeline.Flux && !fluxForces(t, job) && !timeline.FluxLeavesAlone(job):
			v.fix = "Annotate it with kustomize.toolkit.fluxcd.io/force: enabled."
		default:
			continue
		}
		verdicts = append(verdicts, v)
	}
	return verdicts
}

func ordinaryJobs(t *timeline.Timeline) []*model.Object {
	return kit.Filter(t.Objects, func(o *model.Object) bool {
		return o.IsJob() && !o.IsTemplate() && !t.IsHook(o) && !o.NameIsGenerated
	})
}

func fluxForces(t *timeline.Timeline, o *model.Object) bool {
	owner := t.Release.Owner
	return model.FluxOption(o, "force", "enabled") || owner != nil && owner.Kustomization.Force
}

// jobTTL finds Jobs that delete themselves behind the back of an installer that keeps looking.
func jobTTL(t *timeline.Timeline) []verdict {
	var verdicts []verdict
	for _, job := range kit.Filter(t.Objects, func(o *model.Object) bool {
		return o.IsJob() && o.Job.TTLSecondsAfterFinished != nil && t.Engine != timeline.Helm
	}) {
		switch {
		case !t.IsHook(job):
			verdicts = append(verdicts, verdict{
				rule: JobTTLReruns, objects: []*model.Object{job}, inferred: true,
				why: "Once its TTL has deleted the Job, Flux, or Argo CD with self-heal, creates it again. It runs for ever.",
				fix: "Remove ttlSecondsAfterFinished. Annotate the Job with " + model.ArgoHook +
					": Sync or kustomize.toolkit.fluxcd.io/force: enabled.",
			})
		case *job.Job.TTLSecondsAfterFinished == 0:
			verdicts = append(verdicts, verdict{
				rule: HookTTLZero, objects: []*model.Object{job}, inferred: true,
				why: "With a TTL of 0 the hook can be deleted before Argo CD has seen it finish. The sync then waits for ever.",
				fix: "Remove ttlSecondsAfterFinished or raise it to 60. argocd.argoproj.io/hook-delete-policy: " +
					"HookSucceeded cleans up safely.",
			})
		}
	}
	return verdicts
}

// jobNameChanges finds Jobs that a template names after its clock. Argo CD renders again and again, and compares.
func jobNameChanges(t *timeline.Timeline) []verdict {
	var verdicts []verdict
	for _, job := range ordinaryJobs(t) {
		if t.Engine == timeline.ArgoCD && job.Slipway == nil && job.Source.InTemplates() && guess.IsNamedAfterNow(job.Name, job.Programs) {
			verdicts = append(verdicts, verdict{
				rule: JobNameChanges, objects: []*model.Object{job}, inferred: true,
				why: "The Job appears to be named after the time of rendering. Each render then holds a new Job, " +
					"so the application is never in sync, and an automated sync runs it again and again.",
				fix: "Give it a fixed name, and annotate it with " + model.ArgoHook +
					": Sync. If Helm installs it too, end the name in {{ .Release.Revision }}.",
			})
		}
	}
	return verdicts
}

// jobJoinsService finds Jobs whose pods a workload's Service also selects. With no readiness probe they get requests at once.
func jobJoinsService(t *timeline.Timeline) []verdict {
	var verdicts []verdict
	for _, job := range t.Jobs() {
		for _, service := range t.Chart.Selecting(job) {
			if !slices.ContainsFunc(service.Service.Ports, func(port corev1.ServicePort) bool { return reaches(port, job) }) ||
				len(t.Chart.ServersOf(job, guess.Host{Service: service.Name})) == 0 {
				continue
			}
			verdicts = append(verdicts, verdict{
				rule: JobJoinsService, objects: []*model.Object{job, service}, inferred: true,
				why: fmt.Sprintf("%s selects the pods of these Jobs too. While one runs, it gets a share of the requests, which fail.",
					service),
				fix: "Give the Job's pod labels that the Service's selector does not match.",
			})
		}
	}
	return verdicts
}

// reaches reports whether a Service sends a port's requests to a pod that it selects. A named port must be one of the pod's.
func reaches(port corev1.ServicePort, o *model.Object) bool {
	name := port.TargetPort.StrVal
	return !slices.ContainsFunc(o.Programs, func(p guess.Program) bool { return p.ReadinessProbe != nil }) &&
		(name == "" || slices.ContainsFunc(o.Programs, func(p guess.Program) bool {
			return slices.ContainsFunc(p.Ports, func(own corev1.ContainerPort) bool { return own.Name == name })
		}))
}

// hookBlocksRetry finds hooks that Helm deletes neither when they fail nor before it creates them again.
func hookBlocksRetry(t *timeline.Timeline) []verdict {
	var verdicts []verdict
	for _, job := range kit.Filter(t.Jobs(), t.IsHook) {
		deletesFailed := slices.Contains(model.Words(strings.ToLower(job.Annotations[model.HelmDelete])), "hook-failed")
		goes := t.Life(job).Replaced || deletesFailed || job.Job.TTLSecondsAfterFinished != nil
		if t.Engine == timeline.Helm && !goes && !job.NameIsGenerated && !guess.IsVersioned(job.Name) {
			verdicts = append(verdicts, verdict{
				rule: HookBlocksRetry, objects: []*model.Object{job}, inferred: true,
				why: "Once this hook has failed, nothing deletes it. Helm 3's next upgrade then stops at \"already exists\".",
				fix: "Add before-hook-creation to its " + model.HelmDelete + ", and to that of the hooks that it needs.",
			})
		}
	}
	return verdicts
}
