package manifest

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-k8s/slipway/internal/problem"
)

const (
	secretA = "apiVersion: v1\nkind: Secret\nmetadata:\n  name: a\n"
	jsonA   = `{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}}`
)

func inUTF16(text string) string {
	out := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(text)) {
		out = append(out, byte(unit), byte(unit>>8))
	}
	return string(out)
}

func accepted() map[string]struct{ input, want string } {
	rendered := "---\n# Source: app/templates/a.yaml\n" + secretA + "---\n# Source: app/templates/none.yaml\n\n---\n---\n# Source: app/templates/b.yaml\n" + secretA
	both := "Secret/a:3 app/templates/a.yaml; Secret/a:13 app/templates/b.yaml"
	return map[string]struct{ input, want string }{
		"nothing":              {"", ""},
		"helm template":        {rendered, both},
		"CRLF and a BOM":       {"\ufeff" + strings.ReplaceAll(rendered, "\n", "\r\n"), both},
		"CR alone":             {strings.ReplaceAll(rendered, "\n", "\r"), both},
		"UTF-16":               {inUTF16(strings.ReplaceAll(rendered, "\n", "\r\n")), both},
		"more after a chart":   {"# Source: app/templates/a.yaml\n" + secretA + "---\n" + secretA, "Secret/a:2 app/templates/a.yaml; Secret/a:7"},
		"a link as the source": {"# Source: https://example.com/templates/a.yaml\n" + secretA, "Secret/a:2"},
		"other documents":      {"Pulled: example.com/app\n---\njust text\n---\nnull\n---\n" + secretA, "Secret/a:7"},
		"a List":               {"apiVersion: v1\nkind: List\nitems:\n- " + jsonA + "\n- {kind: SecretList, items: [" + jsonA + "]}\n", "Secret/a:4; Secret/a:5"},
		"an empty List":        {"apiVersion: v1\nkind: List\nitems: []\n", ""},
		"a kind named List":    {"{apiVersion: a/v1, kind: AllowList, metadata: {name: a}}", "AllowList/a:1"},
		"JSON values":          {jsonA + "\n\t" + jsonA + "[\n" + jsonA + "]", "Secret/a:1; Secret/a:2; Secret/a:3"},
		"JSON escapes":         {strings.Replace(jsonA, `"a"`, `"\ud83d\ude00\/"`, 1), "Secret/😀/:1"},
		"JSON documents":       {jsonA + "\n---\n" + jsonA, "Secret/a:1; Secret/a:3"},
		"a repeated key":       {secretA + "  labels: {a: b, a: c}\n  name: b\n", "Secret/b:1"},
		"aliases and merges":   {"x: &m {name: a}\napiVersion: v1\nkind: Secret\nmetadata: {<<: *m}\n", "Secret/a:1"},
		"merges in order":      {"{apiVersion: v1, kind: Secret, metadata: {<<: [{name: a}, {name: b}]}}\n---\n{apiVersion: v1, kind: Secret, metadata: {name: c, <<: {name: d}}}", "Secret/a:1; Secret/d:3"},
		"a wrong type":         {"apiVersion: batch/v1\nkind: Job\nspec:\n  ttlSecondsAfterFinished: ${TTL}\nmetadata: {name: 7}\n", "Job/7:1"},
	}
}

