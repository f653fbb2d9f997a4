package migrate_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/test/testenv"
	"github.com/slipway-k8s/slipway/migrate"
)

var twoFiles = map[int]string{1: "CREATE TABLE users (id int PRIMARY KEY);", 5: "INSERT INTO users VALUES (5);"}

func TestEditedFileIsRefused(t *testing.T) {
	inEveryFormat(t, func(t *testing.T, d db, r *runner, add func(map[int]string)) {
		add(twoFiles)
		first := r.succeeds(t)

		for _, name := range first.Files {
			text, err := os.ReadFile(filepath.Join(r.dir, name))
			must(t, err)
			tidied := strings.NewReplacer(" (", " /* why */ (\n\t", "DROP TABLE users", "DROP TABLE IF EXISTS users").Replace(string(text))
			files{name: "\ufeff-- it's tidier\r\n" + strings.ReplaceAll(tidied+"\n\n", "\n", "\r\n")}.write(t, r.dir)
		}
		writes := r.countWrites(t)
		same(t, r.succeeds(t), migrate.Result{From: 5, To: 5, Digest: first.Digest})

		add(map[int]string{5: "INSERT INTO users VALUES (6);", 9: "INSERT INTO users VALUES (9);"})
		output := r.exits(t, 3, first.Files[1]+" has been edited since it was applied")
		if _, err := r.do(t.Context(), migrate.Database.Plan); problem.ExitCode(err) != 3 {
			t.Errorf("the plan gave %v", err)
		}
		same(t, writes.Load(), 0)
		d.exec(t, output[strings.LastIndex(output, "UPDATE "):])
		r.succeeds(t)
		d.expect(t, userIDs, "5 9")
	})
}

func TestFileThatIsEditedDuringAWaitIsRefused(t *testing.T) {
	t.Parallel()
	d := postgres(t)
	r := newRunner(t, d.url, inFormat("goose", twoFiles))
	r.succeeds(t)
	const gooseKey = "4097083626"
	release := d.hold(t, "SELECT pg_advisory_xact_lock("+gooseKey+")")
	wait := r.start(t.Context())
	r.says(t, "waiting")
	inFormat("goose", map[int]string{5: "INSERT INTO users VALUES (6);"}).write(t, r.dir)
	release()
	same(t, problem.ExitCode(wait()), 3)
	contains(t, r.output.String(), "has been edited")
}

func TestEditThatIsTakenBackWhileConnectingIsNotRefused(t *testing.T) {
	t.Parallel()
	d := postgres(t)
	r := newRunner(t, d.url, inFormat("goose", twoFiles))
	r.succeeds(t)
	inFormat("goose", map[int]string{1: "SELECT 1;"}).write(t, r.dir)
	r.connection.URL = testenv.SQLProxy(t, d.url, func(request []byte) testenv.Cut {
		if strings.Contains(string(request), "is_applied") {
			inFormat("goose", twoFiles).write(t, r.dir)
		}
		return testenv.NoCut
	}, nil)
	same(t, r.succeeds(t).Adopted, nil)
}

func TestEmptyFileThatIsFilledLaterIsRefused(t *testing.T) {
	inEveryFormat(t, func(t *testing.T, _ db, r *runner, add func(map[int]string)) {
		add(map[int]string{1: "-- to do"})
		r.succeeds(t)
		add(map[int]string{1: "CREATE TABLE users (id int);"})
		r.exits(t, 3, "has been edited")
	})
}

func TestChecksumOfTheWholeTextStaysValid(t *testing.T) {
	onEveryServer(t, func(t *testing.T, d db) {
		r := newRunner(t, d.url, files{"7_a.up.sql": "SELECT 1;\r\n"})
		before := r.succeeds(t)
		d.exec(t, "UPDATE schema_migrations_slipway_files SET checksum = '17db4fd369edb9244b9f91d9aeed145c3d04ad8ba6e95d06247f07a63527d11a'")
		same(t, r.succeeds(t), migrate.Result{From: 7, To: 7, Digest: before.Digest, Adopted: before.Files})
		d.expect(t, "SELECT origin FROM schema_migrations_slipway_files", "ran")
		files{"7_a.up.sql": "SELECT 1; -- why"}.write(t, r.dir)
		r.succeeds(t)
	})
}

