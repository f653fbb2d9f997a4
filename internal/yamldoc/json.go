package yamldoc

import (
	"bytes"
	"encoding/json"
	"fmt"

	"go.yaml.in/yaml/v4"
)

// jsonValues reads data that is wholly JSON, one value after another. A YAML
// parser would refuse values that follow each other, and some of JSON's escapes.
// Anything else, broken JSON included, is left to the YAML parser and its errors.
func jsonValues(data []byte) ([]Document, bool) {
	if start := bytes.TrimSpace(data); len(start) == 0 || start[0] != '{' && start[0] != '[' {
		return nil, false
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	open := []*yaml.Node{{Kind: yaml.SequenceNode}}
	var values []Document
	line, counted, start := 1, int64(0), int64(0)
	for len(open) <= maxNesting {
		token, err := decoder.Token()
		if err != nil {
			return values, len(open) == 1 && len(bytes.TrimSpace(data[counted:])) == 0
		}
		line += bytes.Count(data[counted:decoder.InputOffset()], []byte("\n"))
		counted = decoder.InputOffset()
		if token == json.Delim('}') || token == json.Delim(']') {
			if open = open[:len(open)-1]; len(open) == 1 {
				node := open[0].Content[len(open[0].Content)-1]
				values, start = append(values, Document{node.Line, bytes.TrimSpace(data[start:counted]), []*yaml.Node{node}}), counted
			}
			continue
		}
		node, parent := jsonNode(token), open[len(open)-1]
		node.Line = line
		parent.Content = append(parent.Content, node)
		if node.Kind != yaml.ScalarNode {
			open = append(open, node)
		}
	}
	return nil, false
}

func jsonNode(token json.Token) *yaml.Node {
	switch token {
	case json.Delim('{'):
		return &yaml.Node{Kind: yaml.MappingNode, Tag: "!!map"}
	case json.Delim('['):
		return &yaml.Node{Kind: yaml.SequenceNode, Tag: "!!seq"}
	case nil:
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null"}
	}
	if text, ok := token.(string); ok {
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Style: yaml.DoubleQuotedStyle, Value: text}
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Value: fmt.Sprint(token)}
}
