package ref

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// Resource is a kind of object. Of a custom resource only Group and Plural are
// known; the API server supplies the rest.
type Resource struct {
	Kind        string
	Group       string
	Version     string
	Plural      string
	ClusterWide bool
}

// The built-in kinds that Slipway itself reads or writes.
var (
	ConfigMap     = Resource{"ConfigMap", "", "v1", "configmaps", false}
	Pod           = Resource{"Pod", "", "v1", "pods", false}
	PodTemplate   = Resource{"PodTemplate", "", "v1", "podtemplates", false}
	Secret        = Resource{"Secret", "", "v1", "secrets", false}
	Service       = Resource{"Service", "", "v1", "services", false}
	Event         = Resource{"Event", "", "v1", "events", false}
	DaemonSet     = Resource{"DaemonSet", "apps", "v1", "daemonsets", false}
	Deployment    = Resource{"Deployment", "apps", "v1", "deployments", false}
	StatefulSet   = Resource{"StatefulSet", "apps", "v1", "statefulsets", false}
	ReplicaSet    = Resource{"ReplicaSet", "apps", "v1", "replicasets", false}
	Job           = Resource{"Job", "batch", "v1", "jobs", false}
	EndpointSlice = Resource{"EndpointSlice", "discovery.k8s.io", "v1", "endpointslices", false}

	APIService        = Resource{"APIService", "apiregistration.k8s.io", "v1", "apiservices", true}
	CRD               = Resource{"CustomResourceDefinition", "apiextensions.k8s.io", "v1", "customresourcedefinitions", true}
	MutatingWebhook   = Resource{"MutatingWebhookConfiguration", "admissionregistration.k8s.io", "v1", "mutatingwebhookconfigurations", true}
	ValidatingWebhook = Resource{"ValidatingWebhookConfiguration", "admissionregistration.k8s.io", "v1", "validatingwebhookconfigurations", true}
)

// BuiltIn lists the kinds that a config may name as Kind/name. It has the whole core
// group, which no CRD can join, so a bare plural that is not here is a mistake.
func BuiltIn() []Resource {
	return []Resource{
		ConfigMap, Pod, Secret, Service, DaemonSet, Deployment, StatefulSet, Job,
		APIService, CRD, MutatingWebhook, ValidatingWebhook,
		Event,
		{"ComponentStatus", "", "v1", "componentstatuses", true},
		{"Endpoints", "", "v1", "endpoints", false},
		{"LimitRange", "", "v1", "limitranges", false},
		{"Namespace", "", "v1", "namespaces", true},
		{"Node", "", "v1", "nodes", true},
		{"PersistentVolume", "", "v1", "persistentvolumes", true},
		{"PersistentVolumeClaim", "", "v1", "persistentvolumeclaims", false},
		PodTemplate,
		{"ReplicationController", "", "v1", "replicationcontrollers", false},
		{"ResourceQuota", "", "v1", "resourcequotas", false},
		{"ServiceAccount", "", "v1", "serviceaccounts", false},
		{"CronJob", "batch", "v1", "cronjobs", false},
		{"Ingress", "networking.k8s.io", "v1", "ingresses", false},
	}
}

// UnknownKindError is a name that is neither a built-in kind nor plural.group.
type UnknownKindError struct{ Kind string }

func (e UnknownKindError) Error() string {
	return fmt.Sprintf("%q is not a built-in kind or plural.group", e.Kind)
}

// ParseResource reads a built-in kind or its plural in any letter case, or plural.group.
func ParseResource(text string) (Resource, error) {
	lower := strings.ToLower(text)
	for _, r := range BuiltIn() {
		if lower == strings.ToLower(r.Kind) || lower == r.Plural || lower == r.Plural+"."+r.Group {
			return r, nil
		}
	}
	plural, group, found := strings.Cut(lower, ".")
	if !found || len(validation.IsDNS1123Subdomain(lower)) > 0 {
		return Resource{}, UnknownKindError{text}
	}
	return Resource{Group: group, Plural: plural}, nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (r *Resource) UnmarshalText(text []byte) (err error) {
	*r, err = ParseResource(string(text))
	return err
}

// Named returns a reference to one object of this kind.
func (r Resource) Named(namespace, name string) Ref {
	if r.ClusterWide {
		namespace = ""
	}
	return Ref{Resource: r, Namespace: namespace, Name: name}
}

func (r Resource) String() string {
	if r.Kind != "" {
		return r.Kind
	}
	return r.Plural + "." + r.Group
}
