// Package trust keeps the CA, its certificates and the bundles that trust it. The
// decisions are those of package certs; this one reads and writes the cluster for it.
package trust

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/bootstrap/internal/secrets"
	"github.com/slipway-k8s/slipway/bootstrap/internal/step"
	"github.com/slipway-k8s/slipway/certs"
	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/ref"
	"github.com/slipway-k8s/slipway/internal/report"
)

const (
	stepCA           = "ca"
	stepCertificates = "certificates"
	stepBundles      = "caBundles"
)

// Result is how one look left the certificates. It is the zero value if the config has no CA.
type Result struct {
	certs.Decision
	// Issued says that this run has written a certificate.
	Issued bool
	// late are the targets that must still arrive.
	late []config.CABundle
	// versions are those of the targets as they were left, and wrote says that anything had to change.
	versions map[ref.Ref]string
	wrote    bool
	settled  *memory
}

// Pods is what a run has learnt about the pods, as certs.State describes it.
type Pods struct {
	Loaded   string
	Verified bool
}

// Sync brings the CA, the bundles and the leaves as far as they can go with these pods, from the
// run's last look, if it has had one. It does not wait for a target that is absent.
func Sync(ctx context.Context, env step.Env, last Result, pods Pods) (result Result, err error) {
	if env.Config.CA == nil {
		return result, nil
	}
	result, settled := last, last.settled.clone()
	result.wrote = false
	err = env.Converge(ctx, func(ctx context.Context) ([]step.Change, error) {
		o, d, err := decide(ctx, env, settled, pods)
		if err != nil {
			return nil, err
		}
		issued := result.Issued || slices.ContainsFunc(d.Writes, func(w certs.Write) bool { return w.Leaf != nil })
		result = Result{Decision: d, Issued: issued, late: o.late, settled: settled, versions: o.versions, wrote: result.wrote || len(d.Writes) > 0}
		if err := settled.checkUndone(env.Config, o, d); err != nil {
			return nil, err
		}
		settled.found(o, d)
		changes, err := o.changes(env, d, func(w certs.Write) { settled.wrote(o, w) })
		if err == nil && len(d.Repairs) > 0 && d.Writes[0].CA != nil {
			return o.repairs(env, d)
		}
		return changes, err
	})
	return result, err
}

// decide lets a write to the CA rest only on leaves and bundles that were read since the CA last changed.
// Older ones could show a CA in use that another run has dropped meanwhile.
func decide(ctx context.Context, env step.Env, settled *memory, pods Pods) (*observed, certs.Decision, error) {
	for before := ""; ; {
		o, d, err := decideOnce(ctx, env, settled, pods)
		if err != nil || o.ca.Metadata.ResourceVersion == before || !slices.ContainsFunc(d.Writes, func(w certs.Write) bool { return w.CA != nil }) {
			return o, d, err
		}
		before = o.ca.Metadata.ResourceVersion
	}
}

func decideOnce(ctx context.Context, env step.Env, settled *memory, pods Pods) (*observed, certs.Decision, error) {
	o, err := observe(ctx, env)
	if err != nil {
		return nil, certs.Decision{}, err
	}
	spec, state := o.spec(env), o.state(env.Config, pods)
	state.Settled = settled.state(o)
	d, err := certs.Decide(spec, state, env.Now())
	if err = cmp.Or(settled.checkPins(o), standDownIfOvertaken(err)); !errors.Is(err, step.ErrSuperseded) {
		return o, d, err
	}
	// If this release is the newest, the other config's write was an older run's, and came late.
	if newest, unknown := env.Policy.Release.IsNewest(ctx, env.Kube); !newest {
		return o, d, cmp.Or(unknown, err)
	}
	state.Settled = nil
	d, err = certs.Decide(spec, state, env.Now())
	return o, d, err
}

// RepairingFirst is for a step that writes Secrets before Sync has run. Ahead of its writes it
// repairs each wiped bundle, whose webhook may guard them, and refuses whatever Sync would refuse to read.
func RepairingFirst(env step.Env) step.Env {
	if env.Config.CA != nil {
		env.Applier = repairing{env}
	}
	return env
}

type repairing struct{ env step.Env }

