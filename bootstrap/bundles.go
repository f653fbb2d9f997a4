package bootstrap

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/ref"
	"github.com/slipway-k8s/slipway/internal/report"
)

const (
	stepBundles = "caBundles"
	// renameGrace is how long a target may call a server that no certificate
	// names. Installers create the Job before they update webhook configurations.
	renameGrace = 15 * time.Second
)

func (r *run) servedNames() servedNames {
	names := servedNames{}
	for _, c := range r.cfg.Certificates {
		if !slices.Contains(c.Usages, config.Server) {
			continue
		}
		for _, name := range c.Names(r.kube.Namespace(), r.cfg.ClusterDomain) {
			names[name] = true
		}
		for _, address := range c.IPAddresses {
			names[address.String()] = true
		}
	}
	return names
}

func (r *run) readTarget(ctx context.Context, at ref.Ref, key string) (*target, error) {
	obj, err := r.kube.Get(ctx, at)
	if err != nil {
		return nil, err
	}
	return decodeTarget(at, key, obj)
}

// writeBundle returns the change that publishes the bundle in a target.
func (r *run) writeBundle(t *target, bundle []byte, reason string) (change, error) {
	switch {
	case t.immutable:
		return change{}, immutable(t.ref)
	case t.insecure:
		return change{}, problem.Refused(t.ref.String(), "it sets insecureSkipTLSVerify, which rules out a caBundle").
			Fix("remove insecureSkipTLSVerify from its manifest")
	case !t.exists():
		return outcome(stepBundles, t.ref.String(), report.Created, "").by(func(ctx context.Context) error {
			_, err := r.create(ctx, t.ref, map[string]any{"metadata": metadata{Labels: ownLabels()}, "data": map[string]string{t.key: string(bundle)}})
			return err
		}), nil
	}
	junk := func(s slot) bool { return len(s.CABundle) > 0 && !bytes.Contains(s.CABundle, []byte("CERTIFICATE")) }
	if t.applied || slices.ContainsFunc(t.slots, junk) {
		field := "caBundle"
		if t.key != "" {
			field = t.key
		}
		r.warnOfPlaceholder(t.ref, field, t.ignoreRule())
	}
	return outcome(stepBundles, t.ref.String(), report.Updated, reason).by(func(ctx context.Context) error {
		kind, patch := t.patch(bundle)
		obj, err := r.kube.Patch(ctx, t.ref, kind, patch)
		if err == nil {
			t.metadata.ResourceVersion = obj.GetResourceVersion()
		}
		return err
	}), nil
}

// awaitTargets publishes the bundle in each target that was not there yet, as it arrives.
func (r *run) awaitTargets(ctx context.Context) error {
	names := r.servedNames()
	var unmatchedSince sync.Map
	for len(r.late) > 0 && !r.plan {
		untilAny, arrived := context.WithCancel(ctx)
		err := forEach(untilAny, r.late, func(ctx context.Context, late config.CABundle) error {
			_, err := r.kube.Await(ctx, r.report, late.Ref(), func(obj *kube.Object) error {
				return judgeTarget(late.Ref(), obj, names, &unmatchedSince)
			})
			if err == nil {
				arrived()
			}
			return err
		})
		arrived()
		if err != nil && (ctx.Err() != nil || !errors.Is(err, context.Canceled)) {
			return err
		}
		if err := r.syncCertificates(ctx); err != nil {
			return err
		}
	}
	return nil
}

// judgeTarget returns nil once the target can be patched.
func judgeTarget(at ref.Ref, obj *kube.Object, names servedNames, unmatchedSince *sync.Map) error {
	if obj == nil {
		return absent(at)
	}
	t, err := decodeTarget(at, "", obj)
	if err != nil {
		return err
	}
	unmatched := t.keepServed(names)
	if unmatched == "" {
		return nil
	}
	p := problem.Pending(at.String(), "%s", unmatched).Fix(unmatchedHint)
	if since, _ := unmatchedSince.LoadOrStore(at, time.Now()); time.Since(since.(time.Time)) >= renameGrace {
		p.Class = problem.ClassFailed
	}
	return p
}

const unmatchedHint = "add its Service to a certificate's services, in the Service's namespace, or its URL's host to dnsNames"

func absent(at ref.Ref) error {
	return problem.Pending(at.String(), "it does not exist").
		Fix("check its name and namespace, and that it is applied no later than this Job (under Argo CD: not in a later wave); " +
			"if it may be absent, set optional: true")
}

// skippedAbsent reports an object that a step went on without.
func skippedAbsent(step, object string, optional bool) change {
	if optional {
		return outcome(step, object, report.Skipped, "it does not exist")
	}
	return outcome(step, object, report.Skipped, "it does not exist; a run would wait for it")
}
