package trust

import (
	"context"
	"errors"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/slipway-k8s/slipway/bootstrap/internal/secrets"
	"github.com/slipway-k8s/slipway/bootstrap/internal/step"
	"github.com/slipway-k8s/slipway/certs"
	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/ref"
	"github.com/slipway-k8s/slipway/internal/report"
)

// recordAnnotation holds certs.CAState.Record on the CA's Secret.
const recordAnnotation = "slipway/ca"

// observed is every object that the certificate steps decide on.
type observed struct {
	ca      *secrets.Secret
	leaves  []*secrets.Secret
	targets []*Target
	// late targets must still arrive. skipped reports those that the step goes on without.
	late    []config.CABundle
	skipped []step.Change
	// pinned holds, by index, the names of each leaf that must keep them for now.
	pinned map[int][]string
	// versions has that of every target, which is empty for an absent one.
	versions map[ref.Ref]string
	// clockChecked says that the API server told its time.
	clockChecked bool
}

func observe(ctx context.Context, env step.Env) (*observed, error) {
	o := &observed{leaves: make([]*secrets.Secret, len(env.Config.Certificates)), pinned: map[int][]string{}, versions: map[ref.Ref]string{}}
	targets := make([]*Target, len(env.Config.CABundles))
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(step.RequestsAtOnce)
	for i, c := range env.Config.Certificates {
		group.Go(func() (err error) {
			o.leaves[i], err = secrets.Read(groupCtx, env.Kube, c.Ref())
			return err
		})
	}
	for i, b := range env.Config.CABundles {
		group.Go(func() (err error) {
			targets[i], err = ReadTarget(groupCtx, env.Kube, b.Ref(), b.Key)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	// The CA is read last, and every write carries the version that was read. So a
	// run with an outdated CA cannot overwrite what a run with a newer one wrote.
	var err error
	if o.ca, err = secrets.Read(ctx, env.Kube, env.Config.CA.Ref()); err != nil {
		return nil, err
	}
	if o.clockChecked, err = checkClock(env); err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(o.leaves, func(s *secrets.Secret) bool { return s.Ref == o.ca.Ref }); i >= 0 {
		o.leaves[i] = o.ca
	}
	env.Report.Hide(string(o.ca.Data[env.Config.CA.SecretKeys.Key]))
	o.sortTargets(env, targets)
	return o, o.refusals(ctx, env)
}

// sortTargets keeps the targets that can be patched now.
func (o *observed) sortTargets(env step.Env, targets []*Target) {
	names := Served(env)
	for i, t := range targets {
		wanted := env.Config.CABundles[i]
		o.versions[t.ref] = t.metadata.ResourceVersion
		warnIfUnsettled(env, wanted, t)
		whole := *t
		unmatched := t.KeepServed(names)
		if unmatched != "" && o.pin(env.Config, &whole) {
			o.targets = append(o.targets, &whole)
		}
		switch {
		case unmatched == "":
			o.targets = append(o.targets, t)
		case env.Policy.Awaits(wanted.Target):
			o.late = append(o.late, wanted)
		case !t.Exists():
			o.skipped = append(o.skipped, step.SkippedAbsent(stepBundles, t.ref.String(), env.Policy.Optional(wanted.Target)))
		default:
			env.Report.Warn(t.ref.String(), unmatched, unmatchedHint)
			o.skipped = append(o.skipped, step.Line(stepBundles, t.ref.String(), report.Skipped, unmatched))
		}
	}
}

// pin keeps the old names on each leaf that serves a target which the config's names
// do not: after a rename that is not applied yet, or a typo. It reports whether there is one.
func (o *observed) pin(cfg *config.Config, t *Target) bool {
	all := ServedNames{}
	for i := 0; i < len(o.leaves) && len(t.Slots) > 0; i++ {
		names, own := o.leaves[i].Leaf(cfg.Certificates[i].SecretKeys).DNSNames(), ServedNames{}
		for _, name := range names {
			own[name], all[name] = true, true
		}
		if slices.ContainsFunc(t.Slots, func(s Slot) bool { return own.has(s.Host()) }) {
			o.pinned[i] = names
		}
	}
	return t.KeepServed(all) == ""
}

func (o *observed) refusals(ctx context.Context, env step.Env) error {
	keys := env.Config.CA.SecretKeys
	errs := []error{refuseIfManaged(ctx, env.Kube, o.ca.Ref, o.ca.Metadata), refusePlaceholderCA(o.ca, keys.Cert, keys.Key)}
	for _, s := range o.leaves {
		errs = append(errs, s.CheckNotContested(env))
		if s != o.ca {
			errs = append(errs, refuseIfManaged(ctx, env.Kube, s.Ref, s.Metadata))
		}
	}
	for _, t := range o.targets {
		errs = append(errs, refuseIfManaged(ctx, env.Kube, t.ref, t.metadata))
	}
	return errors.Join(errs...)
}

func (o *observed) state(cfg *config.Config, pods Pods) certs.State {
	state := certs.State{Loaded: pods.Loaded, Verified: pods.Verified, ClockChecked: o.clockChecked, Annotations: o.ca.Metadata.Annotations, CA: certs.CAState{
		Certs:  o.ca.Data[cfg.CA.SecretKeys.Cert],
		Key:    o.ca.Data[cfg.CA.SecretKeys.Key],
		Record: o.ca.Metadata.Annotations[recordAnnotation],
	}}
	state.MadeByTool = o.madeByTool(cfg.CA.SecretKeys.Key)
	for i, s := range o.leaves {
		state.Leaves = append(state.Leaves, s.Leaf(cfg.Certificates[i].SecretKeys))
	}
	for i, t := range o.targets {
		if t.ref.Resource == ref.ConfigMap {
			state.Shared = append(state.Shared, t.shared(i))
		}
		var bundles [][]byte
		for _, s := range t.Slots {
			bundles = append(bundles, s.CABundle)
		}
		state.Bundles = append(state.Bundles, bundles)
	}
	return state
}

func (o *observed) spec(env step.Env) certs.Spec {
	cfg, ca := env.Config, env.Config.CA
	id := func(at ref.Ref) string { return env.Kube.NamespaceOr(at.Namespace) + "/" + at.Name }
	// A certificate's ID leaves out the CA's own namespace, so that a backup can be restored to another.
	beside := env.Kube.NamespaceOr(ca.Namespace) + "/"
	spec := certs.Spec{CA: certs.CASpec{
		Object: ca.Ref().String(), ID: id(ca.Ref()), Name: ca.Secret, RSA: ca.KeyAlgorithm == config.RSA2048,
		Validity: ca.Validity.Duration, Generation: ca.Generation, MinOverlap: ca.MinOverlap.Duration, Supplied: ca.Supplied,
	}}
	for _, c := range cfg.Certificates {
		spec.Leaves = append(spec.Leaves, certs.LeafSpec{
			Object: c.Ref().String(), ID: strings.TrimPrefix(id(c.Ref()), beside), Name: c.Secret, CommonName: c.CommonName, Organizations: c.Organizations,
			DNSNames: c.Names(env.Kube.Namespace(), cfg.ClusterDomain), IPAddresses: c.IPAddresses,
			Server: c.Allows(config.Server), Client: c.Allows(config.Client), Unrestricted: c.Allows(config.AnyUsage),
			Validity: c.Validity.Duration, Algorithm: certs.Algorithm(c.KeyAlgorithm), Encoding: certs.Encoding(c.KeyEncoding),
		})
	}
	for i, names := range o.pinned {
		spec.Leaves[i].DNSNames = names
	}
	return spec
}
