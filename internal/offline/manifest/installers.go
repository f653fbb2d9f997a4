package manifest

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// Kustomization is the spec of a Flux Kustomization.
type Kustomization struct {
	Path            string
	SourceRef       Link
	TargetNamespace string
	DependsOn       []Link
	HealthChecks    []Link
	Wait, Force     bool
	Edits
}

// Link names another object.
type Link struct{ Kind, Namespace, Name string }

// Kustomize is a kustomization.yaml file.
type Kustomize struct {
	Namespace        string
	Resources, Bases []string
	HelmCharts       []Link
	Edits
}

// Edits are the fields with which kustomize changes what its files say.
type Edits struct {
	Patches               []patch
	PatchesJSON6902       []patch
	PatchesStrategicMerge []string
	Replacements          []struct{}
	Components            []string
	Transformers          []string
	CommonAnnotations     map[string]string
	CommonMetadata        *struct{}
	NamePrefix            string
	NameSuffix            string
}

type patch struct{ Path string }

// PatchFiles returns the paths of the patches, relative to the kustomization.yaml.
func (e Edits) PatchFiles() []string {
	paths := slices.Clone(e.PatchesStrategicMerge)
	for _, p := range slices.Concat(e.Patches, e.PatchesJSON6902) {
		paths = append(paths, p.Path)
	}
	return paths
}

// Any reports whether there is an edit.
func (e Edits) Any() bool {
	return e.CommonMetadata != nil || e.NamePrefix+e.NameSuffix != "" || len(e.CommonAnnotations) > 0 ||
		len(e.Patches)+len(e.PatchesJSON6902)+len(e.PatchesStrategicMerge)+len(e.Replacements)+len(e.Components)+len(e.Transformers) > 0
}

// HelmRelease is what a Flux HelmRelease tells about its chart.
type HelmRelease struct {
	// Chart is the chart's name, or the name of the source that holds it.
	Chart           string
	TargetNamespace string
	DependsOn       []Link
	// TemplatesCRDs says that the values turn on one of the usual switches for CRDs.
	TemplatesCRDs bool
}

type switches struct{ Enabled, Install, Create bool }

func (s switches) any() bool { return s != switches{} }

func helmRelease(node *yaml.Node) *HelmRelease {
	release := spec[struct {
		Chart           struct{ Spec struct{ Chart string } }
		ChartRef        Link
		TargetNamespace string
		DependsOn       []Link
		Values          struct {
			InstallCRDs, InstallCRD bool
			CRDs, CRD               switches
		}
	}](node)
	chart, values := release.ChartRef.Name, release.Values
	if location := strings.TrimRight(release.Chart.Spec.Chart, "/"); location != "" {
		chart = location[strings.LastIndex(location, "/")+1:]
	}
	return &HelmRelease{
		Chart:           chart,
		TargetNamespace: release.TargetNamespace,
		DependsOn:       release.DependsOn,
		TemplatesCRDs:   values.InstallCRDs || values.InstallCRD || values.CRDs.any() || values.CRD.any(),
	}
}

// Application is the spec of an Argo CD Application.
type Application struct {
	Source            ApplicationSource
	Sources           []ApplicationSource
	IgnoreDifferences []Link
	SyncPolicy        struct {
		SyncOptions []string
	}
}

// ApplicationSource is a folder of a repository, or a chart.
type ApplicationSource struct{ Path, Chart string }

// Spared returns the objects of which a sync leaves some live fields as they are. The kind may be *, and the name empty.
func (a *Application) Spared() []Link {
	if !slices.Contains(a.SyncPolicy.SyncOptions, "RespectIgnoreDifferences=true") {
		return nil
	}
	return a.IgnoreDifferences
}
