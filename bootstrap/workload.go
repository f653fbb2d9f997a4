package bootstrap

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/ref"
)

// workload holds the fields that matter in a Deployment, StatefulSet or DaemonSet.
type workload struct {
	ref ref.Ref
	workloadFields
}

type workloadFields struct {
	Metadata struct {
		Namespace       string `json:"namespace"`
		ResourceVersion string `json:"resourceVersion"`
		Generation      int64  `json:"generation"`
	} `json:"metadata"`
	Spec struct {
		Replicas int                   `json:"replicas"`
		Paused   bool                  `json:"paused"`
		Selector *metav1.LabelSelector `json:"selector"`
		Template struct {
			Metadata metadata `json:"metadata"`
			Spec     podSpec  `json:"spec"`
		} `json:"template"`
		UpdateStrategy struct {
			Type string `json:"type"`
		} `json:"updateStrategy"`
	} `json:"spec"`
	Status struct {
		ObservedGeneration int64       `json:"observedGeneration"`
		Replicas           int         `json:"replicas"`
		UpdatedReplicas    int         `json:"updatedReplicas"`
		ReadyReplicas      int         `json:"readyReplicas"`
		UpdateRevision     string      `json:"updateRevision"`
		Conditions         []condition `json:"conditions"`
		// A DaemonSet's own words for the first two counts.
		DesiredNumberScheduled int `json:"desiredNumberScheduled"`
		UpdatedNumberScheduled int `json:"updatedNumberScheduled"`
	} `json:"status"`
}

func decodeWorkload(at ref.Ref, obj *kube.Object) (workload, error) {
	fields, err := kube.Decode[workloadFields](obj)
	return workload{at, fields}, err
}

func (w workload) podSelector() string { return metav1.FormatLabelSelector(w.Spec.Selector) }

type condition struct {
	Type               string `json:"type"`
	Status             string `json:"status"`
	Reason             string `json:"reason"`
	Message            string `json:"message"`
	LastUpdateTime     string `json:"lastUpdateTime"`
	ObservedGeneration int64  `json:"observedGeneration"`
}

func findCondition(conditions []condition, kind string) condition {
	if i := slices.IndexFunc(conditions, func(c condition) bool { return c.Type == kind }); i >= 0 {
		return conditions[i]
	}
	return condition{}
}

func (c condition) holds() bool { return c.Status == "True" }

type named struct {
	Name string `json:"name"`
}

type podSpec struct {
	InitContainers []container `json:"initContainers"`
	Containers     []container `json:"containers"`
	Volumes        []struct {
		Secret struct {
			SecretName string `json:"secretName"`
		} `json:"secret"`
		Projected struct {
			Sources []struct {
				Secret named `json:"secret"`
			} `json:"sources"`
		} `json:"projected"`
	} `json:"volumes"`
}

type container struct {
	Name  string `json:"name"`
	Image string `json:"image"`
	Env   []struct {
		ValueFrom struct {
			SecretKeyRef named `json:"secretKeyRef"`
		} `json:"valueFrom"`
	} `json:"env"`
	EnvFrom []struct {
		SecretRef named `json:"secretRef"`
	} `json:"envFrom"`
}

// secretNames lists the Secrets that the pod mounts or takes variables from.
func (p podSpec) secretNames() []string {
	var names []string
	for _, volume := range p.Volumes {
		names = append(names, volume.Secret.SecretName)
		for _, source := range volume.Projected.Sources {
			names = append(names, source.Secret.Name)
		}
	}
	for _, c := range slices.Concat(p.InitContainers, p.Containers) {
		for _, variable := range c.Env {
			names = append(names, variable.ValueFrom.SecretKeyRef.Name)
		}
		for _, source := range c.EnvFrom {
			names = append(names, source.SecretRef.Name)
		}
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" })
}

type pod struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     podSpec           `json:"spec"`
	Status   struct {
		Phase                 string            `json:"phase"`
		Conditions            []condition       `json:"conditions"`
		InitContainerStatuses []containerStatus `json:"initContainerStatuses"`
		ContainerStatuses     []containerStatus `json:"containerStatuses"`
	} `json:"status"`
}

type containerStatus struct {
	State struct {
		Waiting struct {
			Reason  string `json:"reason"`
			Message string `json:"message"`
		} `json:"waiting"`
	} `json:"state"`
}

// owns reports whether the pod is the workload's and may still run. Selectors
// overlap: a chart's Jobs often carry the application's labels.
func (w workload) owns(p pod) bool {
	owner := metav1.GetControllerOfNoCopy(&p.Metadata)
	switch {
	case owner == nil || p.Status.Phase == "Succeeded" || p.Status.Phase == "Failed":
		return false
	case w.ref.Resource == ref.Deployment:
		// A ReplicaSet's name ends in the hash, and is cut short before it if too long.
		const longestName = 253
		suffix := "-" + p.Metadata.Labels["pod-template-hash"]
		return owner.Kind == "ReplicaSet" && owner.Name == w.ref.Name[:min(len(w.ref.Name), longestName-len(suffix))]+suffix
	}
	return owner.Kind == w.ref.Resource.Kind && owner.Name == w.ref.Name
}

// leaving reports whether the pod is terminating, and not so overdue that its node must be gone.
func (p pod) leaving(now time.Time) bool {
	const overdue = 30 * time.Second
	return p.Metadata.DeletionTimestamp != nil && now.Before(p.Metadata.DeletionTimestamp.Add(overdue))
}
