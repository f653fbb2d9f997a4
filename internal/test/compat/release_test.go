package compat

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/slipway-k8s/slipway/internal/test/testenv"
)

const module = "github.com/slipway-k8s/slipway"

// version is a release, named by its commit.
type version string

const (
	format1 version = "53303a9"
	latest  version = "47316f0"
)

// eachRelease runs a test of stored state for every release.
func eachRelease(t *testing.T, test func(*testing.T, version)) {
	t.Parallel()
	for v := range trees {
		t.Run(string(v), func(t *testing.T) { test(t, v) })
	}
}

func TestMain(m *testing.M) { testenv.Main(m) }

// tree is a temporary folder with the release's files.
type tree string

func (r tree) Stop() { _ = os.RemoveAll(string(r)) }

func (r tree) path(elem ...string) string { return filepath.Join(string(r), filepath.Join(elem...)) }

var trees = map[version]func(testing.TB) tree{format1: testenv.Shared(format1.unpack), latest: testenv.Shared(latest.unpack)}

func (v version) tree(t *testing.T) tree { return trees[v](t) }

func (v version) unpack() (tree, error) {
	root, err := testenv.Root()
	if err != nil {
		return "", err
	}
	archive, err := output(root, nil, "git", "archive", string(v))
	if err != nil {
		return "", fmt.Errorf("the release is not in this checkout: %w\nhint: these tests need the git history; in a shallow clone, run: git fetch --unshallow", err)
	}
	dir, err := os.MkdirTemp("", "slipway-release-")
	if err == nil {
		_, err = output(dir, archive, "tar", "-xf", "-")
	}
	return tree(dir), err
}

var building sync.Mutex

// binary builds the release, unless an earlier test run has.
func (v version) binary(t *testing.T) string {
	t.Helper()
	building.Lock()
	defer building.Unlock()
	path := testenv.Path(t, "bin", "test", "slipway-"+string(v))
	if _, err := os.Stat(path); err != nil {
		// The rename keeps a build that was cut short out of the cache.
		partial := fmt.Sprint(path, ".", os.Getpid())
		_, err := output(v.tree(t).path(), nil, "go", "build", "-ldflags=-s -w", "-o", partial, ".")
		check(t, err)
		check(t, os.Rename(partial, path))
	}
	return path
}

// output runs a program in dir. An error includes its standard error.
func output(dir string, stdin []byte, argv ...string) ([]byte, error) {
	var stderr bytes.Buffer
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Stdin, cmd.Stderr = dir, bytes.NewReader(stdin), &stderr
	stdout, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s %s: %w\n%s", argv[0], argv[1], err, &stderr)
	}
	return stdout, nil
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func writeFile(t *testing.T, path, text string) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o750))
	check(t, os.WriteFile(path, []byte(text), 0o600))
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	check(t, err)
	return string(text)
}
