package secrets

import (
	"encoding/json"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-k8s/slipway/bootstrap/internal/step"
	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/problem"
)

const (
	// writtenAnnotation holds a written as JSON.
	writtenAnnotation = "slipway/written"
	// reaction is how soon after Slipway's write another's counts as the answer to it. It allows for a rollout in between.
	reaction = 10 * time.Minute
)

// written describes Slipway's last write to a certificate's Secret.
type written struct {
	// Digest is that of the certificate and its signer as the write left them.
	Digest string `json:"digest"`
	Run    string `json:"run"`
	// Displaced are the operators that had written them before.
	Displaced []string `json:"displaced,omitempty"`
}

// noteCertificate adds the description of a write of data, if that is to a certificate's Secret.
func (s *Secret) noteCertificate(env step.Env, data map[string][]byte, annotations map[string]string) map[string]string {
	c := CertificateAt(env.Config, s.Ref)
	if c == nil || len(data) == 0 {
		return annotations
	}
	after := Secret{fields: fields{Data: map[string][]byte{}, Metadata: step.Metadata{Annotations: annotations}}}
	maps.Copy(after.Data, s.Data)
	maps.Copy(after.Data, data)
	note := written{Digest: after.Leaf(c.SecretKeys).Digest(), Run: env.RunID, Displaced: s.operators(c).Others()}
	encoded, _ := json.Marshal(note) // plain data
	return after.AnnotationsWith(map[string]string{writtenAnnotation: string(encoded)})
}

// operators are the writers of the certificate or its CAs that are no installers.
func (s *Secret) operators(c *config.Certificate) step.Writers {
	return slices.DeleteFunc(s.Writers.Of(c.SecretKeys.Cert, c.SecretKeys.CA), func(w metav1.ManagedFieldsEntry) bool {
		return w.Time == nil || step.IsInstaller(w.Manager)
	})
}

// CheckNotContested refuses a certificate with which an operator has answered Slipway's write: while the run
// lasts, or after Slipway has overwritten that operator. The Secret shows the second to every later run too.
func (s *Secret) CheckNotContested(env step.Env) error {
	var last written
	c, own := CertificateAt(env.Config, s.Ref), s.Writers.Of(writtenAnnotation)
	if c == nil || len(own) == 0 || own[0].Time == nil || json.Unmarshal([]byte(s.Metadata.Annotations[writtenAnnotation]), &last) != nil {
		return nil
	}
	if leaf := s.Leaf(c.SecretKeys); IsBlank(leaf.Cert) || leaf.Digest() == last.Digest {
		return nil
	}
	for _, operator := range s.operators(c) {
		after := operator.Time.Sub(own[0].Time.Time)
		if after >= 0 && after < reaction && (last.Run == env.RunID || slices.Contains(last.Displaced, operator.Manager)) {
			return problem.Refused(s.Ref.String(), "the field manager %q overwrites what Slipway writes here", operator.Manager).
				Fix("take the certificate out of Slipway's config; or switch off that program's own rotation, and then run: "+
					"%s annotate secret %s %s-", kubectl(env, s), s.Ref.Name, writtenAnnotation)
		}
	}
	return nil
}

func kubectl(env step.Env, s *Secret) string {
	return "kubectl -n " + env.Kube.NamespaceOr(s.Ref.Namespace)
}
