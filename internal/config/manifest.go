package config

import (
	"encoding/json"

	"go.yaml.in/yaml/v4"

	"github.com/slipway-k8s/slipway/internal/yamldoc"
)

func (d *decoder) manifest(n *yaml.Node, m *Manifest, at place) {
	if n.Kind != yaml.MappingNode {
		d.unreadable(at, "expected an object, found %s", describe(n))
		return
	}
	var header struct {
		APIVersion string `json:"apiVersion"`
		Kind       string `json:"kind"`
		Metadata   struct {
			Namespace string `json:"namespace"`
			Name      string `json:"name"`
		} `json:"metadata"`
	}
	data, err := json.Marshal(d.untyped(n, at))
	if err == nil {
		err = json.Unmarshal(data, &header)
	}
	if err != nil {
		d.unreadable(at, "not a Kubernetes object: %v", err)
		return
	}
	*m = Manifest{header.APIVersion, header.Kind, header.Metadata.Namespace, header.Metadata.Name, data}
}

// untyped converts a node to what encoding/json can write. Dates and other
// YAML-only types stay the text that they were written as.
func (d *decoder) untyped(n *yaml.Node, at place) any {
	switch n = yamldoc.Resolve(n); n.Kind {
	case yaml.MappingNode:
		object := map[string]any{}
		for _, p := range d.pairs(n, at) {
			object[p.Key.Value] = d.untyped(p.Value, at.key(p.Key.Value, p.Key.Line))
		}
		return object
	case yaml.SequenceNode:
		list := make([]any, len(n.Content))
		for i, item := range n.Content {
			list[i] = d.untyped(item, at.index(i, item.Line))
		}
		return list
	default:
		var value any = n.Value
		if tag := n.ShortTag(); tag == "!!int" || tag == "!!float" || tag == "!!bool" || tag == "!!null" {
			if err := n.Decode(&value); err != nil {
				d.unreadable(at, "%q is not a valid %s", n.Value, tag)
			}
		}
		return value
	}
}
