package testenv

import (
	"crypto/rand"
	"database/sql"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/go-sql-driver/mysql"
)

// MariaDB is a throwaway MariaDB server. Its superuser is admin.
type MariaDB struct {
	*Process
	Port     int
	Password string
	// Admin is a pool of the superuser's connections.
	Admin *sql.DB

	dir       string
	databases atomic.Int64
}

// StartMariaDB starts a server on loopback. Each option is one of mariadbd's, such as --ssl-ca=FILE.
func StartMariaDB(options ...string) (_ *MariaDB, err error) {
	m := &MariaDB{Password: rand.Text()}
	if m.Port, err = FreePort(); err != nil {
		return nil, err
	}
	if m.dir, err = os.MkdirTemp("", "slipway-mariadb-"); err != nil {
		return nil, err
	}
	if err := m.start(options); err != nil {
		m.Stop()
		return nil, err
	}
	return m, nil
}

func (m *MariaDB) start(options []string) error {
	common := []string{
		"--no-defaults", "--datadir=" + filepath.Join(m.dir, "data"), "--tmpdir=" + m.dir, "--innodb-log-file-size=8M", "--innodb-buffer-pool-size=32M",
		"--innodb-flush-method=nosync", "--innodb-flush-log-at-trx-commit=0", "--innodb-file-per-table=0", "--debug-no-sync",
	}
	if os.Geteuid() == 0 {
		common = append(common, "--user=root")
	}
	install, err := FindTool("mariadb-install-db")
	if err != nil {
		return err
	}
	if output, err := exec.Command(install, append(slices.Clone(common), "--skip-test-db", "--skip-name-resolve")...).CombinedOutput(); err != nil {
		return fmt.Errorf("mariadb-install-db: %w\n%s", err, output)
	}
	setup := filepath.Join(m.dir, "setup.sql")
	if err := os.WriteFile(setup, fmt.Appendf(nil, "GRANT ALL ON *.* TO admin IDENTIFIED BY '%s' WITH GRANT OPTION;\n", m.Password), 0o600); err != nil {
		return err
	}
	m.Process, err = StartTool(m.dir, "mariadbd", slices.Concat(common, []string{
		"--bind-address=127.0.0.1", "--port=" + strconv.Itoa(m.Port), "--socket=" + filepath.Join(m.dir, "socket"),
		"--skip-name-resolve", "--max-connections=300", "--max-connect-errors=100000", "--init-file=" + setup,
	}, options)...)
	if err != nil {
		return err
	}
	if m.Admin, err = m.open(""); err != nil {
		return err
	}
	return m.Await(m.Admin.Ping)
}

func (m *MariaDB) open(database string) (*sql.DB, error) {
	config := mysql.NewConfig()
	config.Net, config.Addr, config.User, config.Passwd, config.DBName = "tcp", Loopback(m.Port), "admin", m.Password, database
	config.MultiStatements, config.ParseTime, config.Logger = true, true, &mysql.NopLogger{}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(connector), nil
}

// Stop ends the server and deletes its data.
func (m *MariaDB) Stop() {
	if m.Admin != nil {
		_ = m.Admin.Close()
	}
	if m.Process != nil {
		m.Process.Stop()
	}
	_ = os.RemoveAll(m.dir)
}

// MariaDatabase is one test's empty database, with a pool of superuser connections to it.
type MariaDatabase struct {
	*sql.DB
	Server *MariaDB
	Name   string
	// URL holds the superuser's password, which is also Server.Password.
	URL string
}

// Database creates a database that lasts as long as the test.
func (m *MariaDB) Database(t testing.TB) *MariaDatabase {
	t.Helper()
	name := fmt.Sprintf("test%d", m.databases.Add(1))
	_, err := m.Admin.Exec("CREATE DATABASE " + name + " CHARACTER SET utf8mb4")
	check(t, err)
	pool, err := m.open(name)
	check(t, err)
	t.Cleanup(func() { _ = pool.Close() })
	return &MariaDatabase{DB: pool, Server: m, Name: name, URL: fmt.Sprintf("mysql://admin:%s@%s/%s", m.Password, Loopback(m.Port), name)}
}

var sharedMariaDB = Shared(func() (*MariaDB, error) { return StartMariaDB() })

// MySQLDatabase creates a database on the MariaDB server that the package's tests share.
func MySQLDatabase(t testing.TB) *MariaDatabase {
	t.Helper()
	return sharedMariaDB(t).Database(t)
}
