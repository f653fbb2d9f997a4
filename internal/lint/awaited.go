package lint

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/lint/manifest"
	"github.com/slipway-k8s/slipway/internal/ref"
)

// mention is an object that a config needs, and the section that names it.
type mention struct {
	section string
	ref     ref.Ref
	// selector, if it is set, stands in for the reference's name.
	selector labels.Selector
}

// matches returns the objects of which any one satisfies the mention.
func (w *world) matches(m mention) []*object {
	switch {
	case m.selector != nil:
		return filter(w.byResource[resourceOf(m.ref)], func(o *object) bool {
			return sameNamespace(o.Namespace, m.ref.Namespace) && m.selector.Matches(labels.Set(o.Labels))
		})
	case m.ref.Resource == ref.Secret:
		return w.makers(manifest.Need{Kind: "Secret", Name: m.ref.Name}, m.ref.Namespace)
	}
	return w.find(m.ref)
}

// awaited lists the objects that the Job waits for while they are absent.
func (j *slipwayJob) awaited() []mention {
	switch j.mode {
	case "renew":
		return nil
	case "prepare":
		return j.prerequisites()
	}
	return append(j.prerequisites(), j.targets()...)
}

// mention returns nothing for a target that is optional or not set.
func (j *slipwayJob) mention(section string, t config.Target) []mention {
	if t.Optional || t.Object.Name == "" {
		return nil
	}
	return []mention{{section: section, ref: j.resolve(t.Ref())}}
}

// prerequisites are what waitFor, objects, databases and tasks need.
func (j *slipwayJob) prerequisites() []mention {
	var all []mention
	for _, wait := range j.config.WaitFor {
		all = append(all, j.mention("waitFor", wait.Target)...)
	}
	for _, o := range j.config.Objects {
		if strings.Contains(o.Resource.Group, ".") {
			all = append(all, mention{section: "objects", ref: ref.CRD.Named("", o.Resource.Plural+"."+o.Resource.Group)})
		}
	}
	for _, db := range j.config.Databases {
		if db.Connection != nil {
			all = append(all, j.connectsThrough(db.Connection)...)
		}
		if db.Commands != nil && db.Commands.From != nil {
			all = append(all, j.mention("from", db.Commands.From.Target)...)
		}
	}
	for _, task := range j.config.Tasks {
		if task.From != nil {
			all = append(all, j.mention("from", task.From.Target)...)
		}
	}
	return all
}

func (j *slipwayJob) connectsThrough(c *config.Connection) []mention {
	var all []mention
	for _, v := range c.Values() {
		all = append(all, j.mention("connection", config.Target{Object: ref.Secret.Named("", v.Secret), Namespace: v.Namespace})...)
	}
	for _, host := range append(hostsInText(c.URL.Literal), c.Host.Literal) {
		if name, namespace, ok := serviceOf(host); ok {
			all = append(all, j.mention("connection", config.Target{Object: ref.Service.Named("", name), Namespace: namespace})...)
		}
	}
	return all
}

// targets are what only sync mode waits for.
func (j *slipwayJob) targets() []mention {
	var all []mention
	for _, bundle := range j.config.CABundles {
		if bundle.Object.Resource != ref.ConfigMap {
			all = append(all, j.mention("caBundles", bundle.Target)...)
		}
	}
	for _, workload := range filter(j.config.Workloads, func(w config.Workload) bool { return !w.Optional }) {
		all = append(all, j.mention("workloads", workload.Target)...)
		if selector, err := labels.Parse(workload.Selector); err == nil && !selector.Empty() {
			all = append(all, mention{"workloads", j.resolve(workload.Kind.Named(workload.Namespace, "{"+workload.Selector+"}")), selector})
		}
		for _, secret := range workload.Secrets {
			all = append(all, j.mention("secrets", config.Target{Object: ref.Secret.Named("", secret), Namespace: workload.Namespace})...)
		}
	}
	if j.verifies && j.config.Verify.Mode != config.VerifyDisabled {
		for _, target := range j.config.Verify.Targets {
			all = append(all, j.mention("verify", target.Target)...)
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
