package manifest

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
	"go.yaml.in/yaml/v4/plugin/loaderlimits"
)

// decode fills as much of a T as fits. A field of the wrong type stays zero:
// schemas are the API server's business, and Flux puts ${variables} where numbers go.
// Duplicate keys are allowed, as charts often repeat a label.
func decode[T any](node *yaml.Node) (value T) {
	_ = node.Load(&value, yaml.WithUniqueKeys(false), yaml.WithPlugin(loaderlimits.New(loaderlimits.AliasNone())))
	return value
}

func spec[T any](node *yaml.Node) T {
	return decode[struct{ Spec T }](node).Spec
}

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func shapeOf(node *yaml.Node) Shape {
	switch {
	case node.Kind == 0:
		return Absent
	case node.ShortTag() == "!!null":
		return Null
	case node.Value == "" && len(node.Content) == 0:
		return Empty
	}
	return Filled
}

type header struct {
	APIVersion string `yaml:"apiVersion"`
	Kind       string
	Items      yaml.Node
	Metadata   struct {
		Namespace, Name     string
		GenerateName        string `yaml:"generateName"`
		Labels, Annotations map[string]string
	}
}

// objectsIn returns the objects in a document: itself, the items of a list, or
// none if it is something else, such as a values file.
func objectsIn(node *yaml.Node, source Source) []*Object {
	node = resolve(node)
	if node.Kind == yaml.SequenceNode {
		var objects []*Object
		for _, item := range node.Content {
			objects = append(objects, objectsIn(item, source)...)
		}
		return objects
	}
	if node.Kind != yaml.MappingNode {
		return nil
	}
	h := decode[header](node)
	source.Line = node.Line
	if h.Kind == "" && strings.HasPrefix(strings.ToLower(path.Base(source.File.Path)), "kustomization.") {
		h.Kind = "Kustomization"
	}
	if h.Kind == "Kustomization" && h.APIVersion == "" {
		h.APIVersion = "kustomize.config.k8s.io/v1beta1"
	}
	switch {
	case strings.HasSuffix(h.Kind, "List") && h.Items.Kind != 0:
		return objectsIn(&h.Items, source)
	case h.Kind == "" || h.APIVersion == "":
		return nil
	}
	o := &Object{
		Source: source, Kind: h.Kind, Version: h.APIVersion,
		Namespace: h.Metadata.Namespace, Name: cmp.Or(h.Metadata.Name, h.Metadata.GenerateName),
		NameIsGenerated: h.Metadata.Name == "",
		Labels:          h.Metadata.Labels, Annotations: h.Metadata.Annotations,
	}
	if group, version, found := strings.Cut(h.APIVersion, "/"); found {
		o.Group, o.Version = group, version
	}
	o.decodeBuiltIn(node)
	o.decodeCustom(node)
	return []*Object{o}
}

type workloadSpec struct {
	Template podTemplate
	// Replicas is text, because a variable in its place must not read as 0.
	Replicas string
	TTL      *int `yaml:"ttlSecondsAfterFinished"`
}

func (o *Object) decodeBuiltIn(node *yaml.Node) {
	switch o.Group + "/" + o.Kind {
	case "/Pod":
		o.Pod = decode[podTemplate](node).pod()
	case "apps/Deployment", "apps/StatefulSet", "apps/DaemonSet", "apps/ReplicaSet", "batch/Job":
		workload := spec[workloadSpec](node)
		o.Pod, o.TTL = workload.Template.pod(), workload.TTL
		if workload.Replicas == "0" {
			o.Pod.Needs, o.Pod.PullSecrets = nil, nil
		}
	case "/Service":
		o.Selector = spec[struct{ Selector map[string]string }](node).Selector
	case "/ConfigMap":
		o.Data = decode[struct{ Data map[string]string }](node).Data
	case "/Secret":
		o.Secret = secret(node)
	case "admissionregistration.k8s.io/ValidatingWebhookConfiguration", "admissionregistration.k8s.io/MutatingWebhookConfiguration":
		o.Webhooks = decode[struct{ Webhooks []Webhook }](node).Webhooks
		for _, webhook := range o.Webhooks {
			o.addBundle(webhook.ClientConfig, ".webhooks[].clientConfig.caBundle")
		}
	case "apiregistration.k8s.io/APIService":
		// Without verification, nothing will ever fill the bundle.
		if !spec[struct {
			Insecure bool `yaml:"insecureSkipTLSVerify"`
		}](node).Insecure {
			o.addBundle(spec[ClientConfig](node), ".spec.caBundle")
		}
	case "apiextensions.k8s.io/CustomResourceDefinition":
		definition := spec[struct {
			CRD        `yaml:",inline"`
			Conversion struct {
				Webhook struct {
					ClientConfig ClientConfig `yaml:"clientConfig"`
				}
			}
		}](node)
		o.CRD = &definition.CRD
		o.addBundle(definition.Conversion.Webhook.ClientConfig, ".spec.conversion.webhook.clientConfig.caBundle")
	}
}

func (o *Object) decodeCustom(node *yaml.Node) {
	switch o.Group + "/" + o.Kind {
	case "kustomize.toolkit.fluxcd.io/Kustomization":
		o.Kustomization = new(spec[Kustomization](node))
	case "helm.toolkit.fluxcd.io/HelmRelease":
		o.HelmRelease = helmRelease(node)
	case "kustomize.config.k8s.io/Kustomization", "kustomize.config.k8s.io/Component":
		o.Kustomize = new(decode[Kustomize](node))
	case "argoproj.io/Application":
		o.Application = new(spec[Application](node))
	case "cert-manager.io/Certificate":
		o.Issues = spec[reference](node).SecretName
	case "external-secrets.io/ExternalSecret":
		o.Issues = cmp.Or(spec[struct{ Target reference }](node).Target.Name, o.Name)
	case "bitnami.com/SealedSecret":
		o.Issues = o.Name
	}
}

func secret(node *yaml.Node) *Secret {
	fields := decode[struct {
		Data       yaml.Node
		StringData yaml.Node `yaml:"stringData"`
	}](node)
	s := &Secret{Data: shapeOf(resolve(&fields.Data))}
	for _, data := range []*yaml.Node{&fields.Data, &fields.StringData} {
		if resolve(data).Kind != yaml.MappingNode {
			continue
		}
		for key, value := range decode[map[string]string](data) {
			if value = strings.TrimSpace(value); value == "" || value == "Cg==" {
				s.EmptyKeys = append(s.EmptyKeys, key)
			} else {
				s.FilledKeys++
			}
		}
	}
	slices.Sort(s.EmptyKeys)
	return s
}
