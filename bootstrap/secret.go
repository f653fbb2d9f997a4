package bootstrap

import (
	"bytes"
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/ref"
	"github.com/slipway-k8s/slipway/internal/report"
)

// secret is a Secret as it was last read or written. An absent one has no version.
type secret struct {
	ref ref.Ref
	secretFields
}

type secretFields struct {
	Metadata  metadata          `json:"metadata"`
	Immutable bool              `json:"immutable"`
	Data      map[string][]byte `json:"data"`
}

type metadata struct {
	ResourceVersion string            `json:"resourceVersion,omitempty"`
	Labels          map[string]string `json:"labels,omitempty"`
	Annotations     map[string]string `json:"annotations,omitempty"`
}

// ownLabels leave out app.kubernetes.io/instance, by which Argo CD would prune the object.
func ownLabels() map[string]string {
	return map[string]string{"app.kubernetes.io/managed-by": kube.FieldManager}
}

func (r *run) readSecret(ctx context.Context, at ref.Ref) (*secret, error) {
	s := &secret{ref: at}
	obj, err := r.kube.Get(ctx, at)
	if obj != nil {
		s.secretFields, err = kube.Decode[secretFields](obj)
	}
	return s, err
}

func (s *secret) exists() bool { return s.Metadata.ResourceVersion != "" }

func (s *secret) writeAction() report.Action {
	if s.exists() {
		return report.Updated
	}
	return report.Created
}

// differing returns the part of data that the Secret does not hold.
func (s *secret) differing(data map[string][]byte) map[string][]byte {
	data = maps.Clone(data)
	maps.DeleteFunc(data, func(key string, value []byte) bool { return bytes.Equal(s.Data[key], value) })
	return data
}

// emptyKeys lists those of the keys that are present with no value, as a chart's placeholders are.
func (s *secret) emptyKeys(keys ...string) []string {
	return slices.DeleteFunc(keys, func(key string) bool {
		value, present := s.Data[key]
		return !present || !isBlank(value)
	})
}

func isBlank(value []byte) bool { return len(bytes.TrimSpace(value)) == 0 }

func (s *secret) checkWritable(data map[string][]byte) error {
	if s.Immutable && len(s.differing(data)) > 0 {
		return immutable(s.ref)
	}
	return nil
}

func immutable(at ref.Ref) error {
	return problem.Refused(at.String(), "it must change, but it is immutable").
		Fix("recreate it without immutable: true, or give the config another name for it")
}

// writeSecret sets some keys and annotations, unless the Secret changed since it
// was read. Its type and everything else in it are kept.
func (r *run) writeSecret(ctx context.Context, s *secret, data map[string][]byte, annotations map[string]string) error {
	type body struct {
		Metadata metadata          `json:"metadata"`
		Type     string            `json:"type,omitempty"`
		Data     map[string][]byte `json:"data,omitempty"`
	}
	b := body{Metadata: metadata{ResourceVersion: s.Metadata.ResourceVersion, Annotations: annotations}, Data: s.differing(data)}
	var obj *kube.Object
	var err error
	if s.exists() {
		obj, err = r.kube.Patch(ctx, s.ref, types.MergePatchType, b)
	} else {
		b.Metadata.Labels = ownLabels()
		if data["tls.crt"] != nil && data["tls.key"] != nil {
			b.Type = "kubernetes.io/tls"
		}
		obj, err = r.create(ctx, s.ref, b)
	}
	if err != nil {
		// A webhook's refusal may quote what it was sent.
		for _, value := range data {
			r.report.Hide(string(value))
		}
		return err
	}
	s.secretFields, err = kube.Decode[secretFields](obj)
	return err
}

// create sends a typed body as a new object.
func (r *run) create(ctx context.Context, at ref.Ref, body any) (*kube.Object, error) {
	obj, err := kube.Encode(body)
	if err != nil {
		return nil, err
	}
	return r.kube.Create(ctx, at, obj)
}
