package lint

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-k8s/slipway/internal/offline/timeline"
)

func atPath(name, source, path string) string {
	return doc("kustomize.toolkit.fluxcd.io/v1", "Kustomization", name, "", "spec: {"+path+"sourceRef: {kind: GitRepository, name: "+source+"}}")
}

func TestRootPath(t *testing.T) {
	repository := func(sync ...string) files {
		return files{
			"flux-system/sync.yaml": join(sync...), "flux-system/kustomization.yaml": "resources: [sync.yaml]",
			"apps/deep/a.yaml": helmRelease(""), "stores/a.yaml": store("main", ""),
		}
	}
	found := lines("warning resource-before-crd [flux] HelmRelease/app Kustomization/root Store/main")
	run(t, []testCase{
		{name: "./", input: repository(atPath("root", "repo", "path: ./, ")), want: found},
		{name: ".", input: repository(atPath("root", "repo", "path: ., ")), want: found},
		{name: "no path", input: repository(atPath("root", "repo", "")), want: found},
		{name: "beside another source", input: repository(atPath("root", "flux-system", ""), atPath("other", "upstream", "")), want: found},
		{name: "the root of another source", input: repository(atPath("root", "upstream", ""), atPath("own", "repo", "path: ./flux-system, "))},
	})
}

func TestRemoteCRDs(t *testing.T) {
	repository := func(folder, url, values string, more ...string) files {
		return files{"flux.yaml": join(append(more, atPath("root", "flux-system", ""))...), folder + "/kustomization.yaml": "resources: ['" + url + "']", "a.yaml": helmRelease(values)}
	}
	on := "values: {crds: {enabled: true}}"
	found := func(from string) []string {
		return lines("warning crd-two-owners [flux] HelmRelease/app Kustomization/" + from)
	}
	run(t, []testCase{
		{name: "a file", input: repository("base", "https://u:hunter2@example.com/app/v1/app.crds.yaml?token=hunter2", on), want: found("base"), hides: lines("hunter2")},
		{name: "a base", input: repository("base", "github.com/org/app//config/crd?ref=v1", on), want: found("base")},
		{name: "known by its folder", input: repository("app/crds", "https://example.com/all.yaml", on), want: found("crds")},
		{name: "another source", input: repository("base", "https://example.com/a.yaml", on, atPath("app-crds", "upstream", "path: ./deploy, ")), want: found("app-crds")},
		{name: "the chart leaves them", input: repository("base", "https://example.com/app.crds.yaml", "", store("main", ""))},
		{name: "another project's, beside the chart", input: files{"flux.yaml": atPath("root", "flux-system", ""), "app/a.yaml": helmRelease(on),
			"app/kustomization.yaml": "resources: [a.yaml, 'https://example.com/gateway-api/config/crd']"}},
		{name: "another chart's", input: repository("base", "https://example.com/other.crds.yaml", on)},
	})
}

func TestChartsOfAGroup(t *testing.T) {
	named := func(chart string) string { return strings.ReplaceAll(helmRelease(""), "app", chart) }
	root, rule := atPath("root", "flux-system", ""), doc("monitoring.coreos.com/v1", "Thing", "a", "", "")
	var cases []testCase
	for chart, group := range map[string]string{
		"kube-prometheus-stack": "monitoring.coreos.com", "cloudnative-pg": "postgresql.cnpg.io", "strimzi-kafka-operator": "kafka.strimzi.io",
		"grafana-operator": "grafana.integreatly.org", "karpenter": "karpenter.k8s.aws",
	} {
		cases = append(cases, testCase{
			name: chart, input: plainFile(root, named(chart), doc(group+"/v1", "Thing", "a", "", "")),
			want: lines("warning resource-before-crd [flux] HelmRelease/" + chart + " Kustomization/root Thing/a"),
		})
	}
	run(t, append(cases, []testCase{
		{name: "a group's first word is no chart", input: plainFile(root, named("postgresql"), doc("postgresql.example.com/v1", "Thing", "a", "", ""))},
		{name: "the CRDs come from a URL", input: files{"a.yaml": join(root, named("kube-prometheus-stack"), rule),
			"crds/kustomization.yaml": "resources: ['https://example.com/prometheus-operator/crds.yaml']"}},
		{name: "or from an earlier chart", input: files{
			"flux.yaml":   join(kustomization("crds", "wait: true"), kustomization("app", "dependsOn: [{name: crds}]")),
			"crds/a.yaml": named("app-crds"), "app/a.yaml": join(named("app"), store("main", "")),
		}},
	}...))
}

func TestForLeavesOutFlux(t *testing.T) {
	objects := parse(t, files{"flux.yaml": kustomization("app", ""), "app/a.yaml": store("main", "")})
	if gaps := Gaps(objects, timeline.Helm); len(gaps) != 1 || gaps[0].Why != "what Kustomization/app applies was not checked" {
		t.Errorf("for Helm: got %v", gaps)
	}
	if gaps := Gaps(objects, timeline.Helm, timeline.Flux); len(gaps) != 0 {
		t.Errorf("for both: got %v", gaps)
	}
}

func TestGaps(t *testing.T) {
	var got []string
	for _, g := range Gaps(parse(t, files{
		"flux.yaml": join(kustomization("app", ""), kustomization("absent", ""), atPath("far", "upstream", ""), helmRelease(""),
			doc("argoproj.io/v1alpha1", "Application", "shop", "", "spec: {sources: [{path: charts/shop}, {ref: values}]}")),
		"app/kustomization.yaml": "resources: [a.yaml, ../base, 'git@example.com:org/repo']\nhelmCharts: [{name: cache}]",
		"app/a.yaml":             store("main", ""),
	})) {
		got = append(got, g.At.File+": "+g.Why)
	}
	want := lines(
		"flux.yaml: the path ./absent of its source is not in the input",
		"flux.yaml: the path ./ of GitRepository/upstream is not in the input",
		"app/kustomization.yaml: the path ../base is not in the input",
		"app/kustomization.yaml: the remote base example.com:org/repo was not fetched",
		"flux.yaml: the chart app is not rendered in the input",
		"app/kustomization.yaml: the chart cache is not rendered in the input",
		"flux.yaml: the source charts/shop of Application/shop was not followed",
	)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestSharedObjectsHaveALimit(t *testing.T) {
	var owners []string
	for i := range 400 {
		owners = append(owners, atPath(strings.Repeat("a", i+1), "repo", "path: ./base, "))
	}
	gaps := Gaps(parse(t, files{"flux.yaml": join(owners...), "base/a.yaml": strings.Repeat(store("main", "")+"\n---\n", 400)}))
	if len(gaps) == 0 || !strings.Contains(gaps[0].Why, "more than the limit of 100000 objects") {
		t.Errorf("got %v", gaps)
	}
}
