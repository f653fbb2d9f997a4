package bootstrap_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/internal/test/testenv"
)

// Each marker is named after where it is planted. Those with "known" are ones that Slipway can mask, so even the log lacks them.
var anyMarker, knownMarker = regexp.MustCompile(`zq(known\w+|row|literal|user|mounted|output)`), regexp.MustCompile(`zqknown\w+`)

// leakApp has a marker in each place that a secret can come from.
type leakApp struct {
	*app
	password string
}

const (
	leakSources = `
secrets: [{secret: generated, generate: {key: {length: 30}}}]
ca: {secret: ca}
certificates: [{secret: tls, services: [shop]}]
workloads: [Deployment/shop]
` + reportConfig
	// printAll ends with a line that only the command knows.
	printAll = `[sh, -c, 'echo $APIKEY $DB_PASSWORD_PROD $MYSQL_DSN $CACHE_URL; cat mounted; echo; cat output; exit 7']`
	bySecret = "connection: {url: {secret: db, key: uri}}"
)

func (a *leakApp) write(name, text string) {
	a.t.Helper()
	path := filepath.Join(a.dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		a.t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		a.t.Fatal(err)
	}
}

// stored returns all that a run leaves outside its log and the Secrets, and what the chart renders for it.
func (a *leakApp) stored() string {
	a.t.Helper()
	chart, err := testenv.Render(testenv.Tool(a.t, "helm"), testenv.Path(a.t, "chart"),
		"image: {repository: example.com/slipway}\nconfig:\n  hold: false\n  "+strings.ReplaceAll(a.config, "\n", "\n  "), "shop")
	if err != nil {
		a.t.Fatal(err)
	}
	message, err := os.ReadFile(filepath.Join(a.dir, "termination"))
	if err != nil {
		a.t.Fatal(err)
	}
	all := chart + string(message)
	for _, kind := range []string{"configmaps", "events", "jobs", "pods", "deployments", "secrets"} {
		for _, object := range a.List(kind, "") {
			if kind == "secrets" {
				delete(object.Object, "data")
			}
			text, _ := json.Marshal(object.Object) // it was decoded from JSON
			all += string(text)
		}
	}
	return all
}

