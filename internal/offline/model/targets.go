package model

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/slipway-k8s/slipway/internal/offline/kit"
	"github.com/slipway-k8s/slipway/internal/offline/manifest"
	"github.com/slipway-k8s/slipway/internal/ref"
	"github.com/slipway-k8s/slipway/internal/yamldoc"
)

// The annotations that ask cert-manager, or OpenShift, for a caBundle.
const (
	InjectFrom       = "cert-manager.io/inject-ca-from"
	InjectFromSecret = "cert-manager.io/inject-ca-from-secret"
	InjectAPIServer  = "cert-manager.io/inject-apiserver-ca"
	InjectOpenShift  = "service.beta.openshift.io/inject-cabundle"
)

// Target is an object that needs a caBundle.
type Target struct {
	Ref         ref.Ref
	Calls       []manifest.Call
	Annotations map[string]string
	// Object is the target itself or, if Nested, the one that describes it to a Job or an operator.
	Object *Object
	Nested bool
}

func targetsOf(o *Object) []Target {
	switch {
	case len(o.Calls) > 0:
		return []Target{{o.Ref(), o.Calls, o.Annotations, o, false}}
	case o.Node == nil:
	case o.Is("", "ConfigMap"):
		return targetsInText(o)
	case o.CRD == nil && strings.Contains(o.Group, "."):
		return targetsInResource(o)
	}
	return nil
}

// Publishers returns the annotations by which a controller is asked for the caBundle.
func (t Target) Publishers() []string {
	return kit.Filter([]string{InjectFrom, InjectFromSecret, InjectAPIServer, InjectOpenShift}, func(key string) bool {
		return !slices.Contains([]string{"", "none", "false"}, t.Annotations[key])
	})
}

// Covers reports whether a certificate with these names serves a host.
func Covers(names []string, host string) bool {
	_, parent, _ := strings.Cut(host, ".")
	return slices.ContainsFunc(names, func(name string) bool {
		return strings.EqualFold(name, host) || strings.EqualFold(name, "*."+parent)
	})
}

// targetsInText finds the manifests that a chart hands to a Job, as many do with their CRDs.
func targetsInText(configMap *Object) []Target {
	var targets []Target
	for _, key := range slices.Sorted(maps.Keys(configMap.Data)) {
		if !strings.Contains(configMap.Data[key], InjectFrom) {
			continue
		}
		objects, _ := manifest.Parse(configMap.Source.File, []byte(configMap.Data[key])) // other text holds no target
		for _, o := range Rendered(objects, configMap.Namespace).Objects {
			if len(o.Calls) > 0 {
				targets = append(targets, Target{o.Ref(), o.Calls, o.Annotations, configMap, true})
			}
		}
	}
	return targets
}

// targetsInResource finds the webhook configurations that a custom resource asks its operator
// for: under a key that says which kind, a name, cert-manager's annotation and a Service.
func targetsInResource(o *Object) []Target {
	var targets []Target
	yamldoc.Walk(o.Node, func(key string, value *yaml.Node) {
		kind, ok := map[string]ref.Resource{"validating": ref.ValidatingWebhook, "mutating": ref.MutatingWebhook}[key]
		if !ok {
			return
		}
		wanted := yamldoc.Decode[struct {
			Name        string
			Annotations map[string]string
		}](value)
		var service manifest.Link
		yamldoc.Walk(value, func(key string, value *yaml.Node) {
			if key == "service" {
				service = cmp.Or(service, yamldoc.Decode[manifest.Link](value))
			}
		})
		if wanted.Name != "" && wanted.Annotations[InjectFrom] != "" && service.Name != "" {
			targets = append(targets, Target{kind.Named("", wanted.Name), []manifest.Call{{Service: service}}, wanted.Annotations, o, true})
		}
	})
	return targets
}
