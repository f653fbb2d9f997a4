package child

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/ref"
	"github.com/slipway-k8s/slipway/internal/report"
	"github.com/slipway-k8s/slipway/internal/retry"
)

const (
	// collectGrace is the time that another run gets to read its child's result.
	collectGrace = time.Second
	// withdrawLimit is for the one request that is sent after the run's time is up.
	withdrawLimit = 5 * time.Second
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
	// Hold is the name of the hold's ConfigMap, if it is in the workload's namespace.
	Hold string
	// ReadSecret returns a Secret of that namespace for masking, or nil if it may not be read.
	ReadSecret func(ctx context.Context, name string) map[string][]byte

	image string    // of the first command; all others must run in it too
	kept  types.UID // a failed child whose result has been returned
	idle  bool
}

// IsIdle implements Runner.
func (j *Job) IsIdle() bool { return j.idle }

// Run implements Runner. If ctx ends, a child that has started goes on, and the next run finds it.
func (j *Job) Run(ctx context.Context, cmd Command) (Result, error) {
	creator, node := rand.Text(), ""
	j.idle = false
	for {
		w, err := j.createOrFind(ctx, cmd, creator, node)
		if err != nil {
			return Result{}, err
		}
		if err := w.await(ctx); err != nil {
			j.abandon(ctx, w)
			return Result{}, err
		}
		if w.moveTo != "" {
			node = w.moveTo
			j.Report.Warn(cmd.Object, fmt.Sprintf("%s moves to Node/%s, where %s has their claim", j.ref(), node, j.From.Ref()), "")
			if err := j.delete(retry.Unstoppable(ctx), w.job); err != nil {
				return Result{}, err
			}
			continue
		}
		if w.ours {
			return j.collect(retry.Unstoppable(ctx), w)
		}
		if err := j.clear(ctx, w); err != nil {
			return Result{}, err
		}
		if cmd.AskedBy != "" && cmd.AskedBy != w.job.step() {
			return Result{}, ErrOvertaken
		}
	}
}

// collect takes the result of the command's own child, and deletes the child unless it failed.
func (j *Job) collect(ctx context.Context, w *watch) (result Result, err error) {
	defer w.log.close()
	err = retry.Until(ctx, j.Report, func() (err error) {
		result, err = w.result(ctx)
		return err
	})
	j.idle = w.pod != nil && w.pod.commandEnded()
	if err == nil {
		err = w.cmd.noteSuccess(ctx, result)
	}
	if errors.Is(err, ErrLost) || err == nil && w.cmd.Accepts(result) {
		if err := j.delete(ctx, w.job); err != nil {
			return Result{}, err
		}
	} else {
		j.kept = w.job.UID
	}
	return result, err
}

// clear frees the name from a child whose result is not this command's.
func (j *Job) clear(ctx context.Context, w *watch) error {
	defer w.log.close()
	if !w.gone && w.job.UID != j.kept {
		_ = w.log.finish(ctx, w.pod) // it is shown only as a courtesy
		j.awaitOwnRun(ctx, w.job)
	}
	return j.delete(ctx, w.job)
}

// awaitOwnRun returns once the run that made the child has deleted it, or has had time to.
func (j *Job) awaitOwnRun(ctx context.Context, ended *manifest) {
	ctx, cancel := context.WithTimeout(ctx, collectGrace)
	defer cancel()
	for {
		if job, err := j.get(ctx); err != nil || job == nil || job.UID != ended.UID {
			return
		}
		time.Sleep(collectGrace / 5)
	}
}

// abandon leaves a running child to the next run. One that cannot start is
// deleted: it could start hours later, beside the pods of another release.
func (j *Job) abandon(ctx context.Context, w *watch) {
	w.log.close()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), withdrawLimit)
	defer cancel()
	if w.ours && w.obstacle() != "" && j.Kube.Delete(ctx, j.ref(), w.job.UID) == nil {
		j.idle = true
		return
	}
	j.Report.Warn(w.cmd.Object, fmt.Sprintf("%s goes on in %s although this run ends", w.job.step(), j.ref()),
		"the next run waits for it; to stop it, delete the Job")
}

func (j *Job) ref() ref.Ref { return ref.Job.Named(j.From.Namespace, j.Name) }

func (j *Job) get(ctx context.Context) (*manifest, error) {
	return decodeManifest(j.Kube.Get(ctx, j.ref()))
}

func (j *Job) delete(ctx context.Context, job *manifest) error {
	return retry.Until(ctx, j.Report, func() error { return j.Kube.Delete(ctx, j.ref(), job.UID) })
}

// followPods shows visit the pods of every Job that has had the name.
func (j *Job) followPods(ctx context.Context, visit func([]pod) (done bool, err error)) error {
	return kube.Follow(ctx, j.Kube, ref.Pod.Named(j.From.Namespace, ""), childLabel+"="+j.Name, visit)
}
