package inject

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/lazy"
	"github.com/slipway-k8s/slipway/internal/offline/kit"
	"github.com/slipway-k8s/slipway/internal/offline/model"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/yamldoc"
)

const (
	migrationsVolume    = "slipway-migrations"
	migrationsContainer = "copy-migrations"
)

// job is what goes into Slipway's pod. It builds what the chart does with the same values, and a test holds the two together.
type job struct {
	values
	overrides overrides
	image     string
	// name is that of the ServiceAccount and the ConfigMap, and starts the others. instance is the application's.
	name, instance string
	configText     []byte
	events         bool
	holdKey        string
	// migrations is the ConfigMap of Migrations, if the manifests have it.
	migrations *model.Object
}

// fit completes the Job from the config and from its surroundings.
func (e *editor) fit(j *job) (err error) {
	atHome := func(o *model.Object) bool { return o.Namespace == e.Home }
	// The replaced Jobs are gone when the output is injected again, so their settings are kept with the flags.
	for _, replaced := range kit.Filter(e.Runners, func(o *model.Object) bool { return o.IsJob() && e.removed[o] && atHome(o) }) {
		j.overrides = j.overrides.with(j.missingFrom(&replaced.Pod.Spec))
		if j.values, err = j.overrides.values(); err != nil {
			return err
		}
	}
	var neighbour *model.Object
	listed := e.workloads(func(config.Workload, *model.Object) bool { return true })
	if workloads := kit.Filter(slices.Concat(listed, kit.Filter(e.Runners, (*model.Object).IsWorkload)), atHome); len(workloads) > 0 {
		if j.values, err = j.overrides.with(j.missingFrom(&workloads[0].Pod.Spec)).values(); err != nil {
			return err
		}
		neighbour = workloads[0]
	}
	j.Resources = e.withLimits(j.Resources, neighbour, "1", "512Mi")

	j.events = kit.Value(e.config.Report).Events
	if (e.config.CA != nil || e.config.Hold != nil) && !j.Renewal.External {
		j.Renewal.Schedule = cmp.Or(j.Renewal.Schedule, "*/10 * * * *")
	}
	e.findMigrations(j)
	return nil
}

// withLimits adds the limits that a quota may demand: those that a ResourceQuota
// of the manifests counts, and those that all containers of a neighbour have.
func (e *editor) withLimits(resources corev1.ResourceRequirements, neighbour *model.Object, cpu,
	memory string) corev1.ResourceRequirements {
	limits := corev1.ResourceList{}
	for name, limit := range map[corev1.ResourceName]string{corev1.ResourceCPU: cpu, corev1.ResourceMemory: memory} {
		isCounted := slices.ContainsFunc(e.OfResource("", "resourcequotas", e.Home), func(o *model.Object) bool {
			return yamldoc.Get(o.Node, "spec", "hard", "limits."+string(name)) != nil
		})
		isUsual := neighbour != nil && kit.Every(neighbour.Pod.Spec.Containers, func(c corev1.Container) bool {
			_, has := c.Resources.Limits[name]
			return has
		})
		if isCounted || isUsual {
			atLeast := []resource.Quantity{resource.MustParse(limit), resources.Requests[name]}
			limits[name] = slices.MaxFunc(atLeast, func(a, b resource.Quantity) int { return a.Cmp(b) })
		}
	}
	maps.Copy(limits, resources.Limits)
	if len(limits) > 0 {
		resources.Limits = limits
	}
	return resources
}

func (e *editor) findMigrations(j *job) {
	source := &j.Migrations
	if j.migrations = e.findConfigMap(source.ConfigMap); j.migrations != nil {
		source.ConfigMap = j.migrations.Name
	} else if source.ConfigMap != "" {
		const cause = "it is not in the manifests, so a new migration neither reruns the Job nor changes a hold's key"
		e.warn(problem.Invalid("ConfigMap/"+source.ConfigMap, cause).
			Fix("check the name and add it to the manifests, or give it a new name whenever its files change"))
	}
	for _, db := range e.config.Databases {
		if db.SQL != nil && source.ConfigMap+source.Image == "" {
			e.warn(problem.Invalid("database/"+db.Name, "its SQL files must be in %s itself, at %s", j.image, db.SQL.Path).
				Fix("if they are not, pass --migrations-configmap or --migrations-image"))
		}
	}
}

