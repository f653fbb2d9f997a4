package migrate_test

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/report"
	"github.com/slipway-k8s/slipway/internal/test/testenv"
	"github.com/slipway-k8s/slipway/migrate"
)

// With these set, the test binary is a migration that a test can kill.
const victimURL, victimDir, victimOptions = "MIGRATE_VICTIM_URL", "MIGRATE_VICTIM_DIR", "MIGRATE_VICTIM_OPTIONS"

// spawn runs the migration in a process of its own, through the given URL.
func (r *runner) spawn(t testing.TB, url string) *testenv.Process {
	t.Helper()
	options, err := json.Marshal(r.options)
	must(t, err)
	cmd := exec.Command(os.Args[0])
	cmd.Env = append(os.Environ(), victimURL+"="+url, victimDir+"="+r.dir, victimOptions+"="+string(options))
	process, err := testenv.Start(cmd)
	must(t, err)
	t.Cleanup(process.Stop)
	return process
}

func TestMain(m *testing.M) {
	if url := os.Getenv(victimURL); url != "" {
		r := &runner{connection: migrate.Connection{URL: url}, dir: os.Getenv(victimDir)}
		if err := json.Unmarshal([]byte(os.Getenv(victimOptions)), &r.options); err != nil {
			panic(err)
		}
		_, err := r.migrate(context.Background())
		status, _ := os.ReadFile("/proc/self/status") // for its peak memory, on Linux
		fmt.Print(r.output.String(), string(regexp.MustCompile(`VmHWM:.*`).Find(status)))
		os.Exit(problem.ExitCode(err))
	}
	testenv.Main(m)
}

// files maps names to contents.
type files map[string]string

func (f files) write(t testing.TB, dir string) string {
	t.Helper()
	for name, text := range f {
		path := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o750))
		must(t, os.WriteFile(path, []byte(text), 0o600))
	}
	return dir
}

const (
	up   = "-- +goose Up\n"
	noTx = "-- +goose NO TRANSACTION\n" + up
)

// runner migrates as a run would, and keeps all that a run would print.
type runner struct {
	connection migrate.Connection
	dir        string
	options    migrate.Options
	choose     func(context.Context, migrate.Pending) (int, error)
	output     testenv.Buffer
}

func newRunner(t testing.TB, url string, f files) *runner {
	t.Helper()
	return &runner{connection: migrate.Connection{URL: url}, dir: f.write(t, t.TempDir())}
}

// newRunnerOverTables is for a database in which the test has made tables.
func newRunnerOverTables(t testing.TB, url string, f files) *runner {
	t.Helper()
	r := newRunner(t, url, f)
	r.options.Baseline = new(int64(0))
	return r
}

func (r *runner) database() (migrate.Database, *report.Reporter) {
	reporter := report.New(&r.output, &r.output, report.Text)
	return migrate.Database{Name: "database/main", Report: reporter, Choose: r.choose, Connection: func(context.Context) (migrate.Connection, error) {
		return r.connection, nil
	}}, reporter
}

func (r *runner) do(ctx context.Context, action func(migrate.Database, context.Context, *migrate.Source) (migrate.Result, error)) (result migrate.Result, err error) {
	ctx, cancel := context.WithTimeout(ctx, testenv.Patience)
	defer cancel()
	database, reporter := r.database()
	source, err := migrate.Open(r.dir, r.options)
	if err == nil {
		result, err = action(database, ctx, source)
	}
	reporter.Error(err)
	return result, err
}

func (r *runner) migrate(ctx context.Context) (migrate.Result, error) {
	return r.do(ctx, migrate.Database.Migrate)
}

func (r *runner) plans(t testing.TB) migrate.Result {
	t.Helper()
	result, err := r.do(t.Context(), migrate.Database.Plan)
	must(t, err)
	return result
}

func (r *runner) succeeds(t testing.TB) migrate.Result {
	t.Helper()
	result, err := r.migrate(t.Context())
	if err != nil {
		t.Fatal(r.output.String())
	}
	return result
}

