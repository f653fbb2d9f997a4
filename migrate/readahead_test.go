package migrate

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-k8s/slipway/migrate/internal/script"
)

func TestOnlySmallFilesAreReadAhead(t *testing.T) {
	dir, longest := t.TempDir(), []byte(strings.Repeat("x", smallFile))
	in := func(name string) string { return filepath.Join(dir, name+".up.sql") }
	err := errors.Join(
		os.WriteFile(in("1_large"), append(longest, 'x'), 0o600), os.Symlink("/dev/zero", in("2_endless")), syscall.Mkfifo(in("3_pipe"), 0o600),
		os.WriteFile(in("4_small"), longest, 0o600), os.Symlink(in("4_small"), in("5_link")),
	)
	source, openErr := Open(dir, Options{})
	if err = errors.Join(err, openErr); err != nil {
		t.Fatal(err)
	}
	var ahead readAhead
	ahead.start(source, script.Syntax{Format: script.GolangMigrate, Dialect: script.Postgres})
	ahead.reading.Wait()
	if diff := cmp.Diff([]int64{4, 5}, slices.Sorted(maps.Keys(ahead.stop()))); diff != "" {
		t.Error(diff)
	}
}
