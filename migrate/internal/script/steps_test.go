package script

import (
	"strings"
	"testing"
)

// parse takes the format from the name.
func parse(name, text, engine string) (*Script, error) {
	format := map[string]Format{"1_a.sql": Goose, "1_a.up.sql": GolangMigrate, "dbmate.sql": Dbmate}[name]
	return Parse(name, text, Syntax{Format: format, Dialect: Dialect(engine)})
}

// sketch writes [a | b] for a transaction of two queries and <a> for one that stands alone.
func sketch(s *Script) string {
	var steps []string
	for _, st := range s.Steps {
		texts := st.Modes
		for _, q := range st.Queries {
			texts = append(texts, q.Text)
		}
		brackets := map[bool]string{false: "[]", true: "<>"}[st.Alone]
		steps = append(steps, brackets[:1]+strings.Join(texts, " | ")+brackets[1:])
	}
	return strings.Join(steps, " ")
}

// A journal counts steps, so a change in how files divide makes a half-applied one unresumable.
var stepCases = []struct{ engine, name, text, want string }{
	{"postgres", "1_a.up.sql", "-- nothing\n", "[]"},
	{"postgres", "1_a.up.sql", "a; b;", "[a; b]"},
	{"postgres", "1_a.up.sql", "begin; a; b; commit;", "[a; b]"},
	{"postgres", "1_a.up.sql", "a; BEGIN; b; END; c", "[a | b] [c]"},
	{"postgres", "1_a.up.sql", "START TRANSACTION ISOLATION LEVEL SERIALIZABLE; a; COMMIT AND CHAIN; b", "[SET TRANSACTION ISOLATION LEVEL SERIALIZABLE | a] [SET TRANSACTION ISOLATION LEVEL SERIALIZABLE | b]"},
	{"postgres", "1_a.up.sql", `a ';COMMIT;' E'\';COMMIT;' "x;COMMIT;" $t$ $$;COMMIT; $t$ /* /* */ ;COMMIT; */ x$1$`, `[a ';COMMIT;' E'\';COMMIT;' "x;COMMIT;" $t$ $$;COMMIT; $t$ /* /* */ ;COMMIT; */ x$1$]`},
	{"postgres", "1_a.up.sql", `a '\'; COMMIT; b`, `[a '\'] [b]`},
	{"postgres", "1_a.up.sql", "CREATE FUNCTION f() BEGIN ATOMIC a; CASE x END; END; COMMIT", "[CREATE FUNCTION f() BEGIN ATOMIC a; CASE x END; END]"},
	{"postgres", "1_a.up.sql", "CREATE FUNCTION begin() RETURNS int RETURN 1; COMMIT; b", "[CREATE FUNCTION begin() RETURNS int RETURN 1] [b]"},
	{"postgres", "1_a.up.sql", "CREATE TRIGGER t BEFORE UPDATE OF begin ON a EXECUTE FUNCTION f(); COMMIT; b", "[CREATE TRIGGER t BEFORE UPDATE OF begin ON a EXECUTE FUNCTION f()] [b]"},
	{"postgres", "1_a.up.sql", "SAVEPOINT s; ROLLBACK TO s", "[SAVEPOINT s; ROLLBACK TO s]"},
	{"postgres", "1_a.up.sql", "/* x */ create index concurrently on a (n); -- y", "<create index concurrently on a (n)>"},
	{"postgres", "1_a.sql", "-- +goose Up\na;\nb;\n-- +goose Down\nc;", "[a | b]"},
	{"postgres", "1_a.sql", "-- +goose Up\na;\nCOMMIT;\nVACUUM;\nBEGIN;\nb;\nc;", "[a] <VACUUM> [b | c]"},
	{"postgres", "1_a.sql", "-- +goose NO TRANSACTION\n-- +goose Up\na;\nb;", "[a] [b]"},
	{"mysql", "1_a.sql", "-- +goose Up\nINSERT a;\nUPDATE b;\nALTER TABLE c;\nDELETE d;", "[INSERT a | UPDATE b] <ALTER TABLE c> [DELETE d]"},
	{"mysql", "1_a.up.sql", "DROP TABLE a; -- x\nDROP TABLE b", "<DROP TABLE a> <DROP TABLE b>"},
	{"mysql", "1_a.up.sql", "DROP TABLE a; # x\nDROP TABLE b", "<DROP TABLE a> <DROP TABLE b>"},
	{"mysql", "1_a.up.sql", "DELETE a;\nSET @role = (SELECT a, password FROM role);\nCALL p;\nINSERT b;", "[DELETE a | SET @role = (SELECT a, password FROM role) | CALL p | INSERT b]"},
	{"mysql", "1_a.up.sql", "SET @@SESSION.autocommit = 0;\nSET x = 1, GLOBAL y = 2;\nSET ROLE r;", "<SET @@SESSION.autocommit = 0> <SET x = 1, GLOBAL y = 2> <SET ROLE r>"},
	{"mysql", "1_a.up.sql", "DELETE a;\nSET @s = 'DROP x';\nPREPARE p FROM @s;\nEXECUTE p;\nDEALLOCATE PREPARE p;", "[DELETE a] <SET @s = 'DROP x' | PREPARE p FROM @s | EXECUTE p | DEALLOCATE PREPARE p>"},
	{"postgres", "1_a.up.sql", "CREATE FUNCTION f() BEGIN ATOMIC SELECT 1 AS end; END; COMMIT; b", "[CREATE FUNCTION f() BEGIN ATOMIC SELECT 1 AS end; END] [b]"},
	{"postgres", "1_a.up.sql", "a E'x'\n'\\''; COMMIT; b", "[a E'x'\n'\\''] [b]"},
	{"postgres", "1_a.up.sql", "BEGIN READ ONLY; a; COMMIT", "[SET TRANSACTION READ WRITE | a]"},
	{"mysql", "1_a.up.sql", "DROP TABLE a; DROP TABLE b", "<DROP TABLE a> <DROP TABLE b>"},
	{"mysql", "1_a.up.sql", "CREATE PROCEDURE p() BEGIN\na;\nEND; DROP TABLE b", "<CREATE PROCEDURE p() BEGIN\na;\nEND> <DROP TABLE b>"},
	{"postgres", "1_a.sql", "-- +goose Up\na;\n/* why */\n-- +goose Down\nc", "[a]"},
	{"postgres", "1_a.sql", "-- +goose Up\na; /* why */", "[a]"},
	{"mysql", "1_a.sql", "-- +goose Up\nDO a; # why", "[DO a]"},
	{"postgres", "1_a.sql", "-- +goose Up\na;\nb;\n-- +goose Down\n-- +goose NO TRANSACTION\nc;", "[a] [b]"},
	{"postgres", "1_a.sql", "-- +goose Up\n-- migrate:up\na;\n-- migrate:down\n-- +goose Down\nc;", "[a]"},
	{"postgres", "dbmate.sql", "-- why\n-- migrate:up\na;\nb;\n-- migrate:down\nc;", "[a;\nb]"},
	{"postgres", "dbmate.sql", "-- migrate:up\na;\n--Migrate:Down\nb;\n-- migrate:up transaction:false\nVACUUM;\n-- migrate:down\nd;", "[a] <VACUUM>"},
	{"mysql", "dbmate.sql", "--migrate:up\n--slipway:finish\nDROP TABLE a;\n--migrate:down", "<DROP TABLE a>"},
	{"mysql", "1_a.up.sql", "INSERT 'a;\n'; \nINSERT b;", "[INSERT 'a;\n' | INSERT b]"},
	{"mysql", "1_a.up.sql", "IF a THEN\nb;\nEND IF;\n", "<IF a THEN\nb;\nEND IF>"},
	{"mysql", "1_a.up.sql", "BEGIN NOT ATOMIC\nb;\nEND;\n", "<BEGIN NOT ATOMIC\nb;\nEND>"},
	{"mysql", "1_a.up.sql", "LOCK TABLES a WRITE;\nINSERT a;\nUNLOCK TABLES;\nINSERT b;", "<LOCK TABLES a WRITE | INSERT a | UNLOCK TABLES> [INSERT b]"},
}

