package migrate_test

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/migrate"
)

var formats = []string{"goose", "golang-migrate", "dbmate", "plain"}

// validate does what the command of that name does.
func validate(t *testing.T, dir, format, engine string) (code int, output string) {
	t.Helper()
	var r runner
	_, reporter := r.database()
	source, err := migrate.Open(dir, migrate.Options{Format: format})
	if err == nil {
		err = source.Check(engine, reporter)
	}
	reporter.Error(err)
	return problem.ExitCode(err), r.output.String()
}

// beside validates versions 2 and 5 of each format with one more file.
func beside(t *testing.T, name, text string, check func(format string, code int, output string)) {
	t.Helper()
	for _, format := range formats {
		set := inFormat(format, map[int]string{2: "SELECT 2;", 5: "SELECT 5;"})
		set[name] = text
		code, output := validate(t, set.write(t, t.TempDir()), format, "")
		check(format, code, output)
	}
}

func TestDownFilesNeverRun(t *testing.T) {
	inEveryFormat(t, func(t *testing.T, d db, r *runner, add func(map[int]string)) {
		add(twoFiles)
		for _, name := range []string{
			"005_step_down.sql", "005_step.rollback.sql", "005_step.down (1).sql", "5-step-UNDO.sql", "005.undo.step.sql",
			"005_step_revert copy 2.sql", "005_other.down.sql", "005_step.Down.old.sql", "down/005_step.sql",
		} {
			files{name: "DROP TABLE users;"}.write(t, r.dir)
		}
		same(t, len(r.succeeds(t).Files), 2)
		d.expect(t, userIDs, "5")
	})
}

func TestDownFileWithNoUpFileIsAnError(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"7_x.down.sql", "7_x_down.sql", "7_x.rollback.sql", "7_x.down (1).sql", "7-undo.sql", "007.undo.x.sql"} {
		beside(t, name, "DROP TABLE users;", func(format string, code int, output string) {
			if code != 2 || !strings.Contains(output, name+": is named as a down file, and version 7 has no up file") {
				t.Errorf("%s, %s: %s", format, name, output)
			}
		})
	}
	// This one may be another author's migration.
	beside(t, "5_scale_down.sql", "SELECT 1;", func(_ string, _ int, output string) { contains(t, output, "version 5 is also that of") })
}

func TestWordsForUndoInOrdinaryNames(t *testing.T) {
	t.Parallel()
	for format, set := range map[string]files{
		"plain":          {"7_revert_flag.sql": "", "8_markdown.sql": "", "9_undo_log_table.sql": "", "10_scale_down.up.sql": ""},
		"goose":          {"7_scale_down.sql": up, "8_add_undo.sql": up},
		"dbmate":         {"7_allow_rollback.sql": "-- migrate:up\n-- migrate:down"},
		"golang-migrate": {"7_scale_down.up.sql": "", "8_v1.2_revert.up.sql": ""},
	} {
		r := newRunner(t, postgres(t).url, set)
		r.options.Format = format
		same(t, len(r.succeeds(t).Files), len(set))
	}
}

func TestWhatLooksLikeAMigrationIsNeverSkipped(t *testing.T) {
	t.Parallel()
	for name, text := range map[string]string{
		"V7__x.sql": "", "R__view.sql": "", "_7_x.sql": "", " 7_x.sql": "", "migration_7.sql": "", "7_x.sql.txt": "", "7_x.sql ": "",
		"7_x": "", "7_x.py": "", "7_x.slq": "", "99999999999999999999_x.sql": "", "x.up.sql": "",
		"users.sql": up, "orders.SQL": "\ufeff-- migrate:up\r\n", "new/users.sql": up,
		"2026/7_x.sql": "", "a/b/7_x.up.sql": "", "7_x/up.sql": "", "more/2_x.sql": "",
	} {
		beside(t, name, text, func(format string, code int, output string) {
			if code != 2 || !strings.Contains(output, name+": looks like a migration") {
				t.Errorf("%s, %q: %s", format, name, output)
			}
		})
	}
	for name, set := range map[string]files{
		"0000_init.sql: has version 0": {"0000_init.sql": up, "0001_more.sql": up},
		"2-b.sql: looks like":          {"1_a.sql": up, "2-b.sql": up},
		"2-b.up.sql: looks like":       {"1_a.up.sql": "", "2-b.up.sql": ""},
		"2_b.go: looks like":           {"1_a.up.sql": "", "2_b.go": ""},
	} {
		newRunner(t, "", set).exits(t, 2, name)
	}
}

