package inject

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"

	"github.com/slipway-k8s/slipway/internal/offline/kit"
	"github.com/slipway-k8s/slipway/internal/offline/model"
	"github.com/slipway-k8s/slipway/internal/test/apps"
	"github.com/slipway-k8s/slipway/internal/test/testenv"
)

const database = "databases: [{name: main, connection: {host: db}, sql: {}}], workloads: [Deployment/shop]"

func (r *Result) pod(t *testing.T) corev1.PodSpec {
	t.Helper()
	return testenv.As[batchv1.Job](t, r.job(t)).Spec.Template.Spec
}

func (r *Result) holders(t *testing.T) []corev1.Container {
	t.Helper()
	return testenv.As[appsv1.Deployment](t, parse(t, string(r.Manifests))["Deployment/prod/shop"]).Spec.Template.Spec.InitContainers
}

func TestTheJobIsPlacedLikeWhatItReplacesOrLikeTheWorkloads(t *testing.T) {
	placed := apps.Server("shop", apps.TLSMount+", nodeSelector: {pool: web}, tolerations: [{key: web}], imagePullSecrets: [{name: web}]")
	certgen := strings.ReplaceAll(apps.Certgen("", ""), "serviceAccountName: certgen",
		"serviceAccountName: certgen\n      tolerations: [{key: hooks}]")
	for want, result := range map[string]*Result{
		"map[pool:web] web [{web}]":   inject(t, placed+apps.SelfSigned()+webhook, Options{}),
		"map[pool:web] hooks [{web}]": inject(t, placed+certgen+webhook, Options{}),
		"map[] own [{own}]": inject(t, placed+certgen+webhook,
			Options{PullSecrets: []string{"own"}, Values: []byte("{nodeSelector: {}, tolerations: [{key: own}]}")}),
	} {
		pod := result.pod(t)
		if got := fmt.Sprint(pod.NodeSelector, " ", pod.Tolerations[0].Key, " ", pod.ImagePullSecrets); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestTheHoldIsTheDefaultAndStartsBesideRootAndUnderAQuota(t *testing.T) {
	quota := apps.Doc(`{apiVersion: v1, kind: ResourceQuota, metadata: {name: q}, spec: {hard: {limits.memory: 9Gi, limits.cpu: 9}}}`)
	result := inject(t, apps.Server("shop", "|securityContext: {runAsUser: 0}")+quota, with(database))
	all, holder := parse(t, string(result.Manifests)), result.holders(t)[0]
	if all.config(t).Hold.ConfigMap != "shop-slipway-hold" || all["CronJob/prod/shop-slipway-renew"] == nil {
		t.Errorf("want a hold and a CronJob, got:\n%s", result.says())
	}
	if kit.Value(holder.SecurityContext.RunAsUser) == 0 || len(holder.Resources.Limits) != 2 ||
		len(result.pod(t).Containers[0].Resources.Limits) != 2 {
		t.Errorf("got:\n%s", result.Manifests)
	}
	limited := apps.Server("shop", "resources: {limits: {memory: 1Gi}}")
	pinned := with(database)
	pinned.HoldImage = "slipway:pinned"
	for want, options := range []Options{pinned, with(database)} {
		if got := inject(t, limited, options).holders(t)[0].Resources.Limits; len(got) != want {
			t.Errorf("beside limits, the hold of the image %q has %v", options.HoldImage, got)
		}
	}
	for _, sections := range []string{database + ", hold: false",
		strings.Replace(database, "Deployment/shop", "{ref: Deployment/shop, databases: []}", 1)} {
		if result := inject(t, shop, with(sections)); len(result.holders(t)) > 0 || strings.Contains(result.says(), "CronJob") {
			t.Errorf("%s: got:\n%s", sections, result.says())
		}
	}
}

func TestOutputThatDidNotRecordItsFlagsKeepsTheirEffects(t *testing.T) {
	options := with(database)
	options.PullSecrets, options.Renewal, options.MigrationsImage, options.HoldImage = []string{"pull"}, "@daily", "sql:1", "slipway:pinned"
	first := inject(t, shop, options)
	again := inject(t, strings.Replace(string(first.Manifests), valuesAnnotation, "other", 1), Options{})
	if diff := cmp.Diff(string(first.Manifests), string(again.Manifests)); diff != "" {
		t.Error(diff)
	}
}

func TestTheJobGetsThroughNetworkPolicies(t *testing.T) {
	policy := func(selector, types string) string {
		return apps.Doc(`{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: deny},
  spec: {podSelector: {matchLabels: {%s}}, policyTypes: [%s], egress: [{ports: [{port: 5432}]}]}}`, selector, types)
	}
	const cloned = `, hold: {configMap: held}, databases: [{name: main, connection: {host: db}, commands: {from: Deployment/shop, upgrade: [up]}}]`
	for manifests, want := range map[string]string{
		policy("", "Ingress, Egress"):   "shop-slipway shop-slipway-children shop-slipway-to-db shop-slipway-to-shop",
		policy("", "Egress"):            "shop-slipway shop-slipway-children",
		policy("app: db", "Ingress"):    "shop-slipway-to-db",
		policy("app: other", "Ingress"): "",
	} {
		var got []string
		options := with(trust + cloned + ", workloads: [Deployment/shop]")
		result := inject(t, kubebuilder+apps.Server("db", "")+apps.Server("other", "")+manifests, options)
		for key, o := range parse(t, string(result.Manifests)) {
			if name, ok := strings.CutPrefix(key, "NetworkPolicy/prod/"); ok && name != "deny" {
				got = append(got, name)
				spec := testenv.As[networkingv1.NetworkPolicy](t, o).Spec
				if _, server, ok := strings.Cut(name, "-to-"); ok &&
					(spec.PodSelector.MatchLabels["app"] != server || len(spec.Ingress[0].From) != 2) {
					t.Errorf("%s is %v", name, spec)
				}
			}
		}
		if slices.Sort(got); strings.Join(got, " ") != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestEverySyncUpgradeOrApplyGetsAJobToRun(t *testing.T) {
	for installer, isNew := range map[Installer]bool{"": false, Flux: false, ArgoCD: false, Helm: true, Kubectl: true} {
		var jobs, rest []string
		for range 2 {
			result, err := try(kubebuilder, Options{Installer: installer})
			if err != nil || len(result.Warnings) != 1 || result.job(t).GetAnnotations()[model.ArgoHook] != "Sync" {
				t.Fatalf("%s: %v\n%+v", installer, err, result)
			}
			name := result.job(t).GetName()
			jobs, rest = append(jobs, name), append(rest, strings.Replace(string(result.Manifests), name, "", 1))
		}
		if (jobs[0] != jobs[1]) != isNew || rest[0] != rest[1] || (jobs[0] == "shop-slipway-sync") != (installer == ArgoCD) {
			t.Errorf("%s: the Jobs are %q", installer, jobs)
		}
	}
}
