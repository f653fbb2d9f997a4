package model

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/offline/guess"
	"github.com/slipway-k8s/slipway/internal/offline/kit"
	"github.com/slipway-k8s/slipway/internal/offline/manifest"
	"github.com/slipway-k8s/slipway/internal/ref"
)

// Request is a write, as admission sees it.
type Request struct {
	operation                string
	group, version, resource string
	kind                     string
	Namespace, name          string
	clusterWide              bool
	labels                   map[string]string
}

// Write is an installer's request for an object.
func Write(operation string, o *Object) Request {
	return Request{operation, o.Group, o.Version, o.Plural, o.Kind, o.Namespace, o.Name, o.ClusterWide, o.Labels}
}

// CreatePod is a controller's request for one of an object's pods.
func CreatePod(o *Object) Request {
	return Request{operation: "CREATE", version: "v1", resource: "pods", Namespace: o.Namespace, labels: o.podLabels()}
}

// Create is how Slipway makes an object of its own.
func Create(kind ref.Resource, namespace string) Request {
	labels := map[string]string{"app.kubernetes.io/managed-by": "slipway"}
	return Request{operation: "CREATE", group: kind.Group, version: kind.Version, resource: kind.Plural, Namespace: namespace,
		labels: labels}
}

// CreateObject is how Slipway makes an entry of objects.
func CreateObject(job *SlipwayJob, o config.Object) Request {
	r := Request{operation: "CREATE", group: o.Resource.Group, resource: o.Resource.Plural, Namespace: job.Resolve(o.Ref()).Namespace}
	if parsed, _ := manifest.Parse(manifest.File{}, o.Manifest.JSON); len(parsed) > 0 {
		r.version, r.kind, r.name, r.labels = parsed[0].Version, parsed[0].Kind, parsed[0].Name, parsed[0].Labels
	}
	return r
}

// Guard is a fail-closed webhook that the input itself has to bring up.
type Guard struct {
	*admissionv1.ValidatingWebhook
	Call          manifest.Call
	Configuration *Object
	Servers       []*Object
	chart         *Chart
}

// guardsOf leaves out webhooks that something else serves: those are taken to be up.
func (ch *Chart) guardsOf(configuration *Object) []*Guard {
	var guards []*Guard
	for i := range configuration.Webhooks {
		g := &Guard{ValidatingWebhook: &configuration.Webhooks[i], Call: configuration.Calls[i], Configuration: configuration, chart: ch}
		host := guess.Host{Namespace: g.Call.Service.Namespace, Service: g.Call.Service.Name}
		if g.Servers = ch.ServersOf(configuration, host); len(g.Servers) > 0 && kit.Value(g.FailurePolicy) != admissionv1.Ignore {
			guards = append(guards, g)
		}
	}
	return guards
}

// Sees reports whether the API server sends the request to the webhook. The
// doubt says what could not be evaluated, if anything.
func (g *Guard) Sees(r Request) (sees bool, doubt string) {
	matches, versionDoubt := g.matchesRules(r)
	if !matches || slices.ContainsFunc(terms(kit.Value(g.ObjectSelector)), func(term metav1.LabelSelectorRequirement) bool {
		return !satisfies(term, r.labels)
	}) {
		return false, ""
	}
	sees, doubt = g.seesNamespace(r)
	if len(g.MatchConditions) > 0 {
		doubt = kit.Sentences(doubt, "Its matchConditions may exempt this write; lint does not evaluate them.")
	}
	return sees, kit.Sentences(versionDoubt, doubt)
}

// matches leaves the version aside. No webhook sees webhook configurations.
func (r Request) matches(rule admissionv1.RuleWithOperations) bool {
	scope := kit.Value(rule.Scope)
	inScope := (scope != admissionv1.ClusterScope || r.clusterWide) && (scope != admissionv1.NamespacedScope || !r.clusterWide)
	return inScope && r.group != admissionv1.GroupName && allows(rule.Operations, r.operation) && allows(rule.APIGroups, r.group) &&
		kit.HasAny(rule.Resources, r.resource, r.resource+"/*", "*", "*/*")
}

func (g *Guard) matchesRules(r Request) (matches bool, doubt string) {
	rules := kit.Filter(g.Rules, r.matches)
	listed := func(version string) bool {
		return slices.ContainsFunc(rules, func(rule admissionv1.RuleWithOperations) bool { return allows(rule.APIVersions, version) })
	}
	if exact := listed(r.version); exact || len(rules) == 0 || kit.Value(g.MatchPolicy) == admissionv1.Exact {
		return exact, ""
	}
	// The API server converts a request to a listed version, if it serves one.
	if crds := g.chart.Definitions(r.group, r.kind); len(crds) > 0 {
		return slices.ContainsFunc(crds[0].CRD.Versions, func(v manifest.Version) bool { return v.Served && listed(v.Name) }), ""
	}
	return strings.Contains(r.group, "."), "Its rules name another version of the kind, which the cluster may not serve."
}

// namespaceOf returns the labels of a request's namespace. One that is not in the input is taken to have none but its name.
func (ch *Chart) namespaceOf(r Request) (name string, labels map[string]string, known bool) {
	name, labels = r.Namespace, map[string]string{}
	if r.group == "" && r.resource == "namespaces" {
		name, known = r.name, true
		maps.Copy(labels, r.labels)
	} else if found := ch.Find("", "Namespace", "", name); len(found) > 0 {
		known = true
		maps.Copy(labels, found[len(found)-1].Labels)
	}
	if name != "" {
		labels[corev1.LabelMetadataName] = name
	}
	return name, labels, known
}

func (g *Guard) seesNamespace(r Request) (sees bool, doubt string) {
	if r.clusterWide && r.resource != "namespaces" {
		return true, ""
	}
	name, labels, known := g.chart.namespaceOf(r)
	for _, term := range terms(kit.Value(g.NamespaceSelector)) {
		switch {
		case !satisfies(term, labels):
			return false, ""
		case known || term.Key == corev1.LabelMetadataName && name != "":
		case term.Key == corev1.LabelMetadataName:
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

// SeesOwnPods reports whether the webhook must admit the pods of all of its servers.
func (g *Guard) SeesOwnPods() (all bool, doubt string) {
	all = kit.Every(g.Servers, func(server *Object) (sees bool) {
		if server.Pod != nil {
			sees, doubt = g.Sees(CreatePod(server))
		}
		return sees
	})
	return all, doubt
}
