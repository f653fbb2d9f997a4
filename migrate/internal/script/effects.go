package script

import (
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/lazy"
)

// Action is what a statement does to a table, as a verb for a message.
type Action string

// The actions.
const (
	Creates Action = "creates"
	Drops   Action = "drops"
	Renames Action = "renames"
)

// Effect is something that a file does to a table or a column. SQL that is put together as it runs is not seen.
type Effect struct {
	Action Action
	// Schema is empty if the name has none. Table is empty for the whole of a schema.
	Schema, Table, Column string
	// To is a renamed table's new name, and ToSchema its new schema, if the statement names one.
	To, ToSchema string
	// Optional marks IF NOT EXISTS, and a statement in a block, which may not be reached.
	Optional bool
	// SearchPath is the file's last statement before it that chose where names are looked up.
	SearchPath string
	// Line is that of the first statement with this effect.
	Line int
}

// Removes reports whether code that uses the table or column would fail afterwards.
func (e Effect) Removes() bool { return e.Action == Drops || e.Action == Renames }

// Searches reports whether the file has put a schema on its search path.
func (e Effect) Searches(schema string) bool {
	return e.SearchPath != "" &&
		regexp.MustCompile(`(?i)(^|\W)`+regexp.QuoteMeta(strings.ToValidUTF8(schema, ""))+`(\W|$)`).MatchString(e.SearchPath)
}

func (e Effect) renamed(to Effect) Effect {
	e.Action, e.ToSchema, e.To = Renames, to.Schema, to.Table
	return e
}

// effects collects a file's. Its list keeps no part of the file's text alive.
type effects struct {
	list       []Effect
	searchPath string
	line       int
	inBlock    bool
	isMySQL    bool
	// mayRun is the statements that have set a variable since the last PREPARE.
	mayRun []string
	// temporary is the tables that the file has made for itself. Each hides a real one of its name.
	temporary []string
}

var choosesSchema = lazy.MustCompile(`(?i)^(USE|SET (\w+ )?(SCHEMA|search_path))\b`)

func (e *effects) scan(q Query, statements []statement, g grammar) {
	lines := lineCounter{Query: q}
	_, e.isMySQL = g.(mysql)
	for _, s := range statements {
		text := q.Text[s.start:s.end]
		e.line, e.inBlock = lines.lineOf(s.start), false
		switch s.verb() {
		case "USE", "SET", "SELECT":
			if choosesSchema.MatchString(s.head) || strings.Contains(text, "search_path") {
				e.searchPath = strings.Clone(text)
			}
			if e.isMySQL && myAssignment.MatchString(text) {
				e.mayRun = append(e.mayRun, text)
			}
		case "PREPARE", "EXECUTE":
			if e.isMySQL {
				e.prepared(append(e.mayRun, text))
			}
		case "CREATE", "ALTER", "DROP", "RENAME":
			// Only its start counts: the body of a routine or a trigger does not run now.
			e.statement(&cursor{tokens: tokens(text, g)})
		case "DO", "BEGIN", "IF":
			e.inBlock = true
			e.block(text, g)
		}
	}
}

// block looks at each place where a statement can start, and into the strings that are run as code.
func (e *effects) block(text string, g grammar) {
	all := tokens(text, g)
	previous := ";"
	for i, token := range all {
		switch body, isString := stringBody(token); {
		case isString && (oneOf(previous, "EXECUTE") || oneOf(all[0], "DO")):
			e.block(body, g)
		case oneOf(previous, ";", "BEGIN", "ATOMIC", "THEN", "ELSE", "LOOP"):
			e.statement(&cursor{tokens: all[i:]})
		}
		previous = token
	}
}

// prepared reads the strings of some statements as code, which they are in MySQL's idiom for conditional DDL.
func (e *effects) prepared(texts []string) {
	e.inBlock, e.mayRun = true, nil
	for _, text := range texts {
		for _, token := range tokens(text, mysql{}) {
			if token[0] == '\'' || token[0] == '"' {
				e.statement(&cursor{tokens: tokens(token[1:len(token)-1], mysql{})})
			}
		}
	}
}

