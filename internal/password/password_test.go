package password

import (
	"os"
	"slices"
	"strings"
	"testing"
)

func TestPasswordIsFoundInEachKindOfConnectionString(t *testing.T) {
	for text, want := range map[string]string{
		"postgres://u:hunter2@h/db": "hunter2", "redis://:p%40ss@h": "p@ss", "postgres://u:a/b@c@h/db": "a/b@c",
		"postgres://u:hunter2@h/db?application_name=a@b": "hunter2", "u:hunter2@tcp(h)/db": "hunter2", "u:a/b@(h:3306)/db": "a/b",
		"u:hunter2@/db": "hunter2", "u:hunter2@h/db": "hunter2", "password=hunter2 host=h": "hunter2", `host=h password = 'a \'b'`: "a 'b",
		"host=h password=a;b": "a;b", "Server=h;Pwd=a b;Uid=u": "a b", "jdbc:postgresql://h/db?user=u&password=hunter2&ssl=true": "hunter2",
	} {
		if found := Find(text); !IsInConnection(text) || !slices.Contains(found, want) {
			t.Errorf("%s: found %q", text, found)
		}
	}
	for _, text := range []string{"postgres://u@h:5432/db", "u@tcp(h:3306)/db", "mysql://u@tcp(h)/db", "jdbc:mysql://u@h/db", "host=h passfile=/p"} {
		if IsInConnection(text) {
			t.Errorf("%s has no password", text)
		}
	}
}

func TestOnlyASpelledOutPasswordCountsInText(t *testing.T) {
	for text, want := range map[string]bool{
		"migrate -database postgres://u:hunter2@h/db up": true, "goose mysql 'u:hunter2@tcp(h)/db' up": true, "--password=hunter2": true,
		"PGPASSWORD='hunter2' psql": true, "psql 'host=h password=hunter2'": true, "amqp://u:%40b@h": true,
		"postgres://u:$(PASSWORD)@h/db": false, `"postgres://u:"$PW"@h"`: false, "u:${PW}@tcp(h)/db": false, `PGPASSWORD="$PW" psql`: false,
		"printf postgres://%s:%s@h": false, "oci://h:5000/image@sha256:1": false, "UPDATE users SET password=crypt(x)": false,
	} {
		if IsInText(text) != want {
			t.Errorf("%s: want %v", text, want)
		}
	}
}

func TestNames(t *testing.T) {
	for name, want := range map[string]bool{
		"APIKEY": true, "DB_PASSWORD_PROD": true, "PGPASSWORD": true, "api-key": true, "SECRET_KEY_BASE": true, "MYSQL_PWD": true, "DBPASS": true,
		"PWD": false, "OLDPWD": false, "KEYBOARD": false, "BYPASS": false, "PASSWORD_FILE": false, "SECRET_NAME": false,
	} {
		if IsName(name) != want {
			t.Errorf("%s: want %v", name, want)
		}
	}
}

func TestChartHasTheSamePatterns(t *testing.T) {
	text, err := os.ReadFile("../../chart/templates/_passwords.tpl")
	for _, pattern := range []string{InConnection, InText} {
		if !strings.Contains(string(text), "`"+pattern+"`") {
			t.Errorf("the chart lacks %s (%v)", pattern, err)
		}
	}
}