func TestNoSecretLeavesTheLog(t *testing.T) {
	t.Parallel()
	files := "databases: [{name: main, " + bySecret + ", sql: {path: sql}}]"
	fields := "databases: [{name: main, connection: {url: {secret: db, key: uri}, user: {secret: db, key: user}, %s}, sql: {path: sql}}]"
	for name, c := range map[string]struct {
		config, sql string
		onMySQL     bool
		// waits is what the run says before it is ended. Logged and kept are what the log and the cluster must have.
		waits, logged, kept string
		exitCode            int
	}{
		"a row's value": {
			config: files, sql: "SELECT s::uuid FROM rows_;", exitCode: 1,
			logged: `invalid input syntax for type uuid: "zqrow"`, kept: "2_b.sql:2 (SELECT s::uuid FROM rows_): SQLSTATE 22P02 InvalidText",
		},
		"a detail and a warning": {
			config: files, exitCode: 1, logged: "Key (s)=(zqrow)", kept: "UniqueViolation, table rows_, constraint rows__pkey",
			sql: "DO 'BEGIN RAISE WARNING ''%'', (TABLE rows_); END';\nINSERT INTO rows_ TABLE rows_;",
		},
		"a duplicate entry": {
			config: files, onMySQL: true, sql: "INSERT INTO rows_ SELECT * FROM rows_;", exitCode: 1,
			logged: "Duplicate entry 'zqrow'", kept: "ER_DUP_ENTRY",
		},
		"a doubt": {
			config: files, onMySQL: true, exitCode: 3, logged: "Duplicate entry 'zqrow'", kept: "part of it may have taken effect",
			sql: "CREATE PROCEDURE p() COMMIT;\nCALL p();\nINSERT INTO rows_ SELECT * FROM rows_;",
		},
		"a conflict that lasts": {
			config: files, exitCode: 1, waits: "zqrow", kept: "SerializationFailure",
			sql: "DO 'BEGIN RAISE serialization_failure USING MESSAGE = (TABLE rows_); END';",
		},
		"a file's literal": {config: files, sql: "SELECT 'zqliteral'::int;", exitCode: 1, logged: "zqliteral", kept: "22P02"},
		"a substituted value": {
			config: files, sql: "-- +goose ENVSUB ON\nSELECT ${SUBSTITUTED};", exitCode: 1, logged: `column "***"`, kept: "(SELECT ***)",
		},
		"a wrong password from a Secret": {
			config: fmt.Sprintf(fields, "password: {secret: db, key: password}"), exitCode: 1, waits: `user "zquser"`, kept: "InvalidPassword",
		},
		"a wrong password from a file": {
			config: fmt.Sprintf(fields, "password: {file: password}"), onMySQL: true, exitCode: 1, waits: "'zquser'", kept: "error 1",
		},
		"a key that is none": {
			config: fmt.Sprintf(fields, "tls: {cert: {file: password}, key: {secret: db, key: key}}"), exitCode: 1,
			waits: "not a key pair", kept: "not a key pair",
		},
		"a URL that is not understood": {
			config: "databases: [{name: main, connection: {url: {env: BAD_URL}}, sql: {path: sql}}]", exitCode: 2, kept: "not understood",
		},
		"a command": {
			config: "databases: [{name: main, " + bySecret + ", commands: {upgrade: " + printAll + "}}]", exitCode: 1,
			logged: "upgrade exited 7: zqoutput", kept: "upgrade exited 7",
		},
		"a status that is never known": {
			config: "databases: [{name: main, commands: {status: {run: " + printAll + "}, upgrade: [none]}}]", exitCode: 1,
			waits: "status exited 7: zqoutput", kept: "status exited 7",
		},
		"a task": {
			config: "tasks: [{name: seed, run: " + printAll + "}]", exitCode: 1,
			logged: "*** *** u:***@tcp(db)/shop redis://:***@cache", kept: "the log has more: kubectl -n $NS logs job/sync",
		},
		"a child Job": {config: clonedTask, exitCode: 1, kept: `"terminationMessagePolicy":"File"`},
	} {
		t.Run(name, func(t *testing.T) {
			a := newLeakApp(t, c.config, c.onMySQL)
			a.write("sql/2_b.sql", "-- +goose Up\n"+c.sql)
			j := a.start("run", "--termination-log", filepath.Join(a.dir, "termination"))
			if c.waits != "" {
				j.says(c.waits).interrupt()
			}
			log, stored := j.exits(c.exitCode, c.logged).all(), a.stored()
			leaked := append(anyMarker.FindAllString(stored, -1), knownMarker.FindAllString(log, -1)...)
			for _, secret := range []string{a.password, string(a.Secret("generated")["key"]), "PRIVATE KEY"} {
				if strings.Contains(stored+log, secret) {
					leaked = append(leaked, secret)
				}
			}
			if _, events := a.events(); len(leaked) > 0 || events == "" || !strings.Contains(stored, a.Expand(c.kept)) {
				t.Errorf("%q leaked, or the cluster lacks %q. The log:\n%s\nThe Events:\n%s", leaked, c.kept, log, events)
			}
		})
	}
}

func newLeakApp(t *testing.T, config string, onMySQL bool) *leakApp {
	t.Helper()
	a := &leakApp{app: newApp(t, leakSources+config)}
	var url string
	if onMySQL {
		url = testenv.MySQLDatabase(t).URL
	} else {
		url = testenv.Database(t).URL
	}
	a.password = regexp.MustCompile(`:([^:@/]+)@`).FindStringSubmatch(url)[1]
	a.Apply(secretYAML("db", "uri", url, "user", "zquser", "password", "zqknownsecret", "key", "zqknownkey"))
	a.Apply(strings.Replace(idleShop, "image:", "terminationMessagePolicy: FallbackToLogsOnError, image:", 1))
	a.RunKubelet(testenv.Kubelet{Start: func(context.Context, *corev1.Pod) error { return testenv.Exit(7) }})
	a.dir, a.env = t.TempDir(), []string{
		"SLIPWAY_JOB=sync", "SLIPWAY_JOB_UID=1", "APIKEY=zqknownapikey", "DB_PASSWORD_PROD=zqknownvariable", "SUBSTITUTED=zqknownsubstituted",
		"MYSQL_DSN=u:zqknowndsn@tcp(db)/shop", "CACHE_URL=redis://:zqknownurl@cache", "BAD_URL=Host=127.0.0.1;Password=zqknownbad",
	}
	a.write("password", "zqknownfile")
	a.write("mounted", "zqmounted")
	a.write("output", "zqoutput")
	a.write("sql/1_a.sql", "-- +goose Up\nCREATE TABLE rows_ (s varchar(9) PRIMARY KEY);\nINSERT INTO rows_ VALUES ('zqrow');")
	return a
}
