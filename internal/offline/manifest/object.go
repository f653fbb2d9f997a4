// Package manifest reads rendered Kubernetes manifests into objects.
package manifest

import (
	"strings"

	"go.yaml.in/yaml/v4"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway-k8s/slipway/internal/yamldoc"
)

// Object is one Kubernetes object. Of the typed parts, only those of its kind are set.
type Object struct {
	Source Source
	// Node is the object's mapping. Only LoadDocuments and ParseDocuments keep it.
	Node                *yaml.Node
	Group, Version      string
	Kind                string
	Namespace, Name     string
	Labels, Annotations map[string]string
	// NameIsGenerated says that Name is only the prefix given as generateName.
	NameIsGenerated bool
	// ClusterWide and Plural are set by Kinds.Place.
	ClusterWide bool
	Plural      string

	// Pod is the pod, or the template of the pods, that the object runs.
	Pod     *Pod
	Job     *batchv1.JobSpec
	Service *corev1.ServiceSpec
	Policy  *networkingv1.NetworkPolicySpec
	// StorageClass is the one that a claim names. BindsLate is set on one that waits for a claim's first pod.
	StorageClass string
	BindsLate    bool
	// Data is a ConfigMap's text, or a Secret's decoded values, which no message may quote.
	Data   map[string]string
	Secret *Secret
	// Issues names the Secret that a controller makes for this object.
	Issues      string
	Certificate *Certificate
	Issuer      *Issuer
	// Rules are those of a Role or ClusterRole.
	Rules   []rbacv1.PolicyRule
	Binding *Binding
	// Webhooks holds mutating ones too. Calls then has an entry for each, in the same order.
	Webhooks []admissionv1.ValidatingWebhook
	Calls    []Call
	CRD      *CRD

	Kustomization *Kustomization
	HelmRelease   *HelmRelease
	Kustomize     *Kustomize
	Application   *Application
}

// IsJob reports whether the object is a Job.
func (o *Object) IsJob() bool { return o.Job != nil }

// IsWorkload reports whether the object keeps pods running.
func (o *Object) IsWorkload() bool { return o.Pod != nil && o.Group == "apps" }

// IsCustom reports whether the object's kind comes from a CRD. Kubernetes' own
// groups have no dot or end in k8s.io, as do a few CRDs, which the input must then hold.
func (o *Object) IsCustom() bool {
	return strings.Contains(o.Group, ".") && !strings.HasSuffix(o.Group, ".k8s.io")
}

// Resource returns the group and plural of an object that has been placed.
func (o *Object) Resource() schema.GroupResource {
	return schema.GroupResource{Group: o.Group, Resource: o.Plural}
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

// Binding is what a RoleBinding or ClusterRoleBinding binds.
type Binding struct {
	RoleRef  rbacv1.RoleRef
	Subjects []rbacv1.Subject
}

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
	Type corev1.SecretType
	Data Shape
	// EmptyKeys have no value, or only a line break. They are sorted.
	EmptyKeys []string
	// FilledKeys is the number of other keys.
	FilledKeys int
}

func shapeOf(node *yaml.Node) Shape {
	switch {
	case node.Kind == 0:
		return Absent
	case yamldoc.IsNull(node):
		return Null
	case node.Value == "" && len(node.Content) == 0:
		return Empty
	}
	return Filled
}
