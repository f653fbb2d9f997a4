package model

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/lazy"
	"github.com/slipway-k8s/slipway/internal/offline/guess"
	"github.com/slipway-k8s/slipway/internal/offline/kit"
	"github.com/slipway-k8s/slipway/internal/offline/manifest"
	"github.com/slipway-k8s/slipway/internal/ref"
)

// SlipwayJob is a Job that runs Slipway with a config that is in the input.
type SlipwayJob struct {
	*Object
	ConfigMap *Object
	// Home is the namespace of references that name none.
	Home, Mode string
	verifies   bool
	// HoldKey is the key that it opens, if the config has a hold.
	HoldKey string
	// Variable returns the value of one of its environment variables.
	Variable func(name string) string
	// Config is empty if mistakes is set.
	Config   *config.Config
	Mistakes error
	// HasVariables says that Flux may still fill in parts of the config.
	HasVariables bool
}

var slipwayConfig = lazy.MustCompile(`(?m)(^|[{,])\s*"?apiVersion"?:\s*["']?slipway/`)

// findSlipway returns nil unless the Job's arguments name a mounted file that holds a config.
func (ch *Chart) findSlipway(o *Object) *SlipwayJob {
	for _, c := range o.Pod.Containers() {
		run := slices.Index(guess.Argv(c), "run")
		if run < 0 {
			continue
		}
		flags := guess.Argv(c)[run:]
		for _, holder := range ch.holders(o, c) {
			for _, flag := range flags {
				if key := path.Base(flag); key != flag && slipwayConfig.MatchString(holder.Data[key]) {
					_, variable := ch.environment(o, c)
					return newSlipwayJob(o, file{holder, key}, flags, variable)
				}
			}
		}
	}
	return nil
}

func newSlipwayJob(o *Object, source file, flags []string, variable func(string) string) *SlipwayJob {
	text := source.holder.Data[source.key]
	job := &SlipwayJob{
		Object: o, ConfigMap: source.holder, Variable: variable,
		Home:         cmp.Or(guess.Flag(flags, "-n", "--namespace"), o.Namespace),
		Mode:         cmp.Or(strings.ToLower(guess.Flag(flags, "--mode")), "sync"),
		verifies:     !slices.Contains(flags, "--wait=false"),
		HasVariables: strings.Contains(text, "${") && !FluxOption(source.holder, "substitute", "disabled"),
	}
	if job.Config, job.Mistakes = config.Parse(source.key, []byte(text)); job.Mistakes == nil {
		job.Mistakes = job.Config.SetHome(job.Home)
	}
	if job.Mistakes != nil {
		job.Config = &config.Config{}
	}
	if job.HoldKey = cmp.Or(guess.Flag(flags, "--hold-key"), kit.Value(job.Config.Hold).Key); strings.Contains(job.HoldKey, "$(") {
		job.HoldKey = guess.Expand(job.HoldKey, variable)
	}
	return job
}

// indexSlipway files a Job under what it makes and what it waits for.
func (ch *Chart) indexSlipway(job *SlipwayJob) {
	runsJobs := slices.ContainsFunc(job.Config.Tasks, func(t config.Task) bool { return t.Template != "" })
	ch.HasSlipway, job.Release.SlipwayMigrates = true, job.Release.SlipwayMigrates || len(job.Config.Databases) > 0 || runsJobs
	ch.HasBadConfig = ch.HasBadConfig || job.Mistakes != nil
	for _, f := range job.Fills() {
		ch.fillers.Add(f.Secret.Name, f.Secret.Namespace, job.Object)
	}
	for _, cert := range job.Config.Certificates {
		for _, service := range cert.Services {
			ch.certifiers.Add(service, job.Resolve(cert.Ref()).Namespace, Certifier{job, cert})
		}
		for _, name := range cert.DNSNames {
			if labels := strings.Split(name, "."); len(labels) == 3 && labels[2] == "svc" {
				ch.certifiers.Add(labels[0], labels[1], Certifier{job, cert})
			}
		}
	}
	for _, bundle := range job.Config.CABundles {
		ch.publishing[bundle.Ref()] = append(ch.publishing[bundle.Ref()], job)
	}
	for _, m := range job.Awaited() {
		ch.gatekeepers.Add(m.Ref.Resource.Plural+"/"+m.Ref.Name, m.Ref.Namespace, job.Object)
		if _, group, ok := strings.Cut(m.Ref.Name, "."); ok && m.Ref.Resource == ref.CRD {
			ch.gatekeepers.Add(group, "", job.Object)
		}
	}
	if hold := job.Config.Hold; hold != nil {
		ch.holdJobs.Add(hold.ConfigMap, job.Home, job)
	}
}

