package bench

import (
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/slipway-k8s/slipway/internal/test/testenv"
)

// A Deployment whose pods never become ready, so that the run lists them to find the cause.
func BenchmarkStuckRollout(b *testing.B) {
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(stuckRollout(b, released(b), 5000, 10), "MiB")
}

// Fewer but larger pods are quicker to make, and as much to hold.
func TestStuckRolloutTakesLittleMemory(t *testing.T) {
	if mib := stuckRollout(t, testenv.Binary(t), 1000, 60); mib > 64 {
		t.Errorf("the run took %.0f MiB", mib)
	}
}

// stuckRollout returns the peak memory of a run that waits for such pods, each with that many variables.
func stuckRollout(t testing.TB, binary string, pods, variables int) (mib float64) {
	ns := testenv.Namespace(t)
	var env strings.Builder
	for i := range variables {
		fmt.Fprintf(&env, "{name: VARIABLE_%d, value: value},", i)
	}
	ns.Apply(fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: shop}, spec: {replicas: %d, selector: {matchLabels: {app: shop}},
  template: {metadata: {labels: {app: shop}}, spec: {containers: [{name: shop, image: example.com/shop, env: [%s]}]}}}}`, pods, &env))
	testenv.Eventually(t, func() error {
		if made := testenv.As[appsv1.Deployment](t, ns.Get("Deployment/shop")).Status.Replicas; int(made) < pods {
			return fmt.Errorf("%d pods are made", made)
		}
		return nil
	})

	wrapper, err := peak()
	check(t, err)
	cmd := exec.Command(wrapper, binary, "run", "-f", "-", "--timeout", "3m", "--kubeconfig", ns.Admin().Kubeconfig)
	var output testenv.Buffer
	cmd.Stdin, cmd.Stdout = strings.NewReader("{apiVersion: slipway/v1, workloads: [Deployment/shop], verify: {mode: required}}"), &output
	run, err := testenv.Start(cmd)
	check(t, err)
	defer run.Stop()
	check(t, run.Await(func() error {
		if !strings.Contains(run.Output(), "; pod shop-") {
			return errors.New("it has named no pod")
		}
		return nil
	}))
	// A missed deadline ends the run, which a timeout could do before it has been through the pods.
	ns.Patch("Deployment/shop", "{spec: {progressDeadlineSeconds: 1}}")
	if run.Wait(); !strings.Contains(run.Output(), "passed its progress deadline") {
		t.Fatalf("the run ended with:\n%s", run.Output())
	}
	return parseCost(t, output.String()).mib
}
