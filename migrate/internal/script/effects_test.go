package script

import (
	"fmt"
	"strings"
	"testing"
)

func TestEffects(t *testing.T) {
	for _, c := range []struct{ engine, text, want string }{
		{"postgres", `DROP TABLE IF EXISTS a, s."B ""b""" CASCADE`, `drops a; drops s.B "b"`},
		{"postgres", "DO $x$ BEGIN IF true THEN DROP TABLE a; END IF; EXECUTE 'DROP TABLE b'; RAISE NOTICE 'DROP TABLE c'; END $x$", "drops a; drops b"},
		{"postgres", "DROP SCHEMA IF EXISTS s, t CASCADE", "drops s.; drops t."},
		{"postgres", "ALTER TABLE IF EXISTS ONLY a ADD x numeric(1, 2), DROP b, DROP COLUMN IF EXISTS c, ALTER d DROP DEFAULT, DROP CONSTRAINT e", "drops a(b); drops a(c)"},
		{"postgres", "ALTER TABLE a RENAME b TO c; ALTER TABLE a RENAME CONSTRAINT d TO e; ALTER TABLE a RENAME TO f; ALTER TABLE f SET SCHEMA s", "renames a(b); renames a to f; renames f to s.f"},
		{"postgres", "CREATE TABLE a (b int REFERENCES c ON DELETE CASCADE); CREATE TEMP TABLE d ()", "creates a"},
		{"postgres", "-- DROP TABLE a;\n/* DROP TABLE b; */ SELECT 'DROP TABLE c', $$; DROP TABLE d$$; COMMENT ON TABLE e IS 'TRUNCATE e'", ""},
		{"postgres", "GRANT DELETE, TRUNCATE ON a TO b; ALTER PUBLICATION p DROP TABLE a; DROP INDEX a; DROP VIEW a", ""},
		{"postgres", "CREATE FUNCTION f() RETURNS void BEGIN ATOMIC DELETE FROM a; END; CREATE RULE r AS ON DELETE TO a DO DELETE FROM b", ""},
		{"mysql", "/*!40000 DROP DATABASE IF EXISTS `d`*/;\nDROP TABLES `a`; DROP TEMPORARY TABLE b; # DROP TABLE c", "drops d.; drops a"},
		{"mysql", "CREATE OR REPLACE DATABASE d", "drops d."},
		{"mysql", "SET @s = IF(@n > 0, 'ALTER TABLE a DROP b', 'SELECT 1'); PREPARE p FROM @s; EXECUTE p", "drops a(b)"},
		{"mysql", "PREPARE p FROM \"DROP TABLE a\"; SELECT 'DROP TABLE b' INTO @s; SELECT 'DROP TABLE d'; EXECUTE IMMEDIATE @s", "drops a; drops b"},
		{"mysql", "SET @title = 'Drop table tennis'; INSERT INTO a VALUES (@title)", ""},
		{"mysql", "RENAME TABLE a TO b, d.c TO d.e; ALTER TABLE f RENAME g", "renames a to b; renames d.c to d.e; renames f to g"},
		{"mysql", "ALTER TABLE a CHANGE b B int, CHANGE COLUMN c d int, DROP KEY k, DROP PRIMARY KEY, DROP FOREIGN KEY f, RENAME INDEX i TO j, DROP `key`", "renames a(c); drops a(key)"},
		{"mysql", "ALTER TABLE a DROP PARTITION p; CREATE OR REPLACE TABLE b (n int); SELECT TRUNCATE(1.5, 0)", "drops b; creates b"},
		{"mysql", "CREATE PROCEDURE p() BEGIN\nDELETE FROM a;\nDROP TABLE b;\nEND;\nBEGIN NOT ATOMIC DROP TABLE c; END", "drops c"},
	} {
		s, err := parse("1_a.up.sql", c.text, c.engine)
		if err != nil {
			t.Fatalf("%s: %v", c.text, err)
		}
		var got []string
		for _, e := range s.Effects {
			text := fmt.Sprintf("%s %s(%s) to %s", e.Action, strings.TrimPrefix(e.Schema+"."+e.Table, "."), e.Column, strings.TrimPrefix(e.ToSchema+"."+e.To, "."))
			got = append(got, strings.TrimSuffix(strings.Replace(text, "()", "", 1), " to "))
		}
		if got := strings.Join(got, "; "); got != c.want {
			t.Errorf("%s\n got %q\nwant %q", c.text, got, c.want)
		}
	}
}
