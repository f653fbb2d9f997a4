package step

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/ref"
	"github.com/slipway-k8s/slipway/internal/retry"
)

const (
	// jobAnnotation is where the chart keeps the digest of the newest release's Job.
	jobAnnotation = "slipway/job"
	configKey     = "slipway.yaml"
	// releasePoll bounds how long a run waits on after a later release has been applied.
	releasePoll = 2 * time.Second
)

// ErrSuperseded is the cause of a run that stands down, so as not to undo a later release's work.
var ErrSuperseded = errors.New("a later release has taken over")

// Superseded says what showed that.
func Superseded(object, format string, args ...any) error {
	return problem.Failed(object, "%w: %s", ErrSuperseded, fmt.Sprintf(format, args...))
}

// Release is the one that a run belongs to. The zero value is never superseded.
type Release struct {
	// ConfigMap holds the config, and is shared by all releases.
	ConfigMap string
	// Digest is what its annotation slipway/job is for as long as this release is the newest.
	Digest string
}

// Check fails once another release has been applied. Where that cannot be known, the run goes on.
func (r Release) Check(ctx context.Context, client *kube.Client) error {
	_, err := r.IsNewest(ctx, client)
	return err
}

// IsNewest is Check that also reports whether the release is known to be the newest.
func (r Release) IsNewest(ctx context.Context, client *kube.Client) (bool, error) {
	if r.ConfigMap == "" {
		return false, nil
	}
	m, err := ReadConfigMap(ctx, client, ref.ConfigMap.Named("", r.ConfigMap))
	switch newest := m.Metadata.Annotations[jobAnnotation]; {
	case kube.LacksRight(err):
		return false, nil // --release is optional, and so is its right
	case !m.Exists():
		return false, err
	case newest == "":
		return false, problem.Invalid(m.Ref.String(), "it lacks the annotation %s, so this run cannot tell whether its release is the newest", jobAnnotation).
			Fix("keep that annotation as the chart or inject renders it, or remove --release")
	case newest != r.Digest:
		return false, Superseded(m.Ref.String(), "it belongs to another Job now")
	}
	return true, nil
}

// Of returns the newest release if its config is cfg, and otherwise r. It is for a CronJob, whose pods
// mount the newest config even if an upgrade failed before it could give them the newest digest.
func (r Release) Of(ctx context.Context, client *kube.Client, cfg *config.Config) Release {
	if r.ConfigMap == "" {
		return r
	}
	m, _ := ReadConfigMap(ctx, client, ref.ConfigMap.Named("", r.ConfigMap)) // Check reports a failure
	if newest, err := config.Parse(configKey, []byte(m.Data[configKey])); err == nil && newest.Equal(cfg) {
		r.Digest = m.Metadata.Annotations[jobAnnotation]
	}
	return r
}

// WhileCurrent calls run, and stops it once the policy's release is superseded.
func WhileCurrent(ctx context.Context, env Env, run func(context.Context) error) error {
	check := func(ctx context.Context) error { return env.Policy.Release.Check(ctx, env.Kube) }
	if err := env.Until(ctx, func() error { return check(ctx) }); err != nil {
		return err
	}
	polling, ended := context.WithCancel(ctx)
	return Together(ctx,
		func(ctx context.Context) error {
			defer ended()
			return run(ctx)
		},
		func(context.Context) error {
			for retry.Pause(polling, releasePoll); polling.Err() == nil; retry.Pause(polling, releasePoll) {
				if err := check(polling); errors.Is(err, ErrSuperseded) {
					return err
				}
			}
			return nil
		})
}
