package config

import (
	"fmt"
	"reflect"

	"go.yaml.in/yaml/v4"

	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/yamldoc"
)

// MaxSize is the most that a ConfigMap holds.
const MaxSize = 1 << 20

// Parse checks a config and fills in its defaults. The error joins every
// mistake, in the order of their lines.
func Parse(name string, data []byte) (*Config, error) {
	root, err := Document(name, data)
	if err != nil {
		return nil, err
	}
	cfg := &Config{source: &source{file: name, places: map[string]place{}}}
	d := &decoder{newMistakes(cfg.source)}
	d.value(root, reflect.ValueOf(cfg).Elem(), place{line: root.Line})
	if err := d.check(cfg); err != nil {
		return nil, err
	}
	return cfg, nil
}

// Document returns the one YAML document of a config, with no check of what it says.
func Document(name string, data []byte) (*yaml.Node, error) {
	if len(data) > MaxSize {
		return nil, problem.Invalid(name, "the config is larger than the limit of 1 MiB").Fix("split it between two Jobs")
	}
	var roots []*yaml.Node
	switch err := new(yamldoc.Parser).Parse(name, data, func(d yamldoc.Document) { roots = append(roots, d.Roots...) }); {
	case err != nil:
		return nil, err
	case len(roots) == 0:
		return nil, problem.Invalid(name, "the config is empty").Fix("start it with apiVersion: %s", APIVersion)
	case len(roots) > 1:
		return nil, problem.Invalid(fmt.Sprintf("%s:%d", name, roots[1].Line), "a second YAML document").
			Fix("a config is one document: remove the --- line")
	}
	// In a config, a key always overrides what << brings in.
	yamldoc.MergeFirst(roots[0])
	return roots[0], nil
}
