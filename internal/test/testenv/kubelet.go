package testenv

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
)

// Kubelet stands in for the scheduler and the kubelet in one namespace. It runs
// no container: it marks pods Running and Ready, and completes their deletion.
// Like a kubelet, it leaves a pod Pending while an init container lacks a ConfigMap's key.
// The hooks are optional, and each pod's run in a goroutine of its own.
type Kubelet struct {
	// Start is called with a Running pod, which has a loopback address of its own in
	// Status.PodIP. The pod turns Ready when it returns nil, ends if it returns an Exit,
	// and otherwise stays unready. The context ends when the pod's deletion begins.
	Start func(ctx context.Context, pod *corev1.Pod) error
	// Stop is called with a terminating pod, which goes away when it returns.
	// The context ends with the test.
	Stop func(ctx context.Context, pod *corev1.Pod)
	// Mounts also leaves it Pending until its Secret volumes exist, and says so in the condition PodReadyToStartContainers.
	Mounts bool
	// ImageID gives the ID of the image that a pod's containers start with.
	ImageID func(pod *corev1.Pod) string
}

// Exit is what a Start hook returns to end the pod with that exit code.
type Exit int

func (e Exit) Error() string { return fmt.Sprintf("exit code %d", int(e)) }

const nodeName = "stand-in"

// RunKubelet runs the namespace's pods until the test ends.
func (s *Space) RunKubelet(kubelet Kubelet) {
	s.t.Helper()
	_, err := s.Cluster.Apply("", "{apiVersion: v1, kind: Node, metadata: {name: "+nodeName+"}}")
	check(s.t, err)
	pods, _, err := s.Cluster.api(s.Name, "Pod")
	check(s.t, err)
	ctx, cancel := context.WithCancel(context.Background())
	n := &node{Kubelet: kubelet, space: s, pods: pods, deleted: map[types.UID]context.CancelFunc{}}
	n.group.Go(func() { n.watch(ctx) })
	s.t.Cleanup(func() {
		cancel()
		n.group.Wait()
	})
}

type node struct {
	Kubelet
	space   *Space
	pods    dynamic.ResourceInterface
	group   sync.WaitGroup
	deleted map[types.UID]context.CancelFunc
}

func (n *node) watch(ctx context.Context) {
	for ctx.Err() == nil {
		// Version 0 starts from the server's cache; the newest one may never reach that cache on an idle cluster.
		watcher, err := n.pods.Watch(ctx, metav1.ListOptions{ResourceVersion: "0"})
		if err != nil {
			if ctx.Err() == nil {
				n.space.t.Errorf("watching pods: %v", err)
			}
			return
		}
		for event := range watcher.ResultChan() {
			if object, ok := event.Object.(*Object); ok && event.Type != watch.Error {
				n.observe(ctx, object, event.Type == watch.Deleted)
			}
		}
	}
}

func (n *node) observe(ctx context.Context, object *Object, gone bool) {
	if n.deleted[object.GetUID()] == nil {
		pod := &corev1.Pod{}
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, pod); err != nil {
			n.space.t.Errorf("reading a pod: %v", err)
			return
		}
		life, end := context.WithCancel(ctx)
		n.deleted[pod.UID] = end
		n.group.Go(func() { n.run(ctx, life, pod) })
	}
	if gone || object.GetDeletionTimestamp() != nil {
		n.deleted[object.GetUID()]()
	}
}

// run takes a pod through its life. Its writes fail only once the pod or the test is gone.
func (n *node) run(ctx, life context.Context, pod *corev1.Pod) {
	binding := &Object{Object: map[string]any{"apiVersion": "v1", "kind": "Binding", "target": map[string]any{"name": nodeName}}}
	binding.SetName(pod.Name)
	_, _ = n.pods.Create(ctx, binding, metav1.CreateOptions{}, "binding")

	number := serial.Add(1)
	pod.Status.PodIP = fmt.Sprintf("127.200.%d.%d", number/250%250, 1+number%250)
	if n.prepare(life, pod) {
		n.start(ctx, life, pod)
	}

	<-life.Done()
	if n.Stop != nil && ctx.Err() == nil && pod.Status.Phase != corev1.PodPending {
		n.Stop(ctx, pod)
	}
	if pod.Spec.RestartPolicy != corev1.RestartPolicyAlways && pod.Status.Phase == corev1.PodRunning {
		n.end(ctx, pod, 143) // a Job replaces only a pod that has ended
	}
	_ = n.pods.Delete(ctx, pod.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), Preconditions: metav1.NewUIDPreconditions(string(pod.UID))})
}

