package lint

import (
	"fmt"
	"slices"
	"strings"
)

// keepCRDs guards a move of CRDs out of a chart's templates, which would take every object of their kinds with it.
const keepCRDs = "If the chart has installed them, first annotate the live CRDs with " + helmKeep + ": keep, or Helm's next upgrade deletes them, with every object of their kinds."

// crdTwoOwners finds CRDs that two installs both claim.
func crdTwoOwners(t *timeline) []verdict {
	// A few of a CRD's copies are enough to pair each with.
	const enough = 8
	var verdicts []verdict
	for _, crd := range filter(t.objects, func(o *object) bool { return o.CRD != nil }) {
		copies := t.world.Definitions(crd.CRD.Group, crd.CRD.Names.Kind)
		for _, other := range copies[:min(len(copies), enough)] {
			if v, clash := t.clash(crd, other); clash {
				verdicts = append(verdicts, v)
			}
		}
		for _, chart := range t.world.unrenderedCharts(crd.CRD.Group) {
			if chart.owner.HelmRelease.TemplatesCRDs && t.engine == Flux && !adoptable(crd) {
				verdicts = append(verdicts, installsToo(chart, crd, "are in "+crd.origin(), crd.origin()))
			}
		}
	}
	for _, g := range t.release.remoteCRDs {
		from := &object{Object: *g.from, release: t.release}
		if g.from.Kustomize == nil {
			from = t.release.owner
		} else {
			from.Name = g.folder()
		}
		for _, chart := range filter(t.world.chartsNamedIn(g), (*release).templatesCRDs) {
			verdicts = append(verdicts, installsToo(chart, from, "appear to come from "+g.shown()+" through "+t.release.String(), t.release.String()))
		}
	}
	return verdicts
}

func installsToo(chart *release, other *object, where, origin string) verdict {
	return verdict{
		rule: CRDTwoOwners, objects: []*object{chart.owner, other}, inferred: true,
		why: fmt.Sprintf("The CRDs %s, and the values of %s appear to have its chart install them too. %s", where, chart, helmRefuses),
		fix: fmt.Sprintf("Keep one owner. Turn the CRDs off in the values of %s. %s Or remove them from %s. %s", chart, keepCRDs, origin, pruneFirst),
	}
}

func (r *release) templatesCRDs() bool {
	if r.isUnrendered() {
		return r.owner.HelmRelease.TemplatesCRDs
	}
	return slices.ContainsFunc(r.OfResource("apiextensions.k8s.io", "customresourcedefinitions", ""), func(o *object) bool { return o.Source.InTemplates() })
}

// chartsNamedIn returns the HelmReleases whose chart's name stands in a gap.
func (w *world) chartsNamedIn(g gap) []*release {
	var charts []*release
	for _, name := range g.names() {
		charts = append(charts, w.charts[name]...)
	}
	return charts
}

const helmRefuses = "Helm refuses to install over an object that it does not own. Told to take ownership, it deletes the CRD, and every object of that kind, on uninstall."

// clash judges a pair of CRDs from the side of the first.
func (t *timeline) clash(crd, other *object) (verdict, bool) {
	v := verdict{rule: CRDTwoOwners, objects: []*object{crd, other}}
	mine, theirs := crd.origin(), other.origin()
	switch {
	case mine == theirs:
	case t.engine == Helm && crd.Source.InTemplates() && !t.isHook(crd):
		v.why = fmt.Sprintf("The CRDs are in both %s and %s. %s", min(mine, theirs), max(mine, theirs), helmRefuses)
		v.fix = "Keep one owner: turn the CRDs off in the chart's values. " + keepCRDs
		return v, !adoptable(other)
	case t.engine == Flux && crd.release.owner != nil && other.release.owner != nil && other.release.owner.Kustomization != nil:
		v.why = fmt.Sprintf("The CRDs are in both %s and %s. Each overwrites the other's version, and pruning either can delete every object of that kind.", min(mine, theirs), max(mine, theirs))
		v.fix = "Remove them from one, and give that one dependsOn the other. " + pruneFirst
		// Kustomizations of different clusters may share a folder.
		v.inferred = true
		return v, crd.release.isBeside(other.release)
	}
	return v, false
}

