// Package kit holds the few generic helpers that the offline packages share.
package kit

import (
	"slices"
	"strings"
)

// Filter returns a new list of the items that pass.
func Filter[T any](items []T, keep func(T) bool) []T {
	var kept []T
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

// Every reports whether there are items and all of them pass.
func Every[T any](items []T, pass func(T) bool) bool {
	return len(items) > 0 && !slices.ContainsFunc(items, func(item T) bool { return !pass(item) })
}

// HasAny reports whether one of the wanted is among the items.
func HasAny[T comparable](items []T, wanted ...T) bool {
	return slices.ContainsFunc(items, func(item T) bool { return slices.Contains(wanted, item) })
}

// Value reads a nil pointer as the zero value.
func Value[T any](p *T) (v T) {
	if p != nil {
		v = *p
	}
	return v
}

// Memo keeps results that many objects share, so that the work grows with the input and not with its square.
type Memo[K comparable, V any] map[K]V

// Get computes a result only the first time.
func (m *Memo[K, V]) Get(key K, compute func() V) V {
	result, known := (*m)[key]
	if !known {
		if result = compute(); *m == nil {
			*m = Memo[K, V]{}
		}
		(*m)[key] = result
	}
	return result
}

// Sentences joins those that are not empty.
func Sentences(all ...string) string {
	return strings.Join(slices.DeleteFunc(all, func(s string) bool { return s == "" }), " ")
}
