package cluster

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/cache"
)

// grants gathers each verb and resource that the chart has granted in any test.
type grants struct {
	mu sync.Mutex
	// roles maps "patch secrets" to a role that granted it.
	roles map[string]string
}

// permission names a verb on a resource. The chart treats all custom resources alike, and so does this.
func permission(verb, group, resource string) string {
	if !scheme.Scheme.IsGroupRegistered(group) && group != "apiregistration.k8s.io" {
		resource = "custom resources"
	}
	return verb + " " + resource
}

func (g *grants) record(object any) {
	var name string
	var rules []rbacv1.PolicyRule
	switch role := object.(type) {
	case *rbacv1.Role:
		name, rules = "Role/"+role.Name, role.Rules
	case *rbacv1.ClusterRole:
		name, rules = "ClusterRole/"+role.Name, role.Rules
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, rule := range rules {
		for _, resource := range rule.Resources {
			for _, verb := range rule.Verbs {
				g.roles[permission(verb, rule.APIGroups[0], resource)] = name
			}
		}
	}
}

// watchGrants watches, since hooks and upgrades remove roles before their test ends.
func (n *node) watchGrants() {
	n.grants.roles = map[string]string{}
	for resource, kind := range map[string]runtime.Object{"roles": &rbacv1.Role{}, "clusterroles": &rbacv1.ClusterRole{}} {
		_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
			ListerWatcher: cache.NewFilteredListWatchFromClient(n.api.RbacV1().RESTClient(), resource, "", func(o *metav1.ListOptions) { o.LabelSelector = SlipwayPods }),
			ObjectType:    kind,
			Handler:       cache.ResourceEventHandlerFuncs{AddFunc: n.grants.record, UpdateFunc: func(_, role any) { n.grants.record(role) }},
		})
		go informer.RunWithContext(context.Background())
	}
}

// checkGrantsAreUsed fails if the chart granted a verb on a resource that no run in the whole suite used.
func (n *node) checkGrantsAreUsed() error {
	requests, err := n.requests(`"userAgent":"slipway`)
	if err != nil {
		return err
	}
	n.grants.mu.Lock()
	defer n.grants.mu.Unlock()
	unused := maps.Clone(n.grants.roles)
	for _, r := range requests {
		if r.ResponseStatus.Code == http.StatusForbidden {
			continue
		}
		resource := strings.TrimSuffix(r.ObjectRef.Resource+"/"+r.ObjectRef.Subresource, "/")
		delete(unused, permission(r.Verb, r.ObjectRef.APIGroup, resource))
		// An apply that creates its object is authorized as a create too, but logged only as a patch.
		if r.ResponseStatus.Code == http.StatusCreated {
			delete(unused, permission("create", r.ObjectRef.APIGroup, resource))
		}
	}
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(unused)) {
		lines = append(lines, fmt.Sprintf("  %s, in %s", name, unused[name]))
	}
	if len(lines) > 0 || len(n.grants.roles) == 0 {
		return fmt.Errorf("of the chart's %d grants, the audit log shows no use of:\n%s", len(n.grants.roles), strings.Join(lines, "\n"))
	}
	fmt.Printf("cluster: the audit log shows a use of each of the chart's %d grants\n", len(n.grants.roles))
	return nil
}
