package guess

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/offline/kit"
	"github.com/slipway-k8s/slipway/internal/offline/manifest"
)

// controllerRuntimeDir is where controller-runtime looks for a webhook's certificate unless it is told otherwise.
const controllerRuntimeDir = "/tmp/k8s-webhook-server/serving-certs"

// Mount is a Secret as one container sees it.
type Mount struct {
	manifest.Mount
	// settings are those of the container's that name the mount or a file in it.
	settings []Setting
}

// SecretMounts returns those of all of a pod's containers.
func SecretMounts(pod *manifest.Pod) (all []Mount) {
	for _, c := range pod.Containers() {
		settings := Flags(Argv(c))
		for _, env := range c.Env {
			settings = append(settings, Setting{env.Name, env.Value})
		}
		for _, m := range kit.Filter(pod.Mounts(c), func(m manifest.Mount) bool { return m.Kind == "Secret" }) {
			m.At.MountPath = path.Clean(m.At.MountPath)
			all = append(all, Mount{m, kit.Filter(settings, func(s Setting) bool {
				return strings.HasPrefix(path.Clean(s.Value)+"/", m.At.MountPath+"/") || isFileName(s)
			})})
		}
	}
	return all
}

// ClientSetting returns a setting by which the container appears to use the Secret for a TLS client, if there is one.
func (m Mount) ClientSetting() string {
	for _, s := range m.settings {
		if Says(s.Name, "client") {
			return s.String()
		}
	}
	return ""
}

// isFileName accepts flags such as --webhook-cert-name=cert.pem, whose folder is set apart.
func isFileName(s Setting) bool {
	return !strings.Contains(s.Value, "/") && slices.Contains([]string{".crt", ".key", ".pem"}, path.Ext(s.Value)) &&
		Says(s.Name, "webhook", "tls", "cert") && !isForAnother(s.Name)
}

// isForAnother reports whether a name speaks of a connection that the API server does not make.
func isForAnother(name string) bool {
	return Says(name, "metrics", "client", "peer", "etcd", "db", "database", "postgres", "mysql", "redis", "kafka", "ldap", "trust",
		"trusted", "kubeconfig")
}

// key returns the Secret's key that the container sees as a file, if there is one.
func (m Mount) key(file string) string {
	name := strings.TrimPrefix(path.Clean(file), m.At.MountPath+"/")
	switch {
	case path.Clean(file) == m.At.MountPath:
		name = m.At.SubPath
	case m.At.SubPath != "":
		return ""
	}
	for _, item := range m.Items {
		if item.Path == name {
			return item.Key
		}
	}
	if len(m.Items) > 0 || strings.Contains(name, "/") {
		return ""
	}
	return name
}

// Keys returns the names under which the container expects its files: by its flags, or else by the files' own names.
func (m Mount) Keys() (keys config.CertificateKeys) {
	clues := slices.Clone(m.settings)
	for _, item := range m.Items {
		clues = append(clues, Setting{path.Base(item.Path), item.Path})
	}
	for _, s := range append(clues, Setting{path.Base(m.At.MountPath), m.At.MountPath}) {
		switch key := m.key(s.Value); {
		case Says(s.Name, "ca", "cacert", "cafile"):
			keys.CA = cmp.Or(keys.CA, key)
		case Says(s.Name, "key", "keyfile"):
			keys.Key = cmp.Or(keys.Key, key)
		case Says(s.Name, "cert", "certificate", "certfile", "crt"):
			keys.Cert = cmp.Or(keys.Cert, key)
		}
	}
	return keys
}

// Evidence is a sign that a mount holds a server's certificate. A greater one is surer.
type Evidence int

// The signs.
const (
	NoEvidence Evidence = iota
	byName
	byTLSFlag
	byWebhookFlag
	ByContent
)

// Serves weighs the signs that the container presents this Secret to the API server.
// A wrong guess would overwrite somebody's key, so a mount that says nothing gets nothing.
func (m Mount) Serves(workload, service string) (sure Evidence, why string) {
	for _, s := range m.settings {
		switch {
		case isFileName(s) || isForAnother(s.Name) || Says(s.Name, "ca", "cacert", "cafile"):
		case Says(s.Name, "webhook", "admission"):
			return byWebhookFlag, "has " + s.String()
		case Says(s.Name, "cert", "certs", "certificate", "certfile", "tls") && sure == NoEvidence:
			sure, why = byTLSFlag, "has "+s.String()
		}
	}
	names := m.Name + " " + m.At.Name
	stem := m.Name[:max(0, strings.LastIndex(m.Name, "-"))]
	switch {
	case m.At.MountPath == controllerRuntimeDir:
		return byWebhookFlag, "mounts it where controller-runtime looks"
	case sure != NoEvidence || m.Optional || isForAnother(names) || Says(names, "ca"):
		return sure, why
	case Says(names, "tls", "cert", "certs") && (Says(names, "webhook", "admission", "serving") || stem == service || stem == workload),
		slices.Contains([]string{"tls", "cert", "certs"}, m.At.Name):
		return byName, "mounts it at " + m.At.MountPath
	}
	return NoEvidence, ""
}
