package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/bootstrap/internal/step"
	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/ref"
	"github.com/slipway-k8s/slipway/internal/retry"
)

const stepHold = "hold"

// Hold is a run's view of the hold. It is the zero value if the config has none.
type Hold struct {
	ref ref.Ref
	// key is this run's own.
	key string
	// workloads are all of the config's that exist, held or not, as they were before the migrations.
	workloads []Workload
	// passed are the keys that started pods had passed by then.
	passed []string
	last   *shelf
}

// Key is the run's own.
func (h Hold) Key() string { return h.key }

// ClosedKey is Key, unless that is open.
func (h Hold) ClosedKey() string {
	if h.closed() {
		return h.key
	}
	return ""
}

// CheckHoldKey refuses a run whose key and config do not fit together.
func CheckHoldKey(env step.Env) error {
	switch hold, key := env.Config.Hold, env.Policy.HoldKey; {
	case key == "" && hold != nil && env.Policy.OpensHold():
		return problem.Invalid(hold.Ref().String(), "the hold has no key").Fix("set hold.key, or pass --hold-key")
	case key == "":
		return nil
	case hold == nil && env.Policy.Releases():
		return problem.Invalid("", "there is a hold key, but the config has no hold").Fix("add hold.configMap, or leave out --hold-key")
	default:
		return config.CheckHoldKey(key)
	}
}

// AwaitHold returns once each held workload names this run's key, so that the migrations are those of its pods.
// A run that opens no key only looks.
func AwaitHold(ctx context.Context, env step.Env) (h Hold, err error) {
	if env.Config.Hold == nil {
		return h, nil
	}
	h.ref, h.key = env.Config.Hold.Ref(), env.Policy.HoldKey
	err = env.Until(ctx, func() error {
		last, err := readShelf(ctx, env)
		if err != nil {
			return err
		}
		var absent []config.Workload
		if h.workloads, absent, err = readAll(ctx, env); err != nil {
			return err
		}
		if h.passed, err = h.passedKeys(ctx, env); err != nil {
			return err
		}
		if h.last = &last; env.Policy.Scheduled() {
			return nil
		}
		if err := h.refusals(env.Config); err != nil || !env.Policy.OpensHold() {
			return err
		}
		for _, entry := range absent {
			isNeeded := entry.Held || len(databasesOf(env.Config, entry, entry.Ref())) > 0 || isAwaited(env.Config, entry.Ref())
			if isNeeded && env.Policy.Awaits(entry.Target) {
				return missing(entry)
			}
		}
		return h.judgeKeys()
	})
	if held := h.held(); h.key == "" && env.Policy.Plans() && len(held) > 0 {
		h.key = held[0].key // a person who runs a plan seldom has the key that the chart made
	}
	if !env.Policy.Scheduled() {
		h.warnOfDeadlines(env)
	}
	return h, err
}

// refusals keeps a migration from waiting for a pod that waits for it.
func (h Hold) refusals(cfg *config.Config) error {
	var errs []error
	for _, w := range h.held() {
		switch object := w.Ref.String(); {
		case w.Ref.Namespace != "":
			errs = append(errs, problem.Refused(object, "it is held, but its pods cannot see %s in the Job's namespace", h.ref).
				Fix("remove its hold container, or give its namespace a Job of its own"))
		case isAwaited(cfg, w.Ref):
			errs = append(errs, problem.Refused(object, "it is held until the migrations have run, and they wait for it in waitFor").
				Fix("remove its hold container, or take it out of waitFor"))
		case !w.wantsHold():
			errs = append(errs, problem.Refused(object, "it is held, but has no database among its inputs").
				Fix("remove its hold container; or in its entry of workloads, list its databases, or set held: true to have it wait for tasks"))
		}
	}
	return errors.Join(errs...)
}

// judgeKeys is pending until the installer has applied this release's workloads.
func (h Hold) judgeKeys() error {
	for _, w := range h.held() {
		if w.key != h.key {
			return problem.Pending(w.Ref.String(), "it is held for the key %s, not for this Job's key %s", w.key, h.key).
				Fix("check that it is applied no later than this Job, with the same key; if a later release has replaced this one, delete this Job")
		}
	}
	// When a release adds the hold, its Job may come before its workloads.
	if i := slices.IndexFunc(h.workloads, Workload.wantsHold); i >= 0 && len(h.held()) == 0 {
		return problem.Pending(h.workloads[i].Ref.String(), "no init container of it or of another workload refers to %s", h.ref).
			Fix("add the hold's container to its pod template, or remove hold from the config")
	}
	return nil
}

func (h Hold) held() []Workload {
	return slices.DeleteFunc(slices.Clone(h.workloads), func(w Workload) bool { return w.key == "" })
}

