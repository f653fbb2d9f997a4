package compat

import (
	"database/sql"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/test/testenv"
)

const sqlConfig = "databases: [{name: main, connection: {url: {secret: db, key: uri}}, sql: {path: sql}}]\nworkloads: [Deployment/shop]"

func wantValue(t *testing.T, db *sql.DB, query, want string) {
	t.Helper()
	var got string
	if err := db.QueryRow(query).Scan(&got); err != nil || got != want {
		t.Fatalf("%s gives %q (%v), want %q", query, got, err, want)
	}
}

func TestDatabaseThatTheReleaseMigratedOpensWithNoRestart(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ settings, suffix, header, table, origins string }{
		"goose":                         {"", ".sql", "-- +goose Up\n", "goose_db_version_slipway_files", "adopted adopted"},
		"golang-migrate":                {"", ".up.sql", "", "schema_migrations_slipway_files", "adopted adopted"},
		"goose with checksums":          {", checksums: true", ".sql", "-- +goose Up\n", "goose_db_version_slipway_files", "ran ran"},
		"golang-migrate with checksums": {", checksums: true", ".up.sql", "", "schema_migrations_slipway_files", "ran ran"},
		"plain":                         {", format: plain", ".sql", "", "slipway_migrations", "ran ran"},
	} {
		t.Run(name, func(t *testing.T) {
			a, db := newApp(t, strings.Replace(sqlConfig, "path: sql", "path: sql"+c.settings, 1)), testenv.Database(t)
			a.addDatabase("db", db.URL)
			a.addWorkload("Deployment", "shop", "replicas: 0")
			a.write("sql/1_carts"+c.suffix, c.header+"CREATE TABLE carts (id int); -- why\r\n")
			a.write("sql/2_first"+c.suffix, c.header+"INSERT INTO carts VALUES (1);")
			a.release("run").changes("database/main migrated", "Deployment/shop restarted")

			a.wantRestarts("Deployment/shop", 0, func() { a.today("run").changes("database/main updated") })
			wantValue(t, db.DB, "SELECT string_agg(origin, ' ') FROM "+c.table, c.origins)
			wantValue(t, db.DB, "SELECT count(*) FROM carts", "1")
			a.write("sql/2_first"+c.suffix, c.header+"-- tidier\nINSERT INTO carts\nVALUES (1);")
			a.wantSettled()

			a.write("sql/2_first"+c.suffix, c.header+"INSERT INTO carts VALUES (2);")
			a.today("run").exits(3)
			if c.settings == "" {
				a.release("run").changes()
			}
		})
	}
}

// The release made one step of each of these files' lines, where today each statement is one.
func TestFileThatTheReleaseDividedOtherwiseIsFinished(t *testing.T) {
	t.Parallel()
	const begun = "CREATE TABLE carts (id int); INSERT INTO carts VALUES (1);\n"
	for name, c := range map[string]struct{ parameters, file, text string }{
		"mysql":    {"", "1_carts.sql", "-- +goose Up\n" + begun + "INSERT INTO carts SELECT id FROM late;"},
		"postgres": {"?x-multi-statement=true", "1_carts.up.sql", begun + "COMMIT;\nINSERT INTO carts SELECT id FROM late;"},
	} {
		t.Run(name, func(t *testing.T) {
			a := newAppOf(t, format1, sqlConfig)
			var db *sql.DB
			var url string
			if name == "mysql" {
				d := testenv.MySQLDatabase(t)
				db, url = d.DB, d.URL
			} else {
				d := testenv.Database(t)
				db, url = d.DB, d.URL
			}
			a.addDatabase("db", url+c.parameters)
			a.addWorkload("Deployment", "shop", "replicas: 0")
			a.write("sql/"+c.file, c.text)
			a.release("run").exits(1)
			_, err := db.Exec("CREATE TABLE late AS SELECT 10 AS id")
			check(t, err)
			a.today("run").changes("database/main migrated", "Deployment/shop restarted")
			wantValue(t, db, "SELECT sum(id) FROM carts", "11")
		})
	}
}
