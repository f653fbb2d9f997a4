package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

// argoCD starts Argo CD's own controller and repository server. Its CLI is the same binary.
func (n *node) argoCD() error {
	listening := func(port string) func() error {
		return func() error {
			conn, err := net.Dial("tcp", "127.0.0.1:"+port)
			if err != nil {
				return err
			}
			return conn.Close()
		}
	}
	as := func(program string) []string {
		return []string{
			"ARGOCD_BINARY_NAME=" + program, "ARGOCD_FAKE_IN_CLUSTER=true", "ARGOCD_GPG_ENABLED=false",
			"ARGOCD_PLUGINSOCKFILEPATH=" + state + "/plugins",
			"ARGOCD_SSH_DATA_PATH=" + state + "/empty", "ARGOCD_TLS_DATA_PATH=" + state + "/empty", "ARGOCD_GPG_DATA_PATH=" + state + "/empty",
		}
	}
	return errors.Join(
		n.daemon("redis", "redis-server --bind 127.0.0.1 --hz 1", listening("6379")),
		n.daemon("git", "git daemon --listen=127.0.0.1 --export-all --base-path="+state+"/git", listening("9418")),
		script(
			"kubectl create -f "+state+"/argocd-crds.yaml",
			"kubectl wait -f "+state+"/argocd-crds.yaml --for=jsonpath={.status.conditions[1].status}=True --timeout=2m",
			"kubectl create -f "+state+"/argocd.yaml",
		),
		n.pluginServer(as("argocd-cmp-server")),
		n.daemon("argocd-repo-server", "argocd --address 127.0.0.1 --redis 127.0.0.1:6379", listening("8081"), as("argocd-repo-server")...),
		n.daemon("argocd-controller", "argocd --namespace argocd --redis 127.0.0.1:6379 --repo-server 127.0.0.1:8081", nil, as("argocd-application-controller")...),
	)
}

// pluginServer runs the plugin that the checkout ships. Argo CD's image has a kustomize; here kubectl's stands in for it.
func (n *node) pluginServer(env []string) error {
	const kustomize = "#!/bin/sh\nshift\nexec kubectl kustomize \"$@\"\n"
	err := errors.Join(os.Mkdir(state+"/plugins", 0o755), os.WriteFile(state+"/bin/kustomize", []byte(kustomize), 0o755))
	if err != nil {
		return err
	}
	listening := func() error {
		_, err := os.Stat(state + "/plugins/slipway.sock")
		return err
	}
	line := "argocd --config-dir-path " + filepath.Join(n.root, "hack/argocd-plugin")
	return n.daemon("argocd-cmp-server", line, listening, append(env, "SLIPWAY_IMAGE="+SlipwayImage)...)
}

// Argo is the test's Argo CD application. Its repository is the test's copy of the checkout.
type Argo struct {
	app      *App
	revision string
}

// ArgoStatus is the part of an application's status that tests read. Sync and Health say
// nothing about hooks: only the operation's phase tells whether the Job succeeded.
type ArgoStatus struct {
	Sync           struct{ Status, Revision string }
	Health         struct{ Status string }
	Conditions     []struct{ Type, Message string }
	OperationState Operation
	History        []struct{ Revision string }
}

// Operation is a sync.
type Operation struct {
	// Phase is Running, Succeeded, Failed or Error.
	Phase, Message string
	SyncResult     struct {
		Revision  string
		Resources []struct{ Kind, Name, Status, HookPhase, Message string }
	}
}

// Argo creates an application for a folder, such as "examples/ha-webhook/fixed", that syncs,
// prunes and heals by itself and does not retry. Each overlay is YAML to merge into the Application.
func (a *App) Argo(path string, overlays ...string) *Argo {
	a.t.Helper()
	return a.ArgoFrom(`
apiVersion: argoproj.io/v1alpha1
kind: Application
spec:
  project: default
  source: {path: `+path+`}
  destination: {server: "https://kubernetes.default.svc"}
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    retry: {limit: 0}`, overlays...)
}

// ArgoFrom creates the Application in a manifest, with the test's name, repository and namespace.
func (a *App) ArgoFrom(manifest string, overlays ...string) *Argo {
	a.t.Helper()
	a.Check(shared.startArgoCD())
	argo := &Argo{app: a}
	a.git("init", "--quiet", "--initial-branch=main")
	argo.commit()

	own := fmt.Sprintf(`
metadata: {name: %[1]s, namespace: argocd}
spec:
  source: {repoURL: "git://127.0.0.1/%[1]s"}
  destination: {namespace: %[1]s}`, a.Namespace)
	application := map[string]any{}
	for _, text := range append([]string{manifest, own}, overlays...) {
		var layer map[string]any
		a.Check(yaml.Unmarshal([]byte(text), &layer))
		merge(application, layer)
	}
	a.Check(a.Client.Create(a.t.Context(), &unstructured.Unstructured{Object: application}))
	a.t.Cleanup(func() {
		if a.t.Failed() {
			argo.dump()
		}
		a.Check(client.IgnoreNotFound(a.Client.Delete(context.Background(), argo.object())))
	})
	return argo
}

