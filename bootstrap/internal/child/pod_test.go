package child

import "testing"

func TestHowAPodEnded(t *testing.T) {
	const (
		exited  = "{name: shop, state: {terminated: {exitCode: 0}}}"
		running = "{name: mesh, state: {running: {}}}"
	)
	for name, c := range map[string]struct {
		status            string
		settled           bool
		disruption, abort string
	}{
		"the kubelet has yet to say why": {status: "phase: Running, containerStatuses: [" + exited + "]"},
		"by itself":                      {status: "phase: Succeeded, containerStatuses: [" + exited + "]", settled: true},
		"beside an injected sidecar":     {status: "phase: Running, containerStatuses: [" + running + ", " + exited + "]", settled: true},
		"beside a native sidecar":        {status: "phase: Running, initContainerStatuses: [" + running + "], containerStatuses: [" + exited + "]", settled: true},
		"with its node": {
			status:  `phase: Failed, conditions: [{type: DisruptionTarget, status: "True", reason: TerminationByKubelet}], containerStatuses: [` + exited + "]",
			settled: true, disruption: "TerminationByKubelet",
		},
		"out of memory": {
			status:  "phase: Failed, containerStatuses: [{name: shop, state: {terminated: {exitCode: 137, reason: OOMKilled}}}]",
			settled: true, abort: "OOMKilled",
		},
		"in an injected init container": {
			status:  "phase: Failed, initContainerStatuses: [{name: vault, state: {terminated: {exitCode: 2}}}]",
			settled: true, abort: "the init container vault exited 2",
		},
	} {
		p := parse[pod](t, "{spec: {containers: [{name: shop}]}, status: {"+c.status+"}}")
		if p.resultKnown() != c.settled || p.disruption() != c.disruption || p.failureCause() != c.abort {
			t.Errorf("%s: got %v, %q and %q", name, p.resultKnown(), p.disruption(), p.failureCause())
		}
	}
}
