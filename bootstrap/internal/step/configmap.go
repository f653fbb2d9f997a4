package step

import (
	"context"
	"maps"

	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/ref"
	"github.com/slipway-k8s/slipway/internal/report"
)

// ConfigMap is a ConfigMap as it was read. An absent one has no version.
type ConfigMap struct {
	Ref      ref.Ref           `json:"-"`
	Metadata Metadata          `json:"metadata"`
	Data     map[string]string `json:"data"`
}

// ReadConfigMap reads a ConfigMap that may be absent.
func ReadConfigMap(ctx context.Context, client *kube.Client, at ref.Ref) (m ConfigMap, err error) {
	obj, err := client.Get(ctx, at)
	if obj != nil {
		m, err = kube.Decode[ConfigMap](obj)
	}
	m.Ref = at
	return m, err
}

// Exists reports whether it was there.
func (m ConfigMap) Exists() bool { return m.Metadata.ResourceVersion != "" }

// IsSlipways reports whether Slipway created it.
func (m ConfigMap) IsSlipways() bool { return m.Metadata.Labels[managedBy] == kube.FieldManager }

// WriteAction is the word for a write to it.
func (m ConfigMap) WriteAction() report.Action {
	if m.Exists() {
		return report.Updated
	}
	return report.Created
}

// Write gives the ConfigMap this data, unless it has changed since it was read. It creates an absent one, with its labels and annotations.
func (m ConfigMap) Write(ctx context.Context, client *kube.Client, data map[string]string) error {
	return m.WriteAnnotated(ctx, client, data, nil)
}

// WriteAnnotated is Write that also sets these annotations, and removes those of them that are empty.
func (m ConfigMap) WriteAnnotated(ctx context.Context, client *kube.Client, data, annotations map[string]string) error {
	if !m.Exists() {
		meta := Metadata{Labels: OwnLabels(), Annotations: map[string]string{}, OwnerReferences: m.Metadata.OwnerReferences}
		maps.Copy(meta.Labels, m.Metadata.Labels)
		maps.Copy(meta.Annotations, m.Metadata.Annotations)
		maps.Copy(meta.Annotations, annotations)
		maps.DeleteFunc(meta.Annotations, func(_, value string) bool { return value == "" })
		_, err := client.Create(ctx, m.Ref, ConfigMap{Metadata: meta, Data: data})
		return err
	}
	notes := map[string]*string{}
	for name, value := range annotations {
		if notes[name] = &value; value == "" {
			notes[name] = nil
		}
	}
	patch := map[string]*string{}
	for key := range m.Data {
		patch[key] = nil
	}
	for key, value := range data {
		patch[key] = &value
	}
	meta := map[string]any{"resourceVersion": m.Metadata.ResourceVersion, "annotations": notes}
	_, err := client.Patch(ctx, m.Ref, types.MergePatchType, map[string]any{"metadata": meta, "data": patch})
	return err
}
