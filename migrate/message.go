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
		return fmt.Sprintf("%s (error %d)", myErr.Message, myErr.Number)
	}
	pgErr, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return err.Error()
	}
	// The detail is left out: it quotes rows, and a Job's log has more readers than the table.
	return fmt.Sprintf("%s (SQLSTATE %s)", pgErr.Message, pgErr.Code)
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
