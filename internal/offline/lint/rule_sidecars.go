package lint

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/internal/offline/guess"
)

// jobNeverEnds finds Jobs with a container that serves until it is stopped, and nothing to stop it.
func jobNeverEnds(t *timeline) []verdict {
	const waits = "A Job completes only when all of its containers have ended, so whatever waits for this one hangs."
	var verdicts []verdict
	for _, job := range t.jobs() {
		v := verdict{rule: JobNeverEnds, objects: []*object{job}, inferred: true}
		main := job.programs[len(job.Pod.Spec.InitContainers):]
		if i := slices.IndexFunc(job.programs, program.isProxyRunFirst); i >= 0 {
			v.why = fmt.Sprintf("The init container %s appears to run until it is stopped, so the Job's other containers never start.", job.programs[i].Name)
			v.fix = "Make it a native sidecar: give it restartPolicy: Always."
			verdicts = append(verdicts, v)
		} else if slices.ContainsFunc(main, func(p program) bool { return p.command.Has(guess.Stops) }) {
			continue
		} else if sidecar, found := endlessSidecar(main); found {
			v.why = fmt.Sprintf("The container %s appears to be a sidecar that runs until it is stopped. %s", sidecar.Name, waits)
			v.fix = "Make it a native sidecar: move it to initContainers, with restartPolicy: Always."
			verdicts = append(verdicts, v)
		} else if mesh, fix := t.world.injectedSidecar(job); mesh != "" {
			v.why, v.fix = fmt.Sprintf("The pod gets the sidecar of %s, which runs until it is stopped. %s", mesh, waits), fix
			verdicts = append(verdicts, v.unless("That is, unless it is injected as a native sidecar."))
		}
	}
	return verdicts
}

// endlessSidecar returns a sidecar that neither ends by itself nor can see a file that says the work is done.
func endlessSidecar(main []program) (program, bool) {
	// A server's own Job runs that server's image.
	if every(main, func(p program) bool { return p.isSidecar() && p.repository() == main[0].repository() }) {
		return program{}, false
	}
	signalled := map[string]bool{}
	for _, p := range filter(main, func(p program) bool { return p.command.Has(guess.Touches) }) {
		for _, mount := range p.VolumeMounts {
			signalled[mount.Name] = true
		}
	}
	// The work usually comes first.
	for _, p := range slices.Backward(main) {
		if p.isSidecar() {
			ends := p.command.Has(guess.Ends|guess.PollsFile) || slices.ContainsFunc(p.VolumeMounts, func(m corev1.VolumeMount) bool { return signalled[m.Name] })
			return p, !ends
		}
	}
	return program{}, false
}

var (
	// serverImage matches images that serve unless they are given a command.
	serverImage = regexp.MustCompile(`(^|/)(nginx|httpd|caddy|redis|valkey|memcached|postgres|postgresql|mysql|mariadb|mongo|vector)$`)
	// databaseProxy matches the few that have no other use in an init container.
	databaseProxy = regexp.MustCompile(`(sql|auth|gce).?proxy$`)
)

// isSidecar goes by the container's name, image, command, ports or probes, unless its command does other work.
func (p program) isSidecar() bool {
	line := argv(p.Container)
	usual := len(line) == 0 || strings.HasPrefix(line[0], "-") || strings.HasPrefix(line[0], "serve")
	serves := p.has(guess.Serves) || p.ReadinessProbe != nil || usual && (len(p.Ports) > 0 || serverImage.MatchString(p.repository()))
	return serves && !p.command.Has(guess.Migrates) && len(p.command.Requests) == 0
}

func (p program) isProxyRunFirst() bool {
	return p.first && databaseProxy.MatchString(p.repository()) && (len(p.Command) == 0 || databaseProxy.MatchString(p.Command[0]))
}

func (w *world) injectedSidecar(job *object) (mesh, fix string) {
	of := func(key string) string { return cmp.Or(job.Pod.Labels[key], job.Pod.Annotations[key]) }
	var istio, linkerd string
	if found := w.Find("", "Namespace", "", job.Namespace); len(found) > 0 {
		istio, linkerd = found[0].Labels["istio-injection"], found[0].Annotations["linkerd.io/inject"]
	}
	istio, linkerd = cmp.Or(of("sidecar.istio.io/inject"), istio), cmp.Or(of("linkerd.io/inject"), linkerd)
	switch {
	case (istio == "true" || istio == "enabled") && of("sidecar.istio.io/nativeSidecar") != "true":
		return "Istio", `Annotate the pod with sidecar.istio.io/nativeSidecar: "true".`
	case linkerd == "enabled" && of("config.alpha.linkerd.io/proxy-enable-native-sidecar") != "true" && of("config.beta.linkerd.io/proxy-enable-native-sidecar") != "true":
		return "Linkerd", `Have Linkerd inject a native sidecar, or annotate the pod with linkerd.io/inject: disabled.`
	case of("vault.hashicorp.com/agent-inject") == "true" && of("vault.hashicorp.com/agent-pre-populate-only") != "true":
		return "Vault", `Annotate the pod with vault.hashicorp.com/agent-pre-populate-only: "true".`
	case of("dapr.io/enabled") == "true":
		return "Dapr", "Have the Job call the sidecar's shutdown endpoint when it is done."
	case of("consul.hashicorp.com/connect-inject") == "true":
		return "Consul", "Have the Job call the sidecar's shutdown endpoint when it is done."
	}
	return "", ""
}
