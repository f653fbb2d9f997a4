package bootstrap

import (
	"context"
	"slices"

	"github.com/slipway-k8s/slipway/bootstrap/internal/rollout"
	"github.com/slipway-k8s/slipway/bootstrap/internal/step"
	"github.com/slipway-k8s/slipway/internal/config"
)

// chooseWaiting restarts what needs it, and returns the policy for the rest of the run. The installer
// judges rollouts, and may take no later commit while a run lasts. So a run awaits them only for its own work.
func chooseWaiting(ctx context.Context, env step.Env, known rollout.Known, p progress) (step.Policy, error) {
	workloads, err := rollout.Restart(ctx, env, known)
	isRolling := slices.ContainsFunc(workloads, func(w rollout.Restarted) bool { return w.JudgeRollout() != nil })
	switch {
	case err != nil || !isRolling || env.Policy.NoWait() != "":
		return env.Policy, err
	case !p.needsRollouts(env.Config):
		return env.Policy.NotWaiting("nothing of this run depends on the rollout"), nil
	}
	stuck, err := rollout.FindStuck(ctx, env, workloads)
	switch {
	case stuck == nil || err != nil:
		return env.Policy, err
	case env.Config.Verify.Mode == config.VerifyRequired:
		return env.Policy, stuck
	}
	env.Report.Warn(stuck.Object, stuck.Cause.Error(), stuck.Hint)
	return env.Policy.NotWaiting(stuck.Object + " is stuck"), nil
}

// needsRollouts reports whether the run has something to prove or to do that takes the new pods.
func (p progress) needsRollouts(cfg *config.Config) bool {
	rotates := p.certificates.MoveHeld || p.certificates.DropHeld
	settles := slices.ContainsFunc(cfg.CABundles, func(b config.CABundle) bool { return b.Settle.Duration > 0 })
	proves := p.certificates.Issued || rotates || settles || cfg.Verify.Mode == config.VerifyRequired
	return proves || p.migrated.Unfinished() || p.tasks.AwaitsRollout(cfg) || p.hold.HasKeysToClose()
}