func TestUserWhoMayNotKeepChecksums(t *testing.T) {
	onEveryServer(t, func(t *testing.T, d db) {
		owner := newRunner(t, d.url, inFormat("goose", twoFiles))
		owner.options.NoChecksums = true
		before := owner.succeeds(t)
		user := "limited_" + d.name
		if d.isMySQL {
			d.exec(t, "CREATE USER "+user+" IDENTIFIED BY 'hunter2'; GRANT SELECT, INSERT ON "+d.name+".* TO "+user)
		} else {
			d.exec(t, "CREATE USER "+user+" PASSWORD 'hunter2'; REVOKE CREATE ON SCHEMA public FROM public; "+
				"GRANT SELECT, INSERT ON ALL TABLES IN SCHEMA public TO "+user)
		}
		r := &runner{connection: migrate.Connection{URL: d.url, User: user, Password: "hunter2"}, dir: owner.dir}
		same(t, r.plans(t), migrate.Result{From: 5, To: 5, Digest: before.Digest})
		r.exits(t, 0, "this user may not keep checksums")

		// Its own files still run, also once another user has made the table.
		for version := 6; version <= 7; version++ {
			inFormat("goose", map[int]string{version: fmt.Sprintf("INSERT INTO users VALUES (%d);", version)}).write(t, r.dir)
			r.exits(t, 0, "this user may not keep checksums")
			owner.options.NoChecksums = false
			owner.succeeds(t)
		}
		d.expect(t, userIDs, "5 6 7")
	})
}

func TestLateFileWithChecksums(t *testing.T) {
	inEveryFormat(t, func(t *testing.T, d db, r *runner, add func(map[int]string)) {
		add(twoFiles)
		before := r.succeeds(t)
		add(map[int]string{3: "INSERT INTO users VALUES (3);\nCOMMIT;\nINSERT INTO users SELECT n FROM late;"})
		r.exits(t, 3, "is not applied, but the later version 5 is", "allowOutOfOrder")

		r.options.AllowOutOfOrder = true
		planned := r.plans(t)
		r.exits(t, 1, "late")
		d.exec(t, "CREATE TABLE late (n int); INSERT INTO late VALUES (4)")
		same(t, r.succeeds(t), planned)
		same(t, r.succeeds(t), migrate.Result{From: 5, To: 5, Digest: planned.Digest})
		d.expect(t, userIDs, "3 4 5")
		if planned.Digest == before.Digest {
			t.Error("the schema changed, and its digest did not")
		}
	})
}

func TestTurningChecksumsOnAdoptsTheFiles(t *testing.T) {
	onEveryServer(t, func(t *testing.T, d db) {
		for format, table := range map[string]string{"goose": "goose_db_version", "golang-migrate": "schema_migrations", "dbmate": "schema_migrations"} {
			d := d.another(t)
			r := newRunner(t, d.url, inFormat(format, twoFiles))
			r.options.NoChecksums = true
			before := r.succeeds(t)
			if _, err := d.Exec("SELECT 1 FROM " + table + "_slipway_files"); err == nil {
				t.Error("checksums were kept")
			}

			r.options.NoChecksums = false
			want := migrate.Result{From: 5, To: 5, Digest: before.Digest, Adopted: before.Files}
			same(t, r.plans(t), want)
			same(t, r.succeeds(t), want)

			// The tool itself, or a run without checksums, may have a turn.
			r.options.NoChecksums = true
			inFormat(format, map[int]string{6: "INSERT INTO users VALUES (6);", 7: "INSERT INTO users VALUES (7);"}).write(t, r.dir)
			next := r.succeeds(t)
			r.options.NoChecksums = false
			same(t, r.succeeds(t), migrate.Result{From: 7, To: 7, Digest: next.Digest, Adopted: next.Files})
			d.expect(t, userIDs, "5 6 7")
		}
	})
}

