package step

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/lazy"
)

// Writers are an object's managedFields: who wrote which fields last, and when.
type Writers []metav1.ManagedFieldsEntry

// LastChange is when anything but the status or the scale was last written.
func (w Writers) LastChange() (last time.Time) {
	for _, entry := range w {
		if entry.Subresource == "" && entry.Time != nil && entry.Time.After(last) {
			last = entry.Time.Time
		}
	}
	return last
}

// Of returns the writers of any field with one of these names, at any depth.
func (w Writers) Of(fields ...string) Writers {
	return slices.DeleteFunc(slices.Clone(w), func(entry metav1.ManagedFieldsEntry) bool {
		return entry.FieldsV1 == nil || !slices.ContainsFunc(fields, func(field string) bool {
			quoted, _ := json.Marshal("f:" + field) // plain data
			return strings.Contains(entry.FieldsV1.String(), string(quoted))
		})
	})
}

// IsOwn reports whether the writer is Slipway.
func IsOwn(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == kube.FieldManager }

// Others returns the field managers but for Slipway.
func (w Writers) Others() (managers []string) {
	for _, entry := range w {
		if !IsOwn(entry) && !slices.Contains(managers, entry.Manager) {
			managers = append(managers, entry.Manager)
		}
	}
	return managers
}

// The API server itself writes before-first-apply.
var installers = lazy.MustCompile(`(?i)^slipway$|helm|argocd|kubectl|kustomize|flux|terraform|pulumi|kapp|fleet|install|before-first-apply`)

// IsInstaller reports whether a field manager is that of a known tool that applies manifests, and so no operator's.
func IsInstaller(manager string) bool { return installers.MatchString(manager) }
