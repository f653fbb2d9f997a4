package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/e2e/cluster"
)

func checkLintError(t *testing.T, app *cluster.App, manifests, rule string, args ...string) {
	t.Helper()
	lint := app.Command("slipway", append([]string{"lint", "-", "--namespace", app.Namespace}, args...)...)
	lint.Stdin = strings.NewReader(manifests)
	out, err := lint.CombinedOutput()
	if lint.ProcessState.ExitCode() != 1 || !strings.Contains(string(out), "error: "+rule+" ") {
		t.Fatalf("lint must report %s as an error (%v):\n%s", rule, err, out)
	}
}

func checkFailedWith(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, want a failure with %q", err, text)
	}
}

func syncError(operation cluster.Operation) error {
	if operation.Phase == "Succeeded" {
		return nil
	}
	return fmt.Errorf("%+v", operation)
}
