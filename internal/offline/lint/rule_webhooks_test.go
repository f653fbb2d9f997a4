package lint

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/internal/offline/model"
	"github.com/slipway-k8s/slipway/internal/offline/timeline"
)

const guardRef = "ValidatingWebhookConfiguration/guard"

func TestWebhookBlocksOwnPods(t *testing.T) {
	pods := func(settings string, more ...string) files {
		return chart(append(more, server(""), webhook("", "pods", settings))...)
	}
	namespaces := func(term string) string { return "namespaceSelector: {matchExpressions: [{" + term + "}]}" }
	namespace := func(labels string) string {
		return "{apiVersion: v1, kind: Namespace, metadata: {name: prod, labels: {" + labels + "}}}"
	}
	certain := lines("error webhook-blocks-own-pods [argocd helm] " + guardRef + " Deployment/server")
	open := lines("warning webhook-blocks-own-pods [argocd helm] " + guardRef + " Deployment/server")
	optOut := namespaces("key: skip, operator: DoesNotExist")
	run(t, []testCase{
		{name: "fails closed by default", input: pods(""), want: certain, says: lines("operator: NotIn, values: [prod]")},
		{name: "every resource", input: chart(server(""), webhook("", "*/*", "")), want: certain},
		{name: "a subresource", input: chart(server(""), webhook("", "pods/exec", ""))},
		{name: "a version that pods never had", input: chart(server(""), strings.Replace(webhook("", "*", ""), "[v1]", "[v1alpha1]", 1))},
		{name: "fails open", input: pods("failurePolicy: Ignore")},
		{name: "served by someone else", input: chart(deployment("server", "", ""), webhook("", "pods", ""))},
		{name: "own namespace exempt", input: pods(namespaces("key: " + corev1.LabelMetadataName + ", operator: NotIn, values: [prod]"))},
		{name: "another namespace exempt", input: pods(namespaces("key: " + corev1.LabelMetadataName + ", operator: NotIn, values: [kube-system]")), want: certain},
		{name: "the namespace comes from the webhook", want: certain, input: chart(noNamespace(server("")),
			webhook("", "pods", namespaces("key: "+corev1.LabelMetadataName+", operator: In, values: [prod]")))},
		{name: "namespaces opt in", input: pods("namespaceSelector: {matchLabels: {inject: enabled}}")},
		{name: "its namespace opted in", input: pods("namespaceSelector: {matchLabels: {inject: enabled}}", namespace("inject: enabled")), want: certain},
		{name: "namespaces opt out", input: pods(optOut), want: open, says: lines("The label skip may exempt")},
		{name: "its namespace opted out", input: pods(optOut, namespace("skip: x"))},
		{name: "its namespace did not", input: pods(optOut, namespace("")), want: certain},
		{name: "own pods exempt", input: pods("objectSelector: {matchExpressions: [{key: app, operator: NotIn, values: [server]}]}")},
		{name: "matchConditions", input: pods("matchConditions: [{name: a, expression: b}]"), want: open, says: lines("matchConditions may exempt")},
	})
}

func TestWebhookBlocksBootstrap(t *testing.T) {
	notOwn := "objectSelector: {matchExpressions: [{key: app, operator: NotIn, values: [server]}]}"
	finding := " webhook-blocks-bootstrap [argocd helm] " + guardRef + " Job/slipway-r1"
	run(t, []testCase{
		{name: "its Secrets", input: chart(server(""), webhook("", "secrets", ""), slipway("", "sync", published)), want: lines("error" + finding)},
		{name: "updates of an empty Secret, and the restart", want: lines("error"+finding, "warning"+finding), says: lines("the restart of Deployment/server"),
			input: chart(server(""), strings.Replace(webhook("", "*", ""), "CREATE", "UPDATE", 1), core("Secret", "tls", ""), slipway("", "sync", published))},
		{name: "Slipway's Secrets are exempt", input: chart(server(""), slipway("", "sync", published),
			webhook("", "secrets", "objectSelector: {matchExpressions: [{key: app.kubernetes.io/managed-by, operator: NotIn, values: [slipway]}]}"))},
		{name: "made before the webhook exists", input: chart(server(""), webhook("", "secrets", ""), slipway(hook("pre-install"), "prepare", published))},
		{name: "a Job that the webhook does not need", input: chart(server(""), webhook("", "secrets", ""), slipway("", "sync", "ca: {secret: ca}"))},
		{name: "writes that can wait", input: chart(server(""), webhook("", "stores", ""),
			slipway("", "sync", published+"objects: [{resource: stores.app.test, manifest: {apiVersion: app.test/v1, kind: Store, metadata: {name: a}}}]"))},
		{name: "its pod, in a race", input: chart(server(""), webhook("", "pods", notOwn), slipway("", "sync", published)), want: lines("warning" + finding)},
		{name: "its pod, like the webhook's own", input: chart(server(""), webhook("", "pods", ""), slipway("", "sync", published)),
			want: lines("error webhook-blocks-own-pods [argocd helm] " + guardRef + " Deployment/server")},
		{name: "its pod, for certain", input: chart(server(""), webhook(hook("pre-install"), "pods", notOwn), slipway("", "sync", published)), want: lines("error" + finding)},
		{name: "another tool's Job", input: chart(server(""), webhook("", "pods", notOwn), job("patch", hook("post-install"), "containers: [{args: [--webhook=guard]}]")),
			want: lines("warning webhook-blocks-bootstrap [argocd helm] " + guardRef + " Job/patch")},
	})
}

