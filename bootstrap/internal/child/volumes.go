package child

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/problem"
)

// attachFailed is the reason of the event about a claim that is attached to another node.
const attachFailed = "FailedAttachVolume"

// leaveOutVolumes removes the volumes in from.withoutVolumes, so that usedVolumes makes empty folders of them.
func leaveOutVolumes(spec *corev1.PodSpec, from config.From) error {
	var names []string
	for _, volume := range spec.Volumes {
		names = append(names, volume.Name)
	}
	// A StatefulSet's claims are only mounted.
	for _, container := range containers(spec) {
		for _, mount := range container.VolumeMounts {
			names = append(names, mount.Name)
		}
	}
	slices.Sort(names)
	for _, name := range from.WithoutVolumes {
		if !slices.Contains(names, name) {
			return problem.Failed(from.Ref().String(), "has no volume named %q", name).
				Fix("in from.withoutVolumes, list only volumes of its pod: [%s]", strings.Join(slices.Compact(names), ", "))
		}
	}
	spec.Volumes = slices.DeleteFunc(spec.Volumes, func(v corev1.Volume) bool { return slices.Contains(from.WithoutVolumes, v.Name) })
	return nil
}

// usedVolumes returns the volumes that the remaining containers use. A mount with no
// volume gets an empty folder: a StatefulSet's claims belong to its replicas.
func usedVolumes(spec *corev1.PodSpec) []corev1.Volume {
	var volumes []corev1.Volume
	find := func(in []corev1.Volume, name string) int {
		return slices.IndexFunc(in, func(v corev1.Volume) bool { return v.Name == name })
	}
	// keep reports whether the pod template has the volume.
	keep := func(name string) bool {
		i := find(spec.Volumes, name)
		if i >= 0 && find(volumes, name) < 0 {
			volumes = append(volumes, spec.Volumes[i])
		}
		return i >= 0
	}
	for _, container := range containers(spec) {
		for _, mount := range container.VolumeMounts {
			if !keep(mount.Name) && find(volumes, mount.Name) < 0 {
				volumes = append(volumes, corev1.Volume{Name: mount.Name, VolumeSource: emptyDir()})
			}
		}
		container.VolumeDevices = slices.DeleteFunc(container.VolumeDevices, func(d corev1.VolumeDevice) bool { return !keep(d.Name) })
	}
	return volumes
}

func emptyDir() corev1.VolumeSource {
	return corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}
}

// claimVolumes returns the names of the volumes that are PersistentVolumeClaims.
func claimVolumes(spec corev1.PodSpec) (names []string) {
	for _, volume := range spec.Volumes {
		if volume.PersistentVolumeClaim != nil {
			names = append(names, volume.Name)
		}
	}
	return names
}

// preferNodeOf asks for a node with one of the workload's pods, where a ReadWriteOnce claim is attached.
// It does not insist, because Slipway may not read the claim, and one that nodes can share needs no such node.
func preferNodeOf(spec *corev1.PodSpec, pods metav1.LabelSelector) {
	affinity := ensure(&ensure(&spec.Affinity).PodAffinity)
	affinity.PreferredDuringSchedulingIgnoredDuringExecution = append(affinity.PreferredDuringSchedulingIgnoredDuringExecution,
		corev1.WeightedPodAffinityTerm{Weight: 100, PodAffinityTerm: corev1.PodAffinityTerm{LabelSelector: &pods, TopologyKey: corev1.LabelHostname}})
}

// requireNode narrows the pod's choice of nodes to one. Unlike nodeName, that keeps the scheduler's checks.
func requireNode(spec *corev1.PodSpec, node string) {
	required := ensure(&ensure(&ensure(&spec.Affinity).NodeAffinity).RequiredDuringSchedulingIgnoredDuringExecution)
	if len(required.NodeSelectorTerms) == 0 {
		required.NodeSelectorTerms = make([]corev1.NodeSelectorTerm, 1)
	}
	// The terms are alternatives, so each needs it.
	for i := range required.NodeSelectorTerms {
		term := &required.NodeSelectorTerms[i]
		term.MatchFields = append(term.MatchFields, corev1.NodeSelectorRequirement{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{node}})
	}
}

// ensure returns what an optional field points to, after making it if it is absent.
func ensure[T any](field **T) *T {
	if *field == nil {
		*field = new(T)
	}
	return *field
}

// nodeWithClaim returns the node to which a child must move to mount its claims, if the workload's
// pods show one. A pod gets its address only once its volumes are mounted.
func nodeWithClaim(child *pod, workloadPods []pod) (node string) {
	sharedWithChild := func(volume corev1.Volume) bool {
		return volume.PersistentVolumeClaim != nil && slices.ContainsFunc(child.Spec.Volumes, func(own corev1.Volume) bool {
			return own.PersistentVolumeClaim != nil && own.PersistentVolumeClaim.ClaimName == volume.PersistentVolumeClaim.ClaimName
		})
	}
	for _, p := range workloadPods {
		if p.Status.PodIP == "" || p.finished() || p.DeletionTimestamp != nil || !slices.ContainsFunc(p.Spec.Volumes, sharedWithChild) {
			continue
		}
		if p.Spec.NodeName == child.Spec.NodeName {
			return "" // the claim is here already, so something else is wrong
		}
		node = p.Spec.NodeName
	}
	return node
}
