package migrate_test

import (
	"fmt"
	"strings"
	"testing"
)

func TestTextAfterADownHeadingNeverRuns(t *testing.T) {
	inEveryFormat(t, func(t *testing.T, d db, r *runner, add func(map[int]string)) {
		for _, heading := range []string{"-- Down", "-- goose Down", "/* +goose Down */", "/*\n * ROLL BACK\n */", "-- == undo script ==\n-- why"} {
			add(map[int]string{1: "CREATE TABLE a (id int);\n" + heading + "\nDROP TABLE a;"})
			r.exits(t, 2, "001_step", "down section")
		}
		d.expectTables(t, "")
		add(map[int]string{1: "-- Rollback:\n-- drop the table\nCREATE TABLE a (\n-- down\nid int); -- down\n-- Undo the flag of March.\n" +
			"INSERT INTO a VALUES (length('\n-- Down\n'));"})
		r.succeeds(t)
		d.expect(t, "SELECT id FROM a", "9")
	})
}

func TestLiteralsArriveAsWritten(t *testing.T) {
	inEveryFormat(t, func(t *testing.T, d db, r *runner, add func(map[int]string)) {
		literal := "a\r\nb\n\\restrict x\nc\rd"
		want := literal
		if d.isMySQL {
			want = strings.Replace(literal, `\r`, "\r", 1) // its escape
		}
		add(map[int]string{1: "\\restrict key\nCREATE TABLE a (s text);\r\nINSERT INTO a VALUES ('" + literal + "');\n\\unrestrict key\n"})
		r.succeeds(t)
		d.expect(t, "SELECT s FROM a", want)
	})
}

func TestReadOnlyTransactionWritesNothing(t *testing.T) {
	onEveryServer(t, func(t *testing.T, d db) {
		begins := []string{"START TRANSACTION READ ONLY;", "BEGIN ISOLATION LEVEL SERIALIZABLE, read only;", "BEGIN; SET TRANSACTION READ ONLY;"}
		if d.isMySQL {
			begins = []string{"START TRANSACTION READ ONLY;", "set transaction read only; START TRANSACTION;"}
		}
		d.exec(t, threeUsers)
		r := newRunner(t, d.url, nil)
		r.options.Baseline = new(int64(0))
		for i, begin := range begins {
			name := fmt.Sprint(i+1, "_a.up.sql")
			for _, write := range []string{"DELETE FROM users;", "COMMIT AND CHAIN; DELETE FROM users;"} {
				files{name: begin + write + "COMMIT;"}.write(t, r.dir)
				contains(t, strings.NewReplacer("-", " ").Replace(strings.ToLower(r.exits(t, 1))), "read only transaction")
			}
			files{name: fmt.Sprintf("%s SELECT count(*) FROM users; COMMIT; INSERT INTO users VALUES (%d); %[1]s SELECT 1;", begin, 10+i)}.write(t, r.dir)
			r.succeeds(t)
		}
		d.expect(t, "SELECT count(*) FROM users", fmt.Sprint(3+len(begins)))
	})
}

func TestSubstitutedValueCannotEndItsQuotes(t *testing.T) {
	for _, server := range []string{"postgres", "mysql"} {
		d := open(t, server)
		r := newRunner(t, d.url, nil)
		write := func(text string) {
			files{"1_a.sql": up + "CREATE TABLE a (s text);\n-- +goose ENVSUB ON\n" + text}.write(t, r.dir)
		}
		cases := [][2]string{
			{"INSERT INTO a VALUES ('${NAME}');", "zq'); DROP TABLE a; -- "}, {`SELECT 1 AS "${UNSET:-$NAME}";`, `zq", 2 AS "b`},
			{"INSERT INTO a VALUES ($NAME);", "'zq'"}, {"SELECT ${NAME};", "1 AS zq; DROP TABLE a"},
			{"SELECT " + map[bool]string{false: "E"}[d.isMySQL] + "'${NAME}', ' OR 1';", `zq\`},
		}
		for _, c := range cases {
			t.Setenv("NAME", c[1])
			write(c[0])
			if output := r.exits(t, 2, "1_a.sql:4: the value of NAME has a quote"); strings.Contains(output, "zq") {
				t.Error(output)
			}
		}
		d.expectTables(t, "")
		t.Setenv("NAME", `{"a": "b; c"}`)
		t.Setenv("OTHER", "it's")
		write("INSERT INTO a VALUES ('${NAME}');\n-- +goose ENVSUB OFF\nINSERT INTO a VALUES ('$OTHER');")
		r.succeeds(t)
		d.expect(t, "SELECT s FROM a", `{"a": "b; c"} $OTHER`)
	}
}

func TestSeveralConcurrentIndexesInOneDbmateBlock(t *testing.T) {
	t.Parallel()
	d := postgres(t)
	newRunner(t, d.url, files{"1_a.sql": "-- migrate:up transaction:false\nCREATE TABLE t (a int, b int);\n" +
		"CREATE INDEX CONCURRENTLY ia ON t (a);\nCREATE INDEX CONCURRENTLY ib ON t (b);\n-- migrate:down\n"}).succeeds(t)
	d.expect(t, "SELECT indexrelid::regclass FROM pg_index WHERE indrelid = 't'::regclass AND indisvalid ORDER BY 1", "ia ib")
}
