package kube

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/ref"
	"github.com/slipway-k8s/slipway/internal/retry"
)

// rereadAfter bounds the harm of a watch that has silently died.
const rereadAfter = 15 * time.Second

// Await returns the object once judge has anything but a pending problem to say
// of it. An absent object is judged as nil. It watches, so a long wait is cheap.
func (c *Client) Await(ctx context.Context, progress retry.Progress, r ref.Ref, judge func(*Object) error) (*Object, error) {
	var obj *Object
	err := retry.Watch(ctx, progress, func(note func(error)) (err error) {
		if obj, err = c.Get(ctx, r); err != nil {
			return err
		}
		verdict := judge(obj)
		if !problem.IsPending(verdict) {
			return verdict
		}
		note(verdict)
		limited, cancel := context.WithTimeout(ctx, rereadAfter)
		defer cancel()
		events, err := c.watch(limited, r)
		if err != nil {
			return c.explain(ctx, "watch", r, err)
		}
		defer events.Stop()
		for event := range events.ResultChan() {
			changed, isObject := event.Object.(*Object)
			if !isObject || event.Type == watch.Error || event.Type == watch.Deleted {
				break
			}
			// A watch may start from a cache that is behind, so only a read can end the wait.
			if again := judge(changed); problem.IsPending(again) {
				verdict = again
				note(verdict)
				continue
			}
			if obj, err = c.Get(ctx, r); err != nil {
				return err
			}
			return judge(obj)
		}
		return verdict
	})
	return obj, err
}

func (c *Client) watch(ctx context.Context, r ref.Ref) (watch.Interface, error) {
	api, err := c.resource(ctx, r)
	if err != nil {
		return nil, err
	}
	// The selector lets RBAC limit the watch by name. Version 0 starts with the
	// object's present state, where the object's own version may be too old.
	return api.Watch(ctx, metav1.ListOptions{
		FieldSelector:   fields.OneTermEqualSelector("metadata.name", r.Name).String(),
		ResourceVersion: "0",
	})
}
