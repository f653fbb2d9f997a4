package kube

import (
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"

	"github.com/slipway-k8s/slipway/internal/ref"
)

// revisitAfter is how often Follow calls back when nothing changes.
const revisitAfter = 2 * time.Second

// Follow shows visit the objects of a resource and namespace that match a label selector:
// at once, after every change, and every two seconds, until it is done or fails.
func Follow[T any](ctx context.Context, c *Client, all ref.Ref, labels string, visit func([]T) (done bool, err error)) error {
	show := func(objects []Object) (bool, error) {
		typed, err := DecodeAll[T](objects)
		if err != nil {
			return false, err
		}
		return visit(typed)
	}
	for {
		list, err := call(ctx, c, "list", all, func(ctx context.Context, api dynamic.ResourceInterface) (*unstructured.UnstructuredList, error) {
			return api.List(ctx, metav1.ListOptions{LabelSelector: labels})
		})
		if err != nil {
			return err
		}
		if done, err := show(list.Items); done || err != nil {
			return err
		}
		if done, err := c.followFrom(ctx, all, labels, list, show); done || err != nil {
			return err
		}
	}
}

// followFrom keeps the list current for as long as one watch lasts.
func (c *Client) followFrom(ctx context.Context, all ref.Ref, labels string, list *unstructured.UnstructuredList, visit func([]Object) (bool, error)) (bool, error) {
	limited, cancel := context.WithTimeout(ctx, rereadAfter)
	defer cancel()
	api, err := c.resource(limited, all)
	if err != nil {
		return false, c.explain(ctx, "watch", all, err)
	}
	events, err := api.Watch(limited, metav1.ListOptions{LabelSelector: labels, ResourceVersion: list.GetResourceVersion()})
	if err != nil {
		return false, c.explain(ctx, "watch", all, err)
	}
	defer events.Stop()
	ticks := time.NewTicker(revisitAfter)
	defer ticks.Stop()
	for items := list.Items; ; {
		select {
		case <-ticks.C:
		case event := <-events.ResultChan():
			changed, isObject := event.Object.(*Object)
			if !isObject || event.Type == watch.Error {
				// The pause keeps a watch that breaks at once from becoming a flood of lists.
				select {
				case <-limited.Done():
				case <-time.After(300 * time.Millisecond):
				}
				return false, nil
			}
			items = slices.DeleteFunc(items, func(o Object) bool { return o.GetUID() == changed.GetUID() })
			if event.Type != watch.Deleted {
				items = append(items, *changed)
			}
		}
		if done, err := visit(items); done || err != nil {
			return done, err
		}
	}
}
