package migrate_test

import (
	"context"
	"fmt"
	"hash/crc32"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/test/testenv"
	"github.com/slipway-k8s/slipway/migrate"
)

func TestEightRunsMeetOneConcurrentIndex(t *testing.T) {
	t.Parallel()
	for _, set := range []files{mixedGooseSet(), mixedMigrateSet()} {
		d := postgres(t)
		if applied := race(t, d.url, set.write(t, t.TempDir())); applied != 3 {
			t.Errorf("%d files were applied", applied)
		}
		d.expect(t, "SELECT n FROM log", "1 2 3 4")
		d.expect(t, "SELECT indisvalid FROM pg_index WHERE indrelid = 'log'::regclass", "true")
		d.expect(t, advisoryLocks, "0")
	}
}

// golang-migrate blocks on the lock, and an index build waits for that very statement.
func TestBuildGivesWayToAToolThatBlocksOnTheLock(t *testing.T) {
	t.Parallel()
	d := postgres(t)
	d.exec(t, "CREATE TABLE a (n int); ALTER DATABASE "+d.name+" SET deadlock_timeout = '50ms'")
	release := d.hold(t, "INSERT INTO a VALUES (1)")
	wait := newRunnerOverTables(t, d.url, files{"1_a.sql": noTx + "CREATE INDEX CONCURRENTLY i ON a (n);"}).start(t.Context())
	d.await(t, lockWaits, "1")
	tool := make(chan error, 1)
	go func() {
		_, err := d.Exec("SET deadlock_timeout = '1h'; SELECT pg_advisory_xact_lock(4097083626)")
		tool <- err
	}()
	d.await(t, lockWaits, "2")
	release()
	must(t, <-tool)
	must(t, wait())
	d.expect(t, "SELECT indisvalid FROM pg_index WHERE indrelid = 'a'::regclass", "true")
}

func TestEightRunsOnMySQL(t *testing.T) {
	onMySQL(t, func(t *testing.T, d db) {
		race(t, d.url, gooseSet().write(t, t.TempDir()))
		d.expect(t, "SELECT n FROM a", "2 10")
		d.expect(t, gooseVersions, "0 1 2 10")
	})
}

func TestInvalidIndexNeverCountsAsDone(t *testing.T) {
	t.Parallel()
	d := postgres(t)
	d.exec(t, `CREATE SCHEMA "S s"; CREATE TABLE "S s".a (n int); INSERT INTO "S s".a VALUES (1), (1)`)
	const build = `create unique index concurrently if not exists "An index" on "S s".A using btree (n);`
	r := newRunnerOverTables(t, d.url, files{"1_a.up.sql": build})
	r.exits(t, 1, "could not create unique index")
	d.expect(t, invalidIndexes, "")
	d.expect(t, migrateVersion, "")

	// Another tool's attempt leaves one behind.
	if _, err := d.Exec(build); err == nil {
		t.Fatal("the build succeeded")
	}
	d.exec(t, `DELETE FROM "S s".a`)
	r.succeeds(t)
	d.expect(t, `SELECT indisvalid FROM pg_index WHERE indrelid = '"S s".a'::regclass`, "true")
}

func TestInterruptedBuildsAreRepaired(t *testing.T) {
	t.Parallel()
	for statement, want := range map[string]string{
		"CREATE INDEX CONCURRENTLY j ON a (n)": "i j",
		"CREATE INDEX CONCURRENTLY ON a (n)":   "a_n_idx i",
		"REINDEX INDEX CONCURRENTLY i":         "i",
		"DROP INDEX CONCURRENTLY i":            "",
	} {
		t.Run(statement, func(t *testing.T) {
			t.Parallel()
			d := postgres(t)
			d.exec(t, "CREATE TABLE a (n int); CREATE INDEX i ON a (n)")
			release := d.hold(t, "INSERT INTO a VALUES (1)")
			r := newRunnerOverTables(t, d.url, files{"1_a.up.sql": statement})
			r.options.LockTimeout = time.Millisecond // which must not apply
			wait := r.start(t.Context())
			d.await(t, lockWaits+" AND now() - query_start > '100 ms'", "1")
			d.exec(t, "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'")
			release()
			must(t, wait())
			d.expect(t, "SELECT indexname FROM pg_indexes WHERE tablename = 'a' ORDER BY 1", want)
			d.expect(t, invalidIndexes, "")
		})
	}
}

