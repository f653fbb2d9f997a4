package yamldoc

import (
	"fmt"

	"go.yaml.in/yaml/v4"

	"github.com/slipway-k8s/slipway/internal/problem"
)

// docs/lint.md and docs/config.md state the limits.
const (
	maxBytes      = 64 << 20
	maxNesting    = 256
	maxAliasDepth = 16
	maxAliased    = 1_000_000
	// bytesPerValue makes a long string count as many values, since rules search such text.
	bytesPerValue = 64
)

var errNesting = fmt.Errorf("the document nests deeper than the limit of %d levels", maxNesting)

func checkNesting(depth int, _ *yaml.DepthContext) error {
	if depth > maxNesting {
		return errNesting
	}
	return nil
}

// Room returns how many more bytes the parser takes. It is negative once the limit has been passed.
func (p *Parser) Room() int { return maxBytes - p.bytes }

// countAliases walks a document as a decoder would, and stops as soon as a limit is passed. Depth counts the
// aliases on the way to the node, and line is that of the first. An alias inside its own anchor passes the limit on depth.
func (p *Parser) countAliases(name string, node *yaml.Node, depth, line int) error {
	refuse := func(format string, limit int) error {
		return problem.Invalid(fmt.Sprintf("%s:%d", name, line), format, limit).Fix("write the values out, or use fewer aliases")
	}
	if depth == 0 {
		line = node.Line
	} else if p.aliased += 1 + len(node.Value)/bytesPerValue; p.aliased > maxAliased {
		return refuse("YAML aliases expand to more than the limit of %d values", maxAliased)
	}
	if node.Kind == yaml.AliasNode {
		if depth == maxAliasDepth {
			return refuse("YAML aliases nest deeper than the limit of %d", maxAliasDepth)
		}
		return p.countAliases(name, node.Alias, depth+1, line)
	}
	for _, child := range node.Content {
		if err := p.countAliases(name, child, depth, line); err != nil {
			return err
		}
	}
	return nil
}
