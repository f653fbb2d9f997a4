package script

import (
	"cmp"
	"strings"

	"github.com/slipway-k8s/slipway/internal/lazy"
)

type postgres struct{}

var (
	pgCreateIndex   = lazy.MustCompile(`(?i)^CREATE (?:UNIQUE )?INDEX CONCURRENTLY (?:IF NOT EXISTS )?(?:` + sqlName + ` )??ON (?:ONLY )?` + sqlName)
	pgDropIndex     = lazy.MustCompile(`(?i)^DROP INDEX CONCURRENTLY (?:IF EXISTS )?` + sqlName)
	pgRepeatable    = lazy.MustCompile(`(?i)^(VACUUM|REINDEX|CLUSTER|ALTER SYSTEM)\b`)
	pgAlone         = lazy.MustCompile(`(?i)^(CREATE|DROP) (DATABASE|TABLESPACE) `)
	pgSetting       = lazy.MustCompile(`(?i)^(SET|RESET|SELECT (pg_catalog\.)?set_config) `)
	pgPassing       = lazy.MustCompile(`(?i)^SET (LOCAL|CONSTRAINTS) `)
	pgTemporary     = lazy.MustCompile(`(?i)^(?:CREATE (?:OR REPLACE )?(?:GLOBAL |LOCAL )?TEMP(?:ORARY)? \w+ (?:IF NOT EXISTS )?|CREATE (?:OR REPLACE )?\w+ pg_temp\.|PREPARE |SELECT .* INTO TEMP(?:ORARY)? (?:TABLE )?)` + sqlName)
	pgBegin         = lazy.MustCompile(`(?i)^(?:BEGIN|START)(?: WORK| TRANSACTION)?(.*)`)
	pgHiddenSetting = lazy.MustCompile(`(?i)\bSET\s+(SESSION\s+)?(search_path\b|(ROLE|SCHEMA|AUTHORIZATION|TIME\s+ZONE)\s+[^=\s]|\w+\s+TO\b)|\bset_config\s*\(`)
	pgReadOnly      = lazy.MustCompile(`(?i)\bREAD\s+ONLY\b`)
	pgCopyIn        = lazy.MustCompile(`(?i)\bFROM\s+STDIN\b`)
	pgDetach        = lazy.MustCompile(` DETACH PARTITION .* CONCURRENTLY$`)
	// pgMayBeInTransaction matches a REINDEX whose options do not rule one out.
	pgMayBeInTransaction = lazy.MustCompile(`^REINDEX \(( VERBOSE| TABLESPACE \S+| ,)* \) (INDEX|TABLE) \S+$`)
)

// pieces leaves a query whole, but for taking its BEGINs and COMMITs out.
func (d postgres) pieces(q Query, statements []statement, closed bool, syntax Syntax) ([]piece, error) {
	lines := lineCounter{Query: q}
	var pieces []piece
	start := -1 // of the last piece, while more may join it
	for _, s := range statements {
		p, err := d.classify(s, Query{Text: q.Text[s.start:s.end], Line: lines.lineOf(s.start), Head: s.head})
		if err != nil {
			return nil, err
		}
		switch {
		case syntax.OneByOne, p.role != ordinary && p.role != standsAlone:
			pieces, start = append(pieces, p), -1
		case start < 0:
			pieces, start = append(pieces, p), s.start
		default:
			last := &pieces[len(pieces)-1]
			last.Text, last.role, last.Several = q.Text[start:s.end], ordinary, true
			last.needsNoTransaction = cmp.Or(last.needsNoTransaction, p.needsNoTransaction)
			last.inert = last.inert && p.inert
			last.settings, last.defines = append(last.settings, p.settings...), append(last.defines, p.defines...)
		}
	}
	if !closed {
		return nil, invalidAt(lines.Line, "the statement ends inside a string, comment, bracket or function body").
			Fix("close it; in a goose file, put a statement that holds semicolons between -- +goose StatementBegin and StatementEnd")
	}
	return pieces, nil
}

