package model

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway-k8s/slipway/internal/offline/guess"
	"github.com/slipway-k8s/slipway/internal/offline/kit"
	"github.com/slipway-k8s/slipway/internal/offline/manifest"
	"github.com/slipway-k8s/slipway/internal/ref"
)

// Clusters returns the CloudNativePG Cluster for which the operator makes an object of that name.
func (ch *Chart) Clusters(o *Object, namespace, name string, suffixes ...string) []*Object {
	for _, suffix := range suffixes {
		if cluster, ok := strings.CutSuffix(name, suffix); ok {
			return ch.FindNear(o, "postgresql.cnpg.io", "Cluster", namespace, cluster)
		}
	}
	return nil
}

// WithLabels returns the objects of the reference's kind that have the labels. For pods it returns what runs them.
func (ch *Chart) WithLabels(kind ref.Ref, selector labels.Selector) []*Object {
	candidates := ch.Runners
	requirements, _ := selector.Requirements()
	for _, r := range requirements {
		if exact, ok := selector.RequiresExactMatch(r.Key()); ok {
			if found := ch.byLabel.Get(label{r.Key(), exact}, kind.Namespace); len(found) < len(candidates) {
				candidates = found
			}
		}
	}
	return kit.Filter(candidates, func(o *Object) bool {
		if kind.Resource == ref.Pod {
			return manifest.SameNamespace(o.Namespace, kind.Namespace) && selector.Matches(o.podLabels())
		}
		return o.Named(kind.Resource.Named(kind.Namespace, o.Name)) && selector.Matches(o.ownLabels())
	})
}

// ServersOf returns what answers at an address: the workloads behind a Service, or an operator's database.
func (ch *Chart) ServersOf(o *Object, host guess.Host) []*Object {
	namespace := cmp.Or(host.Namespace, o.Namespace)
	return ch.servers.Get(question{o.Release, "", namespace, host.Service}, func() []*Object {
		servers := ch.Near(o, func(x *Index) []*Object { return x.Behind(namespace, host.Service) })
		return slices.Concat(servers, ch.Clusters(o, namespace, host.Service, "-rw", "-ro", "-r"))
	})
}

// IsDatabaseHost reports whether an address appears to be a database's.
func (ch *Chart) IsDatabaseHost(o *Object, host guess.Host) bool {
	servers := ch.ServersOf(o, host)
	return host.Database || guess.IsDatabaseName(host.Service) || len(servers) > 0 && servers[0].IsDatabase()
}

// operatorHosts returns the address that CloudNativePG writes into a Secret of that name.
func (ch *Chart) operatorHosts(o *Object, secret string) []guess.Host {
	if clusters := ch.Clusters(o, o.Namespace, secret, "-app", "-superuser"); len(clusters) > 0 {
		return []guess.Host{{Service: clusters[0].Name + "-rw", Database: true}}
	}
	return nil
}

// DatabaseHosts returns the databases among the addresses that a container is given in any way.
func (ch *Chart) DatabaseHosts(o *Object, p guess.Program) []guess.Host {
	hosts := slices.Concat(p.Script.Hosts, p.Variables.Hosts)
	for _, holder := range ch.holders(o, p.Container) {
		hosts = append(hosts, ch.HostsIn(holder)...)
	}
	return kit.Filter(hosts, func(h guess.Host) bool { return ch.IsDatabaseHost(o, h) })
}

// HostsIn returns a few of the addresses in a ConfigMap or Secret, databases first. Each of its many users gets a need for each.
func (ch *Chart) HostsIn(holder *Object) []guess.Host {
	const few = 8
	return ch.settings.Get(holder, func() []guess.Host {
		var databases, others []guess.Host
		for _, key := range slices.Sorted(maps.Keys(holder.Data)) {
			for _, host := range guess.ReadVariable(key, holder.Data[key], ch.IsWanted).Hosts {
				if ch.IsDatabaseHost(holder, host) {
					databases = append(databases, host)
				} else if len(ch.ServersOf(holder, host)) > 0 {
					others = append(others, host)
				}
			}
		}
		hosts := slices.Concat(slices.Compact(databases), others)
		return hosts[:min(len(hosts), few)]
	})
}

func (ch *Chart) rarest(service *Object) label {
	var all []label
	for _, key := range slices.Sorted(maps.Keys(service.Service.Selector)) {
		all = append(all, label{key, service.Service.Selector[key]})
	}
	count := func(l label) int { return len(ch.byPodLabel.Get(l, service.Namespace)) }
	return slices.MinFunc(all, func(a, b label) int { return count(a) - count(b) })
}

// Selecting returns the Services that select an object's pods.
func (ch *Chart) Selecting(o *Object) (services []*Object) {
	for _, key := range slices.Sorted(maps.Keys(o.Pod.Labels)) {
		services = append(services, kit.Filter(ch.services.Get(label{key, o.Pod.Labels[key]}, o.Namespace), func(service *Object) bool {
			return labels.ValidatedSetSelector(service.Service.Selector).Matches(o.podLabels())
		})...)
	}
	return services
}
