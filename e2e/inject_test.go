package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-k8s/slipway/e2e/cluster"
	v2 "github.com/slipway-k8s/slipway/e2e/operator/api/v2"
	"github.com/slipway-k8s/slipway/internal/test/testenv"
)

const (
	operatorChart = "e2e/testdata/operator"
	imageFlag     = "--image=" + cluster.SlipwayImage
)

var injectSetUp sync.Once

// prepareInject puts the image of the operator and of certgen on the node, and installs the Helm 4 plugin.
func prepareInject(t *testing.T, app *cluster.App) {
	injectSetUp.Do(func() {
		app.Write("operator.Dockerfile", "FROM scratch\nCOPY cmd /manager\nCOPY certgen /\nUSER 65532\n")
		app.BuildImage("example.com/operator:1", "--file", app.Path("operator.Dockerfile"), testenv.Path(t, "bin", "e2e", "operator"))
		_, err := app.Run("helm4", "plugin", "install", testenv.Path(t, "hack", "helm-plugin"))
		app.Check(err)
	})
}

// postRenderer returns the flags that have Helm call slipway inject.
func postRenderer(helm cluster.HelmVersion) []string {
	if helm == cluster.Helm3 {
		return []string{
			"--post-renderer=slipway", "--post-renderer-args=inject", "--post-renderer-args=" + imageFlag,
			"--post-renderer-args=--installer=helm",
		}
	}
	return []string{"--post-renderer=slipway", "--post-renderer-args=" + imageFlag}
}

