package bootstrap

import (
	"fmt"
	"strings"

	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/ref"
)

// refuseIfManaged keeps Slipway out of a fight with a controller that writes the same fields.
func refuseIfManaged(at ref.Ref, m metadata) error {
	marks := []struct{ key, manager, release string }{
		{"cert-manager.io/certificate-name", "cert-manager", "delete its Certificate, keeping the Secret, and remove that annotation"},
		{"cert-manager.io/inject-ca-from", "cert-manager", "remove that annotation"},
		{"cert-manager.io/inject-ca-from-secret", "cert-manager", "remove that annotation"},
		{"cert-manager.io/inject-apiserver-ca", "cert-manager", "remove that annotation"},
		{"trust.cert-manager.io/bundle", "trust-manager", "delete its Bundle and remove that label"},
		{"service.beta.openshift.io/inject-cabundle", "OpenShift's service CA", "remove that annotation"},
		{"service.beta.openshift.io/originating-service-name", "OpenShift's service CA", "remove the serving-cert annotation from its Service, and that one"},
	}
	for _, mark := range marks {
		if value := m.Annotations[mark.key] + m.Labels[mark.key]; value != "" && value != "false" {
			return problem.Refused(at.String(), "%s manages it (%s)", mark.manager, mark.key).
				Fix("to hand it over, %s; otherwise take it out of Slipway's config", mark.release)
		}
	}
	return nil
}

// refusePlaceholderCA stops a CA from being stored where the installer will wipe it.
func refusePlaceholderCA(s *secret, keys ...string) error {
	if empty := s.emptyKeys(keys...); len(empty) > 0 {
		return problem.Refused(s.ref.String(), "it has the empty keys %s, so the installer would wipe a CA stored there", strings.Join(empty, ", ")).
			Fix("ship the Secret as Opaque with no data, or not at all; if it was emptied by hand, delete it")
	}
	return nil
}

func (r *run) warnOfEmptyKeys(s *secret, keys ...string) {
	if empty := s.emptyKeys(keys...); len(empty) > 0 {
		r.warnOfPlaceholder(s.ref, strings.Join(empty, ", "), "jsonPointers: [/data]")
	}
}

func (r *run) warnOfPlaceholder(at ref.Ref, field, ignore string) {
	r.report.Warn(at.String(), "the placeholder in "+field+" is filled, but the installer will restore it",
		fmt.Sprintf("remove %s from the manifest. If you cannot: under Argo CD add ignoreDifferences with %s "+
			"and the sync option RespectIgnoreDifferences=true; under Helm use a post-renderer", field, ignore))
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