func TestWhatIsNoMigrationIsIgnored(t *testing.T) {
	t.Parallel()
	for name, text := range map[string]string{
		"README.md": up, "7_notes.txt": "", "7_why.md": "", "schema.sql": up, "queries.sql": "SELECT 1;", "embed.go": "", "7_x_test.go": "",
		"7_x.sql.disabled": up, "7_x.sql~": up, ".7_x.sql.swp": "", "7_data.csv": "", "archive/1_old.sql": up, "old/deep/001_x.up.sql": "",
		".git/7_x.sql": up, "queries/users.sql": "SELECT 1;", "testdata/a/7_x.up.sql": "", "seeds/7_x.sql": "",
	} {
		beside(t, name, text, func(format string, code int, output string) {
			if code != 0 || output != "" {
				t.Errorf("%s, %q: %s", format, name, output)
			}
		})
	}
	dir := files{"1_a.sql": up, "1_a.sql.sha256": "", "mysql/1_a.sql": up}.write(t, t.TempDir())
	must(t, os.Symlink(".", filepath.Join(dir, "loop")))
	if code, output := validate(t, dir, "", ""); code != 0 {
		t.Error(output)
	}
}

func TestAnotherToolsFolderIsNamed(t *testing.T) {
	t.Parallel()
	for want, more := range map[string]files{
		"Drizzle itself, with commands in place of sql; to leave it for good, remove meta/_journal.json": {"meta/_journal.json": "{}"},
		"to leave it for good, remove atlas.sum":                                                         {"atlas.sum": ""},
		"to leave it for good, remove db.changelog.xml":                                                  {"db.changelog.xml": ""},
		"0001_b.sql:2: is written for Liquibase":                                                         {"0001_b.sql": "\n--Liquibase  formatted SQL\n--changeset a:1 context:test\nSELECT 1;"},
	} {
		set := files{"0000_a.sql": "SELECT 1;"}
		maps.Copy(set, more)
		code, output := validate(t, set.write(t, t.TempDir()), "plain", "")
		same(t, code, 2)
		contains(t, output, want)
	}
	for _, format := range []string{"", "plain", "golang-migrate"} {
		_, output := validate(t, files{"2024-01-05-100000_users/up.sql": "", "2024-01-05-100000_users/down.sql": ""}.write(t, t.TempDir()), format, "")
		contains(t, output, "holds Diesel migrations", "with commands")
	}
	// Atlas can also write files for goose to run.
	if code, output := validate(t, files{"1_a.sql": up, "atlas.sum": ""}.write(t, t.TempDir()), "", ""); code != 0 {
		t.Error(output)
	}
}

func TestValidateFindsWhatIsSureToFail(t *testing.T) {
	t.Parallel()
	const index = "CREATE INDEX CONCURRENTLY i ON a (n);\n"
	for _, c := range []struct{ name, text, want string }{
		{"1_a.sql", up + index, ":2: CREATE INDEX CONCURRENTLY i ON a (n) cannot run in a transaction"},
		{"1_a.sql", noTx + "-- +goose StatementBegin\n" + index + index + "-- +goose StatementEnd", ":4: CREATE INDEX"},
		{"1_a.sql", "-- migrate:up\nSELECT 1;\nVACUUM a;\n-- migrate:down", ":3: VACUUM a cannot run"},
		{"1_a.sql", "-- migrate:up transaction:false\nBEGIN;\n" + index + "COMMIT;\n-- migrate:down", ":3: CREATE INDEX"},
		{"1_a.up.sql", "SELECT 1;\nDROP INDEX CONCURRENTLY i;", "x-multi-statement"},
		{"1_a.up.sql", "DELIMITER //\n", "DELIMITER is the mysql client's"},
		{"1_a.up.sql", "\\i other.sql\n", "backslash commands"},
		{"1_a.up.sql", "SELECT 1;\nCOMMIT;\n" + index, ""},
		{"1_a.up.sql", "SELECT 1;\nREINDEX (VERBOSE) TABLE a;", ""},
	} {
		// A URL in a Secret does not tell the engine.
		for _, engine := range []string{"postgres", ""} {
			code, output := validate(t, files{c.name: c.text}.write(t, t.TempDir()), "", engine)
			if (code == 2) != (c.want != "") || !strings.Contains(output, c.want) {
				t.Errorf("%q on %q: got %d, %s", c.text, engine, code, output)
			}
		}
	}
	if code, output := validate(t, files{"1_a.up.sql": "CREATE DATABASE b;\nSELECT 'it\\'s';"}.write(t, t.TempDir()), "", ""); code != 0 {
		t.Errorf("MySQL could run it: %s", output)
	}
}