// exits checks the exit code and what this one run prints.
func (r *runner) exits(t testing.TB, code int, phrases ...string) string {
	t.Helper()
	before := len(r.output.String())
	_, err := r.migrate(t.Context())
	output := r.output.String()[before:]
	if got := problem.ExitCode(err); got != code {
		t.Fatalf("exit code %d, want %d:\n%s", got, code, output)
	}
	contains(t, output, phrases...)
	return output
}

// start migrates in the background. The function that it returns waits for the end.
func (r *runner) start(ctx context.Context) func() error {
	done := make(chan error, 1)
	go func() {
		_, err := r.migrate(ctx)
		done <- err
	}()
	return func() error { return <-done }
}

func (r *runner) says(t testing.TB, phrase string) {
	t.Helper()
	testenv.Eventually(t, func() error {
		output := r.output.String()
		if strings.Contains(output, phrase) {
			return nil
		}
		if strings.Contains(output, "error: ") {
			t.Fatalf("no %q in:\n%s", phrase, output)
		}
		return fmt.Errorf("no %q in:\n%s", phrase, output)
	})
}

// db is a database of either engine.
type db struct {
	*sql.DB
	url, name, server string
	isMySQL           bool
}

func postgres(t testing.TB) db {
	t.Helper()
	return fromPostgres(testenv.Database(t))
}

func fromPostgres(d *testenv.DB) db {
	return db{DB: d.DB, url: d.URL, name: d.Name, server: "postgres"}
}

func open(t testing.TB, server string) db {
	t.Helper()
	if server == "postgres" {
		return postgres(t)
	}
	d := testenv.MySQLDatabaseOn(t, server)
	return db{DB: d.DB, url: d.URL, name: d.Name, isMySQL: true, server: server}
}

// another returns a new database on the same server.
func (d db) another(t testing.TB) db {
	t.Helper()
	return open(t, d.server)
}

func onEveryServer(t *testing.T, test func(t *testing.T, d db)) {
	on(t, []string{"postgres", "mysql", "mariadb"}, test)
}

func onMySQL(t *testing.T, test func(t *testing.T, d db)) { on(t, []string{"mysql", "mariadb"}, test) }

func on(t *testing.T, servers []string, test func(t *testing.T, d db)) {
	t.Parallel()
	for _, server := range servers {
		t.Run(server, func(t *testing.T) {
			t.Parallel()
			test(t, open(t, server))
		})
	}
}

func (d db) exec(t testing.TB, text string) {
	t.Helper()
	_, err := d.Exec(text)
	must(t, err)
}

// values returns a query's one column, with spaces between.
func (d db) values(t testing.TB, text string) string {
	t.Helper()
	rows, err := d.Query(text)
	must(t, err)
	defer rows.Close()
	var values []string
	for rows.Next() {
		var value sql.NullString
		must(t, rows.Scan(&value))
		values = append(values, value.String)
	}
	must(t, rows.Err())
	return strings.Join(values, " ")
}

func (d db) expect(t testing.TB, text, want string) {
	t.Helper()
	if got := d.values(t, text); got != want {
		t.Errorf("%s\n got %q\nwant %q", text, got, want)
	}
}

func (d db) await(t testing.TB, text, want string) {
	t.Helper()
	testenv.Eventually(t, func() error {
		if got := d.values(t, text); got != want {
			return fmt.Errorf("%s gives %q, want %q", text, got, want)
		}
		return nil
	})
}

// expectTables leaves the checksums out.
func (d db) expectTables(t testing.TB, want string) {
	t.Helper()
	if d.isMySQL {
		d.expect(t, "SELECT table_name FROM information_schema.tables WHERE table_schema = database() "+
			"AND table_name NOT LIKE '%slipway_files' ORDER BY BINARY table_name", want)
	} else {
		d.expect(t, "SELECT tablename FROM pg_tables WHERE schemaname = 'public' AND tablename !~ 'slipway_files' ORDER BY 1", want)
	}
}

