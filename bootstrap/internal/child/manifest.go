package child

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-k8s/slipway/internal/kube"
)

// Runs of different releases find each other's children by these keys, so they never change.
const (
	// childLabel holds the Job's name.
	childLabel = "slipway/child"
	// stepAnnotation holds Command.Step.
	stepAnnotation = "slipway/step"
	// podAnnotation holds a digest of the pod without its command.
	podAnnotation = "slipway/pod"
	// argvAnnotation holds a digest of the command.
	argvAnnotation = "slipway/argv"
	// occasionAnnotation holds a digest of the occasion, and of the UID of what the pod was taken from.
	occasionAnnotation = "slipway/occasion"
	// creatorAnnotation lets a run recognise its own child after a lost response.
	creatorAnnotation = "slipway/creator"
)

// manifest is a child Job.
type manifest batchv1.Job

// newManifest has no owner and no installer's label, so the child outlives a
// deleted hook and is never pruned. With a backoffLimit of 0 it has one pod.
func newManifest(name string, pod corev1.PodTemplateSpec, cmd Command, creator string) manifest {
	var job manifest
	job.Labels = map[string]string{childLabel: name, "app.kubernetes.io/managed-by": kube.FieldManager}
	job.Annotations = map[string]string{
		stepAnnotation: cmd.Step, podAnnotation: digest(pod), argvAnnotation: digest(cmd.Argv), creatorAnnotation: creator,
	}
	job.Spec.BackoffLimit = new(int32(0))
	job.Spec.Template = *pod.DeepCopy()
	job.Spec.Template.Labels[childLabel] = name
	metav1.SetMetaDataAnnotation(&job.Spec.Template.ObjectMeta, defaultContainer, pod.Spec.Containers[0].Name)
	job.Spec.Template.Spec.Containers[0].Command = escapeDollars(cmd.Argv)
	// The other policy has the kubelet copy the output into the pod's status.
	job.Spec.Template.Spec.Containers[0].TerminationMessagePolicy = corev1.TerminationMessageReadFile
	return job
}

func digest[T corev1.PodTemplateSpec | []string](value T) string {
	text, _ := json.Marshal(value) //nolint:errchkjson // both types always encode
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:16])
}

// decodeManifest takes the answer to a request, and returns nil if that has no object.
func decodeManifest(obj *kube.Object, err error) (*manifest, error) {
	if err != nil || obj == nil {
		return nil, err
	}
	job, err := kube.Decode[manifest](obj)
	return &job, err
}

func (m *manifest) step() string { return m.Annotations[stepAnnotation] }

func (m *manifest) container() corev1.Container { return m.Spec.Template.Spec.Containers[0] }

// same reports whether the two Jobs agree on all of the annotations.
func (m *manifest) same(other *manifest, annotations ...string) bool {
	for _, key := range annotations {
		if m.Annotations[key] != other.Annotations[key] {
			return false
		}
	}
	return true
}

// finished reports whether the Job will start no further pod.
func (m *manifest) finished() bool {
	return m.condition(batchv1.JobFailed) != nil || m.condition(batchv1.JobComplete) != nil
}

// condition returns nil unless it is true.
func (m *manifest) condition(kind batchv1.JobConditionType) *batchv1.JobCondition {
	i := slices.IndexFunc(m.Status.Conditions, func(c batchv1.JobCondition) bool { return c.Type == kind && c.Status == corev1.ConditionTrue })
	if i < 0 {
		return nil
	}
	return &m.Status.Conditions[i]
}
