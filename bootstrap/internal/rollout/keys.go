package rollout

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// mostKeys bounds the hold's ConfigMap. Helm and Deployments keep ten revisions unless told
// otherwise, and a rollback to a key that has been dropped only waits for its Job to open it again.
const mostKeys = 50

// keyRecord is the value of an open key. Its format is a promise to users.
type keyRecord struct {
	// Order rises with each key that is opened.
	Order int64 `json:"order"`
	// Finish lists, by database, the contracting files that the release had and that were left to run.
	Finish map[string][]int64 `json:"finish,omitempty"`
}

// readKey gives the zero record for a key that a person opened.
func readKey(value string) (record keyRecord) {
	_ = json.Unmarshal([]byte(value), &record)
	return record
}

// withKey returns the keys with one more, less the oldest beyond mostKeys.
func withKey(keys map[string]string, key string, schemas map[string]Schema) map[string]string {
	order := func(key string) int64 { return readKey(keys[key]).Order }
	newestFirst := slices.SortedFunc(maps.Keys(keys), func(a, b string) int { return cmp.Or(cmp.Compare(order(b), order(a)), cmp.Compare(a, b)) })
	record := keyRecord{Order: 1, Finish: map[string][]int64{}}
	kept := map[string]string{}
	for _, old := range newestFirst[:min(len(newestFirst), mostKeys-1)] {
		kept[old], record.Order = keys[old], max(record.Order, order(old)+1)
	}
	for name, schema := range schemas {
		if len(schema.Left) > 0 {
			record.Finish[name] = schema.Left
		}
	}
	value, _ := json.Marshal(record) // plain data
	kept[key] = string(value)
	return kept
}

// holdOf finds the init container that cannot start without a key of the hold's ConfigMap.
func holdOf(spec corev1.PodSpec, configMap string) (container, key string) {
	for _, c := range spec.InitContainers {
		for _, variable := range c.Env {
			from := ptr.Deref(variable.ValueFrom, corev1.EnvVarSource{}).ConfigMapKeyRef
			if from != nil && from.Name == configMap && !ptr.Deref(from.Optional, false) {
				return c.Name, from.Key
			}
		}
	}
	return "", ""
}
