package guess

import (
	"cmp"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-k8s/slipway/internal/lazy"
	"github.com/slipway-k8s/slipway/internal/offline/kit"
)

// NamesStore reports whether it speaks of Secrets or ConfigMaps, or of what they hold.
func (p Program) NamesStore() bool { return p.Has(NamesStore) || p.Variables.Has(NamesStore) }

// apiClient matches the images of tools that do nothing but call the API server.
var apiClient = lazy.MustCompile(`kubectl|certgen|k8s|^helm`)

// CallsAPI reports whether the command or the image is that of a client of the API server.
func (p Program) CallsAPI() bool {
	return p.Script.Has(CallsAPI) || apiClient.MatchString(path.Base(p.Repository()))
}

// ChecksSchema reports whether a container waits for a migration, or fails without one, and runs none itself.
func (p Program) ChecksSchema() bool {
	about := p.Has(Migrates|Queries) || strings.Contains(p.Name+" "+strings.Join(Argv(p.Container), " "), "schema")
	return about && (p.Has(Checks) || p.Title&Waits != 0 || p.Has(Waits) && !p.Has(Loops))
}

// OnlyChecksSchema is surer than ChecksSchema that it migrates nothing.
func (p Program) OnlyChecksSchema() bool {
	return p.Script.Has(ChangesNothing) || p.Title&Waits != 0 && p.ChecksSchema()
}

// migrationsImage matches the end of an image that holds another image's migrations.
var migrationsImage = lazy.MustCompile(`[-/_](db-?)?migrat\w+$`)

// Application returns the image whose migrations this one holds, going by its name.
func (p Program) Application() string { return migrationsImage.ReplaceAllString(p.Repository(), "") }

// Upgrades reports whether the command says that it upgrades something outside Kubernetes.
func (p Program) Upgrades() bool {
	return upgrades.MatchString(strings.Join(Argv(p.Container), " ")) && len(p.Script.Requests) == 0
}

// DatabaseSecrets names the Secrets, or their keys, that appear to hold a database's address.
func (p Program) DatabaseSecrets() (keys []string) {
	for _, v := range p.Env {
		name := strings.ToLower(strings.ReplaceAll(v.Name, "_", "-"))
		if secret := kit.Value(v.ValueFrom).SecretKeyRef; secret != nil &&
			(databaseName.MatchString(name) || p.Has(Migrates) && strings.HasSuffix(name, "url")) {
			keys = append(keys, "secret "+secret.Name+" "+secret.Key)
		}
	}
	for _, from := range p.EnvFrom {
		if source := from.SecretRef; source != nil && databaseName.MatchString(source.Name) {
			keys = append(keys, "secret "+source.Name)
		}
	}
	return keys
}

var upgrades = lazy.MustCompile(`\b(upgrade|update|up)\b`)

// IsDatabase reports whether the container runs a database, and no proxy or exporter for one.
func (p Program) IsDatabase() bool {
	return !p.First && !p.Has(Serves) && IsDatabaseName(path.Base(p.Repository()))
}

// Program is a container, and what it appears to do.
type Program struct {
	*corev1.Container
	// First says that it must end before the pod's other containers start.
	First bool
	// Script is read from its arguments and scripts, and env from its own variables.
	Script, Variables Facts
	// Title holds the traits of its name and image.
	Title Trait
}

// Has reports whether its script, name or image has any of the traits.
func (p Program) Has(traits Trait) bool { return p.Script.Has(traits) || p.Title&traits != 0 }

// Waits also goes by its variables.
func (p Program) Waits() bool { return p.Has(Waits) || p.Variables.Has(Waits) }

// Repository is the container's image without its tag or digest.
func (p Program) Repository() string {
	name, _, _ := strings.Cut(p.Image, "@")
	if colon := strings.LastIndex(name, ":"); colon > strings.LastIndex(name, "/") {
		return name[:colon]
	}
	return name
}

