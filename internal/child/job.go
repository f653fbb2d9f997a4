package child

import (
	"context"
	"crypto/rand"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/ref"
	"github.com/slipway-k8s/slipway/internal/report"
	"github.com/slipway-k8s/slipway/internal/retry"
)

const (
	// collectGrace is the time that another run gets to read its child's result.
	collectGrace = time.Second
	collectPoll  = 200 * time.Millisecond
)

// Job runs commands in a child Job cloned from a workload.
//
// All commands of a database share one Job name. Only one create can win, so the
// name is a lock, and it holds for as long as the command runs, even if Slipway dies.
type Job struct {
	Kube   *kube.Client
	Report *report.Reporter
	Name   string
	From   config.From
	// CA is the Secret with the CA key, if it is in the workload's namespace.
	CA *Guarded
	// OwnAccount is Slipway's ServiceAccount, if it is in the workload's namespace.
	OwnAccount string
	// ReadSecret returns a Secret of that namespace for masking, or nil if it may not be read.
	ReadSecret func(ctx context.Context, name string) map[string][]byte

	image string    // of the first command; all others must run in it too
	kept  types.UID // a failed child whose result has been returned
}

// execution is one call of Run, across the retries of its requests.
type execution struct {
	*Job
	cmd     Command
	creator string
	note    func(error)
	// noted is whether a cause is on show, which must then be kept up to date.
	noted bool
	// watched is the child that is being followed, whoever made it.
	watched *watched
}

// Run implements Runner. If ctx ends, the child goes on, and the next run finds it.
func (j *Job) Run(ctx context.Context, cmd Command) (result Result, err error) {
	e := &execution{Job: j, cmd: cmd, creator: rand.Text()}
	defer e.forget()
	err = retry.Watch(ctx, j.Report, func(note func(error)) (err error) {
		e.note = func(cause error) { e.noted = true; note(cause) }
		for done := false; !done && err == nil; {
			result, done, err = e.advance(ctx)
		}
		e.noted = true
		return err
	})
	return result, err
}

func (j *Job) ref() ref.Ref { return ref.Job.Named(j.From.Namespace, j.Name) }

// advance sees one child to its end: the command's own, or one that is in its way.
func (e *execution) advance(ctx context.Context) (_ Result, done bool, err error) {
	if e.watched == nil {
		if e.watched, err = e.claim(ctx); err != nil {
			return Result{}, false, err
		}
	}
	w := e.watched
	if err := w.await(ctx); err != nil {
		return Result{}, false, err
	}
	if !w.ours {
		if err := e.clear(ctx); err != nil || e.cmd.AskedBy == "" || e.cmd.AskedBy == w.job.Annotations[stepAnnotation] {
			return Result{}, false, err
		}
		return Result{}, false, ErrOvertaken
	}
	result, err := w.result(ctx)
	if err != nil {
		return result, false, err
	}
	if !e.cmd.Accepts(result) {
		e.kept = w.job.UID
		return result, true, nil
	}
	return result, true, e.Kube.Delete(ctx, e.ref(), w.job.UID)
}

// claim creates the child, or returns the one that has the name.
func (e *execution) claim(ctx context.Context) (*watched, error) {
	wanted, err := e.wanted(ctx)
	if err != nil {
		return nil, err
	}
	job, err := e.awaitName(ctx)
	if err == nil && job == nil {
		if job, err = e.create(ctx, wanted); apierrors.IsConflict(err) {
			if winner, _ := e.get(ctx); winner != nil { // otherwise the conflict is retried
				job, err = winner, nil
			}
		}
	}
	if err != nil {
		return nil, err
	}
	if job.Labels[childLabel] != e.Name {
		return nil, problem.Refused(e.ref().String(), "is not Slipway's, and %s needs its name", e.cmd.Object).
			Fix("rename %s in the config, or delete the Job", e.cmd.Object)
	}
	return &watched{execution: e, job: job, wanted: wanted, ours: job.same(wanted, creatorAnnotation), since: time.Now()}, nil
}

