package manifest

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Kinds holds the CRDs of the input.
type Kinds map[schema.GroupKind]*CRD

// KindsOf collects the CRDs among the objects.
func KindsOf(objects []*Object) Kinds {
	kinds := Kinds{}
	for _, o := range objects {
		if o.CRD != nil {
			kinds[schema.GroupKind{Group: o.CRD.Group, Kind: o.CRD.Names.Kind}] = o.CRD
		}
	}
	return kinds
}

// Place sets the object's Plural and ClusterWide, and puts it in the namespace if it names none.
func (k Kinds) Place(o *Object, namespace string) {
	o.Plural, o.ClusterWide = plural(o.Kind), isClusterWide(o.Kind)
	if isMisspelt(o) {
		o.Plural = ""
	}
	if crd := k[schema.GroupKind{Group: o.Group, Kind: o.Kind}]; crd != nil {
		o.Plural, o.ClusterWide = crd.Names.Plural, crd.Scope == "Cluster"
	}
	if o.Namespace = cmp.Or(o.Namespace, namespace); o.ClusterWide {
		o.Namespace = ""
	}
}

// isClusterWide guesses the scope of a kind whose CRD is not in the input.
func isClusterWide(kind string) bool {
	switch kind {
	case "Namespace", "Node", "PersistentVolume", "CustomResourceDefinition", "APIService", "CSIDriver",
		"PriorityClass", "StorageClass", "IngressClass", "RuntimeClass", "GatewayClass", "VolumeSnapshotClass",
		"FlowSchema", "PriorityLevelConfiguration", "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration":
		return true
	}
	return strings.Contains(kind, "AdmissionPolicy") || strings.HasPrefix(kind, "Cluster") && kind != "Cluster"
}

// plural guesses the resource name of a kind whose CRD is not in the input.
func plural(kind string) string {
	name := strings.ToLower(kind)
	switch {
	case name == "endpoints":
		return name
	case strings.HasSuffix(name, "s"), strings.HasSuffix(name, "x"), strings.HasSuffix(name, "ch"):
		return name + "es"
	case strings.HasSuffix(name, "y") && !strings.HasSuffix(name, "ay") && !strings.HasSuffix(name, "ey"):
		return strings.TrimSuffix(name, "y") + "ies"
	}
	return name + "s"
}

// isMisspelt finds an object that would answer to a kind's plural without having its fields. The API server will refuse it.
func isMisspelt(o *Object) bool {
	return slices.ContainsFunc([]string{"Secret", "Job", "Deployment", "StatefulSet", "DaemonSet", "RoleBinding", "ClusterRoleBinding"},
		func(kind string) bool {
			return o.Kind != kind && strings.EqualFold(o.Kind, kind)
		})
}
