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
	kind                     string
	namespace, name          string
	clusterWide              bool
	labels                   map[string]string
}

func write(operation string, o *object) request {
	return request{operation, o.Group, o.Version, o.plural, o.Kind, o.Namespace, o.Name, o.clusterWide, o.Labels}
}

func createPod(o *object) request {
	labels := map[string]string{}
	maps.Copy(labels, o.Pod.Labels)
	if o.isJob() {
		labels["job-name"], labels["batch.kubernetes.io/job-name"] = o.Name, o.Name
	}
	return request{operation: "CREATE", version: "v1", resource: "pods", namespace: o.Namespace, labels: labels}
}

// createSecret is how Slipway makes a Secret.
func createSecret(namespace string) request {
	labels := map[string]string{"app.kubernetes.io/managed-by": "slipway"}
	return request{operation: "CREATE", version: "v1", resource: "secrets", namespace: namespace, labels: labels}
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
// doubt says what could not be evaluated, if anything.
func (g guard) sees(r request) (sees bool, doubt string) {
	matches, versionDoubt := g.matchesRules(r)
	if !matches || slices.ContainsFunc(terms(g.ObjectSelector), func(term manifest.Requirement) bool { return !holds(term, r.labels) }) {
		return false, ""
	}
	sees, doubt = g.seesNamespace(r)
	if len(g.MatchConditions) > 0 {
		doubt += " Its matchConditions may exempt this write; lint does not evaluate them."
	}
	return sees, strings.TrimSpace(versionDoubt + " " + strings.TrimSpace(doubt))
}

func (g guard) matchesRules(r request) (matches bool, doubt string) {
	rules := filter(g.Rules, func(rule manifest.Rule) bool {
		return names(rule, groupResource{r.group, r.resource}) && has(rule.Operations, r.operation) &&
			(rule.Scope != "Cluster" || r.clusterWide) && (rule.Scope != "Namespaced" || !r.clusterWide)
	})
	listed := func(version string) bool {
		return slices.ContainsFunc(rules, func(rule manifest.Rule) bool { return has(rule.APIVersions, version) })
	}
	if exact := listed(r.version); exact || len(rules) == 0 || g.MatchPolicy == "Exact" {
		return exact, ""
	}
	// The API server converts a request to a listed version, if it serves one.
	if crds := g.world.definitions[groupKind{r.group, r.kind}]; len(crds) > 0 {
		return slices.ContainsFunc(crds[0].CRD.Versions, func(v manifest.Version) bool { return v.Served && listed(v.Name) }), ""
	}
	return strings.Contains(r.group, "."), "Its rules name another version of the kind, which the cluster may not serve."
}

// names reports whether the rule is about the resource. No webhook sees webhook configurations.
func names(rule manifest.Rule, r groupResource) bool {
	return r.group != "admissionregistration.k8s.io" && has(rule.APIGroups, r.group) &&
		(has(rule.Resources, r.resource) || slices.Contains(rule.Resources, r.resource+"/*") || slices.Contains(rule.Resources, "*/*"))
}

func has(list []string, value string) bool {
	return slices.Contains(list, value) || slices.Contains(list, "*")
}

// reach returns the objects that the webhook's rules are about, themselves or through their pods.
func (g guard) reach(x *index) []*object {
	named := func(r groupResource) bool {
		return slices.ContainsFunc(g.Rules, func(rule manifest.Rule) bool { return names(rule, r) })
	}
	var objects []*object
	for _, resource := range x.resources {
		if all := x.byResource[resource]; named(resource) || all[0].Pod != nil && named(groupResource{"", "pods"}) {
			objects = append(objects, all...)
		}
	}
	return objects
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
