package inject

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/test/apps"
	"github.com/slipway-k8s/slipway/internal/test/testenv"
)

func TestHelmKeepsALiveSecretOnlyAfterTheStepThatInjectGives(t *testing.T) {
	t.Parallel()
	for _, helm := range []string{"helm3", "helm4"} {
		for _, prepared := range []bool{true, false} {
			t.Run(fmt.Sprint(helm, "/", prepared), func(t *testing.T) {
				t.Parallel()
				ns := testenv.Namespace(t)
				run := func(tool string, args ...string) {
					t.Helper()
					cmd := exec.Command(testenv.Tool(t, tool), args...)
					cmd.Env = append(os.Environ(), "KUBECONFIG="+ns.Admin().Kubeconfig, "HOME="+t.TempDir())
					if out, err := cmd.CombinedOutput(); err != nil {
						t.Fatalf("%v\n%s", err, out)
					}
				}
				release := func(manifests string) {
					t.Helper()
					chart := t.TempDir()
					if err := os.CopyFS(chart, fstest.MapFS{
						"Chart.yaml": {Data: []byte("{apiVersion: v2, name: shop, version: 1.0.0}")}, "templates/all.yaml": {Data: []byte(manifests)},
					}); err != nil {
						t.Fatal(err)
					}
					run(helm, "upgrade", "--install", "shop", chart, "--namespace", ns.Name)
				}

				live := strings.ReplaceAll(shop+apps.Secret("shop-tls", apps.NewCA().Sign("shop").Data()), ": prod", ": "+ns.Name)
				release(live)
				result := inject(t, live, with("ca: {secret: ca}, certificates: [{secret: shop-tls, services: [shop]}]"))
				if prepared {
					i := slices.IndexFunc(result.Warnings, func(p *problem.Problem) bool { return p.Object == "Secret/shop-tls" })
					run("kubectl", strings.Fields(result.Warnings[i].Hint)[1:]...)
				}
				release(string(result.Manifests))
				if kept := ns.Get("Secret/shop-tls") != nil; kept != prepared {
					t.Errorf("the Secret is kept: %v", kept)
				}
			})
		}
	}
}
