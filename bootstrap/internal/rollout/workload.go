// Package rollout restarts the workloads whose inputs have changed, holds their new pods, and waits for them.
package rollout

import (
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/slipway-k8s/slipway/bootstrap/internal/step"
	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/ref"
)

// Workload is a Deployment, StatefulSet or DaemonSet as it was read.
type Workload struct {
	Ref ref.Ref
	// Inputs are those of its entry in the config.
	Inputs
	state
	// hold names the hold's ConfigMap. The workload is held if its pods wait for a key of it.
	hold, key string
}

// state says the same things of all three kinds.
type state struct {
	metav1.ObjectMeta
	Template corev1.PodTemplateSpec
	selector *metav1.LabelSelector

	// replicas is how many pods it should have.
	replicas, ready, available int32
	// observed is the generation that its controller has seen, and outdated says that some pod is of an earlier one.
	observed int64
	outdated bool
	// changed is when an installer last wrote it.
	changed time.Time
	// verdict is what kstatus has against it.
	verdict error

	paused, onDelete, recreates bool

	// A Deployment's own. missedDeadline is when it passed its progress deadline, and cannotCreate why it gets no pod.
	maxUnavailable *intstr.IntOrString
	deadline       time.Duration
	missedDeadline time.Time
	cannotCreate   string

	// A StatefulSet's own. It keeps as many of its first pods as they are as its partition says.
	partition, firstOrdinal int32
	updateRevision          string
}

// Decode reads a workload that belongs to no entry of the config.
func Decode(at ref.Ref, obj *kube.Object) (Workload, error) {
	return Workload{Ref: at}.updated(obj)
}

// updated returns the same workload in the state of a later read.
func (w Workload) updated(obj *kube.Object) (_ Workload, err error) {
	switch {
	case obj == nil:
		return w, step.Absent(w.Ref)
	case w.Ref.Resource == ref.StatefulSet:
		w.state, err = decodeState(obj, stateOfStatefulSet)
	case w.Ref.Resource == ref.DaemonSet:
		w.state, err = decodeState(obj, stateOfDaemonSet)
	default:
		w.state, err = decodeState(obj, stateOfDeployment)
	}
	w.changed = step.Writers(w.ManagedFields).LastChange()
	w.ManagedFields, w.verdict = nil, JudgeStatus(w.Ref, obj)
	_, w.key = holdOf(w.Template.Spec, w.hold)
	return w, err
}

func decodeState[T any](obj *kube.Object, stateOf func(T) state) (state, error) {
	typed, err := kube.Decode[T](obj)
	return stateOf(typed), err
}

func stateOfDeployment(d appsv1.Deployment) state {
	s := state{
		ObjectMeta: d.ObjectMeta, Template: d.Spec.Template, selector: d.Spec.Selector,
		replicas: ptr.Deref(d.Spec.Replicas, 1), ready: d.Status.ReadyReplicas, available: d.Status.AvailableReplicas,
		observed: d.Status.ObservedGeneration, paused: d.Spec.Paused, recreates: d.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType,
		maxUnavailable: ptr.Deref(d.Spec.Strategy.RollingUpdate, appsv1.RollingUpdateDeployment{}).MaxUnavailable,
		deadline:       time.Duration(ptr.Deref(d.Spec.ProgressDeadlineSeconds, 0)) * time.Second,
	}
	s.outdated = d.Status.UpdatedReplicas < d.Status.Replicas || s.paused && d.Status.Replicas < s.replicas
	for _, c := range d.Status.Conditions {
		switch {
		case c.Type == appsv1.DeploymentProgressing && c.Reason == "ProgressDeadlineExceeded":
			s.missedDeadline = c.LastUpdateTime.Time
		case c.Type == appsv1.DeploymentReplicaFailure && c.Status == corev1.ConditionTrue:
			s.cannotCreate = c.Message
		}
	}
	return s
}

func stateOfStatefulSet(s appsv1.StatefulSet) state {
	rolling := ptr.Deref(s.Spec.UpdateStrategy.RollingUpdate, appsv1.RollingUpdateStatefulSetStrategy{})
	return state{
		ObjectMeta: s.ObjectMeta, Template: s.Spec.Template, selector: s.Spec.Selector,
		replicas: ptr.Deref(s.Spec.Replicas, 1), ready: s.Status.ReadyReplicas, available: s.Status.AvailableReplicas,
		observed: s.Status.ObservedGeneration, outdated: s.Status.UpdatedReplicas < s.Status.Replicas,
		onDelete:  s.Spec.UpdateStrategy.Type == appsv1.OnDeleteStatefulSetStrategyType,
		partition: ptr.Deref(rolling.Partition, 0), firstOrdinal: ptr.Deref(s.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start,
		updateRevision: s.Status.UpdateRevision,
	}
}

func stateOfDaemonSet(d appsv1.DaemonSet) state {
	return state{
		ObjectMeta: d.ObjectMeta, Template: d.Spec.Template, selector: d.Spec.Selector,
		replicas: d.Status.DesiredNumberScheduled, ready: d.Status.NumberReady, available: d.Status.NumberAvailable,
		observed: d.Status.ObservedGeneration, outdated: d.Status.UpdatedNumberScheduled < d.Status.DesiredNumberScheduled,
		onDelete: d.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType,
	}
}

// PodSelector selects its pods, and perhaps others'.
func (w Workload) PodSelector() string { return metav1.FormatLabelSelector(w.selector) }

// Images lists those of its pod template.
func (w Workload) Images() []string { return images(w.Template.Spec) }

// belowPartition reports whether a StatefulSet would replace the pod with one like it.
func (w Workload) belowPartition(p Pod) bool {
	ordinal, _ := strconv.Atoi(strings.TrimPrefix(p.Name, w.Name+"-"))
	return ordinal-int(w.firstOrdinal) < int(w.partition) && w.partition > 0
}
