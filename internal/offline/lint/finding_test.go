package lint

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/owenrumney/go-sarif/v3/pkg/report/v210/sarif"
	"github.com/xeipuuv/gojsonschema"

	"github.com/slipway-k8s/slipway/internal/offline/timeline"
)

func TestOneCauseIsOneFinding(t *testing.T) {
	documents := lines(core("ServiceAccount", "runner", ""), core("Secret", "db", ""))
	for i := range 30 {
		documents = append(documents, job(fmt.Sprint("hook-", i), hook("pre-install"), "serviceAccountName: runner, "+mounts("db")))
	}
	found := Check(parse(t, chart(documents...)), Options{})
	var text strings.Builder
	if err := WriteText(&text, found); err != nil {
		t.Fatal(err)
	}
	if len(found) != 1 || len(found[0].Objects) != maxObjects || found[0].More != 12 || !strings.Contains(text.String(), "\n  and 12 more\n") {
		t.Errorf("got:\n%s", &text)
	}
	run(t, []testCase{{
		name:  "two causes stay apart",
		input: chart(job("a", hook("pre-install"), mounts("x")), core("Secret", "x", ""), job("b", hook("pre-install"), mounts("y")), core("Secret", "y", "")),
		want:  lines("error needs-later-object [argocd helm] Job/a Secret/x", "error needs-later-object [argocd helm] Job/b Secret/y"),
	}})
}

func TestIgnore(t *testing.T) {
	ignoring := func(text string) Options {
		ignore, err := ParseIgnore(text)
		if err != nil {
			t.Fatal(err)
		}
		return Options{For: []timeline.Installer{timeline.Flux}, Ignore: []Ignore{ignore}}
	}
	two := plainFile(job("a", "", ""), job("b", "", ""))
	run(t, []testCase{
		{name: "everywhere", input: two, options: ignoring("Job-Immutable")},
		{name: "on one object", input: two, options: ignoring("job-immutable:job/a"), want: lines("error job-immutable [flux] Job/b")},
		{name: "another rule", input: two, options: ignoring("hook-ttl-zero"), want: lines("error job-immutable [flux] Job/a Job/b")},
	})
	for text, want := range map[string]string{"job-imutable": "did you mean job-immutable?", "": "there is no rule", "job-immutable:a": `"a" is not Kind/name`} {
		if _, err := ParseIgnore(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

// sarifSchema returns the official schema, which this module ships as its only constant in one file.
// Its own validator would first pass the log through its types, which add and drop fields.
func sarifSchema(t *testing.T) gojsonschema.JSONLoader {
	t.Helper()
	dir, err := exec.Command("go", "list", "-f", "{{.Dir}}", reflect.TypeFor[sarif.Report]().PkgPath()).Output()
	if err != nil {
		t.Fatal(err)
	}
	source, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(dir)), "schema.go"))
	if err != nil {
		t.Fatal(err)
	}
	return gojsonschema.NewStringLoader(strings.Split(string(source), "`")[1])
}

func TestSARIFValidates(t *testing.T) {
	schema := sarifSchema(t)
	faulty := parse(t, files{
		"my app/100%.yaml": templates(job("a", hook("pre-install"), mounts("b")), core("Secret", "b", ""), job("setup", "", "")),
		"flux.yaml":        kustomization("absent", ""),
	})
	for name, c := range map[string]struct {
		findings []Finding
		gaps     []Gap
	}{"clean": {}, "faulty": {Check(faulty, Options{}), append(Gaps(faulty), Gap{At: Location{File: "/charts/a.tgz"}, Why: "not checked"})}} {
		t.Run(name, func(t *testing.T) {
			var out bytes.Buffer
			if err := WriteSARIF(&out, c.findings, c.gaps); err != nil {
				t.Fatal(err)
			}
			if result, err := gojsonschema.Validate(schema, gojsonschema.NewBytesLoader(out.Bytes())); err != nil {
				t.Fatal(err)
			} else if !result.Valid() {
				t.Errorf("%v in:\n%s", result.Errors(), &out)
			}
			report, err := sarif.FromBytes(out.Bytes())
			if err != nil || len(report.Runs[0].Results) != len(c.findings) || len(report.Runs[0].Invocations[0].ToolExecutionNotifications) != len(c.gaps) {
				t.Errorf("%v: a finding or a gap is missing from:\n%s", err, &out)
			}
		})
	}
}
