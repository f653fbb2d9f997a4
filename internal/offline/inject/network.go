package inject

import (
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/offline/kit"
	"github.com/slipway-k8s/slipway/internal/offline/manifest"
	"github.com/slipway-k8s/slipway/internal/offline/model"
	"github.com/slipway-k8s/slipway/internal/offline/needs"
	"github.com/slipway-k8s/slipway/internal/yamldoc"
)

// childLabel is on the pods that run commands with from.
const childLabel = "slipway/child"

// networkPolicies lets Slipway's pods through those of the manifests. It selects only pods
// that are isolated already, since a policy would cut any other off from everything else.
func (e *editor) networkPolicies(j *job, added []object) ([]object, error) {
	if len(e.OfResource(networkingv1.GroupName, "networkpolicies", "")) == 0 {
		return nil, nil
	}
	var policies []object
	add := func(namespace, name string, spec networkingv1.NetworkPolicySpec) {
		policy := newObject(networkingv1.GroupName+"/v1", "NetworkPolicy", namespace, name)
		policy.Spec = spec
		policies = append(policies, policy)
	}
	egress, ingress := []networkingv1.PolicyType{networkingv1.PolicyTypeEgress}, []networkingv1.PolicyType{networkingv1.PolicyTypeIngress}
	own := metav1.LabelSelector{MatchLabels: map[string]string{nameLabel: "slipway"}}
	children := metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: childLabel, Operator: "Exists"}}}
	// The manifests do not tell the API server's address, so the Job may reach any.
	if len(e.isolating(e.Home, j.podLabels(), egress[0])) > 0 {
		add(e.Home, j.name, networkingv1.NetworkPolicySpec{PodSelector: own, PolicyTypes: egress,
			Egress: []networkingv1.NetworkPolicyEgressRule{{}}})
	}
	// A child runs the application's code, so it reaches what that may.
	clients, rules := []metav1.LabelSelector{own}, []networkingv1.NetworkPolicyEgressRule(nil)
	if sources := kit.Filter(e.clonedWorkloads(), func(o *model.Object) bool { return o.Namespace == e.Home }); len(sources) > 0 {
		clients = append(clients, children)
		for _, o := range sources {
			for _, policy := range e.isolating(e.Home, o.Pod.Labels, egress[0]) {
				rules = append(rules, policy.Policy.Egress...)
			}
		}
	}
	if len(rules) > 0 && len(e.isolating(e.Home, labels.Set{childLabel: "any"}, egress[0])) > 0 {
		add(e.Home, j.name+"-children", networkingv1.NetworkPolicySpec{PodSelector: children, PolicyTypes: egress, Egress: rules})
	}

	var peers []networkingv1.NetworkPolicyPeer
	for _, pods := range clients {
		home := &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: e.Home}}
		peers = append(peers, networkingv1.NetworkPolicyPeer{PodSelector: &pods, NamespaceSelector: home})
	}
	servers, err := e.serversOfJob(added)
	for _, o := range kit.Filter(servers, func(o *model.Object) bool {
		return len(e.isolating(o.Namespace, o.Pod.Labels, ingress[0])) > 0
	}) {
		add(o.Namespace, j.name+"-to-"+o.Name, networkingv1.NetworkPolicySpec{
			PodSelector: yamldoc.Decode[metav1.LabelSelector](yamldoc.Get(o.Node, "spec", "selector")),
			PolicyTypes: ingress, Ingress: []networkingv1.NetworkPolicyIngressRule{{From: peers}},
		})
	}
	return policies, err
}

// isolating returns the policies that limit a pod's connections in one direction.
func (e *editor) isolating(namespace string, pod labels.Set, direction networkingv1.PolicyType) []*model.Object {
	return kit.Filter(e.OfResource(networkingv1.GroupName, "networkpolicies", namespace), func(o *model.Object) bool {
		if o.Policy == nil {
			return false
		}
		byDefault := len(o.Policy.PolicyTypes) == 0 && (direction == networkingv1.PolicyTypeIngress || len(o.Policy.Egress) > 0)
		selector, err := metav1.LabelSelectorAsSelector(&o.Policy.PodSelector)
		return err == nil && selector.Matches(pod) && (byDefault || slices.Contains(o.Policy.PolicyTypes, direction))
	})
}

// serversOfJob returns the workloads that the Job connects to: the webhooks that it verifies, and its databases.
func (e *editor) serversOfJob(added []object) (servers []*model.Object, err error) {
	text, err := json.Marshal(added)
	if err != nil {
		return nil, err
	}
	own, err := manifest.Parse(manifest.File{}, text)
	chart := model.Rendered(slices.Concat(own, e.objects), e.Home)
	for _, t := range kit.Filter(chart.Targets, e.publishes) {
		for _, call := range t.Calls {
			servers = append(servers, chart.Follow(t, call).Servers...)
		}
	}
	for _, n := range needs.New(chart).Of(chart.Runners[0]) {
		if n.Kind == needs.Connection {
			servers = append(servers, n.From.Objects()...)
		}
	}
	seen := map[*model.Object]bool{}
	return kit.Filter(servers, func(o *model.Object) (isNew bool) {
		isNew, seen[o] = !seen[o], true
		return isNew && o.IsWorkload() && yamldoc.Get(o.Node, "spec", "selector") != nil
	}), err
}

// clonedWorkloads returns those that commands and tasks run from.
func (e *editor) clonedWorkloads() (all []*model.Object) {
	var froms []*config.From
	for _, db := range e.config.Databases {
		froms = append(froms, kit.Value(db.Commands).From)
	}
	for _, task := range e.config.Tasks {
		froms = append(froms, task.From)
	}
	for _, from := range kit.Filter(froms, func(from *config.From) bool { return from != nil }) {
		all = append(all, e.Named(e.Resolve(from.Ref()))...)
	}
	return kit.Filter(all, func(o *model.Object) bool { return o.Pod != nil })
}
