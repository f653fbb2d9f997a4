package bootstrap

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-k8s/slipway/bootstrap/internal/reporting"
	"github.com/slipway-k8s/slipway/bootstrap/internal/rollout"
	"github.com/slipway-k8s/slipway/bootstrap/internal/step"
	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/report"
)

// execute gives the steps a config of their own, and a plan the tools that cannot write.
func execute(ctx context.Context, cfg *Config, client *kube.Client, reporter *report.Reporter, o Options) (Result, error) {
	mode := cmp.Or(o.Mode, Sync)
	if mode != Sync && mode != Prepare && mode != Renew {
		return Result{}, problem.Invalid("", "%q is not a mode", mode).Fix("use %s, %s or %s", Sync, Prepare, Renew)
	}
	if mode == Renew {
		o.Release = o.Release.Of(ctx, client, cfg)
	}
	cfg = cfg.Clone()
	if err := cfg.SetHome(client.Namespace()); err != nil {
		return Result{}, err
	}
	cfg.Timeout.Duration = cmp.Or(o.Timeout, cfg.Timeout.Duration)
	policy := step.NewPolicy(mode, o.NoWait, o.Plan, cmp.Or(o.graces, step.DefaultGraces()))
	policy.Release, policy.HoldKey = o.Release, o.HoldKey
	if cfg.Hold != nil {
		policy.HoldKey = cmp.Or(o.HoldKey, cfg.Hold.Key)
	}
	env := step.Env{Config: policy.Scope(*cfg), Policy: policy, Kube: client, Report: reporter, RunID: rand.Text(), Now: time.Now}
	if o.now != nil {
		env.Now = o.now
	}
	if o.Plan {
		env.Kube, env.Applier = client.ReadOnly(), step.Recorder{Report: reporter}
		return plan(ctx, env)
	}
	entry := reporting.NewEntry(env)
	env.OnBegin = entry.Begin
	env.Applier = step.Live{Env: env}

	var p progress
	err := step.WhileCurrent(ctx, env, func(ctx context.Context) (err error) {
		if err := entry.CheckNotPrepared(ctx); err != nil {
			return err
		}
		env, tendErr := tend(ctx, env, cfg)
		p, err = run(ctx, env)
		return errors.Join(tendErr, err)
	})
	if errors.Is(err, step.ErrSuperseded) {
		entry.Withdraw(ctx)
		return Result{Superseded: true}, standDown(env, err)
	}
	err = cmp.Or(err, p.certificates.CheckNotLapsing(env))
	entry.Finish(ctx, p.findings(env, o.Job), problem.Unquoted(err, o.Job.ShowLog(client.Namespace())))
	return Result{}, err
}

// tend looks after the hold in a scheduled run. If an offline migration was cut off, the run goes on as the sync that it needs.
func tend(ctx context.Context, env step.Env, whole *Config) (step.Env, error) {
	if !env.Policy.Scheduled() || env.Config.Hold == nil {
		return env, nil
	}
	cutOff, err := rollout.Tend(ctx, env)
	if cutOff {
		env.Report.Warn(env.Config.Hold.Ref().String(), "an offline migration was cut off, so this run does the work of a sync", "")
		env.Config, env.Policy = whole, env.Policy.AsSync()
	}
	return env, err
}

// standDown says that the run left the rest to a later release, and returns any failure that it had besides.
func standDown(env step.Env, err error) error {
	var failures []error
	for _, p := range problem.All(err) {
		if !errors.Is(p, step.ErrSuperseded) {
			failures = append(failures, p)
			continue
		}
		env.Note("release", p.Object, report.Skipped, "this run stands down, since "+p.Cause.Error())
		env.Report.Warn(p.Object, "this run is superseded, and leaves the rest to the later release", "if that release has no run of its own, run it now")
	}
	return errors.Join(failures...)
}

func (p progress) findings(env step.Env, job Job) reporting.Findings {
	found := reporting.Findings{Certificates: p.certificates.Ends(env.Config), Versions: p.migrated.Versions(), Affected: p.hold.Held()}
	if job.Name != "" {
		found.Affected = append(found.Affected, corev1.ObjectReference{APIVersion: "batch/v1", Kind: "Job", Name: job.Name, UID: types.UID(job.UID)})
	}
	return found
}
