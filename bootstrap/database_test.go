package bootstrap_test

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/test/testenv"
)

// sqlApp has a workload, and a database whose files a test adds.
type sqlApp struct {
	*app
	db  *testenv.DB
	dir string
}

func newSQLApp(t *testing.T, connection string) sqlApp {
	t.Helper()
	dir := t.TempDir()
	a := sqlApp{dir: dir, app: newApp(t, "databases: [{name: main, connection: "+connection+", sql: {path: "+strconv.Quote(dir)+"}}]\nworkloads: [Deployment/shop]")}
	a.db = testenv.Database(t)
	a.Apply(workloadYAML("Deployment", "shop", "none", "replicas: 0"))
	a.migration("1_users.sql", "CREATE TABLE users (id int);")
	return a
}

func (a sqlApp) migration(name, statements string) {
	a.t.Helper()
	if err := os.WriteFile(filepath.Join(a.dir, name), []byte("-- +goose Up\n"+statements), 0o600); err != nil {
		a.t.Fatal(err)
	}
}

func TestOnlyAMigrationThatSucceedsRestarts(t *testing.T) {
	a := newSQLApp(t, "{url: {secret: db, key: uri}}")
	a.start("plan").exits(0, `"action":"skipped","reason":"Secret/db does not exist; a run would wait for it"`)
	a.Apply(secretYAML("db", "uri", a.db.URL+"\n"))
	a.sync("database/main migrated", "Deployment/shop restarted").exits(0, `"reason":"empty to 1"`)

	a.migration("2_orders.sql", "CREATE TABLE orders (id int);")
	a.migration("3_broken.sql", "\nSELECT '"+a.db.Server.Password+"'::int;")
	a.start("plan").exits(0, "1 to 3: 2_orders.sql, 3_broken.sql")
	shown := a.start("plan", "--sql", "-o", "text").exits(0).stdout.String()
	if want := "-- database/main: 3_broken.sql\nBEGIN;\nSELECT '***'::int;\nCOMMIT;\n"; !strings.Contains(shown, want) {
		t.Errorf("plan --sql printed:\n%s", shown)
	}
	a.wantNoWrites(func() {
		a.start("run").exits(1, `error: database/main: 3_broken.sql:3 (SELECT ?::int): invalid input syntax for type integer: "***"`)
	})

	a.migration("3_broken.sql", "SELECT 1;")
	a.sync("database/main migrated", "Deployment/shop restarted").exits(0, `"reason":"2 to 3"`)
	a.wantRollouts("Deployment/shop", 2)

	if err := os.Remove(filepath.Join(a.dir, "3_broken.sql")); err != nil {
		t.Fatal(err)
	}
	a.sync().exits(0, "warning: database/main: is at version 3, ahead of the files")
}

func TestConnectionValuesAreReadOnEachAttempt(t *testing.T) {
	portFile := filepath.Join(t.TempDir(), "port")
	a := newSQLApp(t, "{host: 127.0.0.1, port: {file: "+strconv.Quote(portFile)+"}, user: postgres, database: {secret: db, key: name}, password: {secret: db, key: password}}")
	j := a.start("run").says("port: no such file")
	if err := os.WriteFile(portFile, []byte(strconv.Itoa(a.db.Server.Port)+"\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	j.says("waiting: database/main: Secret/db does not exist")
	a.Apply(secretYAML("db", "name", a.db.Name, "password", "not-yet-right"))
	j.says("password authentication failed")
	a.Apply(secretYAML("db", "name", a.db.Name, "password", a.db.Server.Password+"\n"))
	if output := j.exits(0, "empty to 1").all(); strings.Contains(output, "not-yet-right") || strings.Contains(output, a.db.Server.Password) {
		t.Errorf("a password was printed:\n%s", output)
	}
}

func TestBadDirectoryStopsARunBeforeAnyWrite(t *testing.T) {
	a := newSQLApp(t, "{url: {secret: db, key: uri}}")
	a.config += "\nsecrets: [{secret: keys, generate: {key: {length: 20}}}]"
	a.id = a.Admin()
	a.migration("01_again.sql", "")
	a.wantNoWrites(func() { a.start("run").exits(2, "version 1 is also that of") })
}

func TestPlanShowsABaselineBeforeItHappens(t *testing.T) {
	a := newSQLApp(t, "{url: {secret: db, key: uri}}")
	a.Apply(secretYAML("db", "uri", a.db.URL))
	a.migration("1_users.sql", "DROP TABLE IF EXISTS users;\nCREATE TABLE users (id int);")
	a.migration("2_fourth.sql", "INSERT INTO users VALUES (4);")
	if _, err := a.db.Exec("CREATE TABLE users (id int); INSERT INTO users VALUES (1), (2), (3)"); err != nil {
		t.Fatal(err)
	}
	a.wantNoWrites(func() {
		a.start("run").exits(3, "has tables but no history", "sql.baseline")
	})

	a.config = strings.Replace(a.config, "sql: {", "sql: {baseline: 1, ", 1)
	const baseline = "baseline: 1 file up to 1_users.sql recorded without running; then to 2"
	a.start("plan").exits(0, baseline+": 2_fourth.sql")
	a.sync("database/main migrated", "Deployment/shop restarted").exits(0, baseline)
	a.sync()
	var users int
	if err := a.db.QueryRow("SELECT count(*) FROM users").Scan(&users); err != nil || users != 4 {
		t.Errorf("there are %d users: %v", users, err)
	}
}
