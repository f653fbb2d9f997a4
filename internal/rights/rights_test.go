package rights

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-k8s/slipway/internal/config"
)

// lines lists the rules of a config as "scope resource names verbs".
func lines(t *testing.T, text string, o Options) []string {
	t.Helper()
	cfg, err := config.Parse("c.yaml", []byte("apiVersion: slipway/v1\n"+text))
	if err != nil {
		t.Fatal(err)
	}
	var lines []string
	for _, role := range For(cfg, o) {
		scope := role.Namespace
		if role.ClusterWide {
			scope = "cluster"
		}
		for _, rule := range role.Rules {
			lines = append(lines, fmt.Sprint(scope, " ", rule.Resources[0], " ", rule.ResourceNames, " ", rule.Verbs))
		}
	}
	return lines
}

func TestEachModeGetsOnlyWhatItUses(t *testing.T) {
	const finish = "workloads: [{ref: Deployment/shop, namespace: edge}]\ndatabases: [{name: db, commands: {upgrade: [u], finish: [f], status: {run: [s], states: [{exitCode: 1, needs: %s}]}}}]"
	for _, c := range []struct {
		text string
		mode config.Mode
		want []string
	}{
		{"secrets: [{secret: keys, generate: {k: {}}}]", "", []string{"prod pods [] [list]", "prod secrets [keys] [create get patch]"}},
		{"secrets: [{secret: keys, generate: {k: {}}}]", config.Renew, []string{"prod secrets [keys] [get]"}},
		{"report: {configMap: r}", config.Prepare, []string{"prod configmaps [r] [create get patch]"}},
		{"report: {configMap: r, events: true}", config.Renew, []string{"prod configmaps [r] [create get patch]", "prod events [] [create]"}},
		{"hold: {configMap: h}", config.Renew, []string{"prod configmaps [h] [create get patch]", "prod pods [] [list]", "prod replicasets [] [list]"}},
		{"hold: false", config.Sync, nil},
		{"tasks: [{name: t, from: Deployment/shop, run: [t]}]", config.Prepare, nil},
		{"objects: [{resource: limitranges, manifest: {apiVersion: v1, kind: LimitRange, metadata: {name: a}}, bypassWebhooks: [MutatingWebhookConfiguration/m]}]", config.Prepare,
			[]string{"cluster mutatingwebhookconfigurations [m] [get patch]", "prod limitranges [a] [create get patch]"}},
		{fmt.Sprintf(finish, "finish"), config.Prepare,
			[]string{"edge deployments [shop] [get patch]", "prod configmaps [slipway-db] [create get patch]"}},
		{fmt.Sprintf(finish, "finishFirst"), config.Prepare,
			[]string{"edge deployments [shop] [get patch]", "edge pods [] [list watch]", "prod configmaps [slipway-db] [create get patch]", "prod pods [] [list]"}},
	} {
		if diff := cmp.Diff(c.want, lines(t, c.text, Options{Home: "prod", Modes: []config.Mode{c.mode}})); diff != "" {
			t.Errorf("%s\nin mode %q:\n%s", c.text, c.mode, diff)
		}
	}
}

func TestPodsCanBeChangedOnlyWhereOneCanBeHeld(t *testing.T) {
	const (
		database = "databases: [{name: db, commands: {upgrade: [u]}}]\n"
		hold     = database + "hold: {configMap: h}\n"
	)
	for text, want := range map[string]string{
		database + "workloads: [StatefulSet/shop]":                                               "prod pods [] [list]",
		database + "hold: {configMap: h, wake: false}\nworkloads: [Deployment/shop]":             "prod pods [] [delete list]",
		hold + "workloads: [Deployment/shop]":                                                    "prod pods [] [delete list patch]",
		hold + "workloads: [{kind: StatefulSet, selector: a=b, namespace: prod}]":                "prod pods [] [delete list patch]",
		hold + "workloads: [{ref: StatefulSet/db, databases: []}]":                               "prod pods [] [list]",
		hold + "workloads: [{ref: StatefulSet/db, namespace: edge}]":                             "edge pods [] [list]",
		hold + "workloads: [StatefulSet/db]\nwaitFor: [{ref: statefulsets/db, namespace: prod}]": "prod pods [] [list]",
	} {
		got := slices.DeleteFunc(lines(t, text, Options{Home: "prod"}), func(line string) bool { return !strings.HasPrefix(line, want[:10]) })
		if diff := cmp.Diff([]string{want}, got); diff != "" {
			t.Errorf("%s\n%s", text, diff)
		}
	}
}

func TestUnknownHomeStaysApartFromTheCluster(t *testing.T) {
	want := []string{"cluster nodes [a] [get watch]", " configmaps [config] [get]", " secrets [b] [get watch]", "edge secrets [c] [get watch]"}
	got := lines(t, "waitFor: [{ref: Secret/c, namespace: edge}, Secret/b, nodes/a]", Options{Release: "config"})
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
