// Package ref names Kubernetes objects the way that a config does:
// Kind/name for built-in kinds and plural.group/name for the rest.
package ref

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// Ref names one object.
type Ref struct {
	Resource Resource
	// Namespace is empty for the run's own namespace. Cluster-wide kinds ignore it.
	Namespace string
	Name      string
}

// Parse reads Kind/name or plural.group/name.
func Parse(text string) (Ref, error) {
	kind, name, found := strings.Cut(text, "/")
	if !found || name == "" {
		return Ref{}, fmt.Errorf("%q is not Kind/name or plural.group/name", text)
	}
	resource, err := ParseResource(kind)
	if err != nil {
		return Ref{}, err
	}
	if strings.ContainsAny(name, "/% \t\r\n") || name == "." || name == ".." || len(name) > validation.DNS1123SubdomainMaxLength {
		return Ref{}, fmt.Errorf("%q is not a valid object name", name)
	}
	return Ref{Resource: resource, Name: name}, nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (r *Ref) UnmarshalText(text []byte) (err error) {
	*r, err = Parse(string(text))
	return err
}

// In returns the same reference in another namespace.
func (r Ref) In(namespace string) Ref {
	return r.Resource.Named(namespace, r.Name)
}

// String gives the name used in the report: Kind/name, or Kind/namespace/name
// outside the run's own namespace.
func (r Ref) String() string {
	if r.Namespace == "" {
		return r.Resource.String() + "/" + r.Name
	}
	return r.Resource.String() + "/" + r.Namespace + "/" + r.Name
}
