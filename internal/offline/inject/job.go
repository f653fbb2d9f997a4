package inject

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/offline/derive"
	"github.com/slipway-k8s/slipway/internal/offline/model"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/ref"
)

// job is what goes into Slipway's pod. It builds what the chart does with its default values, and a test holds the two together.
type job struct {
	Options
	// name is that of the ServiceAccount and the ConfigMap, and starts the others.
	name       string
	configText []byte
	events     bool
	holdKey    string
	// migrations is the ConfigMap of Options.MigrationsConfigMap, if the manifests have it.
	migrations *model.Object
}

func (e *editor) newJob(options Options, configText []byte) *job {
	var workloads []ref.Ref
	for _, entry := range e.config.Workloads {
		workloads = append(workloads, entry.Ref())
	}
	options.Name = cmp.Or(options.Name, derive.Name(e.Chart, workloads))
	j := &job{Options: options, name: fullName(options.Name), configText: configText, events: e.config.Report != nil && e.config.Report.Events}
	if j.migrations = e.findConfigMap(j.MigrationsConfigMap); j.migrations != nil {
		j.MigrationsConfigMap = j.migrations.Name
	} else if j.MigrationsConfigMap != "" {
		e.warn(problem.Invalid("ConfigMap/"+j.MigrationsConfigMap, "it is not in the manifests, so a new migration neither reruns the Job nor changes a hold's key").
			Fix("check the name and add it to the manifests, or give it a new name whenever its files change"))
	}
	for _, db := range e.config.Databases {
		if db.SQL != nil && j.MigrationsConfigMap+j.MigrationsImage == "" {
			e.warn(problem.Invalid("database/"+db.Name, "its SQL files must be in %s itself, at %s", j.Image, db.SQL.Path).
				Fix("if they are not, pass --migrations-configmap or --migrations-image"))
		}
	}
	e.refuseShortValidity(j)
	return j
}

// fullName has at most 46 characters, because a CronJob's name may have 52.
func fullName(name string) string {
	if !strings.Contains(name, "slipway") {
		name += "-slipway"
	}
	if len(name) > 46 {
		return strings.TrimSuffix(name[:37], "-") + "-" + digest([]byte(name))[:8]
	}
	return name
}

var kustomizeSuffix = regexp.MustCompile(`-[a-z0-9]{10}$`)

// findConfigMap also finds one whose name kustomize has ended with a digest.
func (e *editor) findConfigMap(name string) *model.Object {
	for _, o := range slices.Concat(e.Find("", "ConfigMap", e.Home, name), e.OfResource("", "configmaps", e.Home)) {
		if name != "" && (o.Name == name || kustomizeSuffix.ReplaceAllString(o.Name, "") == name) {
			return o
		}
	}
	return nil
}

func (e *editor) refuseShortValidity(j *job) {
	check := func(secret string, validity config.Duration) {
		if j.Renewal == "" && validity.Duration < 5*365*24*time.Hour {
			e.refuse(problem.Invalid("Secret/"+secret, "it has a validity under 5y, and nothing would renew it").
				Fix("pass --renewal with a cron schedule, such as '17 3 * * *', or raise the validity"))
		}
	}
	if ca := e.config.CA; ca != nil {
		check(ca.Secret, ca.Validity)
	}
	for _, cert := range e.config.Certificates {
		check(cert.Secret, cert.Validity)
	}
}

