package rollout

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/slipway-k8s/slipway/bootstrap/internal/keys"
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
	known.ClosedKey = h.ClosedKey()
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
	if err := h.enter(ctx, env, known); err != nil {
		return err
	}
	h.adopt(ctx, env)
	return nil
}

// Preview reports which workloads are held, and what would release them.
func (h Hold) Preview(ctx context.Context, env step.Env, known Known) error {
	if env.Config.Hold == nil || !env.Policy.Releases() {
		return nil
	}
	for _, w := range h.held() {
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
		env.Note(stepHold, h.ref.String(), report.Skipped, "no workload is held")
		return nil
	}
	return h.enter(ctx, env, known)
}

// enter opens the run's own key.
func (h Hold) enter(ctx context.Context, env step.Env, known Known) error {
	release := keys.Release{Finish: map[string][]int64{}, Files: map[string]keys.Files{}}
	for name, schema := range known.Schemas {
		if len(schema.Left) > 0 {
			release.Finish[name] = schema.Left
		}
		if v := schema.Versions; v != nil {
			release.Files[name] = keys.Files{Needs: min(v.Applied, v.Newest), Newest: v.Newest}
		}
	}
	wasOpen := !h.closed()
	err := h.Amend(ctx, env, func(book *keys.Book) error {
		// A later release may have come and migrated while this run was slow. The book is read first, so one of these sees it.
		errs := []error{h.checkStillNewest(ctx, env)}
		for _, db := range env.Config.Databases {
			errs = append(errs, h.CheckFit(env, book, db.Name, release.Files))
		}
		book.Enter(h.key, release)
		return cmp.Or(errs[0], errors.Join(errs[1:]...))
	})
	if err == nil && wasOpen {
		env.Note(stepHold, h.ref.String(), report.Unchanged, "")
		h.warnOfUnchangedKey(env, known)
	}
	return err
}

func (h Hold) checkStillNewest(ctx context.Context, env step.Env) error {
	if env.Policy.Plans() {
		return nil
	}
	workloads, _, err := readAll(ctx, env)
	for _, w := range workloads {
		err = cmp.Or(err, w.checkKey(h.key))
	}
	return err
}

func (h Hold) warnOfUnchangedKey(env step.Env, known Known) {
	for _, w := range h.held() {
		if w.key == h.key && slices.ContainsFunc(w.Databases, func(name string) bool { return known.Schemas[name].Upgraded }) {
			env.Report.Warn(h.ref.String(), "the schema changed, but the key "+h.key+" did not, so no pod was held",
				"unless the database was restored, give each release that migrates a new key; in the chart, set app.release")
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
			if w.superseded(p) && !w.belowPartition(p) {
				changes = append(changes, deletion(env, p, "it never started, and its StatefulSet has moved on"))
			}
		}
		return changes, err
	})
}

// wake annotates the pods that wait for one of the keys. It is best effort: the kubelet looks again by itself within ten seconds.
func (h Hold) wake(ctx context.Context, env step.Env, opened []string) {
	if len(opened) == 0 {
		return
	}
	var waiting []Pod
	for _, w := range h.held() {
		pods, _ := w.Pods(ctx, env)
		waiting = append(waiting, slices.DeleteFunc(pods, func(p Pod) bool { return p.started || p.Deleted != nil || !slices.Contains(opened, p.key) })...)
	}
	// The value must be new, since a pod's key can close and open again.
	patch := map[string]step.Metadata{"metadata": {Annotations: map[string]string{wokenAnnotation: time.Now().UTC().Format(time.RFC3339Nano)}}}
	for batch := range slices.Chunk(waiting, step.RequestsAtOnce) {
		err := step.ForEach(ctx, batch, func(ctx context.Context, p Pod) error {
			_, err := env.Kube.Patch(ctx, ref.Pod.Named("", p.Name), types.MergePatchType, patch)
			return err
		})
		if err != nil {
			return
		}
	}
}
