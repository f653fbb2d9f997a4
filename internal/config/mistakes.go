package config

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/slipway-k8s/slipway/internal/lazy"
	"github.com/slipway-k8s/slipway/internal/problem"
)

// place is where a value stands in the file.
type place struct {
	path string
	line int
}

func (p place) key(name string, line int) place {
	if p.path != "" && name != "" {
		name = "." + name
	}
	return place{p.path + name, line}
}

func (p place) index(i, line int) place {
	return place{fmt.Sprintf("%s[%d]", p.path, i), line}
}

// source says where a config's values were written. Nothing changes it once the config has been read.
type source struct {
	file   string
	places map[string]place
}

// mistakes collects everything that is wrong with a config.
type mistakes struct {
	source *source
	// places lets the checks name a field by its address.
	places map[any]place
	// unread holds the paths of values that could not be decoded.
	unread map[string]bool
	found  []mistake
}

type mistake struct {
	line int
	*problem.Problem
}

func newMistakes(s *source) *mistakes {
	return &mistakes{source: s, places: map[any]place{}, unread: map[string]bool{}}
}

// nearPassword matches the paths where someone may type a password. YAML's punctuation
// can turn any part of one into a key or into another field's value.
var nearPassword = lazy.MustCompile(`^(databases\[\d+\]\.connection|secrets\[\d+\]\.generate\.|objects\[\d+\]\.manifest\.)`)

// add records a mistake. Set Hint on the result to give the fix.
// The format must use %q for text from the file, so that it can be left out.
func (m *mistakes) add(at place, format string, args ...any) *problem.Problem {
	if nearPassword.MatchString(at.path) {
		format = strings.ReplaceAll(format, "%q", "%.0s(not shown)")
	}
	message := fmt.Sprintf(format, args...)
	if at.path != "" {
		message = at.path + ": " + message
	}
	p := problem.Invalid(fmt.Sprintf("%s:%d", m.source.file, at.line), "%s", message)
	m.found = append(m.found, mistake{at.line, p})
	return p
}

// unreadable records a value that could not be decoded.
func (m *mistakes) unreadable(at place, format string, args ...any) *problem.Problem {
	m.unread[at.path] = true
	return m.add(at, format, args...)
}

// check finds what is wrong with a decoded config, and returns all mistakes.
func (m *mistakes) check(cfg *Config) error {
	m.locate(reflect.ValueOf(cfg).Elem(), place{})
	check(cfg, m)
	return m.err()
}

// locate fills places. A field that was not written is on the line of its parent.
func (m *mistakes) locate(v reflect.Value, at place) {
	at = cmp.Or(m.source.places[at.path], at)
	m.places[v.Addr().Interface()] = at
	switch {
	case v.Kind() == reflect.Pointer && !v.IsNil():
		m.locate(v.Elem(), at)
	case v.Kind() == reflect.Slice:
		for i := range v.Len() {
			m.locate(v.Index(i), at.index(i, at.line))
		}
	}
	for _, f := range fieldsOf(v.Type()) {
		m.locate(v.FieldByIndex(f.index), at.key(f.name, at.line))
	}
}

// in records a mistake in a decoded field, given by its address.
func (m *mistakes) in(field any, format string, args ...any) *problem.Problem {
	return m.at(m.places[field], format, args...)
}

// at is add, but stays silent about a value that was unreadable, which has its own mistake.
func (m *mistakes) at(at place, format string, args ...any) *problem.Problem {
	for path := at.path; at.line > 0 && !m.unread[path]; path = path[:max(0, strings.LastIndexAny(path, ".["))] {
		if path == "" {
			return m.add(at, format, args...)
		}
	}
	return new(problem.Problem)
}

func (m *mistakes) err() error {
	slices.SortStableFunc(m.found, func(a, b mistake) int { return cmp.Compare(a.line, b.line) })
	errs := make([]error, len(m.found))
	for i, found := range m.found {
		errs[i] = found.Problem
	}
	return errors.Join(errs...)
}

// nearest returns the valid spelling that word is likely a slip for, if any.
func nearest(word string, valid []string) string {
	const longestWord = 64
	best, least := "", max(2, len(word)/3)+1
	for _, candidate := range valid {
		if len(word) > longestWord {
			break
		}
		if distance := levenshtein.ComputeDistance(strings.ToLower(word), strings.ToLower(candidate)); distance < least {
			best, least = candidate, distance
		}
	}
	return best
}

func suggest(word string, valid []string) string {
	if best := nearest(word, valid); best != "" {
		return fmt.Sprintf("did you mean %q?", best)
	}
	return "use one of: " + strings.Join(valid, ", ")
}
