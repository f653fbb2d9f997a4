package inject

import (
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/problem"
)

// Any input is either refused as invalid, or gives output that a second injection leaves as it is.
func FuzzInject(f *testing.F) {
	for seed := range uint64(12) {
		manifests := randomApp(seed)
		f.Add(manifests)
		f.Add(strings.NewReplacer("kind: Secret", "kind: secret", "kind: Job", "kind: JOB", "kind: ClusterRoleBinding", "kind: clusterrolebinding").Replace(manifests))
	}
	f.Fuzz(func(t *testing.T, manifests string) {
		result, err := try(manifests, Options{})
		if err != nil {
			if problem.ExitCode(err) != 2 {
				t.Fatal(err)
			}
			return
		}
		if again, err := try(string(result.Manifests), Options{}); err != nil || string(again.Manifests) != string(result.Manifests) {
			t.Fatalf("injecting again changes the output: %v\n%s", err, result.Manifests)
		}
	})
}
