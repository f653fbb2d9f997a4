package lint

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/internal/offline/model"
	"github.com/slipway-k8s/slipway/internal/offline/needs"
	"github.com/slipway-k8s/slipway/internal/offline/timeline"
)

// The advice must be safe on a release that is installed already. TestAdviceOnRealHelm shows these dangers.
const (
	// Helm deletes what leaves a release's ordinary objects, also if it becomes a hook or moves to the crds folder.
	keepFirst = "If the release is installed, first annotate the live objects with " + model.HelmKeep +
		": keep, or Helm's next upgrade deletes them."
	// A hook lacks the marks by which Helm knows its own objects.
	adopt = "If the release is installed and the hook is still there, upgrade once with --take-ownership."

	useHold = "Slipway's hold does this: its Job migrates while the new pods wait."
)

// inHelmsTerms reports whether Helm's annotations decide the order of the objects. Argo CD's own, on either, outrank them.
func inHelmsTerms(t *timeline.Timeline, a, b *model.Object) bool {
	own := func(o *model.Object) string { return o.Annotations[model.ArgoHook] + o.Annotations[model.ArgoWave] }
	return t.Engine == timeline.Helm || own(a)+own(b) == ""
}

// hookBefore returns the annotations that make the object a hook which runs just before the user. It adds no
// event but the one that is missing, since each has the object deleted and made again.
func hookBefore(t *timeline.Timeline, user, o *model.Object) string {
	at := t.Step(user)
	lower := strconv.Quote(strconv.Itoa(at.Wave - 1))
	if !inHelmsTerms(t, user, o) || len(user.HelmHooks()) == 0 || t.Engine == timeline.ArgoCD && !user.ForInstall() {
		phases := map[timeline.Phase]string{timeline.Pre: "PreSync", timeline.Ordinary: "Sync", timeline.Post: "PostSync"}
		return fmt.Sprintf("%s: %s and %s: %s", model.ArgoHook, phases[at.Phase], model.ArgoWave, lower)
	}
	events := user.HelmHooks()
	if t.IsHook(o) {
		events = o.HelmHooks()
		prefixes := map[timeline.Phase]string{timeline.Pre: "pre-", timeline.Post: "post-"}
		if event := prefixes[at.Phase] + t.Operation.Event(); !slices.Contains(events, event) {
			events = append(events, event)
		}
	}
	return fmt.Sprintf("%s: %s and %s: %s", model.HelmHook, strings.Join(events, ","), model.HelmWeight, lower)
}

// beside says how a hook comes to be applied in an ordinary step.
func beside(t *timeline.Timeline, hook *model.Object, at timeline.Step) string {
	var fix string
	switch {
	case !hook.IsJob():
		fix = fmt.Sprintf("Remove the hook, weight and wave annotations from %s", hook)
	case len(hook.HelmHooks()) == 0 || !hook.ForInstall() && t.Engine == timeline.ArgoCD:
		return fmt.Sprintf("Annotate %s with %s: Sync and %s: \"%d\".", hook, model.ArgoHook, model.ArgoWave, at.Wave)
	default:
		fix = fmt.Sprintf("Remove the hook, weight and wave annotations from %s, end its name in {{ .Release.Revision }}, "+
			"and annotate it with %s: Sync", hook, model.ArgoHook)
	}
	if at.Wave != 0 {
		fix += fmt.Sprintf(", and give it %s: \"%d\"", model.ArgoWave, at.Wave)
	}
	if !hook.IsJob() {
		return fix + ". " + adopt
	}
	return fix + "."
}

// supplyEarlier is the fix that has an object in place for its user. It never turns an ordinary object into a hook.
func supplyEarlier(t *timeline.Timeline, o, user *model.Object) string {
	mine := t.Step(user)
	switch {
	case o.Release != user.Release:
		return fmt.Sprintf("Move %s into %s, or into one that it depends on.", o, user.Release)
	case t.Step(o).Phase != timeline.Ordinary && mine.Phase != timeline.Ordinary:
		return fmt.Sprintf("Annotate %s with %s.", o, hookBefore(t, user, o))
	case t.IsHook(o) && t.Step(o).Phase == timeline.Post:
		return beside(t, o, mine)
	case mine.Phase == timeline.Ordinary:
		return fmt.Sprintf("Annotate %s with %s: \"%d\".", o, model.ArgoWave, mine.Wave-1)
	}
	fix := beside(t, user, t.Step(o))
	if o.Kind == "PersistentVolumeClaim" {
		return fix + " Do not make the claim a hook: each upgrade would delete it, with its data."
	}
	if o.Pod == nil && o.Kind != "Service" {
		fix += fmt.Sprintf(" Or give it a copy of %s under another name, with %s.", o, hookBefore(t, user, o))
	}
	return fix + fmt.Sprintf(" Do not make %s itself a hook: the next upgrade of an installed release would delete it.", o)
}

