package rights

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"

	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/ref"
)

var update = flag.Bool("update", false, "rewrite the chart's tables and the one in its docs")

// needs is in the order of the docs. The chart fails on one that is missing here.
var needs = []need{
	generated, readers, stored, bundle, awaitedBundle, awaited, credential,
	source, childJob, childPods, childLogs, childEvents, record, oldPods, ownPod,
	podTemplate, templateJob, templatePods, taskRecord,
	object, bypassed, dryRun, workload, selected, workloadPods, workloadSecret,
	hold, heldPods, keyUsers, stoppedPods, wokenPods, verified, endpoints, report, eventTrail, release,
}

func TestChartHasTheSameTables(t *testing.T) {
	var text strings.Builder
	text.WriteString("{{/* Generated from internal/rights by `make schema`. Do not edit. */}}\n{{- define \"slipway.tables\" -}}\nverbs:\n")
	for _, n := range needs {
		fmt.Fprintf(&text, "  %s: {sync: [%s], prepare: [%s], renew: [%s]}\n", n.name,
			listed(n, config.Sync), listed(n, config.Prepare), listed(n, config.Renew))
	}
	text.WriteString("kinds:\n")
	for _, r := range append(ref.BuiltIn(), ref.EndpointSlice, ref.ReplicaSet, podLog) {
		fmt.Fprintf(&text, "  %s: {plural: %s, group: %q, clusterWide: %t}\n", strings.ToLower(r.Kind), r.Plural, r.Group, r.ClusterWide)
	}
	text.WriteString("{{- end }}\n")
	keepCurrent(t, "../../chart/templates/_tables.tpl", func(string) string { return text.String() })
}

func TestDocsHaveTheSameTable(t *testing.T) {
	const head = "| Config | On | `sync` | `prepare` | `renew` |\n"
	table := head + "|---|---|---|---|---|\n"
	for _, n := range needs {
		table += fmt.Sprintf("| %s | %s | %s | %s | %s |\n", n.cause, n.object,
			listed(n, config.Sync), cmp.Or(listed(n, config.Prepare), "none"), cmp.Or(listed(n, config.Renew), "none"))
	}
	written := regexp.MustCompile(regexp.QuoteMeta(head) + `(\|.*\n)*`)
	keepCurrent(t, "../../docs/chart.md", func(page string) string {
		if !written.MatchString(page) {
			t.Fatal("docs/chart.md has no table of rights")
		}
		return written.ReplaceAllLiteralString(page, table)
	})
}

func listed(n need, mode config.Mode) string { return strings.Join(n.verbs(mode), ", ") }

func keepCurrent(t *testing.T, path string, generate func(old string) string) {
	t.Helper()
	old, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	want := generate(string(old))
	if *update {
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if diff := gocmp.Diff(want, string(old)); diff != "" {
		t.Errorf("%s is stale; run `make schema` (-want +got):\n%s", path, diff)
	}
}
