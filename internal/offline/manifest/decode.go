package manifest

import (
	"cmp"
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/offline/kit"
	"github.com/slipway-k8s/slipway/internal/yamldoc"
)

func spec[T any](node *yaml.Node) T {
	return yamldoc.Decode[struct{ Spec T }](node).Spec
}

type header struct {
	APIVersion, Kind string
	Items            yaml.Node
	Metadata         struct {
		Namespace, Name, GenerateName string
		Labels, Annotations           map[string]string
	}
}

// add takes the objects in a node: itself, the items of a list, or none if it is something else, such as a values file.
func (d *Document) add(node *yaml.Node, source Source) {
	node = yamldoc.Resolve(node)
	h := yamldoc.Decode[header](node)
	if h.Kind == "" && node.Kind == yaml.MappingNode && strings.HasPrefix(strings.ToLower(path.Base(source.File.Path)), "kustomization.") {
		h.Kind = "Kustomization"
	}
	if h.Kind == "Kustomization" && h.APIVersion == "" {
		h.APIVersion = "kustomize.config.k8s.io/v1beta1"
	}
	switch {
	case node.Kind == yaml.SequenceNode:
		for _, item := range node.Content {
			d.add(item, source)
		}
	case strings.HasSuffix(h.Kind, "List") && h.Items.Kind != 0:
		d.add(&h.Items, source)
	case h.Kind == "" || h.APIVersion == "":
		d.HasOthers = d.HasOthers || !yamldoc.IsNull(node)
	default:
		source.Line = node.Line
		d.Objects = append(d.Objects, newObject(node, h, source))
	}
}

func newObject(node *yaml.Node, h header, source Source) *Object {
	o := &Object{
		Source: source, Node: node, Kind: h.Kind, Version: h.APIVersion,
		Namespace: h.Metadata.Namespace, Name: cmp.Or(h.Metadata.Name, h.Metadata.GenerateName),
		NameIsGenerated: h.Metadata.Name == "",
		Labels:          h.Metadata.Labels, Annotations: h.Metadata.Annotations,
	}
	if group, version, found := strings.Cut(h.APIVersion, "/"); found {
		o.Group, o.Version = group, version
	}
	o.decodeBuiltIn(node)
	o.decodeCustom(node)
	return o
}

