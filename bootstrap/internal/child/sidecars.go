package child

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/problem"
)

// sidecarStartSeconds is how long a sidecar may take to become ready before the kubelet restarts it.
const sidecarStartSeconds = 300

// chooseSidecars returns the child's init containers: the workload's native sidecars, then
// those in from.sidecars. The kubelet starts them before the command, and stops them after it.
func chooseSidecars(spec *corev1.PodSpec, main string, from config.From) (sidecars []corev1.Container, err error) {
	var names []string
	for _, container := range spec.InitContainers {
		if policy := container.RestartPolicy; policy != nil && *policy == corev1.ContainerRestartPolicyAlways {
			sidecars, names = append(sidecars, container), append(names, container.Name)
		}
	}
	for _, container := range spec.Containers {
		if container.Name == main {
			continue
		}
		if names = append(names, container.Name); slices.Contains(from.Sidecars, container.Name) {
			sidecars = append(sidecars, asNativeSidecar(container))
		}
	}
	for _, name := range from.Sidecars {
		if !slices.Contains(names, name) {
			return nil, problem.Failed(from.Ref().String(), "has no container named %q beside %s, which the command runs in", name, main).
				Fix("in from.sidecars, list only its other containers: [%s]", strings.Join(names, ", "))
		}
	}
	return sidecars, nil
}

func asNativeSidecar(container corev1.Container) corev1.Container {
	container.RestartPolicy, container.RestartPolicyRules = new(corev1.ContainerRestartPolicyAlways), nil
	// The workload's own pod may hold these ports on the same node.
	for i := range container.Ports {
		container.Ports[i].HostPort = 0
	}
	// Only a startup probe holds the command back, and a command seldom tries again as a server would.
	if ready := container.ReadinessProbe; container.StartupProbe == nil && ready != nil {
		container.StartupProbe = &corev1.Probe{
			ProbeHandler: ready.ProbeHandler, TimeoutSeconds: ready.TimeoutSeconds, PeriodSeconds: 1, FailureThreshold: sidecarStartSeconds,
		}
	}
	return container
}

// withSidecarHint adds to a hint how to keep the containers that the child dropped.
func withSidecarHint(hint string, dropped []string) string {
	if len(dropped) == 0 {
		return hint
	}
	return fmt.Sprintf("the child runs without the workload's other containers: if it needs one, such as a database proxy, name it in from.sidecars: [%s]. Otherwise, %s",
		strings.Join(dropped, ", "), hint)
}
