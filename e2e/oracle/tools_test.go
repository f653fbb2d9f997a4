package oracle_test

import (
	"errors"
	"os"
	"os/exec"
	"regexp"
	"testing"

	"github.com/golang-migrate/migrate/v4"
	"github.com/golang-migrate/migrate/v4/database"
	"github.com/golang-migrate/migrate/v4/database/mysql"
	"github.com/golang-migrate/migrate/v4/database/postgres"
	_ "github.com/golang-migrate/migrate/v4/source/file"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"

	"github.com/slipway-k8s/slipway/internal/test/testenv"
)

func gooseUp(t *testing.T, d db, dir string) {
	t.Helper()
	provider, err := goose.NewProvider(goose.Dialect(d.engine), d.DB, os.DirFS(dir))
	must(t, err)
	_, err = provider.Up(t.Context())
	must(t, err)
}

func dbmateUp(t *testing.T, d db, dir string) {
	t.Helper()
	cmd := exec.Command(testenv.Tool(t, "dbmate"), "--url", d.url, "--migrations-dir", dir, "--no-dump-schema", "migrate", "--strict")
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("dbmate: %v\n%s", err, output)
	}
}

var withOldKey = lock.WithLockID(5887940537704921958)

func gooseSessionLock(options ...lock.SessionLockerOption) func(*testing.T, db) func() error {
	return func(t *testing.T, d db) func() error {
		locker, err := lock.NewPostgresSessionLocker(options...)
		must(t, err)
		conn, err := d.Conn(t.Context())
		must(t, err)
		must(t, locker.SessionLock(t.Context(), conn))
		return func() error { return errors.Join(locker.SessionUnlock(t.Context(), conn), conn.Close()) }
	}
}

func gooseTableLock(t *testing.T, d db) func() error {
	newLocker := lock.NewPostgresTableLocker
	if d.engine == "mysql" {
		newLocker = lock.NewMySQLTableLocker
	}
	locker, err := newLocker()
	must(t, err)
	must(t, locker.Lock(t.Context(), d.DB))
	return func() error { return locker.Unlock(t.Context(), d.DB) }
}

func migrateUp(t *testing.T, d db, dir string) {
	t.Helper()
	m, err := migrate.NewWithDatabaseInstance("file://"+dir, d.engine, driverByURL(t, d))
	must(t, err)
	if err := m.Up(); !errors.Is(err, migrate.ErrNoChange) {
		must(t, err)
	}
}

// driverByURL connects as golang-migrate's CLI does.
func driverByURL(t *testing.T, d db) database.Driver {
	t.Helper()
	url := d.url
	if d.engine == "mysql" {
		url = regexp.MustCompile(`@(.*)/`).ReplaceAllString(url, "@tcp($1)/")
	}
	driver, err := database.Open(url)
	must(t, err)
	t.Cleanup(func() { _ = driver.Close() })
	return driver
}

func driverByPool(t *testing.T, d db) (driver database.Driver) {
	t.Helper()
	var err error
	if d.engine == "mysql" {
		driver, err = mysql.WithInstance(d.DB, &mysql.Config{})
	} else {
		driver, err = postgres.WithInstance(d.DB, &postgres.Config{})
	}
	must(t, err)
	t.Cleanup(func() { _ = driver.Close() })
	return driver
}

func migrateLock(open func(*testing.T, db) database.Driver) func(*testing.T, db) func() error {
	return func(t *testing.T, d db) func() error {
		driver := open(t, d)
		must(t, driver.Lock())
		return driver.Unlock
	}
}

func dump(t *testing.T, d db) string {
	t.Helper()
	output, err := exec.Command(testenv.Tool(t, "pg_dump"), "--schema-only", "--exclude-table=*"+checksumSuffix, d.url).Output()
	must(t, err)
	return regexp.MustCompile(`(?m)^\\(un)?restrict .*`).ReplaceAllString(string(output), "")
}
