package rollout

import (
	"cmp"
	"context"
	"slices"

	"github.com/slipway-k8s/slipway/bootstrap/internal/step"
	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/ref"
)

// Read returns the workloads that an entry of the config names or selects.
func Read(ctx context.Context, env step.Env, entry config.Workload) ([]Workload, error) {
	decode := func(obj *kube.Object) (Workload, error) {
		w := Workload{Ref: cmp.Or(entry.Kind, entry.Object.Resource).Named(entry.Namespace, obj.GetName())}
		if env.Config.Hold != nil {
			w.hold = env.Config.Hold.ConfigMap
		}
		w, err := w.updated(obj)
		w.Inputs = inputsOf(env.Config, entry, w).withReplaced(env.Replaced, w)
		return w, err
	}
	if entry.Selector != "" {
		return kube.ListAs(ctx, env.Kube, entry.Kind.Named(entry.Namespace, ""), kube.Selector{Labels: entry.Selector}, decode)
	}
	obj, err := env.Kube.Get(ctx, entry.Ref())
	if obj == nil {
		return nil, err
	}
	w, err := decode(obj)
	return []Workload{w}, err
}

// readAll returns every workload of the config once, and the entries that have none.
func readAll(ctx context.Context, env step.Env) (all []Workload, absent []config.Workload, err error) {
	claimed := newClaims(env.Config)
	for _, entry := range env.Config.Workloads {
		workloads, err := Read(ctx, env, entry)
		if err != nil {
			return nil, nil, err
		}
		if len(workloads) == 0 {
			absent = append(absent, entry)
		}
		for _, w := range claimed.of(entry, workloads) {
			all, claimed[w.Ref] = append(all, w), true
		}
	}
	return all, absent, nil
}

// claims gives each workload to the entry that names it, else to the first that selects it.
// Two entries with different inputs would restart it in turn for ever.
type claims map[ref.Ref]bool

func newClaims(cfg *config.Config) claims {
	c := claims{}
	for _, entry := range cfg.Workloads {
		c[entry.Ref()] = true
	}
	return c
}

// of returns those of the workloads that are the entry's.
func (c claims) of(entry config.Workload, workloads []Workload) []Workload {
	return slices.DeleteFunc(workloads, func(w Workload) bool { return entry.Selector != "" && c[w.Ref] })
}

// entryName names an entry of workloads in the report.
func entryName(entry config.Workload) string {
	if entry.Selector != "" {
		return entry.Kind.Named(entry.Namespace, "{"+entry.Selector+"}").String()
	}
	return entry.Ref().String()
}