func TestWebhookBlocksObject(t *testing.T) {
	with := func(objects ...string) files { return chart(append(objects, server(""), webhook("", "stores", ""))...) }
	finding := func(installers, objects string) string {
		return "error webhook-blocks-object [" + installers + "] " + guardRef + " " + objects
	}
	run(t, []testCase{
		{name: "the same step", input: with(store("main", ""), store("other", "")), says: lines("bypassWebhooks: [" + guardRef + "]"),
			want: lines(finding("argocd helm", "Store/main Store/other"))},
		{name: "another version of the kind", input: with(strings.Replace(store("main", ""), "/v1", "/v2", 1)), options: only(timeline.Helm),
			want: lines("warning webhook-blocks-object [helm] " + guardRef + " Store/main"), says: lines("another version")},
		{name: "another version that the CRD serves", options: only(timeline.ArgoCD), want: lines(finding("argocd", "Store/main")),
			input: with(strings.Replace(store("main", ""), "/v1", "/v2", 1), strings.Replace(crd(""), "spec: {", "spec: {versions: [{name: v1, served: true}], ", 1))},
		{name: "Argo CD goes by name", input: with(store("default", "")), want: lines(finding("helm", "Store/default"))},
		{name: "Flux applies webhooks last", input: with(store("main", "")), options: only(timeline.Flux)},
		{name: "a later wave", input: with(store("main", wave(1))), options: only(timeline.ArgoCD)},
		{name: "Helm 3 goes by kind", input: with(store("main", "")), options: only(timeline.Helm3)},
		{name: "and a late kind loses", options: only(timeline.Helm3), want: lines(finding("helm3", "Widget/main")),
			input: chart(server(""), webhook("", "widgets", ""), doc("app.test/v1", "Widget", "main", "", ""))},
		{name: "a hook that Helm applies once, before", input: with(store("main", hook("pre-install"))), options: only(timeline.Helm)},
		{name: "a hook that Argo CD applies after", input: with(store("other", hook("post-install"))), options: only(timeline.ArgoCD)},
		{name: "one of two silenced", input: with(store("main", IgnoreAnnotation+": webhook-blocks-object"), store("other", "")), options: only(timeline.Helm),
			want: lines(finding("helm", "Store/other"))},
		{name: "built-in kinds come first", input: chart(server(""), webhook("", "configmaps", ""), core("ConfigMap", "settings", ""))},
		{name: "unless the webhook is earlier", input: plainFile(server(""), webhook(wave(-1), "configmaps", ""), core("ConfigMap", "settings", "")),
			want: lines(finding("argocd", "ConfigMap/settings")), says: lines("together with Deployment/server")},
		{name: "pods that its server waits for", input: plainFile(server(wave(1)), deployment("db", "", ""), webhook(wave(-1), "pods", "objectSelector: {matchLabels: {app: db}}")),
			want: lines(finding("argocd", "Deployment/db"))},
	})
}

func TestGuardedHooks(t *testing.T) {
	with := func(objects ...string) files { return chart(append(objects, server(""), webhook("", "stores", ""))...) }
	again := func(installers string) []string {
		return lines("warning webhook-blocks-object [" + installers + "] " + guardRef + " Store/main Deployment/server")
	}
	late, early := store("main", weighted("post-install", 2)), weighted("post-install", 1)
	unproven := lines("warning webhook-blocks-object [helm] " + guardRef + " Store/main")
	run(t, []testCase{
		{name: "each sync makes it again", input: with(store("main", hook("pre-install"))), want: again("argocd"), says: lines("in place of their manifests")},
		{name: "and each upgrade", input: with(store("main", hook("pre-install,pre-upgrade"))), want: again("argocd helm")},
		{name: "Argo CD's own hook", input: plainFile(store("main", model.ArgoHook+": PreSync"), server(""), webhook("", "stores", "")), want: again("argocd")},
		{name: "only its deletion is guarded", want: again("argocd"),
			input: chart(store("main", hook("pre-install")), server(""), strings.Replace(webhook("", "stores", ""), "CREATE", "DELETE", 1))},
		{name: "one that stays", input: with(store("main", hook("pre-install")+", "+model.HelmDelete+": hook-failed"))},
		{name: "a webhook that fails open", input: chart(store("main", hook("pre-install")), server(""), webhook("", "stores", "failurePolicy: Ignore"))},

		{name: "after the release", input: with(late), want: unproven, says: lines("Helm waits only with --wait", "rollout status deployment/server")},
		{name: "behind kubectl wait", input: with(late, job("gate", early, runs("kubectl wait --for=condition=Available deploy server")))},
		{name: "behind a request", input: with(late, job("gate", early, runs("until curl -k https://server.prod.svc/healthz; do sleep 1; done")))},
		{name: "behind a program that waits", input: with(late, job("gate", early, "containers: [{args: [check, api, --wait=2m]}]"))},
		{name: "behind a wait for other pods", want: unproven,
			input: with(late, deployment("other", "", ""), job("gate", early, runs("kubectl rollout status deploy/other")))},
		{name: "a gate that comes too late", input: with(late, job("gate", weighted("post-install", 3), runs("kubectl rollout status deploy/server"))), want: unproven},
		{name: "a HelmRelease waits", input: files{"flux.yaml": helmRelease(""), "-": with(late)["-"]}},
	})
}
