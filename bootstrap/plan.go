package bootstrap

import (
	"context"
	"errors"
	"maps"

	"github.com/slipway-k8s/slipway/bootstrap/internal/databases"
	"github.com/slipway-k8s/slipway/bootstrap/internal/objects"
	"github.com/slipway-k8s/slipway/bootstrap/internal/rollout"
	"github.com/slipway-k8s/slipway/bootstrap/internal/secrets"
	"github.com/slipway-k8s/slipway/bootstrap/internal/step"
	"github.com/slipway-k8s/slipway/bootstrap/internal/tasks"
	"github.com/slipway-k8s/slipway/bootstrap/internal/trust"
	"github.com/slipway-k8s/slipway/bootstrap/internal/verify"
	"github.com/slipway-k8s/slipway/internal/config"
)

// plan follows the order of a run, without the steps that only wait. A step that acts
// outside the cluster, where the read-only client would not stop it, has a preview instead.
func plan(ctx context.Context, env step.Env) (Result, error) {
	sources, err := databases.Open(env)
	if err := errors.Join(err, rollout.CheckHoldKey(env)); err != nil {
		return Result{}, err
	}
	if err := objects.RemoveExemptions(ctx, env); err != nil {
		return Result{}, err
	}
	generated, err := secrets.Generate(ctx, env)
	if err != nil {
		return Result{}, err
	}
	unwritten := generated.Unwritten
	env.Replaced = generated.Replaced
	certificates, leaves, err := trust.Preview(ctx, env)
	if err != nil {
		return Result{}, err
	}
	maps.Copy(unwritten, leaves)
	schedule, err := tasks.Begin(ctx, env)
	if err != nil {
		return Result{}, err
	}
	if err := objects.Create(ctx, env); err != nil {
		return Result{}, err
	}
	if err := objects.PreviewWaits(ctx, env); err != nil {
		return Result{}, err
	}
	hold, err := rollout.AwaitHold(ctx, env)
	if err == nil && env.Policy.Scheduled() {
		err = hold.Settle(ctx, env)
	}
	if err != nil {
		return Result{}, err
	}
	closedKey := hold.ClosedKey()
	migrated, err := databases.Preview(ctx, env, sources, hold)
	if err != nil {
		return Result{}, err
	}
	if err := schedule.Run(ctx, env, config.Before); err != nil {
		return Result{}, err
	}
	known := rollout.Known{Unwritten: unwritten, Schemas: migrated.Schemas(), ClosedKey: closedKey}
	if err := hold.Preview(ctx, env, known); err != nil {
		return Result{}, err
	}
	if err := schedule.Run(ctx, env, config.Beside); err != nil {
		return Result{}, err
	}
	workloads, err := rollout.Restart(ctx, env, known)
	if err == nil {
		err = schedule.Run(ctx, env, config.After)
	}
	if err == nil && env.Policy.NoWait() != "" {
		noteNotAwaited(env, certificates, workloads)
	}
	return Result{Unread: migrated.Unread()}, err
}

// noteNotAwaited lists what a run that does not wait would leave undone.
func noteNotAwaited(env step.Env, certificates trust.Result, workloads []rollout.Restarted) {
	rollout.NoteNotAwaited(env, workloads)
	if certificates.MoveHeld {
		trust.NoteHeld(env, moveHeld, env.Policy.NoWait())
	}
	verify.NoteNotVerified(env)
	if certificates.DropHeld {
		trust.NoteHeld(env, dropHeld, env.Policy.NoWait())
	}
}
