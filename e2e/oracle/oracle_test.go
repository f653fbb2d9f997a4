// Package oracle_test checks Slipway against the real goose, golang-migrate and dbmate. It needs no cluster.
package oracle_test

import (
	"context"
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/golang-migrate/migrate/v4/database"
	"github.com/google/go-cmp/cmp"

	"github.com/slipway-k8s/slipway/internal/report"
	"github.com/slipway-k8s/slipway/internal/test/testenv"
	"github.com/slipway-k8s/slipway/migrate"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// db is an empty database of either engine.
type db struct {
	*sql.DB
	engine, url string
}

func open(t *testing.T, server string) db {
	t.Helper()
	if server != "postgres" {
		d := testenv.MySQLDatabaseOn(t, server)
		return db{d.DB, "mysql", d.URL}
	}
	d := testenv.Database(t)
	return db{d.DB, server, d.URL + "?sslmode=disable"}
}

// migrations returns the first n of a set, written for a tool.
func migrations(t *testing.T, tool, engine string, n int) string {
	t.Helper()
	set := []string{
		"CREATE TABLE users (id int PRIMARY KEY, name varchar(20) NOT NULL DEFAULT 'a;b');\nINSERT INTO users (id) VALUES (1);\n",
		"BEGIN;\nALTER TABLE users ADD age int;\nUPDATE users SET age = id + 40;\nCOMMIT;\n",
		"CREATE INDEX CONCURRENTLY users_age ON users (age);\n",
		"-- nothing but a comment\n",
		"CREATE TABLE orders (id int, owner int REFERENCES users (id));\nINSERT INTO users (id) VALUES (2);\n",
	}
	dir := t.TempDir()
	for i, text := range set[:n] {
		name := fmt.Sprintf("%d_step.up.sql", 5*i+1)
		if engine != "postgres" {
			text = strings.Replace(text, " CONCURRENTLY", "", 1)
		}
		if tool == "goose" {
			name, text = strings.Replace(name, ".up", "", 1), "-- +goose Up\n"+text+"-- +goose Down\nDROP TABLE users;\n"
			if i == 1 || i == 2 {
				text = "-- +goose NO TRANSACTION\n" + text
			}
		}
		if tool == "dbmate" {
			options := map[bool]string{true: " transaction:false"}[i == 1 || i == 2]
			name, text = fmt.Sprintf("%03d_step.sql", 5*i+1), "-- migrate:up"+options+"\n"+text+"-- migrate:down\nDROP TABLE users;\n"
		}
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	return dir
}

func slipway(ctx context.Context, d db, dir string, output *testenv.Buffer) (migrate.Result, error) {
	return slipwayWith(ctx, d, dir, migrate.Options{}, output)
}

func slipwayWith(ctx context.Context, d db, dir string, options migrate.Options, output *testenv.Buffer) (migrate.Result, error) {
	ctx, cancel := context.WithTimeout(ctx, testenv.Patience)
	defer cancel()
	source, err := migrate.Open(dir, options)
	if err != nil {
		return migrate.Result{}, err
	}
	return migrate.Database{
		Name: "database/main", Report: report.New(output, output, report.Text),
		Connection: func(context.Context) (migrate.Connection, error) { return migrate.Connection{URL: d.url}, nil },
	}.Migrate(ctx, source)
}

// checksumSuffix ends the name of the one table that Slipway adds.
const checksumSuffix = "_slipway_files"

// contents returns the schema, the history and the rows, without what differs between any two databases.
func contents(t *testing.T, d db, tool string) string {
	t.Helper()
	text := d.rows(t, "SELECT * FROM users ORDER BY id")
	if tool == "goose" {
		text += d.rows(t, "SELECT id, version_id, is_applied FROM goose_db_version ORDER BY id")
	} else {
		text += d.rows(t, "SELECT * FROM schema_migrations ORDER BY version")
	}
	if d.engine == "postgres" {
		return text + dump(t, d)
	}
	for table := range strings.FieldsSeq(d.rows(t, "SHOW TABLES")) {
		if !strings.HasSuffix(table, checksumSuffix) {
			text += d.rows(t, "SHOW CREATE TABLE "+table)
		}
	}
	return text
}

func (d db) rows(t *testing.T, query string) (text string) {
	t.Helper()
	rows, err := d.Query(query)
	must(t, err)
	defer rows.Close()
	columns, err := rows.Columns()
	must(t, err)
	for rows.Next() {
		values := make([]any, len(columns))
		for i := range values {
			values[i] = new(sql.NullString)
		}
		must(t, rows.Scan(values...))
		for _, value := range values {
			text += value.(*sql.NullString).String + " "
		}
		text += "\n"
	}
	must(t, rows.Err())
	return text
}

func TestEachContinuesWhatTheOtherBegan(t *testing.T) {
	for tool, up := range map[string]func(*testing.T, db, string){"goose": gooseUp, "golang-migrate": migrateUp, "dbmate": dbmateUp} {
		for _, engine := range []string{"postgres", "mysql", "mariadb"} {
			t.Run(tool+"/"+engine, func(t *testing.T) {
				t.Parallel()
				ours := func(t *testing.T, d db, dir string) {
					_, err := slipway(t.Context(), d, dir, new(testenv.Buffer))
					must(t, err)
				}
				all := migrations(t, tool, engine, 5)
				reference := open(t, engine)
				up(t, reference, all)
				want := contents(t, reference, tool)
				wantResult, err := slipway(t.Context(), reference, all, new(testenv.Buffer))
				must(t, err)

				for _, n := range []int{1, 3, 5} {
					for order, turns := range map[string][2]func(*testing.T, db, string){"Slipway first": {ours, up}, "Slipway second": {up, ours}} {
						d := open(t, engine)
						turns[0](t, d, migrations(t, tool, engine, n))
						turns[1](t, d, all)
						if diff := cmp.Diff(want, contents(t, d, tool)); diff != "" {
							t.Errorf("%s, changing over after %d files:\n%s", order, n, diff)
						}
						result, err := slipway(t.Context(), d, all, new(testenv.Buffer))
						if err != nil || len(result.Files) > 0 || result.Digest != wantResult.Digest {
							t.Errorf("%s, changing over after %d files: got %+v, %v", order, n, result, err)
						}
					}
				}
			})
		}
	}
}

func TestTheToolsLockExcludesSlipway(t *testing.T) {
	for _, c := range []struct {
		name, tool, engine string
		lock               func(*testing.T, db) (unlock func() error)
	}{
		{"goose's session lock", "goose", "postgres", gooseSessionLock()},
		{"goose's session lock before 3.26", "goose", "postgres", gooseSessionLock(withOldKey)},
		{"goose's table lock", "goose", "postgres", gooseTableLock},
		{"goose's table lock", "goose", "mysql", gooseTableLock},
		{"golang-migrate by URL", "golang-migrate", "postgres", migrateLock(driverByURL)},
		{"golang-migrate as a library", "golang-migrate", "postgres", migrateLock(driverByPool)},
		{"golang-migrate by URL", "golang-migrate", "mysql", migrateLock(driverByURL)},
		{"golang-migrate as a library", "golang-migrate", "mysql", migrateLock(driverByPool)},
	} {
		t.Run(c.name+"/"+c.engine, func(t *testing.T) {
			t.Parallel()
			d, dir := open(t, c.engine), migrations(t, c.tool, c.engine, 5)
			unlock := c.lock(t, d)
			var output testenv.Buffer
			done := make(chan error, 1)
			go func() {
				_, err := slipway(t.Context(), d, dir, &output)
				done <- err
			}()
			testenv.Eventually(t, func() error {
				if len(done) > 0 {
					t.Fatalf("Slipway did not wait: %v", <-done)
				}
				if !strings.Contains(output.String(), "the migration lock is held by") {
					return fmt.Errorf("the output is %q", output.String())
				}
				return nil
			})
			if _, err := d.Exec("SELECT 1 FROM users"); err == nil {
				t.Error("Slipway migrated under the tool's lock")
			}
			must(t, unlock())
			must(t, <-done)
		})
	}
}

// A baseline leaves the history that the tool would have written, and the checksums beside it do not disturb the tool.
func TestTheToolGoesOnFromABaseline(t *testing.T) {
	for tool, up := range map[string]func(*testing.T, db, string){"goose": gooseUp, "golang-migrate": migrateUp, "dbmate": dbmateUp} {
		t.Run(tool, func(t *testing.T) {
			t.Parallel()
			d, first, all := open(t, "postgres"), migrations(t, tool, "postgres", 3), migrations(t, tool, "postgres", 5)
			up(t, d, first)
			_, err := d.Exec("DROP TABLE IF EXISTS goose_db_version, schema_migrations")
			must(t, err)
			options := migrate.Options{Baseline: new(int64(11))}
			if result, err := slipwayWith(t.Context(), d, first, options, new(testenv.Buffer)); err != nil || len(result.Baselined) != 3 {
				t.Fatalf("got %+v, %v", result, err)
			}
			up(t, d, all)
			if result, err := slipwayWith(t.Context(), d, all, options, new(testenv.Buffer)); err != nil || len(result.Adopted) != 2 || len(result.Files) > 0 {
				t.Errorf("got %+v, %v", result, err)
			}
		})
	}
}

// The flag keeps golang-migrate from running the first half again.
func TestGolangMigrateSeesAFileThatIsPartWay(t *testing.T) {
	d, dir := open(t, "mysql"), t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "1_a.up.sql"), []byte("CREATE TABLE a (n int);\nALTER TABLE b ADD n int;\n"), 0o600))
	if _, err := slipway(t.Context(), d, dir, new(testenv.Buffer)); err == nil {
		t.Fatal("the file did not fail")
	}
	expect := func(driver database.Driver, wantDirty bool) {
		t.Helper()
		if version, dirty, err := driver.Version(); err != nil || version != 1 || dirty != wantDirty {
			t.Errorf("got version %d, dirty %t, %v", version, dirty, err)
		}
	}
	driver := driverByURL(t, d)
	expect(driver, true)
	_, err := d.Exec("CREATE TABLE b (m int)")
	must(t, err)
	_, err = slipway(t.Context(), d, dir, new(testenv.Buffer))
	must(t, err)
	expect(driver, false)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
