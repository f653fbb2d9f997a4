package main

import (
	"context"
	"fmt"
	"os"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

// operator is a webhook that exits unless a certain object exists, as Kamaji did without its DataStore.
func operator(ctx context.Context, args []string) error {
	flags, s := serverFlags("operator")
	needs := flags.String("needs", "", "the object in the pod's namespace, as plural.group/name")
	if err := flags.Parse(args); err != nil {
		return err
	}
	config, err := rest.InClusterConfig()
	if err != nil {
		return err
	}
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return err
	}
	resource, name, _ := strings.Cut(*needs, "/")
	objects := client.Resource(schema.ParseGroupResource(resource).WithVersion("v1")).Namespace(os.Getenv("POD_NAMESPACE"))
	if _, err := objects.Get(ctx, name, metav1.GetOptions{}); err != nil {
		return fmt.Errorf("cannot start without %s: %w", *needs, err)
	}
	pair, err := s.keyPair()
	if err != nil {
		return err
	}
	return s.serve(ctx, pair, webhookRoutes())
}
