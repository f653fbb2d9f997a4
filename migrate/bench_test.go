package migrate_test

import (
	"database/sql"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/pressly/goose/v3"

	"github.com/slipway-k8s/slipway/internal/testenv"
)

// BenchmarkAgainstGoose times Slipway and goose's own Provider in turn, from
// opening the directory to closing the connection, and reports the median ratio.
// goose runs as its CLI does, without a lock.
func BenchmarkAgainstGoose(b *testing.B) {
	set := files{}
	for n := 1; n <= 1000; n++ {
		set[fmt.Sprintf("%04d_t.sql", n)] = fmt.Sprintf("%sCREATE TABLE t%d (n int);\n-- +goose Down\nDROP TABLE t%[2]d;\n", up, n)
	}
	dir := set.write(b, b.TempDir())
	// Every commit reaches the disk, as on a real server.
	server, err := testenv.StartPostgres("fsync=on", "autovacuum=off")
	must(b, err)
	defer server.Stop()

	slipway := func(url string) {
		r := &runner{dir: dir}
		r.connection.URL = url
		r.succeeds(b)
	}
	peer := func(url string) {
		pool, err := sql.Open("pgx", url)
		must(b, err)
		provider, err := goose.NewProvider(goose.DialectPostgres, pool, os.DirFS(dir))
		must(b, err)
		_, err = provider.Up(b.Context())
		must(b, err)
		must(b, pool.Close())
	}
	b.Run("first", func(b *testing.B) {
		pair(b, 9, func() string { return server.Database(b).URL }, slipway, peer)
	})
	b.Run("repeat", func(b *testing.B) {
		url := server.Database(b).URL
		slipway(url)
		pair(b, 201, func() string { return url }, slipway, peer)
	})
}

func pair(b *testing.B, rounds int, database func() string, ours, theirs func(url string)) {
	var times [2][]float64
	var ratios []float64
	for round := range rounds * b.N {
		for _, side := range []int{round % 2, 1 - round%2} {
			url := database()
			began := time.Now()
			[]func(string){ours, theirs}[side](url)
			times[side] = append(times[side], time.Since(began).Seconds()*1000)
		}
		ratios = append(ratios, times[0][round]/times[1][round])
	}
	median := func(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(times[0]), "slipway-ms")
	b.ReportMetric(median(times[1]), "goose-ms")
	b.ReportMetric(median(ratios), "ratio")
}
