package script

import (
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/lazy"
)

// Format is the tool that a file is written for.
type Format string

// The formats.
const (
	Goose         Format = "goose"
	GolangMigrate Format = "golang-migrate"
	Dbmate        Format = "dbmate"
	Plain         Format = "plain"
)

// section is a part of a file that migrates up.
type section struct {
	// header is the lines before it, up to its marker. They hold no statement.
	header        string
	text          string
	line          int
	inTransaction bool
}

// marker matches one line.
func marker(expression string) lazy.Regexp {
	return lazy.MustCompile(`(?im)\A[ \t]*` + expression)
}

var (
	gooseUp            = marker(`--+[ \t]*\+goose[ \t]*up\b`)
	gooseDown          = marker(`--+[ \t]*\+goose[ \t]*down\b`)
	gooseNoTransaction = lazy.MustCompile(`(?im)\A--+[ \t]*\+goose[ \t]*NO TRANSACTION[ \t]*$`)
	dbmateUp           = marker(`--[ \t]*migrate:up\b.*`)
	dbmateDown         = marker(`--[ \t]*migrate:down\b`)
	liquibaseHeader    = marker(`--[ \t]*liquibase[ \t]+formatted[ \t]+sql`)
	ternDown           = marker(`-+ create above / drop below -+`)
)

// tools are those that keep both directions in one file.
var tools = []struct {
	name     string
	up, down lazy.Regexp
}{
	{string(Goose), gooseUp, gooseDown},
	{string(Dbmate), dbmateUp, dbmateDown},
	{"sql-migrate", marker(`--[ \t]*\+migrate[ \t]+up\b`), marker(`--[ \t]*\+migrate[ \t]+down\b`)},
	{"tern", ternDown, ternDown},
	{"MyBatis", marker(`--[ \t]*//[ \t]*@UNDO\b`), marker(`--[ \t]*//[ \t]*@UNDO\b`)},
	{"Play", marker(`(#|--)[ \t-]*!Ups\b`), marker(`(#|--)[ \t-]*!Downs\b`)},
	{"node-pg-migrate", nil, marker(`--[ \t-]*down[ \t]+migration[ \t-]*$`)},
	{"Liquibase", liquibaseHeader, nil},
}

// WrittenFor names the tool whose markers a file has, if any.
func WrittenFor(text string) string {
	comments := commentLines(tidy(text))
	for _, tool := range tools {
		if has(tool.up, comments) {
			return tool.name
		}
	}
	return ""
}

// find is FindStringIndex for a marker. It looks only at comment lines, since the rest may be megabytes of data.
func find(marker lazy.Regexp, text string) (start, end int, found bool) {
	for line := range strings.Lines(text) {
		if isComment(line) && marker.MatchString(line) {
			return start, start + len(line), true
		}
		start += len(line)
	}
	return len(text), len(text), false
}

// has is false for a nil marker.
func has(marker lazy.Regexp, text string) bool {
	if marker == nil {
		return false
	}
	_, _, found := find(marker, text)
	return found
}

func isComment(line string) bool {
	line = strings.TrimLeft(line, " \t")
	return strings.HasPrefix(line, "--") || strings.HasPrefix(line, "#")
}

func commentLines(text string) string {
	var comments strings.Builder
	for line := range strings.Lines(text) {
		if isComment(line) {
			comments.WriteString(line)
		}
	}
	return comments.String()
}

// firstStatement returns the offset of the first line that is neither blank nor a comment.
func firstStatement(text string) (at int, found bool) {
	for line := range strings.Lines(text) {
		if !isComment(line) && strings.TrimSpace(line) != "" {
			return at, true
		}
		at += len(line)
	}
	return at, false
}

// upSections returns what is to run of a file.
func upSections(format Format, text string) ([]section, error) {
	switch format {
	case Goose:
		return gooseSections(text)
	case Dbmate:
		return dbmateSections(text)
	}
	if at, _, found := find(liquibaseHeader, text); found {
		return nil, invalidAt(lineAt(text, at), "is written for Liquibase, which decides for each changeset whether it runs").
			Fix("run Liquibase itself, with commands in place of sql; to leave it for good, remove this line, and each changeset that must not run")
	}
	return []section{{text: text, line: 1}}, nil
}

func orElse(tool string) string {
	if tool == string(Goose) || tool == string(Dbmate) {
		return "or, if all the files are " + tool + "'s, set sql.format: " + tool
	}
	return "or run " + tool + " itself, with commands in place of sql"
}

// otherTool refuses a file that has another tool's markers in place of the format's own.
func otherTool(format Format, text string) error {
	tool := WrittenFor(text)
	if tool == "" || tool == string(format) {
		return nil
	}
	return invalidAt(1, "is written for %s, not for %s", tool, format).Fix("rewrite it for %s, without its down section; %s", format, orElse(tool))
}

// gooseSections cuts the down section off, as goose's command does not mind what is in it.
func gooseSections(text string) ([]section, error) {
	down, _, _ := find(gooseDown, text)
	if again, _, found := find(gooseUp, text[down:]); found {
		return nil, invalidAt(lineAt(text, down+again), "-- +goose Up comes after -- +goose Down").Fix("give the file one up section, and put it first")
	}
	up := text[:down]
	if has(gooseNoTransaction, text[down:]) {
		up += "-- +goose NO TRANSACTION\n" // it counts wherever it stands
	}
	return []section{{text: up, line: 1}}, nil
}

func dbmateSections(text string) ([]section, error) {
	start, end, found := find(dbmateUp, text)
	if at, _, early := find(dbmateDown, text[:start]); early {
		return nil, invalidAt(lineAt(text, at), "-- migrate:down comes before -- migrate:up").Fix("put the up block first")
	}
	if at, runs := firstStatement(text[:start]); runs || !found {
		if err := otherTool(Dbmate, text); err != nil {
			return nil, err
		}
		return nil, invalidAt(lineAt(text, min(at, start)), "does not start with a -- migrate:up line").Fix("add it above the first statement")
	}
	var sections []section
	for from := 0; found; from = start {
		next, nextEnd, more := find(dbmateUp, text[end:])
		down, _, ends := find(dbmateDown, text[end:end+next])
		if !ends {
			// dbmate refuses this too. With a mistyped marker, the down block would run.
			return nil, invalidAt(lineAt(text, start), "this up block has no -- migrate:down line").
				Fix("put that on a line of its own above the statements that undo it, or last if there are none")
		}
		sections = append(sections, section{
			header: text[from:end], text: text[end : end+down], line: lineAt(text, end),
			inTransaction: !slices.Contains(strings.Fields(text[start:end]), "transaction:false"),
		})
		start, end, found = end+next, end+nextEnd, more
	}
	return sections, nil
}
