package migrate

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/migrate/internal/history"
	"github.com/slipway-k8s/slipway/migrate/internal/script"
)

const (
	maxEntries  = 100_000
	maxFileSize = 32 << 20
	maxSetSize  = 256 << 20
)

// directory reads files within the limits, and names them in its errors.
type directory struct {
	fsys fs.FS
	// dir is its path, if it has one.
	dir string
}

// osDirectory is os.DirFS without its rule that a name be valid UTF-8.
type osDirectory string

// Open does not block on a pipe.
func (d osDirectory) Open(name string) (fs.File, error) {
	return os.OpenFile(d.join(name), os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

func (d osDirectory) Stat(name string) (fs.FileInfo, error) { return os.Stat(d.join(name)) }

func (d osDirectory) join(name string) string {
	if d == "" {
		return "" // which does not exist
	}
	return string(d) + "/" + name
}

func (d directory) name() string            { return cmp.Or(d.dir, "migrations") }
func (d directory) path(name string) string { return filepath.Join(d.dir, name) }

// entry is a name in a directory, with its path from the top.
type entry struct {
	name string
	mode fs.FileMode
}

// list returns a folder's entries by name. The top is ".".
func (d directory) list(folder string) (entries []entry, err error) {
	unreadable := func(err error) error {
		return problem.Invalid(d.name(), "cannot be read: %w", withoutPath(err)).
			Fix("set sql.path to the directory of migrations, and mount it with the chart's migrations values")
	}
	if d.fsys == nil {
		return nil, unreadable(fs.ErrInvalid)
	}
	opened, err := d.fsys.Open(folder)
	if err != nil {
		return nil, unreadable(err)
	}
	defer opened.Close()
	lister, ok := opened.(fs.ReadDirFile)
	if !ok {
		return nil, unreadable(fs.ErrInvalid)
	}
	prefix := strings.TrimPrefix(folder+"/", "./")
	for len(entries) <= maxEntries {
		some, err := lister.ReadDir(1024)
		entries = slices.Grow(entries, len(some))
		for _, e := range some {
			entries = append(entries, entry{prefix + e.Name(), e.Type()})
		}
		if errors.Is(err, io.EOF) {
			slices.SortFunc(entries, func(a, b entry) int { return cmp.Compare(a.name, b.name) })
			return entries, nil
		}
		if err != nil {
			return nil, unreadable(err)
		}
	}
	return nil, d.tooMany()
}

func (d directory) tooMany() error {
	return problem.Invalid(d.name(), "holds more than the limit of %d files", maxEntries).Fix("check sql.path")
}

// checkSize refuses files that are too large, alone or together, without reading them.
func (d directory) checkSize(files []history.File) (total int64, err error) {
	var errs []error
	for _, file := range files {
		if file.HasSQL() {
			size, err := sizeOf(fs.Stat(d.fsys, file.Name))
			total, errs = total+size, append(errs, d.about(file, err))
		}
	}
	if total > maxSetSize {
		return 0, problem.Invalid(d.name(), "the migrations to read are over the limit of %d MiB", maxSetSize>>20).Fix("load bulk data with a task")
	}
	return total, errors.Join(errs...)
}

func sizeOf(info fs.FileInfo, err error) (int64, error) {
	switch {
	case err != nil:
		return 0, cannotRead(err)
	case !info.Mode().IsRegular():
		return 0, problem.Invalid("", "is not a regular file")
	case info.Size() > maxFileSize:
		return 0, problem.Invalid("", "is over the limit of %d MiB", maxFileSize>>20).Fix("split it, or load bulk data with a task")
	}
	return info.Size(), nil
}

// read returns a file's decoded text.
func (d directory) read(file history.File) (text string, err error) {
	if file.HasSQL() {
		text, err = d.decode(file.Name, maxFileSize)
	}
	return text, d.about(file, err)
}

var errLarger = errors.New("is larger than was asked for")

func (d directory) decode(name string, limit int64) (string, error) {
	opened, err := d.fsys.Open(name)
	if err != nil {
		return "", cannotRead(err)
	}
	defer opened.Close()
	size, err := sizeOf(opened.Stat())
	if err != nil || size > limit {
		return "", cmp.Or(err, errLarger)
	}
	data := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
	if _, err := data.ReadFrom(opened); err != nil {
		return "", cannotRead(err)
	}
	return script.Decode(data.Bytes())
}

func cannotRead(err error) *Problem {
	return problem.Invalid("", "cannot be read: %w", withoutPath(err))
}

// about puts the file's path on a problem whose object is a line number or nothing.
func (d directory) about(file history.File, err error) error {
	if err == nil {
		return nil
	}
	p := *problem.From(err)
	p.Class, p.Object = problem.ClassInvalid, d.path(file.Name)+p.Object
	return &p
}

func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
