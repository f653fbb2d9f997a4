package config

import (
	"cmp"
	"slices"

	"github.com/slipway-k8s/slipway/internal/ref"
)

// CanBeHeld reports whether a hold is for a workload, given its entry in Workloads and the Job's namespace.
// For an entry with a selector, pass the workload that it matched, or entry.Ref() to ask about any that it may match.
//
// The workload must use a database, or say held. It must be in the Job's namespace, since a pod sees no other's ConfigMaps.
// And it must not be in waitFor, since the migrations would then wait for it, and it for them.
func (c *Config) CanBeHeld(entry Workload, workload ref.Ref, home string) bool {
	resolve := func(r ref.Ref) ref.Ref { return r.In(cmp.Or(r.Namespace, home)) }
	usesDatabase := len(c.Databases) > 0 && (entry.Databases == nil || len(entry.Databases) > 0)
	isAtHome := home == "" || cmp.Or(workload.Namespace, home) == home
	isAwaited := slices.ContainsFunc(c.WaitFor, func(w Wait) bool { return resolve(w.Ref()) == resolve(workload) })
	return (usesDatabase || entry.Held) && isAtHome && !isAwaited
}
