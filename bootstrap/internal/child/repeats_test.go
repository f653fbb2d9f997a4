package child

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestRepeatedEntriesKeepTheirMeaning(t *testing.T) {
	spec := parse[corev1.PodSpec](t, `
hostAliases: [{ip: "::1", hostnames: [a]}, {ip: "::2", hostnames: [b]}, {ip: "::1", hostnames: [c]}]
containers:
  - env:
      - {name: MODE, value: "default"}
      - {name: OPTS, value: "-a"}
      - {name: COPY, value: "$(OPTS) $$(OPTS) $$(MODE)"}
      - {name: OPTS, value: "$(OPTS) -b"}
      - {name: MODE, value: "$(OPTS)"}`)
	dropRepeats(&spec)
	expect(t, spec, `
hostAliases: [{ip: "::1", hostnames: [a, c]}, {ip: "::2", hostnames: [b]}]
containers:
  - env:
      - {name: SHADOWED_1_OPTS, value: "-a"}
      - {name: COPY, value: "$(SHADOWED_1_OPTS) $$(OPTS) $$(MODE)"}
      - {name: OPTS, value: "$(SHADOWED_1_OPTS) -b"}
      - {name: MODE, value: "$(OPTS)"}`)
}
