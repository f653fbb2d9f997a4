package migrate

import (
	"fmt"
	"strings"

	"github.com/slipway-k8s/slipway/internal/problem"
)

// dialect knows which of an engine's statements a transaction can hold.
type dialect interface {
	pieces(q query, parser *gooseParser) ([]piece, error)
}

var dialects = map[string]dialect{"postgres": postgresDialect{}, "mysql": mysqlDialect{}}

// query is text that goes to the server in one message.
type query struct {
	text string
	line int
	head string // of its first statement
	// renews names what it defines, if it is one statement.
	renews []string
}

// piece is a query and what it does to the session.
type piece struct {
	query
	role     role
	several  bool // it holds more than one statement
	inert    bool // plain DDL or DML, which leaves the session as it was
	recovery recovery
	settings []string // statements that a new session must repeat
	defines  []string // temporary tables and the like, which a new session cannot have
}

type role int

const (
	ordinary     role = iota
	opens             // BEGIN; its text, if any, sets the transaction's modes
	setsModes         // SET TRANSACTION
	commits           // COMMIT
	chains            // COMMIT AND CHAIN
	standsAlone       // no transaction can hold it
	commitsFirst      // the same, and it commits one that is open
	opensRun          // it and all up to closesRun are one step that stands alone, as under LOCK TABLES
	closesRun
	mayCommit // CALL: it belongs to an open transaction, but may end it
)

// recovery says how to learn what became of a statement that ran outside a transaction.
type recovery struct {
	method       method
	table, index string // as written
	// failsCleanly means that an error from the server proves that it did nothing.
	failsCleanly bool
	// queuesCleanly means that a lock timeout, at least, does.
	queuesCleanly bool
}

type method int

const (
	askAPerson   method = iota
	repeat              // twice is as good as once
	findIndex           // CREATE INDEX CONCURRENTLY
	missIndex           // DROP INDEX CONCURRENTLY
	sweepIndexes        // REINDEX CONCURRENTLY: repeat, once its invalid copies are gone
	compareTable        // if the table's definition is as it was, nothing happened
)

// step is the unit of progress: one transaction, or queries that none can hold.
type step struct {
	queries []query
	modes   []string
	alone   bool
	// mayCommit marks a transaction that one of its statements may end, so it is announced in the journal.
	mayCommit bool
	// loose marks a statement that the file leaves outside any transaction. It gets
	// one all the same, unless the server objects.
	loose bool
	// active means that it may change the session's settings or locks.
	active   bool
	recovery recovery
	settings []string
	defines  []string
}

// script is a parsed file. It has at least one step.
type script struct {
	migration
	steps []step
	sums  []string // sums[i] stands for the first i steps
	// active means that some step is.
	active bool
}

func compile(file migration, text string, f format, d dialect, parser *gooseParser) (*script, error) {
	var pieces []piece
	inTransaction := true
	if file.kind == plainFile || file.kind == upFile {
		queries, began, err := f.parse(text, parser)
		if err != nil || d == nil {
			return nil, err
		}
		for _, q := range queries {
			more, err := d.pieces(q, parser)
			if err != nil {
				return nil, err
			}
			pieces = append(pieces, more...)
		}
		// What precedes a BEGIN or COMMIT in the same query belongs to that transaction.
		inTransaction = began || len(queries) == 1 && len(pieces) > 1
	}
	s := &script{migration: file, steps: group(joinPrepared(pieces), inTransaction), sums: []string{shortHash(nil)}}
	for i, st := range s.steps {
		data := []byte(s.sums[i])
		for _, q := range st.queries {
			data = append(append(data, 0), q.text...)
		}
		s.sums, s.active = append(s.sums, shortHash(data)), s.active || st.active
	}
	return s, nil
}

// group makes steps of pieces. A file's own BEGIN and COMMIT become the edges of
// steps, so that each COMMIT can carry the note of how far the file has come.
func group(pieces []piece, inTransaction bool) []step {
	var steps []step
	var open step
	flush := func() {
		if len(open.queries) > 0 {
			steps, open = append(steps, open), step{}
		}
	}
	inRun := false
	for _, p := range pieces {
		switch {
		case inRun:
			open.add(p)
			if inRun = p.role != closesRun; !inRun {
				flush()
			}
		case p.role == opens || p.role == setsModes:
			inTransaction = inTransaction || p.role == opens
			if p.text != "" {
				open.modes = append(open.modes, p.text)
			}
		case p.role == commits || p.role == chains:
			flush()
			open, inTransaction = step{}, p.role == chains
		case p.role == ordinary || (p.role == standsAlone || p.role == mayCommit) && inTransaction:
			open.add(p)
			open.mayCommit = open.mayCommit || p.role == mayCommit
			if !inTransaction {
				open.loose, open.recovery = !p.several, p.recovery
				flush()
			}
		default:
			flush()
			open.add(p)
			open.alone, open.recovery = true, p.recovery
			if inRun = p.role == opensRun; !inRun {
				flush()
			}
		}
	}
	flush()
	if len(steps) == 0 {
		return []step{{}}
	}
	return steps
}

func (s *step) add(p piece) {
	if p.text != "" {
		if !p.several {
			p.renews = p.defines
		}
		s.queries = append(s.queries, p.query)
	}
	s.active = s.active || !p.inert
	s.settings = append(s.settings, p.settings...)
	s.defines = append(s.defines, p.defines...)
}

// describe names a query for a person, without any of its strings.
func (s *script) describe(q query) string {
	if q.line == 0 {
		return s.name
	}
	head := []rune(strings.NewReplacer("( ", "(", " )", ")", " ,", ",", " : : ", "::").Replace(q.head))
	if len(head) > 60 {
		head = append(head[:57], '.', '.', '.')
	}
	return fmt.Sprintf("%s:%d (%s)", s.name, q.line, string(head))
}

func (s *script) describeStep(i int) string {
	if i >= len(s.steps) || len(s.steps[i].queries) == 0 {
		return s.name
	}
	queries := s.steps[i].queries
	if last := queries[len(queries)-1]; len(queries) > 1 {
		return fmt.Sprintf("%s through line %d", s.describe(queries[0]), last.line)
	}
	return s.describe(queries[0])
}

// settingsBefore returns what a session must repeat to take the file up at step i.
func (s *script) settingsBefore(i int) []string {
	var settings []string
	for _, st := range s.steps[:i] {
		settings = append(settings, st.settings...)
	}
	return settings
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

// lineCounter gives the lines of ascending offsets into a query.
type lineCounter struct {
	query
	at int
}

func (c *lineCounter) lineOf(offset int) int {
	c.line += strings.Count(c.text[c.at:offset], "\n")
	c.at = offset
	return c.line
}
