package inject

import (
	"slices"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/slipway-k8s/slipway/internal/offline/kit"
	"github.com/slipway-k8s/slipway/internal/offline/manifest"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/yamldoc"
)

const (
	// injectedAnnotation marks the objects that inject adds, so that it can replace them.
	injectedAnnotation = "slipway/injected"
	// valuesAnnotation keeps the overrides. It is on the Job, whose pod holds all that they do.
	valuesAnnotation = "slipway/values"
	configKey        = "slipway.yaml"
)

// input parts the application's objects from Slipway's.
type input struct {
	objects []*manifest.Object
	// chart is the config's ConfigMap, if the application has Slipway's chart.
	chart   *manifest.Object
	earlier injection
}

// injection is what an earlier one was given.
type injection struct {
	namespace, name string
	config          []byte
	overrides       overrides
}

func readInput(documents []manifest.Document) (in input, err error) {
	var injected []*manifest.Object
	for _, document := range documents {
		for _, o := range document.Objects {
			text, isConfig := o.Data[configKey]
			isConfig = isConfig && o.Is("", "ConfigMap") && o.Labels[nameLabel] == "slipway"
			switch {
			case o.Kustomize != nil:
				return in, problem.Invalid(o.Source.File.Name, "this is a kustomization, not rendered manifests").
					Fix("render it first: kustomize build FOLDER | slipway inject")
			case o.Annotations[injectedAnnotation] == "":
				in.objects = append(in.objects, o)
				if isConfig {
					in.chart = o
				}
			case !isConfig:
				injected = append(injected, o)
			case in.earlier.config != nil:
				return in, problem.Invalid(o.String(), "the manifests hold two injected applications").
					Fix("inject each by itself, and join the results")
			default:
				in.earlier = injection{namespace: o.Namespace, name: o.Labels[instanceLabel], config: []byte(text)}
			}
		}
	}
	in.earlier.overrides, err = earlierOverrides(injected, in.objects)
	return in, err
}

func earlierOverrides(injected, others []*manifest.Object) (overrides, error) {
	jobs := kit.Filter(injected, (*manifest.Object).IsJob)
	if len(jobs) == 0 {
		return overrides("{}"), nil
	}
	if text, isKept := jobs[0].Annotations[valuesAnnotation]; isKept {
		return readValues(jobs[0].String()+", in "+valuesAnnotation, []byte(text))
	}
	return flagsOfFormat2(jobs[0].Pod, slices.Concat(injected, others)).over(overrides("{}"))
}

// flagsOfFormat2 reads the flags back from output that did not record them.
func flagsOfFormat2(job *manifest.Pod, objects []*manifest.Object) (flags Options) {
	for _, secret := range job.Spec.ImagePullSecrets {
		flags.PullSecrets = append(flags.PullSecrets, secret.Name)
	}
	for _, volume := range job.Spec.Volumes {
		if volume.Name == migrationsVolume && volume.ConfigMap != nil {
			flags.MigrationsConfigMap = volume.ConfigMap.Name
		}
	}
	var image string
	for _, c := range job.Containers() {
		if image = c.Image; c.Name == migrationsContainer {
			flags.MigrationsImage = c.Image
		}
	}
	for _, o := range objects {
		if o.Kind == "CronJob" && o.Annotations[injectedAnnotation] != "" {
			flags.Renewal = yamldoc.Decode[batchv1.CronJob](o.Node).Spec.Schedule
		}
		if o.IsWorkload() && len(o.Pod.Spec.InitContainers) > 0 {
			if c := o.Pod.Spec.InitContainers[0]; c.Name == holdContainer && c.Image != image {
				flags.HoldImage = c.Image
			}
		}
	}
	return flags
}
