package manifest

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// Kustomization is the spec of a Flux Kustomization.
type Kustomization struct {
	Path            string
	TargetNamespace string `yaml:"targetNamespace"`
	DependsOn       []Link `yaml:"dependsOn"`
	HealthChecks    []Link `yaml:"healthChecks"`
	Wait, Force     bool
	Edits           Edits `yaml:",inline"`
}

// Link names another object.
type Link struct{ Kind, Namespace, Name string }

// Kustomize is a kustomization.yaml file.
type Kustomize struct {
	Namespace        string
	Resources, Bases []string
	Edits            Edits `yaml:",inline"`
}

// Edits are the fields with which kustomize changes what its files say.
type Edits struct {
	Patches               []patch
	PatchesJSON6902       []patch  `yaml:"patchesJson6902"`
	PatchesStrategicMerge []string `yaml:"patchesStrategicMerge"`
	Replacements          []struct{}
	Components            []string
	Transformers          []string
	CommonAnnotations     map[string]string `yaml:"commonAnnotations"`
	CommonMetadata        *struct{}         `yaml:"commonMetadata"`
	NamePrefix            string            `yaml:"namePrefix"`
	NameSuffix            string            `yaml:"nameSuffix"`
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

func helmRelease(node *yaml.Node) *HelmRelease {
	release := spec[struct {
		Chart           struct{ Spec struct{ Chart string } }
		ChartRef        Link   `yaml:"chartRef"`
		TargetNamespace string `yaml:"targetNamespace"`
		DependsOn       []Link `yaml:"dependsOn"`
		Values          struct {
			InstallCRDs bool `yaml:"installCRDs"`
			CRDs        struct{ Enabled, Install, Create bool }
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
		TemplatesCRDs:   values.InstallCRDs || values.CRDs.Enabled || values.CRDs.Install || values.CRDs.Create,
	}
}

// Application is the spec of an Argo CD Application.
type Application struct {
	IgnoreDifferences []Link `yaml:"ignoreDifferences"`
	SyncPolicy        struct {
		SyncOptions []string `yaml:"syncOptions"`
	} `yaml:"syncPolicy"`
}

// Spares reports whether a sync leaves some of the object's live fields as they are.
func (a *Application) Spares(o *Object) bool {
	return slices.Contains(a.SyncPolicy.SyncOptions, "RespectIgnoreDifferences=true") &&
		slices.ContainsFunc(a.IgnoreDifferences, func(l Link) bool {
			return (l.Kind == o.Kind || l.Kind == "*") && (l.Name == "" || l.Name == o.Name)
		})
}
