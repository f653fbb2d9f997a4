package lint

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/offline/guess"
	"github.com/slipway-k8s/slipway/internal/offline/manifest"
	"github.com/slipway-k8s/slipway/internal/ref"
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
	return request{operation, o.Group, o.Version, o.Plural, o.Kind, o.Namespace, o.Name, o.ClusterWide, o.Labels}
}

func createPod(o *object) request {
	return request{operation: "CREATE", version: "v1", resource: "pods", namespace: o.Namespace, labels: podLabels(o)}
}

// create is how Slipway makes an object of its own.
func create(kind ref.Resource, namespace string) request {
	labels := map[string]string{"app.kubernetes.io/managed-by": "slipway"}
	return request{operation: "CREATE", group: kind.Group, version: kind.Version, resource: kind.Plural, namespace: namespace, labels: labels}
}

// createObject is how Slipway makes an entry of objects.
func createObject(job *slipwayJob, o config.Object) request {
	r := request{operation: "CREATE", group: o.Resource.Group, resource: o.Resource.Plural, namespace: job.resolve(o.Ref()).Namespace}
	if parsed, _ := manifest.Parse(manifest.File{}, o.Manifest.JSON); len(parsed) > 0 {
		r.version, r.kind, r.name, r.labels = parsed[0].Version, parsed[0].Kind, parsed[0].Name, parsed[0].Labels
	}
	return r
}

// guard is a fail-closed webhook that the input itself has to bring up.
type guard struct {
	*manifest.Webhook
	call          manifest.Call
	configuration *object
	// supply holds the servers too.
	servers []*object
	supply  *supply
	world   *world
}

// guardsOf leaves out webhooks that something else serves: those are taken to be up.
func (w *world) guardsOf(configuration *object) []*guard {
	var guards []*guard
	for i := range configuration.Webhooks {
		g := &guard{Webhook: &configuration.Webhooks[i], call: configuration.Calls[i], configuration: configuration, world: w}
		host := guess.Host{Namespace: g.call.Service.Namespace, Service: g.call.Service.Name}
		if g.servers = w.serversOf(configuration, host); len(g.servers) > 0 && g.FailsClosed() {
			g.supply = w.supply(configuration, "servers", host.Namespace, host.Service, func() *supply { return supplyOf(ready, g.servers) })
			guards = append(guards, g)
		}
	}
	return guards
}

// guards returns the webhooks that the operation applies.
func (t *timeline) guards() []*guard {
	return filter(t.release.guards, func(g *guard) bool { return t.applies(g.configuration) })
}

// sees reports whether the API server sends the request to the webhook. The
// doubt says what could not be evaluated, if anything.
func (g *guard) sees(r request) (sees bool, doubt string) {
	matches, versionDoubt := g.matchesRules(r)
	if !matches || slices.ContainsFunc(terms(value(g.ObjectSelector)), func(term metav1.LabelSelectorRequirement) bool { return !satisfies(term, r.labels) }) {
		return false, ""
	}
	sees, doubt = g.seesNamespace(r)
	if len(g.MatchConditions) > 0 {
		doubt = sentences(doubt, "Its matchConditions may exempt this write; lint does not evaluate them.")
	}
	return sees, sentences(versionDoubt, doubt)
}

func (g *guard) matchesRules(r request) (matches bool, doubt string) {
	rules := filter(g.Rules, func(rule manifest.WebhookRule) bool {
		return rule.Covers(r.operation, r.group, r.resource) &&
			(rule.Scope != "Cluster" || r.clusterWide) && (rule.Scope != "Namespaced" || !r.clusterWide)
	})
	listed := func(version string) bool {
		return slices.ContainsFunc(rules, func(rule manifest.WebhookRule) bool { return has(rule.APIVersions, version) })
	}
	if exact := listed(r.version); exact || len(rules) == 0 || g.MatchPolicy == "Exact" {
		return exact, ""
	}
	// The API server converts a request to a listed version, if it serves one.
	if crds := g.world.Definitions(r.group, r.kind); len(crds) > 0 {
		return slices.ContainsFunc(crds[0].CRD.Versions, func(v manifest.Version) bool { return v.Served && listed(v.Name) }), ""
	}
	return strings.Contains(r.group, "."), "Its rules name another version of the kind, which the cluster may not serve."
}

// namespaceOf returns the labels of a request's namespace. One that is not in the input is taken to have none but its name.
func (w *world) namespaceOf(r request) (name string, labels map[string]string, known bool) {
	name, labels = r.namespace, map[string]string{}
	if r.group == "" && r.resource == "namespaces" {
		name, known = r.name, true
		maps.Copy(labels, r.labels)
	} else if found := w.Find("", "Namespace", "", name); len(found) > 0 {
		known = true
		maps.Copy(labels, found[len(found)-1].Labels)
	}
	if name != "" {
		labels[namespaceNameLabel] = name
	}
	return name, labels, known
}

func (g *guard) seesNamespace(r request) (sees bool, doubt string) {
	if r.clusterWide && r.resource != "namespaces" {
		return true, ""
	}
	name, labels, known := g.world.namespaceOf(r)
	for _, term := range terms(value(g.NamespaceSelector)) {
		switch {
		case !satisfies(term, labels):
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

func terms(selector metav1.LabelSelector) []metav1.LabelSelectorRequirement {
	all := slices.Clone(selector.MatchExpressions)
	for _, key := range slices.Sorted(maps.Keys(selector.MatchLabels)) {
		all = append(all, metav1.LabelSelectorRequirement{Key: key, Operator: "In", Values: []string{selector.MatchLabels[key]}})
	}
	return all
}

func satisfies(term metav1.LabelSelectorRequirement, labels map[string]string) bool {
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
func (g *guard) exempt(namespace string) string {
	if namespace == "" {
		namespace = "NAMESPACE"
	}
	return fmt.Sprintf("Add {key: %s, operator: NotIn, values: [%s]} to the namespaceSelector.matchExpressions of the webhook %s.",
		namespaceNameLabel, namespace, g.Name)
}