func (r repairing) Converge(ctx context.Context, observe step.Observer) error {
	return r.env.Converge(ctx, func(ctx context.Context) ([]step.Change, error) {
		changes, err := observe(ctx)
		if err != nil || !slices.ContainsFunc(changes, func(c step.Change) bool { return c.Apply != nil }) {
			return changes, err
		}
		o, d, err := decide(ctx, r.env, new(memory), Pods{})
		if err != nil {
			return nil, err
		}
		repairs, err := o.repairs(r.env, d)
		return append(repairs, changes...), err
	})
}

// Preview reports what a whole run would do to the certificates, and when each would end.
// It returns the digests of the Secrets that would change.
func Preview(ctx context.Context, env step.Env) (result Result, digests secrets.Unwritten, err error) {
	digests = secrets.Unwritten{}
	if env.Config.CA == nil {
		return result, digests, nil
	}
	err = env.Converge(ctx, func(ctx context.Context) ([]step.Change, error) {
		o, err := observe(ctx, env)
		if err != nil {
			return nil, err
		}
		if result.Decision, err = foresee(o.spec(env), o.state(env.Config, Pods{}), env.Now(), env.Policy.NoWait() == ""); err != nil {
			return nil, err
		}
		for i, c := range env.Config.Certificates {
			if after := result.After.Leaves[i].Digest(); after != o.leaves[i].Leaf(c.SecretKeys).Digest() {
				digests[c.Ref()] = after
			}
		}
		changes, err := o.changes(env, result.Decision, nil)
		result.addExpiry(env.Config, changes)
		return changes, err
	})
	return result, digests, err
}

// foresee decides again and again as if every write succeeded, and with rollouts every restart too.
func foresee(spec certs.Spec, state certs.State, now time.Time, rollouts bool) (certs.Decision, error) {
	var writes []certs.Write
	var warnings []certs.Warning
	for {
		decision, err := certs.Decide(spec, state, now)
		if err != nil {
			return decision, err
		}
		writes, state = append(writes, decision.Writes...), decision.After
		warnings = append(warnings, decision.Warnings...)
		if len(decision.Writes) == 0 && (!rollouts || state.Loaded == state.Digest()) {
			decision.Writes, decision.Warnings = writes, warnings
			return decision, nil
		}
		if rollouts {
			state.Loaded, state.Verified = state.Digest(), true
		}
	}
}

// CheckNotLapsing fails a scheduled run once the user's CA has under a third of its life left, so that an alert fires.
func (r Result) CheckNotLapsing(env step.Env) error {
	if r.Lapsing == nil || !env.Policy.Scheduled() {
		return nil
	}
	return problem.Refused(r.Lapsing.Object, "%s", r.Lapsing.Message).Fix("%s", r.Lapsing.Fix)
}

// Ends says when the CA and each certificate expire, by their Secrets' names. It is nil if that was not found out.
func (r Result) Ends(cfg *config.Config) map[string]time.Time {
	ends := map[string]time.Time{}
	switch {
	case cfg.CA == nil:
		return ends
	case r.CAEnds.IsZero():
		return nil
	}
	ends[cfg.CA.Ref().String()] = r.CAEnds
	for i, end := range r.LeafEnds {
		ends[cfg.Certificates[i].Ref().String()] = end // a leaf that shares the CA's Secret ends first
	}
	return ends
}

// addExpiry is only for a plan, so that equal runs print equal lines.
func (r Result) addExpiry(cfg *config.Config, changes []step.Change) {
	ends := r.Ends(cfg)
	for i := range changes {
		c, end := &changes[i], r.CAEnds
		switch c.Step {
		case stepBundles:
			continue
		case stepCertificates:
			end = ends[c.Object]
		}
		c.Expires = end.Unix()
		switch left := fmt.Sprintf("%d days left", int(time.Until(end).Hours()/24)); {
		case c.Action == report.Unchanged:
			c.Reason = left
		case c.Step == stepCertificates:
			c.Reason = strings.TrimPrefix(c.Reason+"; "+left+" afterwards", "; ")
		}
	}
}

// NoteHeld reports the part of a rotation that an obstacle leaves to a later run.
func NoteHeld(env step.Env, what, obstacle string) {
	env.Note(stepCA, env.Config.CA.Ref().String(), report.Skipped, what+" ("+obstacle+")")
}
