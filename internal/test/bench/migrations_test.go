package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/internal/test/testenv"
)

func migrations(b *testing.B, n int) string {
	dir := b.TempDir()
	for i := 1; i <= n; i++ {
		text := fmt.Sprintf("-- +goose Up\nCREATE TABLE t%d (id int);\n", i)
		check(b, os.WriteFile(filepath.Join(dir, fmt.Sprintf("%05d_table.sql", i)), []byte(text), 0o600))
	}
	return dir
}

func databaseConfig(dir, url string) string {
	return fmt.Sprintf("databases: [{name: main, connection: {url: %s}, sql: {path: %q}}]", url, dir)
}

// A thousand small migrations, and a repeat run over them, against goose.
func BenchmarkMigrations(b *testing.B) {
	const files = 1000
	dir, admin := migrations(b, files), testenv.Namespace(b).Admin()
	goose, err := testenv.Build("goose", "./internal/test/bench/goose")
	check(b, err)

	// Each side keeps its last command, whose database is then up to date.
	var ours, theirs []string
	var first, repeat Pairs
	fresh := func(times *[]time.Duration, command func(url string) []string) func() {
		return func() {
			db := testenv.Database(b)
			*times = append(*times, measure(b, command(db.URL)...).time)
			_, err := db.Exec(fmt.Sprintf("SELECT FROM t%d", files))
			check(b, err)
		}
	}
	Alternate(21,
		fresh(&first.Ours, func(url string) []string {
			b.Setenv("DATABASE_URL", url)
			ours = slipway(b, admin, databaseConfig(dir, "{env: DATABASE_URL}"))
			return ours
		}),
		fresh(&first.Theirs, func(url string) []string {
			theirs = []string{goose, dir, url}
			return theirs
		}))
	Alternate(301,
		func() { repeat.Ours = append(repeat.Ours, measure(b, ours...).time) },
		func() { repeat.Theirs = append(repeat.Theirs, measure(b, theirs...).time) })
	first.Report(b, "first")
	repeat.Report(b, "repeat")
}
