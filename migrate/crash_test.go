package migrate_test

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/test/testenv"
	"github.com/slipway-k8s/slipway/migrate"
)

// Every statement of the mixed sets leaves a row in log, so one that ran twice or never shows.
func mixedGooseSet() files {
	return files{
		"1_plain.sql": up + "CREATE TABLE log (n int);\nINSERT INTO log VALUES (1);\n",
		"2_own.sql":   up + "BEGIN;\nINSERT INTO log VALUES (2);\nCOMMIT;\nSET application_name = '3';\nINSERT INTO log VALUES (current_setting('application_name')::int);\n",
		"3_index.sql": noTx + "CREATE INDEX CONCURRENTLY log_n ON log (n);\nINSERT INTO log VALUES (4);\n",
	}
}

func mixedMigrateSet() files {
	return files{
		"1_own.up.sql":     "BEGIN; CREATE TABLE log (n int); CREATE INDEX old ON log (n); INSERT INTO log VALUES (1), (2); COMMIT; BEGIN; INSERT INTO log VALUES (3), (4); COMMIT;",
		"2_unnamed.up.sql": "CREATE INDEX CONCURRENTLY ON log (n)",
		"3_drop.up.sql":    "DROP INDEX CONCURRENTLY old",
	}
}

// interrupt migrates through a proxy that cuts the nth request, and reports whether there was one.
// With CutAfter the connection drops and the same run must recover. With the others it is killed.
func interrupt(t *testing.T, of *runner, n int64, cut testenv.Cut) (reached bool, err error) {
	t.Helper()
	var requests atomic.Int64
	victim := make(chan *testenv.Process, 1)
	kill := func() {
		if cut != testenv.CutAfter {
			(<-victim).Stop()
		}
	}
	url := testenv.SQLProxy(t, of.connection.URL, func([]byte) testenv.Cut {
		if requests.Add(1) == n {
			return cut
		}
		return testenv.NoCut
	}, kill)
	if cut == testenv.CutAfter {
		r := &runner{dir: of.dir, options: of.options}
		r.connection.URL = url
		_, err = r.migrate(t.Context())
		return requests.Load() >= n, err
	}
	process := of.spawn(t, url)
	victim <- process
	if code := process.Wait(); code > 0 {
		t.Fatalf("exit code %d:\n%s", code, process.Output())
	}
	return requests.Load() >= n, nil
}

var cuts = map[string]testenv.Cut{"killed": testenv.CutDuring, "dropped": testenv.CutAfter}

// A kill just before a request is, to the server, a drop just after the one before it.
func TestPostgresConvergesFromACutAtEveryRequest(t *testing.T) {
	t.Parallel()
	for format, set := range map[string]files{"goose": mixedGooseSet(), "golang-migrate": mixedMigrateSet()} {
		for how, cut := range cuts {
			t.Run(format+"/"+how, func(t *testing.T) {
				t.Parallel()
				d := postgres(t)
				r := newRunner(t, d.url, set)
				for n, reached := int64(1), true; reached && !t.Failed(); n++ {
					var err error
					reached, err = interrupt(t, r, n, cut)
					must(t, err)
					if cut != testenv.CutAfter {
						r.succeeds(t)
					}
					d.expect(t, "SELECT n FROM log", "1 2 3 4")
					d.expect(t, "SELECT indisvalid FROM pg_index WHERE indrelid = 'log'::regclass", "true")
					if format == "goose" {
						d.expect(t, gooseVersions, "0 1 2 3")
						d.expectTables(t, "goose_db_version log")
					} else {
						d.expect(t, migrateVersion, "3")
						d.expectTables(t, "log schema_migrations")
					}
					d.exec(t, "DROP TABLE IF EXISTS log, goose_db_version, schema_migrations")
					if t.Failed() || !reached {
						t.Logf("request %d", n)
					}
				}
			})
		}
	}
}

