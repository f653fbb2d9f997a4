package secrets

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/slipway-k8s/slipway/bootstrap/internal/step"
	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/ref"
)

const (
	// generatedAnnotation lists the keys that have had a value. It outlasts a wipe of the data.
	generatedAnnotation = "slipway/generated"
	// regenerateAnnotation is how a person asks for new values in place of lost ones.
	regenerateAnnotation = "slipway/regenerate"
	// replacedAnnotation makes the Secret an input of the workloads that use it. A first value restarts nothing.
	replacedAnnotation = "slipway/replaced"
)

// reader is one use of a Secret by a container that has started.
type reader struct {
	pod string
	// key is empty for the whole Secret.
	key string
	// required says that the container could not have started without it.
	required bool
	// since is when the container started, or its pod was created if a slow node's clock puts that later.
	since time.Time
	// lasting is false for a Job's pod, which needs no restart.
	lasting bool
}

func listReaders(ctx context.Context, env step.Env, secret ref.Ref) ([]reader, error) {
	live := kube.Selector{Fields: "status.phase!=Succeeded,status.phase!=Failed"}
	readers, err := kube.ListAs(ctx, env.Kube, ref.Pod.Named(secret.Namespace, ""), live, func(obj *kube.Object) ([]reader, error) {
		pod, err := kube.Decode[corev1.Pod](obj)
		return readersIn(pod, secret.Name), err
	})
	if kube.LacksRight(err) && !problem.IsPending(err) {
		env.Report.Warn(secret.String(), "Slipway may not list pods, so it cannot tell a first value from one that was lost", problem.From(err).Hint)
		return nil, nil
	}
	return slices.Concat(readers...), err
}

func readersIn(pod corev1.Pod, secret string) (readers []reader) {
	if pod.DeletionTimestamp != nil {
		return nil
	}
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		since, started := startOf(pod, c.Name)
		if !started {
			continue
		}
		eachUse(pod.Spec, c, func(name, key string, optional *bool) {
			if name == secret {
				readers = append(readers, reader{pod.Name, key, !ptr.Deref(optional, false), since, pod.Spec.RestartPolicy == corev1.RestartPolicyAlways})
			}
		})
	}
	return readers
}

func startOf(pod corev1.Pod, container string) (since time.Time, started bool) {
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		for _, state := range []corev1.ContainerState{status.State, status.LastTerminationState} {
			switch {
			case status.Name != container:
			case state.Running != nil:
				since, started = state.Running.StartedAt.Time, true
			case state.Terminated != nil:
				since, started = state.Terminated.StartedAt.Time, true
			}
		}
	}
	return slices.MaxFunc([]time.Time{since, pod.CreationTimestamp.Time}, time.Time.Compare), started
}

// eachUse goes through the Secrets that a container waits for: its variables' and all of the pod's volumes'.
func eachUse(pod corev1.PodSpec, c corev1.Container, use func(secret, key string, optional *bool)) {
	mount := func(secret string, items []corev1.KeyToPath, optional *bool) {
		if len(items) == 0 {
			use(secret, "", optional)
		}
		for _, item := range items {
			use(secret, item.Key, optional)
		}
	}
	for _, volume := range pod.Volumes {
		if s := volume.Secret; s != nil {
			mount(s.SecretName, s.Items, s.Optional)
		}
		for _, source := range ptr.Deref(volume.Projected, corev1.ProjectedVolumeSource{}).Sources {
			if s := source.Secret; s != nil {
				mount(s.Name, s.Items, s.Optional)
			}
		}
	}
	for _, variable := range c.Env {
		if s := ptr.Deref(variable.ValueFrom, corev1.EnvVarSource{}).SecretKeyRef; s != nil {
			use(s.Name, s.Key, s.Optional)
		}
	}
	for _, source := range c.EnvFrom {
		if s := source.SecretRef; s != nil {
			use(s.Name, "", s.Optional)
		}
	}
}

// had reports whether the reader is known to have had a value for a key that has none now.
// With bare, the Secret has no value for any generated key.
func (r reader) had(s *Secret, key string, bare bool) bool {
	_, present := s.Data[key]
	earlier := !s.Exists() || r.since.Before(s.created)
	switch {
	case r.key != "" && r.key != key:
		return false
	case slices.Contains(strings.Split(s.Metadata.Annotations[generatedAnnotation], ","), key):
		return true
	case r.key == "":
		return r.required && earlier && bare
	}
	return r.required && (earlier || !present)
}

// refuseIfLost keeps a new password from taking the place of one that a database still expects.
func refuseIfLost(env step.Env, s *Secret, missing []string, bare bool, readers []reader) error {
	if s.Metadata.Annotations[regenerateAnnotation] == "true" {
		return nil
	}
	for _, key := range missing {
		if i := slices.IndexFunc(readers, func(r reader) bool { return r.had(s, key, bare) }); i >= 0 {
			return problem.Refused(s.Ref.String(), "its value for %s is lost, and pod %s still runs with it", key, readers[i].pod).
				Fix("%s", restoreOrRegenerate(env, s))
		}
	}
	return nil
}

func restoreOrRegenerate(env step.Env, s *Secret) string {
	ask := fmt.Sprintf("%s annotate secret %s %s=true", kubectl(env, s), s.Ref.Name, regenerateAnnotation)
	if !s.Exists() {
		ask = fmt.Sprintf("%s create secret generic %s && %s", kubectl(env, s), s.Ref.Name, ask)
	}
	return "restore the Secret from a backup, or from a running pod's variables or files. " +
		"To have the next sync make a new value, which you must give to whatever expects the old one, run: " + ask
}

// lastingPods names the first few of the pods that keep what they read until they are restarted.
func lastingPods(readers []reader) string {
	const most = 5
	var pods []string
	for _, r := range readers {
		if r.lasting {
			pods = append(pods, r.pod)
		}
	}
	if pods = slices.Compact(pods); len(pods) > most {
		pods = append(pods[:most], fmt.Sprintf("and %d more", len(pods)-most))
	}
	return strings.Join(pods, ", ")
}
