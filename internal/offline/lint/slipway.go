package lint

import (
	"cmp"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/offline/guess"
	"github.com/slipway-k8s/slipway/internal/ref"
)

// slipwayJob is a Job that runs Slipway with a config that is in the input.
type slipwayJob struct {
	*object
	configMap *object
	// home is the namespace of references that name none.
	home, mode string
	verifies   bool
	// holdKey is the key that it opens, if the config has a hold.
	holdKey string
	// variable returns the value of one of its environment variables.
	variable func(name string) string
	// config is empty if mistakes is set.
	config   *config.Config
	mistakes error
	// hasVariables says that Flux may still fill in parts of the config.
	hasVariables bool
}

var slipwayConfig = regexp.MustCompile(`(?m)(^|[{,])\s*"?apiVersion"?:\s*["']?slipway/`)

// findSlipway returns nil unless the Job's arguments name a mounted file that holds a config.
func (w *world) findSlipway(o *object) *slipwayJob {
	for _, c := range o.Pod.Containers() {
		run := slices.Index(argv(c), "run")
		if run < 0 {
			continue
		}
		flags := argv(c)[run:]
		for _, holder := range w.holders(o, c) {
			for _, flag := range flags {
				if key := path.Base(flag); key != flag && slipwayConfig.MatchString(holder.Data[key]) {
					_, variable := w.environment(o, c)
					return newSlipwayJob(o, file{holder, key}, flags, variable)
				}
			}
		}
	}
	return nil
}

func newSlipwayJob(o *object, source file, flags []string, variable func(string) string) *slipwayJob {
	text := source.holder.Data[source.key]
	job := &slipwayJob{
		object: o, configMap: source.holder, variable: variable,
		home:         cmp.Or(flagValue(flags, "-n", "--namespace"), o.Namespace),
		mode:         cmp.Or(strings.ToLower(flagValue(flags, "--mode")), "sync"),
		verifies:     !slices.Contains(flags, "--wait=false"),
		hasVariables: strings.Contains(text, "${") && !fluxOption(source.holder, "substitute", "disabled"),
	}
	if job.config, job.mistakes = config.Parse(source.key, []byte(text)); job.mistakes == nil {
		job.mistakes = job.config.SetHome(job.home)
	}
	if job.mistakes != nil {
		job.config = &config.Config{}
	}
	if job.holdKey = cmp.Or(flagValue(flags, "--hold-key"), value(job.config.Hold).Key); strings.Contains(job.holdKey, "$(") {
		job.holdKey = guess.Expand(job.holdKey, variable)
	}
	return job
}

// flagValue returns the last value that a flag is given, under any of its spellings.
func flagValue(argv []string, spellings ...string) (value string) {
	for i, arg := range argv {
		switch flag, inline, joined := strings.Cut(arg, "="); {
		case !slices.Contains(spellings, flag):
		case joined:
			value = inline
		case i+1 < len(argv):
			value = argv[i+1]
		}
	}
	return value
}

// indexSlipway files a Job under what it makes and what it waits for.
func (w *world) indexSlipway(job *slipwayJob) {
	w.hasSlipway, job.release.slipwayMigrates = true, job.release.slipwayMigrates || len(job.config.Databases) > 0
	w.hasBadConfig = w.hasBadConfig || job.mistakes != nil
	for _, f := range job.fills() {
		w.fillers.Add(f.secret.Name, f.secret.Namespace, job.object)
	}
	for _, cert := range job.config.Certificates {
		for _, service := range cert.Services {
			w.certifiers.Add(service, job.resolve(cert.Ref()).Namespace, certifier{job, cert})
		}
		for _, name := range cert.DNSNames {
			if labels := strings.Split(name, "."); len(labels) == 3 && labels[2] == "svc" {
				w.certifiers.Add(labels[0], labels[1], certifier{job, cert})
			}
		}
	}
	for _, m := range job.awaited() {
		w.gatekeepers.Add(m.ref.Resource.Plural+"/"+m.ref.Name, m.ref.Namespace, job.object)
		if _, group, ok := strings.Cut(m.ref.Name, "."); ok && m.ref.Resource == ref.CRD {
			w.gatekeepers.Add(group, "", job.object)
		}
	}
	if hold := job.config.Hold; hold != nil {
		w.holdJobs.Add(hold.ConfigMap, job.home, job)
	}
}

// certifier is a Job with its certificate for a Service.
type certifier struct {
	*slipwayJob
	certificate config.Certificate
}

// gates reports whether Flux holds the release back behind a Slipway Job that waits for the object.
func (w *world) gates(r *release, o *object) bool {
	return slices.ContainsFunc(w.gatekeepers.Get(o.Plural+"/"+o.Name, o.Namespace), r.awaits)
}

// slipwayJobs returns the Slipway Jobs that the operation applies.
func (t *timeline) slipwayJobs() []*slipwayJob {
	var jobs []*slipwayJob
	for _, o := range t.objects {
		if o.slipway != nil {
			jobs = append(jobs, o.slipway)
		}
	}
	return jobs
}

// resolve puts a reference in the Job's namespace if it names no other.
func (j *slipwayJob) resolve(r ref.Ref) ref.Ref {
	if r.Namespace == "" {
		return r.In(j.home)
	}
	return r
}

// filling is a Secret that a Slipway Job writes, with the keys that it writes.
type filling struct {
	secret ref.Ref
	keys   []string
}

func (j *slipwayJob) fills() []filling {
	var all []filling
	for _, secret := range j.config.Secrets {
		all = append(all, filling{j.resolve(secret.Ref()), slices.Sorted(maps.Keys(secret.Generate))})
	}
	if ca := j.config.CA; ca != nil {
		all = append(all, filling{j.resolve(ca.Ref()), []string{ca.SecretKeys.Cert, ca.SecretKeys.Key}})
	}
	for _, cert := range j.config.Certificates {
		all = append(all, filling{j.resolve(cert.Ref()), []string{cert.SecretKeys.Cert, cert.SecretKeys.Key, cert.SecretKeys.CA}})
	}
	return all
}

// makes returns all that the Job creates.
func (j *slipwayJob) makes() map[ref.Ref]bool {
	made := map[ref.Ref]bool{}
	for _, o := range j.config.Objects {
		made[j.resolve(o.Ref())] = true
	}
	for _, f := range j.fills() {
		made[f.secret] = true
	}
	return made
}
