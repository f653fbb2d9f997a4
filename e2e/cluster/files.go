package cluster

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// copyCheckout keeps the layout, so that an example finds the chart at the same relative path.
func (a *App) copyCheckout() {
	a.t.Helper()
	for _, dir := range []string{"chart", "examples", "e2e/testdata"} {
		a.Check(os.CopyFS(a.Path(dir), os.DirFS(filepath.Join(shared.root, dir))))
	}
	// A chart that someone packaged while trying an example would hide the one under test.
	a.Check(filepath.WalkDir(a.Path("examples"), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && (entry.Name() == "Chart.lock" || strings.HasSuffix(path, ".tgz")) {
			return os.Remove(path)
		}
		return err
	}))
}

// Path returns where a file, named from the root of the checkout, is in the test's copy.
func (a *App) Path(name string) string { return filepath.Join(a.dir, name) }

// Read returns a file of the test's copy.
func (a *App) Read(name string) string {
	a.t.Helper()
	text, err := os.ReadFile(a.Path(name))
	a.Check(err)
	return string(text)
}

// Write creates or replaces a file in the test's copy.
func (a *App) Write(name, text string) {
	a.t.Helper()
	a.Check(os.MkdirAll(filepath.Dir(a.Path(name)), 0o755))
	a.Check(os.WriteFile(a.Path(name), []byte(text), 0o600))
}

// Edit replaces every occurrence of old in a file of the test's copy. There must be one.
func (a *App) Edit(name, old, replacement string) {
	a.t.Helper()
	text := a.Read(name)
	if !strings.Contains(text, old) {
		a.t.Fatalf("%s does not contain %q", name, old)
	}
	a.Write(name, strings.ReplaceAll(text, old, replacement))
}