func merge(into, layer map[string]any) {
	for key, value := range layer {
		old, wasMap := into[key].(map[string]any)
		if nested, isMap := value.(map[string]any); wasMap && isMap {
			merge(old, nested)
		} else {
			into[key] = value
		}
	}
}

func (a *App) git(args ...string) string {
	a.t.Helper()
	out, err := a.Run("git", append([]string{"-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)...)
	a.Check(err)
	return strings.TrimSpace(out)
}

func (g *Argo) commit() {
	g.app.t.Helper()
	g.app.git("add", "--all")
	g.app.git("commit", "--quiet", "--allow-empty", "--message=Change")
	g.revision = g.app.git("rev-parse", "HEAD")
}

func (g *Argo) object() *unstructured.Unstructured {
	object := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "argoproj.io/v1alpha1", "kind": "Application"}}
	object.SetNamespace("argocd")
	object.SetName(g.app.Namespace)
	return object
}

func (g *Argo) patch(patch string) {
	g.app.t.Helper()
	g.app.Check(g.app.Client.Patch(g.app.t.Context(), g.object(), client.RawPatch(types.MergePatchType, []byte(patch))))
}

// Change merges YAML into the Application.
func (g *Argo) Change(overlay string) {
	g.app.t.Helper()
	patch, err := yaml.YAMLToJSON([]byte(overlay))
	g.app.Check(err)
	g.patch(string(patch))
}

// Push commits the test's edits and waits until Argo CD has compared the cluster with them.
// Whether a sync follows is up to Argo CD.
func (g *Argo) Push() {
	g.app.t.Helper()
	g.commit()
	g.app.Eventually("Argo CD to see the commit", func() error {
		status, refreshing := g.read()
		if status.Sync.Revision == g.revision {
			return nil
		}
		// A refresh that was already under way takes the request with it, so ask until it is seen.
		if !refreshing {
			g.patch(`{"metadata": {"annotations": {"argocd.argoproj.io/refresh": "normal"}}}`)
		}
		return fmt.Errorf("it has %+v", status.Conditions)
	})
}

// Sync starts a sync, as the button does, though nothing has changed.
func (g *Argo) Sync() {
	g.app.t.Helper()
	g.Push()
	options, _, _ := unstructured.NestedStringSlice(g.get().Object, "spec", "syncPolicy", "syncOptions")
	sync, err := json.Marshal(map[string]any{"revision": g.revision, "prune": true, "syncOptions": options})
	g.app.Check(err)
	// Argo CD's API clears the last operation too. The controller would take its results for this one's.
	g.patch(fmt.Sprintf(`{"operation": {"sync": %s}, "status": {"operationState": null}}`, sync))
}

// Status returns the application's status.
func (g *Argo) Status() ArgoStatus {
	g.app.t.Helper()
	status, _ := g.read()
	return status
}

func (g *Argo) get() *unstructured.Unstructured {
	g.app.t.Helper()
	object := g.object()
	g.app.Check(g.app.Client.Get(context.Background(), client.ObjectKeyFromObject(object), object))
	return object
}

func (g *Argo) read() (status ArgoStatus, refreshing bool) {
	g.app.t.Helper()
	object := g.get()
	text, err := json.Marshal(object.Object["status"])
	g.app.Check(errors.Join(err, json.Unmarshal(text, &status)))
	return status, object.GetAnnotations()["argocd.argoproj.io/refresh"] != ""
}

// AwaitOperation waits until the sync of the last commit has ended, well or not.
func (g *Argo) AwaitOperation() (operation Operation) {
	g.app.t.Helper()
	g.app.Eventually("the sync to end", func() error {
		operation = g.Status().OperationState
		if operation.SyncResult.Revision != g.revision || operation.Phase == "Running" {
			return fmt.Errorf("the operation on %.7q is %q: %s", operation.SyncResult.Revision, operation.Phase, operation.Message)
		}
		return nil
	})
	return operation
}

// AwaitSuccess waits until the sync of the last commit has succeeded and the application is Synced and Healthy.
func (g *Argo) AwaitSuccess() {
	g.app.t.Helper()
	if operation := g.AwaitOperation(); operation.Phase != "Succeeded" {
		g.app.t.Fatalf("the sync ended %s: %s", operation.Phase, operation.Message)
	}
	g.app.Eventually("the application to settle", func() error {
		if status := g.Status(); status.Sync.Status != "Synced" || status.Health.Status != "Healthy" {
			return fmt.Errorf("it is %s and %s", status.Sync.Status, status.Health.Status)
		}
		return nil
	})
}

func (g *Argo) dump() {
	status := g.Status()
	operation := status.OperationState
	text := fmt.Sprintf("%s and %s %v; the sync is %s: %s", status.Sync.Status, status.Health.Status, status.Conditions, operation.Phase, operation.Message)
	for _, r := range operation.SyncResult.Resources {
		if r.HookPhase != "Succeeded" {
			text += fmt.Sprintf("\n%s/%s is %s: %.200s", r.Kind, r.Name, r.HookPhase, r.Message)
		}
	}
	g.app.t.Log("Argo CD:", text)
}
