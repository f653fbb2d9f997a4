package lint

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/lint/manifest"
)

const namespaceNameLabel = "kubernetes.io/metadata.name"

// request is a write, as admission sees it.
type request struct {
	operation                string
	group, version, resource string
	namespace, name          string
	clusterWide              bool
	labels                   map[string]string
}

func write(operation string, o *object) request {
	return request{operation, o.Group, o.Version, o.plural, o.Namespace, o.Name, o.clusterWide, o.Labels}
}

func createPod(o *object) request {
	labels := map[string]string{}
	maps.Copy(labels, o.Pod.Labels)
	if o.isJob() {
		labels["job-name"], labels["batch.kubernetes.io/job-name"] = o.Name, o.Name
	}
	return request{operation: "CREATE", version: "v1", resource: "pods", namespace: o.Namespace, labels: labels}
}

// guard is a fail-closed webhook that the input itself has to bring up.
type guard struct {
	manifest.Webhook
	configuration *object
	servers       []*object
	world         *world
}

// findGuards leaves out webhooks that something else serves: those are taken to be up.
func findGuards(w *world) []guard {
	var guards []guard
	for _, configuration := range w.objects {
		for _, webhook := range configuration.Webhooks {
			service := webhook.ClientConfig.Service
			if servers := w.behind(service.Namespace, service.Name); len(servers) > 0 && webhook.FailurePolicy != "Ignore" {
				guards = append(guards, guard{webhook, configuration, servers, w})
			}
		}
	}
	return guards
}

// guards returns the webhooks that this install applies.
func (in *install) guards() []guard {
	return filter(in.world.guards, func(g guard) bool { return in.applies(g.configuration) })
}

// sees reports whether the API server sends the request to the webhook. The
// doubt is a sentence on what could not be evaluated, if anything.
func (g guard) sees(r request) (sees bool, doubt string) {
	if r.group == "admissionregistration.k8s.io" || !slices.ContainsFunc(g.Rules, func(rule manifest.Rule) bool { return g.covers(rule, r) }) {
		return false, ""
	}
	for _, term := range terms(g.ObjectSelector) {
		if !holds(term, r.labels) {
			return false, ""
		}
	}
	if sees, doubt = g.seesNamespace(r); sees && len(g.MatchConditions) > 0 {
		doubt = strings.TrimSpace(doubt + " Its matchConditions may exempt this write; lint does not evaluate them.")
	}
	return sees, doubt
}

func (g guard) covers(rule manifest.Rule, r request) bool {
	has := func(list []string, value string) bool {
		return slices.Contains(list, value) || slices.Contains(list, "*")
	}
	return has(rule.Operations, r.operation) && has(rule.APIGroups, r.group) &&
		(g.MatchPolicy != "Exact" || has(rule.APIVersions, r.version)) &&
		(has(rule.Resources, r.resource) || slices.Contains(rule.Resources, r.resource+"/*") || slices.Contains(rule.Resources, "*/*")) &&
		(rule.Scope != "Cluster" || r.clusterWide) && (rule.Scope != "Namespaced" || !r.clusterWide)
}

// seesNamespace takes a namespace that is not in the input to have no label but its name.
func (g guard) seesNamespace(r request) (sees bool, doubt string) {
	name, labels, known := r.namespace, map[string]string{}, false
	switch {
	case r.group == "" && r.resource == "namespaces":
		name, known = r.name, true
		maps.Copy(labels, r.labels)
	case r.clusterWide:
		return true, ""
	default:
		for _, namespace := range g.world.core("Namespace", "", name) {
			known = true
			maps.Copy(labels, namespace.Labels)
		}
	}
	if name != "" {
		labels[namespaceNameLabel] = name
	}
	for _, term := range terms(g.NamespaceSelector) {
		switch {
		case !holds(term, labels):
			return false, ""
		case known || term.Key == namespaceNameLabel && name != "":
		case term.Key == namespaceNameLabel:
			doubt = "Its namespaceSelector may exempt the namespace, which the manifests do not name; pass -n."
		case slices.Contains(term.Values, name):
			// Such as "name NotIn (NAMESPACE)", a label that helm --create-namespace sets.
			return false, ""
		default:
			doubt = fmt.Sprintf("The label %s may exempt the namespace, which is not in the manifests.", term.Key)
		}
	}
	return true, doubt
}

func terms(selector manifest.Selector) []manifest.Requirement {
	all := slices.Clone(selector.MatchExpressions)
	for key, value := range selector.MatchLabels {
		all = append(all, manifest.Requirement{Key: key, Operator: "In", Values: []string{value}})
	}
	return all
}

func holds(term manifest.Requirement, labels map[string]string) bool {
	value, present := labels[term.Key]
	switch term.Operator {
	case "In":
		return present && slices.Contains(term.Values, value)
	case "NotIn":
		return !present || !slices.Contains(term.Values, value)
	case "Exists":
		return present
	}
	return !present
}

// exempt is the fix that takes a namespace out of the webhook's reach.
func (g guard) exempt(namespace string) string {
	if namespace == "" {
		namespace = "NAMESPACE"
	}
	return fmt.Sprintf("Add {key: %s, operator: NotIn, values: [%s]} to the namespaceSelector.matchExpressions of the webhook %s.",
		namespaceNameLabel, namespace, g.Name)
}
