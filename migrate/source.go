package migrate

import (
	"cmp"
	"errors"
	"io/fs"
	"slices"
	"time"

	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/migrate/internal/history"
	"github.com/slipway-k8s/slipway/migrate/internal/script"
)

// ErrNeedsOneByOne is the fault of a golang-migrate file that can run only if the URL has x-multi-statement.
var ErrNeedsOneByOne = script.ErrNeedsOneByOne

// Options say how a directory of migrations is read and applied.
type Options struct {
	// Format is "goose", "golang-migrate", "dbmate" or "plain". If empty, one of the first three is detected.
	Format string
	// Table is the history table, as name or schema.name. If empty, it is the tool's own.
	Table string
	// AllowOutOfOrder applies a file that is older than the newest applied one. With golang-migrate it needs checksums.
	AllowOutOfOrder bool
	// LockTimeout is how long a statement may queue for a table lock before it steps aside. If zero, two seconds.
	LockTimeout time.Duration
	// Baseline is for a database that has tables and no history. The files up to this version are recorded
	// as applied without being run, and 0 runs them all. If it is nil, such a database is refused.
	Baseline *int64
	// NoChecksums keeps no row for each applied file, so an edit to one goes unnoticed. The plain format ignores it.
	NoChecksums bool
}

// Source is a directory of migrations. It never changes, so calls may share it.
type Source struct {
	directory
	options Options
	format  history.Format
	files   []history.File // by version
}

// Open lists a directory, works out its format and checks the files' names.
func Open(dir string, options Options) (*Source, error) {
	return open(directory{fsys: osDirectory(dir), dir: dir}, options)
}

// OpenFS is Open for the top directory of a file system, such as an embed.FS. For another directory, use [fs.Sub].
func OpenFS(fsys fs.FS, options Options) (*Source, error) {
	return open(directory{fsys: fsys}, options)
}

func open(d directory, options Options) (*Source, error) {
	entries, err := d.list(".")
	if err != nil {
		return nil, err
	}
	s := &Source{directory: d, options: options}
	numbered, others := make([]history.File, 0, len(entries)), []entry{}
	for _, e := range entries {
		if file := history.ParseName(e.name); file.Kind > history.Misnamed {
			numbered = append(numbered, file)
		} else {
			others = append(others, e)
		}
	}
	slices.SortFunc(numbered, func(a, b history.File) int {
		return cmp.Or(cmp.Compare(a.Version, b.Version), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
	})
	if s.format, err = s.detect(entries, numbered); err != nil {
		return nil, err
	}
	if options.LockTimeout <= 0 {
		s.options.LockTimeout = 2 * time.Second
	}
	if options.Baseline != nil {
		if s.options.Baseline = new(*options.Baseline); *options.Baseline < 0 {
			return nil, problem.Invalid(s.name(), "the baseline is %d", *options.Baseline).Fix("give the version of a file, or 0")
		}
	}
	s.options.NoChecksums = options.NoChecksums && s.format.Name() != script.Plain
	if err = s.keep(numbered); len(s.files) == 0 {
		return nil, cmp.Or(err, s.noFiles())
	}
	return s, errors.Join(err, s.checkOthers(others))
}

func (s *Source) noFiles() error {
	return problem.Invalid(s.name(), "holds no migrations").
		Fix("files are named like 1_users.sql, or for golang-migrate like 1_users.up.sql; those in folders do not run")
}

// Newest returns the highest version in the directory.
func (s *Source) Newest() int64 { return s.files[len(s.files)-1].Version }

func (s *Source) find(version int64) (history.File, bool) {
	at, found := slices.BinarySearchFunc(s.files, version, func(file history.File, version int64) int {
		return cmp.Compare(file.Version, version)
	})
	if !found {
		return history.File{}, false
	}
	return s.files[at], true
}

// FinishFiles reads every file, and names those whose up part has the line -- slipway:finish.
func (s *Source) FinishFiles() (names []string, err error) {
	for _, file := range s.files {
		text, err := s.read(file)
		if err != nil {
			return nil, err
		}
		if script.ReadDirectives(s.format.Name(), text).Finish {
			names = append(names, file.Name)
		}
	}
	return names, nil
}

// Check parses every file without a database, and finds what the engine ("postgres" or "mysql")
// could never run. If the engine is empty, it finds what neither could.
func (s *Source) Check(engine string, report Reporter) error {
	report = orSilent(report)
	s.warn(report)
	if _, err := s.checkSize(s.files); err != nil {
		return err
	}
	check := func(file history.File, dialect script.Dialect) error {
		_, _, err := s.parse(file, script.Syntax{Format: s.format.Name(), Dialect: dialect}, report)
		if errors.Is(err, script.ErrUnsetVariable) {
			return nil // the variables that a file asks for exist in the Job, not where it is checked
		}
		return err
	}
	var errs []error
	for _, file := range s.files {
		err := check(file, cmp.Or(script.Dialect(engine), script.Postgres))
		if err != nil && (engine != "" || check(file, script.MySQL) != nil) {
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

func (s *Source) warn(report Reporter) {
	if s.options.AllowOutOfOrder && s.format.NewestOnly() && s.options.NoChecksums {
		report.Warn(s.name(), "allowOutOfOrder does nothing here: golang-migrate's history cannot show that a file is missing", "set sql.checksums: true")
	}
	if s.format.Name() == script.Dbmate && !slices.IsSortedFunc(s.files, func(a, b history.File) int { return cmp.Compare(a.Name, b.Name) }) {
		report.Warn(s.name(), "the files run in the order of their numbers, but dbmate itself sorts their names as text", "give new files numbers of one length")
	}
}

// parse reads a file, and returns its script and its checksum.
func (s *Source) parse(file history.File, syntax script.Syntax, report Reporter) (*script.Script, string, error) {
	text, err := s.read(file)
	if err != nil || !file.HasSQL() {
		return script.Empty(file.Name), script.Checksum(text, syntax), err
	}
	report.Hide(script.SubstitutedValues(text)...)
	parsed, err := script.Parse(file.Name, text, syntax)
	if err == nil && parsed.Squashed && file != s.files[0] {
		err = problem.Invalid("", "has -- slipway:squashed, but is not the first file").Fix("remove the files that it stands for")
	}
	return parsed, script.Checksum(text, syntax), s.about(file, err)
}
