package lint

import (
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/offline/guess"
	"github.com/slipway-k8s/slipway/internal/offline/kit"
	"github.com/slipway-k8s/slipway/internal/offline/model"
	"github.com/slipway-k8s/slipway/internal/offline/timeline"
)

// keepCRDs guards a move of CRDs out of a chart's templates, which would take every object of their kinds with it.
const keepCRDs = "If the chart has installed them, first annotate the live CRDs with " + model.HelmKeep +
	": keep, or Helm's next upgrade deletes them, with every object of their kinds."

// crdTwoOwners finds CRDs that two installs both claim.
func crdTwoOwners(t *timeline.Timeline) []verdict {
	// A few of a CRD's copies are enough to pair each with.
	const enough = 8
	var verdicts []verdict
	for _, crd := range kit.Filter(t.Objects, func(o *model.Object) bool { return o.CRD != nil }) {
		copies := t.Chart.Definitions(crd.CRD.Group, crd.CRD.Names.Kind)
		for _, other := range copies[:min(len(copies), enough)] {
			if v, clash := clash(t, crd, other); clash {
				verdicts = append(verdicts, v)
			}
		}
		for _, chart := range t.Chart.UnrenderedCharts(crd.CRD.Group) {
			if chart.Owner.HelmRelease.TemplatesCRDs && t.Engine == timeline.Flux && !adoptable(crd) {
				verdicts = append(verdicts, installsToo(chart, crd, "are in "+origin(crd), origin(crd)))
			}
		}
	}
	for _, g := range t.Release.RemoteCRDs {
		from := &model.Object{Object: *g.From, Release: t.Release}
		if g.From.Kustomize == nil {
			from = t.Release.Owner
		} else {
			from.Name = g.Folder()
		}
		for _, chart := range kit.Filter(t.Chart.ChartsNamedIn(g), (*model.Release).TemplatesCRDs) {
			verdicts = append(verdicts, installsToo(chart, from, "appear to come from "+g.Shown()+" through "+t.Release.String(),
				t.Release.String()))
		}
	}
	return verdicts
}

func installsToo(chart *model.Release, other *model.Object, where, origin string) verdict {
	return verdict{
		rule: CRDTwoOwners, objects: []*model.Object{chart.Owner, other}, inferred: true,
		why: fmt.Sprintf("The CRDs %s, and the values of %s appear to have its chart install them too. %s", where, chart, helmRefuses),
		fix: fmt.Sprintf("Keep one owner. Turn the CRDs off in the values of %s. %s Or remove them from %s. %s", chart, keepCRDs, origin,
			pruneFirst),
	}
}

const helmRefuses = "Helm refuses to install over an object that it does not own. Told to take ownership, it deletes the CRD, " +
	"and every object of that kind, on uninstall."

// clash judges a pair of CRDs from the side of the first.
func clash(t *timeline.Timeline, crd, other *model.Object) (verdict, bool) {
	v := verdict{rule: CRDTwoOwners, objects: []*model.Object{crd, other}}
	mine, theirs := origin(crd), origin(other)
	switch {
	case mine == theirs:
	case t.Engine == timeline.Helm && crd.Source.InTemplates() && !t.IsHook(crd):
		v.why = fmt.Sprintf("The CRDs are in both %s and %s. %s", min(mine, theirs), max(mine, theirs), helmRefuses)
		v.fix = "Keep one owner: turn the CRDs off in the chart's values. " + keepCRDs
		return v, !adoptable(other)
	case t.Engine == timeline.Flux && crd.Release.Owner != nil && other.Release.Owner != nil && other.Release.Owner.Kustomization != nil:
		v.why = fmt.Sprintf("The CRDs are in both %s and %s. Each overwrites the other's version, "+
			"and pruning either can delete every object of that kind.", min(mine, theirs), max(mine, theirs))
		v.fix = "Remove them from one, and give that one dependsOn the other. " + pruneFirst
		// Kustomizations of different clusters may share a folder.
		v.inferred = true
		return v, crd.Release.IsBeside(other.Release)
	}
	return v, false
}

// origin names who applies a CRD.
func origin(o *model.Object) string {
	switch owner := o.Release.Owner; {
	case owner != nil && owner.Kustomization != nil:
		return owner.String()
	case o.Source.InCRDFolder():
		return "the crds folder of the chart " + o.Source.Chart()
	case o.Source.InTemplates():
		return "the templates of the chart " + o.Source.Chart()
	}
	return "the plain manifests"
}

// adoptable reports whether the object carries the marks with which Helm takes it over.
func adoptable(o *model.Object) bool {
	return o.Labels["app.kubernetes.io/managed-by"] == "Helm" && o.Annotations["meta.helm.sh/release-name"] != ""
}

