package rollout

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/slipway-k8s/slipway/bootstrap/internal/step"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/ref"
	"github.com/slipway-k8s/slipway/internal/report"
)

// wokenAnnotation makes the kubelet look at a pod again, as any change to it does.
const wokenAnnotation = "slipway/woken"

// Open lets the held pods start. It gives them their labels first, so that each replica starts once.
func (h Hold) Open(ctx context.Context, env step.Env, known Known) error {
	if env.Config.Hold == nil || !env.Policy.OpensHold() {
		return nil
	}
	if _, err := (restarter{env: env, known: known, only: func(w Workload) bool { return w.key != "" }}).restart(ctx); err != nil {
		return err
	}
	err := step.ForEach(ctx, h.held(), func(ctx context.Context, w Workload) error {
		if w.Ref.Resource == ref.StatefulSet {
			return h.deleteSuperseded(ctx, env, w)
		}
		return h.awaitSuperseded(ctx, env, w)
	})
	if err != nil {
		return err
	}
	if err := h.openKey(ctx, env, known, "opened the key "+h.key); err != nil {
		return err
	}
	if !h.closed() {
		h.warnOfUnchangedKey(env, known)
		return nil
	}
	if !env.Config.Hold.Wake {
		return nil
	}
	return step.ForEach(ctx, h.held(), func(ctx context.Context, w Workload) error { return h.wake(ctx, env, w) })
}

// Preview reports which workloads are held, and what would release them.
func (h Hold) Preview(ctx context.Context, env step.Env, known Known) error {
	if env.Config.Hold == nil || !env.Policy.Releases() {
		return nil
	}
	for _, w := range h.held() {
		// A person who runs a plan seldom has the key that the chart made.
		h.key = cmp.Or(h.key, w.key)
		action, reason := report.Unchanged, "it is held for the key "+w.key+", which is open"
		switch {
		case w.key != h.key:
			action, reason = report.Skipped, "it is held for the key "+w.key+", not for "+h.key+step.WouldWait
		case h.closed():
			action, reason = report.Skipped, "it is held until a sync has migrated "+strings.Join(w.Databases, ", ")+" and opened the key "+h.key
		}
		env.Note(stepHold, w.Ref.String(), action, reason)
	}
	if h.key == "" {
		env.Note(stepHold, h.configMap.Ref.String(), report.Skipped, "no workload is held")
		return nil
	}
	if !h.closed() {
		h.warnOfUnchangedKey(env, known)
	}
	return h.openKey(ctx, env, known, "opens the key "+h.key+" once the databases and tasks have succeeded")
}

func (h Hold) openKey(ctx context.Context, env step.Env, known Known, reason string) error {
	return env.Converge(ctx, func(ctx context.Context) ([]step.Change, error) {
		m, err := step.ReadConfigMap(ctx, env.Kube, h.configMap.Ref)
		if _, open := m.Data[h.key]; open || err != nil {
			return []step.Change{step.Line(stepHold, m.Ref.String(), report.Unchanged, "")}, err
		}
		opened := step.Line(stepHold, m.Ref.String(), m.WriteAction(), reason)
		return []step.Change{opened.By(func(ctx context.Context) error {
			return m.Write(ctx, env.Kube, withKey(m.Data, h.key, known.Schemas))
		})}, nil
	})
}

func (h Hold) warnOfUnchangedKey(env step.Env, known Known) {
	for _, w := range h.held() {
		if w.key == h.key && slices.ContainsFunc(w.Databases, func(name string) bool { return known.Schemas[name].Upgraded }) {
			env.Report.Warn(h.configMap.Ref.String(), "the schema changed, but the key "+h.key+" did not, so no pod was held",
				"give each release that migrates a new key; in the chart, set app.release")
		}
	}
}

// superseded reports whether the pod is held, has never started, and is not of the workload's present template.
func (w Workload) superseded(p Pod) bool {
	return p.key != "" && !p.started && p.Deleted == nil && !w.isCurrent(p)
}

// awaitSuperseded gives the controller time to remove the pods that the key would start with old labels.
// Any that it keeps start on the right schema, and are rolled.
func (h Hold) awaitSuperseded(ctx context.Context, env step.Env, w Workload) error {
	if !h.closed() {
		return nil
	}
	began := time.Now()
	return env.Until(ctx, func() error {
		w, pods, err := h.look(ctx, env, w)
		i := slices.IndexFunc(pods, func(p Pod) bool { return p.key == h.key && w.superseded(p) })
		if i >= 0 && w.removesUnreadyPods() {
			err = problem.Pending(w.Ref.String(), "its held pod %s has old labels, and is about to be replaced", pods[i].Name)
		}
		if problem.IsPending(err) && time.Since(began) > env.Policy.Graces.Superseded {
			return nil
		}
		return err
	})
}

// removesUnreadyPods reports whether the controller will remove the unready pods of an older template.
func (w Workload) removesUnreadyPods() bool {
	if w.rolledByHand() || w.maxUnavailable == nil {
		return !w.rolledByHand()
	}
	unavailable, _ := intstr.GetScaledValueFromIntOrPercent(w.maxUnavailable, int(w.replicas), false)
	return int(w.available) >= int(w.replicas)-unavailable
}

// deleteSuperseded frees a StatefulSet, whose controller never replaces a pod that is not ready.
func (h Hold) deleteSuperseded(ctx context.Context, env step.Env, w Workload) error {
	return env.Converge(ctx, func(ctx context.Context) (changes []step.Change, err error) {
		w, pods, err := h.look(ctx, env, w)
		for _, p := range pods {
			if at := ref.Pod.Named("", p.Name); w.superseded(p) && !w.belowPartition(p) {
				deleted := step.Line(stepHold, at.String(), report.Deleted, "it never started, and its StatefulSet has moved on")
				changes = append(changes, deleted.By(func(ctx context.Context) error { return env.Kube.Delete(ctx, at, p.uid) }))
			}
		}
		return changes, err
	})
}

func (h Hold) wake(ctx context.Context, env step.Env, w Workload) error {
	// Pods that are made later find the key open.
	var waiting map[types.UID]bool
	return env.Converge(ctx, func(ctx context.Context) (changes []step.Change, err error) {
		pods, err := w.Pods(ctx, env)
		if waiting == nil && err == nil {
			waiting = map[types.UID]bool{}
			for _, p := range pods {
				waiting[p.uid] = p.key == h.key
			}
		}
		for _, p := range pods {
			if at := ref.Pod.Named("", p.Name); waiting[p.uid] && !p.started && !p.woken && p.Deleted == nil {
				woken := step.Line(stepHold, at.String(), report.Updated, "woken, so that the kubelet sees the key at once")
				woken.Batch = 1
				changes = append(changes, woken.By(func(ctx context.Context) error {
					patch := map[string]step.Metadata{"metadata": {Annotations: map[string]string{wokenAnnotation: "true"}}}
					_, err := env.Kube.Patch(ctx, at, types.MergePatchType, patch)
					return err
				}))
			}
		}
		return changes, err
	})
}
