package migrate_test

import (
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/test/testenv"
	"github.com/slipway-k8s/slipway/migrate"
)

func TestFilesAsTheyAreSaved(t *testing.T) {
	keep := func(s string) string { return s }
	variants := map[string]struct{ name, text func(string) string }{
		"BOM":        {keep, func(s string) string { return "\ufeff" + s }},
		"CRLF":       {keep, func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") }},
		"CR":         {keep, func(s string) string { return strings.ReplaceAll(s, "\n", "\r") }},
		"no newline": {keep, strings.TrimSpace},
		"UTF-16": {keep, func(s string) string {
			data, _ := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune("\ufeff"+s)))
			return string(data)
		}},
		"padded":   {func(s string) string { return fmt.Sprintf("%020s", s) }, keep},
		"capitals": {strings.ToUpper, func(s string) string { return strings.ReplaceAll(s, "goose Up", "goose UP") }},
	}
	onEveryServer(t, func(t *testing.T, d db) {
		for suffix, prefix := range map[string]string{".sql": up, ".up.sql": ""} {
			for variant, v := range variants {
				newRunner(t, d.url, files{
					v.name("9_a" + suffix):  v.text(prefix + "CREATE TABLE a (s text);\n"),
					v.name("10_b" + suffix): v.text(prefix + "-- it's; fine\nINSERT INTO a VALUES ('é\n$1 ? %s');\n"),
					"10_b.down.sql":         "DROP TABLE a;", "10_b" + suffix + "~": "x", "._10_b" + suffix: "\x00",
					"README.md": "# notes", "schema.sql": "x", "1_notes.txt": "x", "old/8_c" + suffix: "x",
				}).exits(t, 0)
				if got := d.values(t, "SELECT s FROM a"); got != "é\n$1 ? %s" {
					t.Errorf("%s, %s: got %q", suffix, variant, got)
				}
				d.exec(t, "DROP TABLE IF EXISTS a, goose_db_version, schema_migrations")
			}
		}
	})
}

func TestConfigMapMount(t *testing.T) {
	t.Parallel()
	d := postgres(t)
	r := newRunner(t, d.url, nil)
	gooseSet().write(t, filepath.Join(r.dir, "..2026_01_02_03_04_05.678"))
	must(t, os.Symlink("..2026_01_02_03_04_05.678", filepath.Join(r.dir, "..data")))
	for name := range gooseSet() {
		must(t, os.Symlink(filepath.Join("..data", name), filepath.Join(r.dir, name)))
	}
	r.succeeds(t)
	d.expect(t, gooseVersions, "0 1 2 10")
}

func TestOutputOfPgDump(t *testing.T) {
	t.Parallel()
	original := postgres(t)
	original.exec(t, `CREATE TABLE a (n serial PRIMARY KEY, s text); INSERT INTO a (s) VALUES (E'x;\\ COMMIT; ''');
		CREATE FUNCTION f(x int) RETURNS int LANGUAGE sql RETURN CASE WHEN x > 0 THEN 1 END`)
	dump := func(d db, args ...string) string {
		output, err := exec.Command(testenv.Tool(t, "pg_dump"), append(args, "--exclude-table=goose*", "--exclude-table=schema_m*", d.url)...).Output()
		must(t, err)
		return string(output)
	}
	// The dump empties the search path, which the next file must not inherit.
	const next = "INSERT INTO a (s) VALUES ('next');"
	text := dump(original, "--inserts")
	for _, set := range []files{{"1_dump.sql": up + text, "2_b.sql": up + next}, {"1_dump.up.sql": text, "2_b.up.sql": next}} {
		d := postgres(t)
		newRunner(t, d.url, set).succeeds(t)
		d.expect(t, "SELECT n || s || f(n) FROM a", `1x;\ COMMIT; '1 2next1`)
	}
	newRunner(t, postgres(t).url, files{"1_dump.up.sql": dump(original)}).exits(t, 2, "COPY FROM stdin", "--inserts")
}

