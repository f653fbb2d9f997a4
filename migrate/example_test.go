package migrate_test

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"testing/fstest"
	"time"

	"github.com/slipway-k8s/slipway/migrate"
)

//go:embed testdata/migrations
var embedded embed.FS

// A program migrates its database from the files that are built into it.
func Example() {
	url, stop := startDatabase()
	defer stop()

	files, _ := fs.Sub(embedded, "testdata/migrations")
	source, err := migrate.OpenFS(files, migrate.Options{})
	if err != nil {
		panic(err)
	}
	db := migrate.Database{Connection: func(context.Context) (migrate.Connection, error) {
		return migrate.Connection{URL: url}, nil
	}}
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	for range 2 {
		result, err := db.Migrate(ctx, source)
		fmt.Println(result.From, result.To, result.Files, err)
	}
	// Output:
	// -1 3 [1_users.sql 2_full_name.sql 3_drop_name.sql] <nil>
	// 3 3 [] <nil>
}

// Files that take something away are left for when no old code runs.
func ExampleDatabase_choose() {
	url, stop := startDatabase()
	defer stop()

	source, err := migrate.Open("testdata/migrations", migrate.Options{})
	if err != nil {
		panic(err)
	}
	db := migrate.Database{
		Connection: func(context.Context) (migrate.Connection, error) { return migrate.Connection{URL: url}, nil },
		Choose: func(_ context.Context, pending migrate.Pending) (int, error) {
			if at := slices.IndexFunc(pending.Files, func(file migrate.File) bool { return file.Finish }); at >= 0 {
				return at, nil
			}
			return len(pending.Files), nil
		},
	}
	result, err := db.Migrate(context.Background(), source)
	fmt.Println(result.Files, err)

	result, _ = db.Plan(context.Background(), source)
	fmt.Println(result.Left[0].Name, result.Left[0].Removes[0])
	// Output:
	// [1_users.sql 2_full_name.sql] <nil>
	// 3_drop_name.sql drops the column users.name
}

func ExampleSource_Check() {
	source, err := migrate.OpenFS(fstest.MapFS{
		"1_users.up.sql": {Data: []byte("CREATE TABLE users (id int);\n\\copy users from users.csv\n")},
	}, migrate.Options{})
	if err == nil {
		err = source.Check("postgres", nil)
	}
	if p, ok := errors.AsType[*migrate.Problem](err); ok {
		fmt.Println(p.Object)
		fmt.Println(p.Cause)
		fmt.Println(p.Hint)
	}
	// Output:
	// 1_users.up.sql:2
	// backslash commands are psql's own, and the server does not know them
	// remove the line
}

func ExampleInterpret() {
	states := []migrate.State{{ExitCode: 3, Needs: migrate.NeedsInit}, {ExitCode: 0, Output: "[ ]", Needs: migrate.NeedsUpgrade}}
	need, _ := migrate.Interpret(states, 0, "[X] 0001_initial\n[ ] 0002_orders")
	fmt.Println(migrate.NextBeforeRollout(need, nil))
	// Output: upgrade <nil>
}
