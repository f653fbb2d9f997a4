package migrate

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-k8s/slipway/migrate/internal/history"
)

// A part of a file could have the checksum that the whole once had.
func TestSmallFilesAreWholeOrLeftOut(t *testing.T) {
	dir, longest := t.TempDir(), strings.Repeat("x", smallFile-1)
	in := func(name string) string { return filepath.Join(dir, name) }
	if err := errors.Join(
		os.WriteFile(in("longest"), []byte(longest), 0o600), os.WriteFile(in("too long"), []byte(longest+" x"), 0o600),
		os.WriteFile(in("short"), []byte("a"), 0o600), os.Symlink("short", in("link")), os.Symlink("/dev/zero", in("endless")),
		os.Mkdir(in("folder"), 0o700), syscall.Mkfifo(in("pipe"), 0o600),
	); err != nil {
		t.Fatal(err)
	}
	var files []history.File
	for _, name := range []string{"absent", "too long", "endless", "folder", "pipe", "longest", "short", "link"} {
		files = append(files, history.File{Name: name})
	}
	got := map[string]string{}
	for file, data := range smallFiles(dir, files) {
		if data != nil {
			got[file.Name] = string(data)
		}
	}
	if diff := cmp.Diff(map[string]string{"longest": longest, "short": "a", "link": "a"}, got); diff != "" {
		t.Error(diff)
	}
}
