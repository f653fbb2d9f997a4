package script

import (
	"fmt"
	"strings"
	"testing"
)

const up = "-- +goose Up\n"

// Each case but the first two stands on the wording of one of goose's errors, so an upgrade of goose that changes it fails here.
func TestGooseErrors(t *testing.T) {
	for text, want := range map[string]string{
		up + "a;\n\n/* why */\nb\n-- +goose Down\nc;": ":5: a statement does not end with a semicolon",
		up + "a;\n-- +goose Down\nb;\n" + up:          ":5: -- +goose Up comes after -- +goose Down",

		up + "-- +goose StatementBegin\na;\n-- +goose StatementEnd\n-- +goose StatementBegin\nb;\n-- +goose Down\n": ":5: this block is missing '-- +goose StatementEnd'",
		up + "-- +goose ENVSUB ON\na;\nb 'secret' ${SLIPWAY_UNSET?};\nc;":                                           ":4: a variable under ENVSUB ON is unset or malformed: $SLIPWAY_UNSET: not set",
		"\n-- why\na 'secret';\n" + up:                   ":3: does not start with a -- +goose Up line",
		"-- Down +goose\n":                               ":1: does not start with a -- +goose Up line",
		up + "a;\n" + strings.Repeat("x", 5<<20) + "\nb": ":3: has a line over goose's limit of 4 MiB",
		up + "a 'secret'\n-- Down +goose\n":              ":3: the statement before this line does not end with a semicolon",
		up + "a;\n" + up + "b;":                          ":3: goose cannot parse it: duplicate '-- +goose Up' annotations",
		up + "a;\n-- +goose StatementEnd\n":              ":3: goose cannot parse it: '-- +goose StatementEnd' must be defined after '-- +goose StatementBegin'",
		"-- +goose StatementBegin\n" + up:                ":1: goose cannot parse it: '-- +goose StatementBegin' must be defined after '-- +goose Up' or '-- +goose Down' annotation",
		up + "a;\nb;\n-- +goose Sideways\nc;":            `:4: goose cannot parse it: failed to parse annotation line "-- +goose Sideways": "Sideways" not supported: invalid annotation`,
	} {
		if _, err := parse("1_a.sql", text, ""); err == nil || err.Error() != want {
			t.Errorf("%.80q\n got %.200v\nwant %s", text, err, want)
		}
	}
}

func TestDirectives(t *testing.T) {
	for _, c := range []struct {
		format Format
		text   string
		want   Directives
	}{
		{Goose, "-- slipway:finish\n" + up + "a;", Directives{Finish: true}},
		{Goose, up + "a;\r\n\t--Slipway : FINISH \r\n-- slipway:unused\r\n", Directives{Finish: true, Unused: true}},
		{GolangMigrate, "\ufeff-- slipway:offline\na;", Directives{Offline: true}},
		{Plain, "a;\n--slipway:unused", Directives{Unused: true}},
		{Plain, "-- Slipway finishes this file in one go.\n-- Note for Slipway: it is slow\n-- finish\na '-- slipway finish';", Directives{}},
		{Dbmate, "-- slipway:finish\n-- migrate:up\na;\n-- migrate:down", Directives{Finish: true}},
		{Dbmate, "-- migrate:up\na;\n-- migrate:down\n-- migrate:up\n-- slipway:finish\nb;\n-- migrate:down", Directives{Finish: true}},
	} {
		text, _ := Decode([]byte(c.text))
		for dialect := range grammars {
			s, err := Parse("", text, Syntax{Format: c.format, Dialect: dialect})
			if err != nil || s.Directives != c.want || ReadDirectives(c.format, text) != c.want {
				t.Errorf("%s, %q: got %+v, %v", c.format, c.text, s, err)
			}
		}
	}
}

