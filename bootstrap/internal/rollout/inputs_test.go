package rollout

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/internal/ref"
	"github.com/slipway-k8s/slipway/internal/test/steptest"
)

func TestInputsOfAWorkload(t *testing.T) {
	obj := steptest.Object(t, `{spec: {template: {spec: {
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
		cfg := steptest.Config(t, fmt.Sprintf(shared, entry))
		w, err := Decode(cfg.Workloads[0].Ref(), obj)
		in := inputsOf(cfg, cfg.Workloads[0], w)
		if got := fmt.Sprintf("%v %v early=%v", in.Secrets, in.Databases, in.settledEarly(cfg)); got != want || err != nil {
			t.Errorf("%s: got %s, want %s (%v)", entry, got, want, err)
		}
	}
}

func TestOnlyAFreshProgressDeadlineFailsARollout(t *testing.T) {
	obj := steptest.Object(t, `{apiVersion: apps/v1, kind: Deployment, spec: {replicas: 1},
  status: {conditions: [{type: Progressing, status: "False", reason: ProgressDeadlineExceeded, lastUpdateTime: "2026-01-02T00:00:00Z"}]}}`)
	w, err := Decode(ref.Deployment.Named("", "shop"), obj)
	if err != nil {
		t.Fatal(err)
	}
	for before, want := range map[string]string{"2026-01-02T00:00:00Z": "pending", "2026-01-01T00:00:00Z": "failed", "": "failed"} {
		var earlier Workload
		earlier.missedDeadline, _ = time.Parse(time.RFC3339, before)
		if got := steptest.Verdict(cmp.Or(w.judgeDeadline(earlier), w.JudgeRollout())); !strings.HasPrefix(got, want) {
			t.Errorf("with %q before the restart: got %q, want %s", before, got, want)
		}
	}
}

func TestOnlyItsOwnPodsThatMayStillRunCount(t *testing.T) {
	for pod, want := range map[string]bool{
		"{metadata: {ownerReferences: [{kind: ReplicaSet, name: app-1, controller: true}], labels: {pod-template-hash: '1'}}}":                          true,
		"{metadata: {ownerReferences: [{kind: ReplicaSet, name: app-1, controller: true}], labels: {pod-template-hash: '1'}}, status: {phase: Failed}}": false,
		"{metadata: {ownerReferences: [{kind: ReplicaSet, name: app-x-1, controller: true}], labels: {pod-template-hash: '1'}}}":                        false,
		"{metadata: {ownerReferences: [{kind: Job, name: app, controller: true}]}}":                                                                     false,
		"{metadata: {}}": false,
	} {
		if got, err := (Workload{Ref: ref.Deployment.Named("", "app")}).decodePod(steptest.Object(t, pod)); got.owned != want || err != nil {
			t.Errorf("%s: got %v, %v", pod, got.owned, err)
		}
	}
}