func (e *effects) statement(c *cursor) {
	switch {
	case c.take("CREATE OR REPLACE TABLE"):
		t := c.table(Drops)
		e.add(t)
		t.Action = Creates
		e.add(t)
	case c.take("CREATE TEMP TABLE", "CREATE TEMPORARY TABLE"):
		c.take("IF NOT EXISTS")
		e.temporary = append(e.temporary, c.table(Creates).Table)
	case c.take("CREATE TABLE", "CREATE UNLOGGED TABLE"):
		optional := c.take("IF NOT EXISTS")
		t := c.table(Creates)
		t.Optional = optional
		e.add(t)
	case c.take("DROP TEMPORARY TABLE"):
		e.temporary = nil
	case c.take("DROP TABLE", "DROP TABLES"):
		c.take("IF EXISTS")
		for more := true; more; more = c.nextItem() {
			e.add(c.table(Drops))
		}
	case c.take("DROP SCHEMA", "DROP DATABASE", "CREATE OR REPLACE SCHEMA", "CREATE OR REPLACE DATABASE"):
		for c.take("IF EXISTS"); ; {
			e.add(Effect{Action: Drops, Schema: c.name()})
			if !c.take(",") {
				return
			}
		}
	case c.take("RENAME TABLE", "RENAME TABLES"):
		for more := true; more; more = c.nextItem() {
			c.take("IF EXISTS")
			t := c.table(Renames)
			c.take("TO")
			e.add(t.renamed(c.table(Renames)))
		}
	case c.take("ALTER TABLE", "ALTER ONLINE TABLE", "ALTER IGNORE TABLE"):
		c.take("IF EXISTS")
		c.take("ONLY")
		t := c.table(Drops)
		for more := true; more; more = c.nextItem() {
			e.alteration(c, t)
		}
	}
}

// alteration reads one action of an ALTER TABLE.
func (e *effects) alteration(c *cursor, t Effect) {
	notColumns := []string{"CONSTRAINT", "INDEX", "KEY", "PRIMARY KEY", "FOREIGN KEY", "CHECK", "PARTITION", "PERIOD FOR", "SYSTEM VERSIONING"}
	column := func() string {
		c.take("COLUMN")
		c.take("IF EXISTS")
		return c.name()
	}
	switch {
	case c.take("DROP"):
		if c.take(notColumns...) {
			return
		}
		t.Column = column()
	case c.take("SET SCHEMA"):
		t = t.renamed(Effect{Schema: c.name(), Table: t.Table})
	case c.take("CHANGE"):
		if t.Action, t.Column = Renames, column(); strings.EqualFold(t.Column, c.name()) {
			return
		}
	case c.take("RENAME TO", "RENAME AS"):
		t = t.renamed(c.table(Renames))
	case c.take("RENAME") && !c.take(notColumns...):
		if t.Action, t.Column = Renames, column(); !c.take("TO") {
			t.Column, t.To = "", t.Column // MySQL lets the TO of a table's new name be left out
		}
	default:
		return
	}
	e.add(t)
}

func (e *effects) add(effect Effect) {
	if effect.Schema == "" && effect.Table == "" {
		return
	}
	if at := slices.Index(e.temporary, effect.Table); at >= 0 && effect.Schema == "" && effect.Action != Creates {
		if effect.Removes() && effect.Column == "" {
			e.temporary = slices.Delete(e.temporary, at, at+1)
		}
		return
	}
	effect.SearchPath, effect.Optional = e.searchPath, effect.Optional || e.inBlock
	effect.Line = e.line
	e.list = append(e.list, effect)
}

var (
	nameOrMark = lazy.MustCompile("\"[^\"\\n]+\"|`[^`\\n]+`|[\\pL\\d_$]+|[.;]")
	schemaWord = []string{"search_path", "schema", "database", "use"}
)

// PossibleSchemas returns, in lower case, each name that stands before a dot, or in a statement about schemas.
// It looks into strings and comments too, since SQL may be put together as it runs.
func PossibleSchemas(text string) map[string]bool {
	found, previous, aboutSchemas := map[string]bool{}, "", false
	for line := range strings.Lines(text) {
		for _, token := range nameOrMark.FindAllString(line, -1) {
			name := strings.ToLower(strings.Trim(token, "\"`"))
			if token == "." {
				found[strings.Clone(previous)] = true
			} else if aboutSchemas {
				found[strings.Clone(name)] = true
			}
			previous, aboutSchemas = name, token != ";" && (aboutSchemas || slices.Contains(schemaWord, name))
		}
		aboutSchemas = aboutSchemas && !isComment(line)
	}
	return found
}

var (
	createsSchema = lazy.MustCompile(`(?i)\b(CREATE\s+SCHEMA|ALTER\s+SCHEMA\s+\S+\s+RENAME)\b[^;]*`)
	// unspelled matches a name that is only known when the statement runs.
	unspelled = lazy.MustCompile(`(?i)\b(CURRENT_USER|SESSION_USER|CURRENT_ROLE)\b|%(\d\$)?[Is]|\|\||\$[{\w]`)
)

// MayCreateSchema reports whether a statement, even one in a string, creates a schema that may have this name.
func MayCreateSchema(text, schema string) bool {
	return slices.ContainsFunc(createsSchema.FindAllString(text, -1), func(statement string) bool {
		return PossibleSchemas(strings.Join(strings.Fields(statement), " "))[strings.ToLower(schema)] || unspelled.MatchString(statement)
	})
}