// spec takes the digest by which a run knows that a later release has superseded it.
func (j *job) spec(mode config.Mode, release string) batchv1.JobSpec {
	pod := corev1.PodSpec{
		RestartPolicy: corev1.RestartPolicyNever, ServiceAccountName: j.name, AutomountServiceAccountToken: new(true),
		SecurityContext: j.PodSecurityContext, ImagePullSecrets: j.ImagePullSecrets,
		NodeSelector: j.NodeSelector, Tolerations: j.Tolerations, Affinity: j.Affinity, PriorityClassName: j.PriorityClassName,
		Containers: []corev1.Container{j.container(mode, release)},
		Volumes:    []corev1.Volume{configMapVolume("slipway-config", j.name)},
	}
	// With a hold, a renewal may have to finish a migration whose run was killed.
	if mode == config.Sync || j.holdKey != "" {
		j.mountMigrations(&pod)
		for i, c := range slices.Concat(j.Sidecars, j.InitContainers) {
			if i < len(j.Sidecars) {
				c.RestartPolicy = cmp.Or(c.RestartPolicy, new(corev1.ContainerRestartPolicyAlways))
			}
			c.SecurityContext = cmp.Or(c.SecurityContext, j.SecurityContext)
			pod.InitContainers = append(pod.InitContainers, c)
		}
	}
	pod.Volumes = append(pod.Volumes, j.Volumes...)
	pod.Containers[0].VolumeMounts = append(pod.Containers[0].VolumeMounts, j.VolumeMounts...)
	return batchv1.JobSpec{
		BackoffLimit: new(j.BackoffLimit),
		PodFailurePolicy: &batchv1.PodFailurePolicy{Rules: []batchv1.PodFailurePolicyRule{{
			Action: "Ignore",
			OnPodConditions: []batchv1.PodFailurePolicyOnPodConditionsPattern{{Type: corev1.DisruptionTarget,
				Status: corev1.ConditionTrue}},
		}}},
		Template: corev1.PodTemplateSpec{Spec: pod, ObjectMeta: metav1.ObjectMeta{
			Labels:      j.podLabels(),
			Annotations: labels.Merge(j.PodAnnotations, labels.Set{"slipway/config-digest": digest(j.configText)}),
		}},
	}
}

func (j *job) podLabels() labels.Set {
	return labels.Merge(j.PodLabels, labels.Set{nameLabel: "slipway"})
}

func (j *job) container(mode config.Mode, release string) corev1.Container {
	c := j.newContainer("slipway", j.image)
	c.Args = []string{"run", "-f", "/etc/slipway/" + configKey, "--mode", string(mode), "--termination-log", "/dev/termination-log"}
	if j.holdKey != "" {
		c.Args = append(c.Args, "--hold-key", j.holdKey)
	}
	c.Args = slices.Concat(c.Args, []string{"--release", j.name + "=" + release}, j.ExtraArgs)
	c.VolumeMounts = []corev1.VolumeMount{{Name: "slipway-config", MountPath: "/etc/slipway", ReadOnly: true}}
	if j.events {
		c.Env = []corev1.EnvVar{jobLabel("SLIPWAY_JOB", "job-name"), jobLabel("SLIPWAY_JOB_UID", "controller-uid")}
	}
	c.Env, c.EnvFrom = append(c.Env, j.Env...), j.EnvFrom
	return c
}

func (j *job) mountMigrations(pod *corev1.PodSpec) {
	const volume = migrationsVolume
	switch source := j.Migrations; {
	case source.ConfigMap != "":
		pod.Volumes = append(pod.Volumes, configMapVolume(volume, source.ConfigMap))
	case source.Image != "":
		empty := corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}
		pod.Volumes = append(pod.Volumes, corev1.Volume{Name: volume, VolumeSource: empty})
		c := j.newContainer(migrationsContainer, source.Image)
		c.Command = []string{"cp", "-RL", path.Clean(source.ImagePath) + "/.", "/" + volume}
		c.VolumeMounts = []corev1.VolumeMount{{Name: volume, MountPath: "/" + volume}}
		pod.InitContainers = append(pod.InitContainers, c)
	default:
		return
	}
	main := &pod.Containers[0]
	main.VolumeMounts = append(main.VolumeMounts, corev1.VolumeMount{Name: volume, MountPath: "/migrations", ReadOnly: true})
}

func (j *job) newContainer(name, image string) corev1.Container {
	return corev1.Container{
		Name: name, Image: image, ImagePullPolicy: j.Image.PullPolicy, Resources: j.Resources, SecurityContext: j.SecurityContext,
	}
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

var kustomizeSuffix = lazy.MustCompile(`-[a-z0-9]{10}$`)

// findConfigMap also finds one whose name kustomize has ended with a digest.
func (e *editor) findConfigMap(name string) *model.Object {
	for _, o := range slices.Concat(e.Find("", "ConfigMap", e.Home, name), e.OfResource("", "configmaps", e.Home)) {
		if name != "" && (o.Name == name || kustomizeSuffix.ReplaceAllString(o.Name, "") == name) {
			return o
		}
	}
	return nil
}

func configMapVolume(name, configMap string) corev1.Volume {
	source := &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: configMap}}
	return corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{ConfigMap: source}}
}

func jobLabel(variable, label string) corev1.EnvVar {
	field := &corev1.ObjectFieldSelector{FieldPath: "metadata.labels['batch.kubernetes.io/" + label + "']"}
	return corev1.EnvVar{Name: variable, ValueFrom: &corev1.EnvVarSource{FieldRef: field}}
}
