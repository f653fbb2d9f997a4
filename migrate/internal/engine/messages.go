package engine

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	mysqldriver "github.com/go-sql-driver/mysql"
	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/slipway-k8s/slipway/internal/lazy"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/migrate/internal/script"
)

// ServerMessage words an error. The database's own words may hold its rows' values, so they are a quote.
func ServerMessage(err error) error {
	if myErr, ok := errors.AsType[*mysqldriver.MySQLError](err); ok {
		instead := strings.TrimSpace(fmt.Sprintf("error %d %s", myErr.Number, mysqlErrors[myErr.Number]))
		if names := mysqlNames[myErr.Number]; names != nil {
			if match := names.FindStringSubmatch(myErr.Message); match != nil {
				for i, kind := range names.SubexpNames()[1:] {
					instead += ", " + kind + " " + match[i+1]
				}
			}
		}
		return problem.Quote{Text: fmt.Sprintf("%s (error %d)", withoutStrings(myErr.Message), myErr.Number), Instead: instead}
	}
	pgErr, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return errors.New(err.Error()) // what it wraps must not steer the run
	}
	instead := strings.TrimSpace("SQLSTATE " + pgErr.Code + " " + pgerrcode.Name(pgErr.Code))
	instead += labelled(", table ", pgErr.TableName) + labelled(", column ", pgErr.ColumnName) + labelled(", constraint ", pgErr.ConstraintName)
	return problem.Quote{Text: fmt.Sprintf("%s (SQLSTATE %s)%s", withoutStrings(pgErr.Message), pgErr.Code, advice(pgErr)), Instead: instead}
}

func advice(e *pgconn.PgError) string {
	return labelled("; DETAIL: ", strings.ReplaceAll(e.Detail, "\n", "; ")) + labelled("; HINT: ", e.Hint)
}

func labelled(label, text string) string {
	if text == "" {
		return ""
	}
	return label + text
}

// mysqlErrors names the errors that migrations usually meet. The driver has only their numbers.
var mysqlErrors = map[uint16]string{
	1044: "ER_DBACCESS_DENIED_ERROR", 1045: "ER_ACCESS_DENIED_ERROR", 1048: "ER_BAD_NULL_ERROR", 1049: "ER_BAD_DB_ERROR",
	1050: "ER_TABLE_EXISTS_ERROR", 1051: "ER_BAD_TABLE_ERROR", 1054: "ER_BAD_FIELD_ERROR", 1060: "ER_DUP_FIELDNAME",
	1061: "ER_DUP_KEYNAME", 1062: "ER_DUP_ENTRY", 1064: "ER_PARSE_ERROR", 1071: "ER_TOO_LONG_KEY", 1091: "ER_CANT_DROP_FIELD_OR_KEY",
	1138: "ER_INVALID_USE_OF_NULL", 1142: "ER_TABLEACCESS_DENIED_ERROR", 1146: "ER_NO_SUCH_TABLE", 1205: "ER_LOCK_WAIT_TIMEOUT",
	1213: "ER_LOCK_DEADLOCK", 1215: "ER_CANNOT_ADD_FOREIGN", 1227: "ER_SPECIFIC_ACCESS_DENIED_ERROR", 1264: "ER_WARN_DATA_OUT_OF_RANGE",
	1265: "WARN_DATA_TRUNCATED", 1292: "ER_TRUNCATED_WRONG_VALUE", 1364: "ER_NO_DEFAULT_FOR_FIELD",
	1366: "ER_TRUNCATED_WRONG_VALUE_FOR_FIELD", 1406: "ER_DATA_TOO_LONG", 1451: "ER_ROW_IS_REFERENCED_2", 1452: "ER_NO_REFERENCED_ROW_2",
	1644: "ER_SIGNAL_EXCEPTION", 1792: "ER_CANT_EXECUTE_IN_READ_ONLY_TRANSACTION", 3819: "ER_CHECK_CONSTRAINT_VIOLATED",
	4025: "ER_CONSTRAINT_FAILED",
}

// mysqlNames finds the names in a message. Each pattern is tied to an end of the text that no value can reach.
var (
	foreignKey = lazy.MustCompile("^[^(]*\\(`[^`]*`\\.`(?P<table>[^`]*)`, CONSTRAINT `(?P<constraint>[^`]*)`")
	mysqlNames = map[uint16]lazy.Regexp{
		1048: lazy.MustCompile(`^Column '(?P<column>[^']*)'`),
		1050: lazy.MustCompile(`^Table '(?P<table>[^']*)'`),
		1062: lazy.MustCompile(` for key '(?P<constraint>[^']*)'$`),
		1146: lazy.MustCompile(`^Table '(?P<table>[^']*)'`),
		1451: foreignKey,
		1452: foreignKey,
		3819: lazy.MustCompile(`^Check constraint '(?P<constraint>[^']*)'`),
		4025: lazy.MustCompile("^CONSTRAINT `(?P<constraint>[^`]*)`"),
	}
)

// quotedSource matches a syntax error's quotation of the statement from its first string, or from Slipway's own note, on.
var quotedSource = lazy.MustCompile(`(?s)( near ['"].*?)(?:['"]|\n?; (?:SHOW WARNINGS|SET @slipway_ran)).*?(' at line \d+|")$`)

func withoutStrings(message string) string {
	return quotedSource.ReplaceAllString(message, "$1...$2")
}

// Notice is something that the server says of a statement without failing it.
type Notice struct {
	Text string
	// Query finds the statement, which takes a look at all of a long query. It is empty if that is not known.
	Query func() script.Query
}

func (p *pinned) Listen(hear func(Notice)) { p.hear = hear }

func (p *postgres) onNotice(_ *pgconn.PgConn, n *pgconn.Notice) {
	isRoutine := n.SeverityUnlocalized == "NOTICE" && n.Routine != "exec_stmt_raise" && strings.HasSuffix(n.Message, ", skipping")
	if p.hear != nil && !isRoutine {
		p.hear(Notice{
			Text:  n.SeverityUnlocalized + ": " + n.Message + advice((*pgconn.PgError)(n)),
			Query: func() script.Query { return p.running.Blame(0, p.completed) },
		})
	}
}

// routineNotes are what MySQL and MariaDB say when IF EXISTS or IF NOT EXISTS has them skip something.
var routineNotes = []int{1007, 1008, 1050, 1051, 1060, 1061, 1091, 1146, 1304, 1305, 1359, 1360, 1537, 1826, 1973, 1974, 3162, 3163, 4092}

func (m *mysql) warn(q script.Query, level string, code int, message string) {
	if level == "Note" && slices.Contains(routineNotes, code) {
		return
	}
	m.hear(Notice{Text: fmt.Sprintf("%s %d: %s", strings.ToUpper(level), code, message), Query: func() script.Query { return q }})
}
