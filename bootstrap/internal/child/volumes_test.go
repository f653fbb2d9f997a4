package child

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestNodeWithClaim(t *testing.T) {
	on := func(node, claim, rest string) string {
		return "{spec: {nodeName: " + node + ", volumes: [{name: v, persistentVolumeClaim: {claimName: " + claim + "}}]}, " + rest + "},"
	}
	const mounted = "status: {podIP: 192.0.2.1}"
	child := parse[pod](t, "spec: {nodeName: a, volumes: [{name: t, emptyDir: {}}, {name: d, persistentVolumeClaim: {claimName: data}}]}")
	for name, c := range map[string]struct{ pods, want string }{
		"no pod":                        {"", ""},
		"one has it, one waits for it":  {on("b", "data", mounted) + on("c", "data", ""), "b"},
		"another claim":                 {on("b", "other", mounted), ""},
		"it is on the child's node too": {on("b", "data", mounted) + on("a", "data", mounted), ""},
		"the pod has ended":             {on("b", "data", "status: {podIP: 192.0.2.1, phase: Failed}"), ""},
		"the pod is about to let it go": {on("b", "data", mounted+`, metadata: {deletionTimestamp: "2026-01-01T00:00:00Z"}`), ""},
	} {
		if got := nodeWithClaim(&child, parse[[]pod](t, "["+c.pods+"]")); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestRequiredNodeNarrowsEachOfTheWorkloadsChoices(t *testing.T) {
	terms := func(more string) string {
		return `affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [
  {matchExpressions: [{key: ssd, operator: Exists}], ` + more + `}, {matchExpressions: [{key: nvme, operator: Exists}], ` + more + `}]}}}`
	}
	spec := parse[corev1.PodSpec](t, terms(""))
	requireNode(&spec, "b")
	expect(t, spec, terms("matchFields: [{key: metadata.name, operator: In, values: [b]}]"))
}