// spec takes the digest by which a run knows that a later release has superseded it.
func (j *job) spec(mode config.Mode, release string) batchv1.JobSpec {
	pod := corev1.PodSpec{
		RestartPolicy: corev1.RestartPolicyNever, ServiceAccountName: j.name, AutomountServiceAccountToken: new(true),
		SecurityContext: &corev1.PodSecurityContext{RunAsNonRoot: new(true), SeccompProfile: runtimeDefault()},
		Containers:      []corev1.Container{j.container(mode, release)},
		Volumes:         []corev1.Volume{configMapVolume("slipway-config", j.name)},
	}
	for _, name := range j.PullSecrets {
		pod.ImagePullSecrets = append(pod.ImagePullSecrets, corev1.LocalObjectReference{Name: name})
	}
	if mode == config.Sync {
		j.mountMigrations(&pod)
	}
	return batchv1.JobSpec{
		BackoffLimit: new(int32(0)),
		PodFailurePolicy: &batchv1.PodFailurePolicy{Rules: []batchv1.PodFailurePolicyRule{{
			Action:          "Ignore",
			OnPodConditions: []batchv1.PodFailurePolicyOnPodConditionsPattern{{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue}},
		}}},
		Template: corev1.PodTemplateSpec{Spec: pod, ObjectMeta: metav1.ObjectMeta{
			// A mesh's sidecar would keep the Job from completing.
			Labels:      map[string]string{nameLabel: "slipway", "sidecar.istio.io/inject": "false", "kuma.io/sidecar-injection": "disabled"},
			Annotations: map[string]string{"slipway/config-digest": digest(j.configText), "linkerd.io/inject": "disabled", "consul.hashicorp.com/connect-inject": "false"},
		}},
	}
}

func (j *job) container(mode config.Mode, release string) corev1.Container {
	c := newContainer("slipway", j.Image)
	c.Args = []string{"run", "-f", "/etc/slipway/" + configKey, "--mode", string(mode), "--termination-log", "/dev/termination-log"}
	if j.holdKey != "" && mode == config.Sync {
		c.Args = append(c.Args, "--hold-key", j.holdKey)
	}
	c.Args = append(c.Args, "--release", j.name+"="+release)
	c.VolumeMounts = []corev1.VolumeMount{{Name: "slipway-config", MountPath: "/etc/slipway", ReadOnly: true}}
	if j.events {
		c.Env = []corev1.EnvVar{jobLabel("SLIPWAY_JOB", "job-name"), jobLabel("SLIPWAY_JOB_UID", "controller-uid")}
	}
	return c
}

func (j *job) mountMigrations(pod *corev1.PodSpec) {
	const volume = "slipway-migrations"
	switch {
	case j.MigrationsConfigMap != "":
		pod.Volumes = append(pod.Volumes, configMapVolume(volume, j.MigrationsConfigMap))
	case j.MigrationsImage != "":
		pod.Volumes = append(pod.Volumes, corev1.Volume{Name: volume, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}})
		c := newContainer("copy-migrations", j.MigrationsImage)
		c.Command = []string{"cp", "-RL", "/migrations/.", "/" + volume}
		c.VolumeMounts = []corev1.VolumeMount{{Name: volume, MountPath: "/" + volume}}
		pod.InitContainers = append(pod.InitContainers, c)
	default:
		return
	}
	pod.Containers[0].VolumeMounts = append(pod.Containers[0].VolumeMounts, corev1.VolumeMount{Name: volume, MountPath: "/migrations", ReadOnly: true})
}

func newContainer(name, image string) corev1.Container {
	return corev1.Container{
		Name: name, Image: image, ImagePullPolicy: corev1.PullIfNotPresent,
		Resources: requests("50m", "64Mi"),
		SecurityContext: &corev1.SecurityContext{
			AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		},
	}
}

func requests(cpu, memory string) corev1.ResourceRequirements {
	return corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse(memory)}}
}

func runtimeDefault() *corev1.SeccompProfile {
	return &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}
}

func configMapVolume(name, configMap string) corev1.Volume {
	source := &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: configMap}}
	return corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{ConfigMap: source}}
}

func jobLabel(variable, label string) corev1.EnvVar {
	field := &corev1.ObjectFieldSelector{FieldPath: "metadata.labels['batch.kubernetes.io/" + label + "']"}
	return corev1.EnvVar{Name: variable, ValueFrom: &corev1.EnvVarSource{FieldRef: field}}
}
