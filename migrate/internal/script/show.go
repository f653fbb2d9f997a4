package script

import (
	"fmt"
	"strings"

	"github.com/slipway-k8s/slipway/internal/lazy"
)

// SQL returns what a run sends of the steps from the given one on, with the edges of each transaction.
func (s *Script) SQL(from int, dialect Dialect) string {
	var text strings.Builder
	statement := func(sql string) {
		statements, _ := outline(sql, grammars[dialect])
		if len(statements) > 0 {
			sql = sql[:statements[len(statements)-1].end]
		}
		text.WriteString(sql + ";\n")
	}
	for _, setting := range s.SettingsBefore(from) {
		statement(setting)
	}
	for _, st := range s.Steps[from:] {
		if len(st.Queries) == 0 {
			continue
		}
		var before, after []string
		switch {
		case st.Alone:
			text.WriteString("-- outside a transaction:\n")
		case dialect == MySQL:
			before, after = append(append(before, st.Modes...), st.Start()), []string{"COMMIT"}
		default:
			before, after = append([]string{"BEGIN"}, st.Modes...), []string{"COMMIT"}
		}
		for i, q := range st.Queries {
			if dialect == Postgres && q.ReadOnly && (i == 0 || !st.Queries[i-1].ReadOnly) {
				before = append(before, "SET TRANSACTION READ ONLY")
			}
			before = append(before, q.Text)
		}
		for _, sql := range append(before, after...) {
			statement(sql)
		}
	}
	return text.String()
}

// otherRemoval matches what removes something other than a table, a column or a schema.
var otherRemoval = lazy.MustCompile(`(?i)^(?:DROP (\w+)|ALTER (\w+) .*\bRENAME\b|ALTER TABLE .*\bDROP (CONSTRAINT|INDEX|KEY|PRIMARY|FOREIGN|PARTITION)\b)`)

// Removals says what the file drops or renames, as far as its text shows.
func (s *Script) Removals(dialect Dialect) (phrases []string) {
	for _, e := range s.Effects {
		name := strings.Trim(strings.Join([]string{e.Schema, e.Table, e.Column}, "."), ".")
		switch {
		case !e.Removes():
		case e.Table == "":
			phrases = append(phrases, fmt.Sprintf("line %d %s the schema %s", e.Line, e.Action, name))
		case e.Column == "":
			phrases = append(phrases, fmt.Sprintf("line %d %s the table %s", e.Line, e.Action, name))
		default:
			phrases = append(phrases, fmt.Sprintf("line %d %s the column %s", e.Line, e.Action, name))
		}
	}
	for _, st := range s.Steps {
		for _, q := range st.Queries {
			statements, _ := outline(q.Text, grammars[dialect])
			lines := lineCounter{Query: q}
			for _, one := range statements {
				kind := otherRemoval.FindStringSubmatch(one.head)
				if kind != nil && !oneOf(kind[1]+kind[2], "TABLE", "TABLES", "TEMPORARY", "SCHEMA", "DATABASE") {
					phrases = append(phrases, fmt.Sprintf("line %d drops or renames: %s", lines.lineOf(one.start), tidyHead.Replace(one.head)))
				}
			}
		}
	}
	return phrases
}
