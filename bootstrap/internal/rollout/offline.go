package rollout

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-k8s/slipway/bootstrap/internal/keys"
	"github.com/slipway-k8s/slipway/bootstrap/internal/step"
	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/ref"
	"github.com/slipway-k8s/slipway/internal/report"
	"github.com/slipway-k8s/slipway/internal/retry"
)

// OwnPod is the name of the pod that Slipway runs in, if it runs in one.
func OwnPod() string {
	name, _ := os.Hostname() // with no name, no pod is found
	return name
}

// FindPod returns nil if there is none of that name. It lists, since a pod's name is not known when rights are given.
func FindPod(ctx context.Context, env step.Env, name string) (pod *corev1.Pod, err error) {
	err = env.Until(ctx, func() error {
		pods, err := kube.ListAs(ctx, env.Kube, ref.Pod.Named("", ""), kube.Selector{Fields: "metadata.name=" + name}, kube.Decode[corev1.Pod])
		if len(pods) > 0 {
			pod = &pods[0]
		}
		return err
	})
	return pod, err
}

// CheckStoppable refuses offline work beside a pod that closing the keys would not keep away.
func (h Hold) CheckStoppable(ctx context.Context, env step.Env, database, work string) error {
	const lead = "%s needs the old pods stopped, but "
	return env.Until(ctx, func() error {
		for _, w := range h.using(database) {
			pods, err := w.Pods(ctx, env)
			if err != nil {
				return err
			}
			for _, p := range pods {
				switch object := w.Ref.String(); {
				case p.Deleted != nil && !p.leaving(time.Now()):
					return problem.Refused(object, lead+"its pod %s does not terminate", work, p.Name).
						Fix("if its node is lost, make sure that it is off, then delete the pod with --force")
				case w.key == "":
					return problem.Refused(object, lead+"it is not held, so they would start again", work).
						Fix("add the hold's container to it; or, if it does not use database/%s, leave that out of its databases", database)
				case p.key == "" && p.Deleted == nil && !w.recreates:
					return problem.Refused(object, lead+"its pod %s is from before the hold, and would be replaced by one like it", work, p.Name).
						Fix("first roll out a release that only adds the hold; or scale the workload to 0 yourself")
				}
			}
		}
		return nil
	})
}

// Stop closes every key for some offline work, unless that very work has failed and the old pods are back.
// An installer retries, and each try would be another outage.
func (h Hold) Stop(env step.Env, book *keys.Book, database, work string) error {
	if f := book.Failure; f != nil && f.Work == work && book.Outage == nil {
		return problem.Refused("database/"+database, "the pods are not stopped again for work that has failed: %s", f.Cause).
			Fix("correct it in a new release; or, to try it again as it is: kubectl -n %s annotate configmap %s %s-",
				env.Kube.Namespace(), h.ref.Name, keys.FailureAnnotation)
	}
	book.Stop(OwnPod())
	return nil
}

// StopPods deletes the pods that use the database, once their keys are closed, and waits until they have gone.
// Their replacements are held.
func (h Hold) StopPods(ctx context.Context, env step.Env, database string) error {
	if env.Policy.Plans() {
		for _, w := range h.using(database) {
			env.Note(stepHold, w.Ref.String(), report.Restarted, "its pods are stopped while database/"+database+" is migrated offline")
		}
		return nil
	}
	return step.ForEach(ctx, h.using(database), func(ctx context.Context, w Workload) error {
		// A pod's status comes late, so any that was there when its key closed may have started.
		var suspects map[types.UID]bool
		return env.Converge(ctx, func(ctx context.Context) (changes []step.Change, err error) {
			pods, err := w.Pods(ctx, env)
			if err != nil {
				return nil, err
			}
			if suspects == nil {
				suspects = map[types.UID]bool{}
				for _, p := range pods {
					suspects[p.uid] = h.Book().HasServed(p.key)
				}
			}
			pods = slices.DeleteFunc(pods, func(p Pod) bool { return !p.started && !suspects[p.uid] })
			for _, p := range pods {
				if p.Deleted == nil {
					changes = append(changes, deletion(env, p, "stopped, so that database/"+database+" is migrated offline"))
				}
			}
			if len(changes) == 0 && len(pods) > 0 {
				return nil, problem.Pending(w.Ref.String(), "an offline migration waits for its pod %s to terminate", pods[0].Name).
					Fix("give the run a timeout longer than the pods' terminationGracePeriodSeconds")
			}
			return changes, nil
		})
	})
}

func deletion(env step.Env, p Pod, reason string) step.Change {
	at := ref.Pod.Named("", p.Name)
	c := step.Line(stepHold, at.String(), report.Deleted, reason)
	c.Batch = 1
	return c.By(func(ctx context.Context) error { return env.Kube.Delete(ctx, at, p.uid) })
}

// Conclude is Amend for after the work, which may have failed because the run's time is up. If it cannot be
// done, the next run finds the work unfinished in the book. Work names what was offline, if anything.
func (h Hold) Conclude(ctx context.Context, env step.Env, work string, failure error, edit func(*keys.Book)) error {
	const limit = 10 * time.Second
	wasInterrupted := errors.Is(failure, retry.ErrStopped) || errors.As(context.Cause(ctx), new(retry.Signalled))
	if failure != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(retry.Unstoppable(ctx)), limit)
		defer cancel()
	}
	err := h.Amend(retry.Unstoppable(ctx), env, func(book *keys.Book) error {
		if edit(book); failure != nil && work != "" && !wasInterrupted {
			book.Failure = &keys.Failure{Work: work, Cause: publicCause(env, failure)}
		}
		return nil
	})
	if failure != nil && err != nil {
		env.Report.Warn(h.ref.String(), "the next run must find out what this one changed: "+problem.From(err).Cause.Error(), "")
		return nil
	}
	return err
}

// isCutOff reports whether the run that stopped the pods has gone, and the workloads are of this run's release.
func (h Hold) isCutOff(ctx context.Context, env step.Env) (bool, error) {
	name := h.Book().Outage.Pod
	pod, err := FindPod(ctx, env, name)
	switch {
	case err != nil:
		return false, err
	case pod != nil && pod.Status.Phase == corev1.PodRunning && pod.DeletionTimestamp == nil && name != OwnPod():
		return false, nil
	case h.key == "" || h.judgeKeys() != nil:
		env.Report.Warn(h.ref.String(), "an offline migration was cut off, and its pods are still stopped", "run a sync of the workloads' release")
		return false, nil
	}
	return true, nil
}

// publicCause may be stored where anyone can read it.
func publicCause(env step.Env, failure error) string {
	return problem.From(env.Report.Masked(failure)).Cause.Error()
}

// lastStopped is the newest key that the outage has closed.
func (h Hold) lastStopped() string {
	book := h.Book()
	return slices.MaxFunc(book.Outage.Keys, func(a, b string) int { return cmp.Compare(book.Releases[a].Order, book.Releases[b].Order) })
}
