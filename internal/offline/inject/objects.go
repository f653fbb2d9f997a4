package inject

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"math"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/offline/guess"
	"github.com/slipway-k8s/slipway/internal/offline/model"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/rights"
)

const (
	nameLabel     = "app.kubernetes.io/name"
	instanceLabel = "app.kubernetes.io/instance"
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
	objects, err := e.slipwayObjects(j, release)
	if err != nil {
		return nil, err
	}
	annotations := map[string]string{injectedAnnotation: "true"}
	if wave := e.wave(); wave != "" {
		annotations[model.ArgoWave] = wave
	}
	var pieces []piece
	for _, o := range objects {
		meta := &o.Metadata
		if taken := e.kept(e.Find(o.group(), o.Kind, meta.Namespace, meta.Name)); len(taken) > 0 {
			return nil, problem.Invalid(taken[0].String(), "the manifests already use this name, which inject needs").
				Fix("choose another with --name")
		}
		meta.Labels = labels.Merge(j.Labels, labels.Set{nameLabel: "slipway", instanceLabel: j.instance})
		meta.Annotations = labels.Merge(labels.Merge(annotations, j.Annotations), meta.Annotations)
		text, err := yaml.Marshal(o)
		if err != nil {
			return nil, err
		}
		pieces, e.Changes = append(pieces, piece{text: text}), append(e.Changes, Change{o.Kind + "/" + meta.Name, "added", ""})
	}
	return join(pieces), nil
}

// wave is the Argo CD wave of the config's workloads. In another, the Job would wait for them or they for it.
func (e *editor) wave() (wave string) {
	for _, o := range e.workloads(func(config.Workload, *model.Object) bool { return true }) {
		wave = cmp.Or(o.Annotations[model.ArgoWave], wave)
	}
	return wave
}

func (o object) group() string {
	return (&metav1.TypeMeta{APIVersion: o.APIVersion}).GroupVersionKind().Group
}

func (e *editor) slipwayObjects(j *job, release string) ([]object, error) {
	// The rights depend on namespaces that SetHome has cleared from e.config.
	parsed, err := config.Parse(configKey, j.configText)
	if err != nil {
		return nil, err
	}
	modes, renews := []config.Mode{config.Sync}, j.Renewal.Schedule != ""
	if renews {
		modes = append(modes, config.Renew)
	}
	objects := []object{newObject("v1", "ServiceAccount", e.Home, j.name)}
	objects[0].Metadata.Annotations = j.ServiceAccount.Annotations
	for _, role := range rights.For(parsed, rights.Options{Home: e.Home, Modes: modes, Release: j.name}) {
		objects = append(objects, e.rbac(j, role)...)
	}

	configMap := newObject("v1", "ConfigMap", e.Home, j.name)
	configMap.Data = map[string]string{configKey: string(j.configText)}
	// Flux would otherwise replace ${x} in commands.
	configMap.Metadata.Annotations = map[string]string{"slipway/job": release, "kustomize.toolkit.fluxcd.io/substitute": "disabled"}
	run := e.syncJob(j, release)
	policies, err := e.networkPolicies(j, []object{run, configMap})
	objects = slices.Concat(objects, policies, []object{configMap, run})
	if renews {
		objects = append(objects, e.cronJob(j, release))
	}
	return objects, err
}

// syncJob is named and annotated so that the installer runs it again. A Job cannot be changed, and a finished one repairs nothing.
func (e *editor) syncJob(j *job, release string) object {
	// Argo CD prunes no hook whose name has changed, so it is told to delete this one.
	suffix, policy := nameSuffix(release), "BeforeHookCreation,HookSucceeded"
	switch j.Installer {
	case ArgoCD:
		suffix, policy = "sync", "BeforeHookCreation"
	case Helm, Kubectl:
		// Nothing tells one upgrade or apply from the next.
		suffix = nameSuffix(digest([]byte(rand.Text())))
	}
	o := newObject("batch/v1", "Job", e.Home, j.name+"-"+suffix)
	o.Spec = j.spec(config.Sync, release)
	o.Metadata.Annotations = map[string]string{valuesAnnotation: string(j.overrides), model.ArgoHook: "Sync", model.ArgoDelete: policy}
	return o
}

func (e *editor) cronJob(j *job, release string) object {
	timeout := e.config.Timeout
	if flag := guess.Flag(j.ExtraArgs, "--timeout"); flag != "" {
		_ = timeout.UnmarshalText([]byte(flag)) // the run refuses a bad one
	}
	// A run ends by its own timeout. The deadline ends one whose pod never starts, which would block all later ones.
	spec := j.spec(config.Renew, release)
	spec.ActiveDeadlineSeconds = new(int64(math.Ceil(timeout.Seconds())) + 120)
	o := newObject("batch/v1", "CronJob", e.Home, j.name+"-renew")
	o.Spec = batchv1.CronJobSpec{
		Schedule: j.Renewal.Schedule, ConcurrencyPolicy: "Forbid", JobTemplate: batchv1.JobTemplateSpec{Spec: spec},
		SuccessfulJobsHistoryLimit: new(int32(1)), FailedJobsHistoryLimit: new(int32(1)),
	}
	// Argo CD calls a CronJob whose last Job failed Degraded, and fails the sync that would mend it. So each sync makes it anew.
	o.Metadata.Annotations = map[string]string{
		model.ArgoSync:                          strings.TrimPrefix(j.Annotations[model.ArgoSync]+",Force=true,Replace=true", ","),
		"argocd.argoproj.io/ignore-healthcheck": "true",
	}
	return o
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
