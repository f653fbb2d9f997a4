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

// WriteAction is the word for a write to it.
func (m ConfigMap) WriteAction() report.Action {
	if m.Exists() {
		return report.Updated
	}
	return report.Created
}

// Write gives the ConfigMap this data, unless it has changed since it was read. It creates an absent one, with its labels and annotations.
func (m ConfigMap) Write(ctx context.Context, client *kube.Client, data map[string]string) error {
	if !m.Exists() {
		labels := OwnLabels()
		maps.Copy(labels, m.Metadata.Labels)
		_, err := client.Create(ctx, m.Ref, ConfigMap{Metadata: Metadata{Labels: labels, Annotations: m.Metadata.Annotations}, Data: data})
		return err
	}
	patch := map[string]*string{}
	for key := range m.Data {
		patch[key] = nil
	}
	for key, value := range data {
		patch[key] = &value
	}
	_, err := client.Patch(ctx, m.Ref, types.MergePatchType, map[string]any{"metadata": Metadata{ResourceVersion: m.Metadata.ResourceVersion}, "data": patch})
	return err
}
