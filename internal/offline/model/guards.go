package model

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-k8s/slipway/internal/offline/kit"
)

// GuardSet finds the webhooks that see a request without asking each one. The zero value is empty.
type GuardSet struct {
	lists map[guardKey]*guardList
	// labels holds the keys that any objectSelector looks at.
	labels map[string]bool
	chart  *Chart
}

// guardList only grows. Its first webhooks, up to done, are of no more interest.
type guardList struct {
	guards []*Guard
	done   int
	// searches has how far the list was searched for each sort of request.
	searches kit.Memo[string, *search]
}

type search struct {
	next  int
	found []Sighting
}

// guardKey is a kind of write. Its first three fields may be *.
type guardKey struct {
	operation, group, resource string
	// required is a label that the object or its namespace must have, if there is one.
	required label
}

// anyNamespace stands for a required label where an object has no namespace, and so passes any namespaceSelector.
var anyNamespace = label{key: "*"}

// Add files a webhook under the writes that it may see.
func (s *GuardSet) Add(g *Guard) {
	const widestRule = 256
	if s.lists == nil {
		s.lists, s.labels, s.chart = map[guardKey]*guardList{}, map[string]bool{}, g.chart
	}
	for _, term := range terms(kit.Value(g.ObjectSelector)) {
		s.labels[term.Key] = true
	}
	for _, rule := range g.Rules {
		required := g.requiredLabels()
		if len(rule.APIGroups)*len(rule.Resources)*len(rule.Operations)*len(required) > widestRule {
			s.put(guardKey{"*", "*", "*", label{}}, g)
			continue
		}
		for _, operation := range rule.Operations {
			for _, group := range rule.APIGroups {
				for _, resource := range rule.Resources {
					for _, l := range required {
						s.put(guardKey{string(operation), group, strings.TrimSuffix(resource, "/*"), l}, g)
					}
				}
			}
		}
	}
}

func (s *GuardSet) put(key guardKey, g *Guard) {
	if list := s.lists[key]; list == nil {
		s.lists[key] = &guardList{guards: []*Guard{g}}
	} else if list.guards[len(list.guards)-1] != g {
		list.guards = append(list.guards, g)
	}
}

// requiredLabels returns labels of which a request that the webhook sees has one.
func (g *Guard) requiredLabels() []label {
	for _, selector := range []*metav1.LabelSelector{g.ObjectSelector, g.NamespaceSelector} {
		for _, term := range terms(kit.Value(selector)) {
			if term.Operator != metav1.LabelSelectorOpIn {
				continue
			}
			var required []label
			if selector == g.NamespaceSelector {
				required = append(required, anyNamespace)
			}
			for _, v := range term.Values {
				required = append(required, label{term.Key, v})
			}
			return required
		}
	}
	return []label{{}}
}

// Sighting is a webhook that sees a request, unless the doubt holds.
type Sighting struct {
	*Guard
	Doubt string
}

// Seeing returns the first few webhooks that see the request, which is enough to
// name its cause. It passes over those that are done, which they must then stay.
func (s *GuardSet) Seeing(r Request, done func(*Guard) bool) []Sighting {
	const enough = 8
	var all []Sighting
	for _, key := range s.keys(r) {
		list := s.lists[key]
		for list.done < len(list.guards) && done(list.guards[list.done]) {
			list.done++
		}
		at := list.searches.Get(s.sortOf(r), func() *search { return &search{} })
		at.found = slices.DeleteFunc(at.found, func(found Sighting) bool { return done(found.Guard) })
		for at.next = max(at.next, list.done); at.next < len(list.guards) && len(at.found) < enough; at.next++ {
			g := list.guards[at.next]
			if sees, doubt := g.Sees(r); sees && !done(g) {
				at.found = append(at.found, Sighting{g, doubt})
			}
		}
		all = append(all, kit.Filter(at.found, func(found Sighting) bool { return !slices.Contains(all, found) })...)
	}
	return all[:min(len(all), enough)]
}

// sortOf is equal for requests that no webhook of the set tells apart.
func (s *GuardSet) sortOf(r Request) string {
	if r.resource != "namespaces" {
		r.name, r.labels = "", maps.Clone(r.labels)
		maps.DeleteFunc(r.labels, func(key, _ string) bool { return !s.labels[key] })
	}
	return fmt.Sprint(r)
}

func (s *GuardSet) keys(r Request) []guardKey {
	if s.lists == nil {
		return nil
	}
	_, ofNamespace, _ := s.chart.namespaceOf(r)
	required := []label{{}}
	if r.clusterWide {
		required = append(required, anyNamespace)
	}
	for _, labels := range []map[string]string{r.labels, ofNamespace} {
		for _, key := range slices.Sorted(maps.Keys(labels)) {
			required = append(required, label{key, labels[key]})
		}
	}
	var keys []guardKey
	for _, operation := range []string{r.operation, "*"} {
		for _, group := range []string{r.group, "*"} {
			for _, resource := range []string{r.resource, "*"} {
				for _, l := range required {
					if key := (guardKey{operation, group, resource, l}); s.lists[key] != nil {
						keys = append(keys, key)
					}
				}
			}
		}
	}
	return keys
}
