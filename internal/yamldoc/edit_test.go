package yamldoc

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"
)

// Kubernetes reads YAML 1.1, through this library, so that is what a copy must mean the same to.
func TestCopyMeansTheSameToKubernetes(t *testing.T) {
	for _, text := range []string{
		"a: [yes, 'yes', off, 0644, 1.10, 1e3, '1e3', ~, '', 2001-01-01, 1:30, 0o7, !!str 1]",
		"a: >\n  folded\n    deeper\n  back\n\n  apart\nb: |+\n  kept\n\nc: |2-\n    indented\n  less\n",
		"a: |\n  trailing space \n  \ttab\nb: \"\\u2028 \\x01 é 😀\"\nc: plain\n  over lines\n\n  and a gap\nd: 'one\n\n  two'\ne:\n",
		"base: &base {a: 1, b: 2}\nmore: &more {c: 3, a: 9}\nall: {<<: [*base, *more], b: 4}\nagain: *base\n",
		"a: &a {k: 1, l: 2}\nb: {k: 3, <<: *a, l: 4}\nc: {k: 3, <<: [{m: 1, <<: *a}, {k: 5, m: 6}]}\n",
		"a: 1\nb: 2\na: 3\n'<<': text\n",
		"a: {b: , c: null, d: [], e: {}}\n",
	} {
		node, err := Parse([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		copied, err := Encode(node)
		if err != nil {
			t.Fatal(err)
		}
		want, _ := yaml.YAMLToJSON([]byte(text))
		got, _ := yaml.YAMLToJSON(copied)
		if diff := cmp.Diff(string(want), string(got)); diff != "" || len(want) == 0 {
			t.Errorf("%s\nbecame\n%s\n%s", text, copied, diff)
		}
	}
}

func TestEditingAnAnchorLeavesItsAliasesAlone(t *testing.T) {
	node, err := Parse([]byte("a: &shared {x: 1, y: 2}\nb: *shared\n"))
	if err != nil {
		t.Fatal(err)
	}
	Delete(Get(node, "a"), "x")
	Set(Get(node, "a"), "y", Text("three"))
	if got, _ := Encode(node); string(got) != "a: {y: three}\nb: {x: 1, y: 2}\n" {
		t.Errorf("got:\n%s", got)
	}
}
