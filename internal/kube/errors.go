package kube

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-k8s/slipway/internal/lazy"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/ref"
)

var (
	failedWebhook = lazy.MustCompile(`failed calling webhook "([^"]+)"`)
	deniedVerb    = lazy.MustCompile(`cannot (\w+) resource "([^"]+)"`)
	// An apply is answered with a 500 if its object does not fit the kind's schema.
	misfit = lazy.MustCompile(`(?s)^(?:failed to create typed patch object \(.*?\)|failed to convert new object.*? to proper version): (.*)`)
	// quotedValue is how that answer shows a value, which may be secret.
	quotedValue = lazy.MustCompile(`, got .*`)
)

// UnreachableWebhook returns the name of the webhook that err failed to call, if any.
func UnreachableWebhook(err error) string {
	if err == nil {
		return ""
	}
	if match := failedWebhook.FindStringSubmatch(err.Error()); match != nil {
		return match[1]
	}
	return ""
}

// Denied reports whether a webhook answered, and its answer was no.
func Denied(err error) bool {
	return err != nil && strings.Contains(err.Error(), "denied the request")
}

// CannotApply reports whether an apply would change another writer's field, or is invalid for the stored object.
func CannotApply(err error) bool {
	return apierrors.IsInvalid(err) || apierrors.HasStatusCause(err, metav1.CauseTypeFieldManagerConflict)
}

// LacksRight reports whether RBAC refused the request.
func LacksRight(err error) bool {
	return apierrors.IsForbidden(err) && deniedVerb.MatchString(err.Error())
}

// MayBeStored reports whether a write that failed in this way may have taken effect all the same.
func MayBeStored(err error) bool {
	status, answered := errors.AsType[*apierrors.StatusError](err)
	return problem.IsPending(err) && (!answered || status.Status().Code >= 500 && UnreachableWebhook(err) == "")
}

// explain says whether a failed request is worth repeating, and what would fix it.
func (c *Client) explain(ctx context.Context, verb string, r ref.Ref, err error) error {
	lasting := c.denials.lasting(request{verb, r}, err, time.Now())
	if err == nil {
		return nil
	}
	object := strings.TrimSuffix(r.String(), "/")
	pending := problem.Pending(object, "%w", err)
	if lasting {
		pending.Class = problem.ClassFailed
	}
	_, answered := errors.AsType[*apierrors.StatusError](err)
	switch {
	case ctx.Err() != nil:
		return problem.Pending(object, "no answer from the API server: %w", ctx.Err()).Fix(egressHint, c.host)
	case errors.Is(err, errNotServed):
		return pending.Fix("check the spelling of %s, and that its CustomResourceDefinition is applied no later than this Job", r.Resource)
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return problem.Failed(object, "%w", err).Fix("check the certificate authority in the kubeconfig")
	case !answered:
		// %v: a request's own deadline must not pass for the run's.
		return problem.Pending(object, "cannot reach the API server: %v", err).Fix(egressHint, c.host)
	case UnreachableWebhook(err) != "":
		return pending.Fix("webhook %s guards this write and is not answering. If it needs this Job in order to start, that is a cycle: "+
			"exclude %s with the webhook's objectSelector or namespaceSelector, or use bypassWebhooks for an entry of objects",
			UnreachableWebhook(err), object)
	case Denied(err):
		return problem.Failed(object, "%w", err).Fix("change the object or the policy, as the webhook's message says")
	case apierrors.IsUnauthorized(err):
		return pending.Fix("check that the Job's ServiceAccount exists, or renew the kubeconfig's credentials")
	case LacksRight(err):
		return pending.Fix("%s", c.missingRule(r, err))
	case apierrors.IsNotFound(err) && verb == "create":
		return pending.Fix("check that its namespace is applied no later than this Job")
	case misfit.MatchString(err.Error()):
		cause := quotedValue.ReplaceAllString(misfit.FindStringSubmatch(err.Error())[1], "")
		return problem.Failed(object, "it does not fit its kind: %s", strings.Join(strings.Fields(cause), " ")).
			Fix("correct the manifest; where a string is expected, put a number or a boolean in quotes")
	case transient(err):
		return pending
	}
	return problem.Failed(object, "%w", err)
}

const egressHint = "check that this pod may reach %s: a NetworkPolicy, a proxy or a mesh sidecar can block it"

func transient(err error) bool {
	status, _ := errors.AsType[*apierrors.StatusError](err)
	return status.Status().Code >= 500 || apierrors.IsTooManyRequests(err) || apierrors.IsConflict(err) ||
		apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err) || apierrors.IsResourceExpired(err) ||
		// Creates are refused in these words until a CustomResourceDefinition is Established.
		apierrors.IsMethodNotSupported(err) && strings.Contains(err.Error(), "custom resource definition")
}

// missingRule words the RBAC rule that a 403 asks for. The verb is the server's,
// since an apply may lack either create or patch.
func (c *Client) missingRule(r ref.Ref, err error) string {
	denied := deniedVerb.FindStringSubmatch(err.Error())
	names := ""
	if r.Name != "" {
		names = fmt.Sprintf(", resourceNames: [%q]", r.Name)
	}
	role := "a Role in the namespace " + c.NamespaceOr(r.Namespace)
	if strings.Contains(err.Error(), "at the cluster scope") {
		role = "a ClusterRole"
	}
	return fmt.Sprintf("add {apiGroups: [%q], resources: [%s]%s, verbs: [%s]} to %s; in the chart, to rbac.extraRules",
		r.Resource.Group, denied[2], names, denied[1], role)
}
