package migrate_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/migrate"
)

func TestChoosingPartOfWhatIsPending(t *testing.T) {
	inEveryFormat(t, func(t *testing.T, d db, r *runner, add func(map[int]string)) {
		add(map[int]string{1: "CREATE TABLE users (id int, name text);"})
		var asked []int64
		r.choose = func(_ context.Context, pending migrate.Pending) (int, error) {
			asked = append(asked, pending.From)
			return 1, nil
		}
		r.succeeds(t)
		r.succeeds(t)
		// On MySQL the setting costs a new session, and a new look at what is pending.
		add(map[int]string{
			2: "SET lock_timeout = 0;\nCREATE TABLE scratch (n int);\nDROP TABLE scratch;\nINSERT INTO users (id) VALUES (2);",
			3: "--  Slipway : FINISH \r\nALTER TABLE users DROP name;",
		})
		if d.isMySQL {
			add(map[int]string{2: "SET @n = 2;\nCREATE TABLE scratch (n int);\nDROP TABLE scratch;\nINSERT INTO users (id) VALUES (@n);"})
		}
		planned := r.plans(t)
		result := r.succeeds(t)
		same(t, result, planned)
		same(t, asked, []int64{-1, 1, 1, 1})
		if len(result.Left) != 1 || result.To != 2 || !result.Left[0].Finish || len(result.Left[0].Removes) != 1 {
			t.Fatalf("got %+v", result)
		}
		same(t, result.Left[0].Removes[0].String(), "drops the column users.name")
		d.expect(t, "SELECT concat(id, coalesce(name, '')) FROM users", "2")

		source, err := migrate.Open(r.dir, r.options)
		must(t, err)
		marked, err := source.FinishFiles()
		must(t, err)
		same(t, marked, []string{result.Left[0].Name})
		same(t, source.Newest(), 3)

		r.choose = nil
		same(t, r.succeeds(t), migrate.Result{From: 2, To: 3, Files: marked, Digest: result.Digest})
		same(t, r.succeeds(t).Digest, result.Digest)
	})
}

func TestChooseHoldsTheLockAndMayRefuse(t *testing.T) {
	t.Parallel()
	d := postgres(t)
	r, refusal := newRunner(t, d.url, gooseSet()), errors.New("not now")
	r.choose = func(_ context.Context, pending migrate.Pending) (int, error) {
		d.expect(t, advisoryLocks, "3")
		same(t, len(pending.Files), 3)
		return 3, refusal
	}
	if _, err := r.migrate(t.Context()); !errors.Is(err, refusal) {
		t.Errorf("got %v", err)
	}
	waits := regexp.MustCompile(`(?m)^waiting: .*\n`) // as on a busy machine
	same(t, waits.ReplaceAllString(r.output.String(), ""), "error: database/main: not now\n")
	d.expectTables(t, "")
}

func TestWaitInChooseIsNotBlamedOnWhatHasPassed(t *testing.T) {
	t.Parallel()
	w := newWire(t, postgres(t).url)
	w.refuses.Store(true)
	r := newRunner(t, w.url, gooseSet())
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	r.choose = func(ctx context.Context, _ migrate.Pending) (int, error) {
		cancel()
		return 0, fmt.Errorf("the old pods still run: %w", ctx.Err())
	}
	wait := r.start(ctx)
	r.says(t, "cannot connect")
	w.refuses.Store(false)
	contains(t, wait().Error(), "the old pods still run")
}

// A small file runs as it was checked. A large one is read again, and then checked again.
func TestFileThatChangesAfterItsCheckDoesNotRunUnchecked(t *testing.T) {
	t.Parallel()
	for size, code := range map[int]int{1: 0, 2 << 20: 2} {
		d := postgres(t)
		r := newRunner(t, d.url, files{"1_a.sql": up + "SELECT 1;" + strings.Repeat("\n", size)})
		r.choose = func(context.Context, migrate.Pending) (int, error) {
			files{"1_a.sql": up + "SELECT 2;\n-- migrate:down\nSELECT 3;"}.write(t, r.dir)
			return 1, nil
		}
		r.exits(t, code)
	}
}

