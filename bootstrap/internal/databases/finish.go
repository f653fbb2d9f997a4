package databases

import (
	"context"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/bootstrap/internal/rollout"
	"github.com/slipway-k8s/slipway/bootstrap/internal/step"
	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/migrate"
)

// finish runs the finish command once no old pod is left.
func (m *commands) finish(ctx context.Context) error {
	// Old pods can take minutes to go, so the first wait for them is outside the lock.
	if err := m.awaitOwnRelease(ctx); err != nil {
		return err
	}
	return m.watched(ctx, config.NeedsFinish, m.complete)
}

// complete looks at the pods again just before finish: the lock and status take time, in which a rollback may begin.
func (m *commands) complete(ctx context.Context) error {
	before := func(config.Need) error {
		if err := m.awaitOwnRelease(ctx); err != nil {
			return err
		}
		return m.noteFinish(ctx, config.NeedsFinish)
	}
	if m.db.Commands.Status == nil {
		if err := before(config.NeedsFinish); err != nil {
			return err
		}
		return m.runWithoutStatus(ctx, stepFinish, config.NeedsFinish)
	}
	_, ran, err := m.obeyStatus(ctx, migrate.NextAfterRollout, before)
	if err == nil {
		m.reportRan(stepFinish, ran)
	}
	return err
}

// awaitOwnRelease waits until every pod runs the image that the commands run in.
func (m *commands) awaitOwnRelease(ctx context.Context) error {
	images, err := m.commandImages(ctx)
	if err != nil {
		return err
	}
	return m.awaitRelease(ctx, finishGate{object: m.object, images: images})
}

// beforeEarlierFinish waits until it is safe to finish an upgrade that an earlier release made.
func (m *commands) beforeEarlierFinish(ctx context.Context) error {
	images, err := m.commandImages(ctx)
	if err != nil {
		return err
	}
	record, err := m.readRecord(ctx)
	if err != nil {
		return err
	}
	gate := finishGate{object: m.object, images: images, first: true, earlier: strings.Fields(record.Data[imagesKey])}
	if err := m.awaitRelease(ctx, gate); err != nil {
		return err
	}
	return m.noteFinish(ctx, config.NeedsFinishFirst)
}

// awaitRelease waits until the gate is open for every workload that runs the application.
func (m *commands) awaitRelease(ctx context.Context, gate finishGate) error {
	var workloads []rollout.Workload
	err := m.env.Until(ctx, func() (err error) {
		workloads, err = m.applicationWorkloads(ctx, gate)
		return err
	})
	switch {
	case err != nil:
		return err
	case len(workloads) > 0:
		return step.ForEach(ctx, workloads, func(ctx context.Context, w rollout.Workload) error { return m.awaitGate(ctx, gate, w) })
	case len(m.env.Config.Workloads) > 0:
		return problem.Refused(m.object, "finish is due, but no workload runs this Job's image, so old pods cannot be told from new").
			Fix("use from, or set app.image to the workloads' image; or run finish yourself once the old pods are gone")
	}
	m.env.Report.Warn(m.object, "finish waits for no old pod, since there are no workloads", "list the application in workloads")
	return nil
}

// applicationWorkloads returns the from workload, and those that use the database with an image of its repository.
func (m *commands) applicationWorkloads(ctx context.Context, gate finishGate) ([]rollout.Workload, error) {
	var found []rollout.Workload
	if from := m.db.Commands.From; from != nil {
		source, err := rollout.Read(ctx, m.env, config.Workload{Target: from.Target})
		if err != nil {
			return nil, err
		}
		if found = source; len(found) == 0 {
			return nil, step.Absent(from.Ref())
		}
	}
	for _, entry := range m.env.Config.Workloads {
		workloads, err := rollout.Read(ctx, m.env, entry)
		if err != nil {
			return nil, err
		}
		for _, w := range workloads {
			if slices.Contains(w.Databases, m.db.Name) && gate.concerns(w) && !slices.ContainsFunc(found, func(other rollout.Workload) bool { return other.Ref == w.Ref }) {
				found = append(found, w)
			}
		}
	}
	return found, nil
}

func (m *commands) awaitGate(ctx context.Context, gate finishGate, w rollout.Workload) error {
	if !gate.first {
		err := w.AwaitRollout(ctx, m.env, gate.judgeTemplate)
		if err != nil {
			return err
		}
	}
	return w.AwaitPods(ctx, m.env, func(pods []rollout.Pod) error { return gate.judgePods(w, pods) })
}
