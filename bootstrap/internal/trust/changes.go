package trust

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/slipway-k8s/slipway/bootstrap/internal/secrets"
	"github.com/slipway-k8s/slipway/bootstrap/internal/step"
	"github.com/slipway-k8s/slipway/certs"
	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/report"
)

// changes turns a decision into a line for every object. It refuses them all if it must refuse one.
// stored hears of each write that was made.
func (o *observed) changes(env step.Env, d certs.Decision, stored func(certs.Write)) ([]step.Change, error) {
	for _, warning := range d.Warnings {
		env.Report.Warn(warning.Object, warning.Message, warning.Fix)
	}
	var changes []step.Change
	var errs []error
	written := map[[2]string]bool{}
	for _, w := range d.Writes {
		c, err := o.change(env, w)
		apply := c.Apply
		c.Rivals = o.rivals(env.Config, w)
		c.Batch, c.Apply = w.Stage, func(ctx context.Context) error {
			err := apply(ctx)
			if err == nil {
				stored(w)
			}
			return err
		}
		key := [2]string{c.Step, c.Object}
		if c.Action == report.Created && (written[key] || c.Step == stepCertificates && o.leaves[w.Index] == o.ca) {
			c.Action = report.Updated
		}
		changes, errs, written[key] = append(changes, c), append(errs, err), true
	}

	unchanged := func(stepName, object string) []step.Change {
		if written[[2]string{stepName, object}] {
			return nil
		}
		return []step.Change{step.Line(stepName, object, report.Unchanged, "")}
	}
	changes = slices.Concat(unchanged(stepCA, o.ca.Ref.String()), changes)
	for _, s := range o.leaves {
		if !written[[2]string{stepCertificates, s.Ref.String()}] {
			changes = append(changes, keepLeaf(env, s))
		}
	}
	changes = append(changes, o.skipped...)
	for _, t := range o.targets {
		changes = append(changes, unchanged(stepBundles, t.ref.String())...)
	}
	return changes, errors.Join(errs...)
}

// repairs are the changes that may have to come before any write to a Secret.
func (o *observed) repairs(env step.Env, d certs.Decision) ([]step.Change, error) {
	changes, errs := make([]step.Change, len(d.Repairs)), make([]error, len(d.Repairs))
	for i, w := range d.Repairs {
		changes[i], errs[i] = o.change(env, w)
		changes[i].Batch = w.Stage
	}
	return changes, errors.Join(errs...)
}

func (o *observed) change(env step.Env, w certs.Write) (step.Change, error) {
	switch {
	case w.CA != nil:
		return caChange(env, o.ca, w)
	case w.Leaf != nil:
		return leafChange(env, o.leaves[w.Index], w)
	}
	return bundleChange(env, o.targets[w.Index], w)
}

func caChange(env step.Env, s *secrets.Secret, w certs.Write) (step.Change, error) {
	keys := env.Config.CA.SecretKeys
	data := map[string][]byte{keys.Cert: w.CA.Certs, keys.Key: w.CA.Key}
	maps.Copy(data, w.Keep)
	annotations := map[string]string{}
	maps.Copy(annotations, w.Annotations)
	annotations[recordAnnotation] = w.CA.Record
	write := func(ctx context.Context) error { return s.Write(ctx, env, data, annotations) }
	return step.Line(stepCA, s.Ref.String(), s.WriteAction(), w.Reason).By(write), s.CheckWritable(data)
}

func leafChange(env step.Env, s *secrets.Secret, w certs.Write) (step.Change, error) {
	keys := env.Config.Certificates[w.Index].SecretKeys
	data := map[string][]byte{keys.Cert: w.Leaf.Cert, keys.Key: w.Leaf.Key, keys.CA: w.Leaf.Trust}
	s.WarnOfEmptyKeys(env.Report, keys.Cert, keys.Key, keys.CA)
	if !s.Exists() {
		w.Reason = ""
	}
	replaces := !secrets.IsBlank(s.Data[keys.Cert]) && !bytes.Equal(s.Data[keys.Cert], w.Leaf.Cert)
	write := func(ctx context.Context) error { return writeLeaf(ctx, env, s, data, replaces) }
	return step.Line(stepCertificates, s.Ref.String(), s.WriteAction(), w.Reason).By(write), s.CheckWritable(data)
}

// rivals names the other writers of what a write changes.
func (o *observed) rivals(cfg *config.Config, w certs.Write) []string {
	switch {
	case w.CA != nil:
		return o.ca.Writers.Of(cfg.CA.SecretKeys.Cert).Others()
	case w.Leaf != nil:
		keys := cfg.Certificates[w.Index].SecretKeys
		return o.leaves[w.Index].Writers.Of(keys.Cert, keys.Key, keys.CA).Others()
	}
	t := o.targets[w.Index]
	return t.writers.Of(cmp.Or(t.key, "caBundle")).Others()
}

// bundleChange publishes the bundle in a target.
func bundleChange(env step.Env, t *Target, w certs.Write) (step.Change, error) {
	switch {
	case t.immutable:
		return step.Change{}, secrets.Immutable(t.ref)
	case t.insecure:
		return step.Change{}, problem.Refused(t.ref.String(), "it sets insecureSkipTLSVerify, which rules out a caBundle").
			Fix("remove insecureSkipTLSVerify from its manifest")
	case !t.Exists():
		return step.Line(stepBundles, t.ref.String(), report.Created, "").By(func(ctx context.Context) error {
			m := step.ConfigMap{Ref: t.ref, Metadata: step.Metadata{Annotations: t.recording(w.Record)}}
			return m.Write(ctx, env.Kube, map[string]string{t.key: string(w.Bundle)})
		}), nil
	}
	junk := func(s Slot) bool { return len(s.CABundle) > 0 && !bytes.Contains(s.CABundle, []byte("CERTIFICATE")) }
	if t.applied || slices.ContainsFunc(t.Slots, junk) {
		secrets.WarnOfPlaceholder(env.Report, t.ref, cmp.Or(t.key, "caBundle"), t.ignoreRule())
	}
	return step.Line(stepBundles, t.ref.String(), report.Updated, w.Reason).By(func(ctx context.Context) error {
		kind, patch := t.patch(w.Bundle, w.Record)
		obj, err := env.Kube.Patch(ctx, t.ref, kind, patch)
		if err == nil {
			t.metadata.ResourceVersion = obj.GetResourceVersion()
		}
		return err
	}), nil
}
