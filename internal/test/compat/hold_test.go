package compat

import (
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/slipway-k8s/slipway/internal/test/testenv"
)

func TestKeysOfTheReleaseOpenAndLaterClose(t *testing.T) {
	a := newApp(t, sqlConfig+"\nhold: {configMap: hold}")
	a.RunKubelet(testenv.Kubelet{})
	a.addDatabase("db", testenv.Database(t).URL)
	apply := func(n int, statements string) (key string) {
		key = fmt.Sprint("v", n)
		a.write(fmt.Sprintf("sql/%d_x.sql", n), "-- +goose Up\n"+statements)
		a.Apply(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: shop}
spec:
  selector: {matchLabels: {app: shop}}
  template:
    metadata: {labels: {app: shop}}
    spec:
      initContainers: [{name: hold, image: hold, env: [{name: H, valueFrom: {configMapKeyRef: {name: hold, key: ` + key + `}}}]}]
      containers: [{name: app, image: app}]`)
		return key
	}
	a.release("run", "--hold-key", apply(1, "CREATE TABLE users (id int, name text);")).exits(0)
	a.release("run", "--hold-key", apply(2, "CREATE TABLE orders (id int);")).exits(0)

	a.wantRestarts("Deployment/shop", 0, func() { a.today("run", "--hold-key", "v2").exits(0) })
	a.wantSettled("--hold-key", "v2")

	a.id = a.Grant(a.config)
	before := testenv.As[appsv1.Deployment](t, a.Get("Deployment/shop")).Spec.Template.Labels["slipway/schema"]
	run := a.today("run", "--hold-key", apply(3, "ALTER TABLE users DROP name;")).exits(0)
	if !strings.Contains(run.all(), "closed the key v1") || !strings.Contains(run.all(), "closed the key v2") {
		t.Errorf("the release's keys are not closed:\n%s", run.all())
	}
	if after := testenv.As[appsv1.Deployment](t, a.Get("Deployment/shop")).Spec.Template.Labels["slipway/schema"]; after != before || before == "" {
		t.Errorf("the release's label %q became %q", before, after)
	}
}
