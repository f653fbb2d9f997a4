package manifest

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf16"

	"go.yaml.in/yaml/v4"
	"go.yaml.in/yaml/v4/plugin/loaderlimits"

	"github.com/slipway-k8s/slipway/internal/problem"
)

// Parse reads a stream of YAML documents or JSON values.
func Parse(file File, data []byte) ([]*Object, error) {
	return new(budget).parse(file, data)
}

func (b *budget) parse(file File, data []byte) ([]*Object, error) {
	if err := b.takeBytes(file.Name, int64(len(data))); err != nil {
		return nil, err
	}
	data = inUTF8(data)
	if !bytes.Contains(data, []byte("\n")) {
		data = bytes.ReplaceAll(data, []byte("\r"), []byte("\n"))
	}
	if values, ok := jsonValues(data); ok {
		return objectsIn(values, Source{File: file}), nil
	}
	loader, err := yaml.NewLoader(bytes.NewReader(data), yaml.WithPlugin(loaderlimits.New(loaderlimits.DepthFunc(checkNesting))))
	if err != nil {
		return nil, err
	}
	var objects []*Object
	source, comments := Source{File: file}, sourceComments(data)
	for {
		// One document at a time, so that the schemas of CRDs are dropped as they pass.
		var document yaml.Node
		if err := loader.Load(&document); errors.Is(err, io.EOF) {
			return objects, nil
		} else if err != nil {
			return nil, syntaxError(file.Name, data, err)
		}
		for _, root := range document.Content {
			if err := b.takeAliases(file.Name, root); err != nil {
				return nil, err
			}
			// Helm names a template before each document, but a file of the crds folder only once.
			if !source.InCRDFolder() {
				source.Template = ""
			}
			for len(comments) > 0 && comments[0].line <= root.Line {
				source.Template, comments = comments[0].template, comments[1:]
			}
			objects = append(objects, objectsIn(root, source)...)
		}
	}
}

// inUTF8 drops a byte order mark, and converts the UTF-16 that PowerShell's > writes.
func inUTF8(data []byte) []byte {
	rest, wide := bytes.CutPrefix(data, []byte{0xff, 0xfe})
	if !wide {
		return bytes.TrimPrefix(data, []byte("\ufeff"))
	}
	units := make([]uint16, len(rest)/2)
	for i := range units {
		units[i] = binary.LittleEndian.Uint16(rest[2*i:])
	}
	return []byte(string(utf16.Decode(units)))
}

type sourceComment struct {
	line     int
	template string
}

func sourceComments(data []byte) []sourceComment {
	var comments []sourceComment
	number := 0
	for line := range bytes.Lines(data) {
		number++
		if rest, ok := bytes.CutPrefix(line, []byte("# Source: ")); ok {
			// People also write "# Source: https://...".
			template := strings.ReplaceAll(strings.TrimSpace(string(rest)), `\`, "/")
			if !strings.Contains(template, "://") && (strings.Contains(template, "/templates/") || strings.Contains(template, "/crds/")) {
				comments = append(comments, sourceComment{number, template})
			}
		}
	}
	return comments
}

func syntaxError(name string, data []byte, err error) error {
	load, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return problem.Invalid(name, "not valid YAML: %w", err)
	}
	line, hint := load.Mark.Line, "check the indentation and quoting on this line and the one before"
	switch {
	case load.Stage == yaml.ReaderStage:
		line, hint = 1+bytes.Count(data[:min(load.Mark.Index, len(data))], []byte("\n")), "save the file as UTF-8 text"
	case strings.HasPrefix(load.Message, "unknown anchor"):
		// The message quotes the name, which is the value if a password starts with *.
		return problem.Invalid(fmt.Sprintf("%s:%d", name, line), "not valid YAML: an alias has no anchor").Fix("quote a value that starts with *")
	case strings.Contains(load.Message, errNesting.Error()):
		return problem.Invalid(fmt.Sprintf("%s:%d", name, line), "%w", errNesting)
	case load.ContextMark.Line > 0 && load.ContextMark.Line != line:
		hint = fmt.Sprintf("check the indentation and quoting from line %d to this one", load.ContextMark.Line)
	}
	return problem.Invalid(fmt.Sprintf("%s:%d", name, line), "not valid YAML: %s", load.Message).Fix("%s", hint)
}