// wanted clones the workload as it is now.
func (e *execution) wanted(ctx context.Context) (*manifest, error) {
	source := e.From.Ref()
	obj, err := e.Kube.Await(ctx, e.Report, source, func(obj *kube.Object) error {
		if obj == nil {
			return problem.Pending(source.String(), "does not exist, and %s runs in its container", e.cmd.Object).
				Fix("check from, and that the workload is applied no later than this Job")
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	workload, err := kube.Decode[Workload](obj)
	if err != nil {
		return nil, err
	}
	pod, err := clone(workload, e.From)
	if err != nil {
		return nil, err
	}
	image := pod.Spec.Containers[0].Image
	if e.image != "" && e.image != image {
		return nil, problem.Failed(source.String(), "its image changed from %s to %s during this run", e.image, image).
			Fix("run again, so that status and %s see the same image", e.cmd.Step)
	}
	e.image = image
	if e.CA != nil {
		e.CA.withhold(&pod.Spec)
	}
	if withholdToken(&pod.Spec, e.OwnAccount) {
		e.Report.Warn(source.String(), "shares Slipway's ServiceAccount, so its commands get no token", "give Slipway a ServiceAccount of its own")
	}
	return new(newManifest(e.Name, pod, e.cmd, e.creator)), nil
}

func (j *Job) get(ctx context.Context) (*manifest, error) {
	obj, err := j.Kube.Get(ctx, j.ref())
	if err != nil || obj == nil {
		return nil, err
	}
	job, err := kube.Decode[manifest](obj)
	return &job, err
}

// awaitName returns the Job that has the name, or nil once none has and no pod of one runs.
// A deleted Job gives up its name at once, while its pod may still be migrating.
func (e *execution) awaitName(ctx context.Context) (job *manifest, err error) {
	err = e.followPods(ctx, func(pods []pod) (_ bool, err error) {
		if job, err = e.get(ctx); job != nil || err != nil {
			return true, err
		}
		for _, p := range pods {
			if p.exit() == nil && !p.over() {
				e.note(problem.Pending(e.cmd.Object, "Pod/%s of an earlier child Job has not ended", p.Name).
					Fix("if its node is lost, make sure that it is off, then delete the pod with --force"))
				return false, nil
			}
		}
		return true, nil
	})
	return job, err
}

func (e *execution) create(ctx context.Context, wanted *manifest) (*manifest, error) {
	obj, err := wanted.object()
	if err != nil {
		return nil, fmt.Errorf("encoding %s: %w", e.ref(), err)
	}
	if obj, err = e.Kube.Create(ctx, e.ref(), obj); err != nil {
		return nil, err
	}
	job, err := kube.Decode[manifest](obj)
	return &job, err
}

// clear frees the name from a child whose result is not this command's.
func (e *execution) clear(ctx context.Context) error {
	w := e.watched
	if !w.gone && w.job.UID != e.kept {
		_ = w.log.finish(ctx, w.pod) // it is shown only as a courtesy
		for waited := time.Duration(0); waited < collectGrace; waited += collectPoll {
			time.Sleep(collectPoll)
			if job, err := e.get(ctx); err != nil || job == nil || job.UID != w.job.UID {
				break
			}
		}
	}
	if err := e.Kube.Delete(ctx, e.ref(), w.job.UID); err != nil {
		return err
	}
	e.forget()
	return nil
}

func (e *execution) forget() {
	if e.watched != nil {
		e.watched.log.close()
		e.watched = nil
	}
}

func (j *Job) followPods(ctx context.Context, visit func([]pod) (bool, error)) error {
	return j.Kube.Follow(ctx, ref.Pod, j.From.Namespace, childLabel+"="+j.Name, func(objects []kube.Object) (bool, error) {
		pods, err := kube.DecodeAll[pod](objects)
		if err != nil {
			return false, err
		}
		return visit(pods)
	})
}
