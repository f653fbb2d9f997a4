package config

import (
	"reflect"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v4"

	"github.com/slipway-k8s/slipway/internal/yamldoc"
)

// field is a struct field as its tags describe it.
type field struct {
	index []int
	name  string
	// required fields must be written; a short one may stand for its whole struct.
	required, short bool
	fallback        string
}

var knownFields sync.Map

// fieldsOf lists a struct's fields. Any other type has none.
func fieldsOf(t reflect.Type) []field {
	if t.Kind() != reflect.Struct {
		return nil
	}
	if known, ok := knownFields.Load(t); ok {
		return known.([]field)
	}
	var fields []field
	for _, f := range reflect.VisibleFields(t) {
		if tag, ok := f.Tag.Lookup("yaml"); ok {
			name, option, _ := strings.Cut(tag, ",")
			fields = append(fields, field{f.Index, name, option == "required", option == "short", f.Tag.Get("default")})
		}
	}
	knownFields.Store(t, fields)
	return fields
}

func (d *decoder) object(n *yaml.Node, v reflect.Value, at place) {
	d.defaults(v, at)
	fields := fieldsOf(v.Type())
	if i := slices.IndexFunc(fields, func(f field) bool { return f.short }); i >= 0 && n.Kind == yaml.ScalarNode {
		d.value(n, v.FieldByIndex(fields[i].index), at)
		d.source.places[at.key(fields[i].name, 0).path] = at
		return
	}
	var names []string
	for _, f := range fields {
		if f.name != "" {
			names = append(names, f.name)
		}
	}
	given := map[string]bool{}
	for _, p := range d.pairs(n, at) {
		i := slices.IndexFunc(fields, func(f field) bool { return f.name == p.Key.Value })
		switch {
		case i < 0 || p.Key.Value == "":
			d.add(place{at.path, p.Key.Line}, "unknown key %q", p.Key.Value).Hint = suggest(p.Key.Value, names)
			// One slip is one mistake: do not also miss the key that was meant.
			if meant := nearest(p.Key.Value, names); meant != "" {
				d.unread[at.key(meant, 0).path] = true
			}
		case v.Type() == reflect.TypeFor[Config]() && p.Key.Value == "hold" && isFalse(p.Value):
			v.Addr().Interface().(*Config).holdDeclined = true
		case !yamldoc.IsNull(p.Value):
			given[p.Key.Value] = true
			d.value(p.Value, v.FieldByIndex(fields[i].index), at.key(p.Key.Value, p.Key.Line))
		}
	}
	for _, f := range fields {
		if f.required && !given[f.name] {
			d.at(at.key(f.name, at.line), "missing").Hint = "add the key " + f.name
			d.unread[at.key(f.name, 0).path] = true
		}
	}
}

func isFalse(n *yaml.Node) bool {
	n = yamldoc.Resolve(n)
	return n.Kind == yaml.ScalarNode && strings.EqualFold(n.Value, "false")
}

// defaults fills a struct from its default tags.
func (d *decoder) defaults(v reflect.Value, at place) {
	for _, f := range fieldsOf(v.Type()) {
		target, here := v.FieldByIndex(f.index), at.key(f.name, at.line)
		switch {
		case f.fallback != "":
			d.value(literal(f.fallback), target, here)
		case target.Kind() == reflect.Struct:
			d.defaults(target, here)
		}
	}
}

// literal makes a node of a default tag: one value, or one value in brackets.
func literal(text string) *yaml.Node {
	if item, isList := strings.CutPrefix(text, "["); isList {
		return &yaml.Node{Kind: yaml.SequenceNode, Content: []*yaml.Node{literal(strings.TrimSuffix(item, "]"))}}
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
}