func bootstrapFirst(t *timeline.Timeline, migration, bootstrap *model.Object) string {
	return fmt.Sprintf("Run %s first: annotate it with %s. Or let Slipway's Job choose between them, with commands.status.", bootstrap,
		hookBefore(t, migration, bootstrap))
}

// runEarlier is the fix for a Job that comes after the pods which need it.
func runEarlier(t *timeline.Timeline, n *needs.Need, job *model.Object) string {
	fix := supplyEarlier(t, job, n.User)
	if t.Step(n.User).Phase == timeline.Ordinary && job.Release == n.User.Release {
		fix = beside(t, job, t.Step(n.User))
	}
	switch {
	case n.Kind == needs.Schema || job.IsMigration():
		return fix + " " + useHold
	case n.Kind == needs.ByPod:
		return fix + " Or list it under secrets or certificates in a Slipway config, whose Job runs beside the pods."
	}
	return fix
}

// slipwayLater is the fix for a Slipway Job that waits for something that is applied after it.
func slipwayLater(t *timeline.Timeline, n *needs.Need, o *model.Object) string {
	fix := slipwayTogether(t, n.User, o)
	switch {
	case n.Blocks == needs.Ready:
		fix += " To keep it early, set mode: prepare."
	case n.User.Slipway.Mode == "prepare" && t.Step(n.User).Phase == timeline.Pre && (n.Section == "connection" || n.Section == "from"):
		fix += " If it is the hook of Slipway's chart, take that database out of preInstall.databases instead."
	}
	return fix
}

// slipwayTogether is the fix for a Slipway Job that is applied before or after the object.
func slipwayTogether(t *timeline.Timeline, job, o *model.Object) string {
	mine, theirs := t.Step(job), t.Step(o)
	switch {
	case o.Release != job.Release:
		return fmt.Sprintf("Move the Job into %s.", o.Release)
	case theirs.Phase == timeline.Pre && theirs.Before(mine):
		return "Run a Job in prepare mode ahead of them. In Slipway's chart, preInstall.enabled adds such a hook with weight -10; " +
			"give them a higher one."
	case theirs.Phase == timeline.Post && mine.Before(theirs):
		return "Remove the hook annotations from these objects, and apply them in the Job's wave. " + adopt
	case mine.Phase == timeline.Ordinary && theirs.Phase == timeline.Ordinary:
		return fmt.Sprintf("Annotate the Job and what it needs (annotations, in Slipway's chart) with %s: \"%d\", their wave.",
			model.ArgoWave, theirs.Wave)
	}
	return "Apply the Job together with them: no Helm hook, " + model.ArgoHook + ": Sync, and their wave."
}

// exempt is the fix that takes a namespace out of the webhook's reach.
func exempt(g *model.Guard, namespace string) string {
	if namespace == "" {
		namespace = "NAMESPACE"
	}
	return fmt.Sprintf("Add {key: %s, operator: NotIn, values: [%s]} to the namespaceSelector.matchExpressions of the webhook %s.",
		corev1.LabelMetadataName, namespace, g.Name)
}

// pruneFirst keeps Flux from deleting an object that leaves its Kustomization.
const pruneFirst = "If Flux has applied them, first annotate them with " + model.FluxPrefix + "prune: disabled."

// waitFix says how to hold a release back until another is ready, and which object
// to change. It does not name that object, so that all with the same fix are one finding.
func waitFix(r *model.Release, other *model.Release) (change *model.Object, fix string) {
	if r.Owner.Kind != other.Owner.Kind {
		r, other = r.Kustomization(), other.Kustomization()
	}
	link := "{name: " + other.Owner.Name + "}"
	if other.Owner.Namespace != r.Owner.Namespace && other.Owner.Namespace != "" {
		link = "{name: " + other.Owner.Name + ", namespace: " + other.Owner.Namespace + "}"
	}
	wait := ""
	if spec := other.Owner.Kustomization; spec != nil && !spec.Wait {
		wait = " Set wait: true on " + other.String() + "."
	}
	switch {
	case r == other || other.Follows(r):
		return r.Owner, "Move the custom resources into a Kustomization of their own, with dependsOn: [" + link + "]." + wait + " " +
			pruneFirst
	case r.AwaitsRelease(other) && wait != "":
		return r.Owner, strings.TrimSpace(wait)
	}
	return r.Owner, "Add dependsOn: [" + link + "] to each " + r.Owner.Kind + " listed." + wait
}
