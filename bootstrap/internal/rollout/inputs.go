package rollout

import (
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/slipway-k8s/slipway/bootstrap/internal/secrets"
	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/ref"
)

// Inputs are the things whose change restarts a workload.
type Inputs struct {
	Secrets   []ref.Ref
	Databases []string
	// Held is whether its entry asks for the hold. That restarts nothing.
	Held bool
}

// wantsHold reports whether its new pods are meant to wait for the databases or the tasks.
func (in Inputs) wantsHold() bool { return len(in.Databases) > 0 || in.Held }

// Schema is the state of one database, as far as workloads go.
type Schema struct {
	// ID tells it from another config's database of the same name.
	ID     string
	Digest string
	// Unknown is for a database that a plan could not read.
	Unknown bool
	// Upgraded says that this run changed a schema that pods may have been using.
	Upgraded bool
	// MaybeUpgraded says that a command ran which has no status to tell.
	MaybeUpgraded bool
	// Left are the versions of the contracting files that wait for the rollout.
	Left []int64
	// Versions is set if it is migrated by SQL files.
	Versions *Versions
	// Image is set if a command ran that has no status to tell whether it migrated.
	Image Image
	// Reread returns the digest as it is now, since a later release may have migrated. It may be nil.
	Reread func(context.Context) (string, error)
}

// Versions holds the newest one that a database has, and the newest that the release has a file for.
type Versions struct{ Applied, Newest int64 }

// Known is what earlier steps found out about the inputs.
type Known struct {
	Unwritten secrets.Unwritten
	Schemas   map[string]Schema
	// ClosedKey is the run's own key, until it is open.
	ClosedKey string
}

func inputsOf(cfg *config.Config, entry config.Workload, w Workload) Inputs {
	in := Inputs{Held: entry.Held}
	names := entry.Secrets
	if names == nil {
		names = slices.Sorted(maps.Keys(secretsOf(w.Template.Spec)))
	}
	for _, name := range names {
		if at := ref.Secret.Named(w.Ref.Namespace, name); entry.Secrets != nil || secrets.CertificateAt(cfg, at) != nil {
			in.Secrets = append(in.Secrets, at)
		}
	}
	in.Databases = databasesOf(cfg, entry, w.Ref)
	return in
}

// withReplaced adds the generated Secrets that the pods use, and that were given a value after a pod had read them.
func (in Inputs) withReplaced(replaced map[ref.Ref]bool, w Workload) Inputs {
	for _, name := range slices.Sorted(maps.Keys(secretsOf(w.Template.Spec))) {
		if at := ref.Secret.Named(w.Ref.Namespace, name); replaced[at] && !slices.Contains(in.Secrets, at) {
			in.Secrets = append(in.Secrets, at)
		}
	}
	return in
}

func databasesOf(cfg *config.Config, entry config.Workload, at ref.Ref) []string {
	// What Slipway waits for before it migrates cannot itself depend on the schema.
	if entry.Databases != nil || isAwaited(cfg, at) {
		return entry.Databases
	}
	var names []string
	for _, db := range cfg.Databases {
		names = append(names, db.Name)
	}
	return names
}

// secretsOf finds the Secrets that a pod mounts or takes variables from. It maps those without which its volumes cannot be mounted to true.
func secretsOf(spec corev1.PodSpec) map[string]bool {
	required := map[string]bool{}
	use := func(name string, optional *bool) { required[name] = required[name] || !ptr.Deref(optional, false) }
	for _, volume := range spec.Volumes {
		if volume.Secret != nil {
			use(volume.Secret.SecretName, volume.Secret.Optional)
		}
		for _, source := range ptr.Deref(volume.Projected, corev1.ProjectedVolumeSource{}).Sources {
			if source.Secret != nil {
				use(source.Secret.Name, source.Secret.Optional)
			}
		}
	}
	for _, c := range slices.Concat(spec.InitContainers, spec.Containers) {
		for _, variable := range c.Env {
			if variable.ValueFrom != nil && variable.ValueFrom.SecretKeyRef != nil {
				use(variable.ValueFrom.SecretKeyRef.Name, new(true))
			}
		}
		for _, source := range c.EnvFrom {
			if source.SecretRef != nil {
				use(source.SecretRef.Name, new(true))
			}
		}
	}
	return required
}

func isAwaited(cfg *config.Config, at ref.Ref) bool {
	return slices.ContainsFunc(cfg.WaitFor, func(w config.Wait) bool { return w.Ref() == at })
}

// settledEarly reports whether the inputs are final before objects, waitFor and the databases.
func (in Inputs) settledEarly(cfg *config.Config) bool {
	return !in.wantsHold() && !slices.ContainsFunc(in.Secrets, func(at ref.Ref) bool {
		return secrets.CertificateAt(cfg, at) == nil && isAwaited(cfg, at)
	})
}