func TestOutputOfMysqldump(t *testing.T) {
	onMySQL(t, func(t *testing.T, d db) {
		const dump = "/*M!999999\\- enable the sandbox mode */ \n-- MariaDB dump 10.19\n" +
			"/*!40101 SET NAMES utf8mb4 */;\n/*!40014 SET @OLD_FOREIGN_KEY_CHECKS=@@FOREIGN_KEY_CHECKS, FOREIGN_KEY_CHECKS=0 */;\n" +
			"DROP TABLE IF EXISTS `a`;\nCREATE TABLE `a` (\n  `s` text,\n  `b` int,\n  FOREIGN KEY (`b`) REFERENCES `b` (`n`)\n) ENGINE=InnoDB;\n" +
			"LOCK TABLES `a` WRITE;\n/*!40000 ALTER TABLE `a` DISABLE KEYS */;\nINSERT INTO `a` VALUES ('it\\'s; so',1);\n/*!40000 ALTER TABLE `a` ENABLE KEYS */;\nUNLOCK TABLES;\n" +
			"CREATE TABLE `b` (`n` int PRIMARY KEY);\n\n-- Dump completed\n"
		const next = "INSERT INTO b VALUES (@@foreign_key_checks);"
		for _, set := range []files{{"1_dump.sql": up + dump, "2_b.sql": up + next}, {"1_dump.up.sql": dump, "2_b.up.sql": next}} {
			d := d.another(t)
			newRunner(t, d.url, set).succeeds(t)
			d.expect(t, "SELECT s FROM a JOIN b ON b.n = a.b", "it's; so")
		}
	})
}

func TestRoutinesKeepTheirBodies(t *testing.T) {
	onEveryServer(t, func(t *testing.T, d db) {
		routine := "CREATE PROCEDURE p() LANGUAGE sql BEGIN ATOMIC\nINSERT INTO a SELECT CASE WHEN true THEN 1 END;\nINSERT INTO a VALUES (2);\nEND;\n"
		if d.isMySQL {
			routine = "CREATE PROCEDURE p()\nBEGIN\nIF true THEN\nINSERT INTO a SELECT CASE WHEN true THEN 1 END;\nEND IF;\nCOMMIT;\nINSERT INTO a VALUES (2);\nEND;\n"
		}
		for _, set := range []files{
			{"1_a.up.sql": "CREATE TABLE a (n int);\n" + routine + "CALL p();"},
			{"1_a.sql": up + "CREATE TABLE a (n int);\n-- +goose StatementBegin\n" + routine + "-- +goose StatementEnd\nCALL p();"},
		} {
			newRunner(t, d.url, set).succeeds(t)
			d.expect(t, "SELECT n FROM a", "1 2")
			d.exec(t, "DROP PROCEDURE p; DROP TABLE a")
		}
	})
}

func TestFilesThatChangeTheSession(t *testing.T) {
	t.Parallel()
	d := postgres(t)
	role := "owner_" + d.name
	d.exec(t, "CREATE ROLE "+role+"; CREATE SCHEMA app AUTHORIZATION "+role)
	newRunner(t, d.url, files{
		"1_a.sql": noTx + "SET ROLE " + role + ";\nSET search_path = app;\nCREATE TABLE a (n int);\nCREATE INDEX CONCURRENTLY i ON a (n);\nCREATE TABLE b (n int);",
		"2_b.sql": noTx + "SET SESSION AUTHORIZATION " + role + ";\nVACUUM app.a;\nCREATE TABLE app.c (n int);",
		"3_c.sql": up + "CREATE TABLE d AS SELECT current_setting('lock_timeout');",
	}).succeeds(t)
	d.expect(t, "SELECT concat_ws(':', schemaname, tablename, tableowner) FROM pg_tables WHERE length(tablename) = 1 ORDER BY 1",
		fmt.Sprintf("app:a:%[1]s app:b:%[1]s app:c:%[1]s public:d:postgres", role))
	d.expect(t, "TABLE d", "2s")
}

func TestFileWithItsOwnCommitFailsWhole(t *testing.T) {
	t.Parallel()
	d := postgres(t)
	d.exec(t, "CREATE TABLE a (n int UNIQUE DEFERRABLE INITIALLY DEFERRED)")
	r := newRunnerOverTables(t, d.url, files{"1_a.up.sql": "BEGIN;\nINSERT INTO a VALUES (1), (1);\nCOMMIT;\n"})
	r.exits(t, 1, "1_a.up.sql: duplicate key")
	d.expect(t, migrateVersion, "")

	files{"1_a.up.sql": "SELECT 1;\nCREATE INDEX CONCURRENTLY i ON a (n);"}.write(t, r.dir)
	r.exits(t, 2, "1_a.up.sql:2: CREATE INDEX CONCURRENTLY i ON a (n) cannot run in a transaction", "a file of its own")
	files{"1_a.up.sql": "SELECT 1;\nALTER DATABASE postgres SET TABLESPACE pg_default;"}.write(t, r.dir)
	r.exits(t, 1, "cannot run inside a transaction block", "a file of its own")
}

