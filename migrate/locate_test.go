package migrate_test

import "testing"

func TestHistoryIsFoundAfterAFileMakesAnEarlierSchema(t *testing.T) {
	t.Parallel()
	for text, parameters := range map[string]string{
		"CREATE SCHEMA AUTHORIZATION CURRENT_USER;":                   "",
		"create schema if not exists\n\"postgres\";":                  "",
		"CREATE SCHEMA app;":                                          "?search_path=app,public",
		"DO 'BEGIN EXECUTE format(''CREATE SCHEMA %I'', user); END';": "",
	} {
		for _, format := range []string{"goose", "golang-migrate", "plain"} {
			d := postgres(t)
			r := newRunner(t, d.url+parameters, inFormat(format, map[int]string{1: text + "\nCREATE TABLE users (id int);"}))
			r.options.Format, r.options.NoChecksums = format, parameters != ""
			r.succeeds(t)
			same(t, len(r.succeeds(t).Files), 0)
			inFormat(format, map[int]string{2: "INSERT INTO users VALUES (2);"}).write(t, r.dir)
			same(t, len(r.succeeds(t).Files), 1)
		}
	}
}

func TestAnotherTenantsHistoryIsNotTakenUp(t *testing.T) {
	t.Parallel()
	d := postgres(t)
	r := newRunner(t, d.url, files{"1_a.sql": up + "CREATE SCHEMA IF NOT EXISTS audit;\nCREATE TABLE a (n int);"})
	r.succeeds(t)
	d.exec(t, "CREATE SCHEMA tenant")
	r.connection.URL += "?search_path=tenant,public"
	r.exits(t, 3, "goose_db_version is in the schema public, but the current schema is tenant", "set sql.table to public.goose_db_version")
	r.options.Table = "Public.Goose_DB_Version"
	same(t, len(r.succeeds(t).Files), 0)
}

func TestDbmatesHistoryIsWhereDbmatePutsIt(t *testing.T) {
	t.Parallel()
	set := inFormat("dbmate", map[int]string{1: "CREATE SCHEMA IF NOT EXISTS app;\nCREATE TABLE users (id int);"})
	for _, path := range []string{"app,public", "app"} {
		d := postgres(t)
		r := newRunner(t, d.url+"?search_path="+path, set)
		r.succeeds(t)
		same(t, len(r.succeeds(t).Files), 0)
		d.expect(t, "TABLE app.schema_migrations", "001")
		d.expectTables(t, "")
	}
	// The second stored format put it in the first schema that existed.
	d := postgres(t)
	newRunner(t, d.url, set).succeeds(t)
	same(t, len(newRunner(t, d.url+"?search_path=app,public", set).succeeds(t).Files), 0)
}
