package charttest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/config"
)

func TestChartAndValidateRefuseTheSameLiterals(t *testing.T) {
	t.Parallel()
	const (
		connection = "databases: [{name: main, sql: {}, connection: {%s}}]"
		object     = "objects: [{resource: %s, manifest: {apiVersion: %s, kind: %s, metadata: {name: a}, %s}}]"
	)
	for text, refused := range map[string]bool{
		fmt.Sprintf(connection, `url: "postgres://u:zq@db/shop"`):                                                      true,
		fmt.Sprintf(connection, `url: "u:zq@tcp(db)/shop"`):                                                            true,
		fmt.Sprintf(connection, `url: "password=zq host=db"`):                                                          true,
		fmt.Sprintf(connection, `host: "u:zq@db"`):                                                                     true,
		fmt.Sprintf(connection, "host: db, password: zq"):                                                              true,
		fmt.Sprintf(connection, "host: db, tls: {cert: a, key: zq}"):                                                   true,
		`tasks: [{name: a, run: [psql, "postgres://u:zq@db/shop"]}]`:                                                   true,
		`databases: [{name: main, commands: {upgrade: [up, "--password=zq"]}}]`:                                        true,
		fmt.Sprintf(object, "Secret", "v1", "Secret", "stringData: {a: zq}"):                                           true,
		fmt.Sprintf(object, "carts.shop.example", "shop.example/v1", "Cart", `spec: {urls: ["mysql://u:zq@db/shop"]}`): true,

		fmt.Sprintf(connection, `url: "postgres://u@db:5432/shop", password: {secret: db, key: password}`) + "\n" +
			`tasks: [{name: a, run: [sh, -c, 'psql "postgres://u:$PASSWORD@db/shop"']}]` + "\n" +
			fmt.Sprintf(object, "Secret", "v1", "Secret", "data: {}"): false,
	} {
		_, err := config.Parse("slipway.yaml", []byte("apiVersion: slipway/v1\n"+text))
		errs := map[string]error{"validate": err}
		for _, helm := range []string{"helm3", "helm4"} {
			_, errs[helm] = template(t, helm, image+"config:\n  "+strings.ReplaceAll(text, "\n", "\n  "))
		}
		for who, err := range errs {
			says := fmt.Sprint(err)
			if (err != nil) != refused || refused && !strings.Contains(says, "stored in a ConfigMap") || strings.Contains(says, "zq") {
				t.Errorf("%s, %s: got %v", who, text, err)
			}
		}
	}
}
