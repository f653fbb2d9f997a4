// Package yamldoc is the one reader of YAML, for configs and for manifests. It parses within limits,
// merges and decodes as kubectl does, and edits without changing the spelling of what it leaves alone.
package yamldoc

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v4"
	"go.yaml.in/yaml/v4/plugin/loaderlimits"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/slipway-k8s/slipway/internal/problem"
)

// Document is one YAML document or JSON value.
type Document struct {
	Line int
	// Text is the document as it was written, in UTF-8, with its comments and without the markers around it.
	Text []byte
	// Roots is empty for a comment or a null. It has several if a line break other than LF hides a marker.
	Roots []*yaml.Node
}

// Parser holds the limits for all that it reads together. The zero value is ready.
type Parser struct{ bytes, aliased int }

// Parse visits one document at a time, so that the caller can drop each as it passes.
func (p *Parser) Parse(name string, data []byte, visit func(Document)) error {
	if p.bytes += len(data); p.Room() < 0 {
		return problem.Invalid(name, "the input is larger than the limit of %d MiB", maxBytes>>20).Fix("give it one release at a time")
	}
	// PowerShell's > writes UTF-16.
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return problem.Invalid(name+":1", "not valid text: %w", err).Fix("save the file as UTF-8 text")
	}
	if !bytes.Contains(data, []byte("\n")) {
		data = bytes.ReplaceAll(data, []byte("\r"), []byte("\n"))
	}
	documents, isJSON := jsonValues(data)
	if !isJSON {
		return p.parseYAML(name, data, visit)
	}
	for _, d := range documents {
		visit(d)
	}
	return nil
}

func (p *Parser) parseYAML(name string, data []byte, visit func(Document)) error {
	loader, err := yaml.NewLoader(bytes.NewReader(data), yaml.WithPlugin(loaderlimits.New(loaderlimits.DepthFunc(checkNesting))))
	if err != nil {
		return err
	}
	pending := split(data)
	for {
		var parsed yaml.Node
		if err := loader.Load(&parsed); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return syntaxError(name, data, err)
		}
		for _, root := range parsed.Content {
			// The parser makes up a value for an empty document.
			if IsNull(root) || len(pending) == 0 {
				continue
			}
			if err := p.countAliases(name, root, 0, 0); err != nil {
				return err
			}
			for len(pending) > 1 && pending[1].Line <= root.Line {
				visit(pending[0])
				pending[0].Roots, pending = nil, pending[1:]
			}
			pending[0].Roots = append(pending[0].Roots, root)
		}
	}
	for _, d := range pending {
		visit(d)
	}
	return nil
}

// Parse reads the first document that holds something, as Copy returns it.
func Parse(text []byte) (*yaml.Node, error) {
	var roots []*yaml.Node
	if err := new(Parser).Parse("", text, func(d Document) { roots = append(roots, d.Roots...) }); err != nil || len(roots) == 0 {
		return &yaml.Node{Kind: yaml.MappingNode}, err
	}
	return Copy(roots[0]), nil
}

func syntaxError(name string, data []byte, err error) error {
	load, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return problem.Invalid(name, "not valid YAML: %w", err)
	}
	line, cause, hint := load.Mark.Line, load.Message, "check the indentation and quoting on this line and the one before"
	switch {
	case load.Stage == yaml.ReaderStage:
		line, hint = 1+bytes.Count(data[:min(load.Mark.Index, len(data))], []byte("\n")), "save the file as UTF-8 text"
	case strings.Contains(cause, errNesting.Error()):
		return problem.Invalid(fmt.Sprintf("%s:%d", name, line), "%w", errNesting)
	// These two messages quote the file, where the text may be a password.
	case strings.Contains(cause, "anchor '"):
		cause, hint = "an alias names no anchor", "put quotes around a value that starts with *"
	case strings.Contains(cause, "YAML tag"), strings.Contains(cause, "`"):
		cause, hint = "a tag cannot be used", "put quotes around a value that starts with !"
	case load.ContextMark.Line > 0 && load.ContextMark.Line != line:
		hint = fmt.Sprintf("check the indentation and quoting from line %d to this one", load.ContextMark.Line)
	}
	return problem.Invalid(fmt.Sprintf("%s:%d", name, line), "not valid YAML: %s", cause).Fix("%s", hint)
}
