package migrate_test

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-k8s/slipway/internal/test/testenv"
	"github.com/slipway-k8s/slipway/migrate"
)

func gooseSet() files {
	return files{
		"1_a.sql":  up + "CREATE TABLE a (n int);\n-- +goose Down\nDROP TABLE a;\n",
		"2_b.sql":  up + "CREATE TABLE b (n int);\nINSERT INTO a VALUES (2);\n",
		"10_c.sql": up + "INSERT INTO a VALUES (10);\n",
	}
}

func migrateSet() files {
	return files{
		"1_a.up.sql":   "CREATE TABLE a (n int)",
		"1_a.down.sql": "DROP TABLE a",
		"2_b.up.sql":   "CREATE TABLE b (n int);\nINSERT INTO a VALUES (2);\n",
		"10_c.up.sql":  "INSERT INTO a VALUES (10); -- done",
	}
}

// The digests go into pod templates. If this test must change, every user's workloads restart.
func TestFirstRunAndItsPinnedDigest(t *testing.T) {
	onEveryServer(t, func(t *testing.T, d db) {
		got := newRunner(t, d.url, gooseSet()).succeeds(t)
		want := migrate.Result{From: -1, To: 10, Files: []string{"1_a.sql", "2_b.sql", "10_c.sql"}, Digest: "29186ee59865abdf5f37da40cefc9e7f"}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Error(diff)
		}
		d.expect(t, gooseVersions, "0 1 2 10")
		d.expect(t, "SELECT n FROM a", "2 10")
		d.expectTables(t, "a b goose_db_version")

		d.exec(t, "DROP TABLE a, b, goose_db_version")
		if got := newRunner(t, d.url, migrateSet()).succeeds(t); got.Digest != "917df3320d778ddbaa5c5c7742bc4046" {
			t.Errorf("golang-migrate's digest is %s", got.Digest)
		}
		d.expect(t, migrateVersion, "10")
		d.expect(t, "SELECT n FROM a", "2 10")
		d.expectTables(t, "a b schema_migrations")
	})
}

func TestRepeatRunAndPlanSendNoWrite(t *testing.T) {
	write := regexp.MustCompile(`\b(INSERT|UPDATE|DELETE|CREATE|DROP|ALTER|TRUNCATE|COMMIT)\b`)
	onEveryServer(t, func(t *testing.T, d db) {
		var writes atomic.Int64
		url := testenv.SQLProxy(t, d.url, func(request []byte) testenv.Cut {
			if write.Match(bytes.ToUpper(request)) {
				writes.Add(1)
			}
			return testenv.NoCut
		}, nil)
		for _, set := range []files{gooseSet(), migrateSet()} {
			r := newRunner(t, url, set)
			planned, err := r.do(t.Context(), migrate.Database.Plan)
			must(t, err)
			d.expectTables(t, "")
			if n := writes.Load(); n > 0 {
				t.Errorf("the plan sent %d writes", n)
			}
			first := r.succeeds(t)
			if diff := cmp.Diff(planned, first); diff != "" || writes.Swap(0) == 0 {
				t.Errorf("the run wrote nothing, or differs from its plan:\n%s", diff)
			}
			if again := r.succeeds(t); len(again.Files) > 0 || again.Digest != first.Digest || writes.Load() > 0 {
				t.Errorf("the repeat run sent %d writes and gave %+v", writes.Load(), again)
			}
			d.exec(t, "DROP TABLE IF EXISTS a, b, goose_db_version, schema_migrations")
		}
	})
}

func TestDatabaseAheadOfTheFiles(t *testing.T) {
	onEveryServer(t, func(t *testing.T, d db) {
		for newest, set := range map[string]files{"10_c.sql": gooseSet(), "10_c.up.sql": migrateSet()} {
			r := newRunner(t, d.url, set)
			before := r.succeeds(t)
			must(t, os.Remove(filepath.Join(r.dir, newest)))
			if after := r.succeeds(t); after.Digest != before.Digest {
				t.Error("the digest follows the files")
			}
			contains(t, r.output.String(), "warning: database/main: is at version 10, ahead of the files, which end at 2")
			d.expect(t, "SELECT n FROM a", "2 10")
			d.exec(t, "DROP TABLE a, b")
		}
	})
}

func TestFreshInstallMeetsAnOlderDatabase(t *testing.T) {
	onEveryServer(t, func(t *testing.T, d db) {
		d.exec(t, "CREATE TABLE a (n int); INSERT INTO a VALUES (1); CREATE TABLE schema_migrations (version bigint primary key, dirty boolean); INSERT INTO schema_migrations VALUES (1, false)")
		newRunner(t, d.url, files{"5_squashed.up.sql": "CREATE TABLE a (n int)"}).exits(t, 3, "is at version 1, which no file has")
		if got := newRunner(t, d.url, migrateSet()).succeeds(t); got.From != 1 || got.To != 10 {
			t.Errorf("got %+v", got)
		}
		d.expect(t, "SELECT n FROM a", "1 2 10")
	})
}

func TestOutOfOrderFile(t *testing.T) {
	onEveryServer(t, func(t *testing.T, d db) {
		r := newRunner(t, d.url, gooseSet())
		before := r.succeeds(t)
		files{"5_late.sql": up + "INSERT INTO a VALUES (5);"}.write(t, r.dir)
		r.exits(t, 3, "5_late.sql is not applied, but the later version 10 is", "allowOutOfOrder")
		r.options.AllowOutOfOrder = true
		if r.succeeds(t).Digest == before.Digest {
			t.Error("the digest did not change")
		}
		d.expect(t, gooseVersions, "0 1 2 10 5")
	})
}