func (h Hold) closed() bool { return h.key != "" && h.last != nil && !h.Book().IsOpen(h.key) }

// Held lists the held workloads, for Events about them.
func (h Hold) Held() []corev1.ObjectReference {
	var all []corev1.ObjectReference
	for _, w := range h.held() {
		all = append(all, corev1.ObjectReference{APIVersion: "apps/v1", Kind: w.Ref.Resource.Kind, Name: w.Name, UID: w.UID})
	}
	return all
}

// Recreated names a workload whose old pods must never see the database's new schema, if there is one.
func (h Hold) Recreated(database string) string {
	for _, w := range h.workloads {
		if w.recreates && slices.Contains(w.Databases, database) {
			return w.Ref.String()
		}
	}
	return ""
}

// AwaitRecreate waits, while the key is closed, until the old pods of each held Recreate workload are gone.
func (h Hold) AwaitRecreate(ctx context.Context, env step.Env) error {
	if !h.closed() || !env.Policy.OpensHold() {
		return nil
	}
	recreated := slices.DeleteFunc(h.held(), func(w Workload) bool { return !w.recreates })
	return step.ForEach(ctx, recreated, func(ctx context.Context, w Workload) error {
		return env.Until(ctx, func() error {
			w, pods, err := h.look(ctx, env, w)
			for _, p := range pods {
				if p.key != h.key && h.mayRun(p) {
					return problem.Pending(w.Ref.String(), "its strategy is Recreate, so the migrations wait for its old pod %s to go", p.Name).
						Fix("give the run a timeout longer than the pods' terminationGracePeriodSeconds")
				}
			}
			return err
		})
	})
}

// mayRun reports whether the pod's application runs, or could start at any moment.
func (h Hold) mayRun(p Pod) bool { return p.started || p.key == "" || h.Book().IsOpen(p.key) }

// look reads a workload again, and its pods once its controller has seen that version.
func (h Hold) look(ctx context.Context, env step.Env, w Workload) (Workload, []Pod, error) {
	obj, err := env.Kube.Get(ctx, w.Ref)
	if err != nil {
		return w, nil, err
	}
	if w, err = w.updated(obj); err != nil {
		return w, nil, err
	}
	if err := cmp.Or(w.checkKey(h.key), w.judgeObserved()); err != nil {
		return w, nil, err
	}
	pods, err := w.Pods(ctx, env)
	return w, pods, err
}

// checkKey is for after AwaitHold, when another key can only be a later release's.
func (w Workload) checkKey(key string) error {
	if w.key != "" && w.key != key {
		return step.Superseded(w.Ref.String(), "it is held for the key %s now", w.key)
	}
	return nil
}

// Explain adds to the failure of a migration or task what still serves.
func (h Hold) Explain(ctx context.Context, env step.Env, failure error) error {
	if !h.closed() || !env.Policy.OpensHold() || errors.Is(failure, retry.ErrStopped) || errors.Is(failure, step.ErrSuperseded) {
		return failure
	}
	ctx, cancel := lastLook(ctx)
	defer cancel()
	note := "the hold stays closed"
	for _, w := range h.held() {
		if obj, _ := env.Kube.Get(ctx, w.Ref); obj != nil {
			w, _ = w.updated(obj)
			note += fmt.Sprintf(", %s has %d of %d pods serving", w.Ref, w.ready, w.replicas)
		}
	}
	if f := h.Book().Failure; f != nil && h.Book().Outage == nil && problem.ExitCode(failure) != int(problem.ClassRefused) {
		note += ", and the old key is open again"
	}
	var errs []error
	for i, p := range problem.All(failure) {
		if explained := *p; i == 0 {
			explained.Cause = fmt.Errorf("%w; %s", p.Cause, note)
			if outage := h.Book().Outage; outage != nil && len(outage.Keys) > 0 {
				explained.Hint = strings.TrimPrefix(p.Hint+"; ", "; ") + "the old pods stay stopped, since the schema may have changed; " +
					"if you know that they can bear it: " + h.allowCommand(env, h.lastStopped())
			}
			p = &explained
		}
		errs = append(errs, p)
	}
	return errors.Join(errs...)
}

// warnOfDeadlines warns of each held Deployment that would count as failed while this run may still be migrating.
func (h Hold) warnOfDeadlines(env step.Env) {
	for _, w := range h.held() {
		if w.deadline > 0 && w.deadline < env.Config.Timeout.Duration {
			env.Report.Warn(w.Ref.String(),
				fmt.Sprintf("its progressDeadlineSeconds of %.0f is below the timeout of %s", w.deadline.Seconds(), env.Config.Timeout),
				"raise it: a hold that outlasts it fails Flux and makes Argo CD retry")
		}
	}
}
