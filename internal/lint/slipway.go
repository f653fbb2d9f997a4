package lint

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/ref"
)

// slipwayJob is a Job that runs Slipway with a config that is in the input.
type slipwayJob struct {
	*object
	configMap *object
	// home is the namespace of references that name none.
	home, mode string
	verifies   bool
	// config is empty if mistakes is set.
	config   *config.Config
	mistakes error
	// hasVariables says that Flux may still fill in parts of the config.
	hasVariables bool
}

var slipwayConfig = regexp.MustCompile(`(?m)(^|[{,])\s*"?apiVersion"?:\s*["']?slipway/`)

func slipwayJobs(w *world) []*slipwayJob {
	var jobs []*slipwayJob
	for _, o := range w.runners {
		if !o.isJob() || !slices.Contains(o.Pod.Argv, "run") {
			continue
		}
		if configMap, key := configOf(o); configMap != nil {
			o.runsSlipway = true
			jobs = append(jobs, newSlipwayJob(o, configMap, key))
		}
	}
	return jobs
}

func newSlipwayJob(o, configMap *object, key string) *slipwayJob {
	flags, text := o.Pod.Argv[slices.Index(o.Pod.Argv, "run"):], configMap.Data[key]
	job := &slipwayJob{
		object: o, configMap: configMap,
		home:         cmp.Or(flagValue(flags, "-n", "--namespace"), o.Namespace),
		mode:         cmp.Or(strings.ToLower(flagValue(flags, "--mode")), "sync"),
		verifies:     !slices.Contains(flags, "--wait=false"),
		hasVariables: strings.Contains(text, "${") && !fluxOption(configMap, "substitute", "disabled"),
	}
	if job.config, job.mistakes = config.Parse(key, []byte(text)); job.mistakes == nil {
		job.mistakes = job.config.SetHome(job.home)
	}
	if job.mistakes != nil {
		job.config = &config.Config{}
	}
	return job
}

// configOf finds the ConfigMap key that holds a config and that the Job's arguments name.
func configOf(job *object) (configMap *object, key string) {
	for _, need := range job.Pod.Needs {
		for _, configMap := range job.release.core(need.Kind, job.Namespace, need.Name) {
			for _, key := range slices.Sorted(maps.Keys(configMap.Data)) {
				named := slices.ContainsFunc(job.Pod.Argv, func(arg string) bool { return strings.HasSuffix(arg, "/"+key) })
				if named && slipwayConfig.MatchString(configMap.Data[key]) {
					return configMap, key
				}
			}
		}
	}
	return nil, ""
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

// slipwayJobs returns the Slipway Jobs that this install applies.
func (in *install) slipwayJobs() []*slipwayJob {
	return filter(in.world.jobs, func(job *slipwayJob) bool { return in.applies(job.object) })
}

// possibleJobs adds those of other releases.
func (in *install) possibleJobs() []*slipwayJob {
	return filter(in.world.jobs, func(job *slipwayJob) bool { return job.release != in.release || in.applies(job.object) })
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
