package rollout

import (
	"context"
	"slices"
	"time"

	"github.com/slipway-k8s/slipway/bootstrap/internal/step"
	"github.com/slipway-k8s/slipway/internal/problem"
)

// Past is what the workloads show of the time before a release.
type Past int

// The pasts, by rising weight.
const (
	NeverServed Past = iota
	MayHaveServed
	// MaySoonServe is for a rollout that has stopped the old pods before a new one is ready.
	MaySoonServe
	Served
)

// PastBefore judges the workloads that are older than the moment, and names the one that decides.
// It leaves out those in waitFor, which serve before the application is installed.
func PastBefore(ctx context.Context, env step.Env, moment time.Time) (past Past, name string, err error) {
	workloads, _, err := readAll(ctx, env)
	for _, w := range workloads {
		if !w.CreationTimestamp.Time.Before(moment) || isAwaited(env.Config, w.Ref) {
			continue
		}
		pods, err := w.Pods(ctx, env)
		if err != nil {
			return past, name, err
		}
		if own := w.past(pods, moment, time.Now()); own > past {
			past, name = own, w.Ref.String()
		}
	}
	return past, name, err
}

// past knows an install that hangs by its first pods, which are still pending.
func (w Workload) past(pods []Pod, moment, now time.Time) Past {
	const firstPodsWithin, readyWithin = time.Minute, 2 * time.Minute
	// kubectl applies in the order of the file, so a release's own workloads may come a little before the moment.
	isFresh := w.Generation == 1 && moment.Sub(w.CreationTimestamp.Time) < firstPodsWithin
	isFirst := func(p Pod) bool {
		return p.created.Sub(w.CreationTimestamp.Time) < firstPodsWithin && (w.Generation == 1 || p.created.Before(w.changed))
	}
	switch {
	case isFresh && !slices.ContainsFunc(pods, func(p Pod) bool { return p.Ready && !p.readySince.After(moment) }):
		return NeverServed
	case slices.ContainsFunc(pods, func(p Pod) bool { return p.Ready }):
		return Served
	case slices.ContainsFunc(pods, isFirst) && !slices.ContainsFunc(pods, func(p Pod) bool { return p.running }):
		return NeverServed
	case w.key == "" && w.replicas > 0 && now.Sub(w.changed) < readyWithin:
		return MaySoonServe
	}
	return MayHaveServed
}

// AwaitOldPods returns once the workloads, whose rollouts are complete, have no pod of an earlier template left.
func AwaitOldPods(ctx context.Context, env step.Env) error {
	return env.Until(ctx, func() error {
		workloads, _, err := readAll(ctx, env)
		for _, w := range workloads {
			if err := w.JudgeRollout(); err != nil {
				return err
			}
			pods, err := w.Pods(ctx, env)
			if err != nil {
				return err
			}
			isOld := func(p Pod) bool {
				return p.leaving(time.Now()) && p.running || w.partition > 0 && p.revision != w.updateRevision
			}
			if i := slices.IndexFunc(pods, isOld); i >= 0 {
				return problem.Pending(w.Ref.String(), "a task waits for its old pod %s to go", pods[i].Name).
					Fix("see that its rollout goes on, and give the run a timeout longer than the pods' terminationGracePeriodSeconds")
			}
		}
		return err
	})
}
