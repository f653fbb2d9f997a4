// Package derive works out a Slipway config from rendered manifests. It does no I/O.
package derive

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/offline/manifest"
	"github.com/slipway-k8s/slipway/internal/ref"
)

const helmHook = "helm.sh/hook"

// Release is the objects of one application. Its references always name their namespace, if that is known.
type Release struct {
	*manifest.Index[*manifest.Object]
	// Home is the namespace for Slipway's Job. It is empty if nothing names one.
	Home string
	// Certificates are cert-manager's, and Certgens the Jobs of kube-webhook-certgen.
	Certificates []*Certificate
	Certgens     []Certgen
	Targets      []Target
}

// NewRelease relates objects that have their nodes. If the namespace is empty, it is guessed.
func NewRelease(objects []*manifest.Object, namespace string) *Release {
	r := &Release{Home: cmp.Or(namespace, manifest.GuessNamespace(objects), servingNamespace(objects))}
	r.Index = manifest.NewIndex(slices.DeleteFunc(slices.Clone(objects), isMisspelt), r.Home)
	r.Certificates, r.Certgens, r.Targets = r.findCertificates(), r.findCertgens(), r.findTargets()
	return r
}

// isMisspelt finds an object that would answer to a kind's plural without having its fields. The API server will refuse it.
func isMisspelt(o *manifest.Object) bool {
	return slices.ContainsFunc([]string{"Secret", "Job", "Deployment", "StatefulSet", "DaemonSet", "RoleBinding", "ClusterRoleBinding"}, func(kind string) bool {
		return o.Kind != kind && strings.EqualFold(o.Kind, kind)
	})
}

// servingNamespace returns the namespace of the first Service that the API server calls, or else of any Service or workload.
func servingNamespace(objects []*manifest.Object) string {
	services, fallback := map[manifest.Link]bool{}, ""
	for _, o := range objects {
		if o.Is("", "Service") {
			services[manifest.Link{Namespace: o.Namespace, Name: o.Name}] = true
		}
		if o.Is("", "Service") || o.IsWorkload() {
			fallback = cmp.Or(fallback, o.Namespace)
		}
	}
	for _, o := range objects {
		for _, call := range o.Calls {
			if services[call.Service] {
				return call.Service.Namespace
			}
		}
	}
	return fallback
}

// Resolve gives a reference from a config its namespace.
func (r *Release) Resolve(at ref.Ref) ref.Ref { return at.In(cmp.Or(at.Namespace, r.Home)) }

// short is the reverse of Resolve.
func (r *Release) short(at ref.Ref) ref.Ref {
	if at.Namespace == r.Home {
		return at.In("")
	}
	return at
}

// RefOf names an object as a config would.
func RefOf(o *manifest.Object) ref.Ref {
	resource, err := ref.ParseResource(strings.TrimSuffix(o.Plural+"."+o.Group, "."))
	if err != nil {
		resource = ref.Resource{Group: o.Group, Plural: o.Plural}
	}
	return resource.Named(o.Namespace, o.Name)
}

// SecretUsers returns the objects whose pods use a Secret.
func (r *Release) SecretUsers(secret ref.Ref) []*manifest.Object {
	return r.Users(manifest.Need{Kind: "Secret", Name: secret.Name}, secret.Namespace)
}

// workloadsUsing leaves out Jobs and hooks, which are not there to be restarted.
func (r *Release) workloadsUsing(secret ref.Ref) []*manifest.Object {
	return slices.DeleteFunc(slices.Clone(r.SecretUsers(secret)), func(o *manifest.Object) bool {
		return !o.IsWorkload() || o.Kind == "ReplicaSet" || len(Hooks(o)) > 0
	})
}

// Hooks returns the Helm hooks that an object belongs to.
func Hooks(o *manifest.Object) []string {
	return strings.Fields(strings.ReplaceAll(o.Annotations[helmHook], ",", " "))
}

var notInLabel = regexp.MustCompile(`[^a-z0-9]+`)

// Name returns the application's name: the Helm release or the name of the first workload
// in the manifests that is among those given, or else of the first of all.
func (r *Release) Name(workloads []ref.Ref) string {
	var candidates []*manifest.Object
	for _, at := range workloads {
		candidates = append(candidates, r.Named(r.Resolve(at))...)
	}
	for _, o := range slices.Concat(candidates, r.Objects) {
		if o.IsWorkload() {
			name := notInLabel.ReplaceAllString(strings.ToLower(cmp.Or(o.Labels["app.kubernetes.io/instance"], o.Name)), "-")
			return cmp.Or(strings.Trim(name[:min(len(name), 63)], "-"), "app")
		}
	}
	return "app"
}

// Covers reports whether a certificate with these names serves a host.
func Covers(names []string, host string) bool {
	_, parent, _ := strings.Cut(host, ".")
	return slices.ContainsFunc(names, func(name string) bool {
		return strings.EqualFold(name, host) || strings.EqualFold(name, "*."+parent)
	})
}
