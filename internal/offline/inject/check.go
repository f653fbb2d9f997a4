package inject

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/offline/lint"
	"github.com/slipway-k8s/slipway/internal/offline/manifest"
	"github.com/slipway-k8s/slipway/internal/offline/model"
	"github.com/slipway-k8s/slipway/internal/offline/timeline"
	"github.com/slipway-k8s/slipway/internal/problem"
)

// checkOutput refuses output in which lint finds an error that the input did not have, or a break in the chain of a
// webhook that inject has touched. It passes on the errors that are left, and new warnings.
func (e *editor) checkOutput(installer Installer) error {
	type sighting struct {
		rule       lint.Rule
		kind, name string
	}
	known := map[sighting]lint.Severity{}
	for _, finding := range lint.Check(e.objects, lint.Options{For: timeline.Installers(), Namespace: e.Home}) {
		for _, o := range finding.Objects {
			if at := (sighting{finding.Rule, o.Kind, o.Name}); known[at] != lint.Error {
				known[at] = finding.Severity
			}
			if o.Kind == "Job" { // it may be a task's PodTemplate now
				known[sighting{finding.Rule, "PodTemplate", o.Name}] = known[sighting{finding.Rule, o.Kind, o.Name}]
			}
		}
	}
	objects, err := manifest.Parse(manifest.File{Name: "the output"}, e.Manifests)
	if err != nil {
		return err
	}
	touched := e.touchedTargets()
	var errs []error
	for _, finding := range lint.Check(objects, lint.Options{For: installer.CheckedAs(), Namespace: e.Home}) {
		isNew, isTouched := true, false
		for _, o := range finding.Objects {
			severity := known[sighting{finding.Rule, o.Kind, o.Name}]
			isNew, isTouched = isNew && severity != lint.Error && severity != finding.Severity, isTouched || touched[o.Kind+"/"+o.Name]
		}
		switch isError := finding.Severity == lint.Error; {
		case isNew && isError, isTouched && finding.Rule.BreaksChain():
			errs = append(errs, asProblem(finding))
		case isNew, isError:
			e.warn(asProblem(finding))
		}
	}
	return errors.Join(errs...)
}

// touchedTargets returns those that the config lists, and those whose servers use one of its certificates.
func (e *editor) touchedTargets() map[string]bool {
	touched := map[string]bool{}
	for _, t := range e.Targets {
		usesOne := slices.ContainsFunc(t.Calls, func(call manifest.Call) bool {
			return slices.ContainsFunc(e.Follow(t, call).Served, func(s model.Served) bool { return e.issues(s.Secret) })
		})
		touched[t.Object.String()] = touched[t.Object.String()] || usesOne || e.publishes(t)
	}
	return touched
}

func asProblem(finding lint.Finding) *problem.Problem {
	var names []string
	for _, o := range finding.Objects {
		names = append(names, o.Kind+"/"+o.Name)
	}
	return problem.Invalid(strings.Join(names, ", "), "%s (%s)", finding.Why, finding.Rule).Fix("%s", finding.Fix)
}

// warnOfHooks is for the output of helm template. Helm 4 marks what it gives a post-renderer, and Helm 3 gives it no hooks.
func (e *editor) warnOfHooks() {
	for _, o := range e.kept(e.Objects) {
		isDeleteHook := strings.Contains(strings.ToLower(annotation(cmp.Or(e.twins[o], e.edited[o], o.Node), model.HelmHook)), "-delete")
		if o.Pod != nil && isDeleteHook && o.Annotations["postrenderer.helm.sh/postrender-filename"] == "" {
			e.warn(problem.Invalid(o.String(), "it is meant for helm uninstall, but kubectl and Flux would run it at once").
				Fix("if they apply this output, switch that hook off in the chart's values"))
		}
	}
}
