package migrate_test

import (
	"fmt"
	"strings"
	"testing"
)

func TestNoFormatRunsAnotherToolsDownSection(t *testing.T) {
	inEveryFormat(t, func(t *testing.T, d db, r *runner, add func(map[int]string)) {
		for tool, marker := range map[string]string{
			"goose": "-- +goose Down", "dbmate": "-- migrate:down", "sql-migrate": "-- +migrate Down", "tern": "---- create above / drop below ----",
		} {
			if strings.HasSuffix(t.Name(), "/"+tool) {
				continue
			}
			add(map[int]string{1: "CREATE TABLE a (id int);", 2: "CREATE TABLE b (id int);\n" + marker + "\nDROP TABLE b;"})
			r.exits(t, 2, "002_step", "is written for "+tool, "would run its down section")
		}
		d.expectTables(t, "")
	})
}

func TestNoHintLeadsToADownSection(t *testing.T) {
	t.Parallel()
	d := postgres(t)
	const dbmate = "-- migrate:up\nCREATE TABLE b (id int);\n\n-- migrate:down\nDROP TABLE b;\n"
	for _, above := range []string{"", up, noTx, up + "SELECT 1;\n"} {
		output := newRunner(t, d.url, files{"1_a.sql": up + "CREATE TABLE a (id int);", "2_b.sql": above + dbmate}).exits(t, 2, "2_b.sql:", "is written for dbmate")
		if strings.Contains(output, "+goose Up") {
			t.Error(output)
		}
	}
	// Files with no marker at the start are pointed to plain, which looks at each.
	r := newRunner(t, d.url, files{"1_a.sql": "CREATE TABLE a (id int);", "2_b.sql": dbmate})
	r.exits(t, 2, "set sql.format: plain")
	r.options.Format = "plain"
	r.exits(t, 2, "2_b.sql:4: is written for dbmate")
	d.expectTables(t, "")
}

func TestWhatGooseAppliesIsApplied(t *testing.T) {
	onEveryServer(t, func(t *testing.T, d db) {
		newRunner(t, d.url, files{
			"1_a.sql": up + "CREATE TABLE a (id int);\n\n-- +goose Down\nDROP TABLE a",
			"2_b.sql": up + "CREATE TABLE b (id int); /* why */\n/* and\nmore */\n-- +goose Down\n-- +goose StatementBegin\n",
		}).succeeds(t)
		d.expectTables(t, "a b goose_db_version")
	})
}

func TestDbmateAndPlainFiles(t *testing.T) {
	onEveryServer(t, func(t *testing.T, d db) {
		index := map[bool]string{true: "CREATE INDEX i ON a (n);", false: "CREATE INDEX CONCURRENTLY i ON a (n);"}[d.isMySQL]
		r := newRunner(t, d.url, files{
			"0.sql":       "-- migrate:up\nCREATE TABLE a (n int);\n-- migrate:down\nDROP TABLE a;",
			"02-two.sql":  "-- migrate:up\nINSERT INTO a VALUES (2);\n-- migrate:down\nDELETE FROM a;\n-- migrate:up transaction:false\n" + index + "\n-- migrate:down\n",
			"3_three.sql": "-- migrate:up\r\nINSERT INTO a VALUES (3)\r\n-- migrate:down",
		})
		r.succeeds(t)
		d.expect(t, "SELECT version FROM schema_migrations ORDER BY 1", "0 02 3")
		d.expect(t, "SELECT n FROM a", "2 3")
		d.expectTables(t, "a schema_migrations")

		d.exec(t, "INSERT INTO schema_migrations VALUES ('v4')")
		r.exits(t, 3, `has the version "v4"`)
		d.exec(t, "DROP TABLE a, schema_migrations; CREATE TABLE schema_migrations (version bigint, dirty boolean)")
		r.exits(t, 3, "is not dbmate's history table")

		r = newRunner(t, d.url, files{
			"000.sql": "CREATE TABLE a (n int)", "2-index.sql": index, "10_c.sql": "INSERT INTO a VALUES (10)",
			"10_c.down.sql": "DROP TABLE a",
		})
		r.options.Format = "plain"
		same(t, r.succeeds(t).Files, []string{"000.sql", "2-index.sql", "10_c.sql"})
		d.expect(t, "SELECT n FROM a", "10")
	})
}

func TestWhatWouldPassQuietlyIsSaid(t *testing.T) {
	t.Parallel()
	d := postgres(t)
	r := newRunner(t, d.url, migrateSet())
	r.options.AllowOutOfOrder, r.options.NoChecksums = true, true
	r.exits(t, 0, "allowOutOfOrder does nothing here", "set sql.checksums")
	const empty = "-- migrate:up\n-- migrate:down"
	newRunner(t, postgres(t).url, files{"9_a.sql": empty, "10_b.sql": empty}).exits(t, 0, "dbmate itself sorts their names as text")
}

func TestTheStatementThatFailedIsBlamed(t *testing.T) {
	onEveryServer(t, func(t *testing.T, d db) {
		const text = "CREATE TABLE a (id int); SELECT 1;;\nCREATE TABLE b (id int);\n%s\nCREATE TABLE c (id int);\n"
		for _, third := range []string{"CREATE TABLE b (id int);", "SELECT (SELECT 1 UNION SELECT 2);", "SELECT nothing;"} {
			newRunner(t, d.another(t).url, files{"1_a.up.sql": fmt.Sprintf(text, third)}).exits(t, 1, "1_a.up.sql:3 ("+third[:8])
		}
	})
}

func TestMultiStatementInTheURL(t *testing.T) {
	t.Parallel()
	d := postgres(t)
	r := newRunner(t, strings.Replace(d.url, "postgres://", "pgx5://", 1)+"?x-multi-statement=true", files{
		"1_a.up.sql": "CREATE TABLE a (id int, n int); CREATE TYPE mood AS ENUM ('a;b');",
		"2_i.up.sql": "CREATE INDEX CONCURRENTLY i ON a (id);\nCREATE INDEX CONCURRENTLY j ON a (n);\n",
		"3_t.up.sql": "ALTER TYPE mood ADD VALUE 'new'; SELECT 'new'::mood;\nBEGIN; INSERT INTO a VALUES (1); SELECT 1/0; COMMIT;",
	})
	r.exits(t, 1, "3_t.up.sql:2 (SELECT 1 / 0)")
	d.expect(t, "SELECT indexname FROM pg_indexes WHERE tablename = 'a' ORDER BY 1", "i j")
	d.expect(t, "SELECT count(*) FROM a", "0")
}
