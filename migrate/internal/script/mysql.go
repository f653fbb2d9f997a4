package script

import (
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/lazy"
)

type mysql struct{}

// lastInsertID is the one thing that plain DML leaves in a session.
const lastInsertID = "last_insert_id"

var (
	myTableChange = lazy.MustCompile(`(?i)^(?:(?:CREATE|DROP|ALTER) TABLE (?:IF (?:NOT )?EXISTS )?|(?:CREATE (?:\w+ )?|DROP )INDEX .*? ON )` + sqlName)
	// These can move or lose data and leave the definition as it was.
	myHiddenChange = lazy.MustCompile(`(?is)\b(RENAME|CHANGE|PARTITION|TABLESPACE)\b|\bDROP\b.*\bADD\b|\bADD\b.*\bDROP\b`)
	myTemporary    = lazy.MustCompile(`(?i)^(?:CREATE (?:OR REPLACE )?TEMPORARY TABLE (?:IF NOT EXISTS )?|PREPARE )` + sqlName)
	myAssignment   = lazy.MustCompile(`(?i)(?:\bSET|,)\s*(@[\w$]+)\s*=|(@[\w$]+)\s*:=|\bINTO\s+(@[\w$]+(?:\s*,\s*@[\w$]+)*)`)
	postgresOnly   = lazy.MustCompile(`^(\\|COPY |VACUUM\b|REINDEX |DISCARD |(CREATE( UNIQUE)?|DROP) INDEX CONCURRENTLY (IF |\S+( ON |$)))`)
	myVariable     = lazy.MustCompile(`@[\w$]+`)
	myLoneSetting  = lazy.MustCompile(`^SET (PASSWORD|(DEFAULT )?ROLE|SESSION TRANSACTION)\b|(^SET|,) (@ @ )?((GLOBAL|PERSIST\w*)[ .]\w+ [=:A-Z]|((SESSION|LOCAL)[ .])?(AUTOCOMMIT|SQL_LOG_BIN|BINLOG_FORMAT|GTID_\w+) [=:])`)
)

// pieces divides a query into its statements, because MySQL commits each DDL
// statement. It leaves the query whole if it is not sure where they end.
func (d mysql) pieces(q Query, statements []statement, closed bool, syntax Syntax) ([]piece, error) {
	lines := lineCounter{Query: q}
	var pieces []piece
	for _, s := range statements {
		p, err := d.classify(s, Query{Text: q.Text[s.start:s.end], Line: lines.lineOf(s.start), Head: s.head})
		if err != nil {
			return nil, err
		}
		// The tail of an IF or a loop shows that some semicolons were inside a statement.
		closed = closed && !oneOf(s.verb(), "END", "ELSE", "ELSEIF", "UNTIL", "WHEN")
		pieces = append(pieces, p)
	}
	if len(pieces) == 0 || closed && (len(pieces) == 1 || syntax.Stored != 1 || d.gooseAgrees(q.Text, statements)) {
		return pieces, nil
	}
	whole := piece{Query: pieces[0].Query}
	whole.Text, whole.Several = q.Text[statements[0].start:statements[len(statements)-1].end], true
	if !closed || slices.ContainsFunc(pieces, func(p piece) bool { return p.role != ordinary }) {
		whole.role = commitsFirst
	}
	for _, p := range pieces {
		whole.settings, whole.defines = append(whole.settings, p.settings...), append(whole.defines, p.defines...)
	}
	return []piece{whole}, nil
}

// gooseAgrees reports whether goose's parser would find the same statements. Format 1 divided a query only then.
func (d mysql) gooseAgrees(text string, statements []statement) bool {
	// Comments between statements are left out: goose does not know MySQL's kinds.
	var file strings.Builder
	file.WriteString("-- +goose Up\n")
	for i, s := range statements {
		file.WriteString(text[s.start:s.end] + ";")
		if i+1 == len(statements) || strings.Contains(text[s.end:statements[i+1].start], "\n") {
			file.WriteString("\n")
		}
	}
	parts, _, err := runGoose(file.String())
	for _, part := range parts {
		found, closed := outline(part, d)
		if !closed || len(found) > 1 || len(found) > len(statements) {
			return false
		}
		statements = statements[len(found):]
	}
	return err == nil && len(statements) == 0
}