func TestFileThatTheToolUndidMayBeEditedAndRunAgain(t *testing.T) {
	t.Parallel()
	for format, down := range map[string]string{"goose": "DELETE FROM goose_db_version WHERE version_id = 5", "golang-migrate": "UPDATE schema_migrations SET version = 1"} {
		d := postgres(t)
		r := newRunner(t, d.url, inFormat(format, twoFiles))
		r.succeeds(t)
		d.exec(t, "DELETE FROM users; "+down)
		inFormat(format, map[int]string{5: "INSERT INTO users VALUES (6);"}).write(t, r.dir)
		r.succeeds(t)
		r.succeeds(t)
		d.expect(t, userIDs, "6")
	}
}

// These tables are stored data: a later release must read what this one wrote.
func TestChecksumTableIsPinned(t *testing.T) {
	onEveryServer(t, func(t *testing.T, d db) {
		for table, options := range map[string]migrate.Options{"schema_migrations_slipway_files": {}, "slipway_migrations": {Format: "plain"}} {
			d := d.another(t)
			r := newRunner(t, d.url, files{`7_it's \ é?.up.sql`: "SELECT 1;\r\n"})
			r.options = options
			r.succeeds(t)
			schema := map[bool]string{true: d.name, false: "public"}[d.isMySQL]
			d.expect(t, "SELECT column_name FROM information_schema.columns WHERE table_schema = '"+schema+"' AND table_name = '"+table+"' ORDER BY ordinal_position",
				"version name checksum origin recorded_at duration_ms")
			d.expect(t, "SELECT concat_ws('|', version, name, checksum, origin) FROM "+table+" WHERE duration_ms >= 0 AND recorded_at > '2025-01-01'",
				`7|7_it's \ é?.up.sql|ce909e14d85d487e40dcc8d66b1c2c5add2f9a244679d3d9ae54bb28b251ada3|ran`)
			if options.Format == "plain" {
				d.expectTables(t, table)
			}
		}
	})
}

func TestPlainAndDbmateConvergeFromADropAtEveryRequest(t *testing.T) {
	t.Parallel()
	for _, format := range []string{"plain", "dbmate"} {
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			d := postgres(t)
			r := newRunner(t, d.url, inFormat(format, map[int]string{1: "CREATE TABLE log (n int); INSERT INTO log VALUES (1); COMMIT; INSERT INTO log VALUES (2);"}))
			r.options = migrate.Options{Format: format, Table: "history", Baseline: new(int64(1))}
			for n, reached := int64(1), true; reached && !t.Failed(); n++ {
				var err error
				reached, err = interrupt(t, r, n, testenv.CutAfter)
				must(t, err)
				d.expect(t, "SELECT n FROM log", "1 2")
				d.expect(t, "SELECT version::int FROM history", "1")
				d.exec(t, "DROP TABLE log, history")
				d.expectTables(t, "")
			}
		})
	}
}

func TestTwoServicesThatShareAHistory(t *testing.T) {
	onEveryServer(t, func(t *testing.T, d db) {
		const hint = "give each its own sql.table"
		first := newRunner(t, d.url, gooseSet())
		first.succeeds(t)

		alike := newRunner(t, d.url, files{"1_orders.sql": up + "CREATE TABLE orders (n int);"})
		alike.options.NoChecksums = true
		if output := alike.exits(t, 0, "has none of the tables that they create", hint); strings.Contains(output, "rollback") {
			t.Error(output)
		}
		alike.options.NoChecksums = false
		alike.exits(t, 3, "version 1 was applied from 1_a.sql, and 1_orders.sql is another file", hint)
		newRunner(t, d.url, files{"5_orders.sql": up}).exits(t, 3, "none of the history's versions has a file here", hint)
		newRunner(t, d.url, files{"20_orders.sql": up}).exits(t, 3, "is at version 10, which no file has", hint)

		must(t, os.Remove(filepath.Join(first.dir, "10_c.sql")))
		first.exits(t, 0, "ahead of the files", "this is usual after a rollback")
	})
}