func TestAlterBehindALongReader(t *testing.T) {
	onEveryServer(t, func(t *testing.T, d db) {
		d.exec(t, "CREATE TABLE a (n int)")
		release := d.hold(t, "SELECT * FROM a")
		r := newRunnerOverTables(t, d.url, files{"1_a.up.sql": "INSERT INTO a VALUES (1);\nALTER TABLE a ADD m int DEFAULT 5;"})
		r.options.LockTimeout = 200 * time.Millisecond
		wait := r.start(t.Context())
		queued := lockWaits
		if d.isMySQL {
			queued = "SELECT count(*) FROM information_schema.processlist WHERE db = database() AND state LIKE '%metadata lock'"
		}
		d.await(t, queued, "1")
		// This reader queues behind the ALTER, and gets through though the long one has not ended.
		ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience/2)
		defer cancel()
		_, err := d.ExecContext(ctx, "SELECT * FROM a")
		must(t, err)
		r.says(t, "cannot get a table lock, and steps aside")
		release()
		must(t, wait())
		d.expect(t, "SELECT m FROM a", "5")
	})
}

// holdLock keeps Slipway's own lock until the function that it returns is called.
func holdLock(t *testing.T, url string) (held context.Context, release func() error) {
	t.Helper()
	database, _ := newRunner(t, url, nil).database()
	began, stop, ended := make(chan context.Context), make(chan struct{}), make(chan error, 1)
	go func() {
		ended <- database.WithLock(t.Context(), func(ctx context.Context, _ migrate.Lock) error {
			began <- ctx
			<-stop
			return nil
		})
	}()
	select {
	case held = <-began:
	case err := <-ended:
		t.Fatal(err)
	}
	return held, func() error {
		close(stop)
		return <-ended
	}
}

func TestWaitForTheLockNamesItsHolder(t *testing.T) {
	onEveryServer(t, func(t *testing.T, d db) {
		_, release := holdLock(t, d.url)
		// Releases must agree on the key.
		key := 0x736c697000000000 + int64(crc32.ChecksumIEEE([]byte(d.name)))
		holder := fmt.Sprintf("SELECT 'pid ' || pid || ', user postgres, application slipway' FROM pg_locks WHERE (classid::bigint << 32 | objid::bigint) = %d", key)
		if d.isMySQL {
			holder = fmt.Sprintf("SELECT concat('connection ', IS_USED_LOCK('%d'), ', user admin')", key)
		}
		r := newRunner(t, d.url, gooseSet())
		wait := r.start(t.Context())
		if holder = d.values(t, holder); holder == "" {
			t.Fatal("nobody holds the key")
		}
		r.says(t, "waiting: database/main: the migration lock is held by "+holder)
		d.expectTables(t, "")
		must(t, release())
		must(t, wait())
	})
}

func TestLosingTheLockCancelsTheWork(t *testing.T) {
	onEveryServer(t, func(t *testing.T, d db) {
		var cut testenv.Buffer
		held, release := holdLock(t, testenv.SQLProxy(t, d.url, func([]byte) testenv.Cut {
			if cut.String() != "" {
				return testenv.CutBefore
			}
			return testenv.NoCut
		}, nil))
		_, _ = cut.Write([]byte("now"))
		<-held.Done()
		if err := release(); problem.ExitCode(err) != 1 || !strings.Contains(err.Error(), "lock was lost") {
			t.Errorf("got %v", err)
		}
	})
}

