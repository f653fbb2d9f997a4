package bootstrap

import (
	"context"
	"os"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/ref"
	"github.com/slipway-k8s/slipway/internal/report"
	"github.com/slipway-k8s/slipway/internal/retry"
	"github.com/slipway-k8s/slipway/migrate"
)

const stepFinish = "finish"

// finish runs the finish commands that are due, once no old pod is left.
func (r *run) finish(ctx context.Context) error {
	for _, m := range r.unfinished {
		if r.noWait != "" {
			r.tell(outcome(stepFinish, m.object, report.Skipped, "finish is left to a later run ("+r.noWait+")"))
			continue
		}
		// Old pods can take minutes to go, so the first wait for them is outside the lock.
		if err := m.awaitOwnRelease(ctx); err != nil {
			return err
		}
		if err := r.withDatabase(ctx, m.db, m.complete); err != nil {
			return err
		}
	}
	return nil
}

// complete looks at the pods again just before finish: the lock and status take time, in which a rollback may begin.
func (m *selfMigration) complete(ctx context.Context) error {
	if m.db.Commands.Status == nil {
		if err := m.awaitOwnRelease(ctx); err != nil {
			return err
		}
		return m.runBlind(ctx, stepFinish, config.NeedsFinish)
	}
	_, ran, err := m.obeyStatus(ctx, migrate.NextAfterRollout, func(config.Need) error { return m.awaitOwnRelease(ctx) })
	if err == nil {
		m.tellRan(stepFinish, ran)
	}
	return err
}

// awaitOwnRelease waits until every pod runs the image that the commands run in.
func (m *selfMigration) awaitOwnRelease(ctx context.Context) error {
	images, err := m.commandImages(ctx)
	if err != nil {
		return err
	}
	return m.awaitRelease(ctx, finishGate{object: m.object, images: images})
}

// awaitEarlierRelease waits until it is safe to finish an upgrade that an earlier release made.
func (m *selfMigration) awaitEarlierRelease(ctx context.Context) error {
	images, err := m.commandImages(ctx)
	if err != nil {
		return err
	}
	record, err := m.readRecord(ctx)
	if err != nil {
		return err
	}
	return m.awaitRelease(ctx, finishGate{object: m.object, images: images, first: true, earlier: strings.Fields(record.Data.Images)})
}

// commandImages returns the names of the image that the commands run in, if
// finish needs them. A child process runs in that of Slipway's own pod.
func (m *selfMigration) commandImages(ctx context.Context) ([]string, error) {
	if c := m.db.Commands; c.From != nil || !m.finishMayRun() || len(m.cfg.Workloads) == 0 {
		return m.images, nil
	}
	name, _ := os.Hostname() // with no name, no pod is found
	var images []string
	err := retry.Until(ctx, m.report, func() error {
		objects, err := m.kube.List(ctx, ref.Pod, "", kube.Selector{Fields: "metadata.name=" + name})
		if len(objects) == 0 {
			return err
		}
		own, err := kube.Decode[pod](&objects[0])
		if err == nil {
			i := slices.IndexFunc(own.Spec.Containers, func(c container) bool { return c.Name == "slipway" })
			images = []string{own.Spec.Containers[max(i, 0)].Image}
		}
		return err
	})
	return images, err
}

// finishMayRun is also the chart's condition for the right to list pods.
func (m *selfMigration) finishMayRun() bool {
	c := m.db.Commands
	return c.Finish != nil && (!m.beforeWorkloads ||
		c.Status != nil && slices.ContainsFunc(c.Status.States, func(s config.State) bool { return s.Needs == config.NeedsFinishFirst }))
}

// awaitRelease waits until the gate is open for every workload that runs the application.
func (m *selfMigration) awaitRelease(ctx context.Context, gate finishGate) error {
	var workloads []workload
	err := retry.Until(ctx, m.report, func() (err error) {
		workloads, err = m.applicationWorkloads(ctx, gate)
		return err
	})
	switch {
	case err != nil:
		return err
	case len(workloads) > 0:
		return forEach(ctx, workloads, func(ctx context.Context, w workload) error { return m.awaitGate(ctx, gate, w) })
	case len(m.cfg.Workloads) > 0:
		return problem.Refused(m.object, "finish is due, but no workload runs this Job's image, so old pods cannot be told from new").
			Fix("use from, or set app.image to the workloads' image; or run finish yourself once the old pods are gone")
	}
	m.report.Warn(m.object, "finish waits for no old pod, since there are no workloads", "list the application in workloads")
	return nil
}

// applicationWorkloads returns the from workload, and those that use the database with an image of its repository.
func (m *selfMigration) applicationWorkloads(ctx context.Context, gate finishGate) ([]workload, error) {
	var found []workload
	if from := m.db.Commands.From; from != nil {
		source, err := m.readWorkloads(ctx, config.Workload{Target: from.Target})
		if err != nil {
			return nil, err
		}
		if found = source; len(found) == 0 {
			return nil, absent(from.Ref())
		}
	}
	for _, entry := range m.cfg.Workloads {
		workloads, err := m.readWorkloads(ctx, entry)
		if err != nil {
			return nil, err
		}
		for _, w := range workloads {
			// Prepare mode has taken the databases from every workload's inputs.
			uses := m.beforeWorkloads || slices.Contains(inputsOf(m.cfg, entry, w).databases, m.db.Name)
			if uses && gate.concerns(w) && !slices.ContainsFunc(found, func(other workload) bool { return other.ref == w.ref }) {
				found = append(found, w)
			}
		}
	}
	return found, nil
}

func (m *selfMigration) awaitGate(ctx context.Context, gate finishGate, w workload) error {
	if !gate.first {
		staleDeadline := progressDeadline(w)
		_, err := m.kube.Await(ctx, m.report, w.ref, func(obj *kube.Object) (err error) {
			if obj == nil {
				return absent(w.ref)
			}
			if w, err = decodeWorkload(w.ref, obj); err != nil {
				return err
			}
			if err := gate.judgeTemplate(w); err != nil {
				return err
			}
			return judgeRollout(w, obj, staleDeadline)
		})
		if err != nil {
			return err
		}
	}
	return retry.Watch(ctx, m.report, func(note func(error)) error {
		return kube.Follow(ctx, m.kube, ref.Pod.Named(w.ref.Namespace, ""), w.podSelector(), func(pods []pod) (bool, error) {
			verdict := gate.judgePods(w, pods)
			if verdict != nil {
				note(verdict)
			}
			return verdict == nil, nil
		})
	})
}
