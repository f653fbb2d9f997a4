package trust

import (
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/slipway-k8s/slipway/bootstrap/internal/step"
	"github.com/slipway-k8s/slipway/certs"
	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/ref"
)

// memory holds each object as this run last found it right or made it so. Whatever
// a run of another config writes there afterwards is taken for a later release's work.
type memory struct {
	mu          sync.Mutex
	leaves      map[int]certs.LeafState
	bundles     map[ref.Ref][][]byte
	annotations map[string]string
	// written holds the leaves and targets that the run has written, and undone how often each was changed back.
	written map[ref.Ref]bool
	undone  map[ref.Ref]int
}

// An installer may undo a write once. Each repair of a leaf can cost a restart and a trusted CA, so a
// second time ends the run. An operator may rewrite its webhook entries a few times as it starts.
const leafFight, bundleFight = 2, 10

// clone may be called on nil, before a run's first look.
func (m *memory) clone() *memory {
	if m == nil {
		return &memory{leaves: map[int]certs.LeafState{}, bundles: map[ref.Ref][][]byte{}, written: map[ref.Ref]bool{}, undone: map[ref.Ref]int{}}
	}
	return &memory{
		leaves: maps.Clone(m.leaves), bundles: maps.Clone(m.bundles), annotations: m.annotations,
		written: maps.Clone(m.written), undone: maps.Clone(m.undone),
	}
}

// state lines the memory up with an observation.
func (m *memory) state(o *observed) *certs.State {
	s := &certs.State{Annotations: m.annotations}
	for i := range o.leaves {
		s.Leaves = append(s.Leaves, m.leaves[i])
	}
	for _, t := range o.targets {
		s.Bundles = append(s.Bundles, m.bundles[t.ref])
	}
	return s
}

// found remembers the objects that a decision leaves alone.
func (m *memory) found(o *observed, d certs.Decision) {
	for i, leaf := range d.After.Leaves {
		if !slices.ContainsFunc(d.Writes, func(w certs.Write) bool { return w.Leaf != nil && w.Index == i }) {
			m.remember(o, certs.Write{Leaf: &leaf, Index: i})
		}
	}
	for i, t := range o.targets {
		if !slices.ContainsFunc(d.Writes, func(w certs.Write) bool { return w.Bundle != nil && w.Index == i }) {
			m.bundles[t.ref] = d.After.Bundles[i]
		}
	}
	if !slices.ContainsFunc(d.Writes, func(w certs.Write) bool { return w.CA != nil }) {
		m.annotations = d.After.Annotations
	}
}

// wrote remembers a write that was stored. The writes of a stage call it at once.
func (m *memory) wrote(o *observed, w certs.Write) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.written[o.writtenBy(w)] = true
	m.remember(o, w)
}

func (m *memory) remember(o *observed, w certs.Write) {
	switch {
	case w.CA != nil:
		m.annotations = w.Annotations
	case w.Leaf == nil:
		m.bundles[o.targets[w.Index].ref] = [][]byte{w.Bundle}
	case o.pinned[w.Index] == nil:
		m.leaves[w.Index] = *w.Leaf
	}
}

// checkUndone counts the run's writes that others have changed so that they must be made again.
func (m *memory) checkUndone(cfg *config.Config, o *observed, d certs.Decision) error {
	for _, w := range d.Writes {
		at, fight, changed := o.writtenBy(w), leafFight, false
		switch {
		case w.Leaf != nil:
			changed = m.leaves[w.Index].Digest() != o.leaves[w.Index].Leaf(cfg.Certificates[w.Index].SecretKeys).Digest()
		case w.Bundle != nil:
			fight, changed = bundleFight, true
		}
		rivals := o.rivals(cfg, w)
		if !m.written[at] || !changed || len(rivals) == 0 {
			continue
		}
		delete(m.written, at)
		if m.undone[at]++; m.undone[at] >= fight {
			return step.Fight(at.String(), rivals, m.undone[at])
		}
	}
	return nil
}

// writtenBy names the object of a write.
func (o *observed) writtenBy(w certs.Write) ref.Ref {
	switch {
	case w.CA != nil:
		return o.ca.Ref
	case w.Leaf != nil:
		return o.leaves[w.Index].Ref
	}
	return o.targets[w.Index].ref
}

// checkPins stands down if a leaf and its target have both moved to names that the config lacks.
func (m *memory) checkPins(o *observed) error {
	for i, names := range o.pinned {
		if was, settled := m.leaves[i]; settled && !slices.Equal(was.DNSNames(), names) {
			return step.Superseded(o.leaves[i].Ref.String(), "it was issued for other names since this run had settled it")
		}
	}
	return nil
}

func standDownIfOvertaken(err error) error {
	if p := problem.From(err); errors.Is(err, certs.ErrOvertaken) {
		return step.Superseded(p.Object, "%v", p.Cause)
	}
	return err
}
