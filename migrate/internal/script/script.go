// Package script turns the text of a migration file into steps. It talks to no
// database, and reads nothing but the variables that a goose file asks for.
package script

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"strings"

	"github.com/slipway-k8s/slipway/internal/problem"
)

// Dialect is an engine's SQL.
type Dialect string

// The dialects.
const (
	Postgres Dialect = "postgres"
	MySQL    Dialect = "mysql"
)

// grammar is how a dialect writes comments, strings and names, and which of its statements a transaction can hold.
type grammar interface {
	// token returns the kind and length of the token that text starts with. The length is -1 if it never ends.
	token(text string) (tokenKind, int)
	// opensBody reports whether, in a routine, the word opens a block that END closes.
	opensBody(previous, word string) bool
	// pieces is given a query with its outline.
	pieces(q Query, statements []statement, closed bool, syntax Syntax) ([]piece, error)
	// join sees to what ties a section's pieces to each other.
	join(pieces []piece) []piece
}

var grammars = map[Dialect]grammar{Postgres: postgres{}, MySQL: mysql{}}

// Syntax is how a file is to be read.
type Syntax struct {
	Format Format
	// Dialect may be empty. Then only what the format asks of a file is checked, and its one step is empty.
	Dialect Dialect
	// OneByOne runs each statement by itself, as golang-migrate's x-multi-statement does.
	OneByOne bool
	// Stored, if it is 1 or 2, reads a file as the journal of that format did, so that a file left part-way then can go on.
	Stored int
	// Masked puts a mask in the place of each substituted value. The script is then only to be shown.
	Masked bool
}

// grammar is PostgreSQL's if the dialect is not known.
func (s Syntax) grammar() grammar { return cmp.Or(grammars[s.Dialect], grammars[Postgres]) }

// Script is a parsed file. It has at least one step.
type Script struct {
	Name string
	// Size is that of the text, in bytes.
	Size  int
	Steps []Step
	// Sums[i] stands for the first i steps. The journal stores them.
	Sums []string
	// Active means that some step is.
	Active  bool
	Effects []Effect
	Directives
}

// Query is text that goes to the server in one message.
type Query struct {
	Text string
	Line int
	// Head is the start of its first statement, without strings.
	Head string
	// Several means that it holds more than one statement.
	Several bool
	// ReadOnly means that the file has made its transaction so.
	ReadOnly bool
	// IsCounted means that the next query asks how many rows it had, so nothing may be sent between them.
	IsCounted bool
	// needsNoTransaction is its first statement that the server is sure to refuse in one, if any.
	needsNoTransaction *Query
	// renews names what it defines, if it is one statement.
	renews []string
}

// Parse reads a file's decoded text. A problem's object is a colon and a line number, or nothing.
func Parse(name, text string, syntax Syntax) (*Script, error) {
	if syntax.Stored == 0 {
		text = tidyAroundLiterals(text, syntax.grammar())
	} else {
		text = tidy(text)
	}
	if syntax.Format == Goose {
		if err := otherTool(Goose, text); err != nil {
			return nil, err
		}
	}
	sections, err := upSections(syntax.Format, text)
	if err != nil {
		return nil, err
	}
	s := &Script{Name: name, Size: len(text)}
	if s.Directives, err = checkedDirectives(text, sections, syntax.grammar()); err != nil {
		return nil, err
	}
	var found effects
	for _, section := range sections {
		if err := section.checkOnlyUp(syntax); err != nil {
			return nil, err
		}
		steps, err := section.steps(syntax, &found)
		if err != nil {
			return nil, err
		}
		s.Steps = append(s.Steps, steps...)
	}
	if s.Effects = found.list; len(s.Steps) == 0 {
		s.Steps = []Step{{}}
	}
	s.Sums = []string{ShortHash("")}
	for i, st := range s.Steps {
		parts := []string{s.Sums[i]}
		for _, q := range st.Queries {
			parts = append(parts, "\x00", q.Text)
		}
		s.Sums, s.Active = append(s.Sums, ShortHash(parts...)), s.Active || st.Active
	}
	return s, nil
}

// Empty returns the script of a version that has no SQL.
func Empty(name string) *Script {
	nothing := ShortHash("")
	return &Script{Name: name, Steps: []Step{{}}, Sums: []string{nothing, ShortHash(nothing)}}
}

