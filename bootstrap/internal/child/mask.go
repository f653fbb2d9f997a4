package child

import (
	"net/url"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

var (
	secretName    = regexp.MustCompile(`(?i)(PASSWORD|PASSWD|PASSPHRASE|SECRET|TOKEN|(^|_)(PASS|KEY|KEY_BASE)|_PWD)$`)
	passwordInURL = regexp.MustCompile(`://[^/:@]*:(.+)@|(?i)[?&;\s]password=([^&;\s]+)`)
)

// secretsIn returns what to mask of an environment variable whose origin is not known.
func secretsIn(name, value string) []string {
	if secretName.MatchString(name) {
		return withPassword(value)
	}
	return withPassword(value)[1:]
}

// withPassword returns the value and, if it is a connection string, the password inside it.
func withPassword(value string) []string {
	values := []string{value}
	if match := passwordInURL.FindStringSubmatch(value); match != nil {
		password := match[1] + match[2]
		decoded, _ := url.PathUnescape(password) // empty if it is not escaped text
		values = append(values, password, decoded)
	}
	return values
}

// secretsOf returns what to mask of a container's environment. read gives nil
// for a Secret that Slipway may not read.
func secretsOf(container corev1.Container, read func(secret string) map[string][]byte) []string {
	var values []string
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
			values = append(values, secretsIn(variable.Name, variable.Value)...)
		}
	}
	return values
}
