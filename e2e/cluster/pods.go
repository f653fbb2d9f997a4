package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// SlipwayPods selects the pods of the chart's Jobs.
const SlipwayPods = "app.kubernetes.io/name=slipway"

// Pods returns the pods that match a label selector, terminating ones included, oldest first.
func (a *App) Pods(selector string) []corev1.Pod {
	a.t.Helper()
	list, err := shared.api.CoreV1().Pods(a.Namespace).List(context.Background(), metav1.ListOptions{LabelSelector: selector})
	a.Check(err)
	slices.SortStableFunc(list.Items, func(x, y corev1.Pod) int { return x.CreationTimestamp.Compare(y.CreationTimestamp.Time) })
	return list.Items
}

// Log returns what the containers of a pod have printed so far.
func (a *App) Log(pod corev1.Pod) string {
	var text strings.Builder
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		options := &corev1.PodLogOptions{Container: container.Name}
		// A container that has not started has no log.
		if stream, err := shared.api.CoreV1().Pods(a.Namespace).GetLogs(pod.Name, options).Stream(context.Background()); err == nil {
			_, _ = io.Copy(&text, stream)
			_ = stream.Close()
		}
	}
	return text.String()
}

// JobLog returns the output of the newest Slipway pod, if there is one.
func (a *App) JobLog() string {
	a.t.Helper()
	pods := a.Pods(SlipwayPods)
	if len(pods) == 0 {
		return ""
	}
	return a.Log(pods[len(pods)-1])
}

// AwaitLog waits until a pod that matches the selector has printed the text.
func (a *App) AwaitLog(selector, text string) {
	a.t.Helper()
	a.Eventually(fmt.Sprintf("a pod with %s to print %q", selector, text), func() error {
		if slices.ContainsFunc(a.Pods(selector), func(pod corev1.Pod) bool { return strings.Contains(a.Log(pod), text) }) {
			return nil
		}
		return errors.New("none has")
	})
}

// AwaitReplicas waits until exactly that many pods match the selector, all ready and none terminating.
func (a *App) AwaitReplicas(selector string, count int) (pods []corev1.Pod) {
	a.t.Helper()
	a.Eventually(fmt.Sprintf("%d ready pods with %s", count, selector), func() error {
		pods = a.Pods(selector)
		if len(pods) != count || slices.ContainsFunc(pods, notServing) {
			return fmt.Errorf("there are %d, or some are not ready", len(pods))
		}
		return nil
	})
	return pods
}

func notServing(pod corev1.Pod) bool {
	return pod.DeletionTimestamp != nil || !slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// AwaitJob waits until a Job has ended. It must have succeeded at its first try.
func (a *App) AwaitJob(name string) {
	a.t.Helper()
	a.Eventually("Job/"+name+" to complete", func() error {
		job := Get[batchv1.Job](a, name)
		if job.Status.Failed > 0 {
			a.t.Fatalf("a pod of Job/%s failed", name)
		}
		if job.Status.CompletionTime == nil {
			return errors.New("it is still running")
		}
		return nil
	})
}
