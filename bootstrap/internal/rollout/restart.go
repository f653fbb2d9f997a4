package rollout

import (
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-k8s/slipway/bootstrap/internal/secrets"
	"github.com/slipway-k8s/slipway/bootstrap/internal/step"
	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/ref"
	"github.com/slipway-k8s/slipway/internal/report"
)

const stepWorkloads = "workloads"

// Restarted is a workload as Restart left it.
type Restarted struct {
	Workload
	// skipped says that an input was missing, so that nothing is known about its pods.
	skipped bool
}

// RestartEarly restarts what does not wait for a database: the database
// itself may need its new certificate. It waits for nothing.
func RestartEarly(ctx context.Context, env step.Env, unwritten secrets.Unwritten) error {
	_, err := restarter{env: env, known: Known{Unwritten: unwritten}, only: func(w Workload) bool { return w.settledEarly(env.Config) }}.restart(ctx)
	return err
}

// Restart restarts each workload whose pods may have started with other inputs. It does not await the rollouts.
func Restart(ctx context.Context, env step.Env, known Known) ([]Restarted, error) {
	return restarter{env: env, known: known}.restart(ctx)
}

type restarter struct {
	env   step.Env
	known Known
	// only, if set, makes this a first pass, which takes some workloads and waits for nothing.
	only func(Workload) bool
}

func (r restarter) awaits(entry config.Workload) bool {
	return r.only == nil && r.env.Policy.Awaits(entry.Target)
}

func (r restarter) restart(ctx context.Context) ([]Restarted, error) {
	var all []Restarted
	claimed := newClaims(r.env.Config)
	for _, entry := range r.env.Config.Workloads {
		if entry.Selector == "" && r.awaits(entry) {
			err := r.env.Await(ctx, entry.Ref(), func(obj *kube.Object) error {
				_, err := Decode(entry.Ref(), obj)
				return err
			})
			if err != nil {
				return nil, err
			}
		}
		var found []Restarted
		err := r.env.Converge(ctx, func(ctx context.Context) (changes []step.Change, err error) {
			found, changes, err = r.observe(ctx, entry, claimed)
			return changes, err
		})
		if err != nil {
			return nil, err
		}
		for _, w := range found {
			claimed[w.Ref] = true
		}
		all = append(all, found...)
	}
	return all, nil
}

func (r restarter) observe(ctx context.Context, entry config.Workload, claimed claims) (found []Restarted, changes []step.Change, err error) {
	workloads, err := Read(ctx, r.env, entry)
	switch {
	case err != nil || len(workloads) == 0 && r.only != nil:
		return nil, nil, err
	case len(workloads) == 0 && r.awaits(entry):
		return nil, nil, missing(entry)
	case len(workloads) == 0:
		return nil, []step.Change{step.SkippedAbsent(stepWorkloads, entryName(entry), r.env.Policy.Optional(entry.Target))}, nil
	}

	// Inputs are read after the workload, and the patch carries the workload's
	// version. So a slow run cannot put back the digest of an older one.
	inputs := newInputReader(r.env, r.known)
	for _, w := range claimed.of(entry, workloads) {
		if !r.env.Policy.Releases() {
			w.Databases = nil
		}
		if r.only != nil && !r.only(w) {
			found = append(found, Restarted{w, true}) // so that no later selector claims it
			continue
		}
		switch otherKey := w.checkKey(r.env.Policy.HoldKey); {
		case otherKey != nil && r.env.Policy.OpensHold():
			return nil, nil, otherKey
		case otherKey != nil && r.env.Policy.BeforeWorkloads():
			// A restart now would start each replica twice.
			changes = append(changes, step.Line(stepWorkloads, w.Ref.String(), report.Skipped, "this release is about to replace its pods (prepare mode)"))
			found = append(found, Restarted{w, true})
			continue
		}
		absent, err := inputs.readSecrets(ctx, w)
		switch {
		case err != nil:
			return nil, nil, err
		case absent == nil:
			r.warnIfNotHeld(w)
			needed, err := r.changes(ctx, w, inputs)
			if err != nil {
				return nil, nil, err
			}
			changes = append(changes, needed...)
		case r.awaits(entry):
			return nil, nil, problem.Pending(absent.String(), "it does not exist, and %s names it in secrets", w.Ref).
				Fix("check its name, and that it is applied no later than this Job")
		case r.only == nil:
			changes = append(changes, step.Line(stepWorkloads, w.Ref.String(), report.Skipped, absent.String()+" does not exist"))
		}
		found = append(found, Restarted{w, absent != nil})
	}
	return found, changes, nil
}

// missing is the cause of a wait for an entry that has no workload.
func missing(entry config.Workload) error {
	if entry.Selector == "" {
		return step.Absent(entry.Ref())
	}
	return problem.Pending(entryName(entry), "no workload matches").
		Fix("check the selector against the workloads' own labels; if none may match, set optional: true")
}

func (r restarter) warnIfNotHeld(w Workload) {
	for _, name := range w.Databases {
		if schema := r.known.Schemas[name]; (schema.Upgraded || schema.MaybeUpgraded) && w.key == "" && w.ready > 0 && !r.env.Config.HoldDeclined() {
			r.env.Report.Warn(w.Ref.String(), "it is not held, so new pods may start before database/"+name+" is migrated",
				"add a hold: they then wait for the schema, and a failed migration replaces no pod")
		}
	}
}

func (r restarter) changes(ctx context.Context, w Workload, inputs inputReader) ([]step.Change, error) {
	moved, err := r.movedImages(ctx, w)
	if err == nil && w.compare(schemaLabel, inputs.wanted(w)) != current {
		err = inputs.rereadSchemas(ctx, w)
	}
	if err != nil {
		return nil, err
	}
	want, word := inputs.wanted(w, moved...), "certificates"
	if slices.ContainsFunc(w.Secrets, func(at ref.Ref) bool { return secrets.CertificateAt(r.env.Config, at) == nil }) {
		word = "Secrets"
	}
	if w.restartBecause(want, word) == "" {
		return []step.Change{step.Line(stepWorkloads, w.Ref.String(), report.Unchanged, "")}, nil
	}
	spared, restarting := r.spare(ctx, w, want, inputs), maps.Clone(want)
	maps.DeleteFunc(restarting, func(label string, _ stamp) bool { return slices.Contains(spared.labels, label) })
	c := step.Line(stepWorkloads, w.Ref.String(), report.Restarted, w.restartBecause(want, word))
	if w.restartBecause(restarting, word) == "" {
		c.Action, c.Reason = report.Updated, "noted what its new pods start with"
	} else {
		spared = sparing{} // they are replaced anyway
	}
	if len(moved) > 0 && c.Action == report.Restarted {
		c.Reason = "the image that migrated is not the one that its pods run"
	}
	c.Batch = 2
	return append(spared.deletions(r.env), c.By(func(ctx context.Context) error {
		_, err := r.env.Kube.Patch(ctx, w.Ref, types.MergePatchType, w.restartPatch(want, c.Action == report.Restarted))
		return err
	})), nil
}
