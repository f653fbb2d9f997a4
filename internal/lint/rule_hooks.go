package lint

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway-k8s/slipway/internal/lint/manifest"
)

// needsLaterObject finds pods that cannot start, because the installer makes
// what they need only after they have.
func needsLaterObject(in *install) []verdict {
	var verdicts []verdict
	for _, o := range in.runners {
		for _, need := range slices.Concat(o.Pod.Needs, o.Pod.PullSecrets) {
			makers := in.makers(need, o.Namespace)
			if !every(makers, func(maker *object) bool { return in.holdsUp(o, maker) }) || in.slipwayFills(need, o) {
				continue
			}
			v := verdict{
				rule: NeedsLaterObject, objects: []*object{o, makers[0]},
				why: fmt.Sprintf("%s cannot start without %s, and the installer waits for it before it applies %s. A first install hangs.",
					in.at(o), need, in.at(makers[0])),
				fix: in.moveBefore(makers[0], o),
			}
			if !slices.Contains(o.Pod.Needs, need) {
				v = v.unless("That is, unless its images can be pulled without that Secret.")
			}
			verdicts = append(verdicts, v.unless(in.waitDoubt(o)).unless(makers[0].namespaceDoubt(o.Namespace)))
		}
	}
	return verdicts
}

// moveBefore is the fix that has an object applied no later than its user.
func (in *install) moveBefore(o, user *object) string {
	at := in.steps[user]
	earlier := strconv.Quote(strconv.Itoa(at.wave - 1))
	// Argo CD's own annotations, on either object, outrank Helm's.
	inHelmsTerms := in.engine == Helm || user.Annotations[argoHook]+user.Annotations[argoWave]+o.Annotations[argoHook]+o.Annotations[argoWave] == ""
	var fix string
	switch {
	case at.phase == pre && o.Is("", "PersistentVolumeClaim"):
		return "Have " + user.String() + " applied together with " + o.String() + ". Do not make the claim a hook: each upgrade would delete it, with its data."
	case at.phase == pre && inHelmsTerms:
		// Both events, or Helm would leave the object out of an install or delete it in an upgrade.
		fix = fmt.Sprintf("Annotate %s with %s: pre-install,pre-upgrade and %s: %s", o, helmHook, helmWeight, earlier)
	case at.phase == pre:
		fix = fmt.Sprintf("Annotate %s with %s: PreSync and %s: %s", o, argoHook, argoWave, earlier)
	case !in.isHook(o):
		fix = fmt.Sprintf("Annotate %s with %s: %s", o, argoWave, earlier)
	case in.engine == ArgoCD && at.phase == ordinary && number(o.Annotations[argoWave]) > at.wave:
		fix = fmt.Sprintf("Remove the hook annotations from %s and annotate it with %s: %s", o, argoWave, earlier)
	default:
		fix = "Remove the hook annotations from " + o.String()
	}
	return fix + ", or have " + user.String() + " applied together with it."
}

// slipwayFills reports whether a Slipway Job makes the Secret in time for its user.
func (in *install) slipwayFills(need manifest.Need, user *object) bool {
	return need.Kind == "Secret" && slices.ContainsFunc(in.possibleJobs(), func(job *slipwayJob) bool {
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
			if !ok || !every(services, func(service *object) bool { return in.holdsUp(job, service) }) {
				continue
			}
			// A Job often shares the application's settings, its own address among them.
			if !slices.ContainsFunc(in.behind(namespace, name), func(o *object) bool { return sharesImage(o, job) }) {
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
	for _, env := range pod.Env {
		if hostVariable.MatchString(env.Name) {
			hosts = append(hosts, env.Value)
		}
	}
	for _, text := range pod.Texts() {
		hosts = append(hosts, hostsInText(text)...)
	}
	return hosts
}

func hostsInText(text string) []string {
	var hosts []string
	for _, match := range hostInText.FindAllStringSubmatch(text, -1) {
		hosts = append(hosts, match[1]+match[2])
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
