package lint

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/internal/test/testenv"
)

// shapes are inputs in which a careless rule compares everything with everything. Each gives its i-th part.
func shapes() map[string]func(i int) files {
	name := func(i int) string { return fmt.Sprint("app-", i) }
	operator := func(i int, resource, settings string) string {
		return strings.NewReplacer("server", name(i), "guard", name(i)).Replace(join(server(""), webhook("", resource, settings)))
	}
	return map[string]func(int) files{
		"late-migrations": func(i int) files {
			if i%11 == 0 {
				return chart(job(name(i), hook("post-install"), "containers: [{image: app, args: [migrate]}]"))
			}
			return chart(deployment(name(i), "", "containers: [{image: app}]"))
		},
		"hooks": func(i int) files {
			return chart(core("Secret", name(i), ""), service(name(i), ""), deployment(name(i), "", after(shell("kubectl wait job/"+name(i)))),
				job(name(i), hook("pre-install"), "containers: [{args: ['http://"+name(i)+"'], envFrom: [{secretRef: {name: "+name(i)+"}}]}]"))
		},
		"webhooks": func(i int) files { return chart(operator(i, "stores", ""), store(name(i), "")) },
		"webhooks-on-everything": func(i int) files {
			return chart(operator(i, "*", "objectSelector: {matchLabels: {app: "+name(i)+"}}"), job(name(i), hook("post-install"), ""))
		},
		"webhooks-that-see-nothing": func(i int) files {
			return chart(operator(i, "stores", "namespaceSelector: {matchExpressions: [{key: "+corev1.LabelMetadataName+", operator: NotIn, values: [prod]}]}"), store(name(i), ""))
		},
		"slipway-jobs": func(i int) files {
			return chart(strings.NewReplacer("name: slipway", "name: "+name(i), "server", name(i), "guard", name(i), "tls", name(i)).Replace(
				join(server(""), webhook("", "secrets", ""), slipway("", "sync", certificates+"workloads: [Deployment/server]"))))
		},
		"kustomization-chain": func(i int) files {
			provided := map[bool]string{true: join(crd(""), webhook("", "stores", ""), server("")), false: store(name(i), "")}[i == 0]
			return files{"flux.yaml": kustomization(name(i), "wait: true, dependsOn: [{name: "+name(i-1)+"}]"), name(i) + "/a.yaml": provided}
		},
	}
}

// grow returns an input of a shape that has at least so many bytes.
func grow(part func(int) files, size int) files {
	texts := map[string][]string{}
	for i := 0; size > 0; i++ {
		for name, text := range part(i) {
			texts[name], size = append(texts[name], text), size-len(text)-len("\n---\n")
		}
	}
	input := files{}
	for name, parts := range texts {
		input[name] = join(parts...)
	}
	return input
}

// Allocations do not depend on the machine's load, as time does.
func TestWorkGrowsWithTheInput(t *testing.T) {
	for name, part := range shapes() {
		work := func(size int) (count, bytes float64) {
			objects := parse(t, grow(part, size))
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			Check(objects, Options{})
			runtime.ReadMemStats(&after)
			return float64(after.Mallocs - before.Mallocs), float64(after.TotalAlloc - before.TotalAlloc)
		}
		fewCount, fewBytes := work(50_000)
		count, bytes := work(500_000)
		if count/fewCount > 12 || bytes/fewBytes > 11.2 {
			t.Errorf("%s: ten times the input takes %.1f times the allocations, and %.1f times the bytes", name, count/fewCount, bytes/fewBytes)
		}
	}
}

// BenchmarkTenTimesTheInput runs the program on 1 MB and on 10 MB of each shape in turn, and reports the least time and the most memory.
func BenchmarkTenTimesTheInput(b *testing.B) {
	peak, err := testenv.Build("peak", "./internal/test/bench/peak")
	if err != nil {
		b.Fatal(err)
	}
	for _, name := range slices.Sorted(maps.Keys(shapes())) {
		b.Run(name, func(b *testing.B) {
			dirs := []string{written(b, grow(shapes()[name], 1e6)), written(b, grow(shapes()[name], 10e6))}
			var cpu, memory [2][]float64
			for b.Loop() {
				for i, dir := range dirs {
					out, err := exec.Command(peak, "sh", "-c", `"$0" lint "$1" >/dev/null 2>&1; test $? -le 1`, testenv.Binary(b), dir).Output()
					var wall, used, bytes float64
					if _, scanErr := fmt.Sscan(string(out), &wall, &used, &bytes); err != nil || scanErr != nil {
						b.Fatal(err, scanErr)
					}
					cpu[i], memory[i] = append(cpu[i], used/1e9), append(memory[i], bytes/1e6)
				}
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(slices.Min(cpu[1]), "cpu-s/10MB")
			b.ReportMetric(slices.Min(cpu[1])/slices.Min(cpu[0]), "cpu-ratio")
			b.ReportMetric(slices.Max(memory[1]), "peak-MB/10MB")
			b.ReportMetric(slices.Max(memory[1])/slices.Min(memory[0]), "memory-ratio")
		})
	}
}

// written puts the input in a folder.
func written(t testing.TB, input files) string {
	t.Helper()
	dir, tree := t.TempDir(), fstest.MapFS{}
	for name, text := range input {
		if name == "-" {
			name = "rendered.yaml"
		}
		tree[name] = &fstest.MapFile{Data: []byte(text)}
	}
	if err := os.CopyFS(dir, tree); err != nil {
		t.Fatal(err)
	}
	return dir
}
