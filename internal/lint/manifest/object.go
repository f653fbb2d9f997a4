// Package manifest reads rendered Kubernetes manifests into the few fields
// that decide whether an install can finish.
package manifest

import "strings"

// Object is one Kubernetes object. Of the typed parts, only those of its kind are set.
type Object struct {
	Source              Source
	Group, Version      string
	Kind                string
	Namespace, Name     string
	Labels, Annotations map[string]string
	// NameIsGenerated says that Name is only the prefix given as generateName.
	NameIsGenerated bool

	// Pod is the pod, or the template of the pods, that the object runs.
	Pod *Pod
	// TTL is a Job's ttlSecondsAfterFinished.
	TTL *int
	// Selector is a Service's pod selector.
	Selector map[string]string
	// Data is a ConfigMap's text.
	Data map[string]string
	// Secret is the shape of a Secret's data. The values are never kept.
	Secret *Secret
	// Issues names the Secret that a controller makes for this object.
	Issues string
	// Bundles are the caBundle fields that the object sets.
	Bundles  []Bundle
	Webhooks []Webhook
	CRD      *CRD

	Kustomization *Kustomization
	HelmRelease   *HelmRelease
	Kustomize     *Kustomize
	Application   *Application
}

// Is reports whether the object has this kind and API group.
func (o *Object) Is(group, kind string) bool { return o.Kind == kind && o.Group == group }

func (o *Object) String() string { return o.Kind + "/" + o.Name }

// Source says where an object was read.
type Source struct {
	File File
	Line int
	// Template is the path in the "# Source:" comment that helm template writes.
	Template string
}

// File names an input.
type File struct {
	// Name is the name to show.
	Name string
	// Path is absolute, with forward slashes. Flux and kustomize refer to files by it.
	Path string
}

// Chart returns the name of the outermost chart that rendered the object, if one did.
func (s Source) Chart() string {
	chart, _, _ := strings.Cut(s.Template, "/")
	return chart
}

// InCRDFolder reports whether the object comes from a chart's crds folder,
// which Helm installs first and never owns.
func (s Source) InCRDFolder() bool {
	parts := strings.Split(s.Template, "/")
	for len(parts) > 2 && parts[1] == "charts" {
		parts = parts[2:]
	}
	return len(parts) > 2 && parts[1] == "crds"
}

// InTemplates reports whether Helm treats the object as a part of a release.
func (s Source) InTemplates() bool { return s.Template != "" && !s.InCRDFolder() }

// CRD is what a CustomResourceDefinition defines.
type CRD struct {
	Group    string
	Scope    string
	Names    struct{ Kind, Plural string }
	Versions []Version
}

// Version is one version of a CRD.
type Version struct {
	Name   string
	Served bool
}

// Shape is the form in which a manifest gives a field that may be filled later.
type Shape int

// The shapes.
const (
	Absent Shape = iota
	Null
	Empty
	Filled
)

// Secret is the shape of a Secret's data and stringData.
type Secret struct {
	Data Shape
	// EmptyKeys have no value, or only a line break. They are sorted.
	EmptyKeys []string
	// FilledKeys is the number of other keys.
	FilledKeys int
}
