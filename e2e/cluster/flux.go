package cluster

import (
	"fmt"
	"strings"
	"time"

	"github.com/fluxcd/cli-utils/pkg/kstatus/polling"
	"github.com/fluxcd/cli-utils/pkg/kstatus/polling/clusterreader"
	"github.com/fluxcd/cli-utils/pkg/kstatus/polling/engine"
	"github.com/fluxcd/cli-utils/pkg/kstatus/polling/statusreaders"
	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	"github.com/fluxcd/pkg/ssa"
	"github.com/fluxcd/pkg/ssa/normalize"
	ssautils "github.com/fluxcd/pkg/ssa/utils"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

// Flux reconciles Kustomizations as kustomize-controller does, without the controller: Flux's
// CLI builds them and Flux's library applies and waits. It neither prunes nor retries.
type Flux struct {
	// Timeout bounds each wait. Shorten it if one should hang.
	Timeout time.Duration

	app            *App
	kustomizations []*unstructured.Unstructured
}

// Flux reads the Kustomizations in a file. Their paths start at the root of the checkout,
// and a targetNamespace, where they have one, becomes the test's.
func (a *App) Flux(file string) *Flux {
	a.t.Helper()
	objects, err := ssautils.ReadObjects(strings.NewReader(a.Read(file)))
	a.Check(err)
	f := &Flux{Timeout: patience, app: a}
	for _, object := range objects {
		if object.GetKind() != "Kustomization" {
			continue
		}
		if spec := object.Object["spec"].(map[string]any); spec["targetNamespace"] != nil {
			spec["targetNamespace"] = a.Namespace
		}
		f.kustomizations = append(f.kustomizations, object)
	}
	return f
}

// ReconcileAll reconciles each Kustomization once those in its dependsOn are ready.
// It returns what was applied, a line for each object: "Job/NAMESPACE/NAME unchanged".
func (f *Flux) ReconcileAll() (string, error) {
	var changes []string
	ready := map[string]bool{}
	for progress := true; progress; {
		progress = false
		for _, k := range f.kustomizations {
			if ready[k.GetName()] || !dependenciesIn(ready, k) {
				continue
			}
			applied, err := f.Reconcile(k.GetName())
			if err != nil {
				return "", fmt.Errorf("reconciling %s: %w", k.GetName(), err)
			}
			changes, ready[k.GetName()], progress = append(changes, applied), true, true
		}
	}
	if len(ready) < len(f.kustomizations) {
		return "", fmt.Errorf("only %v had their dependencies", ready)
	}
	return strings.Join(changes, "\n"), nil
}

func dependenciesIn(ready map[string]bool, kustomization *unstructured.Unstructured) bool {
	dependencies, _, _ := unstructured.NestedSlice(kustomization.Object, "spec", "dependsOn")
	for _, dependency := range dependencies {
		if !ready[dependency.(map[string]any)["name"].(string)] {
			return false
		}
	}
	return true
}

// Reconcile applies one Kustomization, whatever it depends on, and waits if it has "wait: true".
func (f *Flux) Reconcile(name string) (string, error) {
	for _, k := range f.kustomizations {
		if k.GetName() == name {
			return f.reconcile(k)
		}
	}
	return "", fmt.Errorf("there is no Kustomization/%s", name)
}

func (f *Flux) reconcile(kustomization *unstructured.Unstructured) (string, error) {
	objects, err := f.build(kustomization)
	if err != nil {
		return "", err
	}
	client := f.app.Client
	poller := polling.NewStatusPoller(client, client.RESTMapper(), polling.Options{
		ClusterReaderFactory: engine.ClusterReaderFactoryFunc(clusterreader.NewDirectClusterReader),
		CustomStatusReaders:  []engine.StatusReader{statusreaders.NewGenericStatusReader(client.RESTMapper(), statusOf)},
	})
	manager := ssa.NewResourceManager(client, poller, ssa.Owner{Field: "kustomize-controller", Group: "kustomize.toolkit.fluxcd.io"})

	options := ssa.DefaultApplyOptions()
	options.WaitInterval = 250 * time.Millisecond
	options.Force, _, _ = unstructured.NestedBool(kustomization.Object, "spec", "force")
	options.ForceSelector = map[string]string{"kustomize.toolkit.fluxcd.io/force": "enabled"}
	options.Cleanup.FieldManagers = []ssa.FieldManager{
		{Name: "kubectl", OperationType: metav1.ManagedFieldsOperationApply},
		{Name: "kubectl", OperationType: metav1.ManagedFieldsOperationUpdate},
		{Name: "before-first-apply", OperationType: metav1.ManagedFieldsOperationUpdate},
	}
	changes, err := manager.ApplyAllStaged(f.app.t.Context(), objects, options)
	if err != nil {
		return "", err
	}
	if wait, _, _ := unstructured.NestedBool(kustomization.Object, "spec", "wait"); wait {
		err = manager.WaitForSet(changes.ToObjMetadataSet(), ssa.WaitOptions{Interval: time.Second, Timeout: f.Timeout, FailFast: true})
	}
	return changes.String(), err
}

// statusOf waits for a Job to complete, as kustomize-controller does. kstatus alone calls a running Job ready.
func statusOf(object *unstructured.Unstructured) (*status.Result, error) {
	result, err := status.Compute(object)
	if err != nil || object.GetKind() != "Job" || result.Status != status.CurrentStatus {
		return result, err
	}
	if _, complete, _ := unstructured.NestedString(object.Object, "status", "completionTime"); !complete {
		result.Status = status.InProgressStatus
	}
	return result, nil
}

func (f *Flux) build(kustomization *unstructured.Unstructured) ([]*unstructured.Unstructured, error) {
	text, err := yaml.Marshal(kustomization.Object)
	if err != nil {
		return nil, err
	}
	path, _, _ := unstructured.NestedString(kustomization.Object, "spec", "path")
	file := f.app.Namespace + "-" + kustomization.GetName() + ".yaml"
	if err := write(map[string]string{file: string(text)}); err != nil {
		return nil, err
	}
	manifests, err := f.app.Run("flux", "build", "kustomization", kustomization.GetName(), "--dry-run",
		"--namespace", kustomization.GetNamespace(), "--path", f.app.Path(path), "--kustomization-file", state+"/"+file)
	if err != nil {
		return nil, err
	}
	objects, err := ssautils.ReadObjects(strings.NewReader(manifests))
	if err != nil {
		return nil, err
	}
	return objects, normalize.UnstructuredList(objects)
}
