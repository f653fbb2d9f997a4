package child

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// meshLabels put a pod into a mesh, or keep it out of its namespace's. Linkerd and
// Consul use annotations for that, which the child has anyway.
var meshLabels = []string{
	"sidecar.istio.io/inject", "istio.io/rev", "istio.io/dataplane-mode",
	"kuma.io/sidecar-injection", "kuma.io/mesh",
}

// proxyFirst holds each mesh's annotation for starting its proxy before the command. None of them asks
// for a proxy. All but Kuma's make it a native sidecar, which also ends with the command.
var proxyFirst = []string{
	"sidecar.istio.io/nativeSidecar",
	"config.beta.linkerd.io/proxy-enable-native-sidecar",
	"consul.hashicorp.com/enable-consul-dataplane-as-sidecar",
	"kuma.io/wait-for-dataplane-ready",
}

// startProxyFirst sets those annotations, unless the workload has. Every child
// gets them, because a namespace can put a pod into a mesh without a trace in its template.
func startProxyFirst(pod *corev1.PodTemplateSpec) {
	for _, key := range proxyFirst {
		if !metav1.HasAnnotation(pod.ObjectMeta, key) {
			metav1.SetMetaDataAnnotation(&pod.ObjectMeta, key, "true")
		}
	}
}

const (
	consulPrefix = "consul.hashicorp.com/"
	// consulInit is the injected init container, which waits until a Service selects the pod.
	consulInit = "consul-connect-inject-init"
	// neverReady is a readiness gate that nothing opens.
	neverReady = "slipway/never-ready"
)

// adaptToConsul lets the child register through a Service of its own. It keeps the workload's
// name in Consul, which ACLs and intentions go by, so it must never look healthy and get traffic.
func adaptToConsul(pod *corev1.PodTemplateSpec) {
	delete(pod.Annotations, consulPrefix+"kubernetes-service")
	delete(pod.Annotations, consulPrefix+"connect-service-port") // the child has no ports
	if metav1.HasAnnotation(pod.ObjectMeta, consulPrefix+"connect-service") {
		pod.Spec.ReadinessGates = []corev1.PodReadinessGate{{ConditionType: neverReady}}
	}
}

func consulHint(job string) string {
	return fmt.Sprintf("Consul starts a pod only if a Service selects it: add one with the selector {%s: %s}", childLabel, job)
}