func TestHistoriesThatAreRefused(t *testing.T) {
	onEveryServer(t, func(t *testing.T, d db) {
		r := newRunner(t, d.url, migrateSet())
		d.exec(t, "CREATE TABLE schema_migrations (version varchar(128) primary key)")
		r.exits(t, 3, "has the columns version, so it is not golang-migrate's", "commands")

		d.exec(t, "DROP TABLE schema_migrations; CREATE TABLE schema_migrations (version bigint primary key, dirty boolean); INSERT INTO schema_migrations VALUES (2, true)")
		r.exits(t, 3, "version 2 is marked dirty, and not by Slipway", "migrate force")
		d.expect(t, migrateVersion, "2 dirty")

		d.exec(t, "UPDATE schema_migrations SET dirty = false; INSERT INTO schema_migrations VALUES (1, false)")
		r.exits(t, 3, "has several rows")
		d.expectTables(t, "schema_migrations")
	})
}

func TestGoMigrations(t *testing.T) {
	t.Parallel()
	d := postgres(t)
	r := newRunner(t, d.url, gooseSet())
	r.succeeds(t)
	files{"11_d.sql": up + "INSERT INTO a VALUES (11);", "12_code.go": "package m", "13_x_test.go": "", "embed.go": ""}.write(t, r.dir)
	r.exits(t, 3, "12_code.go is pending", "commands")
	d.expect(t, gooseVersions, "0 1 2 10")

	d.exec(t, "INSERT INTO goose_db_version (version_id, is_applied) VALUES (11, true), (12, true)")
	r.exits(t, 0)
}

func TestRollbackNotedByAnEarlyGoose(t *testing.T) {
	t.Parallel()
	d := postgres(t)
	r := newRunner(t, d.url, gooseSet())
	r.succeeds(t)
	d.exec(t, "DELETE FROM a WHERE n = 10; INSERT INTO goose_db_version (version_id, is_applied) VALUES (10, false)")
	r.succeeds(t)
	r.succeeds(t)
	d.expect(t, "SELECT n FROM a", "2 10")
}

func TestAllFilesAreParsedBeforeAnyRuns(t *testing.T) {
	onEveryServer(t, func(t *testing.T, d db) {
		r := newRunner(t, d.url, gooseSet())
		files{"11_d.sql": up + "SELECT 1", "12_e.sql": "SELECT 1;"}.write(t, r.dir)
		r.exits(t, 2, "11_d.sql:2: a statement does not end with a semicolon", "12_e.sql:1: does not start with a -- +goose Up line")
		d.expectTables(t, "")
	})
}

func TestFailedFileIsNamedAndLeavesNoDirtyFlag(t *testing.T) {
	onEveryServer(t, func(t *testing.T, d db) {
		r := newRunner(t, d.url, migrateSet())
		files{"11_d.up.sql": "INSERT INTO a VALUES (11);\n\n-- why\nINSERT INTO nowhere VALUES ('private');"}.write(t, r.dir)
		r.exits(t, 1, "database/main: 11_d.up.sql:4 (INSERT INTO nowhere VALUES (?)): ", "exist")
		d.expect(t, migrateVersion, "10")
		d.expect(t, "SELECT n FROM a", "2 10")
		d.expectTables(t, "a b schema_migrations")

		files{"11_d.up.sql": "ALTER TABLE nowhere ADD m int"}.write(t, r.dir)
		r.exits(t, 1, "11_d.up.sql:1")
		d.expect(t, migrateVersion, "10")
		d.expectTables(t, "a b schema_migrations")
	})
}

func TestTableNamesStayText(t *testing.T) {
	onEveryServer(t, func(t *testing.T, d db) {
		for _, set := range []files{gooseSet(), migrateSet()} {
			r := newRunnerOverTables(t, d.url, set)
			r.options.Table = "h'i\"s`t?; --$1 %s " + map[bool]string{true: "g", false: "m"}[set["1_a.sql"] != ""]
			r.succeeds(t)
			if again := r.succeeds(t); len(again.Files) > 0 {
				t.Errorf("applied %v again", again.Files)
			}
			d.exec(t, "DROP TABLE a, b")
		}
		d.expectTables(t, "h'i\"s`t?; --$1 %s g h'i\"s`t?; --$1 %s m")
	})
}

func TestFileThatErasesTheHistoryIsNotAppliedForEver(t *testing.T) {
	t.Parallel()
	d := postgres(t)
	newRunner(t, d.url, files{
		"1_a.sql": up + "SELECT 1;",
		"2_b.sql": up + "DELETE FROM goose_db_version WHERE version_id > 0;",
	}).exits(t, 3, "1_a.sql")
	r := newRunner(t, d.url, files{"2_b.sql": up, "3_c.sql": up + "SELECT 1;", "4_d.sql": up + "DELETE FROM goose_db_version WHERE version_id = 3;"})
	r.options.AllowOutOfOrder, r.options.NoChecksums = true, true
	r.exits(t, 3, "3_c.sql was applied a moment ago")
}

func TestResultOfAFailedRunHasTheVersionReached(t *testing.T) {
	t.Parallel()
	for baseline, want := range map[int64]migrate.Result{
		0: {From: -1, To: 2, Files: []string{"001_step.sql", "002_step.sql"}},
		2: {From: -1, To: 2, Baselined: []string{"001_step.sql", "002_step.sql"}},
	} {
		d := postgres(t)
		d.exec(t, threeUsers)
		r := newRunner(t, d.url, inFormat("goose", map[int]string{1: "SELECT 1;", 2: "SELECT 2;", 3: "SELECT nothing;"}))
		r.options.Baseline = &baseline
		got, err := r.migrate(t.Context())
		if err == nil {
			t.Fatal("no error")
		}
		want.Digest = got.Digest
		same(t, got, want)
	}
}
