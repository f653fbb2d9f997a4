package child

import (
	"context"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/retry"
)

// createOrFind creates the command's child, on the node if one is named, or returns the child that has the name.
func (j *Job) createOrFind(ctx context.Context, cmd Command, creator, node string) (*watch, error) {
	w := &watch{runner: j, cmd: cmd}
	err := retry.Watch(ctx, j.Report, func(note func(error)) (err error) {
		if w.workload, err = j.awaitWorkload(ctx, cmd); err != nil {
			return err
		}
		if w.wanted, err = j.build(w.workload, cmd, creator, node); err != nil {
			return err
		}
		if w.job, err = j.awaitName(ctx, cmd, note); err == nil && w.job == nil {
			w.job, err = j.create(ctx, w.wanted)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	if w.job.Labels[childLabel] != j.Name {
		return nil, problem.Refused(j.ref().String(), "is not Slipway's, and %s needs its name", cmd.Object).
			Fix("rename %s in the config, or delete the Job", cmd.Object)
	}
	w.ours = w.job.same(w.wanted, creatorAnnotation)
	return w, nil
}

func (j *Job) awaitWorkload(ctx context.Context, cmd Command) (Workload, error) {
	source := j.From.Ref()
	obj, err := j.Kube.Await(ctx, j.Report, source, func(obj *kube.Object) error {
		if obj == nil {
			return problem.Pending(source.String(), "does not exist, and %s runs in its container", cmd.Object).
				Fix("check from, and that the workload is applied no later than this Job")
		}
		return nil
	})
	if err != nil {
		return Workload{}, err
	}
	return kube.Decode[Workload](obj)
}

// build makes the command's child from the workload.
func (j *Job) build(workload Workload, cmd Command, creator, node string) (*manifest, error) {
	source := j.From.Ref()
	pod, err := clone(workload, j.From)
	if err != nil {
		return nil, err
	}
	image := pod.Spec.Containers[0].Image
	if j.image != "" && j.image != image {
		return nil, problem.Failed(source.String(), "its image changed from %s to %s during this run", j.image, image).
			Fix("run again, so that every command of %s runs in the same image", cmd.Object)
	}
	j.image = image
	if j.Hold != "" {
		dropHold(&pod.Spec, j.Hold)
	}
	if j.CA != nil {
		j.CA.withhold(&pod.Spec)
	}
	if withholdToken(&pod.Spec, j.OwnAccount) {
		j.Report.Warn(source.String(), "shares Slipway's ServiceAccount, so its commands get no token", "give Slipway a ServiceAccount of its own")
	}
	job := newManifest(j.Name, pod, cmd, creator)
	if cmd.Occasion != "" {
		job.Annotations[occasionAnnotation] = digest([]string{cmd.Occasion, string(workload.UID)})
	}
	// The rest stays out of the pod's digest: it does not change what the command does.
	startProxyFirst(&job.Spec.Template)
	if node != "" {
		requireNode(&job.Spec.Template.Spec, node)
	}
	return &job, nil
}

// awaitName returns the Job that has the name, or nil once none has and no pod of one runs.
// A deleted Job may give up its name at once, while its pod is still migrating.
func (j *Job) awaitName(ctx context.Context, cmd Command, note func(error)) (job *manifest, err error) {
	err = j.followPods(ctx, func(pods []pod) (_ bool, err error) {
		job, err = j.get(ctx)
		running := slices.IndexFunc(pods, func(p pod) bool { return !p.commandEnded() })
		switch {
		case job != nil && job.DeletionTimestamp != nil:
			note(problem.Pending(j.ref().String(), "it is being deleted, and waits for the finalizers %s", strings.Join(job.Finalizers, ", ")).
				Fix("%s needs its name; see why they are not removed", cmd.Object))
		case err == nil && job == nil && running >= 0:
			note(problem.Pending(cmd.Object, "Pod/%s of an earlier child Job has not ended", pods[running].Name).
				Fix("if its node is lost, make sure that it is off, then delete the pod with --force"))
		default:
			return true, err
		}
		return false, nil
	})
	return job, err
}

// create returns another run's child if that was first.
func (j *Job) create(ctx context.Context, wanted *manifest) (*manifest, error) {
	if err := retry.Stopped(ctx); err != nil {
		return nil, err
	}
	job, err := decodeManifest(j.Kube.Create(ctx, j.ref(), wanted))
	if apierrors.IsConflict(err) {
		if winner, _ := j.get(ctx); winner != nil { // otherwise the conflict is retried
			return winner, nil
		}
	}
	return job, err
}
