package manifest

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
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
	sources(v, func(source Need, optional *bool) {
		if !mounted {
			optional = new(true)
		}
		p.use(source.Kind, source.Name, optional)
	})
}

// sources visits the Secrets and ConfigMaps whose keys are a volume's files.
func sources(v corev1.Volume, visit func(source Need, optional *bool)) {
	switch {
	case v.Secret != nil:
		visit(Need{"Secret", v.Secret.SecretName}, v.Secret.Optional)
	case v.ConfigMap != nil:
		visit(Need{"ConfigMap", v.ConfigMap.Name}, v.ConfigMap.Optional)
	case v.Projected != nil:
		for _, source := range v.Projected.Sources {
			if source.Secret != nil {
				visit(Need{"Secret", source.Secret.Name}, source.Secret.Optional)
			} else if source.ConfigMap != nil {
				visit(Need{"ConfigMap", source.ConfigMap.Name}, source.ConfigMap.Optional)
			}
		}
	}
}

// Mounts returns the Secrets and ConfigMaps whose keys a container sees as files.
func (p *Pod) Mounts(c *corev1.Container) []Need {
	var all []Need
	for _, v := range p.Spec.Volumes {
		if slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == v.Name }) {
			sources(v, func(source Need, _ *bool) { all = append(all, source) })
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