func TestChooseIsToldWhatIsPending(t *testing.T) {
	inEveryFormat(t, func(t *testing.T, _ db, r *runner, add func(map[int]string)) {
		var told migrate.Pending
		r.choose = func(_ context.Context, pending migrate.Pending) (int, error) {
			told = pending
			return 1, nil
		}
		add(map[int]string{1: "CREATE TABLE users (id int, Email text);\nCREATE TABLE carts (id int);"})
		first := r.succeeds(t)
		same(t, []any{told.New, told.From}, []any{true, int64(-1)})

		add(map[int]string{
			2: "-- slipway:offline\nALTER TABLE users ADD draft int;\nCREATE TEMPORARY TABLE carts (n int);\nDROP TABLE carts;",
			3: "-- slipway:unused\nALTER TABLE users DROP draft, DROP email;\nALTER TABLE carts RENAME TO baskets;",
		})
		r.succeeds(t)
		two, three, digestAfter := told.Files[0], told.Files[1], told.DigestAfter
		same(t, []bool{told.New, two.Offline, two.Unused, three.Offline, three.Unused}, []bool{false, true, false, false, true})
		same(t, two.Removes, nil)
		same(t, strings.ToLower(fmt.Sprint(three.Removes)), "[drops the column users.email renames the table carts]")
		same(t, digestAfter(0), first.Digest)

		last := r.succeeds(t)
		same(t, told.DigestAfter(0), digestAfter(1))
		same(t, digestAfter(2), last.Digest)
		r.succeeds(t)
		same(t, []any{told.From, len(told.Files)}, []any{int64(3), 0})
	})
}

func TestFailureTellsWhetherTheFileLeftAnythingBehind(t *testing.T) {
	onEveryServer(t, func(t *testing.T, d db) {
		cases := map[string]bool{
			"ALTER TABLE absent ADD n int;":                                      false,
			"INSERT INTO a VALUES (1);\nINSERT INTO absent VALUES (1);":          false,
			"INSERT INTO a VALUES (1);\nCOMMIT;\nINSERT INTO absent VALUES (1);": true,
			"ALTER TABLE a ADD m int;\nALTER TABLE absent ADD n int;":            d.isMySQL,
		}
		if !d.isMySQL {
			cases["CREATE TABLE b (n int UNIQUE INITIALLY DEFERRED);\nINSERT INTO b VALUES (1), (1);"] = false
		}
		for text, partial := range cases {
			r := newRunner(t, d.another(t).url, files{"1_a.sql": up + "CREATE TABLE a (n int);", "2_b.sql": up + text})
			result, err := r.migrate(t.Context())
			if err == nil || fmt.Sprint(result.Files) != "[1_a.sql]" || (result.Partial == "2_b.sql") != partial {
				t.Errorf("%s: got %+v, %v", text, result, err)
			}
		}
	})
}

func TestCatalogShowsWhatWorkUnderTheLockRemoved(t *testing.T) {
	onEveryServer(t, func(t *testing.T, d db) {
		r := newRunner(t, d.url, files{"1_a.sql": up + "CREATE TABLE users (id int, email text);\nCREATE TABLE carts (id int);"})
		r.succeeds(t)
		database, _ := r.database()
		must(t, database.WithLock(t.Context(), func(ctx context.Context, lock migrate.Lock) error {
			before, err := lock.Catalog(ctx)
			must(t, err)
			same(t, before, migrate.Catalog{"users": {"id", "email"}, "carts": {"id"}})
			d.exec(t, "ALTER TABLE users DROP email, ADD name text")
			d.exec(t, "DROP TABLE carts")
			after, err := lock.Catalog(ctx)
			same(t, before.Removed(after), []migrate.Removal{{Table: "carts"}, {Table: "users", Column: "email"}})
			return err
		}))
	})
}

func TestCallsNeedNoReporterAndLeaveTheirArgumentsAlone(t *testing.T) {
	onEveryServer(t, func(t *testing.T, d db) {
		d.exec(t, threeUsers)
		set, baseline := inFormat("goose", dumpAndMore), int64(2)
		source, err := migrate.OpenFS(os.DirFS(set.write(t, t.TempDir())), migrate.Options{Baseline: &baseline})
		must(t, err)
		baseline = 0 // the source has its own copy
		must(t, source.Check("", nil))
		connection := migrate.Connection{URL: d.url}
		_, err = connection.Check(nil)
		must(t, err)
		database := migrate.Database{Connection: func(context.Context) (migrate.Connection, error) { return connection, nil }}
		_, err = database.Migrate(t.Context(), source)
		must(t, err)
		must(t, database.WithLock(t.Context(), func(context.Context, migrate.Lock) error { return nil }))
		d.expect(t, userIDs, "1 2 3 4")

		if _, err := (migrate.Database{}).Plan(t.Context(), source); err == nil {
			t.Error("a database with no connection was planned")
		}
	})
}