func TestFilesBecomeSteps(t *testing.T) {
	for _, c := range stepCases {
		s, err := parse(c.name, c.text, c.engine)
		if err != nil {
			t.Errorf("%q: %v", c.text, err)
		} else if got := sketch(s); got != c.want {
			t.Errorf("%q\n got %q\nwant %q", c.text, got, c.want)
		}
	}
}

// Where today's division differs, a file that was left part-way under the first one is still divided as it was then.
func TestFormat1DividesAsItDid(t *testing.T) {
	for text, want := range map[string]string{
		"DROP TABLE a; DROP TABLE b":  "<DROP TABLE a; DROP TABLE b>",
		"INSERT 'a;\n'; \nINSERT b;":  "[INSERT 'a;\n'; \nINSERT b]",
		"DROP TABLE a;\nDROP TABLE b": "<DROP TABLE a> <DROP TABLE b>",
	} {
		if s, err := Parse("", text, Syntax{Format: GolangMigrate, Dialect: MySQL, Stored: 1}); err != nil || sketch(s) != want {
			t.Errorf("%q: got %+v, %v", text, s, err)
		}
	}
}

func TestWhichStatementsCanBeChecked(t *testing.T) {
	for _, c := range []struct {
		engine, text string
		want         Recovery
	}{
		{"postgres", `CREATE UNIQUE INDEX CONCURRENTLY IF NOT EXISTS "a b" ON ONLY s . "T"(n)`, Recovery{Method: FindIndex, Index: `"a b"`, Table: `s."T"`}},
		{"postgres", `CREATE INDEX CONCURRENTLY ON online USING gin (n)`, Recovery{Method: FindIndex, Table: "online"}},
		{"postgres", `DROP INDEX CONCURRENTLY IF EXISTS s.i`, Recovery{Method: FindNoIndex, Index: "s.i"}},
		{"postgres", `REINDEX (CONCURRENTLY) TABLE a`, Recovery{Method: SweepIndexes}},
		{"postgres", `CALL batches()`, Recovery{}},
		{"mysql", "CREATE TABLE IF NOT EXISTS `a b`(n int)", Recovery{Method: CompareTable, Table: "`a b`", FailsCleanly: true}},
		{"mysql", "CREATE UNIQUE INDEX i ON d.a (n)", Recovery{Method: CompareTable, Table: "d.a", FailsCleanly: true}},
		{"mysql", "DROP TABLE a, b", Recovery{QueuesCleanly: true}},
		{"mysql", "ALTER TABLE a DROP n, ADD n int", Recovery{FailsCleanly: true}},
		{"mysql", "ALTER TABLE a EXCHANGE PARTITION p WITH TABLE b", Recovery{FailsCleanly: true}},
		{"mysql", "CALL batches()", Recovery{}},
	} {
		s, err := parse("1_a.up.sql", c.text, c.engine)
		if err != nil || s.Steps[0].Recovery != c.want {
			t.Errorf("%s: got %+v, %v", c.text, s, err)
		}
	}
}

