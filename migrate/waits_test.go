package migrate_test

import (
	"context"
	"errors"
	"io"
	"net"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/retry"
	"github.com/slipway-k8s/slipway/internal/test/testenv"
	"github.com/slipway-k8s/slipway/migrate"
)

const sleepers = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'"

// awaitStatement waits until the server runs a statement that starts with the text n times.
func (d db) awaitStatement(t testing.TB, text, n string) {
	t.Helper()
	if d.isMySQL {
		d.await(t, "SELECT count(*) FROM information_schema.processlist WHERE db = database() AND info LIKE '"+text+"%'", n)
	} else {
		d.await(t, "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND state = 'active' AND query LIKE '"+text+"%'", n)
	}
}

func (d db) sleep() string {
	if d.isMySQL {
		return "SLEEP(3600)"
	}
	return "pg_sleep(3600)"
}

// wire is a proxy that can be made to refuse connections, or to lose all that is sent.
type wire struct {
	url            string
	refuses, loses atomic.Bool
}

func newWire(t *testing.T, databaseURL string) *wire {
	t.Helper()
	u, err := url.Parse(databaseURL)
	must(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	w, address := &wire{}, u.Host
	pass := func(to, from net.Conn) {
		_, _ = io.Copy(lossy{to, &w.loses}, from)
		if w.loses.Load() {
			<-t.Context().Done() // not even the hanging up gets through
		}
		_ = to.Close()
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			if w.refuses.Load() {
				_ = client.Close()
			} else if server, err := net.Dial("tcp", address); err == nil {
				go pass(server, client)
				go pass(client, server)
			}
		}
	}()
	u.Host = listener.Addr().String()
	w.url = u.String()
	return w
}

type lossy struct {
	io.Writer
	loses *atomic.Bool
}

func (l lossy) Write(data []byte) (int, error) {
	if l.loses.Load() {
		return len(data), nil
	}
	return l.Writer.Write(data)
}

func TestWaitNamesTheBlockerAndItsAge(t *testing.T) {
	onEveryServer(t, func(t *testing.T, d db) {
		d.exec(t, "CREATE TABLE a (id int); CREATE TABLE other (id int)")
		identity, prefix := "SELECT pg_backend_pid()", "pid "
		if d.isMySQL {
			identity, prefix = "SELECT connection_id()", "connection "
		} else {
			d.hold(t, "SELECT * FROM other") // older, but not in the way
		}
		reader, err := d.Begin()
		must(t, err)
		defer reader.Rollback()
		var id string
		must(t, reader.QueryRow(identity+" FROM (SELECT count(*) FROM a) n").Scan(&id))

		// Two statements on one line, which must each have the lock timeout.
		r := newRunnerOverTables(t, d.url, files{"1_a.up.sql": "ALTER TABLE a ADD b int; ALTER TABLE a ADD c int;"})
		r.options.LockTimeout = 200 * time.Millisecond
		wait := r.start(t.Context())
		r.says(t, "the likely blocker is "+prefix+id+", user ")
		if output := r.output.String(); !regexp.MustCompile(`1_a.up.sql:1 \(ALTER TABLE a ADD b int\) cannot get .* in a transaction for \d+s`).MatchString(output) {
			t.Error(output)
		}
		must(t, reader.Rollback())
		must(t, wait())
		d.expect(t, "SELECT count(b) + count(c) FROM a", "0")
	})
}

