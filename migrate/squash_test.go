package migrate_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestGapStopsTheRun(t *testing.T) {
	inEveryFormat(t, func(t *testing.T, _ db, r *runner, add func(map[int]string)) {
		add(twoFiles)
		must(t, os.Remove(filepath.Join(r.dir, r.succeeds(t).Files[1])))
		add(map[int]string{9: "INSERT INTO users VALUES (9);"})
		writes := r.countWrites(t)
		for _, r.options.AllowOutOfOrder = range []bool{false, true} {
			r.exits(t, 3, "is at version 5, which no file has, so it is not known whether 009_step")
		}
		same(t, writes.Load(), 0)
	})
}

// This follows the recipe in docs/databases.md.
func TestSquashing(t *testing.T) {
	inEveryFormat(t, func(t *testing.T, current db, r *runner, add func(map[int]string)) {
		format := t.Name()[strings.LastIndex(t.Name(), "/")+1:]
		lagging, fresh := current.another(t), current.another(t)
		on := func(d db) *runner {
			r.connection.URL = d.url
			return r
		}
		add(map[int]string{1: "CREATE TABLE users (id int);", 2: "ALTER TABLE users ADD name text;"})
		on(lagging).succeeds(t)
		add(map[int]string{3: "ALTER TABLE users ADD email text;"})
		before, whole := on(current).succeeds(t), r.dir

		r.dir = t.TempDir()
		must(t, os.CopyFS(filepath.Join(r.dir, "archive"), os.DirFS(whole)))
		for name, text := range inFormat(format, map[int]string{3: "-- slipway:squashed\nCREATE TABLE users (id int, name text, email text);"}) {
			files{strings.Replace(name, "step", "squashed", 1): text}.write(t, r.dir)
		}
		same(t, on(current).succeeds(t).Digest, before.Digest)
		add(map[int]string{4: "INSERT INTO users (id, email) VALUES (4, 'a');"})
		on(lagging).exits(t, 3, "is at version 2, which no file has", "first run a release that still has them")

		squashed := r.dir
		r.dir = whole
		on(current).exits(t, 0) // a rollback
		on(lagging).succeeds(t)
		r.dir = squashed
		for _, d := range []db{fresh, current, lagging} {
			on(d).succeeds(t)
			d.expect(t, "SELECT email FROM users", "a")
		}
	})
}

func TestSquashedFileRunsOnlyOnANewDatabase(t *testing.T) {
	t.Parallel()
	d := postgres(t)
	newRunner(t, d.url, files{"1_a.sql": up, "5_e.sql": up}).succeeds(t)
	r := newRunner(t, d.url, files{"3_squashed.sql": up + "-- slipway:squashed\n", "5_e.sql": up})
	r.options.AllowOutOfOrder = true
	r.exits(t, 3, "3_squashed.sql stands for all the versions up to its own")
	newRunner(t, postgres(t).url, files{"1_a.sql": up, "3_b.sql": up + "-- slipway:squashed\n"}).exits(t, 2, "is not the first file")
}
