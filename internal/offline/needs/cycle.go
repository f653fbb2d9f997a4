package needs

import (
	"slices"

	"github.com/slipway-k8s/slipway/internal/offline/kit"
)

// blockers returns the needs that keep an object from a stage.
func (g *Graph) blockers(m Provider) []*Need {
	return kit.Filter(g.needs[m.Object], func(n *Need) bool {
		// Pods that do not wait for the schema start without it.
		return n.Blocks <= m.Stage && m.Stage != exists && n.Kind != setting && (n.Kind != Schema || n.Patient)
	})
}

// stuckSupplies lets everything happen that can, in any order, and returns the supplies that never deliver.
func (g *Graph) stuckSupplies() map[*Supply]bool {
	var (
		stuck    = map[*Supply]bool{}
		waiters  = map[*Supply][]Provider{}
		delivers = map[Provider][]*Supply{}
		missing  = map[Provider]int{}
		reached  []Provider
	)
	for _, o := range g.chart.Runners {
		for _, n := range g.needs[o] {
			if stuck[n.From] {
				continue
			}
			stuck[n.From] = true
			for _, p := range n.From.Providers {
				delivers[p] = append(delivers[p], n.From)
			}
		}
	}
	for m := range delivers {
		for _, n := range g.blockers(m) {
			waiters[n.From], missing[m] = append(waiters[n.From], m), missing[m]+1
		}
		if missing[m] == 0 {
			reached = append(reached, m)
		}
	}
	for i := 0; i < len(reached); i++ {
		for _, s := range delivers[reached[i]] {
			for _, m := range waiters[s] {
				if missing[m]--; missing[m] == 0 {
					reached = append(reached, m)
				}
			}
			delete(stuck, s)
			delete(waiters, s)
		}
	}
	return stuck
}

// findCycles finds the waits that no order of applying can help. Each need lies on at most one of the cycles.
func (g *Graph) findCycles() {
	stuck, visited := g.stuckSupplies(), map[*Need]bool{}
	for _, o := range g.chart.Runners {
		for _, n := range g.needs[o] {
			var path []*Need
			for stuck[n.From] && !visited[n] {
				visited[n], path = true, append(path, n)
				blockers := g.blockers(n.From.Providers[0])
				n = blockers[slices.IndexFunc(blockers, func(next *Need) bool { return stuck[next.From] })]
			}
			if start := slices.Index(path, n); start >= 0 {
				// A hold is the best place to start telling it.
				cycle := path[start:]
				first := max(0, slices.IndexFunc(cycle, func(n *Need) bool { return n.Kind == HoldKey }))
				r := cycle[first].User.Release
				g.cycles[r] = append(g.cycles[r], slices.Concat(cycle[first:], cycle[:first]))
			}
		}
	}
}
