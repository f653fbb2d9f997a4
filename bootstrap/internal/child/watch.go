package child

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/ref"
	"github.com/slipway-k8s/slipway/internal/retry"
)

const (
	// rereadAfter spaces the requests for what the pod's watch cannot tell.
	rereadAfter = 1900 * time.Millisecond
	// usualStart keeps a child that is merely starting or running out of the log.
	usualStart = 10 * time.Second
	// urgentStart is how long an urgent command's child may take to get past what keeps it from starting.
	urgentStart = 30 * time.Second
)

// watch follows one child Job until it ends.
type watch struct {
	runner   *Job
	cmd      Command
	workload Workload
	// job is the child that has the name, and wanted the one that this run would make.
	job, wanted *manifest
	// ours is whether its result is the command's: this run made it, or found the same command still running.
	ours bool

	// pod is the last that was seen of it, and log is nil until it has started.
	pod *pod
	log *podLog
	// gone is whether the Job or its pod has vanished.
	gone bool
	// warning is the newest warning event as of lastRead, which is zero until the pods are first seen.
	warning  string
	lastRead time.Time
	// moveTo is the node that has the child's claim, once the child has failed to attach it elsewhere.
	moveTo string
}

// await returns once the child has ended or is gone, must move, or is someone else's and will never start.
// A stop ends the wait only for a child that is someone else's or cannot start.
func (w *watch) await(stoppable context.Context) error {
	ctx, began, noted := retry.Unstoppable(stoppable), time.Now(), false
	return retry.Watch(ctx, w.runner.Report, func(note func(error)) error {
		err := w.runner.followPods(ctx, func(pods []pod) (done bool, err error) {
			done, err = w.observe(ctx, pods)
			if err == nil && !done && (!w.ours || w.obstacle() != "") {
				err = retry.Stopped(stoppable)
			}
			if err == nil && !done && w.ours && w.cmd.IsUrgent && w.obstacle() != "" && time.Since(began) > urgentStart {
				stuck := *problem.From(w.progress())
				stuck.Class, err = problem.ClassFailed, &stuck
			}
			// Once a cause has been noted, keep it up to date.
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

func (w *watch) observe(ctx context.Context, pods []pod) (done bool, err error) {
	if i := slices.IndexFunc(pods, func(p pod) bool { return metav1.IsControlledBy(&p, w.job) }); i >= 0 {
		w.pod = new(pods[i])
	} else if w.pod != nil {
		w.gone = true
	}
	ended := w.job.finished() || w.pod != nil && w.pod.commandEnded()
	if w.lastRead.IsZero() {
		// A result that was there before this run looked may be of any age.
		w.ours = w.ours || !ended && w.job.same(w.wanted, podAnnotation, argvAnnotation, occasionAnnotation)
		w.lastRead = time.Now()
	}
	w.ours = w.ours || w.succeededForOccasion()
	if w.log == nil && w.pod != nil && w.pod.started() && (w.ours || !ended) {
		w.log = w.followLog(ctx)
	}
	if w.log == nil && !ended && time.Since(w.lastRead) >= rereadAfter {
		if err := w.readJobAndEvents(ctx); err != nil {
			return false, err
		}
	}
	// A child of a workload that has since been corrected would hold the name for ever.
	outdated := w.obstacle() != "" && !w.job.same(w.wanted, podAnnotation)
	return w.gone || w.job.finished() || w.hasResult() || outdated || w.moveTo != "", nil
}

func (w *watch) succeededForOccasion() bool {
	return w.cmd.Occasion != "" && w.job.same(w.wanted, occasionAnnotation) && w.pod != nil && w.pod.resultKnown() &&
		w.pod.exit() != nil && w.whyLost() == "" && w.cmd.Accepts(Result{ExitCode: int(w.pod.exit().ExitCode)})
}

func (w *watch) hasResult() bool {
	if w.pod == nil {
		return false
	}
	exit := w.pod.exit()
	return w.pod.resultKnown() || exit != nil && w.ours && w.cmd.IsConclusive != nil && exit.ExitCode < 128 && w.cmd.IsConclusive(int(exit.ExitCode))
}

// readJobAndEvents reads the Job and the events, to learn why the command has not started.
func (w *watch) readJobAndEvents(ctx context.Context) error {
	w.lastRead = time.Now()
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
	w.warning, err = warningFor(ctx, w.runner.Kube, w.runner.From.Namespace, subject)
	if w.ours && w.pod != nil && strings.HasPrefix(w.warning, attachFailed) {
		w.moveTo, err = w.findClaim(ctx)
	}
	return err
}

// warningFor returns the newest warning event about an object.
func warningFor(ctx context.Context, client *kube.Client, namespace string, subject types.UID) (string, error) {
	events, err := kube.ListAs(ctx, client, ref.Event.Named(namespace, ""), kube.Selector{
		// The pod itself says whether it is still unscheduled; the event outlasts that.
		Fields: "type=Warning,reason!=FailedScheduling,involvedObject.uid=" + string(subject),
	}, kube.Decode[corev1.Event])
	return newestWarning(events), err
}

// findClaim returns the other node on which a pod of the workload has the child's claim, if any.
func (w *watch) findClaim(ctx context.Context) (node string, err error) {
	selector := kube.Selector{Labels: metav1.FormatLabelSelector(&w.workload.Spec.Selector)}
	pods, err := kube.ListAs(ctx, w.runner.Kube, ref.Pod.Named(w.runner.From.Namespace, ""), selector, kube.Decode[pod])
	if err != nil {
		return "", err
	}
	return nodeWithClaim(w.pod, pods), nil
}

// obstacle returns what keeps the command from starting, if that is known.
func (w *watch) obstacle() string {
	switch {
	case w.pod != nil && w.pod.started():
		return ""
	case w.pod != nil:
		return cmp.Or(w.pod.obstacle(), w.warning, w.pod.slowInit(time.Now().Add(-usualStart)))
	}
	return w.warning
}

func (w *watch) progress() error {
	step, at := w.job.step(), w.runner.ref()
	if !w.job.same(w.wanted, creatorAnnotation) {
		step = "another run's " + step
	}
	switch obstacle := w.obstacle(); {
	case obstacle != "":
		return problem.Pending(w.cmd.Object, "%s cannot start in %s: %s", step, at, obstacle).Fix("%s", fixFor(obstacle, w.job))
	case w.log == nil:
		return problem.Pending(w.cmd.Object, "%s is starting in %s", step, at)
	}
	return problem.Pending(w.cmd.Object, "%s is running in %s", step, at).
		Fix("%s", withSidecarHint("read its output above; raise timeout if it needs longer", w.dropped()))
}

// dropped names the workload's containers that the child does not have.
func (w *watch) dropped() (names []string) {
	kept := containers(&w.wanted.Spec.Template.Spec)
	for _, container := range w.workload.Spec.Template.Spec.Containers {
		if !slices.ContainsFunc(kept, func(c *corev1.Container) bool { return c.Name == container.Name }) {
			names = append(names, container.Name)
		}
	}
	return names
}

// result reads how an ended child went.
func (w *watch) result(ctx context.Context) (Result, error) {
	if cause := w.whyLost(); cause != "" {
		return Result{}, w.lost(cause)
	}
	inspect := fmt.Sprintf("kubectl -n %s describe pod -l %s=%s", w.job.Namespace, childLabel, w.job.Name)
	err := w.log.finish(ctx, w.pod)
	switch cause := w.pod.failureCause(); {
	case cause != "":
		hint := "check that the image has the program (no shell runs) and that the container has room for it: " + inspect
		if strings.Contains(cause, consulInit) {
			hint = consulHint(w.job.Name)
		}
		return Result{}, problem.Failed(w.cmd.Object, "%s did not run to its end in %s: %s", w.cmd.Step, w.runner.ref(), cause).Fix("%s", hint)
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
		ImageID:  w.pod.status().ImageID,
		Inspect:  inspect,
		dropped:  w.dropped(),
	}, nil
}

// whyLost returns why nothing can be learned from the child, if so.
func (w *watch) whyLost() string {
	switch {
	case w.pod != nil && w.pod.disruption() != "":
		return w.pod.disruption()
	case w.gone:
		return "its Job or its pod was deleted"
	case w.pod == nil || !w.pod.commandEnded():
		return "its Job ended before its pod was seen to"
	}
	return ""
}

func (w *watch) lost(cause string) error {
	return problem.Failed(w.cmd.Object, "%s %w: %s", w.cmd.Step, ErrLost, cause).Fix("see what removes the pods of %s, and run again", w.runner.ref())
}
