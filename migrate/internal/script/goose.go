package script

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"slices"
	"sort"
	"strings"
	"testing/fstest"

	"github.com/pressly/goose/v3"

	"github.com/slipway-k8s/slipway/internal/lazy"
	"github.com/slipway-k8s/slipway/internal/problem"
)

// gooseQueries returns what goose would send for the up part of a file, and whether it begins a transaction.
func gooseQueries(text string, dialect Dialect) (queries []Query, inTransaction bool, err error) {
	// goose refuses whatever follows the last semicolon, even a comment. One more makes that a query.
	const closer = "\n;"
	// goose would drop a CR that is left, which is in a literal. No text has a NUL.
	texts, inTransaction, err := runGoose(strings.ReplaceAll(text, "\r\n", "\x00\n") + closer)
	if err != nil {
		return nil, false, gooseProblem(err, text)
	}
	for i := range texts {
		texts[i] = strings.ReplaceAll(texts[i], "\x00", "\r")
	}
	last := len(texts) - 1
	if last < 0 || !strings.HasSuffix("\n"+texts[last], closer) {
		return locate(texts, text), inTransaction, nil // goose saw a down marker in an unusual spelling
	}
	texts[last] = strings.TrimSpace(strings.TrimSuffix(texts[last], ";"))
	if texts[last] == "" {
		texts = texts[:last]
	}
	queries = locate(texts, text)
	if len(texts) > last {
		if line, open := unfinished(queries[last], dialect); open {
			return nil, false, invalidAt(line, "a statement does not end with a semicolon").Fix("end it with one, at the end of a line")
		}
	}
	return queries, inTransaction, nil
}

// unfinished reports whether a query's last statement lacks its semicolon, and where that one starts.
func unfinished(q Query, dialect Dialect) (line int, open bool) {
	for _, g := range []Dialect{MySQL, Postgres} {
		if dialect != "" && dialect != g {
			continue
		}
		statements, _ := outline(q.Text, grammars[g])
		if len(statements) == 0 {
			return 0, false
		}
		last := statements[len(statements)-1]
		if slices.Contains(tokens(q.Text[last.end:], grammars[g]), ";") {
			return 0, false
		}
		line = (&lineCounter{Query: q}).lineOf(last.start)
	}
	return line, true
}

// runGoose reaches goose's parser, which is internal to it, by having goose
// apply a file to a driver that only takes notes.
func runGoose(text string) (queries []string, inTransaction bool, err error) {
	notes := &recorder{}
	db := sql.OpenDB(notes)
	defer db.Close()
	provider, err := goose.NewProvider(goose.DialectPostgres, db, fstest.MapFS{"1_file.sql": {Data: []byte(text)}},
		goose.WithDisableVersioning(true), goose.WithDisableGlobalRegistry(true))
	if err == nil {
		_, err = provider.Up(context.Background())
	}
	return notes.queries, notes.began, err
}

// locate finds the line that each query starts on, which goose does not tell.
func locate(texts []string, source string) []Query {
	queries := make([]Query, len(texts))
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
		queries[i] = Query{Text: text, Line: line + strings.Count(source[:at], "\n")}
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

var statementBegin = lazy.MustCompile(`(?im)^--.*\+goose\s*StatementBegin`)

// gooseProblem words goose's errors anew, because they name no line and quote SQL, which may hold a password.
// goose has no error values for these, so TestGooseErrors pins each text.
func gooseProblem(err error, text string) *problem.Problem {
	message := err.Error()
	has := func(text string) bool { return strings.Contains(message, text) }
	if blocks := statementBegin.FindAllStringIndex(text, -1); has("missing '-- +goose StatementEnd'") && len(blocks) > 0 {
		return invalidAt(lineAt(text, blocks[len(blocks)-1][0]), "this block is missing '-- +goose StatementEnd'").Fix("add that line after the statement")
	}
	line := failingLine(text)
	switch {
	case has("variable substitution failed: "):
		_, detail, _ := strings.Cut(message, "variable substitution failed: ")
		detail, _, _ = strings.Cut(detail, ":\n")
		return invalidAt(line, "%w: %s", ErrUnsetVariable, detail).Fix("set it in the Job's environment")
	case has("unexpected state"), has("must start with"):
		return invalidAt(line, "does not start with a -- +goose Up line").Fix("add it above the first statement")
	case has("token too long"):
		return invalidAt(line, "has a line over goose's limit of 4 MiB").Fix("break the line")
	case has("missing semicolon?"):
		return invalidAt(line, "the statement before this line does not end with a semicolon").Fix("end it with one, at the end of a line")
	}
	_, message, _ = strings.Cut(message, "1_file.sql: ")
	message, _, _ = strings.Cut(message, ", see https://")
	message, _, _ = strings.Cut(message, "; stateMachine")
	message, _, _ = strings.Cut(message, ", stateMachine")
	return invalidAt(line, "goose cannot parse it: %s", message).Fix("check its -- +goose lines")
}

// failingLine finds the line that goose stops at: the first that, with those before it, fails as the whole text does.
func failingLine(text string) int {
	failure := func(text string) string {
		if _, _, err := runGoose(text + "\n;"); err != nil {
			return err.Error()
		}
		return ""
	}
	var ends []int
	end, want := 0, failure(text)
	for line := range strings.Lines(text) {
		end += len(line)
		ends = append(ends, end)
	}
	return 1 + sort.Search(len(ends)-1, func(i int) bool { return failure(text[:ends[i]]) == want })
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
