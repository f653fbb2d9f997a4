package bootstrap

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/certs"
	"github.com/slipway-k8s/slipway/internal/report"
)

const (
	stepCA           = "ca"
	stepCertificates = "certificates"
)

// progress is what a run has learnt about the pods, as certs.State describes it.
type progress struct {
	loaded   string
	verified bool
}

// syncCertificates brings the CA, the bundles and the leaves as far as they can go without a rollout.
func (r *run) syncCertificates(ctx context.Context) error {
	return r.advanceCertificates(ctx, progress{})
}

// advanceCertificates also does what was held back for the pods, as far as they have come.
func (r *run) advanceCertificates(ctx context.Context, pods progress) error {
	if r.cfg.CA == nil {
		return nil
	}
	return r.converge(ctx, func(ctx context.Context) ([]change, error) {
		o, err := r.observeCertificates(ctx)
		if err != nil {
			return nil, err
		}
		spec, state := certificateSpec(r.cfg, r.kube.Namespace()), o.state(r.cfg)
		state.Loaded, state.Verified = pods.loaded, pods.verified
		for i, names := range o.pinned {
			spec.Leaves[i].DNSNames = names
		}
		decision, err := r.decideCertificates(spec, state)
		if err != nil {
			return nil, err
		}
		r.certificates, r.late, r.lookedAt = decision, o.late, time.Now()
		for _, warning := range decision.Warnings {
			r.report.Warn(warning.Object, warning.Message, warning.Fix)
		}
		return r.certificateChanges(o, decision)
	})
}

// decideCertificates decides once. A plan goes on in thought, as if every write and rollout succeeded.
func (r *run) decideCertificates(spec certs.Spec, state certs.State) (certs.Decision, error) {
	var writes []certs.Write
	for {
		decision, err := certs.Decide(spec, state, time.Now())
		if err != nil || !r.plan {
			return decision, err
		}
		writes, state = append(writes, decision.Writes...), decision.After
		if len(decision.Writes) == 0 && (r.noWait != "" || state.Loaded == state.Digest()) {
			for i, c := range r.cfg.Certificates {
				r.planned[c.Ref()] = state.Leaves[i].Digest()
			}
			decision.Writes = writes
			return decision, nil
		}
		if r.noWait == "" {
			state.Loaded, state.Verified = state.Digest(), true
		}
	}
}

// certificateChanges turns a decision into changes. It refuses them all if it must refuse one.
func (r *run) certificateChanges(o *observed, d certs.Decision) ([]change, error) {
	var changes []change
	var errs []error
	written := map[[2]string]bool{}
	for _, w := range d.Writes {
		c, err := r.certificateChange(o, w)
		c.batch = w.Stage
		if r.plan && w.Leaf != nil {
			c.Reason = strings.TrimPrefix(c.Reason+"; "+r.daysLeft(d.LeafEnds[w.Index])+" afterwards", "; ")
		}
		key := [2]string{c.Step, c.Object}
		if c.Action == report.Created && (written[key] || c.Step == stepCertificates && o.leaves[w.Index] == o.ca) {
			c.Action = report.Updated
		}
		changes, errs, written[key] = append(changes, c), append(errs, err), true
	}

	unchanged := func(step, object, reason string) []change {
		if written[[2]string{step, object}] {
			return nil
		}
		return []change{outcome(step, object, report.Unchanged, reason)}
	}
	changes = slices.Concat(unchanged(stepCA, o.ca.ref.String(), r.daysLeft(d.CAEnds)), changes)
	for i, s := range o.leaves {
		changes = append(changes, unchanged(stepCertificates, s.ref.String(), r.daysLeft(d.LeafEnds[i]))...)
	}
	changes = append(changes, o.skipped...)
	for _, t := range o.targets {
		changes = append(changes, unchanged(stepBundles, t.ref.String(), "")...)
	}
	return changes, errors.Join(errs...)
}

func (r *run) certificateChange(o *observed, w certs.Write) (change, error) {
	var (
		s           *secret
		step        string
		data        map[string][]byte
		annotations map[string]string
	)
	switch {
	case w.CA != nil:
		keys := r.cfg.CA.SecretKeys
		s, step = o.ca, stepCA
		data = map[string][]byte{keys.Cert: w.CA.Certs, keys.Key: w.CA.Key}
		annotations = map[string]string{recordAnnotation: w.CA.Record}
	case w.Leaf != nil:
		keys := r.cfg.Certificates[w.Index].SecretKeys
		s, step = o.leaves[w.Index], stepCertificates
		data = map[string][]byte{keys.Cert: w.Leaf.Cert, keys.Key: w.Leaf.Key, keys.CA: w.Leaf.Trust}
		r.warnOfEmptyKeys(s, keys.Cert, keys.Key, keys.CA)
		if !s.exists() {
			w.Reason = ""
		}
	default:
		return r.writeBundle(o.targets[w.Index], w.Bundle, w.Reason)
	}
	return outcome(step, s.ref.String(), s.writeAction(), w.Reason).by(func(ctx context.Context) error {
		return r.writeSecret(ctx, s, data, annotations)
	}), s.checkWritable(data)
}

// daysLeft is said only in a plan, so that equal runs print equal reports.
func (r *run) daysLeft(end time.Time) string {
	if !r.plan {
		return ""
	}
	return fmt.Sprintf("%d days left", int(time.Until(end).Hours()/24))
}
