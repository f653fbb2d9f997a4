package migrate

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/slipway-k8s/slipway/internal/problem"
)

const (
	maxEntries  = 100_000
	maxFileSize = 32 << 20
	maxSetSize  = 256 << 20
)

// Options say how a directory of migrations is read and applied.
type Options struct {
	// Format is "goose" or "golang-migrate". If empty, it is detected.
	Format string
	// Table is the history table, as name or schema.name. If empty, it is the tool's own.
	Table string
	// AllowOutOfOrder applies a goose file that is older than the newest applied one.
	AllowOutOfOrder bool
	// LockTimeout is how long a statement may queue for a table lock before it steps aside. If zero, two seconds.
	LockTimeout time.Duration
}

// Source is a directory of migrations. Files are read only once they are needed,
// so a run with nothing to do costs the same however long the history is.
type Source struct {
	dir      string
	options  Options
	format   format
	files    []migration // by version
	misnamed []string    // look like migrations, but the tool would pass over them
}

// migration is one version in a directory.
type migration struct {
	version int64
	name    string
	kind    fileKind
}

// Open lists a directory, works out its format and checks the files' names.
func Open(dir string, options Options) (*Source, error) {
	names, err := listFiles(dir)
	if err != nil {
		return nil, err
	}
	s := &Source{dir: dir, options: options}
	numbered := make([]migration, 0, len(names))
	for _, name := range names {
		switch file := parseName(name); file.kind {
		case unrelatedFile:
		case misnamedFile:
			s.misnamed = append(s.misnamed, name)
		default:
			numbered = append(numbered, file)
		}
	}
	if s.options.LockTimeout <= 0 {
		s.options.LockTimeout = 2 * time.Second
	}
	if s.format, err = s.detect(names, numbered); err != nil {
		return nil, err
	}
	slices.SortFunc(numbered, func(a, b migration) int {
		if a.version != b.version {
			return cmp.Compare(a.version, b.version)
		}
		return cmp.Or(cmp.Compare(a.kind, b.kind), cmp.Compare(a.name, b.name))
	})
	return s, s.choose(numbered)
}

// choose keeps the files that belong to the format, one for each version.
func (s *Source) choose(numbered []migration) error {
	var errs []error
	s.files = make([]migration, 0, len(numbered))
	for _, file := range numbered {
		repeated := len(s.files) > 0 && s.files[len(s.files)-1].version == file.version
		switch {
		case file.kind == downFile && (repeated || !s.format.owns(file)):
		case !s.format.owns(file):
			s.misnamed = append(s.misnamed, file.name)
		case repeated:
			errs = append(errs, problem.Invalid(s.path(file.name), "version %d is also that of %s", file.version, s.files[len(s.files)-1].name).
				Fix("give the file that no database has applied yet a new number"))
		default:
			s.files = append(s.files, file)
		}
	}
	if len(s.files) == 0 {
		return s.noFiles()
	}
	return errors.Join(errs...)
}

func (s *Source) noFiles() error {
	return problem.Invalid(s.dir, "holds no migrations").
		Fix("goose files are named like 1_users.sql and golang-migrate files like 1_users.up.sql; folders inside are not searched")
}

func (s *Source) path(name string) string { return filepath.Join(s.dir, name) }

// Check parses every file without a database. If the engine is known
// ("postgres" or "mysql"), it also finds what that engine could never run.
func (s *Source) Check(engine string, report Reporter) error {
	s.warn(report)
	_, err := s.load(s.files, dialects[engine], report)
	// The variables that a file asks for exist in the Job, not where it is checked.
	var errs []error
	for _, p := range problem.All(err) {
		if !errors.Is(p, errUnsetVariable) {
			errs = append(errs, p)
		}
	}
	return errors.Join(errs...)
}

func (s *Source) warn(report Reporter) {
	for _, name := range s.misnamed {
		report.Warn(s.path(name), fmt.Sprintf("is not named like a %s migration, so it is not applied", s.format.name()),
			"if it is one, name it like "+s.files[len(s.files)-1].name)
	}
}

// load reads and parses files, and reports every one that is wrong. With no dialect it makes no steps.
func (s *Source) load(files []migration, d dialect, report Reporter) (map[int64]*script, error) {
	parser := newGooseParser()
	defer parser.close()
	scripts := make(map[int64]*script, len(files))
	var errs []error
	size := 0
	for _, file := range files {
		text, err := s.read(file)
		if size += len(text); size > maxSetSize {
			return nil, problem.Invalid(s.dir, "the migrations to read are over the limit of %d MiB", maxSetSize>>20).
				Fix("load bulk data with a task")
		}
		if err == nil {
			report.Hide(substitutedValues(text)...)
			scripts[file.version], err = compile(file, text, s.format, d, parser)
		}
		if err != nil {
			errs = append(errs, s.about(file, err))
		}
	}
	return scripts, errors.Join(errs...)
}

// about puts the file's path on a problem whose object is a line number or nothing.
func (s *Source) about(file migration, err error) error {
	p := *problem.From(err)
	p.Class, p.Object = problem.ClassInvalid, s.path(file.name)+p.Object
	return &p
}

func (s *Source) read(file migration) (string, error) {
	if file.kind == goFile || file.kind == downFile {
		return "", nil
	}
	return readText(s.path(file.name))
}

func listFiles(dir string) ([]string, error) {
	unreadable := func(err error) error {
		return problem.Invalid(dir, "cannot be read: %w", withoutPath(err)).
			Fix("set sql.path to the directory of migrations, and mount it with the chart's migrations values")
	}
	f, err := os.Open(dir)
	if err != nil {
		return nil, unreadable(err)
	}
	defer f.Close()
	// Names alone: a ConfigMap mounts its files as symbolic links.
	names, err := f.Readdirnames(maxEntries + 1)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, unreadable(err)
	}
	if len(names) > maxEntries {
		return nil, problem.Invalid(dir, "holds more than the limit of %d files", maxEntries).Fix("check sql.path")
	}
	return names, nil
}

func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
