package e2e

import (
	"testing"

	"github.com/slipway-k8s/slipway/e2e/cluster"
)

func TestMigrationsTooLargeForAConfigMapComeFromAnImage(t *testing.T) {
	const example = "examples/large-migrations"
	app := cluster.NewApp(t)
	db := app.Postgres().Arrive()
	_, err := app.Run(example + "/generate.sh")
	app.Check(err)

	// The base image cannot be pulled, and all that it has to bring is cp.
	app.Edit(example+"/Dockerfile", "FROM busybox:1.37", "FROM scratch\nCOPY busybox /bin/cp\nENV PATH=/bin")
	_, err = app.Run("cp", "/bin/busybox", example)
	app.Check(err)
	app.BuildImage("example.com/migrations:1", app.Path(example))

	app.Helm(cluster.Helm3, "chart").Install("--values", example+"/values.yaml")
	if rows := db.Value("SELECT count(*) FROM words"); rows != "100000" {
		t.Errorf("the table has %s rows, want 100000", rows)
	}
}
