package config

import (
	"encoding/json"
	"flag"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v4"
)

var updateSchemas = flag.Bool("update", false, "rewrite the JSON Schemas from the config types")

const (
	editorSchema = "../../docs/slipway.schema.json"
	chartSchema  = "../../chart/values.schema.json"
)

// schema is the part of JSON Schema that the config needs.
type schema struct {
	Dialect     string             `json:"$schema,omitempty"`
	Title       string             `json:"title,omitempty"`
	Description string             `json:"description,omitempty"`
	Type        []string           `json:"type,omitempty"`
	Enum        []string           `json:"enum,omitempty"`
	Pattern     string             `json:"pattern,omitempty"`
	Default     any                `json:"default,omitempty"`
	Required    []string           `json:"required,omitempty"`
	Items       *schema            `json:"items,omitempty"`
	Properties  map[string]*schema `json:"properties,omitempty"`
	// Additional is false or a schema.
	Additional any `json:"additionalProperties,omitempty"`
}

func TestSchemasMatchTheTypes(t *testing.T) {
	root := schemaOf(t, reflect.TypeFor[Config](), fieldComments(t))
	root.Properties["apiVersion"].Enum = []string{APIVersion}

	editor := *root
	editor.Dialect, editor.Title = "http://json-schema.org/draft-07/schema#", "Slipway config"
	compareSchema(t, editorSchema, editor)

	// The rest of the chart's schema is kept by hand.
	var values map[string]any
	data, err := os.ReadFile(chartSchema)
	if err == nil {
		err = json.Unmarshal(data, &values)
	}
	if err != nil {
		t.Fatal(err)
	}
	root.Required = nil // the chart adds apiVersion
	values["properties"].(map[string]any)["config"] = root
	compareSchema(t, chartSchema, values)
}

func compareSchema(t *testing.T, path string, want any) {
	t.Helper()
	data, err := json.MarshalIndent(want, "", "  ")
	if err != nil {
		t.Fatal(err)
	}
	data = append(data, '\n')
	if *updateSchemas {
		if err := os.WriteFile(path, data, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	got, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(string(data), string(got)); diff != "" {
		t.Errorf("%s is stale; run `make schema` (-want +got):\n%s", path, diff)
	}
}

func schemaOf(t *testing.T, typ reflect.Type, comments map[string]string) *schema {
	if words, ok := reflect.Zero(typ).Interface().(choice); ok {
		return &schema{Enum: words.choices()}
	}
	switch {
	case typ == reflect.TypeFor[Manifest]():
		return &schema{Type: []string{"object"}, Required: []string{"apiVersion", "kind", "metadata"}}
	case typ == reflect.TypeFor[Duration]():
		return &schema{Type: []string{"string", "integer"}, Pattern: `^(0|([0-9.]+([yYdDhHmMsS]|ms|us|ns))+)$`}
	case typ.Kind() == reflect.Int:
		return &schema{Type: []string{"integer"}}
	case typ.Kind() == reflect.Int64:
		// A version with leading zeros must be quoted: Helm would read 0010 as 8.
		return &schema{Type: []string{"integer", "string"}, Pattern: `^[0-9]+$`}
	case typ.Kind() == reflect.Bool:
		return &schema{Type: []string{"boolean"}}
	case isScalar(typ):
		return &schema{Type: []string{"string"}}
	case typ == reflect.TypeFor[[]string]():
		// Booleans and fractions must be quoted: Helm would turn off into false and 1.10 into 1.1.
		return &schema{Type: []string{"array"}, Items: &schema{Type: []string{"string", "integer"}}}
	case typ == reflect.TypeFor[*Hold]():
		hold := schemaOf(t, typ.Elem(), comments)
		hold.Type = append(hold.Type, "boolean")
		return hold
	case typ.Kind() == reflect.Pointer:
		return schemaOf(t, typ.Elem(), comments)
	case typ.Kind() == reflect.Slice:
		return &schema{Type: []string{"array"}, Items: schemaOf(t, typ.Elem(), comments)}
	case typ.Kind() == reflect.Map:
		return &schema{Type: []string{"object"}, Additional: schemaOf(t, typ.Elem(), comments)}
	default:
		return structSchema(t, typ, comments)
	}
}

func structSchema(t *testing.T, typ reflect.Type, comments map[string]string) *schema {
	object := &schema{Type: []string{"object"}, Properties: map[string]*schema{}, Additional: false}
	for _, f := range fieldsOf(typ) {
		if f.short {
			object.Type = append(object.Type, "string")
		}
		if f.name == "" {
			object.Type = append(object.Type, "integer") // a literal, such as a port
			continue
		}
		owner, structField := typ, typ.FieldByIndex(f.index)
		if len(f.index) > 1 {
			owner = typ.FieldByIndex(f.index[:len(f.index)-1]).Type
		}
		property := schemaOf(t, structField.Type, comments)
		if property.Description = comments[owner.Name()+"."+structField.Name]; property.Description == "" {
			t.Errorf("%s.%s needs a comment, which becomes its description", owner.Name(), structField.Name)
		}
		if f.fallback != "" {
			if err := yaml.Unmarshal([]byte(f.fallback), &property.Default); err != nil {
				t.Fatal(err)
			}
		}
		if f.required {
			object.Required = append(object.Required, f.name)
		} else if slices.Contains(property.Type, "array") || slices.Contains(property.Type, "object") {
			property.Type = append(property.Type, "null") // a section whose entries are all commented out
		}
		object.Properties[f.name] = property
	}
	return object
}

// fieldComments maps Type.Field to its comment, for every struct in this package.
func fieldComments(t *testing.T) map[string]string {
	comments := map[string]string{}
	paths, _ := filepath.Glob("*.go")
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
		if err != nil {
			t.Fatal(err)
		}
		for node := range ast.Preorder(file) {
			spec, ok := node.(*ast.TypeSpec)
			if !ok {
				continue
			}
			if body, ok := spec.Type.(*ast.StructType); ok {
				for _, f := range body.Fields.List {
					for _, name := range f.Names {
						comments[spec.Name.Name+"."+name.Name] = strings.Join(strings.Fields(f.Doc.Text()), " ")
					}
				}
			}
		}
	}
	return comments
}
