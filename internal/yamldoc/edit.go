package yamldoc

import (
	"slices"

	"go.yaml.in/yaml/v4"
)

// Copy returns a node that is safe to edit: aliases and merges are written out, a
// repeated key keeps its last value, and comments are gone.
func Copy(node *yaml.Node) *yaml.Node {
	node = Resolve(node)
	c := &yaml.Node{Kind: node.Kind, Style: node.Style, Tag: node.Tag, Value: node.Value}
	// The encoder's folding does not always read back as it was written.
	if c.Style&yaml.FoldedStyle != 0 {
		c.Style = yaml.LiteralStyle
	}
	// Between braces, it would write an empty null as an empty string.
	if c.Value == "" && IsNull(node) {
		c.Value = "null"
	}
	places := map[string]int{}
	for _, e := range Entries(node) {
		if at, repeated := places[e.Key.Value]; repeated {
			c.Content[at] = Copy(e.Value)
		} else {
			c.Content = append(c.Content, Copy(e.Key), Copy(e.Value))
			places[e.Key.Value] = len(c.Content) - 1
		}
	}
	for _, item := range Items(node) {
		c.Content = append(c.Content, Copy(item))
	}
	return c
}

// Delete removes a key from a mapping, and reports whether it was there.
func Delete(node *yaml.Node, key string) bool {
	for i := 0; node != nil && node.Kind == yaml.MappingNode && i < len(node.Content); i += 2 {
		if node.Content[i].Value == key {
			node.Content = slices.Delete(node.Content, i, i+2)
			return true
		}
	}
	return false
}

// Set gives a key of a mapping a value.
func Set(node *yaml.Node, key string, value *yaml.Node) {
	if old := Get(node, key); old != nil {
		*old = *value
	} else {
		node.Content = append(node.Content, Text(key), value)
	}
}

// Text returns a string.
func Text(value string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: value}
}

// Encode writes a node as one document.
func Encode(node *yaml.Node) ([]byte, error) {
	return yaml.Dump(node, yaml.WithIndent(2), yaml.WithCompactSeqIndent(false), yaml.WithLineWidth(-1), yaml.WithUnicode())
}