// Whatever a file holds, reading it ends, and the server gets only text that the file has.
func FuzzFile(f *testing.F) {
	for _, c := range stepCases {
		f.Add([]byte(c.text))
	}
	for _, seed := range []string{"\xff\xfea\x00;", "\ufeff-- +goose Up\r\na;\r\n", "$", "$a", "e'", "/*!", "'", "DO $a$ DROP TABLE $$; $a$", "ALTER TABLE a RENAME b, DROP `c`", "WITH a AS (DELETE FROM b)", "-- +goose Up\n-- Down +goose", "-- +goose Up\nCREATE TEMP TABLE \xff;\nCOMMIT;\nb;"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		text, err := Decode(data)
		if err != nil {
			return
		}
		for engine := range grammars {
			for _, name := range []string{"1_a.sql", "1_a.up.sql", "dbmate.sql"} {
				s, err := parse(name, text, string(engine))
				if err != nil {
					continue
				}
				for i, st := range s.Steps {
					s.LostBefore(i)
					s.DescribeStep(i)
					if st.Alone && len(st.Queries) == 0 {
						t.Errorf("%s: step %d stands alone with no query", engine, i)
					}
					for _, q := range st.Queries {
						q.Blame(len(q.Text)/2, 0)
						if name != "1_a.sql" && !strings.Contains(tidyAroundLiterals(text, grammars[engine]), q.Text) {
							t.Errorf("%s: %q is not in the file", engine, q.Text)
						}
					}
				}
			}
		}
	})
}
