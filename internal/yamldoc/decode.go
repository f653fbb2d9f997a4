package yamldoc

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v4"
	"go.yaml.in/yaml/v4/plugin/loaderlimits"
)

// Decode fills as much of a T as fits. A key matches a field's json tag, or else its name in any letter case.
//
// A value of the wrong type stays zero and spoils nothing else, which no decoder of Kubernetes' types offers:
// Flux puts ${variables} where numbers and quantities go, and schemas are the API server's business.
func Decode[T any](node *yaml.Node) (value T) {
	fill(reflect.ValueOf(&value).Elem(), node)
	return value
}

// fill reports whether the node fitted.
func fill(v reflect.Value, node *yaml.Node) bool {
	node = Resolve(node)
	switch target := v.Addr().Interface().(type) {
	case *yaml.Node:
		*target = *node
		return true
	case *[]byte:
		*target, _ = Base64(node.Value)
		return true
	case json.Unmarshaler:
		var value any
		ok := load(node, &value)
		text, err := json.Marshal(value)
		return ok && err == nil && target.UnmarshalJSON(text) == nil
	}
	if node.Kind == 0 || IsNull(node) {
		return false
	}
	switch v.Kind() {
	case reflect.Pointer:
		value := reflect.New(v.Type().Elem())
		if !fill(value.Elem(), node) {
			return false
		}
		v.Set(value)
	case reflect.String:
		v.SetString(node.Value)
		return node.Kind == yaml.ScalarNode
	case reflect.Slice:
		if node.Kind != yaml.SequenceNode {
			return false
		}
		v.Set(reflect.MakeSlice(v.Type(), len(node.Content), len(node.Content)))
		for i, item := range node.Content {
			fill(v.Index(i), item)
		}
	case reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
		for _, e := range Entries(node) {
			item := reflect.New(v.Type().Elem()).Elem()
			fill(item, e.Value)
			v.SetMapIndex(reflect.ValueOf(e.Key.Value).Convert(v.Type().Key()), item)
		}
		return node.Kind == yaml.MappingNode
	case reflect.Struct:
		fields := fieldsOf(v.Type())
		for _, e := range Entries(node) {
			if index, known := fields[strings.ToLower(e.Key.Value)]; known {
				field := v.FieldByIndex(index)
				field.SetZero()
				fill(field, e.Value)
			}
		}
		return node.Kind == yaml.MappingNode
	default:
		return load(node, v.Addr().Interface())
	}
	return true
}

// load has no limit on aliases, because the whole document has passed ours.
func load(node *yaml.Node, target any) bool {
	return node.Load(target, yaml.WithUniqueKeys(false), yaml.WithPlugin(loaderlimits.New(loaderlimits.AliasNone()))) == nil
}

// fieldCache holds the results of fieldsOf.
var fieldCache sync.Map

// fieldsOf returns the index of each field, by its key in lower case.
func fieldsOf(t reflect.Type) map[string][]int {
	if cached, ok := fieldCache.Load(t); ok {
		return cached.(map[string][]int)
	}
	fields := map[string][]int{}
	for field := range t.Fields() {
		switch tag, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case field.Anonymous && tag == "" && field.Type.Kind() == reflect.Struct:
			for key, index := range fieldsOf(field.Type) {
				fields[key] = slices.Concat(field.Index, index)
			}
		case field.IsExported():
			fields[strings.ToLower(cmp.Or(tag, field.Name))] = field.Index
		}
	}
	fieldCache.Store(t, fields)
	return fields
}

// Base64 decodes a value that may be spread over lines.
func Base64(text string) ([]byte, error) {
	return base64.StdEncoding.DecodeString(strings.Join(strings.Fields(text), ""))
}