func TestMySQLConvergesFromACutAtEveryRequest(t *testing.T) {
	onMySQL(t, func(t *testing.T, d db) {
		const statements = "CREATE TABLE log (n int);\nINSERT INTO log VALUES (1);\nALTER TABLE log ADD m int;\nINSERT INTO log (n) VALUES (2);\n"
		for how, set := range map[string]files{"killed": {"1_a.up.sql": statements}, "dropped": {"1_a.sql": up + statements}} {
			t.Run(how, func(t *testing.T) {
				t.Parallel()
				d := d.another(t)
				r := newRunner(t, d.url, set)
				for n, reached := int64(1), true; reached && !t.Failed(); n++ {
					var err error
					reached, err = interrupt(t, r, n, cuts[how])
					must(t, err)
					r.succeeds(t)
					d.expect(t, "SELECT n FROM log WHERE m IS NULL", "1 2")
					d.exec(t, "DROP TABLE IF EXISTS log, goose_db_version, schema_migrations")
					d.expectTables(t, "")
					if t.Failed() || !reached {
						t.Logf("request %d", n)
					}
				}
			})
		}
	})
}

// The record travels with the commit, and yet a run knows when it was stopped before that.
func TestFileThatIsStoppedBeforeItsCommitIsNotInDoubt(t *testing.T) {
	t.Parallel()
	const deaf = `CREATE TABLE gate (); CREATE FUNCTION deaf() RETURNS int LANGUAGE plpgsql AS $$
		BEGIN LOCK TABLE gate; RETURN 2; EXCEPTION WHEN query_canceled THEN RETURN 2; END $$`
	for name, locked := range map[string]string{"at its record": "goose_db_version", "in a statement that goes on": "gate"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := postgres(t)
			r := newRunner(t, d.url, files{"1_a.sql": up + "CREATE TABLE log (n int);"})
			r.options.LockTimeout = testenv.Patience
			r.succeeds(t)
			d.exec(t, deaf)
			files{"2_b.sql": up + "INSERT INTO log VALUES (deaf());"}.write(t, r.dir)
			release := d.hold(t, "LOCK TABLE "+locked+" IN SHARE MODE")
			ctx, cancel := context.WithCancel(t.Context())
			results := make(chan migrate.Result)
			go func() {
				result, _ := r.migrate(ctx)
				results <- result
			}()
			d.await(t, lockWaits, "1")
			cancel()
			result := <-results
			release()
			same(t, result.Partial, "")
			same(t, result.Files, nil)
			d.expect(t, "SELECT count(*) FROM log", "0")
		})
	}
}

// cutAt returns a URL on which the first request that holds the text is cut.
func cutAt(t *testing.T, url, text string, cut testenv.Cut, onCut func()) string {
	t.Helper()
	var done atomic.Bool
	return testenv.SQLProxy(t, url, func(request []byte) testenv.Cut {
		if strings.Contains(string(request), text) && !done.Swap(true) {
			return cut
		}
		return testenv.NoCut
	}, onCut)
}

// advice returns the statement that a refusal offers for the given state.
func advice(t *testing.T, output, state string) string {
	t.Helper()
	end := strings.Index(output, "SET state = '"+state+"'")
	if end < 0 {
		t.Fatalf("no advice for %s in:\n%s", state, output)
	}
	return output[strings.LastIndex(output[:end], "UPDATE "):end] + "SET state = '" + state + "'"
}

func TestUnknownOutcomeIsLeftToAPerson(t *testing.T) {
	onEveryServer(t, func(t *testing.T, d db) {
		d.exec(t, "CREATE TABLE log (n int)")
		procedure := "CREATE PROCEDURE batches() LANGUAGE plpgsql AS $$ BEGIN COMMIT; INSERT INTO log VALUES (2); END $$"
		if d.isMySQL {
			procedure = "CREATE PROCEDURE batches() INSERT INTO log VALUES (2)"
		}
		d.exec(t, procedure)
		set := files{"1_a.sql": noTx + "INSERT INTO log VALUES (1);\nCALL batches();\nINSERT INTO log VALUES (3);\n"}
		for state, want := range map[string]string{"todo": "1 2 3", "done": "1 3"} {
			r := newRunnerOverTables(t, d.url, set)
			var announced atomic.Bool
			r.connection.URL = testenv.SQLProxy(t, d.url, func(request []byte) testenv.Cut {
				if strings.Contains(string(request), "'running'") {
					announced.Store(true)
				}
				if strings.Contains(string(request), "CALL") && announced.Swap(false) {
					return testenv.CutBefore
				}
				return testenv.NoCut
			}, nil)
			r.exits(t, 3, "1_a.sql:4 (CALL batches ()) was cut short")
			r.connection.URL = d.url
			output := r.exits(t, 3, "1_a.sql:4 (CALL batches ()) was cut short")
			d.expect(t, "SELECT n FROM log", "1")
			_, err := r.do(t.Context(), migrate.Database.Plan)
			must(t, err)
			contains(t, r.output.String(), "warning: database/main: 1_a.sql:4 (CALL batches ()) is running now, or was cut short")

			d.exec(t, advice(t, output, state))
			r.succeeds(t)
			d.expect(t, "SELECT n FROM log", want)
			d.expectTables(t, "goose_db_version log")
			d.exec(t, "DELETE FROM log; DROP TABLE goose_db_version")
		}
	})
}