// resourceBeforeCRD finds custom resources whose kind the API server does not know yet.
func resourceBeforeCRD(t *timeline.Timeline) []verdict {
	var verdicts []verdict
	for _, o := range t.Objects {
		crds, own := t.Chart.Definitions(o.Group, o.Kind), t.Release.Definitions(o.Group, o.Kind)
		switch {
		case len(own) > 0:
			verdicts = append(verdicts, beforeOwnCRD(t, o, own)...)
		case t.Release.Owner == nil:
		case len(crds) > 0:
			verdicts = append(verdicts, beforeOthersCRD(t, o, crds)...)
		case o.IsCustom():
			verdicts = append(verdicts, beforeChart(t, o)...)
		}
	}
	return verdicts
}

// beforeOwnCRD concerns only Helm: Argo CD and Flux move a CRD ahead of its first use, whatever its wave.
func beforeOwnCRD(t *timeline.Timeline, o *model.Object, crds []*model.Object) []verdict {
	inItsChart := func(crd *model.Object) bool {
		return crd.Source.InTemplates() && crd.Source.Chart() == o.Source.Chart()
	}
	if t.Engine != timeline.Helm || !o.Source.InTemplates() || !kit.Every(crds, inItsChart) {
		return nil
	}
	v := verdict{
		rule: ResourceBeforeCRD, objects: []*model.Object{crds[0], o},
		fix: "Move the CRDs to the chart's crds folder or to a chart of their own, " +
			"or move the custom resources to the objects section of a Slipway config. " + keepFirst,
	}
	switch {
	case !t.IsHook(o):
		v.why = "Helm looks up every kind of a release before it applies anything, hooks included. " +
			"These CRDs are among the templates, so a first install fails with \"no matches for kind\"."
	case t.Precedes(o, crds[0]):
		v.why = "These hooks are applied before the CRDs among the templates, so a first install fails with \"no matches for kind\"."
	default:
		return nil
	}
	return []verdict{v}
}

func beforeOthersCRD(t *timeline.Timeline, o *model.Object, crds []*model.Object) []verdict {
	inTime := func(crd *model.Object) bool {
		return crd.Release.Owner == nil || t.Release.Follows(crd.Release) || t.Release.Awaits(crd) || t.Chart.Gates(t.Release, crd)
	}
	// Flux's own CRDs exist before it applies anything.
	if slices.ContainsFunc(crds, inTime) || strings.HasSuffix(o.Group, ".toolkit.fluxcd.io") {
		return nil
	}
	crd := crds[0]
	change, fix := waitFix(t.Release, crd.Release)
	v := verdict{
		rule: ResourceBeforeCRD, objects: []*model.Object{crd, change, o}, inferred: true, fix: fix,
		why: fmt.Sprintf("Nothing makes these custom resources wait for the CRDs of %s. If they come first, "+
			"their whole apply fails until a later retry.", crd.Release),
	}
	if kit.Every(crds, func(crd *model.Object) bool { return crd.Release.Follows(t.Release) }) {
		v.why = fmt.Sprintf("%s cannot be applied without the CRDs of %s, which comes after it. Neither is ever applied.", t.Release,
			crd.Release)
		v.inferred = false
	}
	return []verdict{v}
}

func beforeChart(t *timeline.Timeline, o *model.Object) []verdict {
	charts := t.Chart.UnrenderedCharts(o.Group)
	inTime := func(chart *model.Release) bool {
		// A health check may name what the chart makes, which the input does not show.
		parent := chart.Kustomization().Owner.Kustomization
		return t.Release.AwaitsRelease(chart) ||
			t.Release.AwaitsRelease(chart.Kustomization()) && parent != nil && len(parent.HealthChecks) > 0
	}
	fetched := func(name string) bool {
		return slices.ContainsFunc(t.Chart.CRDSources(name), func(source *model.Release) bool {
			return source == t.Release || t.Release.Follows(source)
		})
	}
	gated := t.Chart.GatesGroup(t.Release, o.Group)
	if len(charts) == 0 || gated || slices.ContainsFunc(charts, inTime) || slices.ContainsFunc(guess.ChartNames(o.Group), fetched) {
		return nil
	}
	change, fix := waitFix(t.Release, charts[0])
	return []verdict{{
		rule: ResourceBeforeCRD, objects: []*model.Object{charts[0].Owner, change, o}, inferred: true,
		why: fmt.Sprintf("%s appears to install the CRDs of these custom resources, and nothing makes them wait for it. "+
			"Their whole apply fails until the CRDs and any webhook are there.", charts[0]),
		fix: fmt.Sprintf("%s If the chart is installed before Flux starts, annotate the HelmRelease with %s: %s.", fix, IgnoreAnnotation,
			ResourceBeforeCRD),
	}}
}
