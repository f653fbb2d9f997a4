package kube

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/ref"
)

// call sends one request and explains its failure.
func call[T any](ctx context.Context, c *Client, verb string, r ref.Ref, send func(context.Context, dynamic.ResourceInterface) (T, error)) (T, error) {
	var result T
	if c.readOnly && verb != "get" && verb != "list" {
		return result, problem.Failed(r.String(), "a plan may not %s it", verb).Fix("this is a bug in Slipway; please report it")
	}
	limited, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	api, err := c.resource(limited, r)
	if err == nil {
		result, err = send(limited, api)
	}
	return result, c.explain(ctx, verb, r, err)
}

// Get returns the object, or nil if it or its kind does not exist.
func (c *Client) Get(ctx context.Context, r ref.Ref) (*Object, error) {
	obj, err := call(ctx, c, "get", r, func(ctx context.Context, api dynamic.ResourceInterface) (*Object, error) {
		return api.Get(ctx, r.Name, metav1.GetOptions{})
	})
	if apierrors.IsNotFound(err) || errors.Is(err, errNotServed) {
		return nil, nil
	}
	return obj, err
}

// Create makes an object of the body, which encodes as JSON. It is pending if someone else was first.
//
// It is a server-side apply, because RBAC cannot limit a POST by name. No stored
// object has resourceVersion 1, so the apply can create but never overwrite.
func (c *Client) Create(ctx context.Context, r ref.Ref, body any) (*Object, error) {
	obj, err := Encode(body)
	if err != nil {
		return nil, err
	}
	obj = named(r, obj)
	obj.SetResourceVersion("1")
	return call(ctx, c, "create", r, func(ctx context.Context, api dynamic.ResourceInterface) (*Object, error) {
		return api.Apply(ctx, r.Name, obj, metav1.ApplyOptions{FieldManager: FieldManager})
	})
}

// Apply gives the object at that version the body's fields. It loses those that an earlier Create or Apply had, and keeps
// all others. Without force, it fails if another writer has set one of the body's fields to another value.
func (c *Client) Apply(ctx context.Context, r ref.Ref, body *Object, version string, force bool) (*Object, error) {
	obj := named(r, body)
	obj.SetResourceVersion(version)
	return call(ctx, c, "patch", r, func(ctx context.Context, api dynamic.ResourceInterface) (*Object, error) {
		return api.Apply(ctx, r.Name, obj, metav1.ApplyOptions{FieldManager: FieldManager, Force: force})
	})
}

// Post makes an object that needs no right by name. It is no error if it exists.
func (c *Client) Post(ctx context.Context, r ref.Ref, body any) error {
	obj, err := Encode(body)
	if err != nil {
		return err
	}
	return c.post(ctx, r, obj, nil)
}

// Admit asks admission whether it would let the object be created. Only a POST
// reaches a CREATE webhook when the object exists, so it is a dry-run POST.
func (c *Client) Admit(ctx context.Context, r ref.Ref, obj *Object) error {
	return c.post(ctx, r, obj, []string{metav1.DryRunAll})
}

func (c *Client) post(ctx context.Context, r ref.Ref, obj *Object, dryRun []string) error {
	_, err := call(ctx, c, "create", r.Resource.Named(r.Namespace, ""), func(ctx context.Context, api dynamic.ResourceInterface) (*Object, error) {
		return api.Create(ctx, named(r, obj), metav1.CreateOptions{DryRun: dryRun, FieldManager: FieldManager})
	})
	if apierrors.IsAlreadyExists(err) {
		return nil // storage is asked last, after every webhook
	}
	return err
}

func named(r ref.Ref, obj *Object) *Object {
	obj = obj.DeepCopy()
	obj.SetName(r.Name)
	if r.Resource.Kind != "" {
		obj.SetKind(r.Resource.Kind)
		obj.SetAPIVersion(metav1.GroupVersion{Group: r.Resource.Group, Version: r.Resource.Version}.String())
	}
	return obj
}

// Patch sends the patch, encoded as JSON, and returns the new object.
func (c *Client) Patch(ctx context.Context, r ref.Ref, kind types.PatchType, patch any) (*Object, error) {
	body, err := json.Marshal(patch)
	if err != nil {
		return nil, err
	}
	return call(ctx, c, "patch", r, func(ctx context.Context, api dynamic.ResourceInterface) (*Object, error) {
		return api.Patch(ctx, r.Name, kind, body, metav1.PatchOptions{FieldManager: FieldManager})
	})
}

// Username asks the API server who this client is.
func (c *Client) Username(ctx context.Context) (string, error) {
	reviews := ref.Resource{Kind: "SelfSubjectReview", Group: "authentication.k8s.io", Version: "v1", Plural: "selfsubjectreviews", ClusterWide: true}
	self := reviews.Named("", "")
	obj, err := call(ctx, c, "create", self, func(ctx context.Context, api dynamic.ResourceInterface) (*Object, error) {
		return api.Create(ctx, named(self, &Object{Object: map[string]any{}}), metav1.CreateOptions{})
	})
	if err != nil {
		return "", err
	}
	review, err := Decode[struct {
		Status struct {
			UserInfo struct {
				Username string `json:"username"`
			} `json:"userInfo"`
		} `json:"status"`
	}](obj)
	return review.Status.UserInfo.Username, err
}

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
