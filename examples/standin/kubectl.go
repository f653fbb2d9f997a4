package main

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

// kubectl has the two commands that charts' hooks and init containers use it for.
func kubectl(ctx context.Context, args []string) error {
	config, err := rest.InClusterConfig()
	if err != nil {
		return err
	}
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return err
	}
	namespace, err := os.ReadFile("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
	if err != nil {
		return err
	}
	line := strings.Join(args, " ")
	if name, ok := strings.CutPrefix(line, "create secret generic "); ok {
		secret := &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": "v1", "kind": "Secret", "metadata": map[string]any{"name": name}, "stringData": map[string]any{"key": rand.Text()},
		}}
		secrets := client.Resource(schema.GroupVersionResource{Version: "v1", Resource: "secrets"}).Namespace(string(namespace))
		_, err := secrets.Create(ctx, secret, metav1.CreateOptions{})
		return err
	}
	name, ok := strings.CutPrefix(line, "wait --for=condition=complete job/")
	if !ok {
		return errors.New("usage: kubectl create secret generic NAME | wait --for=condition=complete job/NAME")
	}
	jobs := client.Resource(schema.GroupVersionResource{Group: "batch", Version: "v1", Resource: "jobs"}).Namespace(string(namespace))
	return wait.PollUntilContextCancel(ctx, 500*time.Millisecond, true, func(ctx context.Context) (complete bool, _ error) {
		// The Job may not exist yet.
		if job, err := jobs.Get(ctx, name, metav1.GetOptions{}); err == nil {
			_, complete, _ = unstructured.NestedString(job.Object, "status", "completionTime")
		}
		return complete, nil
	})
}