// Certifier is a Job with its certificate for a Service.
type Certifier struct {
	*SlipwayJob
	Certificate config.Certificate
}

// Gates reports whether Flux holds the release back behind a Slipway Job that waits for the object.
func (ch *Chart) Gates(r *Release, o *Object) bool {
	return slices.ContainsFunc(ch.gatekeepers.Get(o.Plural+"/"+o.Name, o.Namespace), r.Awaits)
}

// Resolve puts a reference in the Job's namespace if it names no other.
func (j *SlipwayJob) Resolve(r ref.Ref) ref.Ref {
	if r.Namespace == "" {
		return r.In(j.Home)
	}
	return r
}

// Filling is a Secret that a Slipway Job writes, with the keys that it writes.
type Filling struct {
	Secret ref.Ref
	Keys   []string
}

// Fills returns the Secrets that the Job writes.
func (j *SlipwayJob) Fills() []Filling {
	var all []Filling
	for _, secret := range j.Config.Secrets {
		all = append(all, Filling{j.Resolve(secret.Ref()), slices.Sorted(maps.Keys(secret.Generate))})
	}
	if ca := j.Config.CA; ca != nil {
		all = append(all, Filling{j.Resolve(ca.Ref()), []string{ca.SecretKeys.Cert, ca.SecretKeys.Key}})
	}
	for _, cert := range j.Config.Certificates {
		all = append(all, Filling{j.Resolve(cert.Ref()), []string{cert.SecretKeys.Cert, cert.SecretKeys.Key, cert.SecretKeys.CA}})
	}
	return all
}

// Makes returns all that the Job creates.
func (j *SlipwayJob) Makes() map[ref.Ref]bool {
	made := map[ref.Ref]bool{}
	for _, o := range j.Config.Objects {
		made[j.Resolve(o.Ref())] = true
	}
	for _, f := range j.Fills() {
		made[f.Secret] = true
	}
	return made
}

// GatesGroup is Gates for any CRD of an API group.
func (ch *Chart) GatesGroup(r *Release, group string) bool {
	return slices.ContainsFunc(ch.gatekeepers.Get(group, ""), r.Awaits)
}

// Fillers returns the Slipway Jobs that fill a Secret.
func (ch *Chart) Fillers(secret, namespace string) []*Object {
	return ch.fillers.Get(secret, namespace)
}

// Certifiers returns those that make a certificate for a Service.
func (ch *Chart) Certifiers(service, namespace string) []Certifier {
	return ch.certifiers.Get(service, namespace)
}

// HoldJobs returns those whose hold is on a ConfigMap.
func (ch *Chart) HoldJobs(configMap, namespace string) []*SlipwayJob {
	return ch.holdJobs.Get(configMap, namespace)
}

// Hold is the key of a ConfigMap without which the kubelet does not start a pod.
type Hold struct{ Name, Key string }

// ConfigMap returns the one that holds the key.
func (h Hold) ConfigMap() manifest.Need { return manifest.Need{Kind: "ConfigMap", Name: h.Name} }

// HoldOf knows a hold by its usual names, or by a config that names its ConfigMap.
func (ch *Chart) HoldOf(o *Object) (Hold, bool) {
	for _, c := range o.Pod.Spec.InitContainers {
		for _, v := range c.Env {
			from := kit.Value(v.ValueFrom).ConfigMapKeyRef
			if from != nil && !kit.Value(from.Optional) &&
				(c.Name == "slipway-hold" || v.Name == "SLIPWAY_HOLD" || len(ch.HoldJobs(from.Name, o.Namespace)) > 0) {
				return Hold{from.Name, from.Key}, true
			}
		}
	}
	return Hold{}, false
}

// Openers returns the Jobs that open a key, and the manifests that hold it open.
func (ch *Chart) Openers(o *Object, h Hold) (jobs, shipped []*Object) {
	for _, job := range ch.HoldJobs(h.Name, o.Namespace) {
		if job.Mode == "sync" && job.HoldKey == h.Key {
			jobs = append(jobs, job.Object)
		}
	}
	return jobs, kit.Filter(ch.Find("", "ConfigMap", o.Namespace, h.Name), func(configMap *Object) bool {
		_, open := configMap.Data[h.Key]
		return open
	})
}

// Entries returns the workloads that an entry of a config means, for a Job in the namespace home.
func (ch *Chart) Entries(entry config.Workload, home string) []*Object {
	namespace := cmp.Or(entry.Namespace, home)
	if selector, err := labels.Parse(entry.Selector); err == nil && !selector.Empty() {
		return ch.WithLabels(entry.Kind.Named(namespace, ""), selector)
	}
	return kit.Filter(ch.Named(entry.Ref().In(namespace)), (*Object).IsWorkload)
}
