// Package config reads and checks a Slipway config. The comments on its fields
// become the descriptions in the JSON Schema.
package config

import (
	"github.com/slipway-k8s/slipway/internal/ref"
)

// APIVersion is the only version of the config format.
const APIVersion = "slipway/v1"

// Config is everything that one run does.
type Config struct {
	// The version of this format: slipway/v1. The chart adds it.
	APIVersion string `yaml:"apiVersion,required"`
	// How long the whole run may take.
	Timeout Duration `yaml:"timeout" default:"10m"`
	// The DNS suffix of the cluster's Services.
	ClusterDomain string `yaml:"clusterDomain" default:"cluster.local"`
	// Random values, made once and never changed.
	Secrets []Secret `yaml:"secrets"`
	// The certificate authority. Needed by certificates and caBundles.
	CA *CA `yaml:"ca"`
	// TLS Secrets signed by the CA.
	Certificates []Certificate `yaml:"certificates"`
	// Where the CA is published.
	CABundles []CABundle `yaml:"caBundles"`
	// Objects made by others that must be ready before the databases.
	WaitFor []Wait `yaml:"waitFor"`
	// Databases, migrated in order.
	Databases []Database `yaml:"databases"`
	// Commands and pods that run in order, after the databases.
	Tasks []Task `yaml:"tasks"`
	// Where runs note the tasks that have succeeded. Needed by a task with template or when.
	TaskRecord *TaskRecord `yaml:"taskRecord"`
	// Objects created if absent, applied again when their manifest changes, and never pruned.
	Objects []Object `yaml:"objects"`
	// Workloads restarted when their certificates or schema change.
	Workloads []Workload `yaml:"workloads"`
	// Keeps a release's new pods from starting until the databases and tasks have succeeded. false declines it.
	Hold *Hold `yaml:"hold"`
	// The TLS handshakes that end a run.
	Verify Verify `yaml:"verify"`
	// Where each run leaves its outcome, to be read without the pod.
	Report *Report `yaml:"report"`

	holdDeclined bool
	// source knows the line of each field, until SetHome has used it.
	source *source
}

// Target is a reference with the options that all references take.
type Target struct {
	// Kind/name for a built-in kind, or plural.group/name.
	Object ref.Ref `yaml:"ref,short"`
	// The object's namespace, if it is not the Job's.
	Namespace string `yaml:"namespace"`
	// Whether it is fine for the object to be absent.
	Optional bool `yaml:"optional"`
}

// Ref returns the reference in its namespace.
func (t Target) Ref() ref.Ref { return t.Object.In(t.Namespace) }

// Secret is a Secret of random values.
type Secret struct {
	// The Secret's name.
	Secret string `yaml:"secret,required"`
	// The Secret's namespace, if it is not the Job's.
	Namespace string `yaml:"namespace"`
	// The keys to fill.
	Generate map[string]Random `yaml:"generate,required"`
}

// Ref names the Secret.
func (s Secret) Ref() ref.Ref { return ref.Secret.Named(s.Namespace, s.Secret) }

// Random describes one random value of letters and digits.
type Random struct {
	// The number of characters.
	Length int `yaml:"length" default:"32"`
}

// Wait is an object that someone else makes.
type Wait struct {
	Target
	// Keys that a Secret or ConfigMap must hold, with values that are not empty.
	Keys []string `yaml:"keys"`
	// A status condition that must be True, in place of the usual readiness.
	Condition string `yaml:"condition"`
}

// Object is an object that follows its manifest.
type Object struct {
	// A built-in kind, or plural.group.
	Resource ref.Resource `yaml:"resource,required"`
	// The object's namespace, if it is not the Job's or in the manifest.
	Namespace string `yaml:"namespace"`
	// The object. A Secret may hold no data, since the config is stored in a ConfigMap.
	Manifest Manifest `yaml:"manifest,required"`
	// Webhook configurations to get past for this one write, while they are unreachable.
	BypassWebhooks []Target `yaml:"bypassWebhooks"`
}

// Ref names the object.
func (o Object) Ref() ref.Ref { return o.Resource.Named(o.Namespace, o.Manifest.Name) }

// Manifest is a Kubernetes object, passed on as it was written.
type Manifest struct {
	APIVersion, Kind string
	Namespace, Name  string
	JSON             []byte
}

// Workload is a Deployment, StatefulSet or DaemonSet, or all of one kind that match a selector.
type Workload struct {
	Target
	// The kind that selector applies to.
	Kind ref.Resource `yaml:"kind"`
	// A label selector, in place of ref.
	Selector string `yaml:"selector"`
	// The Secrets whose change restarts it. By default, the certificates that its pods use.
	Secrets []string `yaml:"secrets"`
	// The databases whose change restarts it. By default all, unless it is in waitFor.
	Databases []string `yaml:"databases"`
	// Whether the hold is for it although it uses no database, so that its new pods wait for the tasks.
	Held bool `yaml:"held"`
}

// Report is where runs leave their outcome.
type Report struct {
	// The ConfigMap that holds each mode's last outcome, in the Job's namespace.
	ConfigMap string `yaml:"configMap,required"`
	// Whether to mark changes and failures with Events too.
	Events bool `yaml:"events"`
}

// Ref names the ConfigMap.
func (r Report) Ref() ref.Ref { return ref.ConfigMap.Named("", r.ConfigMap) }

// Verify says which endpoints must complete a TLS handshake.
type Verify struct {
	// Under auto, a Service whose replicas are all unreachable is only a warning.
	Mode VerifyMode `yaml:"mode" default:"auto"`
	// What to verify. By default, the caBundles.
	Targets []VerifyTarget `yaml:"targets"`
}

// VerifyTarget is an object with a caBundle, or a Service that a certificate names.
// On a cluster-wide object, namespace tells the chart where its Service is.
type VerifyTarget struct {
	Target
	// The port of a Service that has several.
	Port int `yaml:"port"`
}

// VerifyMode says how strict verification is.
type VerifyMode string

// The verify modes.
const (
	VerifyAuto     VerifyMode = "auto"
	VerifyRequired VerifyMode = "required"
	VerifyDisabled VerifyMode = "disabled"
)

func (VerifyMode) choices() []string { return []string{"auto", "required", "disabled"} }
