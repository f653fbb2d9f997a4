package bootstrap

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/ref"
	"github.com/slipway-k8s/slipway/internal/report"
	"github.com/slipway-k8s/slipway/internal/retry"
)

const (
	stepVerify = "verify"
	// unreachableGrace is how long replicas may all be unreachable before auto gives up on them.
	unreachableGrace = 10 * time.Second
)

// verifier makes the handshakes of one run.
type verifier struct {
	*run
	names servedNames
	// slots bounds the attempts under way, however many targets there are.
	slots chan struct{}
	// passed holds the servers that are done with, since targets often share one.
	passed sync.Map
}

func (r *run) verify(ctx context.Context) error {
	targets := r.cfg.VerifyTargets()
	if r.noWait != "" {
		for _, t := range targets {
			r.tell(outcome(stepVerify, t.Ref().String(), report.Skipped, "not verified ("+r.noWait+")"))
		}
	}
	if r.noWait != "" || r.plan {
		return nil
	}
	v := &verifier{run: r, names: r.servedNames(), slots: make(chan struct{}, 2*requestsAtOnce)}
	return forEach(ctx, targets, v.verifyTarget)
}

func (v *verifier) verifyTarget(ctx context.Context, wanted config.VerifyTarget) error {
	unreachableSince := map[string]time.Time{}
	return retry.Until(ctx, v.report, func() error {
		v.slots <- struct{}{}
		defer func() { <-v.slots }()
		// The target is read on each attempt: another tool may still be filling its bundle.
		servers, err := v.serversOf(ctx, wanted)
		for i := 0; i < len(servers) && err == nil; i++ {
			err = v.verifyServer(ctx, servers[i], unreachableSince)
		}
		return err
	})
}

// serversOf lists what must answer for a target, each with the bundle to trust.
func (v *verifier) serversOf(ctx context.Context, wanted config.VerifyTarget) ([]clientConfig, error) {
	at := wanted.Ref()
	if at.Resource == ref.Service {
		server := &service{v.kube.NamespaceOr(at.Namespace), at.Name, wanted.Port}
		if obj, err := v.kube.Get(ctx, at); obj == nil {
			return nil, v.orAbsent(wanted, err)
		}
		return []clientConfig{{Service: server, CABundle: v.certificates.Bundle}}, nil
	}
	t, err := v.readTarget(ctx, at, "")
	if err != nil || !t.exists() {
		return nil, v.orAbsent(wanted, err)
	}
	if len(v.cfg.Verify.Targets) == 0 {
		t.keepServed(v.names) // by default, only what Slipway published
	}
	if len(t.slots) == 0 {
		v.tell(outcome(stepVerify, at.String(), report.Skipped, "it calls no server to verify"))
	}
	var servers []clientConfig
	for _, s := range t.slots {
		if len(s.CABundle) == 0 && s.Service != nil {
			return nil, problem.Pending(at.String(), "its caBundle is empty").
				Fix("list it in caBundles, or check that whatever fills it is running and that the installer does not reset it")
		}
		servers = append(servers, s.clientConfig)
	}
	return servers, nil
}

func (v *verifier) orAbsent(wanted config.VerifyTarget, err error) error {
	switch {
	case err != nil:
		return err
	case !wanted.Optional:
		return absent(wanted.Ref())
	}
	v.tell(skippedAbsent(stepVerify, wanted.Ref().String(), true))
	return nil
}

func (v *verifier) verifyServer(ctx context.Context, server clientConfig, unreachableSince map[string]time.Time) error {
	object, port := v.describeServer(server)
	key := [3]string{object, port, string(server.CABundle)}
	if _, done := v.passed.Load(key); done {
		return nil
	}
	addresses, err := v.addressesOf(ctx, server)
	if err != nil {
		return err
	}
	results := handshakeAll(ctx, addresses, server.host(), server.CABundle)
	if err := ctx.Err(); err != nil {
		return problem.Pending(object, "no answer to a TLS handshake: %w", err).Fix(unreachableHint)
	}
	verdict := judgeHandshakes(object, results)
	result := outcome(stepVerify, object, report.Verified, replicas(len(results), len(results)))

	unreachable := len(results) > 0 && !slices.ContainsFunc(results, func(h handshake) bool { return h.connected })
	switch since, seen := unreachableSince[object]; {
	case verdict == nil:
		v.noteStragglers(object, results)
	case !unreachable:
		delete(unreachableSince, object)
		return verdict
	case !seen:
		unreachableSince[object] = time.Now()
		return verdict
	case v.cfg.Verify.Mode == config.VerifyRequired || time.Since(since) < unreachableGrace:
		return verdict
	default:
		v.report.Warn(object, "not verified: no replica can be reached from this pod", unreachableHint)
		result = outcome(stepVerify, object, report.Skipped, "not verified: no replica can be reached from this pod")
	}
	v.passed.Store(key, true)
	v.tell(result)
	return nil
}

// noteStragglers finds a replica whose certificate would lose its trust if the
// earlier CAs were dropped. Its workload may not be in the config at all.
func (v *verifier) noteStragglers(object string, results []handshake) {
	for _, h := range results {
		if v.certificates.Outdates(h.chains) {
			v.straggler.Store(new(h.address + " of " + object + " still serves one; restart it, or list it in workloads"))
		}
	}
}
