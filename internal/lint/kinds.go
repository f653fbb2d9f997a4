package lint

import (
	"slices"
	"strings"
)

// kindRank is a kind's place in the order in which Helm and Argo CD apply the
// objects of one step. Kinds with no rank come after all of these.
func kindRank(kind string) (rank int, ranked bool) {
	order := []string{
		"PriorityClass", "Namespace", "NetworkPolicy", "ResourceQuota", "LimitRange", "PodDisruptionBudget",
		"ServiceAccount", "Secret", "ConfigMap", "StorageClass", "PersistentVolume", "PersistentVolumeClaim",
		"CustomResourceDefinition", "ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding", "Service",
		"DaemonSet", "Pod", "ReplicationController", "ReplicaSet", "Deployment", "HorizontalPodAutoscaler",
		"StatefulSet", "Job", "CronJob", "IngressClass", "Ingress", "APIService",
	}
	if i := slices.Index(order, kind); i >= 0 {
		return i, true
	}
	return len(order), false
}

// isClusterWide guesses the scope of a kind whose CRD is not in the input.
func isClusterWide(kind string) bool {
	switch kind {
	case "Namespace", "Node", "PersistentVolume", "CustomResourceDefinition", "APIService", "CSIDriver",
		"PriorityClass", "StorageClass", "IngressClass", "RuntimeClass", "GatewayClass", "VolumeSnapshotClass",
		"FlowSchema", "PriorityLevelConfiguration", "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration":
		return true
	}
	return strings.Contains(kind, "AdmissionPolicy") || strings.HasPrefix(kind, "Cluster") && kind != "Cluster"
}

// plural guesses the resource name of a kind whose CRD is not in the input.
func plural(kind string) string {
	name := strings.ToLower(kind)
	switch {
	case name == "endpoints":
		return name
	case strings.HasSuffix(name, "s"), strings.HasSuffix(name, "x"), strings.HasSuffix(name, "ch"):
		return name + "es"
	case strings.HasSuffix(name, "y") && !strings.HasSuffix(name, "ay") && !strings.HasSuffix(name, "ey"):
		return strings.TrimSuffix(name, "y") + "ies"
	}
	return name + "s"
}