func TestNeverCarriesOnWithoutTheLock(t *testing.T) {
	t.Parallel()
	for name, unlock := range map[string]string{"unlocked": "SELECT pg_advisory_unlock_all();", "dropped": "SELECT 'cut';"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := postgres(t)
			// A transaction's locks end with it, so only a concurrent build can tell what the session holds.
			d.exec(t, `CREATE TABLE a (n int); INSERT INTO a VALUES (1);
				CREATE FUNCTION locked(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS
				$$ BEGIN RETURN 1 / (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()); END $$`)
			newRunnerOverTables(t, cutAt(t, d.url, "'cut'", testenv.CutAfter, nil), files{
				"1_a.sql": noTx + unlock + "\nCREATE INDEX CONCURRENTLY i ON a (public.locked(n));",
			}).succeeds(t)
		})
	}
}

func TestRunBehindAPoolerIsOvertaken(t *testing.T) {
	t.Parallel()
	server := testenv.Database(t)
	url := testenv.PgBouncer(t, server, "transaction")
	other := newRunner(t, url, gooseSet())
	var once sync.Once
	var otherErr error
	// Between this run's look at the history and its first file, the other applies them all.
	r := newRunner(t, testenv.SQLProxy(t, url, func(request []byte) testenv.Cut {
		if strings.Contains(string(request), "LOCK TABLE") {
			once.Do(func() { _, otherErr = other.migrate(t.Context()) })
		}
		return testenv.NoCut
	}, nil), gooseSet())
	result := r.succeeds(t)
	once.Do(func() { t.Error("the other run never had its turn") })
	if otherErr != nil || len(result.Files) > 0 {
		t.Errorf("the other run gave %v, and this one applied %v", otherErr, result.Files)
	}
	fromPostgres(server).expect(t, gooseVersions, "0 1 2 10")
}

func TestThroughPgBouncer(t *testing.T) {
	t.Parallel()
	server := testenv.Database(t)
	d, url := fromPostgres(server), testenv.PgBouncer(t, server, "transaction")
	set := files{
		"1_a.sql": up + "CREATE TABLE log (n int);\nCREATE SCHEMA other;\nCREATE TABLE other.log (n int);",
		"2_b.sql": up + "SET search_path = other;\nINSERT INTO log VALUES (1);\nCOMMIT;\nBEGIN ISOLATION LEVEL SERIALIZABLE;\nINSERT INTO log VALUES (2);\nCOMMIT;",
	}
	want := ""
	for n := 3; n < 20; n++ {
		set[fmt.Sprintf("%d_c.sql", n)] = fmt.Sprintf("%sINSERT INTO log VALUES (%d);", up, n)
		want += fmt.Sprintf(" %d", n)
	}
	dir := set.write(t, t.TempDir())
	race(t, url, dir)
	d.expect(t, "SELECT n FROM log", want[1:])
	d.expect(t, "SELECT n FROM other.log", "1 2")
	d.expect(t, gooseVersions, "0 1 2"+want)
	d.expectTables(t, "goose_db_version log")
	d.expect(t, advisoryLocks, "0")

	// Each file lands on the pool's next session, and none has kept a setting.
	r := &runner{dir: dir}
	r.connection.URL = url
	for n := 20; n < 26; n++ {
		files{fmt.Sprintf("%d_d.sql", n): up + "SELECT 1 / (current_schema() = 'public')::int;"}.write(t, dir)
		r.succeeds(t)
	}

	_, release := holdLock(t, url)
	wait := r.start(t.Context())
	r.says(t, "the migration lock is held by pid")
	must(t, release())
	must(t, wait())
	d.expect(t, advisoryLocks, "0")

	files{"30_e.sql": up + "DELETE FROM log;"}.write(t, dir)
	for text, why := range map[string]string{
		"CREATE INDEX CONCURRENTLY i ON log (n);":                 "31_f.sql:3 (CREATE INDEX CONCURRENTLY i ON log (n)) cannot run in a transaction",
		"CREATE TEMP TABLE w (n int);\nINSERT INTO w VALUES (1);": "31_f.sql uses w across transactions",
	} {
		files{"31_f.sql": noTx + text}.write(t, dir)
		r.exits(t, 3, why, "point the connection at the database itself")
		d.expect(t, "SELECT n FROM log", want[1:])
	}

	r.connection.URL = testenv.PgBouncer(t, server, "statement")
	r.exits(t, 3, "statement mode")
}
