package testenv

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// Identity is someone for Slipway to run as.
type Identity struct {
	// User is the name in the audit log.
	User string
	// Kubeconfig is the path of a kubeconfig whose namespace is the test's.
	Kubeconfig string
}

// Admin returns a new identity that may do anything.
func (s *Space) Admin() Identity {
	s.t.Helper()
	user := unique(s.Name + "-admin")
	kubeconfig, err := s.Cluster.AdminKubeconfig(user, s.Name)
	check(s.t, err)
	return Identity{User: user, Kubeconfig: kubeconfig}
}

// ServiceAccount returns the identity of a ServiceAccount in the namespace.
func (s *Space) ServiceAccount(name string) Identity {
	s.t.Helper()
	identity, err := s.Cluster.ServiceAccount(s.Name, name)
	check(s.t, err)
	return identity
}

// ServiceAccount returns the identity of a ServiceAccount.
func (c *ControlPlane) ServiceAccount(namespace, name string) (Identity, error) {
	api, _, err := c.api(namespace, "ServiceAccount")
	if err != nil {
		return Identity{}, err
	}
	request := &Object{Object: map[string]any{"apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest"}}
	request.SetName(name)
	response, err := api.Create(context.Background(), request, metav1.CreateOptions{}, "token")
	if err != nil {
		return Identity{}, err
	}
	token, _, _ := unstructured.NestedString(response.Object, "status", "token")
	kubeconfig, err := c.writeKubeconfig(namespace, &clientcmdapi.AuthInfo{Token: token})
	return Identity{User: "system:serviceaccount:" + namespace + ":" + name, Kubeconfig: kubeconfig}, err
}

// Grant returns a new identity with just the rights that the chart derives from
// a config. Each further argument is a line of chart values, such as "mode: renew".
func (s *Space) Grant(config string, values ...string) Identity {
	s.t.Helper()
	if !strings.Contains("\n"+config, "\nhold:") {
		config += "\nhold: false"
	}
	return s.GrantValues(strings.Join(values, "\n") + "\nconfig:\n  " + strings.ReplaceAll(config, "\n", "\n  "))
}

// GrantValues renders the chart, applies only its ServiceAccount and RBAC, and
// returns that ServiceAccount once the rules are in force.
func (s *Space) GrantValues(values string) Identity {
	s.t.Helper()
	return s.GrantChart(Path(s.t, "chart"), values)
}

// GrantChart is GrantValues for the chart in another folder.
func (s *Space) GrantChart(chart, values string) Identity {
	s.t.Helper()
	release := unique("slipway")
	rendered, err := Render(Tool(s.t, "helm"), chart, s.Expand(values),
		release, "--namespace", s.Name, "--no-hooks", "--set", "image.repository=example.com/slipway,renewal.external=true,fullnameOverride="+release)
	check(s.t, err)
	objects, err := ParseObjects(rendered)
	check(s.t, err)
	var roles []rbacv1.Role
	for _, object := range objects {
		if object.GetKind() == "ServiceAccount" || object.GroupVersionKind().Group == rbacv1.GroupName {
			_, err := s.Cluster.ApplyObject(s.Name, object)
			check(s.t, err)
		}
		if strings.HasSuffix(object.GetKind(), "Role") {
			roles = append(roles, As[rbacv1.Role](s.t, object))
		}
	}
	identity := s.ServiceAccount(release)
	for _, role := range roles {
		Eventually(s.t, func() error { return s.inForce(identity, role) })
	}
	return identity
}

// inForce asks about one rule of a role, since the authorizer sees a role whole or not at all.
func (s *Space) inForce(identity Identity, role rbacv1.Role) error {
	rule := role.Rules[0]
	access := map[string]any{"namespace": role.Namespace, "verb": rule.Verbs[0], "group": rule.APIGroups[0], "resource": rule.Resources[0]}
	if len(rule.ResourceNames) > 0 {
		access["name"] = rule.ResourceNames[0]
	}
	api := s.Cluster.Dynamic.Resource(authorizationv1.SchemeGroupVersion.WithResource("subjectaccessreviews"))
	review, err := api.Create(context.Background(), &Object{Object: map[string]any{
		"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview",
		"spec": map[string]any{"user": identity.User, "resourceAttributes": access},
	}}, metav1.CreateOptions{})
	if err == nil && !As[authorizationv1.SubjectAccessReview](s.t, review).Status.Allowed {
		err = fmt.Errorf("%s is not yet allowed %v", identity.User, access)
	}
	return err
}

// Render runs `helm template` on a chart with the given values. The arguments start with the release's name.
func Render(helm, chart, values string, args ...string) (string, error) {
	cmd := exec.Command(helm, append(append([]string{"template"}, args...), chart, "--values", "-")...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+os.DevNull)
	cmd.Stdin = strings.NewReader(values)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s template: %w\n%s", filepath.Base(helm), err, &stderr)
	}
	return string(output), nil
}
