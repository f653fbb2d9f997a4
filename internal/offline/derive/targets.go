package derive

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/slipway-k8s/slipway/internal/offline/manifest"
	"github.com/slipway-k8s/slipway/internal/ref"
	"github.com/slipway-k8s/slipway/internal/yamldoc"
)

// The annotations that ask cert-manager for a caBundle.
const (
	InjectFrom       = "cert-manager.io/inject-ca-from"
	InjectFromSecret = "cert-manager.io/inject-ca-from-secret"
	InjectAPIServer  = "cert-manager.io/inject-apiserver-ca"
)

// Target is an object that needs a caBundle.
type Target struct {
	Ref         ref.Ref
	Calls       []manifest.Call
	Annotations map[string]string
	// Object is the target itself or, if Nested, the one that describes it to a Job or an operator.
	Object *manifest.Object
	Nested bool
}

// Host returns the name that the API server checks in the certificate.
func Host(call manifest.Call) string {
	if call.Service.Name != "" {
		return call.Service.Name + "." + call.Service.Namespace + ".svc"
	}
	if u, err := url.Parse(call.URL); err == nil {
		return u.Hostname()
	}
	return ""
}

func (r *Release) findTargets() []Target {
	var targets []Target
	for _, o := range r.Objects {
		switch {
		case len(o.Calls) > 0:
			targets = append(targets, Target{RefOf(o), o.Calls, o.Annotations, o, false})
		case o.Is("", "ConfigMap"):
			targets = append(targets, targetsInText(o)...)
		case o.CRD == nil && strings.Contains(o.Group, "."):
			targets = append(targets, targetsInResource(o)...)
		}
	}
	return targets
}

// targetsInText finds the manifests that a chart hands to a Job, as many do with their CRDs.
func targetsInText(configMap *manifest.Object) []Target {
	var targets []Target
	for _, key := range slices.Sorted(maps.Keys(configMap.Data)) {
		if !strings.Contains(configMap.Data[key], InjectFrom) {
			continue
		}
		objects, _ := manifest.Parse(configMap.Source.File, []byte(configMap.Data[key])) // other text holds no target
		for _, o := range manifest.NewIndex(objects, configMap.Namespace).Objects {
			if len(o.Calls) > 0 {
				targets = append(targets, Target{RefOf(o), o.Calls, o.Annotations, configMap, true})
			}
		}
	}
	return targets
}

// targetsInResource finds the webhook configurations that a custom resource asks its operator
// for: under a key that says which kind, a name, cert-manager's annotation and a Service.
func targetsInResource(o *manifest.Object) []Target {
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
