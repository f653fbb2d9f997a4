package migrate

import (
	"errors"
	"fmt"

	mysqldriver "github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5/pgconn"
)

// serverMessage returns the database's own words for an error.
func serverMessage(err error) string {
	if myErr, ok := errors.AsType[*mysqldriver.MySQLError](err); ok {
		return fmt.Sprintf("%s (error %d)", withoutStrings(myErr.Message), myErr.Number)
	}
	pgErr, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return err.Error()
	}
	// The detail is left out: it quotes rows, and a Job's log has more readers than the table.
	return fmt.Sprintf("%s (SQLSTATE %s)", withoutStrings(pgErr.Message), pgErr.Code)
}

// isDenied reports whether the user lacks a privilege on a table.
func isDenied(err error) bool {
	myErr, fromMySQL := errors.AsType[*mysqldriver.MySQLError](err)
	pgErr, fromPostgres := errors.AsType[*pgconn.PgError](err)
	return fromMySQL && myErr.Number == 1142 || fromPostgres && pgErr.Code == "42501"
}

// quotedSource matches a syntax error's quotation of the statement from its first string, or from Slipway's own note, on.
var quotedSource = pattern(`(?s)( near ['"].*?)(?:['"]|\n?; SET @slipway_ran).*?(' at line \d+|")$`)

func withoutStrings(message string) string {
	return quotedSource().ReplaceAllString(message, "$1...$2")
}

// pinpoint narrows a query of several statements down to the one that the server objects to, if it says which.
func pinpoint(q query, err error) query {
	pgErr, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || pgErr.Position == 0 {
		return q
	}
	offset, characters := 0, int32(0)
	for offset = range q.text {
		if characters++; characters == pgErr.Position {
			break
		}
	}
	statements, _ := outline(q.text, postgresDialect{})
	for _, s := range statements {
		if s.start <= offset {
			q.head = s.head
		}
	}
	q.line = (&lineCounter{query: q}).lineOf(offset)
	return q
}
