package main

import (
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway-k8s/slipway/internal/test/testenv"
)

func (d *demo) start() (err error) {
	if d.slipway == "" {
		if d.slipway, err = testenv.Build("slipway", "."); err != nil {
			return err
		}
	}
	if d.standin, err = testenv.Build("standin", "./examples/standin"); err != nil {
		return err
	}
	if d.port, err = testenv.FreePort(); err != nil {
		return err
	}
	if d.postgres, err = testenv.StartPostgres(); err != nil {
		return err
	}
	d.cluster, err = testenv.StartControlPlane()
	return err
}

// render renders the quickstart from a copy, with Slipway's chart as its dependency.
func (d *demo) render() ([]*testenv.Object, error) {
	root, err := testenv.Root()
	if err != nil {
		return nil, err
	}
	helm, err := testenv.FindTool("helm")
	if err != nil {
		return nil, err
	}
	chart := filepath.Join(d.dir, "chart")
	if err := errors.Join(
		os.CopyFS(chart, os.DirFS(filepath.Join(root, "examples", "quickstart", "chart"))),
		os.RemoveAll(filepath.Join(chart, "charts")),
		os.CopyFS(filepath.Join(chart, "charts", "slipway"), os.DirFS(filepath.Join(root, "chart"))),
	); err != nil {
		return nil, err
	}
	manifests, err := testenv.Render(helm, chart, "", "shop", "--namespace", namespace)
	if err != nil {
		return nil, err
	}
	return testenv.ParseObjects(manifests)
}

func (d *demo) apply() error {
	objects, err := d.render()
	if err != nil {
		return err
	}
	if _, err := d.cluster.Apply(namespace, fmt.Sprintf(`
{apiVersion: v1, kind: Namespace, metadata: {name: %s}}
---
{apiVersion: v1, kind: Secret, metadata: {name: postgres}, stringData: {uri: %q}}`, namespace, d.postgres.URL("postgres"))); err != nil {
		return err
	}
	for _, object := range objects {
		if object.GetKind() == "Job" {
			if d.holdKey, err = holdKey(object); err != nil {
				return err
			}
			continue
		}
		if err := d.routeToLoopback(object); err != nil {
			return err
		}
		if _, err := d.cluster.ApplyObject(namespace, object); err != nil {
			return err
		}
		d.say("%s/%s", object.GetKind(), object.GetName())
	}
	if d.job, err = d.cluster.ServiceAccount(namespace, "shop-slipway"); err != nil {
		return err
	}
	return errors.Join(d.mount("ConfigMap/shop-slipway", "config"), d.mount("ConfigMap/shop-slipway-migrations", "migrations"))
}

func holdKey(job *testenv.Object) (string, error) {
	containers, _, _ := unstructured.NestedSlice(job.Object, "spec", "template", "spec", "containers")
	args, _, _ := unstructured.NestedStringSlice(containers[0].(map[string]any), "args")
	flag := slices.Index(args, "--hold-key")
	if flag < 0 {
		return "", errors.New("the Job has no --hold-key")
	}
	return args[flag+1], nil
}

// routeToLoopback sends the API server's calls to a local port, in place of the pods.
func (d *demo) routeToLoopback(object *testenv.Object) error {
	switch object.GetKind() {
	case "Service":
		return errors.Join(
			unstructured.SetNestedField(object.Object, "ExternalName", "spec", "type"),
			unstructured.SetNestedField(object.Object, "127.0.0.1", "spec", "externalName"))
	case "ValidatingWebhookConfiguration":
		webhook := object.Object["webhooks"].([]any)[0].(map[string]any)
		return unstructured.SetNestedField(webhook, int64(d.port), "clientConfig", "service", "port")
	}
	return nil
}

// mount writes a ConfigMap or a Secret to a folder, as a kubelet would. Only /migrations cannot keep its path.
func (d *demo) mount(reference, folder string) error {
	object, err := d.cluster.Get(namespace, reference)
	if err != nil {
		return err
	}
	data, _, _ := unstructured.NestedStringMap(object.Object, "data")
	errs := []error{os.Mkdir(filepath.Join(d.dir, folder), 0o700)}
	for name, text := range data {
		content := []byte(strings.ReplaceAll(text, "path: /migrations", "path: migrations"))
		if object.GetKind() == "Secret" {
			content, err = base64.StdEncoding.DecodeString(text)
		}
		errs = append(errs, err, os.WriteFile(filepath.Join(d.dir, folder, name), content, 0o600))
	}
	return errors.Join(errs...)
}

func (d *demo) startWebhook() (err error) {
	if err := d.mount("Secret/shop-tls", "tls"); err != nil {
		return err
	}
	d.webhook, err = testenv.Start(exec.Command(d.standin, "webhook", "--listen", testenv.Loopback(d.port), "--cert-dir", filepath.Join(d.dir, "tls")))
	return err
}
