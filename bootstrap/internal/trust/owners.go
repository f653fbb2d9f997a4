package trust

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/bootstrap/internal/secrets"
	"github.com/slipway-k8s/slipway/bootstrap/internal/step"
	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/lazy"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/ref"
)

// controller is one that writes the same fields as Slipway. It is in the cluster if its API is, or if it has none.
type controller struct {
	name string
	api  ref.Resource
}

var (
	certManager  = controller{"cert-manager", ref.Resource{Group: "cert-manager.io", Plural: "certificates"}}
	trustManager = controller{"trust-manager", ref.Resource{Group: "trust.cert-manager.io", Plural: "bundles"}}
	serviceCA    = controller{name: "OpenShift's service CA"}
)

// marks are the annotations and labels that give an object to a controller, unless their value is off.
var marks = []struct {
	key, off string
	controller
	release string
}{
	{"cert-manager.io/certificate-name", "", certManager, "delete its Certificate, keeping the Secret, and remove that annotation"},
	{"cert-manager.io/inject-ca-from", "none", certManager, "remove that annotation"},
	{"cert-manager.io/inject-ca-from-secret", "none", certManager, "remove that annotation"},
	{"cert-manager.io/inject-apiserver-ca", "", certManager, "remove that annotation"},
	{"trust.cert-manager.io/bundle", "", trustManager, "delete its Bundle and remove that label"},
	{"service.beta.openshift.io/inject-cabundle", "", serviceCA, "remove that annotation"},
	{"service.beta.openshift.io/originating-service-name", "", serviceCA, "remove the serving-cert annotation from its Service, and that one"},
}

// refuseIfManaged keeps Slipway out of a fight with a controller. A mark alone proves
// none: Helm installs a chart's crds/ as they are, whatever the cluster runs.
func refuseIfManaged(ctx context.Context, client *kube.Client, at ref.Ref, m step.Metadata) error {
	for _, mark := range marks {
		if value := m.Annotations[mark.key] + m.Labels[mark.key]; value == "" || value == "false" || value == mark.off {
			continue
		}
		if mark.api.Group != "" {
			if served, err := client.Serves(ctx, mark.api); err != nil {
				return err
			} else if !served {
				continue
			}
		}
		return problem.Refused(at.String(), "%s manages it (%s)", mark.name, mark.key).
			Fix("to hand it over, %s; otherwise take it out of Slipway's config", mark.release)
	}
	return nil
}

// refusePlaceholderCA stops a CA from being stored where the installer will wipe it.
func refusePlaceholderCA(s *secrets.Secret, keys ...string) error {
	if empty := s.EmptyKeys(keys...); len(empty) > 0 {
		return problem.Refused(s.Ref.String(), "it has the empty keys %s, so the installer would wipe a CA stored there", strings.Join(empty, ", ")).
			Fix("ship the Secret as Opaque with no data, or not at all; if it was emptied by hand, delete it")
	}
	return nil
}

// appliesCABundle reports whether the installer's manifest has a caBundle. The
// API server drops an empty one, so only the record of the apply shows it.
func appliesCABundle(obj *kube.Object) bool {
	for _, entry := range obj.GetManagedFields() {
		if entry.Manager != kube.FieldManager && entry.Operation == "Apply" && entry.FieldsV1 != nil &&
			strings.Contains(entry.FieldsV1.String(), "f:caBundle") {
			return true
		}
	}
	return strings.Contains(obj.GetAnnotations()["kubectl.kubernetes.io/last-applied-configuration"], `"caBundle"`)
}

// madeByTool reports whether the CA's Secret shows that a tool made it and has let go of it.
func (o *observed) madeByTool(key string) bool {
	for name := range o.ca.Metadata.Annotations {
		if strings.HasPrefix(name, "cert-manager.io/") {
			return true
		}
	}
	byCertManager := func(manager string) bool { return strings.HasPrefix(manager, "cert-manager") }
	// Operators keep the CA beside the certificate. The manual has a template's Secret annotated under the manager keep.
	return slices.Contains(o.leaves, o.ca) || slices.Contains(o.ca.Writers.Others(), "keep") ||
		slices.ContainsFunc(o.ca.Writers.Of(key).Others(), byCertManager)
}

var serverField = lazy.MustCompile(`"f:(service|url)"`)

// operatorOf names a writer, other than an installer, that has said which server the target calls.
// One that only adjusts an entry, as a cloud provider does with selectors, adds none that lacks a caBundle.
func operatorOf(obj *kube.Object) string {
	for _, entry := range obj.GetManagedFields() {
		var owned struct {
			Webhooks json.RawMessage `json:"f:webhooks"`
			Spec     json.RawMessage `json:"f:spec"`
		}
		if entry.FieldsV1 != nil && !step.IsInstaller(entry.Manager) && json.Unmarshal([]byte(entry.FieldsV1.String()), &owned) == nil &&
			(serverField.Match(owned.Webhooks) || serverField.Match(owned.Spec)) {
			return entry.Manager
		}
	}
	return ""
}
