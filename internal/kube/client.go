// Package kube is Slipway's edge to the API server, and the only importer of
// client-go. Its errors are problems: those that may pass are pending.
package kube

import (
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"github.com/slipway-k8s/slipway/internal/problem"
)

const (
	// FieldManager names Slipway's writes. Flux would undo any name that starts with kubectl.
	FieldManager = "slipway"
	// dialTimeout turns blocked egress into a message.
	dialTimeout = 5 * time.Second
	// requestTimeout outlasts the slowest webhook that the API server allows.
	requestTimeout = 40 * time.Second
)

// Object is a Kubernetes object with every field that the server sent.
type Object = unstructured.Unstructured

// Options choose the cluster as kubectl's flags do.
type Options struct {
	Kubeconfig, Context, Namespace string
	// Warn hears the API server's warnings.
	Warn func(message string)
}

// Client reads and writes objects by reference.
type Client struct {
	dynamic   dynamic.Interface
	rest      rest.Interface
	host      string
	namespace string

	mu          sync.Mutex
	discovered  map[string]served
	firstDenied map[string]time.Time
}

// Connect prepares a client. It sends no request.
func Connect(o Options) (*Client, error) {
	// client-go's own log would bypass the masking writer.
	klog.LogToStderr(false)
	klog.SetOutput(io.Discard)

	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules = o.Kubeconfig, nil
	overrides := &clientcmd.ConfigOverrides{CurrentContext: o.Context}
	overrides.Context.Namespace = o.Namespace
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides)
	cfg, err := loader.ClientConfig()
	if err != nil {
		return nil, noCluster(err)
	}
	namespace, _, err := loader.Namespace()
	if err != nil {
		return nil, noCluster(err)
	}

	cfg = dynamic.ConfigFor(cfg)
	cfg.GroupVersion = nil
	cfg.UserAgent = FieldManager
	cfg.QPS = -1 // callers bound their own concurrency; the default is five requests a second
	cfg.Dial = (&net.Dialer{Timeout: dialTimeout, KeepAlive: 30 * time.Second}).DialContext
	cfg.WarningHandler = warnings(o.Warn)
	client, err := rest.UnversionedRESTClientFor(cfg)
	if err != nil {
		return nil, noCluster(err)
	}
	return &Client{
		dynamic: dynamic.New(client), rest: client, host: cfg.Host, namespace: namespace,
		discovered: map[string]served{}, firstDenied: map[string]time.Time{},
	}, nil
}

func noCluster(err error) error {
	if clientcmd.IsEmptyConfig(err) {
		return problem.Invalid("", "no cluster is configured").
			Fix("set --kubeconfig or KUBECONFIG; in a pod, mount the ServiceAccount's token")
	}
	return problem.Invalid("kubeconfig", "%w", err).Fix("check --kubeconfig, KUBECONFIG and --context")
}

type warnings func(string)

func (w warnings) HandleWarningHeader(_ int, _, message string) {
	if w != nil {
		w(message)
	}
}

// Namespace is where references without a namespace point.
func (c *Client) Namespace() string { return c.namespace }

// NamespaceOr returns the namespace, or the client's own if it is empty.
func (c *Client) NamespaceOr(namespace string) string {
	if namespace == "" {
		return c.namespace
	}
	return namespace
}

// Decode reads an object into a type with JSON tags. Unknown fields are ignored.
func Decode[T any](obj *Object) (T, error) {
	var typed T
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &typed); err != nil {
		return typed, fmt.Errorf("reading %s/%s: %w", obj.GetKind(), obj.GetName(), err)
	}
	return typed, nil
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

// Encode makes an object of anything that encodes as a JSON object.
func Encode(body any) (*Object, error) {
	data, err := json.Marshal(body)
	if err != nil {
		return nil, err
	}
	obj := new(Object)
	// Unlike the standard library, this keeps whole numbers whole.
	return obj, json.Unmarshal(data, &obj.Object)
}
