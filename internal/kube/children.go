package kube

import (
	"context"
	"io"
	"slices"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"

	"github.com/slipway-k8s/slipway/internal/ref"
)

// revisitAfter is how often Follow calls back when nothing changes.
const revisitAfter = 2 * time.Second

// Delete removes the object with that UID and what it owns. It is no error if
// the object is gone, or if another has taken its name.
func (c *Client) Delete(ctx context.Context, r ref.Ref, uid types.UID) error {
	background := metav1.DeletePropagationBackground // a Job's default is to orphan its pods
	options := metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &uid}, PropagationPolicy: &background}
	_, err := call(ctx, c, "delete", r, func(ctx context.Context, api dynamic.ResourceInterface) (struct{}, error) {
		return struct{}{}, api.Delete(ctx, r.Name, options)
	})
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return nil
	}
	return err
}

// Logs copies a container's log from its start, and with follow until the container ends.
func (c *Client) Logs(ctx context.Context, pod ref.Ref, container string, follow bool, to io.Writer) error {
	stream, err := c.rest.Get().AbsPath("/api/v1/namespaces", c.NamespaceOr(pod.Namespace), "pods", pod.Name, "log").
		Param("container", container).Param("follow", strconv.FormatBool(follow)).SetHeader("Accept", "*/*").Stream(ctx)
	if err == nil {
		defer stream.Close()
		_, err = io.Copy(to, stream)
	}
	return c.explain(ctx, "get", ref.Pod.Named(pod.Namespace, ""), err)
}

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

// DecodeAll is Decode for a list.
func DecodeAll[T any](objects []Object) ([]T, error) {
	typed := make([]T, len(objects))
	for i := range objects {
		var err error
		if typed[i], err = Decode[T](&objects[i]); err != nil {
			return nil, err
		}
	}
	return typed, nil
}
