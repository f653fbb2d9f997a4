package manifest

import (
	"bytes"
	"cmp"
	"strings"

	"github.com/slipway-k8s/slipway/internal/yamldoc"
)

// Input is what was read.
type Input struct {
	Objects []*Object
	// Documents is set only by LoadDocuments and ParseDocuments.
	Documents []Document
	// Charts lists the folders and archives that were passed over because they hold a chart that is not rendered.
	Charts []string
}

// Document is one YAML document or JSON value of the input.
type Document struct {
	Source Source
	// Text is the document as it was written, without the markers around it.
	Text []byte
	// Whole is the file that it is a part of, as that was read.
	Whole []byte
	// Objects has several entries for a List. HasOthers says that it also holds something that is no object.
	Objects   []*Object
	HasOthers bool
}

// Parse reads a stream of YAML documents or JSON values.
func Parse(file File, data []byte) ([]*Object, error) {
	var p parser
	if err := p.parse(file, data); err != nil {
		return nil, err
	}
	return p.Objects, nil
}

// ParseDocuments is to Parse what LoadDocuments is to Load.
func ParseDocuments(file File, data []byte) ([]Document, error) {
	p := parser{keepsDocuments: true}
	if err := p.parse(file, data); err != nil {
		return nil, err
	}
	return p.Documents, nil
}

// parser adds one file after another to an Input.
type parser struct {
	Input
	yamldoc.Parser
	keepsDocuments bool
}

func (p *parser) parse(file File, data []byte) error {
	source := Source{File: file}
	return p.Parse(file.Name, data, func(parsed yamldoc.Document) {
		// Helm names a template before each document, but a file of the crds folder only once.
		if !source.InCRDFolder() {
			source.Template = ""
		}
		source.Line, source.Template = parsed.Line, cmp.Or(templateOf(parsed.Text), source.Template)
		d := Document{Source: source, Text: parsed.Text, Whole: data}
		for _, root := range parsed.Roots {
			d.add(root, source)
		}
		p.Objects = append(p.Objects, d.Objects...)
		if p.keepsDocuments {
			p.Documents = append(p.Documents, d)
			return
		}
		// The schemas of CRDs would be most of the memory.
		for _, o := range d.Objects {
			o.Node = nil
		}
	})
}

// templateOf reads the comment that helm template puts at the start of a document.
func templateOf(text []byte) (template string) {
	for line := range bytes.Lines(text) {
		if line = bytes.TrimSpace(line); len(line) > 0 && line[0] != '#' {
			break
		}
		name, ok := strings.CutPrefix(strings.ReplaceAll(string(line), `\`, "/"), "# Source: ")
		// People also write "# Source: https://...".
		if ok && !strings.Contains(name, "://") && (strings.Contains(name, "/templates/") || strings.Contains(name, "/crds/")) {
			template = name
		}
	}
	return template
}
