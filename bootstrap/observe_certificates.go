package bootstrap

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/slipway-k8s/slipway/certs"
	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/ref"
	"github.com/slipway-k8s/slipway/internal/report"
)

// recordAnnotation holds certs.CAState.Record on the CA's Secret.
const recordAnnotation = "slipway/ca"

// observed is every object that the certificate steps decide on.
type observed struct {
	ca      *secret
	leaves  []*secret
	targets []*target
	// late targets must still arrive. skipped reports those that the step goes on without.
	late    []config.CABundle
	skipped []change
	// pinned holds, by index, the names of each leaf that must keep them for now.
	pinned map[int][]string
}

func (r *run) observeCertificates(ctx context.Context) (*observed, error) {
	o := &observed{leaves: make([]*secret, len(r.cfg.Certificates)), pinned: map[int][]string{}}
	targets := make([]*target, len(r.cfg.CABundles))
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(requestsAtOnce)
	for i, c := range r.cfg.Certificates {
		group.Go(func() (err error) {
			o.leaves[i], err = r.readSecret(groupCtx, c.Ref())
			return err
		})
	}
	for i, b := range r.cfg.CABundles {
		group.Go(func() (err error) {
			targets[i], err = r.readTarget(groupCtx, b.Ref(), b.Key)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	// The CA is read last, and every write carries the version that was read. So a
	// run with an outdated CA cannot overwrite what a run with a newer one wrote.
	var err error
	if o.ca, err = r.readSecret(ctx, r.cfg.CA.Ref()); err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(o.leaves, func(s *secret) bool { return s.ref == o.ca.ref }); i >= 0 {
		o.leaves[i] = o.ca
	}
	r.report.Hide(string(o.ca.Data[r.cfg.CA.SecretKeys.Key]))
	r.sortTargets(o, targets)
	return o, o.refusals(r.cfg.CA.SecretKeys)
}

// sortTargets keeps the targets that can be patched now.
func (r *run) sortTargets(o *observed, targets []*target) {
	names := r.servedNames()
	for i, t := range targets {
		wanted := r.cfg.CABundles[i]
		whole := *t
		unmatched := t.keepServed(names)
		if unmatched != "" && o.pin(r.cfg, &whole) {
			o.targets = append(o.targets, &whole)
		}
		switch {
		case unmatched == "":
			o.targets = append(o.targets, t)
		case !wanted.Optional && !r.plan:
			o.late = append(o.late, wanted)
		case !t.exists():
			o.skipped = append(o.skipped, skippedAbsent(stepBundles, t.ref.String(), wanted.Optional))
		default:
			r.report.Warn(t.ref.String(), unmatched, unmatchedHint)
			o.skipped = append(o.skipped, outcome(stepBundles, t.ref.String(), report.Skipped, unmatched))
		}
	}
}

// pin keeps the old names on each leaf that serves a target which the config's names
// do not: after a rename that is not applied yet, or a typo. It reports whether there is one.
func (o *observed) pin(cfg *config.Config, t *target) bool {
	all := servedNames{}
	for i := 0; i < len(o.leaves) && len(t.slots) > 0; i++ {
		names, own := leafState(o.leaves[i], cfg.Certificates[i].SecretKeys).DNSNames(), servedNames{}
		for _, name := range names {
			own[name], all[name] = true, true
		}
		if slices.ContainsFunc(t.slots, func(s slot) bool { return own.has(s.host()) }) {
			o.pinned[i] = names
		}
	}
	return t.keepServed(all) == ""
}

func (o *observed) refusals(keys config.CAKeys) error {
	errs := []error{refuseIfManaged(o.ca.ref, o.ca.Metadata), refusePlaceholderCA(o.ca, keys.Cert, keys.Key)}
	for _, s := range o.leaves {
		if s != o.ca {
			errs = append(errs, refuseIfManaged(s.ref, s.Metadata))
		}
	}
	for _, t := range o.targets {
		errs = append(errs, refuseIfManaged(t.ref, t.metadata))
	}
	return errors.Join(errs...)
}

func (o *observed) state(cfg *config.Config) certs.State {
	state := certs.State{CA: certs.CAState{
		Certs:  o.ca.Data[cfg.CA.SecretKeys.Cert],
		Key:    o.ca.Data[cfg.CA.SecretKeys.Key],
		Record: o.ca.Metadata.Annotations[recordAnnotation],
	}}
	for i, s := range o.leaves {
		state.Leaves = append(state.Leaves, leafState(s, cfg.Certificates[i].SecretKeys))
	}
	for _, t := range o.targets {
		var bundles [][]byte
		for _, s := range t.slots {
			bundles = append(bundles, s.CABundle)
		}
		state.Bundles = append(state.Bundles, bundles)
	}
	return state
}

func leafState(s *secret, keys config.CertificateKeys) certs.LeafState {
	return certs.LeafState{Cert: s.Data[keys.Cert], Key: s.Data[keys.Key], Trust: s.Data[keys.CA]}
}

func certificateSpec(cfg *config.Config, home string) certs.Spec {
	ca := cfg.CA
	spec := certs.Spec{CA: certs.CASpec{
		Object: ca.Ref().String(), Name: ca.Secret, RSA: ca.KeyAlgorithm == config.RSA2048,
		Validity: ca.Validity.Duration, Generation: ca.Generation, MinOverlap: ca.MinOverlap.Duration,
	}}
	for _, c := range cfg.Certificates {
		spec.Leaves = append(spec.Leaves, certs.LeafSpec{
			Object: c.Ref().String(), Name: c.Secret, CommonName: c.CommonName, Organizations: c.Organizations,
			DNSNames: c.Names(home, cfg.ClusterDomain), IPAddresses: c.IPAddresses,
			Server: slices.Contains(c.Usages, config.Server), Client: slices.Contains(c.Usages, config.Client),
			Validity: c.Validity.Duration,
		})
	}
	return spec
}

// certificateAt returns the config's certificate that is stored in a Secret, if any.
func certificateAt(cfg *config.Config, at ref.Ref) *config.Certificate {
	for i := range cfg.Certificates {
		if c := &cfg.Certificates[i]; c.Secret == at.Name && c.Namespace == at.Namespace {
			return c
		}
	}
	return nil
}