// origin names who applies a CRD.
func (o *object) origin() string {
	switch owner := o.release.owner; {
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
func adoptable(o *object) bool {
	return o.Labels["app.kubernetes.io/managed-by"] == "Helm" && o.Annotations["meta.helm.sh/release-name"] != ""
}

// knownCharts are widely used charts that are not named like their API group.
var knownCharts = map[string][]string{
	"monitoring.coreos.com": {"kube-prometheus-stack", "kube-prometheus", "prometheus-operator", "prometheus-operator-crds"},
	"postgresql.cnpg.io":    {"cloudnative-pg"},
	"bitnami.com":           {"sealed-secrets"},
	"argoproj.io":           {"argo-cd", "argo-workflows", "argo-rollouts", "argo-events"},
	"karpenter.k8s.aws":     {"karpenter", "karpenter-crd"},
}

// chartNames returns what a chart with the CRDs of an API group may be called, such as cert-manager for acme.cert-manager.io.
func chartNames(group string) []string {
	labels := strings.Split(group, ".")
	if len(labels) < 2 {
		return nil
	}
	first, name := labels[0], labels[len(labels)-2]
	names := []string{name, name + "-crds", name + "-crd", name + "-operator", name + "-controller", name + "-base"}
	if first != name {
		names = append(names, name+"-"+first, name+"-"+first+"-operator", first+"-operator")
	}
	return append(names, knownCharts[group]...)
}

// unrenderedCharts returns the HelmReleases that appear to hold a group's CRDs, and whose objects are not in the input.
func (w *world) unrenderedCharts(group string) []*release {
	return w.chartsByGroup.get(group, func() (charts []*release) {
		for _, name := range chartNames(group) {
			charts = append(charts, filter(w.charts[name], (*release).isUnrendered)...)
		}
		return charts
	})
}

func (r *release) isUnrendered() bool {
	return r.owner != nil && r.owner.HelmRelease != nil && len(r.Objects) == 0
}

// resourceBeforeCRD finds custom resources whose kind the API server does not know yet.
func resourceBeforeCRD(t *timeline) []verdict {
	var verdicts []verdict
	for _, o := range t.objects {
		crds, own := t.world.Definitions(o.Group, o.Kind), t.release.Definitions(o.Group, o.Kind)
		switch {
		case len(own) > 0:
			verdicts = append(verdicts, t.beforeOwnCRD(o, own)...)
		case t.release.owner == nil:
		case len(crds) > 0:
			verdicts = append(verdicts, t.beforeOthersCRD(o, crds)...)
		case o.IsCustom():
			verdicts = append(verdicts, t.beforeChart(o)...)
		}
	}
	return verdicts
}

// beforeOwnCRD concerns only Helm: Argo CD and Flux move a CRD ahead of its first use, whatever its wave.
func (t *timeline) beforeOwnCRD(o *object, crds []*object) []verdict {
	inItsChart := func(crd *object) bool { return crd.Source.InTemplates() && crd.Source.Chart() == o.Source.Chart() }
	if t.engine != Helm || !o.Source.InTemplates() || !every(crds, inItsChart) {
		return nil
	}
	v := verdict{
		rule: ResourceBeforeCRD, objects: []*object{crds[0], o},
		fix: "Move the CRDs to the chart's crds folder or to a chart of their own, or move the custom resources to the objects section of a Slipway config. " + keepFirst,
	}
	switch {
	case !t.isHook(o):
		v.why = "Helm looks up every kind of a release before it applies anything, hooks included. " +
			"These CRDs are among the templates, so a first install fails with \"no matches for kind\"."
	case t.precedes(o, crds[0]):
		v.why = "These hooks are applied before the CRDs among the templates, so a first install fails with \"no matches for kind\"."
	default:
		return nil
	}
	return []verdict{v}
}

func (t *timeline) beforeOthersCRD(o *object, crds []*object) []verdict {
	inTime := func(crd *object) bool {
		return crd.release.owner == nil || t.release.follows(crd.release) || t.release.awaits(crd) || t.world.gates(t.release, crd)
	}
	// Flux's own CRDs exist before it applies anything.
	if slices.ContainsFunc(crds, inTime) || strings.HasSuffix(o.Group, ".toolkit.fluxcd.io") {
		return nil
	}
	crd := crds[0]
	change, fix := t.release.waitFix(crd.release)
	v := verdict{
		rule: ResourceBeforeCRD, objects: []*object{crd, change, o}, inferred: true, fix: fix,
		why: fmt.Sprintf("Nothing makes these custom resources wait for the CRDs of %s. If they come first, their whole apply fails until a later retry.", crd.release),
	}
	if every(crds, func(crd *object) bool { return crd.release.follows(t.release) }) {
		v.why = fmt.Sprintf("%s cannot be applied without the CRDs of %s, which comes after it. Neither is ever applied.", t.release, crd.release)
		v.inferred = false
	}
	return []verdict{v}
}

func (t *timeline) beforeChart(o *object) []verdict {
	charts := t.world.unrenderedCharts(o.Group)
	inTime := func(chart *release) bool {
		// A health check may name what the chart makes, which the input does not show.
		parent := chart.kustomization().owner.Kustomization
		return t.release.awaitsRelease(chart) || t.release.awaitsRelease(chart.kustomization()) && parent != nil && len(parent.HealthChecks) > 0
	}
	fetched := func(name string) bool {
		return slices.ContainsFunc(t.world.crdSources[name], func(source *release) bool { return source == t.release || t.release.follows(source) })
	}
	gated := slices.ContainsFunc(t.world.gatekeepers.Get(o.Group, ""), t.release.awaits)
	if len(charts) == 0 || gated || slices.ContainsFunc(charts, inTime) || slices.ContainsFunc(chartNames(o.Group), fetched) {
		return nil
	}
	change, fix := t.release.waitFix(charts[0])
	return []verdict{{
		rule: ResourceBeforeCRD, objects: []*object{charts[0].owner, change, o}, inferred: true,
		why: fmt.Sprintf("%s appears to install the CRDs of these custom resources, and nothing makes them wait for it. "+
			"Their whole apply fails until the CRDs and any webhook are there.", charts[0]),
		fix: fmt.Sprintf("%s If the chart is installed before Flux starts, annotate the HelmRelease with %s: %s.", fix, IgnoreAnnotation, ResourceBeforeCRD),
	}}
}
