package lint

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/offline/guess"
	"github.com/slipway-k8s/slipway/internal/offline/manifest"
	"github.com/slipway-k8s/slipway/internal/ref"
)

// mention is an object that a config needs, and the section that names it.
type mention struct {
	section string
	ref     ref.Ref
	// selector, if it is set, stands in for the reference's name.
	selector labels.Selector
	// foreign says that an operator may write the object, so that no manifest need hold it.
	foreign bool
}

// matches returns the objects of which any one satisfies the mention.
func (w *world) matches(job *slipwayJob, m mention) []*object {
	if m.selector != nil {
		return w.selected(m.ref, m.selector)
	}
	return w.near(job.object, func(x *index) []*object { return x.Named(m.ref) })
}

// slipwayNeeds are what the config waits for, the servers that it connects to, and the webhooks that must admit its writes.
func (w *world) slipwayNeeds(job *slipwayJob) {
	made := job.makes()
	for _, m := range filter(job.awaited(), func(m mention) bool { return !made[m.ref] }) {
		n := need{kind: awaited, what: fmt.Sprintf("waits in %s mode for %s, under %s", job.mode, m.ref.In(""), m.section), blocks: ready, patient: true, section: m.section}
		if slices.Contains([]string{"waitFor", "objects", "connection", "from"}, m.section) {
			n.blocks = migrated
		}
		switch {
		case m.ref.Resource == ref.Secret:
			w.needObject(job.object, manifest.Need{Kind: "Secret", Name: m.ref.Name}, m.ref.Namespace, n)
		case m.section == "waitFor" || m.section == "workloads":
			n.from = w.supply(job.object, "ready "+m.ref.Resource.String(), m.ref.Namespace, m.ref.Name, func() *supply { return supplyOf(ready, w.matches(job, m)) })
			job.add(n)
		default:
			n.from = supplyOf(exists, w.matches(job, m))
			job.add(n)
		}
	}
	if job.mode == "renew" {
		return
	}
	for _, db := range job.config.Databases {
		if db.Connection != nil {
			w.needHosts(job, "connection", "connects to", false, w.connectionHosts(job, db.Connection))
		}
		if db.Commands != nil {
			w.needHosts(job, "from", "appears to connect to", true, w.commandHosts(job, db.Commands.From, db.Commands.Upgrade))
		}
	}
	for _, task := range job.config.Tasks {
		w.needHosts(job, "tasks", "has a task that appears to call", true, guess.Read(strings.Join(task.Run, " "), w.isWanted).Hosts)
	}
	if job.config.Hold != nil && job.mode == "sync" {
		w.admissionNeeds(job)
	}
}

func (w *world) needHosts(job *slipwayJob, section, verb string, inferred bool, hosts []guess.Host) {
	for _, host := range hosts {
		host.Namespace = cmp.Or(host.Namespace, job.Namespace)
		w.needServer(job.object, host, need{kind: connection, what: verb + " Service/" + host.Service, blocks: migrated, inferred: inferred, patient: true, section: section})
	}
}

// connectionHosts reads a connection's address from the config, or from the Secret or variable that holds it.
func (w *world) connectionHosts(job *slipwayJob, c *config.Connection) []guess.Host {
	read := func(v config.Value) string {
		for _, secret := range w.matches(job, mention{ref: job.resolve(ref.Secret.Named(v.Namespace, v.Secret))}) {
			return secret.Data[v.Key]
		}
		return cmp.Or(v.Literal, job.variable(v.Env))
	}
	if c.Host.IsSet() {
		return guess.ReadVariable("HOST", read(c.Host), w.isWanted).Hosts
	}
	return guess.ReadVariable("URL", read(c.URL), w.isWanted).Hosts
}

// commandHosts returns the databases that a migration command is given, in the Job or in the workload that it is cloned from.
func (w *world) commandHosts(job *slipwayJob, from *config.From, command []string) []guess.Host {
	hosts, owners := guess.Read(strings.Join(command, " "), w.isWanted).Hosts, []*object{job.object}
	if from != nil {
		owners = w.matches(job, mention{ref: job.resolve(from.Ref())})
	}
	for _, o := range owners[:min(len(owners), 1)] {
		for _, p := range filter(o.programs, func(p program) bool { return !p.first }) {
			hosts = append(hosts, w.databaseHosts(o, p)...)
		}
	}
	return hosts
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
	return all
}

// targets are what only sync mode waits for.
func (j *slipwayJob) targets() []mention {
	var all []mention
	for _, bundle := range j.config.CABundles {
		if bundle.Object.Resource != ref.ConfigMap {
			for _, m := range j.mention("caBundles", bundle.Target) {
				m.foreign = bundle.Settle.Duration > 0
				all = append(all, m)
			}
		}
	}
	for _, workload := range filter(j.config.Workloads, func(w config.Workload) bool { return !w.Optional }) {
		all = append(all, j.mention("workloads", workload.Target)...)
		if selector, err := labels.Parse(workload.Selector); err == nil && !selector.Empty() {
			all = append(all, mention{section: "workloads", ref: j.resolve(workload.Kind.Named(workload.Namespace, "{"+workload.Selector+"}")), selector: selector})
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
