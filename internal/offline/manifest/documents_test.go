package manifest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-k8s/slipway/internal/yamldoc"
)

func TestDocumentsKeepTheirText(t *testing.T) {
	script := secretA + "stringData:\n  a: |\n    ---\n    ...\n---x: y\n"
	breaks := secretA + "x: \"a\u2028\u2028\u0085\u2029\u2028\u2028b\"\n"
	list := "kind: List\nitems: [" + jsonA + ", " + jsonA + "]"
	crlf := strings.ReplaceAll(secretA, "\n", "\r\n")
	for name, c := range map[string]struct {
		input string
		want  []string
	}{
		"comments":          {"# top\n---\n# Source: a/templates/a.yaml\n" + secretA + "# end\n---\n\n---\n", []string{"0 # top\n", "1 # Source: a/templates/a.yaml\n" + secretA + "# end\n"}},
		"markers in text":   {script + "...\n---\n" + secretA, []string{"1 " + script, "1 " + secretA}},
		"on the same line":  {"--- " + jsonA + "\n--- # note\n" + secretA, []string{"1 " + jsonA + "\n", "1 # note\n" + secretA}},
		"a BOM and CRLF":    {"\ufeff" + crlf + "--- \r\n" + crlf, []string{"1 " + crlf, "1 " + crlf}},
		"UTF-16":            {inUTF16(secretA), []string{"1 " + secretA}},
		"other line breaks": {breaks + "---\n" + secretA + "---\n" + secretA, []string{"1 " + breaks, "1 " + secretA, "1 " + secretA}},
		"a List":            {"a: b\n---\n" + list, []string{"0 a: b\n", "2 " + list}},
		"JSON":              {jsonA + " [" + jsonA + "," + jsonA + "]\n", []string{"1 " + jsonA, "2 [" + jsonA + "," + jsonA + "]"}},
	} {
		t.Run(name, func(t *testing.T) {
			documents, err := ParseDocuments(File{}, []byte(c.input))
			if err != nil {
				t.Fatal(err)
			}
			var got []string
			for _, d := range documents {
				got = append(got, fmt.Sprintf("%d %s", len(d.Objects), d.Text))
				for _, o := range d.Objects {
					if yamldoc.Decode[header](o.Node).Kind != o.Kind {
						t.Errorf("%s has another object's node", o)
					}
				}
			}
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}
