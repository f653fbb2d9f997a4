package migrate

import (
	"strings"
	"testing"
)

func compileText(name, text, engine string) (*script, error) {
	parser := newGooseParser()
	defer parser.close()
	file := parseName(name)
	if file.kind == upFile {
		return compile(file, text, golangMigrateFormat{}, dialects[engine], parser)
	}
	return compile(file, text, gooseFormat{}, dialects[engine], parser)
}

// sketch writes [a | b] for a transaction of two queries and <a> for one that stands alone.
func sketch(s *script) string {
	var steps []string
	for _, st := range s.steps {
		texts := st.modes
		for _, q := range st.queries {
			texts = append(texts, q.text)
		}
		brackets := map[bool]string{false: "[]", true: "<>"}[st.alone]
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
	{"postgres", "1_a.up.sql", "START TRANSACTION ISOLATION LEVEL SERIALIZABLE; a; COMMIT AND CHAIN; b", "[SET TRANSACTION ISOLATION LEVEL SERIALIZABLE | a] [b]"},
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
	{"mysql", "1_a.up.sql", "DROP TABLE a; DROP TABLE b", "<DROP TABLE a; DROP TABLE b>"},
	{"mysql", "1_a.up.sql", "INSERT 'a;\n'; \nINSERT b;", "[INSERT 'a;\n'; \nINSERT b]"},
	{"mysql", "1_a.up.sql", "IF a THEN\nb;\nEND IF;\n", "<IF a THEN\nb;\nEND IF>"},
	{"mysql", "1_a.up.sql", "BEGIN NOT ATOMIC\nb;\nEND;\n", "<BEGIN NOT ATOMIC\nb;\nEND>"},
	{"mysql", "1_a.up.sql", "LOCK TABLES a WRITE;\nINSERT a;\nUNLOCK TABLES;\nINSERT b;", "<LOCK TABLES a WRITE | INSERT a | UNLOCK TABLES> [INSERT b]"},
}

func TestFilesBecomeSteps(t *testing.T) {
	for _, c := range stepCases {
		s, err := compileText(c.name, c.text, c.engine)
		if err != nil {
			t.Errorf("%q: %v", c.text, err)
		} else if got := sketch(s); got != c.want {
			t.Errorf("%q\n got %q\nwant %q", c.text, got, c.want)
		}
	}
}

func TestWhichStatementsCanBeChecked(t *testing.T) {
	for _, c := range []struct {
		engine, text string
		want         recovery
	}{
		{"postgres", `CREATE UNIQUE INDEX CONCURRENTLY IF NOT EXISTS "a b" ON ONLY s . "T"(n)`, recovery{method: findIndex, index: `"a b"`, table: `s."T"`}},
		{"postgres", `CREATE INDEX CONCURRENTLY ON online USING gin (n)`, recovery{method: findIndex, table: "online"}},
		{"postgres", `DROP INDEX CONCURRENTLY IF EXISTS s.i`, recovery{method: missIndex, index: "s.i"}},
		{"postgres", `REINDEX (CONCURRENTLY) TABLE a`, recovery{method: sweepIndexes}},
		{"postgres", `CALL batches()`, recovery{}},
		{"mysql", "CREATE TABLE IF NOT EXISTS `a b`(n int)", recovery{method: compareTable, table: "`a b`", failsCleanly: true}},
		{"mysql", "CREATE UNIQUE INDEX i ON d.a (n)", recovery{method: compareTable, table: "d.a", failsCleanly: true}},
		{"mysql", "DROP TABLE a, b", recovery{queuesCleanly: true}},
		{"mysql", "ALTER TABLE a DROP n, ADD n int", recovery{failsCleanly: true}},
		{"mysql", "ALTER TABLE a EXCHANGE PARTITION p WITH TABLE b", recovery{failsCleanly: true}},
		{"mysql", "CALL batches()", recovery{}},
	} {
		s, err := compileText("1_a.up.sql", c.text, c.engine)
		if err != nil || s.steps[0].recovery != c.want {
			t.Errorf("%s: got %+v, %v", c.text, s, err)
		}
	}
}

// Whatever a file holds, reading it ends, and the server gets only text that the file has.
func FuzzFile(f *testing.F) {
	for _, c := range stepCases {
		f.Add([]byte(c.text))
	}
	for _, seed := range []string{"\xff\xfea\x00;", "\ufeff-- +goose Up\r\na;\r\n", "$", "$a", "e'", "/*!", "'", "-- +goose Up\nCREATE TEMP TABLE \xff;\nCOMMIT;\nb;"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		text, err := cleanText(data)
		if err != nil {
			return
		}
		for engine := range dialects {
			for _, name := range []string{"1_a.sql", "1_a.up.sql"} {
				s, err := compileText(name, text, engine)
				if err != nil {
					continue
				}
				for i, st := range s.steps {
					s.lostBefore(i)
					s.describeStep(i)
					if st.alone && len(st.queries) == 0 {
						t.Errorf("%s: step %d stands alone with no query", engine, i)
					}
					for _, q := range st.queries {
						if name == "1_a.up.sql" && !strings.Contains(text, q.text) {
							t.Errorf("%s: %q is not in the file", engine, q.text)
						}
					}
				}
			}
		}
	})
}

func FuzzURL(f *testing.F) {
	for _, seed := range []string{"plain", "p@ss", "a/b?c#d", "100%", "1234?x", "a b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, password string) {
		if strings.Contains(password, "=") {
			return // unescaped, it can read as a parameter
		}
		u := splitURL("postgres://app:" + password + "@db:5432/shop?sslmode=require&application_name=a@b")
		if u.user != "app" || u.password != unescape(password) || u.rest != "db:5432/shop" || u.params["application_name"] != "a@b" {
			t.Errorf("got %+v", u)
		}
	})
}
