package child

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Guarded is a Secret of which a child may see only some keys.
type Guarded struct {
	Secret string
	// Allowed is sorted, so that every run makes the same pod.
	Allowed []string
}

// withhold narrows every use of the Secret to its allowed keys.
func (g Guarded) withhold(spec *corev1.PodSpec) {
	for i := range spec.Volumes {
		volume := &spec.Volumes[i]
		if secret := volume.Secret; secret != nil && secret.SecretName == g.Secret {
			// With no items, the whole Secret would be mounted.
			if secret.Items = g.narrow(secret.Items); len(secret.Items) == 0 {
				volume.VolumeSource = emptyDir()
			}
		}
		removeSources(volume, func(source corev1.VolumeProjection) bool {
			if source.Secret == nil || source.Secret.Name != g.Secret {
				return false
			}
			source.Secret.Items = g.narrow(source.Secret.Items)
			return len(source.Secret.Items) == 0
		})
	}
	for _, container := range containers(spec) {
		g.withholdEnv(container)
	}
}

func (g Guarded) narrow(items []corev1.KeyToPath) []corev1.KeyToPath {
	if len(items) > 0 {
		return slices.DeleteFunc(items, func(item corev1.KeyToPath) bool { return !slices.Contains(g.Allowed, item.Key) })
	}
	for _, key := range g.Allowed {
		items = append(items, corev1.KeyToPath{Key: key, Path: key})
	}
	return items
}

func (g Guarded) withholdEnv(container *corev1.Container) {
	var spelledOut []corev1.EnvVar
	container.EnvFrom = slices.DeleteFunc(container.EnvFrom, func(source corev1.EnvFromSource) bool {
		if source.SecretRef == nil || source.SecretRef.Name != g.Secret {
			return false
		}
		for _, key := range g.Allowed {
			selector := &corev1.SecretKeySelector{LocalObjectReference: source.SecretRef.LocalObjectReference, Key: key}
			spelledOut = append(spelledOut, corev1.EnvVar{Name: source.Prefix + key, ValueFrom: &corev1.EnvVarSource{SecretKeyRef: selector}})
		}
		return true
	})
	container.Env = slices.DeleteFunc(container.Env, func(variable corev1.EnvVar) bool {
		if variable.ValueFrom == nil || variable.ValueFrom.SecretKeyRef == nil {
			return false
		}
		selector := variable.ValueFrom.SecretKeyRef
		return selector.Name == g.Secret && !slices.Contains(g.Allowed, selector.Key)
	})
	// An entry of env wins over envFrom, and a name may be applied only once.
	spelledOut = slices.DeleteFunc(spelledOut, func(variable corev1.EnvVar) bool {
		return slices.ContainsFunc(container.Env, func(other corev1.EnvVar) bool { return other.Name == variable.Name })
	})
	container.Env = append(spelledOut, container.Env...)
}

// withholdToken leaves the pod without API credentials if it shares Slipway's
// ServiceAccount, and reports whether it does.
func withholdToken(spec *corev1.PodSpec, account string) bool {
	if cmp.Or(spec.ServiceAccountName, "default") != account {
		return false
	}
	spec.AutomountServiceAccountToken = new(false)
	for i := range spec.Volumes {
		removeSources(&spec.Volumes[i], func(source corev1.VolumeProjection) bool { return source.ServiceAccountToken != nil })
	}
	return true
}

func removeSources(volume *corev1.Volume, unwanted func(corev1.VolumeProjection) bool) {
	if volume.Projected == nil {
		return
	}
	if volume.Projected.Sources = slices.DeleteFunc(volume.Projected.Sources, unwanted); len(volume.Projected.Sources) == 0 {
		volume.VolumeSource = emptyDir()
	}
}
