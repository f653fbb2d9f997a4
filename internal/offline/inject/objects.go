package inject

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"

	batchv1 "k8s.io/api/batch/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/offline/model"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/rights"
)

const (
	nameLabel = "app.kubernetes.io/name"
	argoWave  = "argocd.argoproj.io/sync-wave"
)

// object is any of those that inject adds. Kubernetes' own types would write an empty status.
type object struct {
	APIVersion string              `json:"apiVersion"`
	Kind       string              `json:"kind"`
	Metadata   metav1.ObjectMeta   `json:"metadata"`
	Rules      []rbacv1.PolicyRule `json:"rules,omitempty"`
	RoleRef    rbacv1.RoleRef      `json:"roleRef,omitzero"`
	Subjects   []rbacv1.Subject    `json:"subjects,omitempty"`
	Data       map[string]string   `json:"data,omitempty"`
	Spec       any                 `json:"spec,omitempty"`
}

func newObject(apiVersion, kind, namespace, name string) object {
	return object{APIVersion: apiVersion, Kind: kind, Metadata: metav1.ObjectMeta{Namespace: namespace, Name: name}}
}

// add returns Slipway's own documents, given all the others.
func (e *editor) add(j *job, others []byte) ([]byte, error) {
	inputs, err := json.Marshal([]any{e.Home, j.RunID, j.spec(config.Sync, "")})
	if err != nil {
		return nil, err
	}
	release := digest(inputs, bytes.ReplaceAll(others, []byte("\r\n"), []byte("\n")))[:16]
	objects, err := e.objects(j, release)
	if err != nil {
		return nil, err
	}
	annotations := map[string]string{injectedAnnotation: "true"}
	// In another wave than its workloads, the Job would wait for them or they for it.
	for _, o := range e.workloads(func(config.Workload, *model.Object) bool { return true }) {
		if wave := o.Annotations[argoWave]; wave != "" {
			annotations[argoWave] = wave
		}
	}
	var pieces []piece
	for _, o := range objects {
		meta := &o.Metadata
		if taken := e.kept(e.Find(o.group(), o.Kind, meta.Namespace, meta.Name)); len(taken) > 0 {
			return nil, problem.Invalid(taken[0].String(), "the manifests already use this name, which inject needs").Fix("choose another with --name")
		}
		own := meta.Annotations
		meta.Labels, meta.Annotations = map[string]string{nameLabel: "slipway", "app.kubernetes.io/instance": j.Name}, maps.Clone(annotations)
		maps.Copy(meta.Annotations, own)
		text, err := yaml.Marshal(o)
		if err != nil {
			return nil, err
		}
		pieces, e.Changes = append(pieces, piece{text: text}), append(e.Changes, Change{o.Kind + "/" + meta.Name, "added", ""})
	}
	return join(pieces), nil
}

func (o object) group() string {
	return (&metav1.TypeMeta{APIVersion: o.APIVersion}).GroupVersionKind().Group
}

func (e *editor) objects(j *job, release string) ([]object, error) {
	// The rights depend on namespaces that SetHome has cleared from e.config.
	parsed, err := config.Parse(configKey, j.configText)
	if err != nil {
		return nil, err
	}
	modes, renews := []config.Mode{config.Sync}, j.Renewal != "" && j.Renewal != ExternalRenewal
	if renews {
		modes = append(modes, config.Renew)
	}
	objects := []object{newObject("v1", "ServiceAccount", e.Home, j.name)}
	for _, role := range rights.For(parsed, rights.Options{Home: e.Home, Modes: modes, Release: j.name}) {
		objects = append(objects, e.rbac(j, role)...)
	}

	configMap := newObject("v1", "ConfigMap", e.Home, j.name)
	configMap.Data = map[string]string{configKey: string(j.configText)}
	// Flux would otherwise replace ${x} in commands.
	configMap.Metadata.Annotations = map[string]string{"slipway/job": release, "kustomize.toolkit.fluxcd.io/substitute": "disabled"}
	run := newObject("batch/v1", "Job", e.Home, j.name+"-"+nameSuffix(release))
	run.Spec = j.spec(config.Sync, release)
	objects = append(objects, configMap, run)
	if renews {
		renewal := newObject("batch/v1", "CronJob", e.Home, j.name+"-renew")
		renewal.Spec = batchv1.CronJobSpec{
			Schedule: j.Renewal, ConcurrencyPolicy: "Forbid", SuccessfulJobsHistoryLimit: new(int32(1)),
			JobTemplate: batchv1.JobTemplateSpec{Spec: j.spec(config.Renew, release)},
		}
		objects = append(objects, renewal)
	}
	return objects, nil
}

func (e *editor) rbac(j *job, r rights.Role) []object {
	kind, name := "Role", j.name
	if r.ClusterWide {
		kind = "ClusterRole"
	}
	// Outside its own namespace, the name alone may be taken.
	if r.Namespace != e.Home {
		name += "." + e.Home
	}
	role, binding := newObject(rbacGroup+"/v1", kind, r.Namespace, name), newObject(rbacGroup+"/v1", kind+"Binding", r.Namespace, name)
	role.Rules = r.Rules
	binding.RoleRef = rbacv1.RoleRef{APIGroup: rbacGroup, Kind: kind, Name: name}
	binding.Subjects = []rbacv1.Subject{{Kind: "ServiceAccount", Name: j.name, Namespace: e.Home}}
	return []object{role, binding}
}

func digest(parts ...[]byte) string {
	sum := sha256.Sum256(bytes.Join(parts, []byte{0}))
	return hex.EncodeToString(sum[:])
}

// nameSuffix puts a digit and a letter before part of a digest, so that it can pass neither for a word nor for a time.
func nameSuffix(digest string) string { return "d0" + digest[:10] }
