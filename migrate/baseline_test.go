package migrate_test

import (
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/test/testenv"
	"github.com/slipway-k8s/slipway/migrate"
)

const (
	threeUsers = "CREATE TABLE users (id int PRIMARY KEY); INSERT INTO users VALUES (1), (2), (3)"
	userIDs    = "SELECT id FROM users ORDER BY id"
)

// dumpAndMore would leave user 4 alone if its first file ran, and fail if its second did.
var dumpAndMore = map[int]string{
	1: "DROP TABLE IF EXISTS users;\nCREATE TABLE users (id int PRIMARY KEY);",
	2: "INSERT INTO users VALUES (3);",
	5: "INSERT INTO users VALUES (4);",
}

func TestExistingDatabaseIsGuardedAndThenBaselined(t *testing.T) {
	inEveryFormat(t, func(t *testing.T, d db, r *runner, add func(map[int]string)) {
		d.exec(t, threeUsers)
		add(dumpAndMore)
		writes := r.countWrites(t)
		r.exits(t, 3, "has tables but no history", ".users", "set sql.baseline")
		if _, err := r.do(t.Context(), migrate.Database.Plan); err == nil {
			t.Error("the plan was not refused")
		}

		r.options.Baseline = new(int64(2))
		planned := r.plans(t)
		same(t, writes.Load(), 0)
		if len(planned.Baselined) != 2 || len(planned.Files) != 1 || planned.From != -1 || planned.To != 5 {
			t.Errorf("got %+v", planned)
		}
		same(t, r.succeeds(t), planned)
		d.expect(t, userIDs, "1 2 3 4")

		// With history, it does nothing.
		writes.Store(0)
		r.options.Baseline = new(int64(9))
		same(t, r.succeeds(t), migrate.Result{From: 5, To: 5, Digest: planned.Digest})
		same(t, writes.Load(), 0)
		add(map[int]string{7: "INSERT INTO users VALUES (7);"})
		r.succeeds(t)
		d.expect(t, userIDs, "1 2 3 4 7")
	})
}

func TestBaselineDoesNothingOnAnEmptyDatabase(t *testing.T) {
	onEveryServer(t, func(t *testing.T, d db) {
		// Neither an empty history nor a neighbour's tables make it less so.
		d.exec(t, "CREATE TABLE flyway_schema_history (n int); CREATE SCHEMA other_"+d.name+"; CREATE TABLE other_"+d.name+".users (id int)")
		if !d.isMySQL {
			d.exec(t, "CREATE TABLE spatial (n int); ALTER EXTENSION plpgsql ADD TABLE spatial")
		}
		r := newRunner(t, d.url, inFormat("goose", dumpAndMore))
		r.options.Baseline = new(int64(2))
		if result := r.succeeds(t); len(result.Baselined) > 0 {
			t.Errorf("got %+v", result)
		}
		d.expect(t, userIDs, "3 4")
	})
}

func TestTablesOutsideTheSearchPathCountIfTheFilesNameThem(t *testing.T) {
	t.Parallel()
	for _, text := range []string{
		"DROP TABLE IF EXISTS app.users;", "SET search_path = app;\nTRUNCATE users;", "DROP SCHEMA app CASCADE;",
		`UPDATE "app" . users SET id = -id;`, "DO $$ BEGIN EXECUTE format('TRUNCATE app.%I', 'users'); END $$;",
	} {
		d := postgres(t)
		d.exec(t, "CREATE SCHEMA app; SET LOCAL search_path = app; "+threeUsers)
		r := newRunner(t, d.url, files{"1_a.up.sql": text})
		r.exits(t, 3, "one is app.users")
		r.options.Baseline = new(int64(1))
		r.succeeds(t)
		d.expect(t, "SELECT count(*) FROM app.users", "3")
	}
	d := postgres(t)
	d.exec(t, "CREATE SCHEMA app; CREATE SCHEMA app_2; SET LOCAL search_path = app; "+threeUsers)
	if output := newRunner(t, d.url, files{"1_a.up.sql": "SET search_path = app_2; DROP TABLE IF EXISTS users;"}).exits(t, 0); strings.Contains(output, "warning") {
		t.Error(output)
	}
}

