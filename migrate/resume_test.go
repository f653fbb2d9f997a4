package migrate_test

import (
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/internal/test/testenv"
)

func TestStatementMarkedDoneAndThenDeleted(t *testing.T) {
	t.Parallel()
	d := postgres(t)
	d.exec(t, "CREATE PROCEDURE p() LANGUAGE plpgsql AS $$ BEGIN COMMIT; RAISE 'no'; END $$")
	r := newRunnerOverTables(t, d.url, files{"1_a.sql": noTx + "CREATE TABLE a (n int);\nCALL p();\nCREATE TABLE b (n int);"})
	d.exec(t, advice(t, r.exits(t, 3), "done"))
	files{"1_a.sql": noTx + "CREATE TABLE a (n int);\nCREATE TABLE b (n int);"}.write(t, r.dir)
	d.exec(t, advice(t, r.exits(t, 3, "to go on with 1_a.sql:4 (CREATE TABLE b"), "todo"))
	r.succeeds(t)
	d.expectTables(t, "a b goose_db_version")
}

func TestResumeNeverUsesALostValue(t *testing.T) {
	onMySQL(t, func(t *testing.T, d db) {
		for _, c := range []struct{ before, after, lost string }{
			{"SET @id = (SELECT 1);", "INSERT INTO a VALUES (@id);\nSET @id = (SELECT 2);", "@id"},
			{"SET @id = (SELECT 1);", "SET @id = (SELECT @id + 1);", "@id"},
			{"SET @id = (SELECT 1);\nSET @copy = @id;", "INSERT INTO a VALUES (@copy);", "@id"},
			{"INSERT INTO a VALUES (1);", "SET @p = LAST_INSERT_ID();\nINSERT INTO a VALUES (@p);", "last_insert_id"},
			{"SET @id = (SELECT 1);", "SET @id = (SELECT 2);\nINSERT INTO a VALUES (@id);", ""},
		} {
			d := d.another(t)
			d.exec(t, "CREATE TABLE a (n int); CREATE TABLE x (n int)")
			r := newRunnerOverTables(t, d.url, files{"1_a.up.sql": c.before + "\nCREATE TABLE x (n int);\n" + c.after})
			r.exits(t, 1, "already exists")
			d.exec(t, "DROP TABLE x")
			if c.lost == "" {
				r.succeeds(t)
			} else {
				r.exits(t, 3, "uses "+c.lost)
			}
		}
	})
}

func TestSettingFromABlockIsNotLostSilently(t *testing.T) {
	t.Parallel()
	server := testenv.Database(t)
	d := fromPostgres(server)
	d.exec(t, "CREATE SCHEMA app")
	r := newRunner(t, testenv.PgBouncer(t, server, "transaction"), files{
		"1_a.up.sql": "DO $$ BEGIN EXECUTE 'SET search_path TO app'; END $$; COMMIT; CREATE TABLE a (n int);",
	})
	r.exits(t, 3, "uses a setting made inside a block")
	r.connection.URL = d.url
	r.succeeds(t)
	d.expect(t, "SELECT count(*) FROM app.a", "0")
}

func TestHistoryTableInTheURL(t *testing.T) {
	t.Parallel()
	d := postgres(t)
	d.exec(t, "CREATE SCHEMA app")
	set := files{"1_a.up.sql": "SELECT 1"}
	newRunnerOverTables(t, d.url+"?x-migrations-table=app.history", set).succeeds(t)
	d.expect(t, `SELECT version FROM public."app.history"`, "1")
	newRunnerOverTables(t, d.url+"?x-migrations-table=%22app%22.%22history%22&x-migrations-table-quoted=1", set).succeeds(t)
	d.expect(t, "SELECT version FROM app.history", "1")
}

