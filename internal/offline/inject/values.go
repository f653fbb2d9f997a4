package inject

import (
	"bytes"
	"encoding/json"
	"strings"

	goyaml "go.yaml.in/yaml/v4"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/yamldoc"
)

// values are those of the chart's that inject takes, under the same keys.
type values struct {
	Image   struct{ PullPolicy corev1.PullPolicy }
	Renewal struct {
		Schedule string
		External bool
	}
	Report        struct{ Enabled bool }
	Migrations    struct{ ConfigMap, Image, ImagePath string }
	HoldContainer struct {
		Image           string
		SecurityContext *corev1.SecurityContext
		Resources       corev1.ResourceRequirements
	}
	ServiceAccount struct{ Annotations map[string]string }
	BackoffLimit   int32
	ExtraArgs      []string

	placement
	Affinity                  *corev1.Affinity
	PriorityClassName         string
	PodSecurityContext        *corev1.PodSecurityContext
	SecurityContext           *corev1.SecurityContext
	Resources                 corev1.ResourceRequirements
	PodLabels, PodAnnotations map[string]string
	Labels, Annotations       map[string]string
	Sidecars, InitContainers  []corev1.Container
	Env                       []corev1.EnvVar
	EnvFrom                   []corev1.EnvFromSource
	Volumes                   []corev1.Volume
	VolumeMounts              []corev1.VolumeMount

	// These are not the chart's. They are here to be kept with the rest.
	RunID     string
	Installer Installer
}

// placement is what the Job takes from its surroundings, as far as the values leave it out.
type placement struct {
	ImagePullSecrets []corev1.LocalObjectReference `json:"imagePullSecrets,omitempty"`
	NodeSelector     map[string]string             `json:"nodeSelector,omitempty"`
	Tolerations      []corev1.Toleration           `json:"tolerations,omitempty"`
}

// defaults are those of chart/values.yaml, and a test holds the two together.
const defaults = `
image: {pullPolicy: IfNotPresent}
report: {enabled: true}
migrations: {imagePath: /migrations}
holdContainer:
  securityContext:
    runAsNonRoot: true
    seccompProfile: {type: RuntimeDefault}
    allowPrivilegeEscalation: false
    readOnlyRootFilesystem: true
    capabilities: {drop: [ALL]}
  resources: {requests: {cpu: 10m, memory: 32Mi}}
podSecurityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
resources: {requests: {cpu: 50m, memory: 64Mi}}
podLabels: {sidecar.istio.io/inject: "false", kuma.io/sidecar-injection: disabled}
podAnnotations: {linkerd.io/inject: disabled, consul.hashicorp.com/connect-inject: "false"}
`

// overrides is a JSON merge patch of the defaults, which is also how Helm lays values over a chart's.
type overrides []byte

// with lays another patch over these.
func (o overrides) with(patch any) overrides {
	text, _ := json.Marshal(patch) // plain data
	merged, _ := jsonpatch.MergeMergePatches(o, text)
	return merged
}

func (o overrides) values() (v values, err error) {
	text, _ := yaml.YAMLToJSON([]byte(defaults))
	if text, err = jsonpatch.MergePatch(text, o); err != nil {
		return v, err
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(&v)
	return v, err
}

type dict = map[string]any

// over lays the values file, and then the flags, over what an earlier injection was given.
func (o Options) over(earlier overrides) (overrides, error) {
	all := earlier
	if o.Values != nil {
		file, err := readValues(o.ValuesName, o.Values)
		if err != nil {
			return nil, err
		}
		all = all.with(json.RawMessage(file))
	}
	set := func(isGiven bool, patch dict) {
		if isGiven {
			all = all.with(patch)
		}
	}
	var pullSecrets []dict
	for _, name := range o.PullSecrets {
		pullSecrets = append(pullSecrets, dict{"name": name})
	}
	set(pullSecrets != nil, dict{"imagePullSecrets": pullSecrets})
	set(o.RunID != "", dict{"runID": o.RunID})
	set(o.Installer != "", dict{"installer": o.Installer})
	set(o.HoldImage != "", dict{"holdContainer": dict{"image": o.HoldImage}})
	set(o.Renewal != "", dict{"renewal": dict{"schedule": o.Renewal, "external": false}})
	set(o.Renewal == ExternalRenewal, dict{"renewal": dict{"schedule": "", "external": true}})
	set(o.MigrationsConfigMap+o.MigrationsImage != "",
		dict{"migrations": dict{"configMap": o.MigrationsConfigMap, "image": o.MigrationsImage}})
	return all, nil
}

func readValues(name string, text []byte) (overrides, error) {
	const hint = "docs/inject.md lists the chart's values that inject takes; the image and the config have flags of their own"
	root := &goyaml.Node{Kind: goyaml.MappingNode}
	err := new(yamldoc.Parser).Parse(name, text, func(d yamldoc.Document) {
		for _, root = range d.Roots {
			root = yamldoc.Copy(root)
		}
	})
	if err != nil {
		return nil, err
	}
	if root.Kind != goyaml.MappingNode {
		return nil, problem.Invalid(name, "the values are not a mapping").Fix(hint)
	}
	var v values
	if text, err = yamldoc.Encode(root); err == nil {
		text, err = yaml.YAMLToJSON(text)
	}
	if err == nil {
		v, err = overrides(text).values()
	}
	switch {
	case err != nil:
		return nil, problem.Invalid(name, "%s", strings.TrimPrefix(err.Error(), "json: ")).Fix(hint)
	case !isSchedule(v.Renewal.Schedule):
		return nil, problem.Invalid(name, "renewal.schedule is not a cron schedule").Fix("write five fields, such as '17 3 * * *'")
	case v.Migrations.ConfigMap != "" && v.Migrations.Image != "":
		return nil, problem.Invalid(name, "migrations.configMap and migrations.image are both mounted at /migrations").Fix("keep one")
	}
	return text, nil
}

// missingFrom returns the parts of a pod's placement that this one does not set. An empty list does set its part.
func (p placement) missingFrom(pod *corev1.PodSpec) (missing placement) {
	if p.ImagePullSecrets == nil {
		missing.ImagePullSecrets = pod.ImagePullSecrets
	}
	if p.NodeSelector == nil {
		missing.NodeSelector = pod.NodeSelector
	}
	if p.Tolerations == nil {
		missing.Tolerations = pod.Tolerations
	}
	return missing
}
