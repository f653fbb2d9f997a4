package lint

import (
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/offline/model"
)

func TestHold(t *testing.T) {
	heldBy := func(key string) string {
		return "initContainers: [{name: slipway-hold, env: [{name: SLIPWAY_HOLD, valueFrom: {configMapKeyRef: {name: held, key: " + key + "}}}]}], "
	}
	held := func(name, key string) string { return deployment(name, "", heldBy(key)+"containers: [{image: app}]") }
	const (
		holdV2 = "hold: {configMap: held, key: v2}\n"
		db     = "databases: [{name: a, sql: {}, connection: {url: {secret: login, key: url}}}]\n"
		config = holdV2 + db + "workloads: [Deployment/web]\n"
	)
	login := doc("v1", "Secret", "login", "", "stringData: {url: 'postgres://a:hunter2@store/a'}")
	web, sync := held("web", "v2"), slipway("", "sync", config)
	never := func(objects string) []string {
		return lines("error hold-never-released [argocd helm] Deployment/web" + objects)
	}
	blocks := func(objects string) []string { return lines("error hold-blocks-migration [argocd helm] " + objects) }
	guarded := func(operation, resource, more string) files {
		return chart(service("server", ""), held("server", "v2"), strings.Replace(webhook("", resource, ""), "CREATE", operation, 1),
			slipway("", "sync", holdV2+db+"workloads: [Deployment/server]\n"+more))
	}
	seed := "objects: [{resource: stores.app.test, manifest: {apiVersion: app.test/v1, kind: Store, metadata: {name: a}}"
	run(t, []testCase{
		{name: "released", input: chart(web, sync, login, database(""))},
		{name: "by a flag", input: chart(held("web", "v3"), slipway("", "sync, --hold-key, v3, --release, slipway=1a", config))},
		{name: "another key", input: chart(held("web", "v3"), sync), want: never(" Job/slipway-r1"), says: lines("the key v3", "opens only v2")},
		{name: "a container of any name", input: chart(strings.NewReplacer("slipway-hold", "a", "SLIPWAY_HOLD", "A").Replace(held("web", "v3")), sync), want: never(" Job/slipway-r1")},
		{name: "prepare opens nothing", input: chart(web, slipway("", "prepare", config)), want: never(" Job/slipway-r1")},
		{name: "a config with no hold", input: chart(web, slipway("", "sync", db)), want: never("")},
		{name: "another namespace", input: chart(strings.Replace(web, "prod", "other", 1), slipway("", "sync", holdV2+db)), want: never("")},
		{name: "no Job at all", input: chart(web), want: lines("warning hold-never-released [argocd helm] Deployment/web")},
		{name: "no database input", input: chart(web, slipway("", "sync", holdV2+db+"workloads: [{ref: Deployment/web, databases: []}]")), want: never(" Job/slipway-r1")},
		{name: "a Job in a later wave", input: chart(web, slipway(model.ArgoHook+": PostSync", "sync", config)), want: lines("error slipway-wrong-wave [argocd] Job/slipway-r1 Deployment/web")},

		{name: "nothing is held", input: chart(deployment("web", "", "containers: [{image: app}]"), sync), want: lines("warning pods-race-migration [argocd helm] Job/slipway-r1 Deployment/web")},
		{name: "one of two is", want: lines("warning pods-race-migration [argocd helm] Job/slipway-r1 Deployment/worker"),
			input: chart(web, deployment("worker", "", "containers: [{image: app}]"), slipway("", "sync", holdV2+db+"workloads: [Deployment/web, Deployment/worker]"))},
		{name: "no hold was asked for", input: chart(deployment("web", "", "containers: [{image: app}]"), slipway("", "sync", db+"workloads: [Deployment/web]"))},

		{name: "a held database", input: chart(web, sync, login, service("store", ""), held("store", "v2")), hides: lines("hunter2"),
			want: blocks("Deployment/store Job/slipway-r1"), says: lines("connects to Service/store", "Remove the hold's init container from Deployment/store")},
		{name: "a held workload in waitFor", input: chart(web, held("store", "v2"), slipway("", "sync", config+"waitFor: [Deployment/store]")), want: blocks("Deployment/store Job/slipway-r1")},
		{name: "the database of a command", want: lines("warning hold-blocks-migration [argocd helm] Deployment/db Job/slipway-r1"),
			input: chart(deployment("web", "", heldBy("v2")+"containers: [{env: [{name: PGHOST, value: db}]}]"), service("db", ""), held("db", "v2"),
				slipway("", "sync", holdV2+"databases: [{name: a, commands: {from: Deployment/web, upgrade: [up]}}]"))},
		{name: "a task calls held pods", input: chart(web, service("web", ""), slipway("", "sync", config+"tasks: [{name: a, run: [curl, 'http://web/seed']}]")),
			want: lines("warning hold-blocks-migration [argocd helm] Deployment/web Job/slipway-r1")},
		{name: "a held webhook guards the key", input: guarded("CREATE", "configmaps", ""), want: blocks("Deployment/server Job/slipway-r1"), says: lines("the hold's ConfigMap")},
		{name: "or the labels", input: guarded("UPDATE", "deployments", ""), want: blocks("Deployment/server Job/slipway-r1")},
		{name: "or an object", input: guarded("CREATE", "stores", seed+"}]"), want: blocks("Deployment/server Job/slipway-r1")},
		{name: "which bypasses it", input: guarded("CREATE", "stores", seed+", bypassWebhooks: ["+guardRef+"]}]")},
		{name: "a held webhook that guards other things", input: guarded("CREATE", "stores", "")},
	})
}
