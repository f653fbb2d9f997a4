package e2e

import (
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/e2e/cluster"
)

func TestMigrationsTooLargeForAConfigMapComeFromAnImage(t *testing.T) {
	app := cluster.NewApp(t)
	db := app.Postgres().Arrive()
	app.Write("image/migrations/1_words.up.sql", "CREATE TABLE words (word text);\nINSERT INTO words VALUES\n"+strings.Repeat("('slipway'),\n", 99_999)+"('last');\n")
	app.Write("image/Dockerfile", "FROM scratch\nCOPY busybox /bin/cp\nCOPY --chmod=755 migrations /migrations\nENV PATH=/bin\nUSER 65532")
	_, err := app.Run("cp", "/bin/busybox", "image/")
	app.Check(err)
	app.BuildImage("example.com/migrations:1", app.Path("image"))

	app.Write("values.yaml", `
image: {repository: example.com/slipway, tag: "1"}
migrations: {image: "example.com/migrations:1"}
config:
  databases:
    - name: main
      connection: {host: postgres, database: {secret: postgres, key: dbname}, user: {secret: postgres, key: username}, password: {secret: postgres, key: password}}
      sql: {path: /migrations}`)
	app.Helm(cluster.Helm3, "chart").Install("--values=values.yaml")
	if rows := db.Value("SELECT count(*) FROM words"); rows != "100000" {
		t.Errorf("the table has %s rows, want 100000", rows)
	}
}
