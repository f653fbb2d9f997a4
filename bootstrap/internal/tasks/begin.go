package tasks

import (
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-k8s/slipway/bootstrap/internal/step"
	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/ref"
	"github.com/slipway-k8s/slipway/internal/report"
)

// Begin awaits this release's PodTemplates, and records whether it is an install or an upgrade.
// It must come before any restart, which would replace the pods that tell.
func Begin(ctx context.Context, env step.Env) (s Schedule, err error) {
	if !env.Policy.Releases() || !slices.ContainsFunc(env.Config.Tasks, config.Task.NeedsRecord) {
		return s, nil
	}
	s.templates = map[string]corev1.PodTemplate{}
	for _, task := range env.Config.Tasks {
		if task.Template != "" {
			if s.templates[task.Template], err = awaitTemplate(ctx, env, task); err != nil {
				return s, err
			}
		}
	}
	err = env.Converge(ctx, func(ctx context.Context) (changes []step.Change, err error) {
		s.record, changes, err = observeRecord(ctx, env)
		return changes, err
	})
	return s, err
}

func awaitTemplate(ctx context.Context, env step.Env, task config.Task) (template corev1.PodTemplate, err error) {
	at, release := task.TemplateRef(), env.Config.TaskRecord.Release
	err = env.Until(ctx, func() error {
		obj, err := env.Kube.Get(ctx, at)
		if err != nil {
			return err
		}
		var verdict *problem.Problem
		if obj == nil {
			verdict = problem.Pending(at.String(), "it does not exist")
		} else if have := obj.GetAnnotations()[config.ReleaseAnnotation]; have != release {
			verdict = problem.Pending(at.String(), "its annotation %s is %q, not this release's %q", config.ReleaseAnnotation, have, release)
		}
		switch {
		case verdict == nil:
			template, err = kube.Decode[corev1.PodTemplate](obj)
			return err
		case env.Policy.Plans():
			env.Note(stepTasks, at.String(), report.Skipped, verdict.Cause.Error()+step.WouldWait)
			return nil
		}
		return verdict.Fix("apply it no later than this Job, with the annotation %s equal to taskRecord.release", config.ReleaseAnnotation)
	})
	return template, err
}

func observeRecord(ctx context.Context, env step.Env) (now record, _ []step.Change, err error) {
	stored, err := step.ReadConfigMap(ctx, env.Kube, env.Config.TaskRecord.Ref())
	if err != nil {
		return now, nil, err
	}
	var configMap *kube.Object
	if name := env.Policy.Release.ConfigMap; name != "" {
		if configMap, err = env.Kube.Get(ctx, ref.ConfigMap.Named("", name)); err != nil {
			return now, nil, err
		}
	}
	if isLeftOver(stored, configMap) {
		return now, nil, problem.Pending(stored.Ref.String(), "it is left from before an uninstall, and is about to be deleted").
			Fix("check that kube-controller-manager is running")
	}
	was, known := parseRecord(stored.Data)
	switch {
	case known:
	case len(stored.Data) > 0:
		return now, nil, problem.Refused(stored.Ref.String(), "it has data, but its key %s is neither true nor false", installedKey).
			Fix("correct that key, or give taskRecord a ConfigMap of its own")
	default:
		if was, err = firstRecord(ctx, env, configMap); err != nil {
			return now, nil, err
		}
	}
	now = was.enter(env.Config.TaskRecord.Release, env.Config.Tasks)
	if maps.Equal(now.encode(), stored.Data) {
		return now, nil, nil
	}
	reason := "this release is an " + string(now.operation)
	if !known && was.installed {
		reason += ", since the application was there before its tasks"
	}
	change := step.Line(stepTasks, stored.Ref.String(), stored.WriteAction(), reason)
	return now, []step.Change{change.By(func(ctx context.Context) error { return store(ctx, env, stored, now, ownedBy(configMap)) })}, nil
}

func store(ctx context.Context, env step.Env, stored step.ConfigMap, r record, owners []metav1.OwnerReference) error {
	adopts := stored.Exists() && len(stored.Metadata.OwnerReferences) == 0 && owners != nil
	stored.Metadata.OwnerReferences = owners
	if err := stored.Write(ctx, env.Kube, r.encode()); err != nil || !adopts {
		return err
	}
	// A person made it. Some clusters let an owner be set only at creation.
	patch := map[string]step.Metadata{"metadata": {OwnerReferences: owners}}
	if _, err := env.Kube.Patch(ctx, stored.Ref, types.MergePatchType, patch); err != nil {
		env.Report.Warn(stored.Ref.String(), "it could not be given an owner, so it will outlast an uninstall", "delete it then yourself")
	}
	return nil
}
