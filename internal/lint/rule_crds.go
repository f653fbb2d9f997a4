package lint

import (
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/ref"
)

// crdTwoOwners finds CRDs that two installs both claim.
func crdTwoOwners(in *install) []verdict {
	var verdicts []verdict
	for _, crd := range filter(in.objects, func(o *object) bool { return o.CRD != nil }) {
		for _, other := range in.world.definitions[groupKind{crd.CRD.Group, crd.CRD.Names.Kind}] {
			if v, clash := in.clash(crd, other); clash {
				verdicts = append(verdicts, v)
			}
		}
		for _, chart := range in.world.unrenderedCharts(crd.CRD.Group) {
			if chart.owner.HelmRelease.TemplatesCRDs && in.engine == Flux && !adoptable(crd) {
				verdicts = append(verdicts, verdict{
					rule: CRDTwoOwners, objects: []*object{chart.owner, crd}, inferred: true,
					why: fmt.Sprintf("The CRDs are in %s, and the values of %s appear to have its chart install them too. %s", crd.origin(), chart, helmRefuses),
					fix: fmt.Sprintf("Keep one owner: turn the CRDs off in the values of %s, or remove them from %s.", chart, crd.origin()),
				})
			}
		}
	}
	return verdicts
}

const helmRefuses = "Helm refuses to install over an object that it does not own. Told to take ownership, it deletes the CRD, and every object of that kind, on uninstall."

// clash judges a pair of CRDs from the side of the first.
func (in *install) clash(crd, other *object) (verdict, bool) {
	v := verdict{rule: CRDTwoOwners, objects: []*object{crd, other}}
	mine, theirs := crd.origin(), other.origin()
	switch {
	case mine == theirs:
	case in.engine == Helm && crd.Source.InTemplates() && !in.isHook(crd):
		v.why = fmt.Sprintf("The CRDs are in both %s and %s. %s", min(mine, theirs), max(mine, theirs), helmRefuses)
		v.fix = "Keep one owner: turn the CRDs off in the chart's values, or remove the other copy."
		return v, !adoptable(other)
	case in.engine == Flux && mine < theirs && crd.release.owner != nil && other.release.owner != nil && other.release.owner.Kustomization != nil:
		v.why = fmt.Sprintf("The CRDs are in both %s and %s. Each overwrites the other's version, and pruning either can delete every object of that kind.", mine, theirs)
		v.fix = "Remove them from one, and give that one dependsOn the other. First annotate them with " + fluxPrefix + "prune: disabled."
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

// unrenderedCharts returns the HelmReleases whose objects are not in the input
// and whose chart is named like the API group, as cert-manager is for acme.cert-manager.io.
func (w *world) unrenderedCharts(group string) []*release {
	labels := strings.Split(group, ".")
	return filter(w.releases, func(r *release) bool {
		return r.isUnrendered() && len(labels) > 1 && r.owner.HelmRelease.Chart == labels[len(labels)-2]
	})
}

func (r *release) isUnrendered() bool {
	return r.owner != nil && r.owner.HelmRelease != nil && len(r.objects) == 0
}

// resourceBeforeCRD finds custom resources whose kind the API server does not know yet.
func resourceBeforeCRD(in *install) []verdict {
	var verdicts []verdict
	for _, o := range in.objects {
		crds := in.world.definitions[groupKind{o.Group, o.Kind}]
		own := filter(crds, func(crd *object) bool { return crd.release == in.release })
		switch {
		case len(own) > 0:
			verdicts = append(verdicts, in.beforeOwnCRD(o, own)...)
		case in.release.owner == nil:
		case len(crds) > 0:
			verdicts = append(verdicts, in.beforeOthersCRD(o, crds)...)
		case o.isCustom():
			verdicts = append(verdicts, in.beforeChart(o)...)
		}
	}
	return verdicts
}

// beforeOwnCRD concerns only Helm: Argo CD and Flux move a CRD ahead of its first use, whatever its wave.
func (in *install) beforeOwnCRD(o *object, crds []*object) []verdict {
	inItsChart := func(crd *object) bool { return crd.Source.InTemplates() && crd.Source.Chart() == o.Source.Chart() }
	if in.engine != Helm || !o.Source.InTemplates() || !every(crds, inItsChart) {
		return nil
	}
	v := verdict{
		rule: ResourceBeforeCRD, objects: []*object{crds[0], o},
		fix: "Move the CRDs to the chart's crds folder or to a chart of their own, or move the custom resources to the objects section of a Slipway config.",
	}
	switch {
	case !in.isHook(o):
		v.why = "Helm looks up every kind of a release before it applies anything, hooks included. " +
			"These CRDs are among the templates, so a first install fails with \"no matches for kind\"."
	case in.precedes(o, crds[0]):
		v.why = "These hooks are applied before the CRDs among the templates, so a first install fails with \"no matches for kind\"."
	default:
		return nil
	}
	return []verdict{v}
}

func (in *install) beforeOthersCRD(o *object, crds []*object) []verdict {
	inTime := func(crd *object) bool {
		return crd.release.owner == nil || in.release.follows(crd.release) || in.release.awaits(crd) || in.world.gates(in.release, crd.named)
	}
	// Flux's own CRDs exist before it applies anything.
	if slices.ContainsFunc(crds, inTime) || strings.HasSuffix(o.Group, ".toolkit.fluxcd.io") {
		return nil
	}
	crd := crds[0]
	change, fix := in.release.waitFix(crd.release)
	v := verdict{
		rule: ResourceBeforeCRD, objects: []*object{crd, change, o}, inferred: true, fix: fix,
		why: fmt.Sprintf("Nothing makes these custom resources wait for the CRDs of %s. If they come first, their whole apply fails until a later retry.", crd.release),
	}
	if every(crds, func(crd *object) bool { return crd.release.follows(in.release) }) {
		v.why = fmt.Sprintf("%s cannot be applied without the CRDs of %s, which comes after it. Neither is ever applied.", in.release, crd.release)
		v.inferred = false
	}
	return []verdict{v}
}

func (in *install) beforeChart(o *object) []verdict {
	charts := in.world.unrenderedCharts(o.Group)
	inTime := func(chart *release) bool {
		// A health check may name what the chart makes, which the input does not show.
		parent := chart.kustomization().owner.Kustomization
		return in.release.ready[chart] || in.release.ready[chart.kustomization()] && parent != nil && len(parent.HealthChecks) > 0
	}
	gated := in.world.gates(in.release, func(r ref.Ref) bool { return r.Resource == ref.CRD && strings.HasSuffix(r.Name, "."+o.Group) })
	if len(charts) == 0 || gated || slices.ContainsFunc(charts, inTime) {
		return nil
	}
	change, fix := in.release.waitFix(charts[0])
	return []verdict{{
		rule: ResourceBeforeCRD, objects: []*object{charts[0].owner, change, o}, inferred: true,
		why: fmt.Sprintf("%s appears to install the CRDs of these custom resources, and nothing makes them wait for it. "+
			"Their whole apply fails until the CRDs and any webhook are there.", charts[0]),
		fix: fmt.Sprintf("%s If the chart is installed before Flux starts, annotate the HelmRelease with %s: %s.", fix, IgnoreAnnotation, ResourceBeforeCRD),
	}}
}
