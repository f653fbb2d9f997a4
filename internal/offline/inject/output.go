package inject

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	"go.yaml.in/yaml/v4"

	"github.com/slipway-k8s/slipway/internal/offline/kit"
	"github.com/slipway-k8s/slipway/internal/offline/lint"
	"github.com/slipway-k8s/slipway/internal/offline/manifest"
	"github.com/slipway-k8s/slipway/internal/offline/model"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/yamldoc"
)

// piece is one document of the output.
type piece struct {
	text    []byte
	objects []*model.Object
}

// render writes the application's documents, split where Slipway's belong: after the Namespaces and
// workloads, and before the webhook configurations. kubectl and Helm 3 apply them in that order.
func (e *editor) render(documents []manifest.Document) (before, after []byte, err error) {
	var pieces []piece
	byNode := map[*yaml.Node]*model.Object{}
	for _, o := range e.kept(e.Objects) {
		byNode[o.Node] = o
	}
	for _, document := range documents {
		var kept []*model.Object
		for _, o := range kit.Filter(document.Objects, func(o *manifest.Object) bool { return byNode[o.Node] != nil }) {
			kept = append(kept, byNode[o.Node])
		}
		more, err := e.piecesOf(document, kept)
		if err != nil {
			return nil, nil, err
		}
		pieces = append(pieces, more...)
	}
	split := len(pieces)
	for i, p := range slices.Backward(pieces) {
		if slices.ContainsFunc(p.objects, func(o *model.Object) bool { return o.IsWorkload() || o.Is("", "Namespace") }) {
			break
		}
		if slices.ContainsFunc(p.objects, func(o *model.Object) bool { return len(o.Webhooks) > 0 }) {
			split = i
		}
	}
	return join(pieces[:split]), join(pieces[split:]), nil
}

func join(pieces []piece) (stream []byte) {
	for _, p := range pieces {
		if stream = append(append(stream, "---\n"...), p.text...); !bytes.HasSuffix(stream, []byte("\n")) {
			stream = append(stream, '\n')
		}
	}
	return stream
}

// piecesOf keeps a document's bytes unless it has changed or is JSON, not all of which YAML can read.
func (e *editor) piecesOf(document manifest.Document, kept []*model.Object) ([]piece, error) {
	touched := len(kept) < len(document.Objects) || slices.ContainsFunc(kept, func(o *model.Object) bool { return e.edited[o] != nil })
	if len(document.Objects) == 0 && bytes.HasPrefix(document.Text, []byte("%")) {
		return nil, nil // a directive, which cannot follow a ---
	}
	if !touched && !json.Valid(document.Text) {
		return []piece{{document.Text, kept}}, nil
	}
	if document.HasOthers {
		return nil, problem.Invalid(fmt.Sprintf("%s:%d", document.Source.File.Name, document.Source.Line),
			"this document, or an item of it, has no apiVersion or no kind, and would be lost").Fix("give it both, or leave it out")
	}
	var pieces []piece
	for _, o := range kept {
		node := e.edited[o]
		if node == nil {
			node = yamldoc.Copy(o.Node)
		}
		for _, node := range kit.Filter([]*yaml.Node{node, e.twins[o]}, func(n *yaml.Node) bool { return n != nil }) {
			text, err := yamldoc.Encode(node)
			if err != nil {
				return nil, problem.Invalid(o.String(), "it cannot be written as YAML: %w", err)
			}
			if o.Source.Template != "" {
				text = append([]byte("# Source: "+o.Source.Template+"\n"), text...)
			}
			pieces = append(pieces, piece{text, []*model.Object{o}})
		}
	}
	return pieces, nil
}

// passThrough leaves the manifests as they are. Several files become one stream.
func (e *editor) passThrough(documents []manifest.Document) error {
	for _, finding := range lint.Check(e.objects, lint.Options{For: e.options.Installer.CheckedAs(), Namespace: e.options.Namespace}) {
		if finding.Severity == lint.Error {
			e.warn(asProblem(finding))
		}
	}
	if kit.Every(documents, func(d manifest.Document) bool { return d.Source.File == documents[0].Source.File }) {
		e.Manifests = documents[0].Whole
		return nil
	}
	before, after, err := e.render(documents)
	e.Manifests = slices.Concat(before, after)
	return err
}
