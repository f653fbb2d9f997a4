package lint

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// The advice must be safe on a release that is installed already. TestAdviceOnRealHelm shows these dangers.
const (
	// Helm deletes what leaves a release's ordinary objects, also if it becomes a hook or moves to the crds folder.
	keepFirst = "If the release is installed, first annotate the live objects with " + helmKeep + ": keep, or Helm's next upgrade deletes them."
	// A hook lacks the marks by which Helm knows its own objects.
	adopt = "If the release is installed and the hook is still there, upgrade once with --take-ownership."

	useHold = "Slipway's hold does this: its Job migrates while the new pods wait."
)

// inHelmsTerms reports whether Helm's annotations decide the order of the objects. Argo CD's own, on either, outrank them.
func (t *timeline) inHelmsTerms(a, b *object) bool {
	return t.engine == Helm || a.Annotations[argoHook]+a.Annotations[argoWave]+b.Annotations[argoHook]+b.Annotations[argoWave] == ""
}

// hookBefore returns the annotations that make the object a hook which runs just before the user. It adds no
// event but the one that is missing, since each has the object deleted and made again.
func (t *timeline) hookBefore(user, o *object) string {
	at := t.step(user)
	lower := strconv.Quote(strconv.Itoa(at.wave - 1))
	if !t.inHelmsTerms(user, o) || len(helmHooks(user)) == 0 || t.engine == ArgoCD && !forInstall(user) {
		return fmt.Sprintf("%s: %s and %s: %s", argoHook, map[phase]string{pre: "PreSync", ordinary: "Sync", post: "PostSync"}[at.phase], argoWave, lower)
	}
	events := helmHooks(user)
	if t.isHook(o) {
		events = helmHooks(o)
		if event := map[phase]string{pre: "pre-", post: "post-"}[at.phase] + t.operation.event(); !slices.Contains(events, event) {
			events = append(events, event)
		}
	}
	return fmt.Sprintf("%s: %s and %s: %s", helmHook, strings.Join(events, ","), helmWeight, lower)
}

// beside says how a hook comes to be applied in an ordinary step.
func (t *timeline) beside(hook *object, at step) string {
	var fix string
	switch {
	case !hook.IsJob():
		fix = fmt.Sprintf("Remove the hook, weight and wave annotations from %s", hook)
	case len(helmHooks(hook)) == 0 || !forInstall(hook) && t.engine == ArgoCD:
		return fmt.Sprintf("Annotate %s with %s: Sync and %s: \"%d\".", hook, argoHook, argoWave, at.wave)
	default:
		fix = fmt.Sprintf("Remove the hook, weight and wave annotations from %s, end its name in {{ .Release.Revision }}, and annotate it with %s: Sync", hook, argoHook)
	}
	if at.wave != 0 {
		fix += fmt.Sprintf(", and give it %s: \"%d\"", argoWave, at.wave)
	}
	if !hook.IsJob() {
		return fix + ". " + adopt
	}
	return fix + "."
}

// supplyEarlier is the fix that has an object in place for its user. It never turns an ordinary object into a hook.
func (t *timeline) supplyEarlier(o, user *object) string {
	mine := t.step(user)
	switch {
	case o.release != user.release:
		return fmt.Sprintf("Move %s into %s, or into one that it depends on.", o, user.release)
	case t.step(o).phase != ordinary && mine.phase != ordinary:
		return fmt.Sprintf("Annotate %s with %s.", o, t.hookBefore(user, o))
	case t.isHook(o) && t.step(o).phase == post:
		return t.beside(o, mine)
	case mine.phase == ordinary:
		return fmt.Sprintf("Annotate %s with %s: \"%d\".", o, argoWave, mine.wave-1)
	}
	fix := t.beside(user, t.step(o))
	if o.Kind == "PersistentVolumeClaim" {
		return fix + " Do not make the claim a hook: each upgrade would delete it, with its data."
	}
	if o.Pod == nil && o.Kind != "Service" {
		fix += fmt.Sprintf(" Or give it a copy of %s under another name, with %s.", o, t.hookBefore(user, o))
	}
	return fix + fmt.Sprintf(" Do not make %s itself a hook: the next upgrade of an installed release would delete it.", o)
}

func (t *timeline) bootstrapFirst(migration, bootstrap *object) string {
	return fmt.Sprintf("Run %s first: annotate it with %s. Or let Slipway's Job choose between them, with commands.status.", bootstrap, t.hookBefore(migration, bootstrap))
}

// runEarlier is the fix for a Job that comes after the pods which need it.
func (t *timeline) runEarlier(n *need, job *object) string {
	fix := t.supplyEarlier(job, n.user)
	if t.step(n.user).phase == ordinary && job.release == n.user.release {
		fix = t.beside(job, t.step(n.user))
	}
	switch {
	case n.kind == schema || job.isMigration():
		return fix + " " + useHold
	case n.kind == byPod:
		return fix + " Or let Slipway's Job make it: slipway inject does that for a chart that is not yours."
	}
	return fix
}

// slipwayLater is the fix for a Slipway Job that waits for something that is applied after it.
func (t *timeline) slipwayLater(n *need, o *object) string {
	fix := t.slipwayTogether(n.user, o)
	switch {
	case n.blocks == ready:
		fix += " To keep it early, set mode: prepare."
	case n.user.slipway.mode == "prepare" && t.step(n.user).phase == pre && (n.section == "connection" || n.section == "from"):
		fix += " If it is the hook of Slipway's chart, take that database out of preInstall.databases instead."
	}
	return fix
}

// slipwayTogether is the fix for a Slipway Job that is applied before or after the object.
func (t *timeline) slipwayTogether(job, o *object) string {
	mine, theirs := t.step(job), t.step(o)
	switch {
	case o.release != job.release:
		return fmt.Sprintf("Move the Job into %s.", o.release)
	case theirs.phase == pre && theirs.before(mine):
		return "Run a Job in prepare mode ahead of them. In Slipway's chart, preInstall.enabled adds such a hook with weight -10; give them a higher one."
	case theirs.phase == post && mine.before(theirs):
		return "Remove the hook annotations from these objects, and apply them in the Job's wave. " + adopt
	case mine.phase == ordinary && theirs.phase == ordinary:
		return fmt.Sprintf("Annotate the Job and what it needs (annotations, in Slipway's chart) with %s: \"%d\", their wave.", argoWave, theirs.wave)
	}
	return "Apply the Job together with them: no Helm hook, " + argoHook + ": Sync, and their wave."
}
