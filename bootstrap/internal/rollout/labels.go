package rollout

import (
	"encoding/json"
	"maps"
	"strings"

	"github.com/slipway-k8s/slipway/bootstrap/internal/secrets"
	"github.com/slipway-k8s/slipway/bootstrap/internal/step"
)

const (
	// The digests are pod-template labels because installers wipe foreign annotations there.
	secretsLabel = "slipway/secrets"
	schemaLabel  = "slipway/schema"
	// inputsAnnotation holds a record. It is on the workload itself, where a change restarts nothing.
	inputsAnnotation = "slipway/inputs"
)

// stamp is a label's value with the digest of each input that stands behind it.
type stamp struct {
	Label  string            `json:"label"`
	Inputs map[string]string `json:"inputs"`
}

// record holds a stamp for each label. Its format is a promise to users.
//
// A label alone cannot tell a changed input from a restart by another config, which has other
// inputs. The record can. A stamp counts only while its Label is the pod template's.
type record map[string]stamp

func (w Workload) record() record {
	r := record{}
	_ = json.Unmarshal([]byte(w.Annotations[inputsAnnotation]), &r) // without it, the labels decide
	maps.DeleteFunc(r, func(label string, s stamp) bool { return s.Label != w.Template.Labels[label] })
	return r
}

// staleness says how the pods stand to one kind of input.
type staleness int

const (
	current staleness = iota
	// unlabelled pods may have started with anything.
	unlabelled
	changed
)

// compare judges one label. One that is no longer wanted is left alone, since removing it would restart the pods.
func (w Workload) compare(label string, want record) staleness {
	have := w.Template.Labels[label]
	wanted, isWanted := want[label]
	recorded, isRecorded := w.record()[label]
	switch {
	case contradicts(recorded.Inputs, wanted.Inputs):
		return changed
	case !isWanted || have == wanted.Label || isRecorded && includes(recorded.Inputs, wanted.Inputs):
		return current
	case have == "" && !isRecorded:
		return unlabelled
	}
	return changed
}

func contradicts(recorded, wanted map[string]string) bool {
	for name, digest := range wanted {
		if recorded[name] != "" && recorded[name] != digest {
			return true
		}
	}
	return false
}

func includes(all, some map[string]string) bool {
	for name, digest := range some {
		if all[name] != digest {
			return false
		}
	}
	return true
}

// restartBecause says why the pods must be replaced, or nothing. The word names the Secret inputs.
func (w Workload) restartBecause(want record, secretsWord string) string {
	words := map[staleness][]string{}
	for _, input := range [][2]string{{secretsLabel, secretsWord}, {schemaLabel, "schema"}} {
		state := w.compare(input[0], want)
		words[state] = append(words[state], input[1])
	}
	switch {
	case len(words[changed]) > 0:
		return strings.Join(append(words[changed], words[unlabelled]...), " and ") + " changed"
	case len(words[unlabelled]) > 0:
		return "its pods may predate the " + strings.Join(words[unlabelled], " and ")
	}
	return ""
}

// restartPatch sets the wanted labels, and records their inputs beside those of other configs.
// Without restart it only records them.
func (w Workload) restartPatch(want record, restart bool) map[string]any {
	// Inputs that were renamed cannot be told from a neighbour's, so only their number ends them.
	const mostInputs = 100
	next, labels := w.record(), map[string]string{}
	for label, wanted := range want {
		switch have := w.Template.Labels[label]; {
		case !restart || w.compare(label, want) == current && have != "":
			wanted.Label = have
		case wanted.Label == have && have != "":
			// A restored database, or a neighbour's of the same name and version, has this very label.
			wanted.Label = secrets.Digest(wanted.Inputs)
		}
		inputs := map[string]string{}
		if len(next[label].Inputs) < mostInputs {
			maps.Copy(inputs, next[label].Inputs)
		}
		maps.Copy(inputs, wanted.Inputs)
		next[label], labels[label] = stamp{wanted.Label, inputs}, wanted.Label
	}
	patch := map[string]any{"metadata": w.withRecord(next)}
	if restart {
		patch["spec"] = map[string]any{"template": map[string]any{"metadata": step.Metadata{Labels: labels}}}
	}
	return patch
}

// isCurrent reports whether the pod has the key and the labels of the workload's template.
func (w Workload) isCurrent(p Pod) bool {
	labels := w.Template.Labels
	return p.key == w.key && p.secrets == labels[secretsLabel] && p.schema == labels[schemaLabel]
}
