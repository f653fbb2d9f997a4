package rollout

import (
	"context"
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-k8s/slipway/bootstrap/internal/keys"
	"github.com/slipway-k8s/slipway/bootstrap/internal/step"
	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/ref"
	"github.com/slipway-k8s/slipway/internal/report"
)

// shelf holds the hold's ConfigMap as the run last saw it, or as a plan would have left it.
type shelf struct {
	configMap step.ConfigMap
	book      *keys.Book
}

func readShelf(ctx context.Context, env step.Env) (shelf, error) {
	m, err := step.ReadConfigMap(ctx, env.Kube, env.Config.Hold.Ref())
	if err != nil {
		return shelf{}, err
	}
	return shelfOf(m)
}

func shelfOf(m step.ConfigMap) (shelf, error) {
	book, err := keys.Parse(m.Data, m.Metadata.Annotations)
	if err != nil {
		return shelf{}, problem.Refused(m.Ref.String(), "%w", err).
			Fix("restore it from a backup; or remove it, and Slipway no longer knows which rollbacks to refuse")
	}
	return shelf{m, book}, nil
}

// Book returns the keys as the run last saw them. It is empty without a hold.
func (h Hold) Book() *keys.Book {
	if h.last == nil {
		return &keys.Book{}
	}
	return h.last.book
}

// Amend changes the book, settles its keys, and wakes the pods of those that open. Without a hold it does nothing.
// It calls edit with a fresh book for each attempt, and once more to see that nothing is left to do.
func (h Hold) Amend(ctx context.Context, env step.Env, edit func(*keys.Book) error) error {
	if h.last == nil {
		return nil
	}
	before := h.Book()
	err := env.Converge(ctx, func(ctx context.Context) ([]step.Change, error) { return h.observeBook(ctx, env, edit) })
	if err == nil && !env.Policy.Plans() && env.Config.Hold.Wake {
		h.wake(ctx, env, h.Book().Opened(before))
	}
	return err
}

func (h Hold) observeBook(ctx context.Context, env step.Env, edit func(*keys.Book) error) (_ []step.Change, err error) {
	was := *h.last
	if !env.Policy.Plans() {
		if was, err = readShelf(ctx, env); err != nil {
			return nil, err
		}
	}
	now, _ := shelfOf(was.configMap) // a copy to change
	now.book.Restore(h.passed)
	if err := edit(now.book); err != nil {
		return nil, err
	}
	inUse, err := h.keysInUse(ctx, env, now.book.Due())
	if err != nil {
		return nil, err
	}
	now.book.Settle(h.key, inUse)

	stored := was.configMap
	now.configMap.Data, now.configMap.Metadata.Annotations = now.book.Encode()
	*h.last = now
	isSame := maps.Equal(now.configMap.Data, stored.Data)
	for name, value := range now.configMap.Metadata.Annotations {
		isSame = isSame && stored.Metadata.Annotations[name] == value
	}
	if isSame {
		return nil, nil
	}
	change := step.Line(stepHold, stored.Ref.String(), stored.WriteAction(), now.book.Since(was.book))
	return []step.Change{change.By(func(ctx context.Context) error {
		if !stored.Exists() {
			stored.Metadata.OwnerReferences = releaseAsOwner(ctx, env)
		}
		return stored.WriteAnnotated(ctx, env.Kube, now.configMap.Data, now.configMap.Metadata.Annotations)
	})}, nil
}

// releaseAsOwner has the keys go when the release is uninstalled, so that the next install is held. It is best effort.
func releaseAsOwner(ctx context.Context, env step.Env) []metav1.OwnerReference {
	name := env.Policy.Release.ConfigMap
	if name == "" {
		return nil
	}
	obj, _ := env.Kube.Get(ctx, ref.ConfigMap.Named("", name))
	if obj == nil {
		return nil
	}
	return []metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: name, UID: obj.GetUID()}}
}

// adopt gives an owner to a ConfigMap that Slipway made without one. Some clusters allow that only at creation.
func (h Hold) adopt(ctx context.Context, env step.Env) {
	m := h.last.configMap
	if len(m.Metadata.OwnerReferences) > 0 || !m.IsSlipways() {
		return
	}
	if owners := releaseAsOwner(ctx, env); owners != nil {
		patch := map[string]step.Metadata{"metadata": {OwnerReferences: owners}}
		if _, err := env.Kube.Patch(ctx, m.Ref, types.MergePatchType, patch); err == nil {
			env.Report.Outcome(step.Line(stepHold, m.Ref.String(), report.Updated, "it now goes when the release is uninstalled").Outcome)
		}
	}
}

// keysInUse returns those of the due keys that some pod needs, or may need again.
// It looks at the whole namespace: a CronJob, or another config's workload, may wait for the same ConfigMap.
func (h Hold) keysInUse(ctx context.Context, env step.Env, due []string) ([]string, error) {
	if len(due) == 0 {
		return nil, nil
	}
	used, err := listKeysInUse(ctx, env)
	if kube.LacksRight(err) {
		p := problem.From(err)
		env.Report.Warn(h.ref.String(), "no key is closed, since those in use cannot be listed: "+p.Cause.Error(), p.Hint)
		return due, nil
	}
	return used, err
}
