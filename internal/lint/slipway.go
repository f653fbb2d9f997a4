package lint

import (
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
	mode      string
	// config is empty if mistakes is set.
	config   *config.Config
	mistakes error
}

var slipwayConfig = regexp.MustCompile(`(?m)(^|[{,])\s*"?apiVersion"?:\s*["']?slipway/`)

func slipwayJobs(w *world) []*slipwayJob {
	var jobs []*slipwayJob
	for _, o := range w.runners {
		if !o.isJob() || !slices.Contains(o.Pod.Argv, "run") {
			continue
		}
		if configMap, key := w.configOf(o); configMap != nil {
			job := &slipwayJob{object: o, configMap: configMap, mode: flagValue(o.Pod.Argv, "--mode", "sync")}
			if job.config, job.mistakes = config.Parse(key, []byte(configMap.Data[key])); job.mistakes != nil {
				job.config = &config.Config{}
			}
			jobs = append(jobs, job)
		}
	}
	return jobs
}

// configOf finds the ConfigMap key that holds a config and that the Job's arguments name.
func (w *world) configOf(job *object) (configMap *object, key string) {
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

func flagValue(argv []string, flag, fallback string) string {
	for i, arg := range argv {
		if value, found := strings.CutPrefix(arg, flag+"="); found {
			return value
		} else if arg == flag && i+1 < len(argv) {
			return argv[i+1]
		}
	}
	return fallback
}

// slipwayJobs returns the Slipway Jobs that this install applies.
func (in *install) slipwayJobs() []*slipwayJob {
	return filter(in.world.jobs, func(job *slipwayJob) bool { return in.applies(job.object) })
}

func (w *world) isSlipway(o *object) bool {
	return slices.ContainsFunc(w.jobs, func(job *slipwayJob) bool { return job.object == o })
}

// resolve puts a reference in the Job's namespace if it names no other.
func (j *slipwayJob) resolve(r ref.Ref) ref.Ref {
	if r.Namespace == "" {
		return r.In(j.Namespace)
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

// mention is an object that a config needs, and the section that names it.
type mention struct {
	section string
	ref     ref.Ref
}

// awaited lists the objects that the Job waits for while they are absent.
func (j *slipwayJob) awaited() []mention {
	var all []mention
	add := func(section string, t config.Target) {
		if !t.Optional && t.Object.Name != "" {
			all = append(all, mention{section, j.resolve(t.Ref())})
		}
	}
	if j.mode == "renew" {
		return nil
	}
	for _, wait := range j.config.WaitFor {
		add("waitFor", wait.Target)
	}
	for _, db := range j.config.Databases {
		if c := db.Connection; c != nil {
			for _, v := range []config.Value{c.URL, c.Host, c.Port, c.Database, c.User, c.Password, c.TLS.CA, c.TLS.Cert, c.TLS.Key} {
				add("connection", config.Target{Object: ref.Secret.Named("", v.Secret), Namespace: v.Namespace})
			}
			if name, namespace, ok := serviceOf(c.Host.Literal); ok {
				add("connection", config.Target{Object: ref.Service.Named("", name), Namespace: namespace})
			}
		}
		if db.Commands != nil && db.Commands.From != nil {
			add("from", db.Commands.From.Target)
		}
	}
	for _, task := range j.config.Tasks {
		if task.From != nil {
			add("from", task.From.Target)
		}
	}
	if j.mode == "prepare" {
		return all
	}
	for _, bundle := range j.config.CABundles {
		if bundle.Object.Resource != ref.ConfigMap {
			add("caBundles", bundle.Target)
		}
	}
	for _, workload := range j.config.Workloads {
		add("workloads", workload.Target)
	}
	if j.config.Verify.Mode != config.VerifyDisabled {
		for _, target := range j.config.Verify.Targets {
			add("verify", target.Target)
		}
	}
	return all
}

// gates reports whether Flux holds the release back behind a Slipway Job that waits for such an object.
func (w *world) gates(r *release, wanted func(ref.Ref) bool) bool {
	return slices.ContainsFunc(w.jobs, func(job *slipwayJob) bool {
		return r.awaits(job.object) && slices.ContainsFunc(job.awaited(), func(m mention) bool { return wanted(m.ref) })
	})
}
