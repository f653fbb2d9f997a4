package lint

import (
	"testing"
)

const crdRef = "CustomResourceDefinition/stores.app.test"

func TestCRDTwoOwners(t *testing.T) {
	folder := "# Source: app/crds/a.yaml\n" + crd("")
	repository := func(values, rendered string) files {
		return files{"flux.yaml": join(kustomization("crds", ""), kustomization("app", "")), "crds/a.yaml": crd(""), "app/a.yaml": helmRelease(values), "-": rendered}
	}
	twice := " " + crdRef + " " + crdRef
	run(t, []testCase{
		{name: "a Kustomization and a chart", input: repository("", templates(crd(""))), want: lines("error crd-two-owners [flux]" + twice),
			says: lines("both Kustomization/crds and the templates of the chart app")},
		{name: "a chart that is not rendered", input: repository("values: {installCRDs: true}", ""), want: lines("warning crd-two-owners [flux] HelmRelease/app " + crdRef)},
		{name: "its CRDs are off", input: repository("values: {crds: {enabled: false}}", "")},
		{name: "Helm skips the crds folder", input: repository("", folder)},
		{name: "twice in one chart", input: files{"-": join(folder, templates(crd("")))}, want: lines("error crd-two-owners [helm]" + twice)},
		{name: "two Kustomizations", input: files{"flux.yaml": join(kustomization("a", ""), kustomization("b", "")), "a/a.yaml": crd(""), "b/a.yaml": crd("")},
			want: lines("warning crd-two-owners [flux]" + twice)},
		{name: "two clusters", input: files{"east/flux.yaml": kustomization("crds", ""), "west/flux.yaml": kustomization("crds", ""), "crds/a.yaml": crd("")}},
	})
}

func TestResourceBeforeCRD(t *testing.T) {
	repository := func(operator, users, provider string, more ...string) files {
		return files{
			"clusters/prod/flux.yaml": join(append(more, kustomization("operator", operator), kustomization("users", users))...),
			"operator/a.yaml":         provider, "users/deep/a.yaml": store("main", ""),
			"gate/a.yaml": slipway("", "sync", "waitFor: ["+crdRef+"]\nverify: {targets: ["+guardRef+"]}"),
		}
	}
	after := "dependsOn: [{name: operator}]"
	gate := kustomization("gate", "wait: true")
	guarded := join(crd(""), server(""), webhook("", "stores", ""))
	unordered := lines("warning resource-before-crd [flux] " + crdRef + " Kustomization/users Store/main")
	inferred := lines("warning resource-before-crd [flux] HelmRelease/app Kustomization/users Store/main")
	run(t, []testCase{
		{name: "among the templates", input: chart(crd(""), store("main", "")), want: lines("error resource-before-crd [helm] " + crdRef + " Store/main")},
		{name: "a hook before", input: chart(crd(""), store("main", hook("pre-install"))), want: lines("error resource-before-crd [helm] " + crdRef + " Store/main")},
		{name: "in a chart of their own", input: files{"-": join("# Source: crds/templates/a.yaml\n"+crd(""), templates(store("main", "")))}},
		{name: "a hook after", input: chart(crd(""), store("main", hook("post-install")))},
		{name: "in a subchart's crds folder", input: files{"-": join("# Source: app/charts/sub/crds/a.yaml\n"+core("Namespace", "a", ""), crd(""), templates(store("main", "")))}},
		{name: "Argo CD moves the CRD forward", input: plainFile(crd(wave(1)), store("main", ""))},

		{name: "no order", input: repository("", "", crd("")), want: unordered, says: lines("Add dependsOn: [{name: operator}] to each Kustomization listed")},
		{name: "the wrong order", input: repository("dependsOn: [{name: users}]", "", crd("")), want: lines("error resource-before-crd [flux] " + crdRef + " Kustomization/users Store/main")},
		{name: "the right order", input: repository("", after, crd(""))},
		{name: "through another", input: repository("", "dependsOn: [{name: between}]", crd(""), kustomization("between", after))},
		{name: "a cycle ends", input: repository("dependsOn: [{name: users}]", after, crd(""))},
		{name: "a chart", input: repository("", "", helmRelease("")), want: inferred},
		{name: "a chart that is not awaited", input: repository("", after, helmRelease("")), want: inferred, says: lines("Set wait: true on Kustomization/operator")},
		{name: "a chart that is", input: repository("wait: true", after, helmRelease(""))},
		{name: "or its Deployment", input: repository("healthChecks: [{kind: Deployment, name: app}]", after, helmRelease(""))},
		{name: "a chart beside its resources", input: files{"flux.yaml": kustomization("app", ""), "app/a.yaml": join(helmRelease(""), store("main", ""))},
			want: lines("warning resource-before-crd [flux] HelmRelease/app Kustomization/app Store/main"), says: lines("a Kustomization of their own")},
		{name: "a chart behind a gate", input: repository("", "dependsOn: [{name: gate}]", helmRelease(""), gate)},

		{name: "a webhook that is not awaited", input: repository("", after, guarded), want: lines("warning resource-before-webhook [flux] " + guardRef + " Kustomization/users Store/main")},
		{name: "a webhook that is", input: repository("wait: true", after, guarded)},
		{name: "a webhook behind a gate", input: repository("", "dependsOn: [{name: gate}]", guarded, gate)},
		{name: "a gate that is not awaited", input: repository("", "dependsOn: [{name: gate}]", crd(""), kustomization("gate", "")), want: unordered},
	})
}

func TestKustomize(t *testing.T) {
	overlay := func(edits string) files {
		return files{
			"flux.yaml":               kustomization("app", ""),
			"app/kustomization.yaml":  "resources: [../base, ., 'https://example.com/a']\n" + edits,
			"app/patch.yaml":          job("partial", "", ""),
			"base/kustomization.yaml": "resources: [job.yaml]",
			"base/job.yaml":           job("setup", "", ""),
		}
	}
	run(t, []testCase{
		{name: "only what is listed", input: overlay(""), want: lines("error job-immutable [flux] Job/setup")},
		{name: "a patch leaves it open", input: overlay("patches: [{path: patch.yaml}]"), want: lines("warning job-immutable [flux] Job/setup"), says: lines("kustomize build")},
		{name: "patches in a folder of their own", input: files{
			"app/kustomization.yaml": "patches: [{path: patches/a.yaml}]\npatchesStrategicMerge: [../b.yaml]",
			"app/patches/a.yaml":     job("partial", "", ""), "b.yaml": job("partial", "", ""),
		}},
		{name: "the output of flux build", input: files{"flux.yaml": kustomization("app", "force: true"),
			"-": "{apiVersion: batch/v1, kind: Job, metadata: {name: setup, labels: {kustomize.toolkit.fluxcd.io/name: app}}}"}},
	})
}
