package lint

import (
	"fmt"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/lint/manifest"
)

// BenchmarkCheck shows how time grows with the input. Compare the sizes of one shape.
func BenchmarkCheck(b *testing.B) {
	shapes := []struct {
		name string
		part func(name string) files
	}{
		{"jobs", func(name string) files {
			return chart(service(name, ""), deployment(name, "", mounts(name)), job(name, hook("post-install"), "containers: [{args: ['http://"+name+"']}]"))
		}},
		{"webhooks", func(name string) files {
			return chart(strings.ReplaceAll(join(server(""), webhook("", "stores", "")), "server", name))
		}},
		{"kustomizations", func(name string) files {
			return files{"flux.yaml": kustomization(name, "wait: true, dependsOn: [{name: app-0}]"), name + "/a.yaml": server("")}
		}},
	}
	for _, shape := range shapes {
		for _, parts := range []int{200, 2000} {
			b.Run(fmt.Sprint(shape.name, "/", parts), func(b *testing.B) {
				var objects []*manifest.Object
				for i := range parts {
					objects = append(objects, parse(b, shape.part(fmt.Sprint("app-", i)))...)
				}
				for b.Loop() {
					Check(objects, Options{})
				}
			})
		}
	}
}