func TestNearlyADirectiveIsAnError(t *testing.T) {
	for _, line := range []string{
		"b; -- slipway:finish", "-- slipway:finished", "-- slipway finish", "-- +slipway Finish", "/* slipway:offline */", "# slipway:unused",
		"-- slipwya:finish", "-- slipway:finsh", "-- slipway-offline", "-- slipway:off-line", "-- slipway:contract", "--- slipway:finish",
		"-- slipway:finish after the rollout", "-- slipway:finish;", "-- slipway::unused", "-- TODO slipway:offline", "-- slipway=finish",
	} {
		for _, engine := range []string{"", "postgres", "mysql"} {
			for name, start := range map[string]string{"1_a.sql": up, "1_a.up.sql": "\n", "dbmate.sql": "-- migrate:up\n"} {
				_, err := parse(name, start+"a;\n"+line+"\n-- migrate:down\n", engine)
				if err == nil || err.Error() != ":3: this comment is nearly a directive" {
					t.Errorf("%s, %s, %q: got %v", engine, name, line, err)
				}
			}
		}
	}
	for text, want := range map[string]string{
		up + "a;\n-- +goose Down\n-- slipway:finish\nb;": ":4: a directive stands in the down part, which never runs",
		up + "-- slipway:offline\n-- slipway:finish\na;": ":3: has both -- slipway:finish and -- slipway:offline",
	} {
		if _, err := parse("1_a.sql", text, ""); err == nil || err.Error() != want {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

func TestDownSectionsOfOtherTools(t *testing.T) {
	for marker, tool := range map[string]string{
		"  --  MIGRATE:DOWN transaction:false": "dbmate", "-- +migrate Down notransaction": "sql-migrate",
		"-- //@UNDO": "MyBatis", "# --- !Downs": "Play", "-- Down Migration": "node-pg-migrate",
	} {
		if _, err := parse("1_a.up.sql", "a;\n"+marker+"\n\nb;", ""); err == nil || !strings.HasPrefix(err.Error(), ":2: is written for "+tool) {
			t.Errorf("%s: got %v", marker, err)
		}
		if _, err := parse("1_a.up.sql", "a;\r"+marker+"\rb;\n", ""); err == nil {
			t.Errorf("%s, with mixed line endings: no error", marker)
		}
		if _, err := parse("1_a.up.sql", "a;\n"+marker+"\n-- b;\n", ""); err != nil {
			t.Errorf("%s, with nothing to run: %v", marker, err)
		}
	}
	if _, err := parse("dbmate.sql", "\na;\n-- migrate:up\nb;", ""); err == nil || err.Error() != ":2: does not start with a -- migrate:up line" {
		t.Errorf("got %v", err)
	}
}

func TestDbmateFileNeedsItsMarkersInPairs(t *testing.T) {
	for text, want := range map[string]string{
		"-- migrate:up\na;\n-- migrate: down\nb;":                        ":1: this up block has no -- migrate:down line",
		"-- migrate:up\na; -- migrate:down\nb;":                          ":1: this up block has no -- migrate:down line",
		"-- migrate:up\na;\n/* migrate:down */\nb;":                      ":1: this up block has no -- migrate:down line",
		"-- migrate:up\na;\n-- migrate:down\n  -- migrate:up made b\nb;": ":4: this up block has no -- migrate:down line",
		"-- why\n-- migrate:down\nb;\n-- migrate:up\na;":                 ":2: -- migrate:down comes before -- migrate:up",
		"-- migrate:down\n-- migrate:up\nb;\n-- migrate:down\n":          ":1: -- migrate:down comes before -- migrate:up",
	} {
		if _, err := parse("dbmate.sql", text, ""); err == nil || err.Error() != want {
			t.Errorf("%q\n got %v\nwant %s", text, err, want)
		}
	}
}

func TestDownSectionInABlockCommentDoesNotRun(t *testing.T) {
	for _, engine := range []string{"", "postgres", "mysql"} {
		for _, text := range []string{"a;\n-- Down Migration\n/*\nb;\n*/\n", "/*\n-- migrate:down\nb;\n*/\na;\n"} {
			if _, err := parse("1_a.up.sql", text, engine); err != nil {
				t.Errorf("%s, %q: %v", engine, text, err)
			}
			if _, err := parse("1_a.sql", up+text, engine); err == nil {
				t.Errorf("%s, %q: goose would divide the comment", engine, text)
			}
		}
		if _, err := parse("1_a.up.sql", "/*\n*/ a '/*';\n-- migrate:down\n/* why */ b '*/';", engine); err == nil || !strings.HasPrefix(err.Error(), ":3: ") {
			t.Errorf("%s: got %v", engine, err)
		}
	}
	if _, err := parse("1_a.up.sql", "a;\n-- migrate:down\n/*!40000 b */", "mysql"); err == nil {
		t.Error("a comment that MySQL runs was let through")
	}
}

func TestDownHeadings(t *testing.T) {
	for heading, refused := range map[string]bool{
		"-- Down": true, "-- ==== DOWN ====": true, "-- +down": true, "# rollback:": true, "-- @UNDO": true, "-- migrate: down": true,
		"-- goose Down": true, "-- Migration down": true, "-- Rollback script": true, "/* +goose Down */": true, "/** Revert **/": true,
		"b; -- goose down": true, "-- Begin of the downgrade section": true,
		"-- scale down": false, "-- undo the backfill of March": false, "-- downloads": false, "-- Revert 0042": false, "b; -- down": false,
		"b (\n-- down\n);": false, "b '\n-- Down\n';": false,
	} {
		for format, wrap := range map[Format]string{Plain: "\n%s", GolangMigrate: "\n%s", Goose: up + "%s", Dbmate: "-- migrate:up\n%s\n-- migrate:down"} {
			_, err := Parse("", fmt.Sprintf(wrap, "a;\n"+heading+"\nb;"), Syntax{Format: format})
			if (err != nil) != refused || refused && !strings.HasPrefix(err.Error(), ":3: looks like the start of a down section") {
				t.Errorf("%s, %s: got %v", format, heading, err)
			}
		}
	}
	for text, refused := range map[string]bool{
		"-- Down\na;": true, "-- Rollback:\n-- b;\na;": false, "BEGIN;\na;\n-- Rollback\n-- b;\nCOMMIT;": false,
	} {
		if _, err := Parse("", text, Syntax{Format: Plain}); (err != nil) != refused {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

func TestWhatCountsAsAnEdit(t *testing.T) {
	for _, c := range []struct {
		dialect       Dialect
		before, after string
		isEdit        bool
	}{
		{Postgres, "a(b,c);", "-- why\r\na (\r\n\tb, /* /* and */ */ c\r\n)", false},
		{Postgres, "DO $$ BEGIN a; END $$", "DO $x$\nBEGIN\n  a; -- why\nEND\n$x$", false},
		{MySQL, "a;", "a; # why", false},
		{Postgres, "a 'b c'", "a 'b  c'", true},
		{Postgres, "a '-- b'", "a '-- c'", true},
		{Postgres, "a $$b c$$", "a $$b  c$$", true},
		{Postgres, "a b", "ab", true},
		{Postgres, "a\n#> b", "a\n#> c", true},
		{Postgres, "DO $$ a\n b $$ LANGUAGE plpython3u", "DO $$ a\n  b $$ LANGUAGE plpython3u", true},
		{MySQL, "/*!40101 a */", "/*!40101 b */", true},
	} {
		syntax := Syntax{Format: Plain, Dialect: c.dialect}
		if (Checksum(c.before, syntax) != Checksum(c.after, syntax)) != c.isEdit {
			t.Errorf("%+v", c)
		}
	}
}

// A database holds these values, so a change to one would have every run refused.
func TestChecksumIsAsStored(t *testing.T) {
	for _, c := range []struct {
		syntax     Syntax
		text, want string
	}{
		{
			Syntax{Format: Goose, Dialect: Postgres}, "-- +goose Up\nDO $$ BEGIN PERFORM 'a  b'; END $$;\nSELECT 1;\n-- +goose Down\nSELECT 2;",
			"d18897fdb333e26ef6f1f0c88f2f529284d826dc555528fb830079cc223c6629",
		},
		{
			Syntax{Format: Dbmate, Dialect: MySQL}, "-- migrate:up\nSELECT `a`;\n-- migrate:down\n-- migrate:up\nSELECT 2;\n-- migrate:down",
			"059054cdb9e10da53a0e9466c638148125932aab90518c2512a18ea54cd79f70",
		},
		{Syntax{Format: Plain, Dialect: Postgres}, "-- nothing", "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"},
	} {
		if got := Checksum(c.text, c.syntax); got != c.want {
			t.Errorf("%q: got %s", c.text, got)
		}
	}
}

func TestDecode(t *testing.T) {
	for data, want := range map[string]string{
		"\xff\xfea\x00\xe9\x00\r\x00\n\x00": "aé\r\n",
		"\xfe\xff\x00a\x00\xe9":             "aé",
		"'\xff\x80'":                        "'\xff\x80'", // a dump's binary string
		"\ufeff'\xff\x80'":                  "'\xff\x80'",
	} {
		if got, err := Decode([]byte(data)); got != want || err != nil {
			t.Errorf("%q: got %q, %v", data, got, err)
		}
	}
}
