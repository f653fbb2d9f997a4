package lint

import (
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/offline/model"
	"github.com/slipway-k8s/slipway/internal/offline/timeline"
)

func TestSlipwayJob(t *testing.T) {
	config := certificates + "workloads: [Deployment/server]\n"
	synced := func(n int) string { return model.ArgoHook + ": Sync, " + wave(n) }
	wrong := func(installers, object string) []string {
		return lines("error slipway-wrong-wave [" + installers + "] Job/slipway-r1 " + object)
	}
	layers := func(job, app, mode string) files {
		return files{"flux.yaml": join(kustomization("job", job), kustomization("app", app)), "job/a.yaml": slipway("", mode, config), "app/a.yaml": server("")}
	}
	db := "databases: [{name: a, sql: {}, connection: {host: db, user: a, database: a, password: {secret: login, key: k}}}]"
	selector := "workloads: [{kind: Deployment, selector: 'tier in (web)'}]"
	labelled := func(annotations string) string {
		return strings.Replace(deployment("server", annotations, ""), "annotations:", "labels: {tier: web}, annotations:", 1)
	}
	run(t, []testCase{
		{name: "beside its workloads", input: chart(server(""), slipway("", "sync", config))},
		{name: "an earlier wave", input: chart(server(""), slipway(synced(-1), "sync", config)), want: wrong("argocd", "Deployment/server"),
			says: lines(`sync-wave: "0"`, "mode: prepare")},
		{name: "an earlier wave, to prepare", input: chart(server(""), slipway(synced(-1), "prepare", config))},
		{name: "an optional workload", input: chart(server(""), slipway(synced(-1), "sync", "workloads: [{ref: Deployment/server, optional: true}]"))},
		{name: "a later wave", input: chart(server(""), slipway(synced(1), "sync", config)), want: wrong("argocd", "Deployment/server"), says: lines("Secret/tls, which Slipway's Job makes")},
		{name: "a hook before its database", input: chart(service("db", ""), core("Secret", "login", ""), slipway(hook("pre-install"), "prepare", db)),
			want: wrong("argocd helm", "Secret/login Service/db")},
		{name: "the last --mode counts", input: chart(server(""), slipway(synced(-1), "sync, --mode=Prepare", config))},
		{name: "--wait=false verifies nothing", input: chart(webhook("", "pods", ""), slipway(synced(-1), "sync, --wait=false", "verify: {targets: ["+guardRef+"]}"))},
		{name: "-n moves the references", input: chart(server(""), slipway(synced(-1), "sync, -n, other", config))},
		{name: "a selector", input: chart(labelled(""), slipway(synced(-1), "sync", selector)), want: wrong("argocd", "Deployment/server")},
		{name: "a selector with one match in time", input: chart(labelled(""), strings.ReplaceAll(labelled(wave(-1)), "server", "b"), slipway(synced(-1), "sync", selector))},
		{name: "a selector that matches nothing", input: chart(server(""), slipway("", "sync", selector)),
			want: lines("warning slipway-missing-object [argocd helm] Job/slipway-r1"), says: lines("Deployment/{tier in (web)}")},
		{name: "a workload's Secret", input: chart(server(""), core("Secret", "a", wave(1)), slipway("", "sync", "workloads: [{ref: Deployment/server, secrets: [a]}]")), want: wrong("argocd", "Secret/a")},
		{name: "an object's CRD", want: wrong("argocd", crdRef),
			input: chart(crd(""), slipway(synced(-1), "prepare", "objects: [{resource: stores.app.test, manifest: {apiVersion: app.test/v1, kind: Store, metadata: {name: a}}}]"))},
		{name: "a password that a controller makes later", want: wrong("argocd helm", "ExternalSecret/login"), says: lines("preInstall.databases"),
			input: chart(doc("external-secrets.io/v1", "ExternalSecret", "login", "", ""), slipway(hook("pre-install"), "prepare", db))},
		{name: "a host in a URL", want: wrong("argocd helm", "Service/db"),
			input: chart(service("db", ""), slipway(hook("pre-install"), "prepare", "databases: [{name: a, sql: {}, connection: {url: 'postgres://a@db:5432/a'}}]"))},
		{name: "a hook that needs its Secret", input: chart(job("a", hook("pre-install"), mounts("tls")), slipway("", "sync", certificates)),
			want: wrong("argocd helm", "Job/a"), says: lines("preInstall.enabled")},
		{name: "and a prepare Job that Helm does not run on install", options: only(timeline.Helm), want: wrong("helm", "Job/a"),
			input: chart(job("a", hook("pre-install"), mounts("tls")), slipway("", "sync", certificates),
				strings.NewReplacer("slipway-r1", "prepare", "name: slipway", "name: prepare").Replace(slipway(hook("pre-upgrade"), "prepare", certificates)))},
		{name: "it waits for a later hook", input: chart(job("a", hook("post-install"), ""), slipway("", "sync", "waitFor: [Job/a]")), options: only(timeline.ArgoCD),
			want: wrong("argocd", "Job/a"), says: lines("Remove the hook annotations from these objects")},
		{name: "which Helm may not wait for", input: chart(job("a", hook("post-install"), ""), slipway("", "sync", "waitFor: [Job/a]")), options: only(timeline.Helm),
			want: lines("warning slipway-wrong-wave [helm] Job/slipway-r1 Job/a"), says: lines("--wait-for-jobs")},
		{name: "Flux: before the application", input: layers("wait: true", "dependsOn: [{name: job}]", "sync"), want: wrong("flux", "Deployment/server")},
		{name: "Flux: before it, to prepare", input: layers("wait: true", "dependsOn: [{name: job}]", "prepare")},
		{name: "Flux: after it", input: layers("dependsOn: [{name: app}]", "wait: true", "sync"), want: wrong("flux", "Deployment/server")},
		{name: "Flux: after it is applied", input: layers("dependsOn: [{name: app}]", "", "sync")},

		{name: "a misspelt name", input: chart(server(""), slipway("", "sync", "workloads: [Deployment/sever]")),
			want: lines("warning slipway-missing-object [argocd helm] Job/slipway-r1"), says: lines("Did you mean Deployment/server?")},
		{name: "what others make", input: chart(server(""), slipway("", "sync", "waitFor: [Secret/license]\nworkloads: [{ref: Deployment/a, namespace: other}]"))},
		{name: "the Job alone", input: chart(slipway("", "sync", config))},
		{name: "a leaf in the CA's place", input: chart(slipway("", "sync", "ca: {secret: ca}\ncertificates: [{secret: ca, namespace: prod, services: [a]}]")),
			want: lines("error slipway-invalid-config [argocd helm] ConfigMap/slipway Job/slipway-r1", "error slipway-invalid-config [argocd helm] ConfigMap/slipway Job/slipway-r1")},
		{name: "a variable that Flux fills", input: plainFile(slipway("", "sync", "timeout: ${TIMEOUT}")), options: only(timeline.Flux)},
		{name: "unless told not to", input: plainFile(slipway("kustomize.toolkit.fluxcd.io/substitute: disabled", "sync", "timeout: ${TIMEOUT}")), options: only(timeline.Flux),
			want: lines("error slipway-invalid-config [flux] ConfigMap/slipway Job/slipway-r1")},
		{name: "a bad config", input: chart(slipway("", "sync", "worklods: []")),
			want: lines("error slipway-invalid-config [argocd helm] ConfigMap/slipway Job/slipway-r1"), says: lines("slipway.yaml:2", `"workloads"`)},
	})
}
