package yamldoc

import (
	"slices"

	"go.yaml.in/yaml/v4"
)

// Resolve follows an alias.
func Resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// IsNull reports whether a node is a null, in any spelling.
func IsNull(node *yaml.Node) bool { return Resolve(node).ShortTag() == "!!null" }

// Entry is a key of a mapping, with its value.
type Entry struct {
	Key, Value *yaml.Node
	// Merged says that << brought it in.
	Merged bool
}

// Entries lists a mapping so that, for each key, the last entry is the one that kubectl takes.
// That is not quite YAML's rule: a << also overrides the keys that were written before it.
func Entries(node *yaml.Node) []Entry {
	if node == nil || Resolve(node).Kind != yaml.MappingNode {
		return nil
	}
	var all []Entry
	for pair := range slices.Chunk(Resolve(node).Content, 2) {
		key, value := Resolve(pair[0]), Resolve(pair[1])
		if key.ShortTag() != "!!merge" {
			all = append(all, Entry{Key: key, Value: value})
			continue
		}
		for _, source := range slices.Backward(append([]*yaml.Node{value}, Items(value)...)) {
			for _, e := range Entries(source) {
				all = append(all, Entry{e.Key, e.Value, true})
			}
		}
	}
	return all
}

// MergeFirst moves each << to the start of its mapping, where Entries gives it the meaning that it has in YAML.
func MergeFirst(node *yaml.Node) {
	for i := 0; node.Kind == yaml.MappingNode && i < len(node.Content); i += 2 {
		if node.Content[i].ShortTag() == "!!merge" {
			node.Content = slices.Concat(node.Content[i:i+2], node.Content[:i], node.Content[i+2:])
		}
	}
	for _, child := range node.Content {
		MergeFirst(child)
	}
}

// Items returns the entries of a sequence. Anything else has none.
func Items(node *yaml.Node) []*yaml.Node {
	if node == nil || node.Kind != yaml.SequenceNode {
		return nil
	}
	return node.Content
}

// Get follows keys down from a node, and returns nil if one is missing.
func Get(node *yaml.Node, keys ...string) *yaml.Node {
	if len(keys) == 0 {
		return node
	}
	for _, e := range slices.Backward(Entries(node)) {
		if e.Key.Value == keys[0] {
			return Get(e.Value, keys[1:]...)
		}
	}
	return nil
}

// Walk visits each entry of every mapping at or under a node, parents first.
func Walk(node *yaml.Node, visit func(key string, value *yaml.Node)) {
	for _, e := range Entries(node) {
		visit(e.Key.Value, e.Value)
		Walk(e.Value, visit)
	}
	for _, item := range Items(node) {
		Walk(item, visit)
	}
}
