package needs

import (
	"cmp"
	"slices"

	"github.com/slipway-k8s/slipway/internal/offline/guess"
	"github.com/slipway-k8s/slipway/internal/offline/model"
)

// serverNeeds are the Services that a program appears to connect to, and the pods behind them.
func (g *Graph) serverNeeds(o *model.Object, p guess.Program) {
	told := map[guess.Host]bool{}
	connect := func(host guess.Host, kind Kind) {
		if host.Database, host.Link = false, false; !told[host] {
			told[host] = true
			g.needServer(o, host, Need{
				Kind: kind, What: "appears to connect to Service/" + host.Service, Blocks: stageOf(p, migrated),
				Inferred: true, Patient: slices.ContainsFunc(o.Programs, guess.Program.Waits),
			})
		}
	}
	if p.Waits() {
		for _, host := range p.Script.Hosts {
			connect(host, Connection)
		}
	}
	if p.Waits() && len(p.Script.Hosts)+len(p.Script.Requests) == 0 || p.Has(guess.Migrates) || o.IsMigration() {
		for _, host := range g.chart.DatabaseHosts(o, p) {
			connect(host, Connection)
		}
	}
	if o.IsWorkload() {
		return
	}
	// A Job often shares the application's settings, its own address among them.
	hosts := slices.Concat(p.Script.Hosts, p.Variables.Hosts)
	for _, from := range p.EnvFrom {
		// These count only where nothing tells better what the command connects to.
		if holder := g.chart.Holder(o, model.SourceOf(from)); holder != nil && !o.IsMigration() &&
			len(p.Script.Requests)+len(p.Script.Hosts) == 0 {
			hosts = append(hosts, g.chart.HostsIn(holder)...)
		}
	}
	for _, host := range hosts {
		servers := g.chart.ServersOf(o, host)
		own := len(servers) > 0 && servers[0].Runs(p.Repository())
		switch {
		case g.chart.IsDatabaseHost(o, host), slices.Contains(p.Script.Hosts, host) && (!own || !host.Link):
			connect(host, Connection)
		case !own:
			connect(host, setting)
		}
	}
}

func (g *Graph) needServer(o *model.Object, host guess.Host, n Need) {
	namespace := cmp.Or(host.Namespace, o.Namespace)
	n.From = g.supply(o, "Service", namespace, host.Service, func() *Supply {
		return supplyOf(exists, g.chart.FindNear(o, "", "Service", namespace, host.Service))
	})
	g.add(o, n)
	if !host.OnlyResolved {
		n.From = g.supply(o, "servers", namespace, host.Service, func() *Supply { return supplyOf(Ready, g.chart.ServersOf(o, host)) })
		g.add(o, n)
	}
}
