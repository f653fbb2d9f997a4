package bootstrap

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/ref"
)

// The digests are pod-template labels because installers wipe foreign annotations there.
const (
	secretsLabel = "slipway/secrets"
	schemaLabel  = "slipway/schema"
)

// unknownSchema stands for the digest of a database that a plan could not reach.
const unknownSchema = "?"

// inputs are the things whose change restarts a workload.
type inputs struct {
	secrets   []ref.Ref
	databases []string
}

func inputsOf(cfg *config.Config, entry config.Workload, w workload) inputs {
	var in inputs
	names := entry.Secrets
	if names == nil {
		names = w.Spec.Template.Spec.secretNames()
	}
	for _, name := range names {
		if at := ref.Secret.Named(w.ref.Namespace, name); entry.Secrets != nil || certificateAt(cfg, at) != nil {
			in.secrets = append(in.secrets, at)
		}
	}
	// What Slipway waits for before it migrates cannot itself depend on the schema.
	if in.databases = entry.Databases; in.databases == nil && !isAwaited(cfg, w.ref) {
		for _, db := range cfg.Databases {
			in.databases = append(in.databases, db.Name)
		}
	}
	return in
}

func isAwaited(cfg *config.Config, at ref.Ref) bool {
	return slices.ContainsFunc(cfg.WaitFor, func(w config.Wait) bool { return w.Ref() == at })
}

// settledEarly reports whether the inputs are final before objects, waitFor and the databases.
func (in inputs) settledEarly(cfg *config.Config) bool {
	return len(in.databases) == 0 && !slices.ContainsFunc(in.secrets, func(at ref.Ref) bool {
		return certificateAt(cfg, at) == nil && isAwaited(cfg, at)
	})
}

// wantedLabels gives a label for each kind of input that the workload has. A label
// that is no longer wanted is left alone, since removing it would restart the pods.
func wantedLabels(secrets, schemas map[string]string) map[string]string {
	labels := map[string]string{}
	if len(secrets) > 0 {
		labels[secretsLabel] = digest(secrets)
	}
	if len(schemas) > 0 && !slices.Contains(slices.Collect(maps.Values(schemas)), unknownSchema) {
		labels[schemaLabel] = digest(schemas)
	}
	return labels
}

// restartBecause says why the pods must be replaced, or nothing. The word names the Secret inputs.
func restartBecause(have, want map[string]string, secretsWord string) string {
	var changed, unlabelled []string
	for _, input := range []struct{ label, word string }{{secretsLabel, secretsWord}, {schemaLabel, "schema"}} {
		switch value, wanted := want[input.label]; {
		case !wanted || have[input.label] == value:
		case have[input.label] == "":
			unlabelled = append(unlabelled, input.word)
		default:
			changed = append(changed, input.word)
		}
	}
	switch {
	case len(changed) > 0:
		return strings.Join(append(changed, unlabelled...), " and ") + " changed"
	case len(unlabelled) > 0:
		return "its pods may predate the " + strings.Join(unlabelled, " and ")
	}
	return ""
}

// digest is stored in users' pod templates. Any change to it restarts their workloads.
func digest[V string | []byte](values map[string]V) string {
	hash := sha256.New()
	for _, key := range slices.Sorted(maps.Keys(values)) {
		_, _ = fmt.Fprintf(hash, "%d:%s%d:%s", len(key), key, len(values[key]), values[key])
	}
	return hex.EncodeToString(hash.Sum(nil)[:16])
}
