package model

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/offline/kit"
	"github.com/slipway-k8s/slipway/internal/ref"
)

// Mention is an object that a config needs, and the section that names it.
type Mention struct {
	Section string
	Ref     ref.Ref
	// selector, if it is set, stands in for the reference's name.
	selector labels.Selector
	// foreign says that an operator may write the object, so that no manifest need hold it.
	foreign bool
}

// Matches returns the objects of which any one satisfies the mention.
func (ch *Chart) Matches(job *SlipwayJob, m Mention) []*Object {
	if m.selector != nil {
		return ch.WithLabels(m.Ref, m.selector)
	}
	return ch.Near(job.Object, func(x *Index) []*Object { return x.Named(m.Ref) })
}

// Awaited lists the objects that the Job waits for while they are absent.
func (j *SlipwayJob) Awaited() []Mention {
	switch j.Mode {
	case "renew":
		return nil
	case "prepare":
		return j.Prerequisites()
	}
	return append(j.Prerequisites(), j.targets()...)
}

// mention returns nothing for a target that is optional or not set.
func (j *SlipwayJob) mention(section string, t config.Target) []Mention {
	if t.Optional || t.Object.Name == "" {
		return nil
	}
	return []Mention{{Section: section, Ref: j.Resolve(t.Ref())}}
}

// Prerequisites are what waitFor, objects, databases and tasks need.
func (j *SlipwayJob) Prerequisites() []Mention {
	var all []Mention
	for _, wait := range j.Config.WaitFor {
		all = append(all, j.mention("waitFor", wait.Target)...)
	}
	for _, o := range j.Config.Objects {
		if strings.Contains(o.Resource.Group, ".") {
			all = append(all, Mention{Section: "objects", Ref: ref.CRD.Named("", o.Resource.Plural+"."+o.Resource.Group)})
		}
	}
	for _, db := range j.Config.Databases {
		if db.Connection != nil {
			all = append(all, j.connectsThrough(db.Connection)...)
		}
		if db.Commands != nil && db.Commands.From != nil {
			all = append(all, j.mention("from", db.Commands.From.Target)...)
		}
	}
	for _, task := range j.Config.Tasks {
		if task.From != nil {
			all = append(all, j.mention("from", task.From.Target)...)
		}
		if j.Mode == "sync" {
			all = append(all, j.mention("template", config.Target{Object: task.TemplateRef()})...)
		}
	}
	return all
}

func (j *SlipwayJob) connectsThrough(c *config.Connection) []Mention {
	var all []Mention
	for _, v := range c.Values() {
		all = append(all, j.mention("connection", config.Target{Object: ref.Secret.Named("", v.Secret), Namespace: v.Namespace})...)
	}
	return all
}

// targets are what only sync mode waits for.
func (j *SlipwayJob) targets() []Mention {
	var all []Mention
	for _, bundle := range j.Config.CABundles {
		if bundle.Object.Resource != ref.ConfigMap {
			for _, m := range j.mention("caBundles", bundle.Target) {
				m.foreign = bundle.Settle.Duration > 0
				all = append(all, m)
			}
		}
	}
	for _, workload := range kit.Filter(j.Config.Workloads, func(ch config.Workload) bool { return !ch.Optional }) {
		all = append(all, j.mention("workloads", workload.Target)...)
		if selector, err := labels.Parse(workload.Selector); err == nil && !selector.Empty() {
			all = append(all, Mention{Section: "workloads",
				Ref: j.Resolve(workload.Kind.Named(workload.Namespace, "{"+workload.Selector+"}")), selector: selector})
		}
		for _, secret := range workload.Secrets {
			all = append(all, j.mention("secrets", config.Target{Object: ref.Secret.Named("", secret), Namespace: workload.Namespace})...)
		}
	}
	if j.verifies && j.Config.Verify.Mode != config.VerifyDisabled {
		for _, target := range j.Config.Verify.Targets {
			all = append(all, j.mention("verify", target.Target)...)
		}
	}
	return all
}

// OwnParts lists the objects that a config takes to be parts of the application.
func (j *SlipwayJob) OwnParts() []Mention {
	parts := kit.Filter(j.Awaited(), func(m Mention) bool {
		return !m.foreign && slices.Contains([]string{"workloads", "caBundles", "from", "template"}, m.Section)
	})
	if j.Mode != "sync" {
		return parts
	}
	for _, cert := range j.Config.Certificates {
		for _, service := range cert.Services {
			parts = append(parts, Mention{Section: "certificates", Ref: j.Resolve(ref.Service.Named(cert.Namespace, service))})
		}
	}
	for _, o := range j.Config.Objects {
		for _, webhook := range o.BypassWebhooks {
			parts = append(parts, j.mention("bypassWebhooks", webhook)...)
		}
	}
	return parts
}
