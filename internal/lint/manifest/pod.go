package manifest

import (
	"cmp"
	"slices"
)

// Pod is what a pod needs and says.
type Pod struct {
	Labels map[string]string
	Images []string
	// Argv holds the commands and arguments of all containers.
	Argv []string
	// Env holds the variables that have a literal value.
	Env []EnvVar
	// Needs lists the objects without which the pod cannot start.
	Needs []Need
	// PullSecrets are needed only for images that are private.
	PullSecrets []Need
}

// Texts returns the arguments and the values of the variables.
func (p *Pod) Texts() []string {
	texts := slices.Clone(p.Argv)
	for _, env := range p.Env {
		texts = append(texts, env.Value)
	}
	return texts
}

// EnvVar is an environment variable.
type EnvVar struct{ Name, Value string }

// Need is an object of the core API group in the pod's namespace.
type Need struct{ Kind, Name string }

func (n Need) String() string { return n.Kind + "/" + n.Name }

type podTemplate struct {
	Metadata struct{ Labels map[string]string }
	Spec     struct {
		ServiceAccountName string      `yaml:"serviceAccountName"`
		ServiceAccount     string      `yaml:"serviceAccount"`
		InitContainers     []container `yaml:"initContainers"`
		ImagePullSecrets   []reference `yaml:"imagePullSecrets"`
		Containers         []container
		Volumes            []volume
	}
}

type container struct {
	Image         string
	Command, Args []string
	Env           []struct {
		Name, Value string
		ValueFrom   struct {
			Secret    reference `yaml:"secretKeyRef"`
			ConfigMap reference `yaml:"configMapKeyRef"`
		} `yaml:"valueFrom"`
	}
	EnvFrom []struct {
		Secret    reference `yaml:"secretRef"`
		ConfigMap reference `yaml:"configMapRef"`
	} `yaml:"envFrom"`
	VolumeMounts []reference `yaml:"volumeMounts"`
}

type volume struct {
	Name      string
	Secret    reference
	ConfigMap reference `yaml:"configMap"`
	Claim     reference `yaml:"persistentVolumeClaim"`
	Projected struct {
		Sources []struct {
			Secret    reference
			ConfigMap reference `yaml:"configMap"`
		}
	}
}

// reference covers the three ways in which a pod spells the name of an object.
type reference struct {
	Name       string
	SecretName string `yaml:"secretName"`
	ClaimName  string `yaml:"claimName"`
	Optional   bool
}

func (t podTemplate) pod() *Pod {
	p := &Pod{Labels: t.Metadata.Labels}
	if account := cmp.Or(t.Spec.ServiceAccountName, t.Spec.ServiceAccount); account != "default" {
		p.need("ServiceAccount", reference{Name: account})
	}
	for _, secret := range t.Spec.ImagePullSecrets {
		p.PullSecrets = append(p.PullSecrets, Need{"Secret", secret.Name})
	}
	mounted := map[string]bool{}
	for _, c := range slices.Concat(t.Spec.InitContainers, t.Spec.Containers) {
		p.add(c)
		for _, mount := range c.VolumeMounts {
			mounted[mount.Name] = true
		}
	}
	for _, v := range t.Spec.Volumes {
		// The scheduler waits for every claim, but the kubelet skips other volumes that nothing mounts.
		p.need("PersistentVolumeClaim", v.Claim)
		if !mounted[v.Name] {
			continue
		}
		p.need("Secret", v.Secret)
		p.need("ConfigMap", v.ConfigMap)
		for _, source := range v.Projected.Sources {
			p.need("Secret", source.Secret)
			p.need("ConfigMap", source.ConfigMap)
		}
	}
	slices.SortFunc(p.Needs, func(a, b Need) int { return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name)) })
	p.Needs = slices.Compact(p.Needs)
	return p
}

func (p *Pod) add(c container) {
	p.Images = append(p.Images, c.Image)
	p.Argv = append(append(p.Argv, c.Command...), c.Args...)
	for _, env := range c.Env {
		if env.Value != "" {
			p.Env = append(p.Env, EnvVar{env.Name, env.Value})
		}
		p.need("Secret", env.ValueFrom.Secret)
		p.need("ConfigMap", env.ValueFrom.ConfigMap)
	}
	for _, from := range c.EnvFrom {
		p.need("Secret", from.Secret)
		p.need("ConfigMap", from.ConfigMap)
	}
}

func (p *Pod) need(kind string, r reference) {
	if name := cmp.Or(r.SecretName, r.ClaimName, r.Name); name != "" && !r.Optional {
		p.Needs = append(p.Needs, Need{kind, name})
	}
}
