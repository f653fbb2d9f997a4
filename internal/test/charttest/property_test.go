package charttest

import (
	"flag"
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/rights"
	"github.com/slipway-k8s/slipway/internal/test/configgen"
	"github.com/slipway-k8s/slipway/internal/test/testenv"
)

var seeds = flag.Uint64("seeds", 90, "how many random configs to render")

func TestChartGrantsWhatRightsDerives(t *testing.T) {
	t.Parallel()
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			mode := []config.Mode{config.Sync, config.Prepare, config.Sync, config.Renew, config.Sync}[seed%5]
			cfg := configgen.Config(seed)
			if cfg["hold"] == nil {
				cfg["hold"] = false
			}
			compareRights(t, configgen.Text(cfg), mode, seed%3 == 0)
		})
	}
	const database = "databases: [{name: a, commands: {upgrade: [u]}}]"
	// In a random config, another need usually hides these.
	for name, fields := range map[string]string{
		"own pod":        "workloads: [{ref: Deployment/a, namespace: edge}], databases: [{name: a, commands: {upgrade: [u], finish: [f]}}]",
		"held elsewhere": "workloads: [{ref: StatefulSet/a, namespace: edge}], hold: {configMap: h}, " + database,
		"held, awaited":  "workloads: [StatefulSet/a], waitFor: [{ref: statefulsets/a, namespace: prod}], hold: {configMap: h}, " + database,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			compareRights(t, "{apiVersion: slipway/v1, "+fields+"}", config.Sync, false)
		})
	}
}

func compareRights(t *testing.T, text string, mode config.Mode, scheduled bool) {
	t.Helper()
	cfg, err := config.Parse("written", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	modes, renewal := []config.Mode{mode}, "{external: true}"
	if scheduled {
		modes, renewal = append(modes, config.Renew), "{schedule: '@daily'}"
	}
	values := fmt.Sprintf("%sreport: {enabled: false}\nmode: %s\nrenewal: %s\nconfig: %s", image, mode, renewal, text)
	r := render(t, values)
	if diff := cmp.Diff(cfg, r.config(t, "shop-slipway"), cmpopts.IgnoreUnexported(config.Config{}), cmpopts.EquateComparable(netip.Addr{})); diff != "" {
		t.Errorf("the chart changed the config:\n%s", diff)
	}

	want, got := map[string][]rbacv1.PolicyRule{}, map[string][]rbacv1.PolicyRule{}
	for _, role := range rights.For(cfg, rights.Options{Home: configgen.Home, Modes: modes, Release: "shop-slipway"}) {
		want[role.Namespace] = role.Rules
	}
	for _, object := range r {
		if strings.HasSuffix(object.GetKind(), "Role") {
			got[object.GetNamespace()] = testenv.As[rbacv1.Role](t, object).Rules
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s\n-rights +chart:\n%s", values, diff)
	}
}
