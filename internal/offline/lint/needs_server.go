package lint

import (
	"cmp"
	"path"
	"regexp"
	"slices"

	"github.com/slipway-k8s/slipway/internal/offline/guess"
)

// serverNeeds are the Services that a program appears to connect to, and the pods behind them.
func (w *world) serverNeeds(o *object, p program) {
	told := map[guess.Host]bool{}
	connect := func(host guess.Host, kind needKind) {
		if host.Database, host.Link = false, false; !told[host] {
			told[host] = true
			w.needServer(o, host, need{
				kind: kind, what: "appears to connect to Service/" + host.Service, blocks: stageOf(p, migrated),
				inferred: true, patient: slices.ContainsFunc(o.programs, program.waits),
			})
		}
	}
	if p.waits() {
		for _, host := range p.command.Hosts {
			connect(host, connection)
		}
	}
	if p.waits() && len(p.command.Hosts)+len(p.command.Requests) == 0 || p.has(guess.Migrates) || o.isMigration() {
		for _, host := range w.databaseHosts(o, p) {
			connect(host, connection)
		}
	}
	if o.IsWorkload() {
		return
	}
	// A Job often shares the application's settings, its own address among them.
	hosts := slices.Concat(p.command.Hosts, p.env.Hosts)
	for _, from := range p.EnvFrom {
		// These count only where nothing tells better what the command connects to.
		if holder := w.holder(o, sourceOf(from)); holder != nil && !o.isMigration() && len(p.command.Requests)+len(p.command.Hosts) == 0 {
			hosts = append(hosts, w.hostsIn(holder)...)
		}
	}
	for _, host := range hosts {
		servers := w.serversOf(o, host)
		own := len(servers) > 0 && servers[0].runs(p.repository())
		switch {
		case w.isDatabaseHost(o, host), slices.Contains(p.command.Hosts, host) && (!own || !host.Link):
			connect(host, connection)
		case !own:
			connect(host, setting)
		}
	}
}

func (w *world) needServer(o *object, host guess.Host, n need) {
	namespace := cmp.Or(host.Namespace, o.Namespace)
	n.from = w.supply(o, "Service", namespace, host.Service, func() *supply {
		return supplyOf(exists, w.findNear(o, "", "Service", namespace, host.Service))
	})
	o.add(n)
	if !host.OnlyResolved {
		n.from = w.supply(o, "servers", namespace, host.Service, func() *supply { return supplyOf(ready, w.serversOf(o, host)) })
		o.add(n)
	}
}

// serversOf returns what answers at an address: the workloads behind a Service, or an operator's database.
func (w *world) serversOf(o *object, host guess.Host) []*object {
	namespace := cmp.Or(host.Namespace, o.Namespace)
	return w.servers.get(supplyKey{o.release, "", namespace, host.Service}, func() []*object {
		servers := w.near(o, func(x *index) []*object { return x.Behind(namespace, host.Service) })
		return slices.Concat(servers, w.clusters(o, namespace, host.Service, "-rw", "-ro", "-r"))
	})
}

var databaseName = regexp.MustCompile(`postgres|mysql|mariadb|mongo|cockroach|clickhouse|cassandra|mssql|percona|timescale|yugabyte|pgbouncer|spilo|postgis|(^|-)(db|database|pg)($|-)`)

func (w *world) isDatabaseHost(o *object, host guess.Host) bool {
	servers := w.serversOf(o, host)
	return host.Database || databaseName.MatchString(host.Service) || len(servers) > 0 && isDatabase(servers[0])
}

func isDatabase(o *object) bool {
	return o.Group == "postgresql.cnpg.io" || o.IsWorkload() && slices.ContainsFunc(o.programs, func(p program) bool {
		return !p.first && !p.has(guess.Serves) && databaseName.MatchString(path.Base(p.repository()))
	})
}

// runs reports whether one of the object's containers has that image, in any version.
func (o *object) runs(repository string) bool {
	return repository != "" && slices.ContainsFunc(o.programs, func(p program) bool { return p.repository() == repository })
}