func TestPlatformsTablesAreNoReasonForABaseline(t *testing.T) {
	onEveryServer(t, func(t *testing.T, d db) {
		auth := "auth_" + d.name
		d.exec(t, "CREATE SCHEMA "+auth+"; CREATE TABLE "+auth+".accounts (id int)")
		r := newRunner(t, d.url, files{"1_a.up.sql": "CREATE TABLE users AS SELECT id FROM " + auth + ".accounts;"})
		r.exits(t, 3, "one is "+auth+".accounts")
		r.options.Baseline = new(int64(1))
		same(t, r.succeeds(t).Files, []string{"1_a.up.sql"})
	})
}

func TestTablesAndNoHistoryAreRefusedWhateverTheFilesSay(t *testing.T) {
	onEveryServer(t, func(t *testing.T, d db) {
		d.exec(t, threeUsers+"; CREATE SCHEMA tool_"+d.name+"; CREATE TABLE tool_"+d.name+".__drizzle_migrations (n int)")
		for _, text := range []string{
			"", "SELECT 1;", "CREATE TABLE other (n int);", "UPDATE users SET id = id * 100;", "INSERT INTO users VALUES (4);", "CALL purge();",
		} {
			r := newRunner(t, d.url, files{"1_a.up.sql": text})
			writes := r.countWrites(t)
			r.exits(t, 3, "has tables but no history", "the last file that the schema already has, or to 0")
			same(t, writes.Load(), 0)
			if !d.isMySQL {
				r.exits(t, 3, "tool_"+d.name+".__drizzle_migrations (Drizzle)")
			}
		}
		// A history table with nothing in it is no history.
		d.exec(t, "CREATE TABLE schema_migrations (version bigint, dirty boolean); CREATE TABLE _sqlx_migrations (n int)")
		newRunner(t, d.url, files{"1_a.up.sql": ""}).exits(t, 3, "._sqlx_migrations (SQLx)")

		r := newRunner(t, d.url, files{"20240101_a.up.sql": "DELETE FROM users;"})
		r.options.Baseline = new(int64(1))
		r.exits(t, 3, "the baseline is 1, but the first file is 20240101_a.up.sql")
		d.expect(t, userIDs, "1 2 3")
		r.options.Baseline = new(int64(0))
		r.succeeds(t)
		d.expect(t, userIDs, "")
	})
}

// A run with baseline: 0 may have begun a history by the time that the right version is set.
func TestBaselineThatComesTooLateIsSaid(t *testing.T) {
	onEveryServer(t, func(t *testing.T, d db) {
		d.exec(t, threeUsers)
		r := newRunner(t, d.url, inFormat("goose", map[int]string{1: "SELECT 1;", 2: "CREATE TABLE users (id int);", 3: "INSERT INTO users VALUES (4);"}))
		r.options.Baseline = new(int64(0))
		r.exits(t, 1, "already exists")
		r.options.Baseline = new(int64(2))
		_, hint, _ := strings.Cut(r.exits(t, 1, "has a history already, so the baseline does not cover 002_step.sql"), "run: ")
		statement, _, _ := strings.Cut(hint, "\n")
		d.exec(t, statement)
		if output := r.exits(t, 0); strings.Contains(output, "warning") {
			t.Error(output)
		}
		d.expect(t, userIDs, "1 2 3 4")
	})
}

func TestBaselineOverAnotherServicesTablesIsSaid(t *testing.T) {
	t.Parallel()
	d := postgres(t)
	d.exec(t, "CREATE TABLE orders (id int)")
	r := newRunner(t, d.url, inFormat("goose", dumpAndMore))
	r.options.Baseline = new(int64(2))
	r.plans(t)
	contains(t, r.output.String(), "has none of the tables that the baseline's files create", "sql.baseline: 0")
}

