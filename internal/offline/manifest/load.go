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

// Load reads files and folders. The path "-" stands for stdin. The error joins
// the first mistake of every file.
func Load(paths []string, stdin io.Reader) (Input, error) {
	return (&loader{stdin: stdin}).load(paths)
}

// LoadDocuments is Load for those who print the manifests again. It also keeps
// each document's text and each object's Node, which takes far more memory.
func LoadDocuments(paths []string, stdin io.Reader) (Input, error) {
	return (&loader{stdin: stdin, parser: parser{keepsDocuments: true}}).load(paths)
}

func (l *loader) load(paths []string) (Input, error) {
	l.seen = map[string]bool{}
	for _, path := range paths {
		if info, err := os.Stat(path); path != "-" && err == nil && info.IsDir() {
			l.folder(path)
		} else if err == nil && isArchive(path) {
			l.Charts = append(l.Charts, path)
		} else {
			l.file(path)
		}
	}
	return l.Input, errors.Join(l.errs...)
}

type loader struct {
	parser
	stdin io.Reader
	seen  map[string]bool
	errs  []error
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
			} else if isArchive(path) {
				l.Charts = append(l.Charts, path)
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

func isArchive(name string) bool {
	return strings.EqualFold(filepath.Ext(name), ".tgz") || strings.HasSuffix(strings.ToLower(name), ".tar.gz")
}

func isChart(folder string) bool {
	_, err := os.Stat(filepath.Join(folder, "Chart.yaml"))
	return err == nil
}

func (l *loader) file(path string) {
	absolute, err := filepath.Abs(path)
	if l.seen[absolute] || l.Room() < 0 {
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
	l.errs = append(l.errs, l.parse(file, data))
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
	return io.ReadAll(io.LimitReader(input, int64(l.Room())+1))
}
