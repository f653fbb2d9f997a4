package bootstrap

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/slipway-k8s/slipway/internal/child"
	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/ref"
	"github.com/slipway-k8s/slipway/internal/retry"
)

// childName names a child Job and a database's record. The chart grants rights by these names.
func childName(from *config.From, suffix string) string {
	if from == nil {
		return "slipway-" + suffix
	}
	return child.Name(from.Object.Name, "slipway", suffix)
}

// whyNotRun says why there is no container to clone, or nothing.
func (r *run) whyNotRun(ctx context.Context, from *config.From) (reason string, err error) {
	switch {
	case from == nil:
		return "", nil
	case r.beforeWorkloads:
		return "it runs in " + from.Ref().String() + ", which is not yet applied (prepare mode)", nil
	case !from.Optional:
		return "", nil
	}
	err = retry.Until(ctx, r.report, func() error {
		obj, err := r.kube.Get(ctx, from.Ref())
		if obj == nil && err == nil {
			reason = from.Ref().String() + " does not exist, and is optional"
		}
		return err
	})
	return reason, err
}

func (r *run) runnerFor(ctx context.Context, from *config.From, suffix string) (child.Runner, error) {
	if from == nil {
		return child.Process{Report: r.report}, nil
	}
	job := &child.Job{
		Kube: r.kube, Report: r.report, Name: childName(from, suffix), From: *from,
		OwnAccount: child.OwnAccount(r.kube.NamespaceOr(from.Namespace)),
		ReadSecret: func(ctx context.Context, name string) map[string][]byte {
			return r.readToMask(ctx, ref.Secret.Named(from.Namespace, name))
		},
	}
	if r.cfg.CA == nil || r.cfg.CA.Namespace != from.Namespace {
		return job, nil
	}
	return job, retry.Until(ctx, r.report, func() error {
		s, err := r.readSecret(ctx, r.cfg.CA.Ref())
		job.CA = &child.Guarded{Secret: r.cfg.CA.Secret, Allowed: harmlessKeys(r.cfg, s.Data)}
		return err
	})
}

// harmlessKeys lists what a child may see of the CA's Secret: no private key
// but a certificate's own, since a copy of the CA key may lie under another name.
func harmlessKeys(cfg *config.Config, data map[string][]byte) []string {
	leaf := certificateAt(cfg, cfg.CA.Ref())
	return slices.DeleteFunc(slices.Sorted(maps.Keys(data)), func(key string) bool {
		isLeafKey := leaf != nil && key == leaf.SecretKeys.Key
		return key == cfg.CA.SecretKeys.Key || !isLeafKey && bytes.Contains(data[key], []byte("PRIVATE KEY-----"))
	})
}

// readToMask reads a Secret only if the config names it, so masking needs no rights of its own.
func (r *run) readToMask(ctx context.Context, at ref.Ref) (data map[string][]byte) {
	if !r.cfg.NamesSecret(at) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	err := retry.Until(ctx, r.report, func() error {
		s, err := r.readSecret(ctx, at)
		data = s.Data
		return err
	})
	if err != nil {
		r.report.Warn(at.String(), "its values cannot be masked: "+problem.From(err).Cause.Error(), problem.From(err).Hint)
	}
	return data
}

// againIfLost repeats a command whose pod was evicted. It is for those that run on every sync, and so are safe to repeat.
func againIfLost(run func() error) error {
	const mostAttempts = 3
	for attempt := 1; ; attempt++ {
		if err := run(); !errors.Is(err, child.ErrLost) || attempt == mostAttempts {
			return err
		}
	}
}

func exitsWith(codes ...int) func(child.Result) bool {
	return func(result child.Result) bool { return slices.Contains(codes, result.ExitCode) }
}

// checkResult makes an error of a result that the command does not accept.
func checkResult(cmd child.Command, result child.Result) error {
	if cmd.Accepts(result) {
		return nil
	}
	failure := problem.Failed(cmd.Object, "%s %s", cmd.Step, result.Ending())
	if result.Inspect != "" {
		return failure.Fix("its output is above, and its pod stays until the next run: %s", result.Inspect)
	}
	return failure.Fix("its output is above; correct the cause and run again")
}