func TestSubstitutedValuesAreNotPrinted(t *testing.T) {
	const password = "hunter2hunter2"
	t.Setenv("APP_PASSWORD", password)
	d := postgres(t)
	for text, code := range map[string]int{
		"SELECT '${APP_PASSWORD}'::int;": 1, "SELECT ${APP_PASSWORD};": 1, "SELECT '${APP_PASSWORD}'": 2, "SELECT '" + password + "', ${UNSET?};": 2,
	} {
		if output := newRunner(t, d.url, files{"1_a.sql": up + "-- +goose ENVSUB ON\n" + text}).exits(t, code, "1_a.sql"); strings.Contains(output, password) {
			t.Error(output)
		}
	}
}

func TestOfflineChecks(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		files  files
		engine string
		code   int
		want   string
	}{
		{files: files{"V1__init.sql": ""}, code: 2, want: "holds Flyway migrations, and sql reads only goose, golang-migrate, dbmate and plain files\nhint: run Flyway itself, with commands"},
		{files: files{"20240101_a.sql": "-- migrate:up\n-- migrate:down\n"}},
		{files: files{"1_a.sql": "-- +migrate Up\n"}, code: 2, want: "sql-migrate"},
		{files: files{"1_a.sql": "SELECT 1;", "atlas.sum": ""}, code: 2, want: "Atlas"},
		{files: files{"1_a/migration.sql": "", "migration_lock.toml": ""}, code: 2, want: "Prisma"},
		{files: files{"0001_initial.py": ""}, code: 2, want: "Django"},
		{files: files{"20240101_a.rb": ""}, code: 2, want: "Rails"},
		{files: files{}, code: 2, want: "holds no migrations"},
		{files: files{"1_a.sql": "SELECT 1;"}, code: 2, want: "has no -- +goose Up line"},
		{files: files{"1_a.sql": up, "2_b.up.sql": ""}, code: 2, want: "holds both"},
		{files: files{"1_a.sql": up, "01_b.sql": up}, code: 2, want: "version 1 is also that of 01_b.sql"},
		{files: files{"1_a.up.sql": up + "-- +goose Down\nDROP TABLE a;"}, code: 2, want: "would run its down section"},
		{files: files{"1_a.sql": up + "-- +goose StatementBegin\n"}, code: 2, want: "missing '-- +goose StatementEnd'"},
		{files: files{"1_a.sql": up + strings.Repeat("x", 5<<20)}, code: 2, want: "limit of 4 MiB"},
		{files: files{"1_a.up.sql": "a\x00"}, code: 2, want: "NUL bytes"},
		{files: files{"1_a.sql": up + "\nDO $$ BEGIN\nPERFORM 1;\nEND $$;"}, engine: "postgres", code: 2, want: "1_a.sql:3: the statement ends inside"},
		{files: files{"1_a.up.sql": "SELECT 1;\n\\connect x\n"}, engine: "postgres", code: 2, want: "1_a.up.sql:2: backslash"},
		{files: files{"1_a.up.sql": "discard all"}, engine: "postgres", code: 2, want: "give up the migration lock"},
		{files: files{"1_a.up.sql": "BEGIN; ROLLBACK;"}, engine: "postgres", code: 2, want: "without committing"},
		{files: files{"1_a.up.sql": "DELIMITER //\n"}, engine: "mysql", code: 2, want: "DELIMITER"},
		{files: files{"1_a.sql": up + "-- +goose ENVSUB ON\nSELECT ${ONLY_IN_THE_JOB?};"}},
	} {
		r := newRunner(t, "", c.files)
		_, reporter := r.database()
		source, err := migrate.Open(r.dir, migrate.Options{})
		if err == nil {
			err = source.Check(c.engine, reporter)
		}
		reporter.Error(err)
		if output := r.output.String(); problem.ExitCode(err) != c.code || !strings.Contains(output, c.want) {
			t.Errorf("want exit code %d and %q, got:\n%s", c.code, c.want, output)
		}
	}
}

func TestOversizedFileIsRefusedUnread(t *testing.T) {
	t.Parallel()
	r := newRunner(t, postgres(t).url, files{"1_a.sql": up})
	must(t, os.Truncate(filepath.Join(r.dir, "1_a.sql"), 1<<36))
	r.exits(t, 2, "over the limit of 32 MiB")
}