func TestBaselineSurvivesAKillAtEveryRequest(t *testing.T) {
	onEveryServer(t, func(t *testing.T, d db) {
		r := newRunner(t, d.url, inFormat("goose", dumpAndMore))
		r.options = migrate.Options{Baseline: new(int64(2))}
		for n, reached := int64(1), true; reached && !t.Failed(); n++ {
			d.exec(t, threeUsers)
			reached, _ = interrupt(t, r, n, testenv.CutDuring)
			r.succeeds(t)
			d.expect(t, userIDs, "1 2 3 4")
			d.expect(t, gooseVersions, "0 1 2 5")
			d.expect(t, "SELECT origin FROM goose_db_version_slipway_files ORDER BY version", "baseline baseline ran")
			d.exec(t, "DROP TABLE users, goose_db_version, goose_db_version_slipway_files")
		}
	})
}

// The tables that a killed first file leaves must not be taken for a database to baseline.
func TestHalfAFirstFileIsNoReasonForABaseline(t *testing.T) {
	inEveryFormat(t, func(t *testing.T, d db, r *runner, add func(map[int]string)) {
		r.options.Baseline = new(int64(1))
		add(map[int]string{1: "CREATE TABLE users (id int);\nCOMMIT;\nINSERT INTO users SELECT n FROM late;"})
		r.exits(t, 1, "late")
		d.exec(t, "CREATE TABLE late (n int); INSERT INTO late VALUES (7)")
		r.succeeds(t)
		d.expect(t, userIDs, "7")
	})
}

func TestBaselineSurvivesARace(t *testing.T) {
	check := func(t *testing.T, d db, url string) {
		d.exec(t, threeUsers)
		all := raceWith(t, url, inFormat("dbmate", dumpAndMore).write(t, t.TempDir()), migrate.Options{Baseline: new(int64(2))})
		same(t, strings.Join(append(all.Baselined, all.Files...), " "), "001_step.sql 002_step.sql 005_step.sql")
		d.expect(t, userIDs, "1 2 3 4")
		d.expect(t, "SELECT version FROM schema_migrations ORDER BY 1", "001 002 005")
	}
	onEveryServer(t, func(t *testing.T, d db) { check(t, d, d.url) })
	t.Run("pgbouncer", func(t *testing.T) {
		t.Parallel()
		server := testenv.Database(t)
		check(t, fromPostgres(server), testenv.PgBouncer(t, server, "transaction"))
	})
}

func TestBaselinedFilesNeedNotBeRunnable(t *testing.T) {
	t.Parallel()
	d := postgres(t)
	d.exec(t, threeUsers)
	r := newRunner(t, d.url, files{"1_dump.sql": up + "COPY users FROM stdin;\n1\n\\.\n", "2_code.go": "package m", "3_c.sql": up + "INSERT INTO users VALUES (4);"})
	r.options.Baseline = new(int64(2))
	r.succeeds(t)
	d.expect(t, gooseVersions, "0 1 2 3")
}

func TestDumpThatHoldsTheHistoryTable(t *testing.T) {
	const create = "CREATE TABLE schema_migrations (version bigint NOT NULL PRIMARY KEY, dirty boolean NOT NULL);\n"
	onEveryServer(t, func(t *testing.T, d db) {
		for _, middle := range []string{create, "DROP TABLE schema_migrations;\n"} {
			newRunner(t, d.url, files{"1_init.up.sql": "CREATE TABLE a (id int);\n" + middle}).exits(t, 3, "1_init.up.sql:2", "the history table", "schema_migrations")
		}
		d.expectTables(t, "")
		r := newRunner(t, d.url, files{"1_init.up.sql": "CREATE TABLE a (id int);\nDROP TABLE IF EXISTS schema_migrations;\n" + create + "CREATE TABLE z (id int);\n"})
		if d.isMySQL {
			r.exits(t, 3, "1_init.up.sql:2 drops the history table "+d.name+".schema_migrations", "--ignore-table")
			d.expectTables(t, "")
			files{"1_init.up.sql": strings.Replace(create, "TABLE", "TABLE IF NOT EXISTS", 1)}.write(t, r.dir)
		}
		r.succeeds(t)
		d.expect(t, migrateVersion, "1")
	})
}
