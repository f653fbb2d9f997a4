package lint

import "testing"

func TestSlipwayJob(t *testing.T) {
	config := certificates + "workloads: [Deployment/server]\n"
	synced := func(n int) string { return argoHook + ": Sync, " + wave(n) }
	wrong := func(installers, object string) []string {
		return lines("error slipway-wrong-wave [" + installers + "] Job/slipway-r1 " + object)
	}
	layers := func(job, app, mode string) files {
		return files{"flux.yaml": join(kustomization("job", job), kustomization("app", app)), "job/a.yaml": slipway("", mode, config), "app/a.yaml": server("")}
	}
	database := "databases: [{name: a, sql: {}, connection: {host: db, user: a, database: a, password: {secret: login, key: k}}}]"
	run(t, []testCase{
		{name: "beside its workloads", input: chart(server(""), slipway("", "sync", config))},
		{name: "an earlier wave", input: chart(server(""), slipway(synced(-1), "sync", config)), want: wrong("argocd", "Deployment/server"),
			says: lines(`sync-wave: "0"`, "mode: prepare")},
		{name: "an earlier wave, to prepare", input: chart(server(""), slipway(synced(-1), "prepare", config))},
		{name: "an optional workload", input: chart(server(""), slipway(synced(-1), "sync", "workloads: [{ref: Deployment/server, optional: true}]"))},
		{name: "a later wave", input: chart(server(""), slipway(synced(1), "sync", config)), want: wrong("argocd", "Deployment/server"), says: lines("they need Secret/tls")},
		{name: "a hook before its database", input: chart(service("db", ""), core("Secret", "login", ""), slipway(hook("pre-install"), "prepare", database)),
			want: wrong("argocd helm", "Secret/login Service/db")},
		{name: "Flux: before the application", input: layers("wait: true", "dependsOn: [{name: job}]", "sync"), want: wrong("flux", "Deployment/server")},
		{name: "Flux: before it, to prepare", input: layers("wait: true", "dependsOn: [{name: job}]", "prepare")},
		{name: "Flux: after it", input: layers("dependsOn: [{name: app}]", "wait: true", "sync"), want: wrong("flux", "Deployment/server")},
		{name: "Flux: after it is applied", input: layers("dependsOn: [{name: app}]", "", "sync")},

		{name: "a misspelt name", input: chart(server(""), slipway("", "sync", "workloads: [Deployment/sever]")),
			want: lines("warning slipway-missing-object [argocd helm] Job/slipway-r1"), says: lines("Did you mean Deployment/server?")},
		{name: "what others make", input: chart(server(""), slipway("", "sync", "waitFor: [Secret/license]\nworkloads: [{ref: Deployment/a, namespace: other}]"))},
		{name: "the Job alone", input: chart(slipway("", "sync", config))},
		{name: "a bad config", input: chart(slipway("", "sync", "worklods: []")),
			want: lines("error slipway-invalid-config [argocd helm] ConfigMap/slipway Job/slipway-r1"), says: lines("slipway.yaml:2", `"workloads"`)},
	})
}
