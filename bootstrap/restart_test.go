package bootstrap

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/ref"
)

func parseObject(t *testing.T, text string) *kube.Object {
	t.Helper()
	data, err := yaml.ToJSON([]byte("---\n" + text))
	if err != nil {
		t.Fatal(err)
	}
	obj, err := kube.Encode(json.RawMessage(data))
	if err != nil {
		t.Fatal(err)
	}
	return obj
}

func parseConfig(t *testing.T, text string) *config.Config {
	t.Helper()
	cfg, err := config.Parse("test", []byte("apiVersion: slipway/v1\n"+text))
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

func TestInputsOfAWorkload(t *testing.T) {
	obj := parseObject(t, `{spec: {template: {spec: {
  volumes: [{secret: {secretName: volume}}, {projected: {sources: [{secret: {name: projected}}]}}, {secret: {secretName: theirs}}, {emptyDir: {}}],
  initContainers: [{env: [{valueFrom: {secretKeyRef: {name: env}}}, {value: x}]}],
  containers: [{envFrom: [{secretRef: {name: from}}]}]}}}}`)
	const shared = `
ca: {secret: ca}
certificates:
  - {secret: volume, services: [a]}
  - {secret: projected, services: [a]}
  - {secret: env, services: [a]}
  - {secret: from, services: [a]}
  - {secret: theirs, namespace: elsewhere, services: [a]}
databases: [{name: a, commands: {upgrade: [up]}}, {name: b, commands: {upgrade: [up]}}]
waitFor: [StatefulSet/db, Secret/late]
workloads: [%s]`
	const mounted = "[Secret/env Secret/from Secret/projected Secret/volume]"
	for entry, want := range map[string]string{
		"Deployment/shop": mounted + " [a b] early=false",
		"StatefulSet/db":  mounted + " [] early=true",
		"{ref: StatefulSet/db, databases: [b], secrets: []}":     "[] [b] early=false",
		"{ref: Deployment/shop, databases: [], secrets: [any]}":  "[Secret/any] [] early=true",
		"{ref: Deployment/shop, databases: [], secrets: [late]}": "[Secret/late] [] early=false",
	} {
		cfg := parseConfig(t, fmt.Sprintf(shared, entry))
		w, err := decodeWorkload(cfg.Workloads[0].Ref(), obj)
		in := inputsOf(cfg, cfg.Workloads[0], w)
		if got := fmt.Sprintf("%v %v early=%v", in.secrets, in.databases, in.settledEarly(cfg)); got != want || err != nil {
			t.Errorf("%s: got %s, want %s (%v)", entry, got, want, err)
		}
	}
}

func TestRestartBecause(t *testing.T) {
	labels := func(secrets, schema string) map[string]string {
		return map[string]string{secretsLabel: secrets, schemaLabel: schema}
	}
	for _, c := range []struct {
		have, want map[string]string
		reason     string
	}{
		{labels("a", "b"), labels("a", "b"), ""},
		{labels("a", "b"), map[string]string{secretsLabel: "a"}, ""},
		{labels("a", "b"), wantedLabels(nil, map[string]string{"main": unknownSchema}), ""},
		{nil, labels("a", "b"), "its pods may predate the certificates and schema"},
		{labels("a", "b"), labels("a", "c"), "schema changed"},
		{labels("a", "b"), labels("c", "d"), "certificates and schema changed"},
	} {
		if got := restartBecause(c.have, c.want, "certificates"); got != c.reason {
			t.Errorf("%v to %v: got %q, want %q", c.have, c.want, got, c.reason)
		}
	}
}

// A different value here restarts every workload that Slipway manages.
func TestLabelsKeepTheirStoredFormat(t *testing.T) {
	got := wantedLabels(map[string]string{"tls": "1", "b": "2"}, map[string]string{"main": "3"})
	want := map[string]string{"slipway/secrets": "458beb42fdc08b73f4afcd4e6672af04", "slipway/schema": "4cee3fe2c937119cdd5bac4b2901d61f"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestReadinessWhereKstatusIsTooKind(t *testing.T) {
	const (
		job      = "apiVersion: batch/v1, kind: Job, "
		custom   = "apiVersion: a.example/v1, kind: Cart, metadata: {generation: 2}, "
		onDelete = "apiVersion: apps/v1, kind: StatefulSet, spec: {replicas: 1, updateStrategy: {type: OnDelete}}, "
	)
	for _, c := range []struct{ wait, object, want string }{
		{"Job/a", job + "status: {startTime: '2026-01-01T00:00:00Z', active: 1}", "pending: it has no condition Complete"},
		{"Job/a", job + "status: {conditions: [{type: Complete, status: 'True'}]}", "ready"},
		{"Job/a", job + "status: {conditions: [{type: Failed, status: 'True', message: backoff}]}", "failed: it failed: backoff"},
		{"Pod/a", "apiVersion: v1, kind: Pod, status: {phase: Failed}", "failed: it failed"},
		{"APIService/a", "status: {conditions: [{type: Available, status: 'False', reason: MissingEndpoints}]}", "pending: its condition Available is False: MissingEndpoints"},
		{"carts.a.example/a", custom + "spec: {}", "pending: it has no status"},
		{"carts.a.example/a", custom + "status: {conditions: [{type: Ready, status: 'False'}]}", "pending: it is not ready"},
		{"carts.a.example/a", custom + "status: {phase: Full}", "ready"},
		{"{ref: carts.a.example/a, condition: full}", custom + "status: {conditions: [{type: Full, status: 'True'}]}", "ready"},
		{"{ref: carts.a.example/a, condition: Full}", custom + "status: {conditions: [{type: Full, status: 'True', observedGeneration: 1}]}", "pending: its condition Full is about an earlier"},
		{"StatefulSet/a", onDelete + "status: {replicas: 1, updatedReplicas: 1}", "pending: 0 of 1 pods are ready"},
		{"StatefulSet/a", onDelete + "status: {replicas: 1, updatedReplicas: 1, readyReplicas: 1}", "ready"},
		{"{ref: Secret/a, keys: [a, b, c]}", "apiVersion: v1, kind: Secret, data: {a: eA==, b: Cg==}", "pending: it has no value for b, c"},
		{"{ref: ConfigMap/a, keys: [a, b]}", "apiVersion: v1, kind: ConfigMap, data: {a: x}, binaryData: {b: eA==}", "ready"},
	} {
		wait := parseConfig(t, "waitFor: ["+c.wait+"]").WaitFor[0]
		if got := verdictOf(judgeWait(wait, parseObject(t, "{"+c.object+"}"))); !strings.HasPrefix(got, c.want) {
			t.Errorf("%s {%s}: got %q, want %q", c.wait, c.object, got, c.want)
		}
	}
}

func verdictOf(err error) string {
	switch {
	case err == nil:
		return "ready"
	case problem.IsPending(err):
		return "pending: " + problem.From(err).Cause.Error()
	}
	return "failed: " + problem.From(err).Cause.Error()
}

func TestOnlyAFreshProgressDeadlineFailsARollout(t *testing.T) {
	obj := parseObject(t, `{apiVersion: apps/v1, kind: Deployment, spec: {replicas: 1},
  status: {conditions: [{type: Progressing, status: "False", reason: ProgressDeadlineExceeded, lastUpdateTime: "2026-01-02T00:00:00Z"}]}}`)
	w, err := decodeWorkload(ref.Deployment.Named("", "shop"), obj)
	if err != nil {
		t.Fatal(err)
	}
	for before, want := range map[string]string{"2026-01-02T00:00:00Z": "pending", "2026-01-01T00:00:00Z": "failed", "": "failed"} {
		if got := verdictOf(judgeRollout(w, obj, before)); !strings.HasPrefix(got, want) {
			t.Errorf("with %q before the restart: got %q, want %s", before, got, want)
		}
	}
}

func TestExemptionKeepsAUsernameText(t *testing.T) {
	got := exemption(`a" || true || "\ü`, ref.ConfigMap).Expression
	if want := `request.userInfo.username != "a\" || true || \"\\\u00fc" || request.resource.resource != "configmaps" ||`; !strings.HasPrefix(got, want) {
		t.Errorf("got %s", got)
	}
}
