package secrets

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-k8s/slipway/bootstrap/internal/step"
	"github.com/slipway-k8s/slipway/certs"
	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/ref"
	"github.com/slipway-k8s/slipway/internal/report"
)

// Secret is a Secret as it was last read or written. An absent one has no version.
type Secret struct {
	Ref ref.Ref
	// UntouchedSince is when Slipway created it, if nobody has written to it since.
	UntouchedSince time.Time
	created        time.Time
	Writers        step.Writers
	fields
}

type fields struct {
	Metadata  step.Metadata     `json:"metadata"`
	Type      string            `json:"type,omitempty"`
	Immutable bool              `json:"immutable,omitempty"`
	Data      map[string][]byte `json:"data,omitempty"`
}

// Read reads a Secret that may be absent.
func Read(ctx context.Context, client *kube.Client, at ref.Ref) (*Secret, error) {
	s := &Secret{Ref: at}
	obj, err := client.Get(ctx, at)
	if obj == nil {
		return s, err
	}
	// Slipway applies only to create, and every other write adds an entry.
	if writers := obj.GetManagedFields(); len(writers) == 1 && writers[0].Manager == kube.FieldManager && writers[0].Operation == metav1.ManagedFieldsOperationApply {
		s.UntouchedSince = obj.GetCreationTimestamp().Time
	}
	s.created, s.Writers = obj.GetCreationTimestamp().Time, obj.GetManagedFields()
	s.fields, err = kube.Decode[fields](obj)
	return s, err
}

// Exists reports whether it was there.
func (s *Secret) Exists() bool { return s.Metadata.ResourceVersion != "" }

// WriteAction is the word for a write to it.
func (s *Secret) WriteAction() report.Action {
	if s.Exists() {
		return report.Updated
	}
	return report.Created
}

// Leaf reads it as a certificate's Secret.
func (s *Secret) Leaf(keys config.CertificateKeys) certs.LeafState {
	return certs.LeafState{Cert: s.Data[keys.Cert], Key: s.Data[keys.Key], Trust: s.Data[keys.CA]}
}

// differing returns the part of data that the Secret does not hold.
func (s *Secret) differing(data map[string][]byte) map[string][]byte {
	data = maps.Clone(data)
	maps.DeleteFunc(data, func(key string, value []byte) bool { return bytes.Equal(s.Data[key], value) })
	return data
}

// CheckWritable refuses data that would change an immutable Secret.
func (s *Secret) CheckWritable(data map[string][]byte) error {
	if s.Immutable && len(s.differing(data)) > 0 {
		return Immutable(s.Ref)
	}
	return nil
}

// Immutable refuses a change to a Secret or ConfigMap that allows none.
func Immutable(at ref.Ref) error {
	return problem.Refused(at.String(), "it must change, but it is immutable").
		Fix("recreate it without immutable: true, or give the config another name for it")
}

// Write sets some keys, and replaces the annotations. It fails if the
// Secret changed since it was read. Its type and everything else in it are kept.
func (s *Secret) Write(ctx context.Context, env step.Env, data map[string][]byte, annotations map[string]string) error {
	var obj *kube.Object
	var err error
	annotations = s.noteCertificate(env, data, annotations)
	if s.Exists() {
		obj, err = env.Kube.Patch(ctx, s.Ref, types.MergePatchType, s.patch(data, annotations))
	} else {
		body := fields{Metadata: step.Metadata{Labels: step.OwnLabels(), Annotations: annotations}, Data: s.differing(data)}
		if data["tls.crt"] != nil && data["tls.key"] != nil {
			body.Type = "kubernetes.io/tls"
		}
		obj, err = env.Kube.Create(ctx, s.Ref, body)
	}
	if err != nil {
		// A webhook's refusal may quote what it was sent.
		for _, value := range data {
			env.Report.Hide(string(value))
		}
		return err
	}
	s.fields, err = kube.Decode[fields](obj)
	return err
}

// AnnotationsWith returns its annotations with some changed. An empty value removes one.
func (s *Secret) AnnotationsWith(changed map[string]string) map[string]string {
	annotations := map[string]string{}
	maps.Copy(annotations, s.Metadata.Annotations)
	for name, value := range changed {
		if annotations[name] = value; value == "" {
			delete(annotations, name)
		}
	}
	return annotations
}

func (s *Secret) patch(data map[string][]byte, annotations map[string]string) any {
	var patch struct {
		Metadata struct {
			ResourceVersion string             `json:"resourceVersion"`
			Annotations     map[string]*string `json:"annotations,omitempty"`
		} `json:"metadata"`
		Data map[string][]byte `json:"data,omitempty"`
	}
	changed := map[string]*string{}
	for key := range s.Metadata.Annotations {
		if _, kept := annotations[key]; !kept {
			changed[key] = nil
		}
	}
	for key, value := range annotations {
		if s.Metadata.Annotations[key] != value {
			changed[key] = &value
		}
	}
	patch.Metadata.ResourceVersion, patch.Metadata.Annotations, patch.Data = s.Metadata.ResourceVersion, changed, s.differing(data)
	return patch
}

// EmptyKeys lists those of the keys that are present with no value, as a chart's placeholders are.
func (s *Secret) EmptyKeys(keys ...string) []string {
	return slices.DeleteFunc(slices.Clone(keys), func(key string) bool {
		value, present := s.Data[key]
		return !present || !IsBlank(value)
	})
}

// WarnOfEmptyKeys warns if any of the keys that are about to be filled is a placeholder.
func (s *Secret) WarnOfEmptyKeys(reporter *report.Reporter, keys ...string) {
	if empty := s.EmptyKeys(keys...); len(empty) > 0 {
		WarnOfPlaceholder(reporter, s.Ref, strings.Join(empty, ", "), "jsonPointers: [/data]")
	}
}

// WarnOfPlaceholder takes the field, and the Argo CD setting that would protect it.
func WarnOfPlaceholder(reporter *report.Reporter, at ref.Ref, field, ignore string) {
	reporter.Warn(at.String(), "the placeholder in "+field+" is filled, but the installer will restore it",
		fmt.Sprintf("remove %s from the manifest. If you cannot: under Argo CD add ignoreDifferences with %s "+
			"and the sync option RespectIgnoreDifferences=true; under Helm use a post-renderer", field, ignore))
}

// IsBlank reports whether a value is only white space.
func IsBlank(value []byte) bool { return len(bytes.TrimSpace(value)) == 0 }

// Digest is stored in users' pod templates. Any change to it restarts their workloads.
func Digest[V string | []byte](values map[string]V) string {
	hash := sha256.New()
	for _, key := range slices.Sorted(maps.Keys(values)) {
		_, _ = fmt.Fprintf(hash, "%d:%s%d:%s", len(key), key, len(values[key]), values[key])
	}
	return hex.EncodeToString(hash.Sum(nil)[:16])
}

// CertificateAt returns the config's certificate that is stored in a Secret, if any.
func CertificateAt(cfg *config.Config, at ref.Ref) *config.Certificate {
	for i := range cfg.Certificates {
		if c := &cfg.Certificates[i]; c.Secret == at.Name && c.Namespace == at.Namespace {
			return c
		}
	}
	return nil
}
