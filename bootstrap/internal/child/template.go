package child

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/ref"
	"github.com/slipway-k8s/slipway/internal/report"
	"github.com/slipway-k8s/slipway/internal/retry"
)

// jobPoll spaces the looks at a Job and its pods. The Job itself is watched, so its end is seen at once.
const jobPoll = 2 * time.Second

// Template runs a PodTemplate as a Job of the same name.
//
// The Job stays when it has ended: pods may wait for it by name, and it shows a run
// that was killed whether the work is done. The PodTemplate owns it, so it goes at an uninstall.
type Template struct {
	Kube   *kube.Client
	Report *report.Reporter
	// Object is the task, for messages.
	Object string
	wanted *manifest
}

// NewTemplate prepares the Job for an occasion. Any Job of that occasion that succeeds counts, whichever run made it.
func NewTemplate(client *kube.Client, reporter *report.Reporter, object string, source corev1.PodTemplate, occasion string) (*Template, error) {
	var job manifest
	at := ref.PodTemplate.Named("", source.Name).String()
	if err := yaml.UnmarshalStrict([]byte(source.Annotations[config.JobSpecAnnotation]), &job.Spec); err != nil {
		return nil, problem.Invalid(at, "its annotation %s is not a Job's spec: %w", config.JobSpecAnnotation, err).
			Fix(`write it as JSON, such as {"backoffLimit": 2}`)
	}
	if source.Template.Spec.RestartPolicy == corev1.RestartPolicyAlways {
		return nil, problem.Invalid(at, "its restartPolicy is Always, which a Job cannot have").Fix("set it to Never or OnFailure")
	}
	job.Name, job.Spec.Template, job.Spec.TTLSecondsAfterFinished = source.Name, *source.Template.DeepCopy(), nil
	dropRepeats(&job.Spec.Template.Spec)
	job.Labels = map[string]string{}
	maps.Copy(job.Labels, source.Labels)
	job.Labels[childLabel] = source.Name
	job.Annotations = map[string]string{
		podAnnotation:      digest(source.Template) + digest([]string{source.Annotations[config.JobSpecAnnotation]}),
		occasionAnnotation: digest([]string{occasion, string(source.UID)}),
	}
	// An owner also keeps Argo CD from pruning it for its labels.
	job.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: ref.PodTemplate.Kind, Name: source.Name, UID: source.UID}}
	return &Template{Kube: client, Report: reporter, Object: object, wanted: &job}, nil
}

// Run returns once a Job of the occasion is complete. If ctx ends, one that has started goes on, and the next run finds it.
func (t *Template) Run(ctx context.Context) error {
	var last sighting
	err := retry.Watch(ctx, t.Report, func(note func(error)) (err error) {
		for {
			if last, err = t.look(ctx, last); err != nil {
				return err
			}
			switch next, cause := last.next(t.wanted); next {
			case succeed:
				return nil
			case fail:
				return problem.Failed(t.Object, "%s %s", t.ref(), cause).Fix("%s; the next run tries it again", t.inspect())
			case create:
				last.awaited, err = true, t.create(ctx)
			case replace:
				last.awaited, err = false, cmp.Or(retry.Stopped(ctx), t.Kube.Delete(ctx, t.ref(), last.job.UID))
			case await:
				note(problem.Pending(t.Object, "%s %s", t.ref(), cause).Fix("%s; raise timeout if it needs longer", t.inspect()))
				last.awaited, err = last.job != nil && last.job.same(t.wanted, occasionAnnotation), t.pause(ctx, last.job)
			}
			if err != nil {
				return err
			}
		}
	})
	if err != nil {
		t.abandon(ctx, last)
	}
	return err
}

func (t *Template) ref() ref.Ref { return ref.Job.Named("", t.wanted.Name) }

func (t *Template) inspect() string {
	kubectl := "kubectl -n " + t.Kube.Namespace()
	return "see " + kubectl + " describe job/" + t.wanted.Name + ", and " + kubectl + " logs job/" + t.wanted.Name + " --all-containers"
}

// look reads the Job and the pods of every Job that has had its name. After a failure it returns the last sighting.
func (t *Template) look(ctx context.Context, last sighting) (_ sighting, err error) {
	now := sighting{awaited: last.awaited}
	if now.job, err = decodeManifest(t.Kube.Get(ctx, t.ref())); err != nil {
		return last, err
	}
	selector := kube.Selector{Labels: batchv1.JobNameLabel + "=" + t.wanted.Name}
	if now.pods, err = kube.ListAs(ctx, t.Kube, ref.Pod.Named("", ""), selector, kube.Decode[pod]); err != nil {
		return last, err
	}
	if now.job == nil || now.job.finished() || now.isWorking() || time.Since(now.job.CreationTimestamp.Time) < jobPoll {
		return now, nil
	}
	subject := now.job.UID
	if live := now.livePods(); len(live) > 0 {
		subject = live[0].UID
	}
	now.warning, err = warningFor(ctx, t.Kube, "", subject)
	return now, err
}