func TestCancelledStatementDoesNotRunOn(t *testing.T) {
	onEveryServer(t, func(t *testing.T, d db) {
		d.exec(t, "CREATE TABLE b (id int PRIMARY KEY, s text); INSERT INTO b VALUES (1, 'old')")
		slow := "BENCHMARK(30000000000, SHA2(id, 512))"
		if !d.isMySQL {
			slow = d.sleep() + "::text"
		}
		r := newRunnerOverTables(t, d.url, files{"1_u.up.sql": "UPDATE b SET s = " + slow + " WHERE id = 1;"})
		ctx, cancel := context.WithCancel(t.Context())
		wait := r.start(ctx)
		d.awaitStatement(t, "UPDATE b", "1")
		cancel()
		contains(t, wait().Error(), "interrupted after waiting", "1_u.up.sql:1 (UPDATE b", "is still running")
		d.awaitStatement(t, "UPDATE b", "0")
		d.expect(t, "SELECT s FROM b FOR UPDATE", "old")
		d.expect(t, migrateVersion, "")
	})
}

func TestCancelledMySQLDDLIsKilledOnlyIfItCanBeChecked(t *testing.T) {
	onMySQL(t, func(t *testing.T, d db) {
		for statement, running := range map[string]string{"ALTER TABLE a ADD m int": "0", "ALTER TABLE a CHANGE n m int": "1"} {
			d := d.another(t)
			d.exec(t, "CREATE TABLE a (n int)")
			r := newRunnerOverTables(t, d.url, files{"1_a.up.sql": statement})
			r.options.LockTimeout = time.Hour
			release := d.hold(t, "SELECT * FROM a")
			ctx, cancel := context.WithCancel(t.Context())
			wait := r.start(ctx)
			d.awaitStatement(t, "ALTER", "1")
			cancel()
			contains(t, wait().Error(), "is still running")
			if running == "1" && d.server == "mariadb" {
				// Within a second it gives up a statement that still queues for a client that has gone.
				d.awaitStatement(t, "ALTER", "0")
				release()
				r.exits(t, 3, "was cut short", "cannot be known")
				continue
			}
			d.awaitStatement(t, "ALTER", running)
			release()
			r.succeeds(t)
			d.expect(t, "SELECT count(m) FROM a", "0")
		}
	})
}

func TestEndOfAWaitGivesTheLastCause(t *testing.T) {
	onEveryServer(t, func(t *testing.T, d db) {
		ends := func(r *runner, action func(migrate.Database, context.Context, *migrate.Source) (migrate.Result, error), meanwhile func(), want string) {
			t.Helper()
			ctx, cancel := context.WithCancel(t.Context())
			done := make(chan error, 1)
			go func() {
				_, err := r.do(ctx, action)
				done <- err
			}()
			meanwhile()
			cancel()
			if p := problem.From(<-done); p.Class != problem.ClassFailed || p.Hint == "" || !strings.Contains(p.Error(), want) {
				t.Errorf("want %q and a hint in:\n%s", want, r.output.String())
			}
		}
		newRunner(t, d.url, gooseSet()).succeeds(t)
		set := gooseSet()
		set["11_d.sql"] = up + "SELECT " + d.sleep() + ";"

		// The server is down at first, and then the history is locked.
		holder, err := d.Conn(t.Context())
		must(t, err)
		defer holder.Close()
		_, err = holder.ExecContext(t.Context(), map[bool]string{true: "LOCK TABLES goose_db_version WRITE", false: "BEGIN; LOCK goose_db_version"}[d.isMySQL])
		must(t, err)
		w := newWire(t, d.url)
		w.refuses.Store(true)
		r := newRunner(t, w.url, set)
		r.options.LockTimeout = time.Hour
		ends(r, migrate.Database.Migrate, func() {
			r.says(t, "cannot connect")
			w.refuses.Store(false)
			r.says(t, "slow to answer about the history")
		}, "slow to answer about the history")
		r = newRunner(t, d.url, set)
		ends(r, migrate.Database.Plan, func() { r.says(t, "slow to answer") }, "slow to answer about the history")
		_, err = holder.ExecContext(t.Context(), map[bool]string{true: "UNLOCK TABLES", false: "ROLLBACK"}[d.isMySQL])
		must(t, err)

		r = newRunner(t, w.url, set)
		ends(r, migrate.Database.Migrate, func() {
			d.awaitStatement(t, "SELECT "+d.sleep(), "1")
			w.loses.Store(true)
		}, "has stopped answering")

		// The end comes before there is anything to tell.
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		defer cancel()
		for _, action := range []func(migrate.Database, context.Context, *migrate.Source) (migrate.Result, error){migrate.Database.Plan, migrate.Database.Migrate} {
			_, err := newRunner(t, w.url, set).do(ctx, action)
			contains(t, err.Error()+problem.From(err).Hint, "timed out after waiting", "no answer from", "NetworkPolicy")
		}
	})
}

