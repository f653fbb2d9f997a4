package child

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/internal/password"
)

// withPassword returns the value and, if it is a connection string, the password inside it.
func withPassword(value string) []string { return append(password.Find(value), value) }

// secretsOf returns what to mask of a container's environment. read gives nil
// for a Secret that Slipway may not read.
func secretsOf(container corev1.Container, read func(secret string) map[string][]byte) []string {
	var values []string
	for _, word := range slices.Concat(container.Command, container.Args) {
		if password.IsInText(word) {
			values = append(values, password.Find(word)...)
		}
	}
	for _, source := range container.EnvFrom {
		if source.SecretRef != nil {
			for _, value := range read(source.SecretRef.Name) {
				values = append(values, withPassword(string(value))...)
			}
		}
	}
	for _, variable := range container.Env {
		if from := variable.ValueFrom; from != nil && from.SecretKeyRef != nil {
			values = append(values, withPassword(string(read(from.SecretKeyRef.Name)[from.SecretKeyRef.Key]))...)
		} else if !strings.HasPrefix(variable.Value, "$(") {
			values = append(values, password.InVariable(variable.Name, variable.Value)...)
		}
	}
	return values
}