func (d mysql) classify(s statement, q Query) (piece, error) {
	p := piece{Query: q, recovery: Recovery{FailsCleanly: true}}
	head := strings.ToUpper(s.head)
	if match := myTemporary.FindStringSubmatch(s.head); match != nil {
		p.defines = []string{bare(match[1])}
		return p, nil
	}
	switch verb := s.verb(); {
	case verb == "DELIMITER":
		return p, delimiterAt(q.Line)
	case postgresOnly.MatchString(head):
		return p, invalidAt(q.Line, "%s is not MySQL's SQL", q.Summary()).Fix("check the connection's engine")
	case verb == "ROLLBACK" && !strings.Contains(head, " TO "):
		return p, rollsBack(q.Line)
	case head == "BEGIN", head == "BEGIN WORK", strings.HasPrefix(head, "START TRANSACTION"):
		p.role, p.Text, p.access = opens, "", accessIn(head)
	case verb == "COMMIT":
		p.role = commitRole(head)
	case strings.HasPrefix(head, "SET TRANSACTION "):
		p.role, p.access = setsModes, accessIn(head)
	case verb == "USE", verb == "SET" && !strings.HasPrefix(head, "SET STATEMENT "):
		return d.setting(p, head), nil
	case oneOf(verb, "INSERT", "REPLACE"):
		p.defines = append(assignedVariables(q.Text), lastInsertID)
	case oneOf(verb, "UPDATE", "DELETE", "SELECT", "WITH", "DO", "(", "SHOW", "SAVEPOINT", "RELEASE", "ROLLBACK", "DEALLOCATE"), strings.HasPrefix(head, "DROP TEMPORARY "):
		p.defines = assignedVariables(q.Text)
	case verb == "CALL", verb == "EXECUTE":
		p.role, p.recovery = mayCommit, Recovery{}
	case verb == "LOCK":
		p.role, p.recovery = opensRun, Recovery{}
	case verb == "UNLOCK":
		p.role, p.recovery.Method = closesRun, Repeat
	default:
		p.role, p.recovery = commitsFirst, d.recovery(s, q.Text)
	}
	return p, nil
}

func delimiterAt(line int) error {
	return invalidAt(line, "DELIMITER is the mysql client's own, and the server does not know it").
		Fix("remove it and end the routine with a semicolon; in a goose file, put the routine between -- +goose StatementBegin and StatementEnd")
}

func (mysql) join(pieces []piece) []piece {
	joined := make([]piece, 0, len(pieces))
	isReadOnly := false
	for i, p := range joinPrepared(pieces) {
		// A transaction's access is fixed as it starts, which commits the one before.
		if p.access == readOnly || isReadOnly && p.role == opens && pieces[i-1].role != setsModes {
			joined = append(joined, piece{role: commits})
			if isReadOnly = p.access == readOnly; p.role == setsModes {
				joined = append(joined, piece{role: opens})
			}
		}
		p.IsCounted = i+1 < len(pieces) && countsRows(pieces[i+1].Text)
		joined = append(joined, p)
	}
	return joined
}

func countsRows(text string) bool {
	text = strings.ToUpper(text)
	return strings.Contains(text, "ROW_COUNT") || strings.Contains(text, "FOUND_ROWS")
}

func (mysql) setting(p piece, upperHead string) piece {
	if myLoneSetting.MatchString(upperHead) {
		p.role, p.recovery.Method = commitsFirst, Repeat
	}
	// A value that is worked out may come out differently a second time.
	if p.defines = assignedVariables(p.Text); len(p.defines) == 0 || !strings.Contains(p.Text, "(") {
		p.settings, p.defines = []string{p.Text}, nil
	}
	return p
}

func assignedVariables(text string) []string {
	if !strings.Contains(text, "@") {
		return nil
	}
	var names []string
	for _, assignment := range myAssignment.FindAllString(text, -1) {
		names = append(names, myVariable.FindAllString(strings.ToLower(assignment), -1)...)
	}
	return names
}

func (mysql) recovery(s statement, text string) Recovery {
	switch verb := s.verb(); {
	case oneOf(verb, "ANALYZE", "OPTIMIZE", "CHECK", "FLUSH"):
		return Recovery{Method: Repeat, FailsCleanly: true}
	case !oneOf(verb, "CREATE", "ALTER", "DROP", "RENAME", "TRUNCATE", "GRANT", "REVOKE"):
		return Recovery{} // a compound statement, for one, may commit and then fail
	case verb == "DROP" && strings.Contains(s.head, " ,"): // MariaDB drops those that it can
		if strings.Contains(strings.ToUpper(s.head), " IF EXISTS ") {
			return Recovery{Method: Repeat, FailsCleanly: true}
		}
		return Recovery{QueuesCleanly: true}
	}
	match := myTableChange.FindStringSubmatch(s.head)
	if match == nil || s.verb() == "ALTER" && myHiddenChange.MatchString(text) {
		return Recovery{FailsCleanly: true}
	}
	return Recovery{Method: CompareTable, Table: match[1], FailsCleanly: true}
}

func (mysql) opensBody(_, word string) bool { return oneOf(word, "BEGIN") }

// myVersionComment opens a comment that the server runs. MariaDB's dumps start with one that no version does.
var myVersionComment = lazy.MustCompile(`^/\*M?!\d*`)

func (mysql) token(text string) (tokenKind, int) {
	switch {
	case text[0] == '#', strings.HasPrefix(text, "--") && (len(text) == 2 || text[2] <= ' ' || directiveLine.MatchString(text[:lineLength(text)])):
		return blankToken, lineLength(text)
	case strings.HasPrefix(text, "/*"):
		if opener := myVersionComment.FindString(text); opener != "" && !strings.HasSuffix(opener, "999999") {
			return markerToken, len(opener)
		}
		return blankToken, lengthThrough(text, 2, "*/")
	case strings.HasPrefix(text, "*/"):
		return markerToken, 2
	case text[0] == '\'' || text[0] == '"':
		return stringToken, quotedLength(text, true)
	case text[0] == '`':
		return otherToken, quotedLength(text, false)
	}
	return plainToken(text)
}
