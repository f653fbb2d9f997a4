package lint

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-k8s/slipway/internal/offline/manifest"
)

// The inputs in testdata are written after faults that public reports describe. Each first line says what goes wrong.
func TestReportedFaults(t *testing.T) {
	faults := map[string]string{
		"certificate-made-by-template.yaml":   "warning certificate-from-template [argocd helm] Secret/guard-tls",
		"certificate-lacks-service-name.yaml": "error certificate-lacks-name [argocd helm flux] ValidatingWebhookConfiguration/hook",
		"webhook-has-no-cabundle-source.yaml": "warning ca-bundle-never-set [argocd helm flux] ValidatingWebhookConfiguration/hook",
		"job-pod-joins-service.yaml":          "warning job-joins-service [argocd helm] Job/db-migrate",
		"failed-hook-blocks-retry.yaml":       "warning hook-blocks-retry [helm] Job/db-migrate",
		"claim-waits-for-later-pod.yaml":      "error claim-waits-for-pod [argocd] PersistentVolumeClaim/data",
		"delete-hook-account-gone.yaml":       "error needs-deleted-object [argocd helm] Job/sweep",
		"flux-remote-crds":                    "warning crd-two-owners [flux] HelmRelease/cert-manager",
		"flux-root-path":                      "warning resource-before-crd [flux] HelmRelease/cert-manager",
		"guarded-resource-is-pre-hook.yaml":   "warning webhook-blocks-object [argocd] ValidatingWebhookConfiguration/guard",
		"hook-rbac-later.yaml":                "warning needs-later-object [argocd helm] Job/keys",
		"job-name-has-clock.yaml":             "warning job-name-changes [argocd] Job/schema-2031-04-05-06-07",
		"job-sidecar-never-ends.yaml":         "warning job-never-ends [argocd helm] Job/schema",
		"migration-races-database.yaml":       "warning job-races-server [argocd helm] Job/schema-r1",
		"pods-race-migration.yaml":            "warning pods-race-migration [argocd helm] Job/schema-r1",
		"post-hook-resource-no-wait.yaml":     "warning webhook-blocks-object [helm] ValidatingWebhookConfiguration/guard",
		"upgrade-hook-before-bootstrap.yaml":  "warning upgrade-before-bootstrap [argocd] Job/schema-up",
		"wait-for-deleted-job.yaml":           "warning needs-deleted-object [argocd helm] Deployment/shop",
	}
	entries, err := os.ReadDir("testdata")
	if err != nil {
		t.Fatal(err)
	}
	got := map[string]string{}
	for _, entry := range entries {
		input, err := manifest.Load([]string{filepath.Join("testdata", entry.Name())}, nil)
		if err != nil {
			t.Fatal(err)
		}
		for _, f := range Check(input.Objects, Options{}) {
			got[entry.Name()] += fmt.Sprintf("%s %s %s %s/%s", f.Severity, f.Rule, f.Installers, f.Objects[0].Kind, f.Objects[0].Name)
		}
	}
	if diff := cmp.Diff(faults, got); diff != "" {
		t.Errorf("the sound inputs must have no finding, and the others one (-want +got):\n%s", diff)
	}
}

func TestDocsNameEveryRule(t *testing.T) {
	text, err := os.ReadFile("../../../docs/lint.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, rule := range Rules() {
		if !strings.Contains(string(text), "| `"+string(rule)+"` |") {
			t.Errorf("docs/lint.md has no row for %s", rule)
		}
	}
}
