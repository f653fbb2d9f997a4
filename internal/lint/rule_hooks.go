package lint

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/lint/manifest"
)

// needsLaterObject finds pods that cannot start, because the installer makes
// what they need only after they have.
func needsLaterObject(in *install) []verdict {
	var verdicts []verdict
	for _, o := range in.runners {
		for _, need := range o.Pod.Needs {
			makers := in.makers(need, o.Namespace)
			if !every(makers, func(maker *object) bool { return in.holdsUp(o, maker) }) || in.slipwayFills(need, o) {
				continue
			}
			v := verdict{
				rule: NeedsLaterObject, objects: []*object{o, makers[0]},
				why: fmt.Sprintf("%s cannot start without %s, and the installer waits for it before it applies %s. A first install hangs.",
					in.at(o), need, in.at(makers[0])),
				fix: in.moveBefore(makers[0], o) + ", or have " + o.String() + " applied together with it.",
			}
			if in.engine == Helm && in.steps[o].phase == ordinary {
				v = v.unless("Helm waits only with --wait.")
			}
			verdicts = append(verdicts, v)
		}
	}
	return verdicts
}

// makers returns the object that a pod needs, or the one for which a controller makes it.
func (in *install) makers(need manifest.Need, namespace string) []*object {
	if found := in.core(need.Kind, namespace, need.Name); len(found) > 0 || need.Kind != "Secret" {
		return found
	}
	return filter(in.issuers[need.Name], func(o *object) bool { return sameNamespace(o.Namespace, namespace) })
}

// slipwayFills reports whether a Slipway Job makes the Secret in time for its user.
func (in *install) slipwayFills(need manifest.Need, user *object) bool {
	return need.Kind == "Secret" && slices.ContainsFunc(in.world.jobs, func(job *slipwayJob) bool {
		return !in.holdsUp(user, job.object) && slices.ContainsFunc(job.fills(), func(f filling) bool {
			return f.secret.Name == need.Name && sameNamespace(f.secret.Namespace, user.Namespace)
		})
	})
}

// needsLaterService finds Jobs that appear to connect to a Service that is made after them.
func needsLaterService(in *install) []verdict {
	var verdicts []verdict
	for _, job := range filter(in.runners, (*object).isJob) {
		for _, host := range hostsIn(job.Pod) {
			name, namespace, ok := serviceOf(host)
			if namespace == "" {
				namespace = job.Namespace
			}
			services := in.core("Service", namespace, name)
			// A Job often shares the application's settings, its own address among them.
			own := slices.ContainsFunc(in.behind(namespace, name), func(o *object) bool { return sharesImage(o, job) })
			if ok && !own && every(services, func(service *object) bool { return in.holdsUp(job, service) }) {
				verdicts = append(verdicts, verdict{
					rule: NeedsLaterObject, objects: []*object{job, services[0]}, inferred: true,
					why: fmt.Sprintf("%s appears to connect to %s, which the installer applies only after the Job has finished.",
						in.at(job), in.at(services[0])),
					fix: "Apply " + job.String() + " together with the Service and have it wait for the server, as Slipway's databases section does.",
				})
			}
		}
	}
	return verdicts
}

var (
	hostVariable = regexp.MustCompile(`(?i)(^|_)(PG|DB)?(HOST|HOSTNAME|ADDR|ADDRESS|SERVER|ENDPOINT)S?$`)
	hostInText   = regexp.MustCompile(`://(?:[^@/\s]*@)?([a-z][a-z0-9.-]*)|(?:^|[\s=,])([a-z][a-z0-9.-]*):\d{2,5}\b`)
)

func hostsIn(pod *manifest.Pod) []string {
	var hosts []string
	texts := slices.Clone(pod.Argv)
	for _, env := range pod.Env {
		if texts = append(texts, env.Value); hostVariable.MatchString(env.Name) {
			hosts = append(hosts, env.Value)
		}
	}
	for _, text := range texts {
		for _, match := range hostInText.FindAllStringSubmatch(text, -1) {
			hosts = append(hosts, match[1]+match[2])
		}
	}
	return hosts
}

// serviceOf reads NAME, NAME.NAMESPACE and NAME.NAMESPACE.svc with any suffix.
func serviceOf(host string) (name, namespace string, ok bool) {
	labels := append(strings.Split(host, "."), "", "")
	return labels[0], labels[1], host != "" && (labels[2] == "" || labels[2] == "svc")
}

func sharesImage(a, b *object) bool {
	return slices.ContainsFunc(a.Pod.Images, func(image string) bool { return image != "" && slices.Contains(b.Pod.Images, image) })
}
