package needs

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/offline/guess"
	"github.com/slipway-k8s/slipway/internal/offline/kit"
	"github.com/slipway-k8s/slipway/internal/offline/manifest"
	"github.com/slipway-k8s/slipway/internal/offline/model"
	"github.com/slipway-k8s/slipway/internal/ref"
)

// slipwayNeeds are what the config waits for, the servers that it connects to, and the webhooks that must admit its writes.
func (g *Graph) slipwayNeeds(job *model.SlipwayJob) {
	made := job.Makes()
	for _, m := range kit.Filter(job.Awaited(), func(m model.Mention) bool { return !made[m.Ref] }) {
		n := Need{Kind: awaited, What: fmt.Sprintf("waits in %s mode for %s, under %s", job.Mode, m.Ref.In(""), m.Section), Blocks: Ready,
			Patient: true, Section: m.Section}
		if slices.Contains([]string{"waitFor", "objects", "connection", "from", "template"}, m.Section) {
			n.Blocks = migrated
		}
		switch {
		case m.Ref.Resource == ref.Secret:
			g.needObject(job.Object, manifest.Need{Kind: "Secret", Name: m.Ref.Name}, m.Ref.Namespace, n)
		case m.Section == "waitFor" || m.Section == "workloads":
			n.From = g.supply(job.Object, "ready "+m.Ref.Resource.String(), m.Ref.Namespace, m.Ref.Name, func() *Supply {
				return supplyOf(Ready, g.chart.Matches(job, m))
			})
			g.add(job.Object, n)
		default:
			n.From = supplyOf(exists, g.chart.Matches(job, m))
			g.add(job.Object, n)
		}
	}
	if job.Mode == "renew" {
		return
	}
	for _, db := range job.Config.Databases {
		if db.Connection != nil {
			g.needHosts(job, "connection", "connects to", false, g.connectionHosts(job, db.Connection))
		}
		if db.Commands != nil {
			g.needHosts(job, "from", "appears to connect to", true, g.commandHosts(job, db.Commands.From, db.Commands.Upgrade))
		}
	}
	for _, task := range job.Config.Tasks {
		g.needHosts(job, "tasks", "has a task that appears to call", true, guess.Read(strings.Join(task.Run, " "), g.chart.IsWanted).Hosts)
		if task.Template != "" && task.Phase == config.Before && job.Mode == "sync" {
			template := g.chart.Matches(job, model.Mention{Ref: job.Resolve(task.TemplateRef())})
			g.add(job.Object, Need{
				Kind: awaited, What: "runs the task " + task.Name + " before it opens the hold", From: supplyOf(Ready, template),
				Blocks: migrated, Patient: true, Section: "template",
			})
		}
	}
	if job.Config.Hold != nil && job.Mode == "sync" {
		g.admissionNeeds(job)
	}
}

func (g *Graph) needHosts(job *model.SlipwayJob, section, verb string, inferred bool, hosts []guess.Host) {
	for _, host := range hosts {
		host.Namespace = cmp.Or(host.Namespace, job.Namespace)
		g.needServer(job.Object, host, Need{Kind: Connection, What: verb + " Service/" + host.Service, Blocks: migrated,
			Inferred: inferred, Patient: true, Section: section})
	}
}

// connectionHosts reads a connection's address from the config, or from the Secret or variable that holds it.
func (g *Graph) connectionHosts(job *model.SlipwayJob, c *config.Connection) []guess.Host {
	read := func(v config.Value) string {
		for _, secret := range g.chart.Matches(job, model.Mention{Ref: job.Resolve(ref.Secret.Named(v.Namespace, v.Secret))}) {
			return secret.Data[v.Key]
		}
		return cmp.Or(v.Literal, job.Variable(v.Env))
	}
	if c.Host.IsSet() {
		return guess.ReadVariable("HOST", read(c.Host), g.chart.IsWanted).Hosts
	}
	return guess.ReadVariable("URL", read(c.URL), g.chart.IsWanted).Hosts
}

// commandHosts returns the databases that a migration command is given, in the Job or in the workload that it is cloned from.
func (g *Graph) commandHosts(job *model.SlipwayJob, from *config.From, command []string) []guess.Host {
	hosts, owners := guess.Read(strings.Join(command, " "), g.chart.IsWanted).Hosts, []*model.Object{job.Object}
	if from != nil {
		owners = g.chart.Matches(job, model.Mention{Ref: job.Resolve(from.Ref())})
	}
	for _, o := range owners[:min(len(owners), 1)] {
		for _, p := range kit.Filter(o.Programs, func(p guess.Program) bool { return !p.First }) {
			hosts = append(hosts, g.chart.DatabaseHosts(o, p)...)
		}
	}
	return hosts
}

// admissionNeeds are the webhooks that must answer before a Job can open its key.
func (g *Graph) admissionNeeds(job *model.SlipwayJob) {
	admit := func(what string, requests ...model.Request) {
		for _, r := range requests {
			for _, s := range g.chart.Seeing(r) {
				servers := g.supply(s.Configuration, "servers", s.Call.Service.Namespace, s.Call.Service.Name, func() *Supply {
					return supplyOf(Ready, s.Servers)
				})
				g.add(job.Object, Need{
					Kind: Admission, What: fmt.Sprintf("must have the webhook %s, which fails closed, admit %s", s.Name, what),
					From: servers, Blocks: migrated, Doubt: s.Doubt, Patient: true,
				})
			}
		}
	}
	admit("the hold's ConfigMap", model.Create(ref.ConfigMap, job.Home))
	for _, f := range job.Fills() {
		if len(g.chart.Named(f.Secret)) == 0 {
			admit("its Secrets", model.Create(ref.Secret, f.Secret.Namespace))
		}
	}
	for _, entry := range job.Config.Workloads {
		for _, o := range g.chart.Entries(entry, job.Home) {
			if _, held := g.chart.HoldOf(o); held {
				admit("the labels that it sets on "+o.String(), model.Write("UPDATE", o))
			}
		}
	}
	for _, o := range kit.Filter(job.Config.Objects, func(o config.Object) bool { return len(o.BypassWebhooks) == 0 }) {
		admit(o.Ref().In("").String(), model.CreateObject(job, o))
	}
	for _, m := range kit.Filter(job.Prerequisites(), func(m model.Mention) bool { return m.Section == "from" }) {
		admit("the Job that runs its commands", model.Create(ref.Job, m.Ref.Namespace), model.Create(ref.Pod, m.Ref.Namespace))
	}
}
