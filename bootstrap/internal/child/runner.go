package child

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/slipway-k8s/slipway/bootstrap/internal/secrets"
	"github.com/slipway-k8s/slipway/bootstrap/internal/step"
	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/ref"
)

// WhyNotRun says why there is no container to clone, or nothing.
func WhyNotRun(ctx context.Context, env step.Env, object string, from *config.From) (reason string, err error) {
	switch {
	case from == nil:
		return "", nil
	case env.Policy.BeforeWorkloads():
		reason = "it runs in " + from.Ref().String() + ", which is not yet applied (prepare mode)"
		if env.Config.Hold == nil {
			env.Report.Warn(object, "prepare cannot run it, so new pods start before it has run", "add a hold, which keeps them back until sync has run it")
		}
		return reason, nil
	case !from.Optional:
		return "", nil
	}
	err = env.Until(ctx, func() error {
		obj, err := env.Kube.Get(ctx, from.Ref())
		if obj == nil && err == nil {
			reason = from.Ref().String() + " does not exist, and is optional"
		}
		return err
	})
	return reason, err
}

// RunnerFor returns a child Job whose name has that end, or without from a child process.
func RunnerFor(ctx context.Context, env step.Env, from *config.From, suffix string) (Runner, error) {
	if from == nil {
		return Process{Report: env.Report}, nil
	}
	job := &Job{
		Kube: env.Kube, Report: env.Report, Name: config.ChildName(from, suffix), From: *from,
		OwnAccount: OwnAccount(env.Kube.NamespaceOr(from.Namespace)),
		ReadSecret: func(ctx context.Context, name string) map[string][]byte {
			return readToMask(ctx, env, ref.Secret.Named(from.Namespace, name))
		},
	}
	if hold := env.Config.Hold; hold != nil && from.Namespace == "" {
		job.Hold = hold.ConfigMap
	}
	if env.Config.CA == nil || env.Config.CA.Namespace != from.Namespace {
		return job, nil
	}
	return job, env.Until(ctx, func() error {
		s, err := secrets.Read(ctx, env.Kube, env.Config.CA.Ref())
		job.CA = &Guarded{Secret: env.Config.CA.Secret, Allowed: harmlessKeys(env.Config, s.Data)}
		return err
	})
}

// harmlessKeys lists what a child may see of the CA's Secret: no private key
// but a certificate's own, since a copy of the CA key may lie under another name.
func harmlessKeys(cfg *config.Config, data map[string][]byte) []string {
	leaf := secrets.CertificateAt(cfg, cfg.CA.Ref())
	return slices.DeleteFunc(slices.Sorted(maps.Keys(data)), func(key string) bool {
		isLeafKey := leaf != nil && key == leaf.SecretKeys.Key
		return key == cfg.CA.SecretKeys.Key || !isLeafKey && bytes.Contains(data[key], []byte("PRIVATE KEY-----"))
	})
}

// readToMask reads a Secret only if the config names it, so masking needs no rights of its own.
func readToMask(ctx context.Context, env step.Env, at ref.Ref) (data map[string][]byte) {
	if !env.Config.NamesSecret(at) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	err := env.Until(ctx, func() error {
		s, err := secrets.Read(ctx, env.Kube, at)
		data = s.Data
		return err
	})
	if err != nil {
		env.Report.Warn(at.String(), "its values cannot be masked: "+problem.From(err).Cause.Error(), problem.From(err).Hint)
	}
	return data
}

// AgainIfLost repeats a command whose pod was evicted. It is for those that run on every sync, and so are safe to repeat.
func AgainIfLost(run func() error) error {
	const mostAttempts = 3
	for attempt := 1; ; attempt++ {
		if err := run(); !errors.Is(err, ErrLost) || attempt == mostAttempts {
			return err
		}
	}
}

// ExitsWith accepts those codes.
func ExitsWith(codes ...int) func(Result) bool {
	return func(result Result) bool { return slices.Contains(codes, result.ExitCode) }
}

// CheckResult makes an error of a result that the command does not accept.
func CheckResult(cmd Command, result Result) error {
	if cmd.Accepts(result) {
		return nil
	}
	failure := problem.Failed(cmd.Object, "%s %w", cmd.Step, result.Ending())
	if result.Inspect != "" {
		return failure.Fix("%s", result.Advise("its pod stays until the next run: "+result.Inspect))
	}
	return failure.Fix("correct what its output shows, and run again")
}
