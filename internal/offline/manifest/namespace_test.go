package manifest

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
)

func TestNamespacedAgreesWithAPassOverAll(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		namespace := rapid.SampledFrom([]string{"", "a", "b"})
		var lists Namespaced[int, int]
		var want []int
		wanted := namespace.Draw(t, "wanted")
		for i, in := range rapid.SliceOf(namespace).Draw(t, "namespaces") {
			if lists.Add(i%2, in, i); i%2 == 0 && SameNamespace(in, wanted) {
				want = append(want, i)
			}
		}
		if diff := cmp.Diff(want, slices.Sorted(slices.Values(lists.Get(0, wanted)))); diff != "" {
			t.Error(diff)
		}
	})
}
