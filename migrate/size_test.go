package migrate_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/migrate"
)

// countingFS counts the files that are opened.
type countingFS struct {
	fs.StatFS
	reads *atomic.Int64
}

func (c countingFS) Open(name string) (fs.File, error) {
	if name != "." {
		c.reads.Add(1)
	}
	return c.StatFS.Open(name)
}

func TestTooManyBytesAreRefusedUnread(t *testing.T) {
	t.Parallel()
	r := newRunner(t, postgres(t).url, nil)
	for n := range 10 {
		name := fmt.Sprintf("%d_data.up.sql", n)
		must(t, os.Truncate(filepath.Join(files{name: ""}.write(t, r.dir), name), 30<<20))
	}
	fsys := countingFS{os.DirFS(r.dir).(fs.StatFS), new(atomic.Int64)}
	source, err := migrate.OpenFS(fsys, migrate.Options{})
	must(t, err)
	database, _ := r.database()
	_, migrateErr := database.Migrate(t.Context(), source)
	for _, err := range []error{migrateErr, source.Check("", nil)} {
		if problem.ExitCode(err) != 2 || !strings.Contains(err.Error(), "over the limit of 256 MiB") {
			t.Errorf("got %v", err)
		}
	}
	same(t, fsys.reads.Load(), 0)
}

// staleFS gives each file the size of another, as a mount that caches attributes may.
type staleFS struct {
	fs.FS
	info fs.FileInfo
}

type staleFile struct {
	fs.File
	info fs.FileInfo
}

func (s staleFS) Open(name string) (fs.File, error) {
	file, err := s.FS.Open(name)
	if err != nil || name == "." {
		return file, err
	}
	return staleFile{file, s.info}, nil
}

func (s staleFile) Stat() (fs.FileInfo, error) { return s.info, nil }

func TestFileIsReadToItsEndWhateverItsSizeSays(t *testing.T) {
	t.Parallel()
	d := postgres(t)
	const first = "CREATE TABLE a (n int);"
	r := newRunner(t, d.url, files{"1_a.up.sql": first + "CREATE TABLE b (n int);", "notes.txt": first})
	info, err := os.Stat(filepath.Join(r.dir, "notes.txt"))
	must(t, err)
	source, err := migrate.OpenFS(staleFS{os.DirFS(r.dir), info}, migrate.Options{})
	must(t, err)
	database, _ := r.database()
	_, err = database.Migrate(t.Context(), source)
	must(t, err)
	d.expectTables(t, "a b schema_migrations")
}