// prepare waits for what the pod needs, and reports whether it may start.
func (n *node) prepare(life context.Context, pod *corev1.Pod) bool {
	await := func(reference, key string) {
		for ; life.Err() == nil; time.Sleep(50 * time.Millisecond) {
			if object, err := n.space.Cluster.Get(n.space.Name, reference); err == nil {
				if _, found, _ := unstructured.NestedString(object.Object, "data", key); found || key == "" {
					return
				}
			}
		}
	}
	if n.Mounts {
		n.setCondition(pod, corev1.PodReadyToStartContainers, corev1.ConditionFalse)
		n.sendStatus(life, pod)
		for _, volume := range pod.Spec.Volumes {
			if volume.Secret != nil {
				await("Secret/"+volume.Secret.SecretName, "")
			}
		}
		n.setCondition(pod, corev1.PodReadyToStartContainers, corev1.ConditionTrue)
	}
	for _, container := range pod.Spec.InitContainers {
		for _, variable := range container.Env {
			if from := variable.ValueFrom; from != nil && from.ConfigMapKeyRef != nil {
				await("ConfigMap/"+from.ConfigMapKeyRef.Name, from.ConfigMapKeyRef.Key)
			}
		}
	}
	return life.Err() == nil
}

func (n *node) start(ctx, life context.Context, pod *corev1.Pod) {
	running := corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.Now()}}
	var err error
	if n.Start != nil {
		n.setStatus(ctx, pod, corev1.PodRunning, running, corev1.ConditionFalse)
		err = n.Start(life, pod)
	}
	if exit, ok := errors.AsType[Exit](err); ok {
		n.end(ctx, pod, exit)
	} else if err == nil {
		n.setStatus(ctx, pod, corev1.PodRunning, running, corev1.ConditionTrue)
	}
}

func (n *node) end(ctx context.Context, pod *corev1.Pod, exit Exit) {
	phase := corev1.PodSucceeded
	if exit != 0 {
		phase = corev1.PodFailed
	}
	state := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: int32(exit), FinishedAt: metav1.Now()}}
	n.setStatus(ctx, pod, phase, state, corev1.ConditionFalse)
}

func (n *node) setStatus(ctx context.Context, pod *corev1.Pod, phase corev1.PodPhase, state corev1.ContainerState, ready corev1.ConditionStatus) {
	pod.Status.Phase = phase
	n.setCondition(pod, corev1.PodReady, ready)
	var imageID string
	if len(pod.Status.ContainerStatuses) > 0 {
		imageID = pod.Status.ContainerStatuses[0].ImageID
	} else if n.ImageID != nil {
		imageID = n.ImageID(pod)
	}
	pod.Status.ContainerStatuses = nil
	for _, container := range pod.Spec.Containers {
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses,
			corev1.ContainerStatus{Name: container.Name, Image: container.Image, ImageID: imageID, State: state, Ready: ready == corev1.ConditionTrue})
	}
	n.sendStatus(ctx, pod)
}

func (*node) setCondition(pod *corev1.Pod, kind corev1.PodConditionType, status corev1.ConditionStatus) {
	others := slices.DeleteFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind })
	pod.Status.Conditions = slices.Insert(others, 0, corev1.PodCondition{Type: kind, Status: status, LastTransitionTime: metav1.Now()})
}

func (n *node) sendStatus(ctx context.Context, pod *corev1.Pod) {
	// The UID keeps the patch off a StatefulSet's next pod of the same name.
	patch, _ := json.Marshal(map[string]any{"metadata": map[string]any{"uid": pod.UID}, "status": pod.Status})
	_, _ = n.pods.Patch(ctx, pod.Name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
}
