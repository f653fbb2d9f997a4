package compat

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/slipway-k8s/slipway/internal/test/testenv"
)

var (
	isValues       = regexp.MustCompile(`(?m)^(config|slipway):`)
	isParentValues = regexp.MustCompile(`(?m)^slipway:`)
)

func TestTodaysChartTakesTheReleasesValues(t *testing.T) {
	t.Parallel()
	release, found := latest.tree(t), 0
	for _, pattern := range []string{"chart/values.yaml", "examples/*/*.yaml", "examples/*/*/*.yaml", "e2e/testdata/*/*.yaml", "internal/test/charttest/testdata/*.yaml"} {
		files, err := fs.Glob(os.DirFS(release.path()), pattern)
		check(t, err)
		for _, file := range files {
			values := readFile(t, release.path(file))
			if !isValues.MatchString(values) {
				continue
			}
			found++
			t.Run(file, func(t *testing.T) {
				t.Parallel()
				render := func(chart string, set ...string) rendered {
					if isParentValues.MatchString(values) {
						return renderChart(t, withDependency(t, release.path(path.Dir(file)), chart), values, "slipway.", set)
					}
					return renderChart(t, chart, values, "", set)
				}
				released := render(release.path("chart"))
				var upgradeSteps []string // from CHANGELOG.md
				if !released.holds {
					upgradeSteps = []string{"config.hold=false"}
				}
				today := render(testenv.Path(t, "chart"), upgradeSteps...)
				if len(released.configs) == 0 {
					t.Fatal("the release's chart rendered no config")
				}
				for object := range released.objects {
					if !today.objects[object] {
						t.Errorf("%s is no longer rendered", object)
					}
				}
				if diff := cmp.Diff(released.configs, today.configs); diff != "" {
					t.Errorf("the configs (-release +today):\n%s", diff)
				}
			})
		}
	}
	if found < 13 {
		t.Errorf("found only %d files of values", found)
	}
}

// rendered is what a chart gives: each Kind/name, and the parsed config in each ConfigMap that has one.
type rendered struct {
	objects map[string]bool
	configs map[string]any
	holds   bool
}

// renderChart takes the prefix of Slipway's keys among the values.
func renderChart(t *testing.T, chart, values, prefix string, set []string) rendered {
	t.Helper()
	set = append(set, "image.repository=example.com/slipway", "enabled=true")
	text, err := testenv.Render(testenv.Tool(t, "helm"), chart, values, "shop", "--namespace", "prod", "--set", prefix+strings.Join(set, ","+prefix))
	check(t, err)
	objects, err := testenv.ParseObjects(text)
	check(t, err)
	r := rendered{objects: map[string]bool{}, configs: map[string]any{}}
	for _, object := range objects {
		r.objects[object.GetKind()+"/"+object.GetName()] = true
		if object.GetKind() != "ConfigMap" {
			continue
		}
		if config, ok := testenv.As[corev1.ConfigMap](t, object).Data["slipway.yaml"]; ok {
			var parsed map[string]any
			check(t, yaml.Unmarshal([]byte(config), &parsed))
			if parsed["hold"] == false {
				delete(parsed, "hold")
			}
			r.holds = r.holds || parsed["hold"] != nil
			delete(parsed, "report") // today's chart adds one
			r.configs[object.GetName()] = parsed
		}
	}
	return r
}

// withDependency copies a parent chart, with the given chart as its Slipway.
func withDependency(t *testing.T, parent, chart string) string {
	t.Helper()
	dir := t.TempDir()
	check(t, os.CopyFS(dir, os.DirFS(parent)))
	check(t, os.CopyFS(filepath.Join(dir, "charts", "slipway"), os.DirFS(chart)))
	return dir
}

var configInDocs = regexp.MustCompile("(?ms)^```yaml\n(apiVersion: slipway/v1\n.*?)^```")

func TestConfigsInTheReleasesManualAreStillValid(t *testing.T) {
	t.Parallel()
	pages, err := filepath.Glob(latest.tree(t).path("docs", "*.md"))
	check(t, err)
	var manual strings.Builder
	for _, page := range pages {
		manual.WriteString(readFile(t, page))
	}
	configs := configInDocs.FindAllStringSubmatch(manual.String(), -1)
	if len(configs) == 0 {
		t.Fatal("found no config")
	}
	for _, config := range configs {
		start(t, "", config[1], testenv.Binary(t), "validate", "-f", "-").exits(0)
	}
}
