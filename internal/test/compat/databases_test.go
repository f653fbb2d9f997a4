package compat

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/internal/test/testenv"
)

// scriptedCommands is an application whose status exits with the number in the file "state".
const scriptedCommands = `{status: {run: [sh, -c, 'exit $(cat state)'], states: [{exitCode: 5, needs: upgrade}]}, upgrade: [sh, -c, 'echo 0 >state']}`

func TestFileThatTheReleaseLeftPartWayIsFinished(t *testing.T) {
	eachRelease(t, fileThatTheReleaseLeftPartWayIsFinished)
}

func fileThatTheReleaseLeftPartWayIsFinished(t *testing.T, from version) {
	postgres := func(t *testing.T) (*sql.DB, string) { db := testenv.Database(t); return db.DB, db.URL }
	mysql := func(t *testing.T) (*sql.DB, string) { db := testenv.MySQLDatabase(t); return db.DB, db.URL }
	// The first two statements fail or count double if they run again. The third fails until the test makes its table.
	const begun, rest = "CREATE TABLE carts (id int);\nINSERT INTO carts VALUES (1);\n", "ALTER TABLE late ADD total int;\nINSERT INTO carts VALUES (10);\n"
	for name, c := range map[string]struct {
		database   func(*testing.T) (*sql.DB, string)
		file, text string
	}{
		"goose on PostgreSQL":          {postgres, "1_carts.sql", "-- +goose NO TRANSACTION\n-- +goose Up\n" + begun + rest},
		"golang-migrate on PostgreSQL": {postgres, "1_carts.up.sql", "BEGIN;\n" + begun + "COMMIT;\n" + rest},
		"a literal with a CR":          {postgres, "1_carts.up.sql", "SELECT '\r\n';\n" + begun + "COMMIT;\n" + rest},
		"goose on MySQL":               {mysql, "1_carts.sql", "-- +goose Up\n" + begun + rest},
		"golang-migrate on MySQL":      {mysql, "1_carts.up.sql", begun + rest},
	} {
		t.Run(name, func(t *testing.T) {
			a := newAppOf(t, from, "databases: [{name: main, connection: {url: {secret: db, key: uri}}, sql: {path: sql}}]\nworkloads: [Deployment/shop]")
			db, url := c.database(t)
			a.addDatabase("db", url)
			a.addWorkload("Deployment", "shop", "replicas: 0")
			a.write("sql/"+c.file, c.text)
			wantSum := func(want int) {
				t.Helper()
				var got int
				if err := db.QueryRow("SELECT sum(id) FROM carts").Scan(&got); err != nil || got != want {
					t.Fatalf("the rows add up to %d (%v), want %d", got, err, want)
				}
			}
			a.release("run").exits(1)
			wantSum(1)

			_, err := db.Exec("CREATE TABLE late (id int)")
			check(t, err)
			a.today("plan", "--check").exits(4)
			a.today("run").changes("database/main migrated", "Deployment/shop restarted")
			wantSum(11)
			a.wantSettled()
			a.release("run").changes()
		})
	}
}

func TestRestartThatTheReleasesRecordOwesIsMadeOnce(t *testing.T) {
	a := newApp(t, "databases: [{name: main, commands: "+scriptedCommands+"}]\nworkloads: [Deployment/shop]")
	a.addWorkload("Deployment", "shop", "replicas: 0")
	a.write("state", "5")
	a.release("run").changes("database/main migrated", "Deployment/shop restarted")
	a.wantSettled()

	a.write("state", "5")
	a.release("run", "--mode=prepare").changes("database/main migrated")
	a.wantRestarts("Deployment/shop", 1, func() { a.today("run").changes("Deployment/shop restarted") })
	a.wantSettled()
}

func TestChildJobThatTheReleaseStartedIsJoined(t *testing.T) {
	a := newApp(t, "databases: [{name: main, commands: {from: Deployment/shop, upgrade: [upgrade]}}]")
	a.addWorkload("Deployment", "shop", "replicas: 0")
	var started atomic.Int64
	mayEnd, end := context.WithCancel(t.Context())
	defer end()
	a.RunKubelet(testenv.Kubelet{Start: func(context.Context, *corev1.Pod) error {
		started.Add(1)
		<-mayEnd.Done()
		return testenv.Exit(0)
	}})
	killed := a.release("run")
	testenv.Eventually(t, func() error {
		if started.Load() == 0 {
			return fmt.Errorf("no child has started:\n%s", killed.all())
		}
		return nil
	})
	killed.Stop()

	// The run asks for the child's log once it has decided whether the child is its own. It gets
	// another identity, because the killed run's request for that log may still be on its way.
	a.grant("sync")
	run := a.today("run")
	check(t, run.Await(func() error {
		if requests := fmt.Sprint(a.Requests(a.id, 0)); !strings.Contains(requests, "/log") {
			return fmt.Errorf("it has sent only %s", requests)
		}
		return nil
	}))
	end()
	run.exits(0)
	if n := started.Load(); n != 1 {
		t.Errorf("the command ran %d times", n)
	}
}
