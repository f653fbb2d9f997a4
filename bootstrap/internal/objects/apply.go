package objects

import (
	"context"
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-k8s/slipway/bootstrap/internal/secrets"
	"github.com/slipway-k8s/slipway/bootstrap/internal/step"
	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/ref"
	"github.com/slipway-k8s/slipway/internal/report"
)

// manifestAnnotation holds the digest of the manifest that an object last followed.
const manifestAnnotation = "slipway/manifest"

// entry is an entry of objects.
type entry struct {
	config.Object
	env      step.Env
	at       ref.Ref
	manifest *kube.Object
	digest   string
}

// Create makes each object that is absent, and applies each whose manifest has changed.
func Create(ctx context.Context, env step.Env) error {
	for _, o := range env.Config.Objects {
		manifest, err := kube.Encode(json.RawMessage(o.Manifest.JSON))
		if err != nil {
			return err
		}
		sorted, _ := json.Marshal(manifest.Object) // it was decoded from JSON
		e := entry{o, env, objectRef(o), manifest, secrets.Digest(map[string][]byte{"manifest": sorted})}
		if err := env.Converge(ctx, e.observe); err != nil {
			return err
		}
	}
	return nil
}

func (e entry) observe(ctx context.Context) ([]step.Change, error) {
	live, err := e.env.Kube.Get(ctx, e.at)
	if err != nil {
		return nil, err
	}
	c, write := step.Line(stepObjects, e.at.String(), report.Updated, "its manifest has changed"), e.update
	switch {
	case live == nil:
		c.Action, c.Reason, write = report.Created, "", e.create
	case live.GetAnnotations()[manifestAnnotation] == e.digest:
		return []step.Change{step.Line(stepObjects, e.at.String(), report.Unchanged, "")}, nil
	case live.GetAnnotations()[manifestAnnotation] == "":
		c.Reason, write = "it follows its manifest from now on", e.adopt
	}
	return []step.Change{c.By(func(ctx context.Context) error {
		return pastWebhooks(ctx, e.env, e.Object, func(exempt bool) error {
			// A new object is marked even if no webhook objects: the installer may not have applied it yet.
			unadmitted := len(e.BypassWebhooks) > 0 && (exempt || live == nil || live.GetAnnotations()[unadmittedAnnotation] != "")
			body, err := e.body(live, unadmitted)
			if err != nil {
				return err
			}
			return write(ctx, body, live)
		})
	})}, nil
}

// body returns the manifest with Slipway's annotations.
func (e entry) body(live *kube.Object, unadmitted bool) (*kube.Object, error) {
	body := e.manifest.DeepCopy()
	if annotations, _, _ := unstructured.NestedFieldNoCopy(body.Object, "metadata", "annotations"); annotations == nil {
		body.SetAnnotations(map[string]string{})
	}
	if err := unstructured.SetNestedField(body.Object, e.digest, "metadata", "annotations", manifestAnnotation); err != nil {
		return nil, problem.Failed(e.at.String(), "its metadata.annotations is not a map").Fix("correct the manifest")
	}
	// A manifest may hold no Secret's data. An apply without them would erase those that an earlier version stored.
	if live != nil && e.at.Resource == ref.Secret {
		if writers := step.Writers(live.GetManagedFields()).Of("data"); slices.ContainsFunc(writers, step.IsOwn) {
			body.Object["data"] = live.Object["data"]
		}
	}
	if unadmitted {
		return body, unstructured.SetNestedField(body.Object, "true", "metadata", "annotations", unadmittedAnnotation)
	}
	return body, nil
}

func (e entry) create(ctx context.Context, body, _ *kube.Object) error {
	_, err := e.env.Kube.Create(ctx, e.at, body)
	return err
}

func (e entry) update(ctx context.Context, body, live *kube.Object) error {
	_, err := e.env.Kube.Apply(ctx, e.at, body, live.GetResourceVersion(), true)
	if kube.CannotApply(err) {
		return problem.From(err).Fix("correct the manifest; if the field cannot be changed, delete the object to have it created again")
	}
	return err
}

// adopt is for an object with no digest. Nothing shows whether its manifest has changed or another writer
// has changed it, so that writer's values stay.
func (e entry) adopt(ctx context.Context, body, live *kube.Object) error {
	_, err := e.env.Kube.Apply(ctx, e.at, body, live.GetResourceVersion(), false)
	if !kube.CannotApply(err) {
		return err
	}
	e.env.Report.Warn(e.at.String(), "it differs from its manifest, and is left as it is until that changes: "+problem.From(err).Cause.Error(),
		"if the manifest is right, edit the object to match")
	noted := step.Metadata{ResourceVersion: live.GetResourceVersion(), Annotations: map[string]string{manifestAnnotation: e.digest}}
	_, err = e.env.Kube.Patch(ctx, e.at, types.MergePatchType, map[string]step.Metadata{"metadata": noted})
	return err
}
