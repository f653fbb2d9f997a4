package manifest

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Webhook is what decides whether a validating or mutating webhook must admit a write.
type Webhook struct {
	Name                              string
	Rules                             []WebhookRule
	FailurePolicy, MatchPolicy        string
	NamespaceSelector, ObjectSelector *metav1.LabelSelector
	MatchConditions                   []struct{ Name string }
}

// FailsClosed reports whether a write is refused while the webhook does not answer.
func (w Webhook) FailsClosed() bool { return w.FailurePolicy != "Ignore" }

// WebhookRule is one sort of write that a webhook asks for.
type WebhookRule struct {
	Operations, APIGroups, APIVersions, Resources []string
	Scope                                         string
}

// Covers reports whether the rule is about that operation on the resource, in some version and scope.
// No webhook sees webhook configurations.
func (r WebhookRule) Covers(operation, group, resource string) bool {
	lists := func(list []string, values ...string) bool {
		return slices.ContainsFunc(list, func(item string) bool { return item == "*" || slices.Contains(values, item) })
	}
	return group != "admissionregistration.k8s.io" &&
		lists(r.Operations, operation) && lists(r.APIGroups, group) && lists(r.Resources, resource, resource+"/*", "*/*")
}
