package child

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// dropRepeats gives each list's keys one entry. A workload may repeat them, as
// charts with an extraEnv often do, but the apply that creates the child may not.
func dropRepeats(spec *corev1.PodSpec) {
	spec.ImagePullSecrets = firstOfEach(spec.ImagePullSecrets, func(s corev1.LocalObjectReference) string { return s.Name })
	spec.HostAliases = mergeAliases(spec.HostAliases)
	for _, container := range containers(spec) {
		container.Env = dropShadowed(container.Env)
		container.Ports = firstOfEach(container.Ports, func(p corev1.ContainerPort) string { return fmt.Sprint(p.ContainerPort, p.Protocol) })
	}
}

func firstOfEach[T any](items []T, key func(T) string) []T {
	seen := map[string]bool{}
	return slices.DeleteFunc(items, func(item T) bool {
		repeated := seen[key(item)]
		seen[key(item)] = true
		return repeated
	})
}

func mergeAliases(aliases []corev1.HostAlias) (merged []corev1.HostAlias) {
	for _, alias := range aliases {
		if i := slices.IndexFunc(merged, func(a corev1.HostAlias) bool { return a.IP == alias.IP }); i >= 0 {
			merged[i].Hostnames = append(merged[i].Hostnames, alias.Hostnames...)
		} else {
			merged = append(merged, alias)
		}
	}
	return merged
}

// dropShadowed keeps the last entry of each name, which is the one that the kubelet
// uses. An earlier one that a $(NAME) takes its value from stays under another name.
func dropShadowed(env []corev1.EnvVar) (kept []corev1.EnvVar) {
	for i := range env {
		variable, later := env[i], env[i+1:]
		next := slices.IndexFunc(later, func(v corev1.EnvVar) bool { return v.Name == variable.Name })
		needed := next < 0
		if !needed {
			variable.Name = fmt.Sprintf("SHADOWED_%d_%s", i, variable.Name)
			rename := strings.NewReplacer("$$", "$$", "$("+env[i].Name+")", "$("+variable.Name+")")
			for k := range later[:next+1] {
				if value := rename.Replace(later[k].Value); value != later[k].Value {
					later[k].Value, needed = value, true
				}
			}
		}
		if needed {
			kept = append(kept, variable)
		}
	}
	return kept
}