// pipe runs a program on some input, and returns its standard output and standard error.
func pipe(app *cluster.App, input, name string, args ...string) (stdout, stderr string) {
	var out, errs strings.Builder
	cmd := app.Command(name, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(input), &out, &errs
	cmd.Env = append(os.Environ(), "KUBECTL_APPLYSET=true")
	if err := cmd.Run(); err != nil {
		app.Check(fmt.Errorf("%s %v: %w\n%s", name, args, err, &errs))
	}
	return out.String(), errs.String()
}

// A deployer installs or upgrades the output of kustomize build, and returns once Slipway's Job has succeeded.
type deployer func(manifests string)

func throughHelm(version cluster.HelmVersion) func(*cluster.App) deployer {
	return func(app *cluster.App) deployer {
		return func(manifests string) {
			app.Write(operatorChart+"/dist/install.yaml", manifests)
			app.Helm(version, operatorChart).Install(postRenderer(version)...)
		}
	}
}

func throughKubectl(app *cluster.App) deployer {
	return func(manifests string) {
		injected, _ := pipe(app, manifests, "slipway", "inject", imageFlag, "--installer=kubectl")
		pipe(app, injected, "kubectl", "apply", "--namespace", app.Namespace, "--prune", "--applyset=carts", "--filename=-")
		app.AwaitJob(jobIn(app, injected))
	}
}

func jobIn(app *cluster.App, manifests string) string {
	objects, err := testenv.ParseObjects(manifests)
	app.Check(err)
	for _, object := range objects {
		if object.GetKind() == "Job" {
			return object.GetName()
		}
	}
	app.Check(errors.New("the manifests hold no Job"))
	return ""
}

func commitInjected(app *cluster.App, manifests string, flags ...string) {
	injected, _ := pipe(app, manifests, "slipway", append([]string{"inject", imageFlag}, flags...)...)
	app.Write("rendered/all.yaml", injected)
}

func throughArgoCD(app *cluster.App) deployer {
	var argo *cluster.Argo
	var last string
	return func(manifests string) {
		commitInjected(app, manifests, "--installer=argocd")
		switch {
		case argo == nil:
			// Argo CD can call a new CRD Degraded for a moment, which its default retries get over.
			argo = app.Argo("rendered", "spec: {syncPolicy: {retry: {limit: 5}}}")
		case manifests == last:
			argo.Sync()
		default:
			argo.Push()
		}
		last = manifests
		argo.AwaitSuccess()
	}
}

func throughFlux(app *cluster.App) deployer {
	app.Write("flux.yaml", `
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: carts, namespace: flux-system}
spec: {sourceRef: {kind: GitRepository, name: flux-system}, path: ./rendered, interval: 10m, prune: true, wait: true}`)
	return func(manifests string) {
		commitInjected(app, manifests)
		flux := app.Flux("flux.yaml")
		_, err := flux.ReconcileAll()
		app.Check(err)
		again, err := flux.ReconcileAll()
		if app.Check(err); strings.Count(again, " unchanged") != strings.Count(again, "\n")+1 {
			app.Check(fmt.Errorf("Flux sees drift:\n%s", again))
		}
	}
}

func TestInjectedOperatorNeedsNoCertManagerAndNoConfig(t *testing.T) {
	t.Parallel()
	for name, installer := range map[string]func(*cluster.App) deployer{
		"helm3": throughHelm(cluster.Helm3), "helm4": throughHelm(cluster.Helm4),
		"kubectl": throughKubectl, "argocd": throughArgoCD, "flux": throughFlux,
	} {
		t.Run(name, func(t *testing.T) {
			app := cluster.NewApp(t)
			prepareInject(t, app)
			app.Check(fs.WalkDir(os.DirFS(app.Path("")), operatorChart+"/config", func(path string, _ fs.DirEntry, err error) error {
				if err == nil && filepath.Ext(path) == ".yaml" {
					app.Write(path, strings.ReplaceAll(app.Read(path), "carts-system", app.Namespace))
				}
				return err
			}))
			deploy := installer(app)
			build := func() string { return app.Kubectl("kustomize", operatorChart+"/config/default") }
			// A CRD whose conversion webhook is gone would trouble the garbage collector of the other tests.
			defer app.Kubectl("delete", "--ignore-not-found", "--wait=false", "crd", "carts."+app.Namespace+".example.com")

			first := build()
			deploy(first)
			checkCarts(t, app, "1")
			app.Edit(operatorChart+"/config/manager/manager.yaml", "--release=1", "--release=2")
			deploy(build())
			checkCarts(t, app, "2")

			if log := app.JobLog(); strings.Contains(log, "restarted") || strings.Contains(log, "updated") || !strings.Contains(log, "unchanged") {
				t.Errorf("the upgrade's Job should have changed nothing:\n%s", log)
			}
			var jobs batchv1.JobList
			app.Check(app.Client.List(t.Context(), &jobs, client.InNamespace(app.Namespace)))
			if name == "flux" && len(jobs.Items) != 2 { // its library alone prunes nothing
				t.Errorf("there are %d Jobs after two releases", len(jobs.Items))
			} else if name != "flux" && len(jobs.Items) != 1 {
				t.Errorf("there are %d Jobs, though the first should be pruned", len(jobs.Items))
			}
			if name != "flux" {
				// The same release again must repair a wiped caBundle.
				hooks := strings.Fields(app.Kubectl("get", "validatingwebhookconfigurations", "--output=name"))
				own := hooks[slices.IndexFunc(hooks, func(name string) bool { return strings.Contains(name, app.Namespace) })]
				app.Kubectl("patch", own, "--type=json", `--patch=[{"op": "remove", "path": "/webhooks/0/clientConfig/caBundle"}]`)
				deploy(build())
				if app.Kubectl("get", own, "--output=jsonpath={.webhooks[0].clientConfig.caBundle}") == "" {
					t.Error("the caBundle was not restored")
				}
			}
		})
	}
}

// checkCarts goes through all three webhooks, and the controller of the release.
func checkCarts(t *testing.T, app *cluster.App, release string) {
	t.Helper()
	app.AwaitReplicas("control-plane=controller-manager", 1)
	group := app.Namespace + ".example.com"
	cart := func(size int) string {
		return fmt.Sprintf("{apiVersion: %s/v1, kind: Cart, metadata: {name: r%s}, spec: {size: %d}}", group, release, size)
	}
	// The API server may still have a connection to the pod that has gone.
	eventually := func(what string, try func() error) {
		app.Eventually(what, func() error {
			err := try()
			if err != nil && strings.Contains(err.Error(), "x509") {
				t.Fatal(err)
			}
			return err
		})
	}
	eventually("a bad cart to be denied", func() error {
		if err := app.TryApply("---\n" + cart(-1)); err == nil || !strings.Contains(err.Error(), "less than empty") {
			return fmt.Errorf("the answer is: %w", err)
		}
		return nil
	})
	eventually("a good cart to be admitted", func() error { return app.TryApply("---\n" + cart(3)) })
	eventually("the cart to be defaulted, reconciled and converted", func() error {
		var got v2.Cart
		out, err := app.Run("kubectl", "get", "--raw", "/apis/"+group+"/v2/namespaces/"+app.Namespace+"/carts/r"+release)
		if err = errors.Join(err, json.Unmarshal([]byte(out), &got)); err == nil && (got.Spec != v2.CartSpec{Items: 3, Currency: "EUR"} || got.Status.SeenBy != release) {
			return fmt.Errorf("it is %s", out)
		}
		return err
	})
}
