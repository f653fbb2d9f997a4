package e2e

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-k8s/slipway/e2e/cluster"
	"github.com/slipway-k8s/slipway/internal/bench"
)

const installTimeChart = "e2e/testdata/install-time"

// An installer prepares a release. Its install function returns when the installer is done.
type installer func(app *cluster.App) (install func() error)

// From starting an install to the first admission answer, against certgen's two Jobs.
func BenchmarkInstall(b *testing.B) {
	certgen, paired := bench.Certgen(b)
	if paired {
		app := cluster.NewAppAlone(b)
		binary, err := os.ReadFile(certgen)
		app.Check(err)
		app.Write("certgen/certgen", string(binary))
		app.Write("certgen/Dockerfile", "FROM scratch\nCOPY --chmod=755 certgen /\nUSER 65532\nENTRYPOINT [\"/certgen\"]\n")
		app.BuildImage("example.com/certgen:1", app.Path("certgen"))
	}
	for _, c := range []struct {
		name    string
		prepare installer
	}{{"helm", withHelm}, {"argocd", withArgoCD}} {
		var pairs bench.Pairs
		var theirs func()
		if paired {
			theirs = func() { pairs.Theirs = append(pairs.Theirs, timeInstall(b, c.prepare, false)) }
		}
		bench.Alternate(7, func() { pairs.Ours = append(pairs.Ours, timeInstall(b, c.prepare, true)) }, theirs)
		b.Log(c.name, "Slipway", pairs.Ours, "certgen", pairs.Theirs)
		pairs.Report(b, c.name)
	}
}

func withHelm(app *cluster.App) func() error {
	helm := app.Helm(cluster.Helm4, installTimeChart)
	return func() error { return helm.TryInstall() }
}

// withArgoCD lets Argo CD fetch and render the chart first, so that only the sync is timed.
func withArgoCD(app *cluster.App) func() error {
	argo := app.Argo(installTimeChart, "spec: {syncPolicy: null}")
	argo.Push()
	return func() error {
		app.Kubectl("--namespace=argocd", "patch", "application", app.Namespace, "--type=merge", `--patch={"operation": {"sync": {}}}`)
		argo.AwaitSuccess()
		return nil
	}
}

func timeInstall(b *testing.B, prepare installer, slipway bool) time.Duration {
	app := cluster.NewAppAlone(b)
	app.Edit(installTimeChart+"/values.yaml", "enabled: true", fmt.Sprint("enabled: ", slipway))
	install := prepare(app)

	ctx, cancel := context.WithCancel(b.Context())
	defer cancel()
	answered := make(chan time.Time, 1)
	go func() { answered <- firstAnswer(ctx, app) }()
	start := time.Now()
	app.Check(install())
	select {
	case end := <-answered:
		// Idle pods would slow the next run.
		app.Kubectl("delete", "deployment", "shop", "--cascade=foreground")
		return end.Sub(start)
	case <-time.After(time.Minute):
		b.Fatal("the install ended, but the webhook does not answer")
		return 0
	}
}

// firstAnswer sends its requests side by side, since one to a Service that is not yet routed hangs until its timeout.
func firstAnswer(ctx context.Context, app *cluster.App) time.Time {
	ctx, answered := context.WithCancel(ctx)
	defer answered()
	for tick := time.Tick(50 * time.Millisecond); ; {
		select {
		case <-ctx.Done():
			return time.Now()
		case <-tick:
		}
		go func() {
			// Only the webhook's own answer can deny this.
			probe := metav1.ObjectMeta{Namespace: app.Namespace, Name: "probe", Labels: map[string]string{"standin/deny": app.Namespace}}
			err := app.Client.Create(ctx, &corev1.ConfigMap{ObjectMeta: probe}, client.DryRunAll)
			if err != nil && strings.Contains(err.Error(), "it has the label standin/deny") {
				answered()
			}
		}()
	}
}
