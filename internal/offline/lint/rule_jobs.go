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
	return numbered.MatchString(name) || timestamp.MatchString(name) || dash >= 0 && len(suffix) >= 5 && strings.ContainsAny(suffix, "0123456789")
}

// installOnly matches the names of Jobs that charts wrap in "if .Release.IsInstall", which only Helm honours.
var installOnly = regexp.MustCompile(`(^|-)(init|install|bootstrap)($|-)`)

// jobImmutable finds Jobs that the installer will try to patch, though a Job's pod template cannot change.
func jobImmutable(t *timeline) []verdict {
	var verdicts []verdict
	for _, job := range t.ordinaryJobs() {
		if job.Job.TTLSecondsAfterFinished != nil || isVersioned(job.Name) {
			continue
		}
		v := verdict{
			rule: JobImmutable, objects: []*object{job},
			why: "The Job keeps its name and is no hook, so an upgrade patches it. A new image or setting then fails with \"field is immutable\".",
		}
		switch {
		case t.engine == ArgoCD && !slices.Contains(job.list(argoSync), "Force=true"):
			v.fix = "Annotate it with " + argoHook + ": Sync and " + argoDelete + ": BeforeHookCreation."
		case t.engine == Helm && !installOnly.MatchString(job.Name):
			v = v.unless("That is, unless the chart renders it only on install.")
			v.fix = "End its name in -{{ .Release.Revision }}."
		case t.engine == Flux && !t.fluxForces(job) && !fluxLeavesAlone(job):
			v.fix = "Annotate it with kustomize.toolkit.fluxcd.io/force: enabled."
		default:
			continue
		}
		verdicts = append(verdicts, v)
	}
	return verdicts
}

func (t *timeline) ordinaryJobs() []*object {
	return filter(t.objects, func(o *object) bool { return o.IsJob() && !t.isHook(o) && !o.NameIsGenerated })
}

func (t *timeline) fluxForces(o *object) bool {
	owner := t.release.owner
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
func jobTTL(t *timeline) []verdict {
	var verdicts []verdict
	for _, job := range filter(t.objects, func(o *object) bool { return o.IsJob() && o.Job.TTLSecondsAfterFinished != nil && t.engine != Helm }) {
		switch {
		case !t.isHook(job):
			verdicts = append(verdicts, verdict{
				rule: JobTTLReruns, objects: []*object{job}, inferred: true,
				why: "Once its TTL has deleted the Job, Flux, or Argo CD with self-heal, creates it again. It runs for ever.",
				fix: "Remove ttlSecondsAfterFinished. Annotate the Job with " + argoHook + ": Sync or kustomize.toolkit.fluxcd.io/force: enabled.",
			})
		case *job.Job.TTLSecondsAfterFinished == 0:
			verdicts = append(verdicts, verdict{
				rule: HookTTLZero, objects: []*object{job}, inferred: true,
				why: "With a TTL of 0 the hook can be deleted before Argo CD has seen it finish. The sync then waits for ever.",
				fix: "Remove ttlSecondsAfterFinished or raise it to 60. argocd.argoproj.io/hook-delete-policy: HookSucceeded cleans up safely.",
			})
		}
	}
	return verdicts
}

// timestamp matches a date with a time of day, or the time since 1970. A date alone is as likely to be a version.
var timestamp = regexp.MustCompile(`(?:^|\D)(` +
	`(?:20)?\d\d[-.]?` + month + `[-.]?[0-3]\d[-.t]?` + clock + `|` +
	`20\d\d-` + month + `-[0-3]\d[-t][0-2]\d|` +
	`(?:[0-3]\d[-.]?` + month + `|` + month + `[-.]?[0-3]\d)[-.]?20\d\d[-.t]?` + clock + `|` +
	`[12]\d{9}(?:\d{3}){0,3})(?:z?$|[-.])`)

const (
	month = `(?:0[1-9]|1[0-2]|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)`
	clock = `[0-2]\d[-.]?[0-5]\d(?:[-.]?[0-5]\d)?`
)

// isNamedAfterNow passes over a time that is also in an image's tag: that is when the image was built.
func isNamedAfterNow(job *object) bool {
	match := timestamp.FindStringSubmatch(job.Name)
	return match != nil && !slices.ContainsFunc(job.programs, func(p program) bool { return strings.Contains(p.Image, match[1]) })
}

// jobNameChanges finds Jobs that a template names after its clock. Argo CD renders again and again, and compares.
func jobNameChanges(t *timeline) []verdict {
	var verdicts []verdict
	for _, job := range t.ordinaryJobs() {
		if t.engine == ArgoCD && job.slipway == nil && job.Source.InTemplates() && isNamedAfterNow(job) {
			verdicts = append(verdicts, verdict{
				rule: JobNameChanges, objects: []*object{job}, inferred: true,
				why: "The Job appears to be named after the time of rendering. Each render then holds a new Job, so the application is never in sync, and an automated sync runs it again and again.",
				fix: "Give it a fixed name, and annotate it with " + argoHook + ": Sync. If Helm installs it too, end the name in {{ .Release.Revision }}.",
			})
		}
	}
	return verdicts
}
