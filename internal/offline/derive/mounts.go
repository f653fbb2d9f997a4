package derive

import (
	"cmp"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/offline/manifest"
	"github.com/slipway-k8s/slipway/internal/ref"
)

// controllerRuntimeDir is where controller-runtime looks for a webhook's certificate unless it is told otherwise.
const controllerRuntimeDir = "/tmp/k8s-webhook-server/serving-certs"

// mount is a Secret as one container sees it.
type mount struct {
	corev1.VolumeMount
	workload *manifest.Object
	secret   ref.Ref
	items    []corev1.KeyToPath
	optional bool
	// settings are those of the container's that name the mount or a file in it.
	settings []setting
}

func mountsOf(workload *manifest.Object) []mount {
	var all []mount
	for _, c := range workload.Pod.Containers() {
		settings := settingsOf(c)
		for _, at := range c.VolumeMounts {
			at.MountPath = path.Clean(at.MountPath)
			for _, source := range secretSources(workload.Pod, at.Name) {
				m := mount{at, workload, ref.Secret.Named(workload.Namespace, source.Name), source.Items, source.Optional != nil && *source.Optional, nil}
				for _, s := range settings {
					if strings.HasPrefix(path.Clean(s.value)+"/", at.MountPath+"/") || isFileName(s) {
						m.settings = append(m.settings, s)
					}
				}
				all = append(all, m)
			}
		}
	}
	return all
}

func secretSources(pod *manifest.Pod, volume string) []corev1.SecretProjection {
	var all []corev1.SecretProjection
	for _, v := range pod.Spec.Volumes {
		switch {
		case v.Name != volume:
		case v.Secret != nil:
			name := corev1.LocalObjectReference{Name: v.Secret.SecretName}
			all = append(all, corev1.SecretProjection{LocalObjectReference: name, Items: v.Secret.Items, Optional: v.Secret.Optional})
		case v.Projected != nil:
			for _, source := range v.Projected.Sources {
				if source.Secret != nil {
					all = append(all, *source.Secret)
				}
			}
		}
	}
	return all
}

// isFileName accepts flags such as --webhook-cert-name=cert.pem, whose folder is set apart.
func isFileName(s setting) bool {
	return !strings.Contains(s.value, "/") && slices.Contains([]string{".crt", ".key", ".pem"}, path.Ext(s.value)) &&
		says(s.name, "webhook", "tls", "cert") && !isForAnother(s.name)
}

// isForAnother reports whether a name speaks of a connection that the API server does not make.
func isForAnother(name string) bool {
	return says(name, "metrics", "client", "peer", "etcd", "db", "database", "postgres", "mysql", "redis", "kafka", "ldap", "trust", "trusted", "kubeconfig")
}

// key returns the Secret's key that the container sees as a file, if there is one.
func (m mount) key(file string) string {
	name := strings.TrimPrefix(path.Clean(file), m.MountPath+"/")
	switch {
	case path.Clean(file) == m.MountPath:
		name = m.SubPath
	case m.SubPath != "":
		return ""
	}
	for _, item := range m.items {
		if item.Path == name {
			return item.Key
		}
	}
	if len(m.items) > 0 || strings.Contains(name, "/") {
		return ""
	}
	return name
}

// keys returns the names under which the container expects its files: by its flags, or else by the files' own names.
func (m mount) keys() (keys config.CertificateKeys) {
	clues := slices.Clone(m.settings)
	for _, item := range m.items {
		clues = append(clues, setting{path.Base(item.Path), item.Path})
	}
	for _, s := range append(clues, setting{path.Base(m.MountPath), m.MountPath}) {
		switch key := m.key(s.value); {
		case says(s.name, "ca", "cacert", "cafile"):
			keys.CA = cmp.Or(keys.CA, key)
		case says(s.name, "key", "keyfile"):
			keys.Key = cmp.Or(keys.Key, key)
		case says(s.name, "cert", "certificate", "certfile", "crt"):
			keys.Cert = cmp.Or(keys.Cert, key)
		}
	}
	return keys
}

// keysInUse returns the keys of a Secret that its workloads name.
func (r *Release) keysInUse(secret ref.Ref) (keys config.CertificateKeys) {
	for _, m := range r.mountsOfSecret(secret) {
		keys = firstKeys(keys, m.keys())
	}
	return keys
}

func (r *Release) mountsOfSecret(secret ref.Ref) (all []mount) {
	for _, workload := range r.workloadsUsing(secret) {
		all = append(all, slices.DeleteFunc(mountsOf(workload), func(m mount) bool { return m.secret != secret })...)
	}
	return all
}

// firstKeys takes each name from the first set that has it.
func firstKeys(sets ...config.CertificateKeys) (keys config.CertificateKeys) {
	for _, set := range sets {
		keys = config.CertificateKeys{Cert: cmp.Or(keys.Cert, set.Cert), Key: cmp.Or(keys.Key, set.Key), CA: cmp.Or(keys.CA, set.CA)}
	}
	return keys
}

// evidence is a sign that a mount holds a server's certificate. A greater one is surer.
type evidence int

const (
	noEvidence evidence = iota
	byName
	byTLSFlag
	byWebhookFlag
	byContent
)

// serves weighs the signs that the container presents this Secret to the API server.
// A wrong guess would overwrite somebody's key, so a mount that says nothing gets nothing.
func (m mount) serves(service string) (sure evidence, why string) {
	for _, s := range m.settings {
		switch {
		case isFileName(s) || isForAnother(s.name) || says(s.name, "ca", "cacert", "cafile"):
		case says(s.name, "webhook", "admission"):
			return byWebhookFlag, "has " + s.String()
		case says(s.name, "cert", "certs", "certificate", "certfile", "tls") && sure == noEvidence:
			sure, why = byTLSFlag, "has "+s.String()
		}
	}
	names := m.secret.Name + " " + m.Name
	stem := m.secret.Name[:max(0, strings.LastIndex(m.secret.Name, "-"))]
	switch {
	case m.MountPath == controllerRuntimeDir:
		return byWebhookFlag, "mounts it where controller-runtime looks"
	case sure != noEvidence || m.optional || isForAnother(names) || says(names, "ca"):
		return sure, why
	case says(names, "tls", "cert", "certs") && (says(names, "webhook", "admission", "serving") || stem == service || stem == m.workload.Name),
		slices.Contains([]string{"tls", "cert", "certs"}, m.Name):
		return byName, "mounts it at " + m.MountPath
	}
	return noEvidence, ""
}
