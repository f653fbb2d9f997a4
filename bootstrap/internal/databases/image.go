package databases

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/bootstrap/internal/rollout"
	"github.com/slipway-k8s/slipway/internal/config"
)

// commandImages returns the names of the image that the commands run in, if finish needs them.
func (m *commands) commandImages(ctx context.Context) ([]string, error) {
	if c := m.db.Commands; c.From != nil || !config.MayFinish(c, m.env.Policy.Mode()) || len(m.env.Config.Workloads) == 0 {
		return m.images, nil
	}
	own, err := m.ownImage(ctx)
	return own.Names, err
}

// imageThatRan is what the workloads' pods are compared with, since a tag can move.
func (m *commands) imageThatRan(ctx context.Context) (rollout.Image, error) {
	mayListPods := slices.ContainsFunc(m.env.Config.Workloads, func(w config.Workload) bool { return w.Namespace == "" })
	if m.db.Commands.From != nil || !mayListPods || !m.env.Policy.Releases() {
		return rollout.Image{Names: m.images, ID: m.imageID}, nil
	}
	return m.ownImage(ctx)
}

// ownImage is the one that a child process runs in. It is empty outside a pod.
func (m *commands) ownImage(ctx context.Context) (rollout.Image, error) {
	pod, err := rollout.FindPod(ctx, m.env, rollout.OwnPod())
	if pod == nil {
		return rollout.Image{}, err
	}
	i := slices.IndexFunc(pod.Spec.Containers, func(c corev1.Container) bool { return c.Name == "slipway" })
	name := pod.Spec.Containers[max(i, 0)].Image
	return rollout.Image{Names: []string{name}, ID: rollout.ImageIDs(pod)[name]}, nil
}