func TestMySQLGoesOnOnlyIfTheTableIsAsItWas(t *testing.T) {
	onMySQL(t, func(t *testing.T, d db) {
		d.exec(t, "CREATE TABLE a (n int); CREATE TABLE b (n int)")
		r := newRunnerOverTables(t, cutAt(t, d.url, "ADD x", testenv.CutBefore, nil), files{"1_a.up.sql": "ALTER TABLE a ADD x int"})
		r.succeeds(t)

		// Someone else's change is no proof that the statement ran.
		files{"2_b.up.sql": "ALTER TABLE a ADD y int"}.write(t, r.dir)
		r.connection.URL = cutAt(t, d.url, "ADD y", testenv.CutBefore, func() { _, _ = d.Exec("ALTER TABLE a ADD z int") })
		d.exec(t, advice(t, r.exits(t, 3, "2_b.up.sql:1 (ALTER TABLE a ADD y int) was cut short"), "todo"))
		d.expect(t, migrateVersion, "2 dirty")
		r.succeeds(t)
		d.expect(t, migrateVersion, "2")

		// A swap leaves every definition as it was, done or not.
		files{"3_c.up.sql": "RENAME TABLE a TO c, b TO a, c TO b"}.write(t, r.dir)
		r.connection.URL = cutAt(t, d.url, "RENAME", testenv.CutBefore, nil)
		r.exits(t, 3, "3_c.up.sql:1 (RENAME TABLE a TO c")
	})
}

func TestMySQLCommitsHalfAFile(t *testing.T) {
	onMySQL(t, func(t *testing.T, d db) {
		for name, prefix := range map[string]string{"1_a.sql": up, "1_a.up.sql": "-- a and b\n"} {
			d := d.another(t)
			file := func(first, second string) files {
				return files{name: prefix + "SET @n = 7;\nCREATE TABLE " + first + " (n int);\nCREATE TABLE b (n " + second + ");\nINSERT INTO a VALUES (@n);\n"}
			}
			r := newRunner(t, d.url, file("a", "nonsense"))
			for range 2 {
				if output := r.exits(t, 1, name+":4 (CREATE TABLE b", "nonsense"); strings.Contains(output, "already exists") {
					t.Fatal(output)
				}
			}
			file("other", "int").write(t, r.dir)
			r.exits(t, 3, "is partly applied, and that part of the file has changed")
			file("a", "int").write(t, r.dir)
			r.succeeds(t)
			d.expect(t, "SELECT n FROM a", "7")
		}
	})
}

func TestMySQLTableThatCannotRollBack(t *testing.T) {
	onMySQL(t, func(t *testing.T, d db) {
		d.exec(t, "CREATE TABLE a (n int PRIMARY KEY) ENGINE=MyISAM")
		r := newRunnerOverTables(t, d.url, files{"2_b.sql": up + "INSERT INTO a VALUES (2), (1);\n"})
		files{"1_a.sql": up + "INSERT INTO nowhere VALUES (1);\n"}.write(t, r.dir)
		r.exits(t, 1, "1_a.sql:2")
		files{"1_a.sql": up + "INSERT INTO a VALUES (1);\n"}.write(t, r.dir)
		r.exits(t, 3, "2_b.sql:2", "part of it may have taken effect", "Duplicate entry")
		r.exits(t, 3, "2_b.sql:2")
		d.expect(t, "SELECT n FROM a", "1 2")
	})
}

