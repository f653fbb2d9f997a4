package bootstrap

import (
	"context"
	"encoding/json"
	"maps"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/ref"
	"github.com/slipway-k8s/slipway/internal/report"
	"github.com/slipway-k8s/slipway/internal/retry"
)

const (
	stepObjects = "objects"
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

func (r *run) createObjects(ctx context.Context) error {
	for _, o := range r.cfg.Objects {
		at := objectRef(o)
		err := r.converge(ctx, func(ctx context.Context) ([]change, error) {
			live, err := r.kube.Get(ctx, at)
			if live != nil {
				return []change{outcome(stepObjects, at.String(), report.Unchanged, "")}, nil
			}
			created := outcome(stepObjects, at.String(), report.Created, "")
			return []change{created.by(func(ctx context.Context) error { return r.createObject(ctx, o) })}, err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *run) createObject(ctx context.Context, o config.Object) error {
	obj, err := kube.Encode(json.RawMessage(o.Manifest.JSON))
	if err != nil {
		return err
	}
	if len(o.BypassWebhooks) == 0 {
		_, err = r.kube.Create(ctx, objectRef(o), obj)
		return err
	}
	// Marked even if no webhook objects: the installer may not have applied it yet.
	annotations := map[string]string{unadmittedAnnotation: "true"}
	maps.Copy(annotations, obj.GetAnnotations())
	obj.SetAnnotations(annotations)
	return r.createPastWebhooks(ctx, o, obj)
}

// admitObjects shows each marked object to its webhooks, now that they serve.
func (r *run) admitObjects(ctx context.Context) error {
	for _, o := range r.cfg.Objects {
		if len(o.BypassWebhooks) == 0 || r.plan {
			continue
		}
		if err := retry.Until(ctx, r.report, func() error { return r.admitObject(ctx, o) }); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) admitObject(ctx context.Context, o config.Object) error {
	at := objectRef(o)
	live, err := r.kube.Get(ctx, at)
	if live == nil || live.GetAnnotations()[unadmittedAnnotation] == "" {
		return err
	}
	if r.noWait != "" {
		r.tell(outcome(stepVerify, at.String(), report.Skipped, "a later run shows it to its webhooks ("+r.noWait+")"))
		return nil
	}
	for _, webhooks := range o.BypassWebhooks {
		if obj, err := r.kube.Get(ctx, webhooks.Ref()); err != nil {
			return err
		} else if obj == nil && !webhooks.Optional {
			return absent(webhooks.Ref())
		}
	}

	// The stored object is judged, not the manifest: it is never updated from the config.
	switch err := r.kube.Admit(ctx, at, asNew(live)); {
	case kube.Denied(err):
		return problem.Failed(at.String(), "its webhook rejects it: %w", problem.From(err).Cause).
			Fix("correct the manifest in the config, then edit the object to match, or delete it. "+
				"If the webhook objects only because the object exists, remove its annotation %s", unadmittedAnnotation)
	case kube.UnreachableWebhook(err) != "":
		return problem.Pending(at.String(), "its webhook does not serve yet: %w", problem.From(err).Cause).
			Fix("check the webhook's pods, and list its Deployment in workloads")
	case err != nil:
		return err
	}
	unmark := map[string]any{"metadata": map[string]any{"annotations": map[string]any{unadmittedAnnotation: nil}}}
	if _, err := r.kube.Patch(ctx, at, types.MergePatchType, unmark); err != nil {
		return err
	}
	r.tell(outcome(stepVerify, at.String(), report.Verified, "its webhooks admit it"))
	return nil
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