func (t *Template) create(ctx context.Context) error {
	if err := retry.Stopped(ctx); err != nil {
		return err
	}
	if _, err := t.Kube.Create(ctx, t.ref(), t.wanted); !apierrors.IsConflict(err) {
		return err
	}
	return nil // another run was first
}

// pause returns once the Job has changed, or it is time to look at its pods again.
func (t *Template) pause(ctx context.Context, job *manifest) error {
	limited, cancel := context.WithTimeout(ctx, jobPoll)
	defer cancel()
	if job == nil {
		retry.Pause(limited, jobPoll/4)
	} else if _, err := t.Kube.Await(limited, unheard{}, t.ref(), func(obj *kube.Object) error {
		if obj != nil && obj.GetResourceVersion() == job.ResourceVersion {
			return problem.Pending(t.ref().String(), "it has not changed")
		}
		return nil
	}); err != nil && limited.Err() == nil {
		return err
	}
	return cmp.Or(ctx.Err(), retry.Stopped(ctx))
}

// unheard is for a wait inside one that tells of itself.
type unheard struct{}

func (unheard) Waiting(*problem.Problem, time.Duration) {}

// abandon deletes a Job that cannot start: it could start hours later, beside the pods of another release.
func (t *Template) abandon(ctx context.Context, last sighting) {
	if last.job == nil || last.job.finished() || !last.job.same(t.wanted, occasionAnnotation) {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), withdrawLimit)
	defer cancel()
	if last.obstacle() == "" || last.hasBegun() || t.Kube.Delete(ctx, t.ref(), last.job.UID) != nil {
		t.Report.Warn(t.Object, t.ref().String()+" goes on although this run ends", "the next run waits for it; to stop it, delete the Job")
	}
}

// sighting is the Job that has a template's name, if any.
type sighting struct {
	job  *manifest
	pods []pod
	// warning is the newest warning event about a Job or pod that does not run.
	warning string
	// awaited says that this run has made the Job, or has seen it under way. Only then is its failure this run's.
	awaited bool
}

// move is what to do about a sighting.
type move int

const (
	await move = iota
	create
	replace
	succeed
	fail
)

// next decides. The text says, after the Job's name, what is awaited or how it failed.
func (s sighting) next(wanted *manifest) (move, string) {
	live := s.livePods()
	switch {
	case s.job == nil && len(live) > 0:
		return await, "waits for Pod/" + live[0].Name + " of an earlier Job to end"
	case s.job == nil:
		return create, ""
	case s.job.DeletionTimestamp != nil:
		return await, "is being deleted, and waits for the finalizers " + strings.Join(s.job.Finalizers, ", ")
	}
	ours, failure := s.job.same(wanted, occasionAnnotation), s.job.condition(batchv1.JobFailed)
	switch {
	case ours && s.job.condition(batchv1.JobComplete) != nil:
		return succeed, ""
	case ours && failure != nil && s.awaited:
		return fail, "failed: " + joinReason(failure.Reason, failure.Message)
	case s.job.finished():
		return replace, ""
	case ours && s.job.same(wanted, podAnnotation):
	case s.isWorking():
		return await, "is still running for an earlier release"
	case !ours || !slices.ContainsFunc(s.pods, func(p pod) bool { return p.Status.Phase == corev1.PodSucceeded }):
		// Its template may have been corrected since, and it would keep the name for ever.
		return replace, ""
	}
	if obstacle := s.obstacle(); obstacle != "" {
		return await, "does not get on: " + obstacle
	}
	return await, "is running"
}

func (s sighting) livePods() []pod {
	return slices.DeleteFunc(slices.Clone(s.pods), func(p pod) bool { return p.finished() })
}

// isWorking reports whether a main container runs. Init containers often only wait.
func (s sighting) isWorking() bool {
	return slices.ContainsFunc(s.livePods(), func(p pod) bool {
		return slices.ContainsFunc(p.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return c.State.Running != nil })
	})
}

// hasBegun reports whether any pod has come as far as its main containers.
func (s sighting) hasBegun() bool {
	return slices.ContainsFunc(s.pods, func(p pod) bool { return p.Status.Phase != corev1.PodPending })
}

func (s sighting) obstacle() string {
	if live := s.livePods(); len(live) > 0 {
		return cmp.Or(live[0].obstacle(), s.warning, live[0].slowInit(time.Now().Add(-usualStart)))
	}
	return s.warning
}
