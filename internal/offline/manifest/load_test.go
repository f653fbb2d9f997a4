package manifest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-k8s/slipway/internal/problem"
)

func TestLoadFolder(t *testing.T) {
	dir := t.TempDir()
	good, bad := &fstest.MapFile{Data: []byte(secretA)}, &fstest.MapFile{Data: []byte("a: {{ b")}
	err := os.CopyFS(filepath.Join(dir, "real"), fstest.MapFS{
		"a.yaml": good, "sub/B.YML": good, "sub/c.json": {Data: []byte(jsonA)},
		"notes.txt": bad, ".git/a.yaml": bad, ".lint.yaml": bad, "chart/Chart.yaml": good, "chart/templates/a.yaml": bad,
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Chdir(dir)
	if err := os.Symlink("real", "link"); err != nil {
		t.Fatal(err)
	}
	input, err := Load([]string{"link", "link/a.yaml", "-"}, strings.NewReader(secretA))
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, o := range input.Objects {
		got = append(got, o.Source.File.Name)
	}
	if diff := cmp.Diff([]string{"link/a.yaml", "link/sub/B.YML", "link/sub/c.json", "stdin", "link/chart"}, append(got, input.Charts...)); diff != "" {
		t.Error(diff)
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestLoadStopsAtTheLimit(t *testing.T) {
	_, err := Load([]string{"-", "absent.yaml"}, endless{})
	if problem.ExitCode(err) != 2 || err.Error() != "stdin: the input is larger than the limit of 64 MiB" {
		t.Errorf("got %v", err)
	}
}
