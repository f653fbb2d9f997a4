package lint

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// guardSet finds the webhooks that see a request without asking each one. The zero value is empty.
type guardSet struct {
	lists map[guardKey]*guardList
	// labels holds the keys that any objectSelector looks at.
	labels map[string]bool
	world  *world
}

// guardList only grows. Its first webhooks, up to done, are of no more interest.
type guardList struct {
	guards []*guard
	done   int
	// searches has how far the list was searched for each sort of request.
	searches memo[string, *search]
}

type search struct {
	next  int
	found []sighting
}

// guardKey is a kind of write. Its first three fields may be *.
type guardKey struct {
	operation, group, resource string
	// required is a label that the object or its namespace must have, if there is one.
	required label
}

// anyNamespace stands for a required label where an object has no namespace, and so passes any namespaceSelector.
var anyNamespace = label{key: "*"}

func (s *guardSet) add(g *guard) {
	const widestRule = 256
	if s.lists == nil {
		s.lists, s.labels, s.world = map[guardKey]*guardList{}, map[string]bool{}, g.world
	}
	for _, term := range terms(value(g.ObjectSelector)) {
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
						s.put(guardKey{operation, group, strings.TrimSuffix(resource, "/*"), l}, g)
					}
				}
			}
		}
	}
}

func (s *guardSet) put(key guardKey, g *guard) {
	if list := s.lists[key]; list == nil {
		s.lists[key] = &guardList{guards: []*guard{g}}
	} else if list.guards[len(list.guards)-1] != g {
		list.guards = append(list.guards, g)
	}
}

// requiredLabels returns labels of which a request that the webhook sees has one.
func (g *guard) requiredLabels() []label {
	for i, selector := range []*metav1.LabelSelector{g.ObjectSelector, g.NamespaceSelector} {
		for _, term := range terms(value(selector)) {
			if term.Operator != metav1.LabelSelectorOpIn {
				continue
			}
			required := []label{anyNamespace}[:i]
			for _, v := range term.Values {
				required = append(required, label{term.Key, v})
			}
			return required
		}
	}
	return []label{{}}
}

// sighting is a webhook that sees a request, unless the doubt holds.
type sighting struct {
	*guard
	doubt string
}

// seeing returns the first few webhooks that see the request, which is enough to
// name its cause. It passes over those that are done, which they must then stay.
func (s *guardSet) seeing(r request, done func(*guard) bool) []sighting {
	const enough = 8
	var all []sighting
	for _, key := range s.keys(r) {
		list := s.lists[key]
		for list.done < len(list.guards) && done(list.guards[list.done]) {
			list.done++
		}
		at := list.searches.get(s.sortOf(r), func() *search { return &search{} })
		at.found = slices.DeleteFunc(at.found, func(found sighting) bool { return done(found.guard) })
		for at.next = max(at.next, list.done); at.next < len(list.guards) && len(at.found) < enough; at.next++ {
			g := list.guards[at.next]
			if sees, doubt := g.sees(r); sees && !done(g) {
				at.found = append(at.found, sighting{g, doubt})
			}
		}
		all = append(all, filter(at.found, func(found sighting) bool { return !slices.Contains(all, found) })...)
	}
	return all[:min(len(all), enough)]
}

// sortOf is equal for requests that no webhook of the set tells apart.
func (s *guardSet) sortOf(r request) string {
	if r.resource != "namespaces" {
		r.name, r.labels = "", maps.Clone(r.labels)
		maps.DeleteFunc(r.labels, func(key, _ string) bool { return !s.labels[key] })
	}
	return fmt.Sprint(r)
}

func (s *guardSet) keys(r request) []guardKey {
	if s.lists == nil {
		return nil
	}
	_, ofNamespace, _ := s.world.namespaceOf(r)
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
