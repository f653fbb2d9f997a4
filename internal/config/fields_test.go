package config

import (
	"encoding"
	"fmt"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/test/configgen"
)

const seeds = 1000

// allPaths lists every place for a value under a type. A list's item is "[]" and a map's "*".
func allPaths(typ reflect.Type, path string) []string {
	paths := []string{path}
	switch {
	case isScalar(typ):
	case typ.Kind() == reflect.Pointer:
		return allPaths(typ.Elem(), path)
	case typ.Kind() == reflect.Slice:
		return append(paths, allPaths(typ.Elem(), path+"/[]")...)
	case typ.Kind() == reflect.Map:
		return append(paths, allPaths(typ.Elem(), path+"/*")...)
	}
	for _, f := range fieldsOf(typ) {
		if f.name != "" {
			paths = append(paths, allPaths(typ.FieldByIndex(f.index).Type, path+"/"+f.name)...)
		}
	}
	return paths
}

// arrival checks that what was written is what the parser stored, and notes each path that was set.
type arrival struct {
	t   *testing.T
	set map[string]bool
}

func (a arrival) check(written any, got reflect.Value, path string) {
	a.set[path] = true
	got = reflect.Indirect(got)
	fields := fieldsOf(got.Type())
	switch written := written.(type) {
	case []any:
		if got.Len() != len(written) || got.IsNil() {
			a.t.Fatalf("%s: wrote %v, got %v", path, written, got)
		}
		for i, item := range written {
			a.check(item, got.Index(i), path+"/[]")
		}
	case configgen.Map:
		if manifest, ok := got.Interface().(Manifest); ok {
			a.check(configgen.Text(written), reflect.ValueOf(string(manifest.JSON)), path)
			return
		}
		for key, value := range written {
			if got.Kind() == reflect.Map {
				a.check(value, got.MapIndex(reflect.ValueOf(key)), path+"/*")
				continue
			}
			f := fields[slices.IndexFunc(fields, func(f field) bool { return f.name == key })]
			a.check(value, got.FieldByIndex(f.index), path+"/"+key)
		}
	default:
		if i := slices.IndexFunc(fields, func(f field) bool { return f.short }); i >= 0 {
			got = got.FieldByIndex(fields[i].index)
		}
		if !holds(got, fmt.Sprint(written)) {
			a.t.Errorf("%s: wrote %v, got %v", path, written, got)
		}
	}
}

func holds(got reflect.Value, text string) bool {
	want := reflect.New(got.Type())
	if parser, ok := want.Interface().(encoding.TextUnmarshaler); ok {
		return parser.UnmarshalText([]byte(text)) == nil && want.Elem().Equal(got)
	}
	return fmt.Sprint(got) == text
}

func TestEveryFieldArrivesAsWritten(t *testing.T) {
	a := arrival{t, map[string]bool{}}
	for seed := range uint64(seeds) {
		written := configgen.Config(seed)
		cfg, err := Parse("c.yaml", []byte(configgen.Text(written)))
		if err == nil {
			err = cfg.Clone().SetHome(configgen.Home)
		}
		if err != nil {
			t.Fatalf("seed %d: %v\n%s", seed, err, configgen.Text(written))
		}
		a.check(written, reflect.ValueOf(cfg), "")
	}
	for _, path := range allPaths(reflect.TypeFor[Config](), "") {
		if !a.set[path] {
			t.Errorf("no random config sets %s: add it to internal/test/configgen", path)
		}
	}
}

func TestAnyShapeInAnyFieldIsReadOrRefused(t *testing.T) {
	for _, path := range allPaths(reflect.TypeFor[Config](), "") {
		for _, shape := range []string{`null`, `""`, `"a"`, `-1`, `[]`, `[null]`, `[["a"]]`, `{}`, `{"a": null}`, `{"a": {"b": "c"}}`} {
			text := shape
			for _, step := range slices.Backward(strings.Split(path, "/")[1:]) {
				if step == "[]" {
					text = "[" + text + "]"
				} else {
					text = fmt.Sprintf("{%q: %s}", step, text)
				}
			}
			// None has the right apiVersion.
			if _, err := Parse("c.yaml", []byte(text)); problem.ExitCode(err) != 2 || strings.Contains(err.Error(), "%!") {
				t.Errorf("%s gave %v", text, err)
			}
		}
	}
}

func TestCloneIsEqualAndSetHomeLeavesTheOriginal(t *testing.T) {
	options := []cmp.Option{cmpopts.EquateComparable(netip.Addr{}), cmpopts.IgnoreUnexported(Config{})}
	for seed := range uint64(seeds / 10) {
		text := configgen.Text(configgen.Config(seed))
		want, original := mustParse(t, text), mustParse(t, text)
		clone := original.Clone()
		if diff := cmp.Diff(want, clone, options...); diff != "" {
			t.Fatalf("seed %d: the clone differs:\n%s", seed, diff)
		}
		for _, namespace := range clone.namespaces() {
			*namespace = "changed"
		}
		_ = clone.SetHome("changed") // only its writes matter
		if diff := cmp.Diff(want, original, options...); diff != "" {
			t.Fatalf("seed %d: the original changed with its clone:\n%s", seed, diff)
		}
	}
}
