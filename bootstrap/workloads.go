package bootstrap

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/ref"
	"github.com/slipway-k8s/slipway/internal/report"
)

const stepWorkloads = "workloads"

// restarted is a workload with the labels that its pods should have.
type restarted struct {
	workload
	// labels is nil if an input was missing, so that nothing is known about its pods.
	labels map[string]string
}

// restartIndependent restarts what does not wait for a database: the database
// itself may need its new certificate. It waits for nothing.
func (r *run) restartIndependent(ctx context.Context) error { return r.restart(ctx, true) }

func (r *run) restartAll(ctx context.Context) error { return r.restart(ctx, false) }

func (r *run) restart(ctx context.Context, early bool) error {
	// A workload belongs to the entry that names it, else to the first that selects it.
	// Two entries with different inputs would restart it in turn for ever.
	claimed := map[ref.Ref]bool{}
	for _, entry := range r.cfg.Workloads {
		claimed[entry.Ref()] = true
	}
	r.workloads = nil
	for _, entry := range r.cfg.Workloads {
		if entry.Selector == "" && !early && !entry.Optional && !r.plan {
			if _, err := r.kube.Await(ctx, r.report, entry.Ref(), present(entry.Ref())); err != nil {
				return err
			}
		}
		var found []restarted
		err := r.converge(ctx, func(ctx context.Context) (changes []change, err error) {
			found, changes, err = r.observeEntry(ctx, entry, claimed, early)
			return changes, err
		})
		if err != nil {
			return err
		}
		for _, w := range found {
			claimed[w.ref] = true
		}
		r.workloads = append(r.workloads, found...)
	}
	return nil
}

func present(at ref.Ref) func(*kube.Object) error {
	return func(obj *kube.Object) error {
		if obj == nil {
			return absent(at)
		}
		return nil
	}
}

func describeEntry(entry config.Workload) string {
	if entry.Selector != "" {
		return entry.Kind.Named(entry.Namespace, "{"+entry.Selector+"}").String()
	}
	return entry.Ref().String()
}

func (r *run) observeEntry(ctx context.Context, entry config.Workload, claimed map[ref.Ref]bool, early bool) ([]restarted, []change, error) {
	workloads, err := r.readWorkloads(ctx, entry)
	waits := !early && !entry.Optional && !r.plan
	switch {
	case err != nil || len(workloads) == 0 && early:
		return nil, nil, err
	case len(workloads) == 0 && waits:
		return nil, nil, problem.Pending(describeEntry(entry), "no workload matches").
			Fix("check the selector against the workloads' own labels; if none may match, set optional: true")
	case len(workloads) == 0:
		return nil, []change{skippedAbsent(stepWorkloads, describeEntry(entry), entry.Optional)}, nil
	}

	var found []restarted
	var changes []change
	// Secrets are read after the workload, and the patch carries the workload's
	// version. So a slow run cannot put back the digest of an older Secret.
	digests := map[ref.Ref]string{}
	for _, w := range workloads {
		in := inputsOf(r.cfg, entry, w)
		if entry.Selector != "" && claimed[w.ref] {
			continue
		}
		if early && !in.settledEarly(r.cfg) {
			found = append(found, restarted{workload: w}) // so that no later selector claims it
			continue
		}
		labels, missing, err := r.labelsFor(ctx, in, digests)
		switch {
		case err != nil:
			return nil, nil, err
		case labels != nil:
			changes = append(changes, r.restartChange(w, in, labels))
		case waits:
			return nil, nil, problem.Pending(missing.String(), "it does not exist, and %s names it in secrets", w.ref).
				Fix("check its name, and that it is applied no later than this Job")
		case !early:
			changes = append(changes, outcome(stepWorkloads, w.ref.String(), report.Skipped, missing.String()+" does not exist"))
		}
		found = append(found, restarted{w, labels})
	}
	return found, changes, nil
}

func (r *run) readWorkloads(ctx context.Context, entry config.Workload) ([]workload, error) {
	if entry.Selector == "" {
		obj, err := r.kube.Get(ctx, entry.Ref())
		if obj == nil {
			return nil, err
		}
		w, err := decodeWorkload(entry.Ref(), obj)
		return []workload{w}, err
	}
	objects, err := r.kube.List(ctx, entry.Kind, entry.Namespace, kube.Selector{Labels: entry.Selector})
	workloads := make([]workload, len(objects))
	for i := 0; i < len(objects) && err == nil; i++ {
		workloads[i], err = decodeWorkload(entry.Kind.Named(entry.Namespace, objects[i].GetName()), &objects[i])
	}
	return workloads, err
}

// labelsFor digests the inputs, or returns the Secret that is missing. It keeps the Secrets' digests in known.
func (r *run) labelsFor(ctx context.Context, in inputs, known map[ref.Ref]string) (labels map[string]string, missing ref.Ref, err error) {
	secrets, schemas := map[string]string{}, map[string]string{}
	for _, at := range in.secrets {
		if known[at] == "" {
			if known[at], err = r.secretDigest(ctx, at); known[at] == "" {
				return nil, at, err
			}
		}
		secrets[at.Name] = known[at]
	}
	for _, name := range in.databases {
		schemas[name] = r.schemas[name]
	}
	return wantedLabels(secrets, schemas), ref.Ref{}, nil
}

// secretDigest is empty for an absent Secret.
func (r *run) secretDigest(ctx context.Context, at ref.Ref) (string, error) {
	if planned := r.planned[at]; planned != "" {
		return planned, nil
	}
	s, err := r.readSecret(ctx, at)
	if err != nil || !s.exists() {
		return "", err
	}
	if c := certificateAt(r.cfg, at); c != nil {
		return leafState(s, c.SecretKeys).Digest(), nil
	}
	return digest(s.Data), nil
}

func (r *run) restartChange(w workload, in inputs, labels map[string]string) change {
	word := "certificates"
	if slices.ContainsFunc(in.secrets, func(at ref.Ref) bool { return certificateAt(r.cfg, at) == nil }) {
		word = "Secrets"
	}
	reason := restartBecause(w.Spec.Template.Metadata.Labels, labels, word)
	if reason == "" {
		return outcome(stepWorkloads, w.ref.String(), report.Unchanged, "")
	}
	c := outcome(stepWorkloads, w.ref.String(), report.Restarted, reason)
	c.batch = 1
	return c.by(func(ctx context.Context) error {
		_, err := r.kube.Patch(ctx, w.ref, types.MergePatchType, map[string]any{
			"metadata": metadata{ResourceVersion: w.Metadata.ResourceVersion},
			"spec":     map[string]any{"template": map[string]any{"metadata": metadata{Labels: labels}}},
		})
		return err
	})
}