func TestSessionStateThatIsLostStopsAResume(t *testing.T) {
	onEveryServer(t, func(t *testing.T, d db) {
		d.exec(t, "CREATE TABLE work (n int); CREATE TABLE a (n int); INSERT INTO work VALUES (666)")
		set := files{"1_a.sql": noTx + "CREATE TEMPORARY TABLE work AS SELECT 1 AS n;\nINSERT INTO a SELECT n FROM work;\n"}
		r := newRunnerOverTables(t, cutAt(t, d.url, "INSERT INTO a", testenv.CutBefore, nil), set)
		output := r.exits(t, 3, "uses work, which ended with that session")
		d.expect(t, "SELECT n FROM a", "")

		d.exec(t, strings.TrimSpace(output[strings.LastIndex(output, "UPDATE "):]))
		r.succeeds(t)
		d.expect(t, "SELECT n FROM a", "1")
	})
}

func TestRollbackOverAFileThatIsPartWay(t *testing.T) {
	t.Parallel()
	d := postgres(t)
	old := newRunner(t, d.url, migrateSet())
	before := old.succeeds(t)
	r := newRunner(t, d.url, migrateSet())
	files{"11_d.up.sql": "INSERT INTO a VALUES (11); COMMIT; SELECT 1/0"}.write(t, r.dir)
	r.exits(t, 1, "division by zero")
	d.expect(t, migrateVersion, "11 dirty")

	if old.succeeds(t).Digest != before.Digest {
		t.Error("half a file changed the digest")
	}
	contains(t, old.output.String(), "has part of version 11, which the files lack")

	files{"11_d.up.sql": "INSERT INTO a VALUES (11); COMMIT; SELECT 1"}.write(t, r.dir)
	r.succeeds(t)
	d.expect(t, "SELECT n FROM a", "2 10 11")
	d.expect(t, migrateVersion, "11")
}

// The journal is stored data: a row that an earlier release wrote must go on working.
func TestJournalFormatIsPinned(t *testing.T) {
	onEveryServer(t, func(t *testing.T, d db) {
		r := newRunner(t, d.url, files{"7_a.sql": noTx + "CREATE TABLE a (n int);\nINSERT INTO b VALUES (1);\n"})
		r.exits(t, 1)
		d.expect(t, "SELECT concat_ws('|', version, previous, step, state, checksum, evidence) FROM goose_db_version_slipway",
			"7|-1|2|todo|ada50cc59ffeb9af9f86c9e82156721e:0d2dcac376f02d12f3df738c55c8f161|")
	})
}

func TestCancellationLeavesNothingInDoubt(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ file, waitsOn string }{
		"a transaction": {up + "INSERT INTO a VALUES (1);\nALTER TABLE a ADD m int;", "ALTER"},
		"an index":      {noTx + "INSERT INTO a VALUES (1);\nCREATE INDEX CONCURRENTLY i ON a (n);", "CREATE"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := postgres(t)
			d.exec(t, "CREATE TABLE a (n int)")
			release := d.hold(t, "DELETE FROM a WHERE n = 0")
			r := newRunnerOverTables(t, d.url, files{"1_a.sql": c.file})
			ctx, cancel := context.WithCancel(t.Context())
			wait := r.start(ctx)
			d.await(t, fmt.Sprintf("%s AND query LIKE '%s%%'", lockWaits, c.waitsOn), "1")
			cancel()
			d.await(t, fmt.Sprintf("%s AND query LIKE '%s%%'", lockWaits, c.waitsOn), "0")
			release()
			if err := wait(); problem.ExitCode(err) != 1 {
				t.Fatalf("got %v", err)
			}
			contains(t, r.output.String(), "error: database/main: interrupted after waiting", "1_a.sql:")
			d.expect(t, advisoryLocks, "0")
			d.expect(t, invalidIndexes, "")
			r.succeeds(t)
			d.expect(t, "SELECT n FROM a", "1")
		})
	}
}

func TestKilledClientDoesNotKeepItsLock(t *testing.T) {
	t.Parallel()
	d := postgres(t)
	r := newRunner(t, d.url, files{"1_a.sql": up + "SELECT pg_sleep(3600);"})
	victim := r.spawn(t, d.url)
	d.await(t, sleepers, "1")
	victim.Stop()
	d.await(t, advisoryLocks, "0")
}
