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