func TestParse(t *testing.T) {
	for name, c := range accepted() {
		t.Run(name, func(t *testing.T) {
			objects, err := Parse(File{Name: "in"}, []byte(c.input))
			if err != nil {
				t.Fatal(err)
			}
			var got []string
			for _, o := range objects {
				got = append(got, strings.TrimSpace(fmt.Sprintf("%s:%d %s", o, o.Source.Line, o.Source.Template)))
			}
			if got := strings.Join(got, "; "); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestSyntaxErrorsQuoteNoValue(t *testing.T) {
	for _, start := range "*&!%@`|>[{'\"" {
		for _, value := range []string{"hunter2", "hunter2!x", "hunter2: x"} {
			_, err := Parse(File{Name: "in"}, []byte(secretA+"stringData:\n  password: "+string(start)+value+"\n"))
			if err != nil && strings.Contains(err.Error(), "hunter2") {
				t.Error(err)
			}
		}
	}
}

func TestJSONReadsLikeYAML(t *testing.T) {
	text := `{"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "null", "annotations": null}, "spec": {"ttlSecondsAfterFinished": 0,
		"template": {"spec": {"containers": [{"envFrom": [{"secretRef": {"name": "a", "optional": true}}, {"secretRef": {"name": "b"}}]}]}}}}`
	fromJSON, _ := Parse(File{}, []byte(text))
	fromYAML, _ := Parse(File{}, []byte("--- "+text))
	if diff := cmp.Diff(fromYAML, fromJSON); diff != "" {
		t.Error(diff)
	}
	if len(fromJSON) != 1 || fromJSON[0].Job.TTLSecondsAfterFinished == nil || !cmp.Equal(fromJSON[0].Pod.Needs, []Need{{"Secret", "b"}}) {
		t.Errorf("got %+v", fromJSON)
	}
}

// laughs has the given number of anchors, each with that many aliases of the one before.
func laughs(anchors, aliases int) string {
	text := "a0: &a0 [x]\n"
	for i := 1; i <= anchors; i++ {
		text += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), aliases))
	}
	return text
}

func refused() map[string]struct{ input, want string } {
	return map[string]struct{ input, want string }{
		"indentation":        {secretA + "---\na:\n  b: 1\n c: 2\n", "in:8: not valid YAML"},
		"a tab":              {secretA + "\tx: 1\n", "in:5: not valid YAML"},
		"broken JSON":        {"{\n\"a\": 1,\n\"b\": [}\n", "in:3: not valid YAML"},
		"JSON cut short":     {"{\"a\": [\n", "in:2: not valid YAML"},
		"not text":           {secretA + "x: \x00\n", "in:5: not valid YAML"},
		"an unknown alias":   {secretA + "x: *y\n", "in:5: not valid YAML"},
		"wide aliases":       {laughs(9, 10), "in:7: YAML aliases expand to more than the limit of 1000000 values"},
		"deep aliases":       {laughs(20, 1), "in:18: YAML aliases nest deeper than the limit of 16"},
		"an alias of itself": {"- &a [*a]", "in:1: YAML aliases nest deeper"},
		"deep nesting":       {strings.Repeat("[", 5000), "in:1: the document nests deeper than the limit of 256 levels"},
	}
}

func TestParseRefuses(t *testing.T) {
	for name, c := range refused() {
		t.Run(name, func(t *testing.T) {
			_, err := Parse(File{Name: "in"}, []byte(c.input))
			if problem.ExitCode(err) != 2 || !strings.HasPrefix(err.Error(), c.want) {
				t.Errorf("got %v, want %s", err, c.want)
			}
		})
	}
}

// crds returns at least size bytes of CRDs with deep schemas, and their number.
func crds(size int) (text string, count int) {
	var schema, all strings.Builder
	for i := range 2000 {
		indent := strings.Repeat("    ", 3+i%20)
		fmt.Fprintf(&schema, "%sp%d:\n%[1]s  description: %[3]s\n%[1]s  type: object\n%[1]s  properties:\n", indent, i, strings.Repeat("word ", 20))
	}
	for ; all.Len() < size; count++ {
		fmt.Fprintf(&all, "---\napiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nspec:\n  versions:\n    - schema:\n%s  names: {kind: K%d}\n", &schema, count)
	}
	return all.String(), count
}

func TestTwentyMegabytesOfCRDs(t *testing.T) {
	text, count := crds(20 << 20)
	objects, err := Parse(File{}, []byte(text))
	if err != nil || len(objects) != count || objects[count-1].CRD.Names.Kind != fmt.Sprint("K", count-1) {
		t.Fatalf("got %d of %d objects: %v", len(objects), count, err)
	}
}

func BenchmarkParseCRDs(b *testing.B) {
	text, _ := crds(20 << 20)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		if _, err := Parse(File{}, []byte(text)); err != nil {
			b.Fatal(err)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, c := range accepted() {
		f.Add([]byte(c.input))
	}
	for _, c := range refused() {
		f.Add([]byte(c.input))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		objects, err := Parse(File{Name: "in"}, data)
		if err != nil && (problem.ExitCode(err) != 2 || !strings.HasPrefix(err.Error(), "in:")) {
			t.Errorf("the error does not name the file: %v", err)
		}
		for _, o := range objects {
			if o.Kind == "" || o.Source.Line < 1 || len(o.Webhooks) > len(o.Calls) {
				t.Errorf("an object is not whole: %+v", o)
			}
		}
		documents, _ := ParseDocuments(File{Name: "in"}, data)
		dealt := 0
		for _, d := range documents {
			dealt += len(d.Objects)
		}
		if dealt != len(objects) {
			t.Errorf("the documents hold %d of %d objects", dealt, len(objects))
		}
	})
}
