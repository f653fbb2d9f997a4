package manifest

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/problem"
)

// Input is what Load found.
type Input struct {
	Objects []*Object
	// Charts lists the folders that were passed over because they hold a chart that is not rendered.
	Charts []string
}

// Load reads files and folders. The path "-" stands for stdin. The error joins
// the first mistake of every file.
func Load(paths []string, stdin io.Reader) (Input, error) {
	l := loader{stdin: stdin, seen: map[string]bool{}}
	for _, path := range paths {
		if info, err := os.Stat(path); path != "-" && err == nil && info.IsDir() {
			l.folder(path)
		} else {
			l.file(path)
		}
	}
	return l.Input, errors.Join(l.errs...)
}

type loader struct {
	Input
	stdin  io.Reader
	budget budget
	seen   map[string]bool
	errs   []error
}

func (l *loader) folder(root string) {
	// The separator makes the walk enter a root that is a symbolic link.
	root = filepath.Clean(root) + string(filepath.Separator)
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case !entry.IsDir():
			if isManifest(entry.Name()) {
				l.file(path)
			}
		case path != root && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case isChart(path):
			l.Charts = append(l.Charts, filepath.Clean(path))
			return fs.SkipDir
		}
		return nil
	})
	if err != nil {
		l.errs = append(l.errs, problem.Invalid("", "%w", err))
	}
}

func isManifest(name string) bool {
	return !strings.HasPrefix(name, ".") && slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name)))
}

func isChart(folder string) bool {
	_, err := os.Stat(filepath.Join(folder, "Chart.yaml"))
	return err == nil
}

func (l *loader) file(path string) {
	absolute, err := filepath.Abs(path)
	if l.seen[absolute] || l.budget.bytes > maxBytes {
		return
	}
	l.seen[absolute] = true
	file := File{Name: path, Path: filepath.ToSlash(absolute)}
	if path == "-" {
		file.Name = "stdin"
	}
	var data []byte
	if err == nil {
		data, err = l.read(path)
	}
	if err != nil {
		l.errs = append(l.errs, problem.Invalid("", "%w", err))
		return
	}
	objects, err := l.budget.parse(file, data)
	l.Objects, l.errs = append(l.Objects, objects...), append(l.errs, err)
}

// read stops one byte past the limit, however long the input is.
func (l *loader) read(path string) ([]byte, error) {
	input := l.stdin
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer func() { _ = file.Close() }()
		input = file
	}
	return io.ReadAll(io.LimitReader(input, maxBytes-l.budget.bytes+1))
}
