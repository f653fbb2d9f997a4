package charttest

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/test/testenv"
)

var (
	yamlBlock  = regexp.MustCompile("(?ms)^( *)```ya?ml\n(.*?)^ *```")
	isConfig   = regexp.MustCompile(`\A(#.*\n)*apiVersion: slipway/v1`)
	isValues   = regexp.MustCompile(`(?m)^ *(config|slipway):`)
	templateAt = regexp.MustCompile(`(?m)^ *\{\{`)
)

// Each config must pass Slipway's own checks and, through the chart, the JSON Schema.
func TestConfigsInTheDocsAreValid(t *testing.T) {
	t.Parallel()
	root, found := os.DirFS(testenv.Path(t)), 0
	var pages []string
	for _, pattern := range []string{"README.md", "docs/*.md", "docs/*/*.md", "examples/*.md", "examples/*/*.md"} {
		matches, _ := fs.Glob(root, pattern)
		pages = append(pages, matches...)
	}
	for _, page := range pages {
		data, err := fs.ReadFile(root, page)
		if err != nil {
			t.Fatal(err)
		}
		text := string(data)
		for _, at := range yamlBlock.FindAllStringSubmatchIndex(text, -1) {
			indent := "\n" + text[at[2]:at[3]]
			block := strings.ReplaceAll("\n"+text[at[4]:at[5]], indent, "\n")[1:]
			// A block with lines of Go template is one of a chart's files, not YAML.
			if !isConfig.MatchString(block) && (!isValues.MatchString(block) || templateAt.MatchString(block)) {
				continue
			}
			found++
			t.Run(fmt.Sprintf("%s:%d", page, 1+strings.Count(text[:at[0]], "\n")), func(t *testing.T) {
				t.Parallel()
				checkBlock(t, block)
			})
		}
	}
	if found == 0 {
		t.Error("found no config in the docs")
	}
}

func checkBlock(t *testing.T, block string) {
	if isConfig.MatchString(block) {
		cfg, err := config.Parse("block", []byte(block))
		if err != nil {
			t.Fatal(err)
		}
		if cfg.Hold == nil && !cfg.HoldDeclined() {
			block += "hold: false\n" // only values must choose
		}
		block = "config:\n  " + strings.ReplaceAll(block, "\n", "\n  ")
	}
	for document := range strings.SplitSeq(block, "\n---\n") {
		var parsed map[string]any
		if err := yaml.Unmarshal([]byte(document), &parsed); err != nil {
			t.Fatal(err)
		}
		for _, values := range chartValues(parsed) {
			encoded, _ := json.Marshal(values)
			render(t, string(encoded), "--set", "image.repository=example.com/slipway,fullnameOverride=docs").config(t, "docs")
		}
	}
}

// chartValues finds the chart's values: on their own, under a parent's, or inside an Application or HelmRelease.
func chartValues(node map[string]any) []map[string]any {
	if values, ok := node["slipway"].(map[string]any); ok {
		if global, ok := node["global"]; ok {
			values["global"] = global
		}
		return []map[string]any{values}
	}
	if _, ok := node["config"].(map[string]any); ok {
		return []map[string]any{node}
	}
	var found []map[string]any
	for _, child := range node {
		if child, ok := child.(map[string]any); ok {
			found = slices.Concat(found, chartValues(child))
		}
	}
	return found
}
