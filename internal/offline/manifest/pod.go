package manifest

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/internal/offline/kit"
)

// Pod is a pod template, and the objects that it refers to.
type Pod struct {
	*corev1.PodTemplateSpec
	// Needs lists the objects without which the pod cannot start. It is sorted.
	Needs []Need
	// Uses adds those that are optional or never mounted, and those of a workload with no replicas.
	Uses []Need
	// Idle says that the workload has no replicas.
	Idle bool
}

// Need is an object of the core API group in the pod's namespace.
type Need struct{ Kind, Name string }

func (n Need) String() string { return n.Kind + "/" + n.Name }

// Containers returns all containers, the init containers first.
func (p *Pod) Containers() []*corev1.Container {
	var all []*corev1.Container
	for _, list := range [][]corev1.Container{p.Spec.InitContainers, p.Spec.Containers} {
		for i := range list {
			all = append(all, &list[i])
		}
	}
	return all
}

// Account returns the name of the pod's ServiceAccount.
func (p *Pod) Account() string {
	return cmp.Or(p.Spec.ServiceAccountName, p.Spec.DeprecatedServiceAccount, "default")
}

func newPod(template *corev1.PodTemplateSpec, replicas *int32) *Pod {
	p := &Pod{PodTemplateSpec: template, Idle: replicas != nil && *replicas == 0}
	if p.Account() != "default" {
		p.use("ServiceAccount", p.Account(), nil)
	}
	mounted := map[string]bool{}
	for _, c := range p.Containers() {
		p.useVariables(c)
		for _, mount := range c.VolumeMounts {
			mounted[mount.Name] = true
		}
	}
	for _, v := range p.Spec.Volumes {
		p.useVolume(v, mounted[v.Name])
	}
	p.Needs, p.Uses = sorted(p.Needs), sorted(p.Uses)
	return p
}

func (p *Pod) useVariables(c *corev1.Container) {
	for _, env := range c.Env {
		if from := env.ValueFrom; from != nil && from.SecretKeyRef != nil {
			p.use("Secret", from.SecretKeyRef.Name, from.SecretKeyRef.Optional)
		} else if from != nil && from.ConfigMapKeyRef != nil {
			p.use("ConfigMap", from.ConfigMapKeyRef.Name, from.ConfigMapKeyRef.Optional)
		}
	}
	for _, from := range c.EnvFrom {
		if from.SecretRef != nil {
			p.use("Secret", from.SecretRef.Name, from.SecretRef.Optional)
		} else if from.ConfigMapRef != nil {
			p.use("ConfigMap", from.ConfigMapRef.Name, from.ConfigMapRef.Optional)
		}
	}
}

// The scheduler waits for every claim, but the kubelet skips other volumes that nothing mounts.
func (p *Pod) useVolume(v corev1.Volume, mounted bool) {
	if claim := v.PersistentVolumeClaim; claim != nil {
		p.use("PersistentVolumeClaim", claim.ClaimName, nil)
	}
	for _, source := range sources(v) {
		p.use(source.Kind, source.Name, new(source.Optional || !mounted))
	}
}

// Mount is a Secret or ConfigMap whose keys a container sees as files.
type Mount struct {
	Need
	Items    []corev1.KeyToPath
	Optional bool
	At       corev1.VolumeMount
}

func sources(v corev1.Volume) (all []Mount) {
	add := func(kind, name string, items []corev1.KeyToPath, optional *bool) {
		all = append(all, Mount{Need: Need{kind, name}, Items: items, Optional: kit.Value(optional)})
	}
	if v.Secret != nil {
		add("Secret", v.Secret.SecretName, v.Secret.Items, v.Secret.Optional)
	} else if v.ConfigMap != nil {
		add("ConfigMap", v.ConfigMap.Name, v.ConfigMap.Items, v.ConfigMap.Optional)
	}
	for _, source := range kit.Value(v.Projected).Sources {
		if s := source.Secret; s != nil {
			add("Secret", s.Name, s.Items, s.Optional)
		} else if c := source.ConfigMap; c != nil {
			add("ConfigMap", c.Name, c.Items, c.Optional)
		}
	}
	return all
}

// Mounts returns those of one of the pod's containers.
func (p *Pod) Mounts(c *corev1.Container) (all []Mount) {
	for _, v := range p.Spec.Volumes {
		for _, at := range kit.Filter(c.VolumeMounts, func(at corev1.VolumeMount) bool { return at.Name == v.Name }) {
			for _, m := range sources(v) {
				m.At = at
				all = append(all, m)
			}
		}
	}
	return all
}

func (p *Pod) use(kind, name string, optional *bool) {
	if name == "" {
		return
	}
	p.Uses = append(p.Uses, Need{kind, name})
	if !p.Idle && (optional == nil || !*optional) {
		p.Needs = append(p.Needs, Need{kind, name})
	}
}

func sorted(needs []Need) []Need {
	slices.SortFunc(needs, func(a, b Need) int { return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name)) })
	return slices.Compact(needs)
}