func (d postgres) classify(s statement, q Query) (piece, error) {
	p := piece{Query: q}
	head := strings.ToUpper(s.head)
	switch verb := s.verb(); {
	case verb == `\`:
		return p, invalidAt(q.Line, "backslash commands are psql's own, and the server does not know them").Fix("remove the line")
	case verb == "DELIMITER":
		return p, delimiterAt(q.Line)
	case head == "DISCARD ALL":
		return p, invalidAt(q.Line, "DISCARD ALL would give up the migration lock").Fix("remove it; Slipway resets the session after each file")
	case verb == "COPY" && pgCopyIn.MatchString(q.Text):
		return p, invalidAt(q.Line, "COPY FROM stdin needs psql").Fix("dump the data with pg_dump --inserts")
	case (verb == "ROLLBACK" || verb == "ABORT") && !strings.Contains(head, " TO "), strings.HasPrefix(head, "PREPARE TRANSACTION "):
		return p, rollsBack(q.Line)
	case verb == "BEGIN" || verb == "START":
		p.role, p.Text, p.access = opens, "", accessIn(head)
		if modes := pgBegin.FindStringSubmatch(s.head); modes != nil && modes[1] != "" {
			p.Text = writable("SET TRANSACTION" + modes[1])
		}
	case (verb == "COMMIT" || verb == "END") && commitWords.MatchString(head):
		p.role = commitRole(head)
	case strings.HasPrefix(head, "SET TRANSACTION "):
		p.role, p.Text, p.access = setsModes, writable(p.Text), accessIn(head)
	case pgSetting.MatchString(head):
		if !pgPassing.MatchString(head) {
			p.settings = []string{q.Text}
		}
	default:
		if match := pgTemporary.FindStringSubmatch(s.head); match != nil {
			p.defines = []string{bare(match[1])}
		}
		if oneOf(verb, "DO", "SELECT", "WITH") && pgHiddenSetting.MatchString(q.Text) {
			p.defines = append(p.defines, hiddenSetting)
		}
		p.inert = p.defines == nil && oneOf(verb, "CREATE", "ALTER", "DROP", "COMMENT", "GRANT", "REVOKE", "INSERT", "UPDATE", "DELETE") &&
			!strings.Contains(strings.ToLower(q.Text), "select")
		p.role, p.recovery = d.outsideTransactions(s.head, head)
		if p.role == standsAlone && !pgMayBeInTransaction.MatchString(head) || verb == "ALTER" && pgDetach.MatchString(head) {
			p.needsNoTransaction = &Query{Line: q.Line, Head: q.Head}
		}
	}
	return p, nil
}

func (postgres) join(pieces []piece) []piece { return pieces }

// writable lets a read-only transaction carry the note that it ran. The file's own queries stay read-only.
func writable(modes string) string { return pgReadOnly.ReplaceAllString(modes, "READ WRITE") }

// outsideTransactions knows the common statements that refuse a transaction. The server points out the others.
func (postgres) outsideTransactions(head, upper string) (role, Recovery) {
	if strings.Contains(upper, " CONCURRENTLY") {
		if match := pgCreateIndex.FindStringSubmatch(head); match != nil {
			return standsAlone, Recovery{Method: FindIndex, Index: match[1], Table: match[2]}
		}
		if match := pgDropIndex.FindStringSubmatch(head); match != nil {
			return standsAlone, Recovery{Method: FindNoIndex, Index: match[1]}
		}
		if strings.HasPrefix(upper, "REINDEX ") {
			return standsAlone, Recovery{Method: SweepIndexes}
		}
	}
	switch {
	case strings.HasPrefix(upper, "REINDEX INDEX "), strings.HasPrefix(upper, "REINDEX TABLE "), strings.HasPrefix(upper, "CLUSTER "):
		return ordinary, Recovery{Method: Repeat, FailsCleanly: true} // alone only for a partitioned table
	case pgRepeatable.MatchString(upper):
		return standsAlone, Recovery{Method: Repeat, FailsCleanly: true}
	case pgAlone.MatchString(upper):
		return standsAlone, Recovery{FailsCleanly: true}
	}
	return ordinary, Recovery{}
}

var commitWords = lazy.MustCompile(`^\w+( WORK| TRANSACTION)?( AND( NO)? CHAIN)?$`)

func commitRole(upperHead string) role {
	if strings.HasSuffix(upperHead, " AND CHAIN") {
		return chains
	}
	return commits
}

func (postgres) opensBody(previous, word string) bool {
	return oneOf(previous, "BEGIN") && oneOf(word, "ATOMIC")
}

func (postgres) token(text string) (tokenKind, int) {
	switch {
	case strings.HasPrefix(text, "--"):
		return blankToken, lineLength(text)
	case strings.HasPrefix(text, "/*"):
		return blankToken, nestedCommentLength(text)
	case text[0] == '\'':
		return stringToken, quotedLength(text, false)
	case text[0] == '"':
		return otherToken, quotedLength(text, false)
	case len(text) > 1 && text[0]|0x20 == 'e' && text[1] == '\'':
		return stringToken, escapeStringLength(text)
	case text[0] == '$':
		n := 1
		for n < len(text) && text[n] != '$' && isWordByte(text[n]) {
			n++
		}
		if n < len(text) && text[n] == '$' && (text[1] < '0' || text[1] > '9') {
			return stringToken, lengthThrough(text, n+1, text[:n+1])
		}
		return otherToken, n
	}
	return plainToken(text)
}

// stringGoesOn matches what joins two parts of one string, the second of which takes escapes as the first does.
var stringGoesOn = lazy.MustCompile(`^[ \t]*(--.*)?\n(\s|--.*\n)*'`)

func escapeStringLength(text string) int {
	for at := 1; ; {
		n := quotedLength(text[at:], true)
		if n < 0 {
			return -1
		}
		gap := stringGoesOn.FindString(text[at+n:])
		if gap == "" {
			return at + n
		}
		at += n + len(gap) - 1
	}
}

func nestedCommentLength(text string) int {
	depth := 0
	for i := 0; i+1 < len(text); i++ {
		switch text[i : i+2] {
		case "/*":
			depth, i = depth+1, i+1
		case "*/":
			if depth, i = depth-1, i+1; depth == 0 {
				return i + 1
			}
		}
	}
	return -1
}
