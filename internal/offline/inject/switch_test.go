package inject

import (
	"fmt"
	"os"
	"os/exec"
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
				options := with("ca: {secret: ca}, certificates: [{secret: shop-tls, services: [shop]}]")
				if _, refusal := try(live, options); prepared {
					_, step, _ := strings.Cut(problem.From(refusal).Hint, "first run: kubectl ")
					run("kubectl", strings.Fields(step)...)
				}
				options.AllowRemoval = []string{"Secret/shop-tls"}
				release(string(inject(t, live, options).Manifests))
				if kept := ns.Get("Secret/shop-tls") != nil; kept != prepared {
					t.Errorf("the Secret is kept: %v", kept)
				}
			})
		}
	}
}
