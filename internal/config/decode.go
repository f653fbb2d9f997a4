package config

import (
	"encoding"
	"errors"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/slipway-k8s/slipway/internal/ref"
	"github.com/slipway-k8s/slipway/internal/yamldoc"
)

// decoder fills the config types from YAML nodes. Unlike the library's own
// decoding it goes on after a mistake, and remembers where each value stood.
type decoder struct{ *mistakes }

// choice is a string that must be one of a few words.
type choice interface{ choices() []string }

func (d *decoder) value(n *yaml.Node, v reflect.Value, at place) {
	n = yamldoc.Resolve(n)
	d.source.places[at.path] = at
	if manifest, ok := v.Addr().Interface().(*Manifest); ok {
		d.manifest(n, manifest, at)
		return
	}
	switch {
	case isScalar(v.Type()):
		d.scalar(n, v, at)
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		d.value(n, v.Elem(), at)
	case v.Kind() == reflect.Slice:
		d.list(n, v, at)
	case v.Kind() == reflect.Map:
		d.table(n, v, at)
	default:
		d.object(n, v, at)
	}
}

func isScalar(t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()) ||
		slices.Contains([]reflect.Kind{reflect.String, reflect.Int, reflect.Int64, reflect.Bool}, t.Kind())
}

func (d *decoder) scalar(n *yaml.Node, v reflect.Value, at place) {
	if n.Kind != yaml.ScalarNode || yamldoc.IsNull(n) {
		d.unreadable(at, "expected a single value, found %s", describe(n))
		return
	}
	switch target := v.Addr().Interface().(type) {
	case encoding.TextUnmarshaler:
		if err := target.UnmarshalText([]byte(n.Value)); err != nil {
			d.unreadable(at, "%v", err).Hint = kindHint(err)
		}
	case choice:
		words := target.choices()
		if i := slices.IndexFunc(words, func(word string) bool { return strings.EqualFold(word, n.Value) }); i >= 0 {
			v.SetString(words[i])
		} else {
			d.unreadable(at, "unknown value %q", n.Value).Hint = suggest(n.Value, words)
		}
	case *int, *int64:
		number, err := strconv.ParseInt(n.Value, 10, v.Type().Bits())
		if err != nil {
			d.unreadable(at, "%q is not a whole number", n.Value)
		}
		v.SetInt(number)
	case *bool:
		if *target = strings.EqualFold(n.Value, "true"); !*target && !strings.EqualFold(n.Value, "false") {
			d.unreadable(at, "%q is not true or false", n.Value)
		}
	default:
		v.SetString(n.Value)
	}
}

func kindHint(err error) string {
	unknown, ok := errors.AsType[ref.UnknownKindError](err)
	if !ok {
		return ""
	}
	var kinds []string
	for _, resource := range ref.BuiltIn() {
		kinds = append(kinds, resource.Kind)
	}
	if nearest(unknown.Kind, kinds) != "" {
		return suggest(unknown.Kind, kinds)
	}
	return "name any other kind by its plural and group, as in clusters.postgresql.cnpg.io"
}

func describe(n *yaml.Node) string {
	switch {
	case n.Kind == yaml.MappingNode:
		return "a map"
	case n.Kind == yaml.SequenceNode:
		return "a list"
	case yamldoc.IsNull(n):
		return "nothing"
	default:
		return "a single value"
	}
}

func (d *decoder) list(n *yaml.Node, v reflect.Value, at place) {
	if n.Kind != yaml.SequenceNode {
		d.unreadable(at, "expected a list, found %s", describe(n)).Hint = "write it as [first, second]"
		return
	}
	v.Set(reflect.MakeSlice(v.Type(), len(n.Content), len(n.Content)))
	for i, item := range n.Content {
		d.value(item, v.Index(i), at.index(i, item.Line))
	}
}

func (d *decoder) table(n *yaml.Node, v reflect.Value, at place) {
	v.Set(reflect.MakeMap(v.Type()))
	for _, p := range d.pairs(n, at) {
		item := reflect.New(v.Type().Elem()).Elem()
		d.defaults(item, at.key(p.Key.Value, p.Key.Line))
		if !yamldoc.IsNull(p.Value) {
			d.value(p.Value, item, at.key(p.Key.Value, p.Key.Line))
		}
		v.SetMapIndex(reflect.ValueOf(p.Key.Value), item)
	}
}

// pairs lists the entries of a map that count.
func (d *decoder) pairs(n *yaml.Node, at place) []yamldoc.Entry {
	if n.Kind != yaml.MappingNode {
		d.unreadable(at, "expected a map, found %s", describe(n))
	}
	var all []yamldoc.Entry
	index := map[string]int{}
	for _, e := range yamldoc.Entries(n) {
		switch i, repeated := index[e.Key.Value]; {
		case !repeated:
			index[e.Key.Value], all = len(all), append(all, e)
		case all[i].Merged:
			all[i] = e
		default:
			d.add(place{at.path, e.Key.Line}, "duplicate key %q, first on line %d", e.Key.Value, all[i].Key.Line).Hint = "keep one of them"
		}
	}
	return all
}