// To the server, a frozen client and one whose packets are lost between two statements look alike.
func TestSilentClientLosesItsLocks(t *testing.T) {
	t.Parallel()
	var all sync.WaitGroup
	for _, server := range []string{"postgres", "mysql", "mariadb"} {
		for name, silentAt := range map[string]string{"in a transaction": "'silent'", "between two": "goose_lock"} {
			// Not t.Parallel: they only wait, and would take turns at it.
			all.Go(func() {
				t.Run(server+"/"+name, func(t *testing.T) {
					d := open(t, server)
					d.exec(t, "CREATE TABLE a (n int PRIMARY KEY)")
					r := newRunnerOverTables(t, d.url, files{"1_a.sql": up + "INSERT INTO a VALUES (1);\nSELECT 'silent';"})
					silent := make(chan struct{})
					victim := r.spawn(t, testenv.SQLProxy(t, d.url, func(request []byte) testenv.Cut {
						if strings.Contains(string(request), silentAt) {
							close(silent)
							<-t.Context().Done()
						}
						return testenv.NoCut
					}, nil))
					select {
					case <-silent:
						victim.Stop() // the proxy does not pass that on either
					case <-victim.Done():
						t.Fatal(victim.Output())
					}
					r.exits(t, 0, "the migration lock is held by")
					d.expect(t, "SELECT n FROM a", "1")
				})
			})
		}
	}
	all.Wait()
}

func TestStopEndsWaitsButNoFile(t *testing.T) {
	onEveryServer(t, func(t *testing.T, d db) {
		stops := func(r *runner, meanwhile, afterwards func()) {
			t.Helper()
			ctx, stop := retry.WithStop(t.Context())
			wait := r.start(ctx)
			meanwhile()
			stop()
			afterwards()
			if err := wait(); !errors.Is(err, retry.ErrStopped) {
				t.Fatalf("got %v", err)
			}
		}
		w := newWire(t, d.url)
		w.loses.Store(true)
		r := newRunnerOverTables(t, w.url, gooseSet())
		stops(r, func() { r.says(t, "no answer") }, func() {})

		_, unlock := holdLock(t, d.url)
		r = newRunnerOverTables(t, d.url, gooseSet())
		stops(r, func() { r.says(t, "lock is held") }, func() {})
		must(t, unlock())
		d.expectTables(t, "")

		// The first file is in a statement when the stop comes, and has another after it.
		d.exec(t, "CREATE TABLE a (n int); INSERT INTO a VALUES (1)")
		release := d.hold(t, "UPDATE a SET n = 0")
		r = newRunnerOverTables(t, d.url, files{"1_a.sql": noTx + "UPDATE a SET n = n + 1;\nUPDATE a SET n = n * 10;", "2_b.sql": up + "ALTER TABLE a ADD m int;"})
		r.options.LockTimeout = time.Hour
		stops(r, func() { d.awaitStatement(t, "UPDATE a SET n = n", "1") }, release)
		d.expect(t, "SELECT n FROM a", "20")
		d.expect(t, gooseVersions, "0 1")

		d.hold(t, "SELECT * FROM a")
		r = &runner{connection: r.connection, dir: r.dir, options: migrate.Options{LockTimeout: 200 * time.Millisecond}}
		stops(r, func() { r.says(t, "steps aside") }, func() {})
		d.expect(t, gooseVersions, "0 1")
	})
}
