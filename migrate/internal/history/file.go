package history

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway-k8s/slipway/internal/lazy"
	"github.com/slipway-k8s/slipway/migrate/internal/script"
)

// File is a file of a directory of migrations.
type File struct {
	Version int64
	Name    string
	Kind    Kind
}

// Kind is what a file's name says that it is.
type Kind int

// The kinds.
const (
	Unrelated  Kind = iota
	Unnumbered      // users.sql: only its text can make it a migration
	Misnamed        // V3__users.sql, 3_users.sql.txt, users.up.sql
	Numbered        // 3_users.sql
	Go              // 3_users.go
	Up              // 3_users.up.sql
	Loose           // 3-users.sql or 3.sql: a number, and then anything
	Down            // 3_users.down.sql
)

var (
	// nearlyNumbered matches how Flyway, and people, start the name of a migration without a digit.
	nearlyNumbered = lazy.MustCompile(`^[\W_]*(\d|(v|m|migration)[_-]?\d|r__|[a-z]\d+__)`)
	sqlExtensions  = []string{"sql", "pgsql", "psql", "mysql"}
	// otherCode are the extensions of programs, and slips for sql.
	otherCode = []string{"py", "js", "ts", "rb", "sh", "php", "java", "ddl", "sq", "slq", "up"}
	// setAside are the last extensions with which people and editors take a file out of use.
	setAside = []string{"bak", "backup", "orig", "rej", "old", "swp", "disabled", "skip", "ignore", "example", "sample", "md"}
)

// ParseName tells what a file is from its name.
func ParseName(name string) File {
	file, lower := File{Name: name}, strings.ToLower(name)
	parts := strings.Split(strings.TrimSpace(lower), ".")
	extensions, last, number := parts[1:], parts[len(parts)-1], file.number()
	isSQL := slices.ContainsFunc(extensions, func(extension string) bool { return slices.Contains(sqlExtensions, extension) })
	isGo := last == "go" && !strings.HasSuffix(lower, "_test.go")
	isUp := slices.Contains(extensions, "up")
	version, err := strconv.ParseInt(number, 10, 64)
	usual := err == nil && strings.HasPrefix(name[len(number):], "_")
	if err == nil {
		file.Version = version
	}
	switch {
	case parts[0] == "", slices.Contains(setAside, last), strings.HasSuffix(last, "~"), strings.HasSuffix(last, "#"):
	case usual && isGo:
		file.Kind = Go
	case !isSQL:
		if usual && (len(extensions) == 0 || slices.Contains(otherCode, last)) {
			file.Kind = Misnamed
		}
	case usual && slices.Contains(sqlExtensions, path.Ext(lower)[1:]) && parts[len(parts)-2] == "up":
		file.Kind = Up
	case slices.ContainsFunc(extensions, startsWithUndoWord):
		if err == nil {
			file.Kind = Down
		}
	case number == "" && !isUp && !nearlyNumbered.MatchString(lower):
		file.Kind = Unnumbered
	case err != nil || !strings.HasSuffix(lower, ".sql"):
		file.Kind = Misnamed
	case usual && version > 0:
		file.Kind = Numbered
	default:
		file.Kind = Loose
	}
	return file
}

// endsWord is for text in lower case.
func endsWord(r rune) bool { return r < 0x80 && (r < 'a' || r > 'z') }

func startsWithUndoWord(lower string) bool {
	if end := strings.IndexFunc(lower, endsWord); end >= 0 {
		lower = lower[:end]
	}
	return script.IsUndoWord(lower)
}

// Subject returns the words of a name, without any last one that gives a direction, and whether that is the way back.
func (f File) Subject() (subject []string, endsInUndo bool) {
	subject = strings.FieldsFunc(strings.ToLower(strings.TrimSuffix(f.Name, path.Ext(f.Name))), endsWord)
	for len(subject) > 0 && slices.Contains([]string{"copy", "v", "old", "new"}, subject[len(subject)-1]) {
		subject = subject[:len(subject)-1]
	}
	last := len(subject) - 1
	if last < 0 || !script.IsUndoWord(subject[last]) && subject[last] != "up" {
		return subject, false
	}
	return subject[:last], subject[last] != "up"
}

// number is the version as the name spells it, with any padding.
func (f File) number() string {
	return f.Name[:len(f.Name)-len(strings.TrimLeft(f.Name, "0123456789"))]
}

// HasSQL reports whether there is anything to read: a Go file is only a version.
func (f File) HasSQL() bool { return f.Kind != Go }