func (s section) steps(syntax Syntax, found *effects) ([]Step, error) {
	queries, inTransaction, err := s.queries(syntax)
	g := grammars[syntax.Dialect]
	if err != nil || g == nil {
		return nil, err
	}
	before := *found
	pieces := make([]piece, 0, len(queries))
	for _, q := range queries {
		statements, closed := outline(q.Text, g)
		more, err := g.pieces(q, statements, closed, syntax)
		if err != nil {
			return nil, err
		}
		found.scan(q, statements, g)
		pieces = append(pieces, more...)
	}
	// The server makes one transaction of a query, so what precedes a BEGIN or COMMIT there belongs to it.
	isOneQuery := len(queries) == 1 && len(pieces) > 1 && !syntax.OneByOne
	steps := group(g.join(pieces), inTransaction || isOneQuery)
	refused := refusedInTransaction(steps)
	switch {
	case refused == nil:
		return steps, nil
	case syntax.Format == Dbmate && !inTransaction && !syntax.OneByOne:
		// dbmate would send the block as one query, and fail.
		*found, syntax.OneByOne = before, true
		return s.steps(syntax, found)
	case syntax.Format == GolangMigrate && !syntax.OneByOne:
		return nil, invalidAt(refused.Line, "%s %w", refused.Summary(), ErrNeedsOneByOne).
			Fix("give the statement a file of its own, or add x-multi-statement=true to the URL")
	}
	return nil, invalidAt(refused.Line, "%s cannot run in a transaction", refused.Summary()).Fix("%s", OutsideTransactionHint)
}

// OutsideTransactionHint says how to take a statement out of its transaction.
const OutsideTransactionHint = "in a goose file, add -- +goose NO TRANSACTION and send the statement by itself; " +
	"for dbmate, add transaction:false; otherwise give it a file of its own. Keep it out of BEGIN and COMMIT"

// queries returns what the section's tool would send, and whether it would begin a transaction.
func (s section) queries(syntax Syntax) ([]Query, bool, error) {
	switch {
	case syntax.Format != Goose:
		return []Query{{Text: s.text, Line: s.line}}, s.inTransaction, nil
	case syntax.Masked:
		return gooseQueries(withValuesMasked(s.text), syntax.Dialect)
	}
	if err := checkValues(s.text, syntax.grammar()); err != nil {
		return nil, false, err
	}
	return gooseQueries(s.text, syntax.Dialect)
}

// ShortHash is the first 16 bytes of the SHA-256 of the parts, in hex.
func ShortHash(parts ...string) string {
	hash := sha256.New()
	for _, part := range parts {
		_, _ = io.WriteString(hash, part)
	}
	return hex.EncodeToString(hash.Sum(nil)[:16])
}

// Describe names a query for a person, without any of its strings.
func (s *Script) Describe(q Query) string {
	if q.Line == 0 {
		return s.Name
	}
	return fmt.Sprintf("%s:%d (%s)", s.Name, q.Line, q.Summary())
}

// Summary is the start of the query's first statement, without any of its strings.
func (q Query) Summary() string {
	head := []rune(tidyHead.Replace(q.Head))
	if len(head) > 60 {
		head = append(head[:57], '.', '.', '.')
	}
	return string(head)
}

var tidyHead = strings.NewReplacer("( ", "(", " )", ")", " ,", ",", " : : ", "::")

// DescribeStep is Describe for a step.
func (s *Script) DescribeStep(i int) string {
	if i >= len(s.Steps) || len(s.Steps[i].Queries) == 0 {
		return s.Name
	}
	queries := s.Steps[i].Queries
	if last := queries[len(queries)-1]; len(queries) > 1 || last.Several {
		return fmt.Sprintf("%s through line %d", s.Describe(queries[0]), last.Line+strings.Count(last.Text, "\n"))
	}
	return s.Describe(queries[0])
}

// Blame narrows a PostgreSQL query down to the statement that failed. The server
// gives the position of a character, from 1, or else it has completed some statements.
func (q Query) Blame(position, completed int) Query {
	statements, _ := outline(q.Text, postgres{})
	if completed >= len(statements) {
		return Query{}
	}
	offset, characters := statements[completed].start, 0
	if position > 0 {
		for offset = range q.Text {
			if characters++; characters == position {
				break
			}
		}
	}
	blamed := Query{Line: (&lineCounter{Query: q}).lineOf(offset), Head: q.Head}
	for _, s := range statements {
		if s.start <= offset {
			blamed.Head = s.head
		}
	}
	return blamed
}

// sqlName matches a name in a statement's head, quoted or qualified or not.
const sqlName = "((?:\"[^\"]*\"|`[^`]*`|[^\\s\"`(),])+)"

// bare returns the last part of a name, as later statements may spell it.
func bare(name string) string {
	return strings.ToLower(strings.Trim(name[strings.LastIndex(name, ".")+1:], "\"`"))
}

func invalidAt(line int, format string, args ...any) *problem.Problem {
	return problem.Invalid(fmt.Sprintf(":%d", line), format, args...)
}

func rollsBack(line int) error {
	return invalidAt(line, "ends its transaction without committing it, so the file could not be recorded").
		Fix("remove that transaction, or use a savepoint")
}

func lineAt(text string, offset int) int { return 1 + strings.Count(text[:offset], "\n") }

// lineCounter gives the lines of ascending offsets into a query.
type lineCounter struct {
	Query
	at int
}

func (c *lineCounter) lineOf(offset int) int {
	c.Line += strings.Count(c.Text[c.at:offset], "\n")
	c.at = offset
	return c.Line
}
