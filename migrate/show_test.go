package migrate_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/migrate"
)

func TestPlanShowsTheStatements(t *testing.T) {
	t.Setenv("PIN", "42")
	for server, want := range map[string]string{
		"postgres": `-- database/main: 2_b.sql
BEGIN;
INSERT INTO a VALUES (***);
COMMIT;
BEGIN;
ALTER TABLE a ADD m int;
COMMIT;

-- database/main: 3_c.sql
-- waits for the rollout: it runs once no old pod is left
-- line 4 renames the column a.n
-- line 5 drops or renames: DROP VIEW v
BEGIN;
ALTER TABLE a RENAME COLUMN n TO o;
COMMIT;
BEGIN;
DROP VIEW v;
COMMIT;

`,
		"mysql": `-- database/main: 2_b.sql
START TRANSACTION;
INSERT INTO a VALUES (***);
COMMIT;
-- outside a transaction:
ALTER TABLE a ADD m int;

-- database/main: 3_c.sql
-- waits for the rollout: it runs once no old pod is left
-- line 4 renames the column a.n
-- line 5 drops or renames: DROP VIEW v
-- outside a transaction:
ALTER TABLE a RENAME COLUMN n TO o;
-- outside a transaction:
DROP VIEW v;

`} {
		r := newRunner(t, open(t, server).url, files{"1_a.sql": up + "CREATE TABLE a (n int);"})
		r.succeeds(t)
		files{
			"2_b.sql": up + "-- +goose ENVSUB ON\nINSERT INTO a VALUES (${PIN});\nCOMMIT;\nALTER TABLE a ADD m int; -- why\n-- +goose Down\nDROP TABLE a;",
			"3_c.sql": noTx + "-- slipway:finish\nALTER TABLE a RENAME COLUMN n TO o;\nDROP VIEW v;",
		}.write(t, r.dir)
		r.choose = func(context.Context, migrate.Pending) (int, error) { return 1, nil }
		writes := r.countWrites(t)
		var text strings.Builder
		_, err := r.do(t.Context(), func(d migrate.Database, ctx context.Context, s *migrate.Source) (migrate.Result, error) {
			d.Statements = &text
			return d.Plan(ctx, s)
		})
		must(t, err)
		same(t, text.String(), want)
		same(t, writes.Load(), 0)
	}
}

func TestPostgresMessagesReachTheLog(t *testing.T) {
	t.Parallel()
	output := newRunner(t, postgres(t).url, files{
		"1_a.up.sql": "CREATE TABLE a (n int);\nCREATE TABLE IF NOT EXISTS a (n int);\nDROP TABLE IF EXISTS b;\n" +
			"DO $$ BEGIN RAISE NOTICE 'no rows, skipping'; END $$;",
		"2_b.up.sql": "DO $$ BEGIN FOR i IN 1..500 LOOP RAISE NOTICE 'row %', i; END LOOP; END $$;",
		"3_c.up.sql": "SELECT 1;\nDO $$ BEGIN RAISE WARNING 'no owner' USING HINT = 'find one'; END $$;\n" +
			"DO $$ BEGIN RAISE 'not yet' USING DETAIL = 'three rows', HINT = 'backfill first'; END $$;",
	}).exits(t, 1,
		"1_a.up.sql:4 (DO ?): NOTICE: no rows, skipping", "2_b.up.sql: the server has more than 100 messages",
		"3_c.up.sql:2 (DO ?): WARNING: no owner; HINT: find one",
		"3_c.up.sql:3 (DO ?): not yet (SQLSTATE P0001); DETAIL: three rows; HINT: backfill first")
	if strings.Contains(output, "exist") || strings.Contains(output, "row 101") {
		t.Error(output)
	}
}

func TestMySQLWarningsReachTheLog(t *testing.T) {
	onMySQL(t, func(t *testing.T, d db) {
		output := newRunner(t, d.url, files{"1_a.up.sql": "CREATE TABLE a (n int PRIMARY KEY);\nCREATE TABLE IF NOT EXISTS a (n int);\n" +
			"DROP TABLE IF EXISTS b;\nINSERT IGNORE INTO a VALUES (7), (7);\nCREATE TABLE c IGNORE AS SELECT CAST('1x' AS SIGNED) AS n;\n" +
			"INSERT INTO a VALUES (8), (9);\nINSERT INTO a VALUES (ROW_COUNT());",
		}).exits(t, 0, "1_a.up.sql:4 (INSERT IGNORE", "WARNING 1062: Duplicate entry '7'", "1_a.up.sql:5 (CREATE TABLE c", "WARNING 1292")
		same(t, strings.Count(output, "warning: "), 2)
		d.expect(t, "SELECT n FROM a ORDER BY n", "2 7 8 9")
	})
}

func TestOnlyTheLogHasTheServersValues(t *testing.T) {
	onEveryServer(t, func(t *testing.T, d db) {
		r := newRunner(t, d.url, files{"1_a.up.sql": "CREATE TABLE a (s varchar(40), CONSTRAINT one UNIQUE (s));\n" +
			"INSERT INTO a VALUES ('zq'' for key ''zq'), ('zq'' for key ''zq');"})
		_, err := r.migrate(t.Context())
		contains(t, r.output.String(), "zq")
		stored := problem.From(problem.Unquoted(err, "show it"))
		if strings.Contains(stored.Error()+stored.Hint, "zq") || errors.As(stored, new(problem.Quote)) {
			t.Error(stored)
		}
		contains(t, stored.Error()+"\n"+stored.Hint, "database/main: 1_a.up.sql:2 (INSERT INTO a", "the log has more: show it", map[string]string{
			"postgres": "SQLSTATE 23505 UniqueViolation, table a, constraint one",
			"mysql":    "error 1062 ER_DUP_ENTRY, constraint a.one", "mariadb": "error 1062 ER_DUP_ENTRY, constraint one",
		}[d.server])
	})
}
