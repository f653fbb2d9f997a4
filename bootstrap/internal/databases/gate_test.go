package databases

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-k8s/slipway/bootstrap/internal/rollout"
	"github.com/slipway-k8s/slipway/internal/ref"
)

// podRunning takes an image, perhaps followed by "terminating".
func podRunning(description string) rollout.Pod {
	image, state, _ := strings.Cut(description, " ")
	p := rollout.Pod{Images: []string{"mesh:1", image}}
	if state == "terminating" {
		p.Deleted = &metav1.Time{}
	}
	return p
}

func TestFinishGate(t *testing.T) {
	after := finishGate{images: []string{"app:3", "mirror/app:3"}}
	first := finishGate{images: []string{"app:3"}, first: true, earlier: []string{"app:2"}}
	unrecorded := finishGate{images: []string{"app:3"}, first: true}
	for _, c := range []struct {
		gate finishGate
		pods string
		open bool
	}{
		{after, "app:3, mirror/app:3", true},
		{after, "app:3, app:2", false},
		{after, "app:3, app:2 terminating", false},
		{after, "app:3, app:3 terminating", false},
		{first, "app:2, app:3", true},
		{first, "app:1, app:3", false},
		{first, "app:1 terminating, app:2", false},
		{unrecorded, "app:2, app:2, app:3", true},
		{unrecorded, "app:1, app:2, app:3", false},
	} {
		var pods []rollout.Pod
		for description := range strings.SplitSeq(c.pods, ", ") {
			pods = append(pods, podRunning(description))
		}
		if err := c.gate.judgePods(rollout.Workload{Ref: ref.StatefulSet.Named("", "app")}, pods); (err == nil) != c.open {
			t.Errorf("%+v with %s: got %v", c.gate, c.pods, err)
		}
	}
}

func TestFinishGateKnowsTheApplicationByItsRepository(t *testing.T) {
	gate := finishGate{images: []string{"registry.test:5000/app:2"}}
	for image, want := range map[string][2]bool{
		"registry.test:5000/app:2":            {true, true},
		"registry.test:5000/app:1":            {true, false},
		"registry.test:5000/app":              {true, false},
		"registry.test:5000/app:1@sha256:abc": {true, false},
		"registry.test:5000/other":            {false, false},
	} {
		var w rollout.Workload
		w.Template.Spec.Containers = []corev1.Container{{Image: "mesh:1"}, {Image: image}}
		if got := [2]bool{gate.concerns(w), gate.judgeTemplate(w) == nil}; got != want {
			t.Errorf("%s: concerned and applied are %v, want %v", image, got, want)
		}
	}
}
