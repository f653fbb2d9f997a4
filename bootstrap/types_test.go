package bootstrap_test

import (
	"os"
	"reflect"
	"regexp"
	"slices"
	"testing"

	"github.com/slipway-k8s/slipway/bootstrap"
)

// Config is an alias, so go doc shows only what its comment says.
func TestCommentOfConfigListsItsFields(t *testing.T) {
	source, err := os.ReadFile("types.go")
	if err != nil {
		t.Fatal(err)
	}
	var listed, fields []string
	for _, match := range regexp.MustCompile(`(?m)^//\t(\w+) `).FindAllSubmatch(source, -1) {
		listed = append(listed, string(match[1]))
	}
	for field := range reflect.TypeFor[bootstrap.Config]().Fields() {
		if field.IsExported() {
			fields = append(fields, field.Name)
		}
	}
	if !slices.Equal(listed, fields) {
		t.Errorf("it lists %v, want %v", listed, fields)
	}
}
