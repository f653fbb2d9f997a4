package charttest

import (
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

func TestRightsOnJobsAndLogsComeOnlyWithFrom(t *testing.T) {
	t.Parallel()
	const from = "config: {databases: [{name: db, commands: {from: {ref: Deployment/shop, namespace: edge}, status: {run: [s]}, upgrade: [u]}}]}"
	const process = "config: {hold: false, databases: [{name: db, commands: {record: mine, status: {run: [s]}, upgrade: [u], finish: [f]}}], workloads: [Deployment/shop]}"
	for name, c := range map[string]struct {
		values string
		want   []string
	}{
		"from": {from, []string{
			"edge deployments.apps [shop] [get watch]",
			"edge events [] [list]",
			"edge jobs.batch [shop-slipway-db] [create delete get patch]",
			"edge pods [] [list watch]",
			"edge pods/log [] [get]",
			"prod configmaps [shop-slipway-db] [create get patch]",
		}},
		"from in prepare mode": {"mode: prepare\n" + from, nil},
		"a process": {process, []string{
			"prod configmaps [mine] [create get patch]",
			"prod deployments.apps [shop] [get patch watch]",
			"prod pods [] [list watch]",
		}},
		"a process with no status": {"config: {databases: [{name: db, commands: {upgrade: [u]}}], tasks: [{name: t, run: [t]}]}", nil},
	} {
		if diff := gocmp.Diff(c.want, render(t, image+bare+c.values).rules(t), cmpopts.EquateEmpty()); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
	_, err := template(t, "helm4", image+bare+"preInstall: {enabled: true, databases: [db]}\n"+from)
	if err == nil || !strings.Contains(err.Error(), "whose commands use from") {
		t.Errorf("a hook that would clone the old workload gave %v", err)
	}
}