// Argv returns a container's command and arguments.
func Argv(c *corev1.Container) []string { return slices.Concat(c.Command, c.Args) }

// EndlessSidecar returns a sidecar that neither ends by itself nor can see a file that says the work is done.
func EndlessSidecar(main []Program) (Program, bool) {
	// A server's own Job runs that server's image.
	if kit.Every(main, func(p Program) bool { return p.IsSidecar() && p.Repository() == main[0].Repository() }) {
		return Program{}, false
	}
	signalled := map[string]bool{}
	for _, p := range kit.Filter(main, func(p Program) bool { return p.Script.Has(Touches) }) {
		for _, mount := range p.VolumeMounts {
			signalled[mount.Name] = true
		}
	}
	// The work usually comes first.
	for _, p := range slices.Backward(main) {
		if p.IsSidecar() {
			ends := p.Script.Has(Ends|PollsFile) ||
				slices.ContainsFunc(p.VolumeMounts, func(m corev1.VolumeMount) bool { return signalled[m.Name] })
			return p, !ends
		}
	}
	return Program{}, false
}

var (
	// serverImage matches images that serve unless they are given a command.
	serverImage = lazy.MustCompile(`(^|/)(nginx|httpd|caddy|redis|valkey|memcached|postgres|postgresql|mysql|mariadb|mongo|vector)$`)
	// databaseProxy matches the few that have no other use in an init container.
	databaseProxy = lazy.MustCompile(`(sql|auth|gce).?proxy$`)
)

// IsSidecar goes by the container's name, image, command, ports or probes, unless its command does other work.
func (p Program) IsSidecar() bool {
	line := Argv(p.Container)
	usual := len(line) == 0 || strings.HasPrefix(line[0], "-") || strings.HasPrefix(line[0], "serve")
	serves := p.Has(Serves) || p.ReadinessProbe != nil || usual && (len(p.Ports) > 0 || serverImage.MatchString(p.Repository()))
	return serves && !p.Script.Has(Migrates) && len(p.Script.Requests) == 0
}

// IsProxyRunFirst reports whether it is a database proxy in an ordinary init container.
func (p Program) IsProxyRunFirst() bool {
	return p.First && databaseProxy.MatchString(p.Repository()) && (len(p.Command) == 0 || databaseProxy.MatchString(p.Command[0]))
}

// InjectedSidecar returns the mesh that a pod or its namespace asks for, and how a Job can end in spite of it.
func InjectedSidecar(pod, namespace metav1.ObjectMeta) (mesh, fix string) {
	of := func(key string) string { return cmp.Or(pod.Labels[key], pod.Annotations[key]) }
	istio := cmp.Or(of("sidecar.istio.io/inject"), namespace.Labels["istio-injection"])
	linkerd := cmp.Or(of("linkerd.io/inject"), namespace.Annotations["linkerd.io/inject"])
	switch {
	case (istio == "true" || istio == "enabled") && of("sidecar.istio.io/nativeSidecar") != "true":
		return "Istio", `Annotate the pod with sidecar.istio.io/nativeSidecar: "true".`
	case linkerd == "enabled" && of("config.alpha.linkerd.io/proxy-enable-native-sidecar") != "true" &&
		of("config.beta.linkerd.io/proxy-enable-native-sidecar") != "true":
		return "Linkerd", `Have Linkerd inject a native sidecar, or annotate the pod with linkerd.io/inject: disabled.`
	case of("vault.hashicorp.com/agent-inject") == "true" && of("vault.hashicorp.com/agent-pre-populate-only") != "true":
		return "Vault", `Annotate the pod with vault.hashicorp.com/agent-pre-populate-only: "true".`
	case of("dapr.io/enabled") == "true":
		return "Dapr", "Have the Job call the sidecar's shutdown endpoint when it is done."
	case of("consul.hashicorp.com/connect-inject") == "true":
		return "Consul", "Have the Job call the sidecar's shutdown endpoint when it is done."
	}
	return "", ""
}
