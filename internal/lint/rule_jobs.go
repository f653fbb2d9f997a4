package lint

import (
	"regexp"
	"slices"
	"strings"
)

// numbered matches a name with a revision, a version or a time in it.
var numbered = regexp.MustCompile(`[-.](r|v|rev)?\d+($|[-.])`)

// isVersioned also accepts a name that ends like a digest or a random suffix.
func isVersioned(name string) bool {
	dash := strings.LastIndex(name, "-")
	suffix := name[dash+1:]
	return numbered.MatchString(name) || dash >= 0 && len(suffix) >= 5 && strings.ContainsAny(suffix, "0123456789")
}

// installOnly matches the names of Jobs that charts wrap in "if .Release.IsInstall", which only Helm honours.
var installOnly = regexp.MustCompile(`(^|-)(init|install|bootstrap)($|-)`)

// jobImmutable finds Jobs that the installer will try to patch, though a Job's pod template cannot change.
func jobImmutable(in *install) []verdict {
	var verdicts []verdict
	for _, job := range in.ordinaryJobs() {
		if job.TTL != nil || isVersioned(job.Name) {
			continue
		}
		v := verdict{
			rule: JobImmutable, objects: []*object{job},
			why: "The Job keeps its name and is no hook, so an upgrade patches it. A new image or setting then fails with \"field is immutable\".",
		}
		switch {
		case in.engine == ArgoCD && !slices.Contains(job.list("argocd.argoproj.io/sync-options"), "Force=true"):
			v.fix = "Annotate it with " + argoHook + ": Sync and argocd.argoproj.io/hook-delete-policy: BeforeHookCreation."
		case in.engine == Helm && !installOnly.MatchString(job.Name):
			v = v.unless("That is, unless the chart renders it only on install.")
			v.fix = "End its name in -{{ .Release.Revision }}."
		case in.engine == Flux && !in.fluxForces(job) && !fluxLeavesAlone(job):
			v.fix = "Annotate it with kustomize.toolkit.fluxcd.io/force: enabled."
		default:
			continue
		}
		verdicts = append(verdicts, v)
	}
	return verdicts
}

func (in *install) ordinaryJobs() []*object {
	return filter(in.runners, func(o *object) bool { return o.isJob() && !in.isHook(o) && !o.NameIsGenerated })
}

func (in *install) fluxForces(o *object) bool {
	owner := in.release.owner
	return fluxOption(o, "force", "enabled") || owner != nil && owner.Kustomization.Force
}

func fluxLeavesAlone(o *object) bool {
	return fluxOption(o, "ssa", "IfNotPresent") || fluxOption(o, "ssa", "Ignore") || fluxOption(o, "reconcile", "disabled")
}

// fluxOption reads an option as Flux does: from a label or an annotation, in any letter case.
func fluxOption(o *object, option, value string) bool {
	key := fluxPrefix + option
	return strings.EqualFold(o.Annotations[key], value) || strings.EqualFold(o.Labels[key], value)
}

// jobTTL finds Jobs that delete themselves behind the back of an installer that keeps looking.
func jobTTL(in *install) []verdict {
	var verdicts []verdict
	for _, job := range filter(in.runners, func(o *object) bool { return o.isJob() && o.TTL != nil && in.engine != Helm }) {
		switch {
		case !in.isHook(job):
			verdicts = append(verdicts, verdict{
				rule: JobTTLReruns, objects: []*object{job}, inferred: true,
				why: "Once its TTL has deleted the Job, Flux, or Argo CD with self-heal, creates it again. It runs for ever.",
				fix: "Remove ttlSecondsAfterFinished. Annotate the Job with " + argoHook + ": Sync or kustomize.toolkit.fluxcd.io/force: enabled.",
			})
		case *job.TTL == 0:
			verdicts = append(verdicts, verdict{
				rule: HookTTLZero, objects: []*object{job}, inferred: true,
				why: "With a TTL of 0 the hook can be deleted before Argo CD has seen it finish. The sync then waits for ever.",
				fix: "Remove ttlSecondsAfterFinished or raise it to 60. argocd.argoproj.io/hook-delete-policy: HookSucceeded cleans up safely.",
			})
		}
	}
	return verdicts
}
