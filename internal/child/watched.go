package child

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/ref"
	"github.com/slipway-k8s/slipway/internal/retry"
)

const (
	// inquireAfter spaces the requests for what the pod's watch cannot tell.
	inquireAfter = 1900 * time.Millisecond
	// usualStart keeps a child that is merely starting or running out of the log.
	usualStart = 10 * time.Second
)

// watched is one child Job, followed until it ends.
type watched struct {
	runner      *Job
	cmd         Command
	job, wanted *manifest
	// ours is whether its result is the command's: this run made it, or found the same command still running.
	ours bool

	// pod is the last that was seen of it, and log is nil until it has started.
	pod *pod
	log *podLog
	// gone is whether the Job or its pod has vanished.
	gone bool
	// warning is the newest warning event as of inquired, which is zero before the first look.
	warning  string
	inquired time.Time
}

// await returns once the child has ended or is gone, or if it is someone else's and will never start.
func (w *watched) await(ctx context.Context) error {
	began, noted := time.Now(), false
	return retry.Watch(ctx, w.runner.Report, func(note func(error)) error {
		err := w.runner.followPods(ctx, func(pods []pod) (done bool, err error) {
			done, err = w.observe(ctx, pods)
			// Once a cause is on show, it must be kept up to date.
			if noted = noted || !w.ours || w.obstacle() != "" || time.Since(began) > usualStart; noted {
				note(w.progress())
			}
			return done, err
		})
		if noted = true; err != nil && ctx.Err() != nil {
			return w.progress()
		}
		return err
	})
}

func (w *watched) observe(ctx context.Context, pods []pod) (done bool, err error) {
	if i := slices.IndexFunc(pods, func(p pod) bool { return metav1.IsControlledBy(&p, w.job) }); i >= 0 {
		w.pod = new(pods[i])
	} else if w.pod != nil {
		w.gone = true
	}
	ended := w.job.over() || w.pod != nil && w.pod.ended()
	if w.inquired.IsZero() {
		// A result that was there before this run looked may be of any age.
		w.ours = w.ours || !ended && w.job.same(w.wanted, podAnnotation, argvAnnotation)
		w.inquired = time.Now()
	}
	if w.log == nil && w.pod != nil && w.pod.started() && (w.ours || !ended) {
		w.log = w.followLog(ctx)
	}
	if w.log == nil && !ended && time.Since(w.inquired) >= inquireAfter {
		if err := w.inquire(ctx); err != nil {
			return false, err
		}
	}
	// A child of a workload that has since been corrected would hold the name for ever.
	outdated := w.obstacle() != "" && !w.job.same(w.wanted, podAnnotation)
	return w.gone || w.job.over() || w.pod != nil && w.pod.settled() || outdated, nil
}

// inquire reads the Job and the events, to learn why the command has not started.
func (w *watched) inquire(ctx context.Context) error {
	w.inquired = time.Now()
	job, err := w.runner.get(ctx)
	if err != nil {
		return err
	}
	if job == nil || job.UID != w.job.UID {
		w.gone = true
		return nil
	}
	w.job = job
	subject := job.UID
	if w.pod != nil {
		subject = w.pod.UID
	}
	objects, err := w.runner.Kube.List(ctx, ref.Event, w.runner.From.Namespace, kube.Selector{
		// The pod itself says whether it is still unscheduled; the event outlasts that.
		Fields: "type=Warning,reason!=FailedScheduling,involvedObject.uid=" + string(subject),
	})
	if err != nil {
		return err
	}
	events, err := kube.DecodeAll[corev1.Event](objects)
	w.warning = newestWarning(events)
	return err
}

// obstacle returns what keeps the command from starting, if that is known.
func (w *watched) obstacle() string {
	switch {
	case w.pod != nil && w.pod.started():
		return ""
	case w.pod != nil && w.pod.obstacle() != "":
		return w.pod.obstacle()
	}
	return w.warning
}

func (w *watched) progress() error {
	step, at := w.job.step(), w.runner.ref()
	if !w.job.same(w.wanted, creatorAnnotation) {
		step = "another run's " + step
	}
	switch obstacle := w.obstacle(); {
	case obstacle != "":
		return problem.Pending(w.cmd.Object, "%s cannot start in %s: %s", step, at, obstacle).Fix("%s", fixFor(obstacle))
	case w.log == nil:
		return problem.Pending(w.cmd.Object, "%s is starting in %s", step, at)
	}
	return problem.Pending(w.cmd.Object, "%s is running in %s", step, at).
		Fix("read its output above; raise timeout if it needs longer")
}

// result reads how an ended child went.
func (w *watched) result(ctx context.Context) (Result, error) {
	if cause := w.loss(); cause != "" {
		return Result{}, w.lost(cause)
	}
	inspect := fmt.Sprintf("kubectl -n %s describe pod -l %s=%s", w.job.Namespace, childLabel, w.job.Name)
	err := w.log.finish(ctx, w.pod)
	switch cause := w.pod.abort(); {
	case cause != "":
		return Result{}, problem.Failed(w.cmd.Object, "%s did not run to its end in %s: %s", w.cmd.Step, w.runner.ref(), cause).
			Fix("check that the image has the program (no shell runs) and that the container has room for it: %s", inspect)
	case err == nil:
	case !w.cmd.NeedsOutput:
		w.runner.Report.Warn(w.cmd.Object, fmt.Sprintf("the output of %s may be incomplete: %v", w.cmd.Step, err), problem.From(err).Hint)
	case errors.Is(err, errLogGone):
		return Result{}, w.lost(err.Error())
	default:
		return Result{}, err
	}
	return Result{
		ExitCode: int(w.pod.exit().ExitCode),
		Output:   w.log.text.end(),
		Images:   slices.Compact([]string{w.job.container().Image, w.pod.container().Image}),
		Inspect:  inspect,
	}, nil
}

// loss returns why nothing can be learned from the child, if so.
func (w *watched) loss() string {
	switch {
	case w.pod != nil && w.pod.disruption() != "":
		return w.pod.disruption()
	case w.gone:
		return "its Job or its pod was deleted"
	case w.pod == nil || !w.pod.ended():
		return "its Job ended before its pod was seen to"
	}
	return ""
}

func (w *watched) lost(cause string) error {
	return problem.Failed(w.cmd.Object, "%s %w: %s", w.cmd.Step, ErrLost, cause).Fix("see what removes the pods of %s, and run again", w.runner.ref())
}