func (o *Object) decodeBuiltIn(node *yaml.Node) {
	switch o.Group + "/" + o.Kind {
	case "/Pod":
		o.Pod = newPod(new(yamldoc.Decode[corev1.PodTemplateSpec](node)), nil)
	case "apps/Deployment", "apps/StatefulSet", "apps/DaemonSet", "apps/ReplicaSet":
		workload := spec[struct {
			Template *corev1.PodTemplateSpec
			Replicas *int32
		}](node)
		o.Pod = newPod(cmp.Or(workload.Template, &corev1.PodTemplateSpec{}), workload.Replicas)
	case "batch/Job":
		o.Job = new(spec[batchv1.JobSpec](node))
		o.Pod = newPod(&o.Job.Template, nil)
	case "/PodTemplate":
		// Only a task's is ever run, and then as a Job.
		if _, isTasks := o.Annotations[config.ReleaseAnnotation]; isTasks {
			o.Job = &batchv1.JobSpec{}
			_ = json.Unmarshal([]byte(o.Annotations[config.JobSpecAnnotation]), o.Job) // the run refuses a bad one
			o.Job.Template, o.Job.TTLSecondsAfterFinished = yamldoc.Decode[corev1.PodTemplate](node).Template, nil
			o.Pod = newPod(&o.Job.Template, nil)
		}
	case "/Service":
		o.Service, o.Issues = new(spec[corev1.ServiceSpec](node)), o.Annotations["service.beta.openshift.io/serving-cert-secret-name"]
	case "networking.k8s.io/NetworkPolicy":
		o.Policy = new(spec[networkingv1.NetworkPolicySpec](node))
	case "/PersistentVolumeClaim":
		// One that names its volume is bound at once.
		if claim := spec[corev1.PersistentVolumeClaimSpec](node); claim.VolumeName == "" {
			o.StorageClass = kit.Value(claim.StorageClassName)
		}
	case "storage.k8s.io/StorageClass":
		class := yamldoc.Decode[storagev1.StorageClass](node)
		o.BindsLate = kit.Value(class.VolumeBindingMode) == storagev1.VolumeBindingWaitForFirstConsumer
	case "/ConfigMap":
		o.Data = yamldoc.Decode[corev1.ConfigMap](node).Data
	case "/Secret":
		o.decodeSecret(node)
	case "rbac.authorization.k8s.io/Role", "rbac.authorization.k8s.io/ClusterRole":
		o.Rules = yamldoc.Decode[rbacv1.Role](node).Rules
	case "rbac.authorization.k8s.io/RoleBinding", "rbac.authorization.k8s.io/ClusterRoleBinding":
		o.Binding = new(yamldoc.Decode[Binding](node))
	case "admissionregistration.k8s.io/ValidatingWebhookConfiguration", "admissionregistration.k8s.io/MutatingWebhookConfiguration":
		o.decodeWebhooks(node)
	case "apiregistration.k8s.io/APIService":
		o.addCall(spec[clientConfig](node), ".spec.caBundle")
	case "apiextensions.k8s.io/CustomResourceDefinition":
		definition := spec[struct {
			CRD
			Conversion struct {
				Webhook struct{ ClientConfig clientConfig }
			}
		}](node)
		o.CRD = new(definition.CRD)
		o.addCall(definition.Conversion.Webhook.ClientConfig, ".spec.conversion.webhook.clientConfig.caBundle")
	}
}

func (o *Object) decodeCustom(node *yaml.Node) {
	switch o.Group + "/" + o.Kind {
	case "kustomize.toolkit.fluxcd.io/Kustomization":
		o.Kustomization = new(spec[Kustomization](node))
	case "helm.toolkit.fluxcd.io/HelmRelease":
		o.HelmRelease = helmRelease(node)
	case "kustomize.config.k8s.io/Kustomization", "kustomize.config.k8s.io/Component":
		o.Kustomize = new(yamldoc.Decode[Kustomize](node))
	case "argoproj.io/Application":
		o.Application = new(spec[Application](node))
	case "cert-manager.io/Certificate":
		o.Certificate = certificate(node)
		o.Issues = o.Certificate.SecretName
	case "cert-manager.io/Issuer", "cert-manager.io/ClusterIssuer":
		o.Issuer = new(spec[Issuer](node))
	case "external-secrets.io/ExternalSecret":
		o.Issues = cmp.Or(spec[struct{ Target Link }](node).Target.Name, o.Name)
	case "bitnami.com/SealedSecret":
		o.Issues = o.Name
	}
}

func (o *Object) decodeSecret(node *yaml.Node) {
	fields := yamldoc.Decode[struct {
		Type       corev1.SecretType
		Data       yaml.Node
		StringData map[string]string
	}](node)
	o.Secret, o.Data = &Secret{Type: fields.Type, Data: shapeOf(&fields.Data)}, map[string]string{}
	for key, value := range yamldoc.Decode[map[string]string](&fields.Data) {
		// What is not base64 is a variable that a later step substitutes.
		if decoded, err := yamldoc.Base64(value); err == nil {
			value = string(decoded)
		}
		o.Data[key] = value
	}
	maps.Copy(o.Data, fields.StringData)
	for key, value := range o.Data {
		if strings.TrimSpace(value) == "" {
			o.Secret.EmptyKeys = append(o.Secret.EmptyKeys, key)
		} else {
			o.Secret.FilledKeys++
		}
	}
	slices.Sort(o.Secret.EmptyKeys)
}
