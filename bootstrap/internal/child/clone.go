package child

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/problem"
)

const (
	defaultContainer = "kubectl.kubernetes.io/default-container"
	appArmorPrefix   = "container.apparmor.security.beta.kubernetes.io/"
	// azureIdentity belongs with the ServiceAccount: without it the pod gets no cloud identity.
	azureIdentity = "azure.workload.identity/use"
)

// Workload is what Deployments, StatefulSets and DaemonSets have in common.
type Workload struct {
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Selector metav1.LabelSelector   `json:"selector"`
		Template corev1.PodTemplateSpec `json:"template"`
	} `json:"spec"`
}

// clone returns a pod that is the workload's chosen container and little else.
// That container comes first, with its command still to be set.
func clone(workload Workload, from config.From) (corev1.PodTemplateSpec, error) {
	pod := *workload.Spec.Template.DeepCopy()
	main, err := chooseContainer(pod, from)
	if err != nil {
		return pod, err
	}
	spec := &pod.Spec
	sidecars, err := chooseSidecars(spec, main.Name, from)
	if err != nil {
		return pod, err
	}
	if err := leaveOutVolumes(spec, from); err != nil {
		return pod, err
	}
	main.Command, main.Args, main.Ports = nil, nil, nil
	main.LivenessProbe, main.ReadinessProbe, main.StartupProbe, main.Lifecycle = nil, nil, nil, nil
	main.RestartPolicy, main.RestartPolicyRules, main.ResizePolicy = nil, nil, nil
	main.Stdin, main.StdinOnce, main.TTY = false, false, false

	spec.Containers, spec.InitContainers = []corev1.Container{main}, sidecars
	spec.RestartPolicy = corev1.RestartPolicyNever
	spec.Hostname, spec.Subdomain, spec.ReadinessGates = "", "", nil
	// Rules that spread the replicas could leave no node for one more pod.
	spec.TopologySpreadConstraints = nil
	if spec.Affinity != nil {
		spec.Affinity.PodAntiAffinity = nil
	}
	spec.Volumes = usedVolumes(spec)
	if len(claimVolumes(*spec)) > 0 {
		preferNodeOf(spec, workload.Spec.Selector)
	}
	dropRepeats(spec)

	pod.ObjectMeta = metav1.ObjectMeta{Labels: childLabels(pod.Labels, from), Annotations: childAnnotations(pod.Annotations, spec)}
	adaptToConsul(&pod)
	selector, err := metav1.LabelSelectorAsSelector(&workload.Spec.Selector)
	if err == nil && len(from.Labels) > 0 && selector.Matches(labels.Set(pod.Labels)) {
		return pod, problem.Refused(from.Ref().String(), "from.labels would make the child look like one of its pods").
			Fix("leave out at least one label of %s", selector)
	}
	return pod, nil
}

func chooseContainer(pod corev1.PodTemplateSpec, from config.From) (corev1.Container, error) {
	wanted := cmp.Or(from.Container, pod.Annotations[defaultContainer])
	var names []string
	for _, container := range pod.Spec.Containers {
		if container.Name == wanted {
			return container, nil
		}
		names = append(names, container.Name)
	}
	if from.Container == "" && len(names) > 0 {
		return pod.Spec.Containers[0], nil
	}
	return corev1.Container{}, problem.Failed(from.Ref().String(), "has no container named %q", wanted).
		Fix("set from.container to one of: %s", strings.Join(names, ", "))
}

// containers returns the pod's containers, sidecars included, to be changed in place.
func containers(spec *corev1.PodSpec) []*corev1.Container {
	var all []*corev1.Container
	for _, list := range [][]corev1.Container{spec.Containers, spec.InitContainers} {
		for i := range list {
			all = append(all, &list[i])
		}
	}
	return all
}

// childLabels keeps only the labels that injectors read, since a Service may select on any other.
func childLabels(inherited map[string]string, from config.From) map[string]string {
	own := map[string]string{}
	for key, value := range inherited {
		if key == azureIdentity || slices.Contains(meshLabels, key) {
			own[key] = value
		}
	}
	maps.Copy(own, from.Labels)
	return own
}

// childAnnotations keeps what injectors read, such as a secret agent's settings.
func childAnnotations(annotations map[string]string, spec *corev1.PodSpec) map[string]string {
	maps.DeleteFunc(annotations, func(key, _ string) bool {
		if name, ok := strings.CutPrefix(key, appArmorPrefix); ok {
			return !slices.ContainsFunc(containers(spec), func(c *corev1.Container) bool { return c.Name == name })
		}
		return strings.HasPrefix(key, "kubectl.kubernetes.io/") || strings.HasPrefix(key, "prometheus.io/")
	})
	return annotations
}

// dropHold removes the variables that come from the hold's ConfigMap, whose key opens only after
// the child has run. The hold's own init container is gone already, but any container can have one.
func dropHold(spec *corev1.PodSpec, configMap string) {
	for _, container := range containers(spec) {
		container.Env = slices.DeleteFunc(container.Env, func(variable corev1.EnvVar) bool {
			source := variable.ValueFrom
			return source != nil && source.ConfigMapKeyRef != nil && source.ConfigMapKeyRef.Name == configMap
		})
	}
}

// escapeDollars keeps the kubelet from expanding $(NAME) and $$ in the arguments.
func escapeDollars(argv []string) []string {
	escaped := make([]string, len(argv))
	for i, arg := range argv {
		escaped[i] = strings.ReplaceAll(arg, "$", "$$")
	}
	return escaped
}
