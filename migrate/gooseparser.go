package migrate

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"os"
	"strings"
	"testing/fstest"

	"github.com/pressly/goose/v3"

	"github.com/slipway-k8s/slipway/internal/problem"
)

// gooseParser reaches goose's parser, which is internal to it, by having goose
// apply a file to a driver that only takes notes.
type gooseParser struct {
	notes *recorder
	db    *sql.DB
}

func newGooseParser() *gooseParser {
	notes := &recorder{}
	return &gooseParser{notes: notes, db: sql.OpenDB(notes)}
}

func (p *gooseParser) close() { _ = p.db.Close() }

func (p *gooseParser) parse(text string) (queries []query, inTransaction bool, err error) {
	*p.notes = recorder{}
	provider, err := goose.NewProvider(goose.DialectPostgres, p.db, fstest.MapFS{"1_file.sql": {Data: []byte(text)}},
		goose.WithDisableVersioning(true), goose.WithDisableGlobalRegistry(true))
	if err == nil {
		_, err = provider.Up(context.Background())
	}
	if err != nil {
		return nil, false, parseProblem(err)
	}
	return locate(p.notes.queries, text), p.notes.began, nil
}

// locate finds the line that each query starts on, which goose does not tell.
func locate(texts []string, source string) []query {
	queries := make([]query, len(texts))
	line := 1
	for i, text := range texts {
		// A query with substituted variables is looked for by its first word.
		length := len(text)
		at := indexOutsideComments(source, text)
		if at < 0 {
			word, _, _ := strings.Cut(text, " ")
			at, length = indexOutsideComments(source, word), len(word)
		}
		if at < 0 {
			at, length = 0, 0
		}
		queries[i] = query{text: text, line: line + strings.Count(source[:at], "\n")}
		line += strings.Count(source[:at+length], "\n")
		source = source[at+length:]
	}
	return queries
}

// indexOutsideComments finds the first line that starts with text.
func indexOutsideComments(source, text string) int {
	at := 0
	for line := range strings.Lines(source) {
		start := at + len(line) - len(strings.TrimLeft(line, " \t"))
		if strings.HasPrefix(source[start:], text) {
			return start
		}
		at += len(line)
	}
	return -1
}

var errUnsetVariable = errors.New("a variable under ENVSUB ON is unset or malformed")

// parseProblem words goose's errors anew, because they quote SQL, which may hold a password.
func parseProblem(err error) error {
	message := err.Error()
	has := func(text string) bool { return strings.Contains(message, text) }
	switch {
	case strings.HasSuffix(message, "missing semicolon?"):
		return problem.Invalid("", "a statement does not end with a semicolon").Fix("end the last statement of each section with one, at the end of a line")
	case has("variable substitution failed"):
		_, detail, _ := strings.Cut(message, "variable substitution failed: ")
		detail, _, _ = strings.Cut(detail, ":\n")
		return problem.Invalid("", "%w: %s", errUnsetVariable, detail).Fix("set it in the Job's environment")
	case has("unexpected state"), has("must start with"):
		return problem.Invalid("", "does not start with a -- +goose Up line").Fix("add it above the first statement")
	case has("token too long"):
		return problem.Invalid("", "has a line over goose's limit of 4 MiB").Fix("break the line")
	}
	_, message, _ = strings.Cut(message, "1_file.sql: ")
	message, _, _ = strings.Cut(message, ", see https://")
	message, _, _ = strings.Cut(message, "; stateMachine")
	return problem.Invalid("", "goose cannot parse it: %s", message).Fix("check its -- +goose lines")
}

var variable = pattern(`\$\{?(\w+)`)

// substitutedValues returns what ENVSUB may put into a file, and so into a server's messages.
func substitutedValues(text string) []string {
	if !strings.Contains(text, "$") || !strings.Contains(strings.ToUpper(text), "ENVSUB ON") {
		return nil
	}
	var values []string
	for _, match := range variable().FindAllStringSubmatch(text, -1) {
		values = append(values, os.Getenv(match[1]))
	}
	return values
}

// recorder is a database/sql connector, connection and transaction in one.
type recorder struct {
	queries []string
	began   bool
}

func (r *recorder) Connect(context.Context) (driver.Conn, error) { return r, nil }
func (r *recorder) Open(string) (driver.Conn, error)             { return r, nil }
func (r *recorder) Driver() driver.Driver                        { return r }
func (r *recorder) Prepare(string) (driver.Stmt, error)          { return nil, errors.ErrUnsupported }
func (r *recorder) Close() error                                 { return nil }
func (r *recorder) Commit() error                                { return nil }
func (r *recorder) Rollback() error                              { return nil }

func (r *recorder) Begin() (driver.Tx, error) {
	r.began = true
	return r, nil
}

func (r *recorder) ExecContext(_ context.Context, text string, _ []driver.NamedValue) (driver.Result, error) {
	r.queries = append(r.queries, text)
	return driver.ResultNoRows, nil
}