// hold runs statements in a transaction that stays open until the function that it returns is called.
func (d db) hold(t testing.TB, text string) (release func()) {
	t.Helper()
	tx, err := d.Begin()
	must(t, err)
	_, err = tx.Exec(text)
	must(t, err)
	t.Cleanup(func() { _ = tx.Rollback() })
	return func() { must(t, tx.Rollback()) }
}

const (
	gooseVersions  = "SELECT version_id FROM goose_db_version ORDER BY id"
	migrateVersion = "SELECT concat(version, CASE WHEN dirty THEN ' dirty' ELSE '' END) FROM schema_migrations"
	advisoryLocks  = "SELECT count(*) FROM pg_locks l JOIN pg_database d ON d.oid = l.database WHERE locktype = 'advisory' AND datname = current_database()"
	invalidIndexes = "SELECT indexrelid::regclass FROM pg_index WHERE NOT indisvalid"
	lockWaits      = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func contains(t testing.TB, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("no %q in:\n%s", phrase, text)
		}
	}
}

// race runs eight migrations at once, and returns how many files they say that they applied.
func race(t testing.TB, url, dir string) (applied int) {
	t.Helper()
	return len(raceWith(t, url, dir, migrate.Options{}).Files)
}

// raceWith returns the runs' lists of files, joined.
func raceWith(t testing.TB, url, dir string, options migrate.Options) (all migrate.Result) {
	t.Helper()
	options.LockTimeout = time.Second
	type outcome struct {
		migrate.Result
		err error
	}
	outcomes := make(chan outcome)
	for range 8 {
		go func() {
			r := &runner{connection: migrate.Connection{URL: url}, dir: dir, options: options}
			result, err := r.migrate(t.Context())
			outcomes <- outcome{result, err}
		}()
	}
	var errs []error
	digests := map[string]bool{}
	for range 8 {
		o := <-outcomes
		errs, digests[o.Digest] = append(errs, o.err), true
		all.Files, all.Baselined = append(all.Files, o.Files...), append(all.Baselined, o.Baselined...)
	}
	must(t, errors.Join(errs...))
	if len(digests) != 1 {
		t.Errorf("the runs disagree on the digest: %v", digests)
	}
	return all
}

// startDatabase gives an Example a server of its own.
func startDatabase() (url string, stop func()) {
	server, err := testenv.StartPostgres()
	if err != nil {
		panic(err)
	}
	return server.URL("postgres"), server.Stop
}

// inFormat names and marks numbered files as a format would have them.
func inFormat(format string, texts map[int]string) files {
	set := files{}
	for version, text := range texts {
		name := fmt.Sprintf("%03d_step.sql", version)
		switch format {
		case "goose":
			text = up + text + "\n-- +goose Down\nDROP TABLE users;\n"
		case "golang-migrate":
			name = strings.Replace(name, ".sql", ".up.sql", 1)
		case "dbmate":
			text = "-- migrate:up\n" + text + "\n-- migrate:down\nDROP TABLE users;\n"
		}
		set[name] = text
	}
	return set
}

// inEveryFormat runs a test on each server, with a runner that has no files yet.
func inEveryFormat(t *testing.T, test func(t *testing.T, d db, r *runner, add func(map[int]string))) {
	onEveryServer(t, func(t *testing.T, d db) {
		for _, format := range formats {
			t.Run(format, func(t *testing.T) {
				d := d.another(t)
				r := newRunner(t, d.url, nil)
				if format == "plain" {
					r.options.Format = format
				}
				test(t, d, r, func(texts map[int]string) { inFormat(format, texts).write(t, r.dir) })
			})
		}
	})
}

// countWrites has the runner connect through a proxy that counts them.
func (r *runner) countWrites(t testing.TB) *atomic.Int64 {
	t.Helper()
	write := regexp.MustCompile(`(?i)\b(INSERT|UPDATE|DELETE|CREATE|DROP|ALTER|TRUNCATE|COMMIT)\b`)
	var writes atomic.Int64
	r.connection.URL = testenv.SQLProxy(t, r.connection.URL, func(request []byte) testenv.Cut {
		if write.Match(request) {
			writes.Add(1)
		}
		return testenv.NoCut
	}, nil)
	return &writes
}

func same[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}