func TestMySQLCallStaysInItsTransaction(t *testing.T) {
	onMySQL(t, func(t *testing.T, d db) {
		d.exec(t, "CREATE TABLE a (n int); INSERT INTO a VALUES (7); CREATE PROCEDURE p() INSERT INTO a VALUES (8); CREATE PROCEDURE commits() COMMIT")
		r := newRunnerOverTables(t, d.url, files{"1_a.sql": up + "DELETE FROM a;\nSET @role = 1;\nCALL p();\nINSERT INTO a (typo) VALUES (1);"})
		r.exits(t, 1, "1_a.sql:5")
		d.expect(t, "SELECT n FROM a", "7")
		files{"1_a.sql": up + "DELETE FROM a;\nCALL commits();\nINSERT INTO a (typo) VALUES (1);"}.write(t, r.dir)
		r.exits(t, 3, "part of it may have taken effect")
	})
}

func TestMySQLConditionalDDL(t *testing.T) {
	onMySQL(t, func(t *testing.T, d db) {
		d.exec(t, "CREATE TABLE a (n int); INSERT INTO a VALUES (1), (1)")
		idiom := func(ddl string) string {
			return "SET @s = (SELECT IF(1, '" + ddl + "', 'DO 0'));\nPREPARE st FROM @s;\nEXECUTE st;\nDEALLOCATE PREPARE st;\n"
		}
		r := newRunnerOverTables(t, d.url, files{"1_a.up.sql": idiom("CREATE TABLE b (n int)") + idiom("ALTER TABLE a ADD UNIQUE (n)")})
		r.options.LockTimeout = time.Second
		r.exits(t, 1, "1_a.up.sql:7", "Duplicate entry")
		d.exec(t, "DELETE FROM a")
		release := d.hold(t, "SELECT * FROM a")
		r = &runner{connection: r.connection, dir: r.dir, options: r.options}
		wait := r.start(t.Context())
		r.says(t, "steps aside")
		release()
		must(t, wait())
		d.expect(t, migrateVersion, "1")
	})
}

func TestMySQLDropOfSeveralTables(t *testing.T) {
	onMySQL(t, func(t *testing.T, d db) {
		d.exec(t, "CREATE TABLE a (n int); CREATE TABLE b (n int PRIMARY KEY); CREATE TABLE c (n int, FOREIGN KEY (n) REFERENCES b (n))")
		r := newRunnerOverTables(t, d.url, files{"1_a.up.sql": "DROP TABLE a, b;"})
		r.exits(t, 3, "part of it may have taken effect")
	})
}

func TestMySQLFilesThatMustNotTripTheBookkeeping(t *testing.T) {
	onMySQL(t, func(t *testing.T, d db) {
		u, err := url.Parse(d.url)
		must(t, err)
		u.User = url.UserPassword("no_drop_"+d.name, "password")
		d.exec(t, "CREATE USER "+u.User.Username()+" IDENTIFIED BY 'password'; GRANT SELECT, INSERT, UPDATE, DELETE, CREATE, ALTER ON "+d.name+".* TO "+u.User.Username())
		r := newRunner(t, u.String(), files{
			"1_a.up.sql": "SET SQL_SAFE_UPDATES = 1;\nCREATE TABLE a (n int);\nCREATE TABLE b (n int);",
			"2_b.up.sql": "/*!80016 ALTER TABLE a ADD m int */;\nCREATE TABLE c (n int);",
		})
		r.succeeds(t)
		r.succeeds(t)
		d.expect(t, migrateVersion, "2")
		d.expect(t, "SELECT count(*) FROM schema_migrations_slipway", "0")
	})
}

func TestSyntaxErrorsDoNotQuoteStrings(t *testing.T) {
	onEveryServer(t, func(t *testing.T, d db) {
		for _, text := range []string{"CREATE USER app MISSPELT BY 'hunter2';", "CREATE TABLE 'hunter2';", "CREATE TABLE a (n int) MISSPELT;"} {
			output := newRunner(t, d.url, files{"1_a.up.sql": text}).exits(t, 1)
			if strings.Contains(output, "hunter2") || strings.Contains(output, "slipway_ran") {
				t.Error(output)
			}
		}
	})
}
