package lint

import (
	"slices"
	"strings"
)

// milestone is an object at a stage.
type milestone = provider

// blockers returns the needs that keep an object from a stage.
func (m milestone) blockers() []*need {
	return filter(m.needs, func(n *need) bool {
		// Pods that do not wait for the schema start without it.
		return n.blocks <= m.stage && m.stage != exists && n.kind != setting && (n.kind != schema || n.patient)
	})
}

// stuckSupplies lets everything happen that can, in any order, and returns the supplies that never deliver.
func stuckSupplies(runners []*object) map[*supply]bool {
	var (
		stuck    = map[*supply]bool{}
		waiters  = map[*supply][]milestone{}
		delivers = map[milestone][]*supply{}
		missing  = map[milestone]int{}
		reached  []milestone
	)
	for _, o := range runners {
		for _, n := range o.needs {
			if stuck[n.from] {
				continue
			}
			stuck[n.from] = true
			for _, p := range n.from.providers {
				delivers[p] = append(delivers[p], n.from)
			}
		}
	}
	for m := range delivers {
		for _, n := range m.blockers() {
			waiters[n.from], missing[m] = append(waiters[n.from], m), missing[m]+1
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

// findCycles returns needs of which each waits for the user of the next, and the last for that of the first.
// No order of applying them can help. Each need lies on at most one of the cycles.
func findCycles(runners []*object) [][]*need {
	var found [][]*need
	stuck, visited := stuckSupplies(runners), map[*need]bool{}
	for _, o := range runners {
		for _, n := range o.needs {
			var path []*need
			for stuck[n.from] && !visited[n] {
				visited[n], path = true, append(path, n)
				blockers := n.from.providers[0].blockers()
				n = blockers[slices.IndexFunc(blockers, func(next *need) bool { return stuck[next.from] })]
			}
			if start := slices.Index(path, n); start >= 0 {
				// A hold is the best place to start telling it.
				cycle := path[start:]
				first := max(0, slices.IndexFunc(cycle, func(n *need) bool { return n.kind == holdKey }))
				found = append(found, slices.Concat(cycle[first:], cycle[:first]))
			}
		}
	}
	return found
}

// cycles reports each cycle in the release that it starts in.
func cycles(t *timeline) []verdict {
	const told = 6
	var verdicts []verdict
	for _, cycle := range t.release.cycles {
		if !every(cycle, func(n *need) bool { return n.user.release != t.release || t.applies(n.user) }) {
			continue
		}
		v := verdict{rule: WaitCycle, fix: "Remove one of these waits."}
		var links []string
		for i, n := range cycle {
			v.objects, v.inferred = append(v.objects, n.user), v.inferred || n.inferred
			if i < told {
				links, v = append(links, n.user.String()+" "+n.what+"."), v.unless(n.doubt)
			}
			if n.kind == holdKey {
				v.rule, v.fix = HoldBlocksMigration, releaseFix(cycle[(i+1)%len(cycle)], n.user)
			}
		}
		v.why = strings.Join(links, " ") + " So each waits for the next, and a first install hangs."
		v.inferred = v.inferred || v.rule == WaitCycle
		verdicts = append(verdicts, v)
	}
	return verdicts
}

// releaseFix is the fix for a need of Slipway's Job that leads to pods which it holds.
func releaseFix(n *need, held *object) string {
	fix := "Remove the hold's init container from " + held.String() + ", and give its entry in workloads databases: []. Nothing that a migration needs may be held."
	if n.kind == admission {
		fix += " Or have the webhook's rules or selectors leave that write alone."
	}
	return fix
}
