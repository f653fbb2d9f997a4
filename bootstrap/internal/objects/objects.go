// Package objects applies the objects that a config lists, past their webhooks if need be,
// and waits for those that others make.
package objects

import (
	"context"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-k8s/slipway/bootstrap/internal/step"
	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/ref"
	"github.com/slipway-k8s/slipway/internal/report"
)

const (
	stepObjects = "objects"
	stepVerify  = "verify"
	// unadmittedAnnotation marks an object that its webhooks may not have seen.
	// It is written with the object, so no kill can lose the check that is owed.
	unadmittedAnnotation = "slipway/unadmitted"
)

// objectRef names the object in the version that its manifest is written for.
func objectRef(o config.Object) ref.Ref {
	at := o.Ref()
	if at.Resource.Kind == "" {
		at.Resource.Version = o.Manifest.APIVersion[strings.Index(o.Manifest.APIVersion, "/")+1:]
	}
	return at
}

// Admit shows each marked object to its webhooks, now that they serve.
func Admit(ctx context.Context, env step.Env) error {
	for _, o := range env.Config.Objects {
		if len(o.BypassWebhooks) == 0 {
			continue
		}
		err := env.Converge(ctx, func(ctx context.Context) ([]step.Change, error) { return observeUnadmitted(ctx, env, o) })
		if err != nil {
			return err
		}
	}
	return nil
}

func observeUnadmitted(ctx context.Context, env step.Env, o config.Object) ([]step.Change, error) {
	at := objectRef(o)
	live, err := env.Kube.Get(ctx, at)
	if live == nil || live.GetAnnotations()[unadmittedAnnotation] == "" {
		return nil, err
	}
	if why := env.Policy.NoWait(); why != "" {
		return []step.Change{step.Line(stepVerify, at.String(), report.Skipped, "a later run shows it to its webhooks ("+why+")")}, nil
	}
	for _, webhooks := range o.BypassWebhooks {
		if obj, err := env.Kube.Get(ctx, webhooks.Ref()); err != nil {
			return nil, err
		} else if obj == nil && !webhooks.Optional {
			return nil, step.Absent(webhooks.Ref())
		}
	}
	admitted := step.Line(stepVerify, at.String(), report.Verified, "its webhooks admit it")
	return []step.Change{admitted.By(func(ctx context.Context) error { return admit(ctx, env, at, live) })}, nil
}

// admit replays the create as a dry run, and removes the mark if the webhooks allow it.
func admit(ctx context.Context, env step.Env, at ref.Ref, live *kube.Object) error {
	switch err := env.Kube.Admit(ctx, at, asNew(live)); {
	case kube.Denied(err):
		return problem.Failed(at.String(), "its webhook rejects it: %w", problem.From(err).Cause).
			Fix("correct the manifest in the config. "+
				"If the webhook objects only because the object exists, remove its annotation %s", unadmittedAnnotation)
	case kube.UnreachableWebhook(err) != "":
		return problem.Pending(at.String(), "its webhook does not serve yet: %w", problem.From(err).Cause).
			Fix("check the webhook's pods, and list its Deployment in workloads")
	case err != nil:
		return err
	}
	unmark := map[string]any{"metadata": map[string]any{"annotations": map[string]any{unadmittedAnnotation: nil}}}
	_, err := env.Kube.Patch(ctx, at, types.MergePatchType, unmark)
	return err
}

// asNew returns the object without what the server added to it.
func asNew(live *kube.Object) *kube.Object {
	obj := live.DeepCopy()
	delete(obj.Object, "metadata")
	delete(obj.Object, "status")
	obj.SetLabels(live.GetLabels())
	obj.SetAnnotations(live.GetAnnotations())
	return obj
}
