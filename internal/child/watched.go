package child

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/ref"
)

const (
	// inquireAfter spaces the requests for what the pod's watch cannot tell.
	inquireAfter = 1900 * time.Millisecond
	// usualStart keeps a child that is merely starting or running out of the log.
	usualStart = 10 * time.Second
)

// watched is one child Job, followed until it ends.
type watched struct {
	*execution
	job, wanted *manifest
	// ours is whether its result is the command's: this run made it, or found the same command still running.
	ours  bool
	since time.Time

	pod      *pod
	log      *podLog
	seen     bool
	inquired time.Time
	warning  string
	ended    bool
	gone     bool
}

// await returns once the child has ended or is gone, or if it is someone else's and will never start.
func (w *watched) await(ctx context.Context) error {
	if w.ended {
		return nil
	}
	err := w.followPods(ctx, func(pods []pod) (bool, error) { return w.visit(ctx, pods) })
	if err != nil && ctx.Err() != nil {
		return w.progress()
	}
	w.ended = err == nil
	return err
}

func (w *watched) visit(ctx context.Context, pods []pod) (done bool, err error) {
	i := slices.IndexFunc(pods, func(p pod) bool { return metav1.IsControlledBy(&p, w.job) })
	if i >= 0 {
		w.pod = &pods[i]
	}
	over := w.job.over() != nil || w.pod != nil && (w.pod.exit() != nil || w.pod.over())
	if !w.seen {
		// A result that was there before this run looked may be of any age.
		w.ours = w.ours || !over && w.job.same(w.wanted, podAnnotation, argvAnnotation)
		w.seen, w.inquired = true, time.Now()
	}
	if w.log == nil && w.pod != nil && w.pod.started() && (w.ours || !over) {
		w.log = w.followLog(ctx)
	}
	if over {
		// A program that is told to stop may well exit 0 with its work half done.
		w.gone = w.pod != nil && w.pod.DeletionTimestamp != nil
		return true, nil
	}
	if w.pod != nil && i < 0 {
		w.gone = true
		return true, nil
	}
	if w.log == nil && time.Since(w.inquired) >= inquireAfter {
		if err := w.inquire(ctx); err != nil || w.gone || w.job.over() != nil {
			return true, err
		}
	}
	// A child of a workload that has since been corrected would hold the name for ever.
	if w.obstacle() != "" && !w.ours && !w.job.same(w.wanted, podAnnotation) {
		return true, nil
	}
	if w.noted || !w.ours || w.obstacle() != "" || time.Since(w.since) > usualStart {
		w.note(w.progress())
	}
	return false, nil
}

// inquire reads the Job and the events, to learn why the command has not started.
func (w *watched) inquire(ctx context.Context) error {
	w.inquired = time.Now()
	job, err := w.get(ctx)
	if err != nil {
		return err
	}
	if w.gone = job == nil || job.UID != w.job.UID; w.gone {
		return nil
	}
	w.job = job
	subject := job.UID
	if w.pod != nil {
		subject = w.pod.UID
	}
	objects, err := w.Kube.List(ctx, ref.Event, w.From.Namespace, kube.Selector{Fields: "type=Warning,involvedObject.uid=" + string(subject)})
	if err != nil {
		return err
	}
	events, err := kube.DecodeAll[corev1.Event](objects)
	w.warning = newestWarning(events)
	return err
}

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
	step := w.job.Annotations[stepAnnotation]
	if !w.job.same(w.wanted, creatorAnnotation) {
		step = "another run's " + step
	}
	switch obstacle := w.obstacle(); {
	case obstacle != "":
		return problem.Pending(w.cmd.Object, "%s cannot start in %s: %s", step, w.ref(), obstacle).Fix("%s", fixFor(obstacle))
	case w.log == nil:
		return problem.Pending(w.cmd.Object, "%s is starting in %s", step, w.ref())
	}
	return problem.Pending(w.cmd.Object, "%s is running in %s", step, w.ref()).
		Fix("it goes on even if this run ends, and the next run waits for it; to stop it, end this run and delete the Job")
}

// result reads how an ended child went.
func (w *watched) result(ctx context.Context) (Result, error) {
	if w.gone {
		return Result{}, problem.Failed(w.cmd.Object, "%s: %w", w.cmd.Step, ErrLost)
	}
	inspect := fmt.Sprintf("kubectl -n %s describe pod -l %s=%s", w.job.Namespace, childLabel, w.Name)
	if cause := w.abort(); cause != "" {
		_ = w.log.finish(ctx, w.pod) // the cause matters more than a gap in the output
		return Result{}, problem.Failed(w.cmd.Object, "%s did not run to its end in %s: %s", w.cmd.Step, w.ref(), cause).
			Fix("check that the image has the program (no shell runs) and that the container has room for it: %s", inspect)
	}
	switch err := w.log.finish(ctx, w.pod); {
	case err != nil && w.cmd.NeedsOutput:
		return Result{}, err
	case err != nil:
		w.Report.Warn(w.cmd.Object, fmt.Sprintf("the output of %s may be incomplete: %v", w.cmd.Step, err), problem.From(err).Hint)
	}
	return Result{
		ExitCode: int(w.pod.exit().ExitCode),
		Output:   w.log.text.end(),
		Images:   slices.Compact([]string{w.job.container().Image, w.pod.container().Image}),
		Inspect:  inspect,
	}, nil
}

// abort returns why the child has no exit code of the command's own, if so.
func (w *watched) abort() string {
	switch {
	case w.pod == nil || w.pod.exit() == nil && !w.pod.over():
		return because(w.job.over().Reason, w.job.over().Message)
	case w.pod.exit() == nil:
		return because("the pod failed", because(w.pod.Status.Reason, w.pod.Status.Message))
	}
	exit := w.pod.exit()
	if slices.Contains([]string{"StartError", "ContainerCannotRun", "ContainerStatusUnknown", "OOMKilled"}, exit.Reason) && exit.ExitCode != 0 {
		return because(exit.Reason, exit.Message)
	}
	return ""
}
