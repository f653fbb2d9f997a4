package config

import "testing"

func TestWhichWorkloadsCanBeHeld(t *testing.T) {
	const database = "databases: [{name: main, connection: {host: db}, sql: {}}], "
	for sections, want := range map[string]bool{
		database + "workloads: [Deployment/shop]":                                                     true,
		database + "workloads: [{ref: Deployment/shop, namespace: prod, databases: [main]}]":          true,
		database + "workloads: [{kind: Deployment, selector: app}], waitFor: [Deployment/db]":         true,
		database + "workloads: [{ref: Deployment/shop, databases: []}]":                               false,
		database + "workloads: [{ref: Deployment/shop, namespace: edge}]":                             false,
		database + "workloads: [Deployment/shop], waitFor: [{ref: Deployment/shop, namespace: prod}]": false,
		"hold: {configMap: held}, workloads: [{ref: Deployment/shop, held: true}]":                    true,
		"workloads: [Deployment/shop]":                                                                false,
	} {
		cfg := mustParse(t, "{apiVersion: slipway/v1, "+sections+"}")
		if got := cfg.CanBeHeld(cfg.Workloads[0], cfg.Workloads[0].Ref(), "prod"); got != want {
			t.Errorf("%s: got %t", sections, got)
		}
	}
}
