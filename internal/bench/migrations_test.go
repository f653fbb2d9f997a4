package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/internal/testenv"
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
	goose, err := testenv.Build("goose", "./internal/bench/goose")
	check(b, err)

	var first, repeat Pairs
	side := func(first, repeat *[]time.Duration, command func(url string) []string) func() {
		return func() {
			db := testenv.Database(b)
			argv := command(db.URL)
			*first = append(*first, measure(b, argv...).time)
			var again []time.Duration
			for range 5 {
				again = append(again, measure(b, argv...).time)
			}
			*repeat = append(*repeat, Median(again))
			_, err := db.Exec(fmt.Sprintf("SELECT FROM t%d", files))
			check(b, err)
		}
	}
	Alternate(5,
		side(&first.Ours, &repeat.Ours, func(url string) []string {
			b.Setenv("DATABASE_URL", url)
			return slipway(b, admin, databaseConfig(dir, "{env: DATABASE_URL}"))
		}),
		side(&first.Theirs, &repeat.Theirs, func(url string) []string { return []string{goose, dir, url} }))
	first.Report(b, "first")
	repeat.Report(b, "repeat")
}
