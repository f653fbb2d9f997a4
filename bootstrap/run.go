package bootstrap

import (
	"context"
	"errors"

	"github.com/slipway-k8s/slipway/bootstrap/internal/databases"
	"github.com/slipway-k8s/slipway/bootstrap/internal/objects"
	"github.com/slipway-k8s/slipway/bootstrap/internal/rollout"
	"github.com/slipway-k8s/slipway/bootstrap/internal/secrets"
	"github.com/slipway-k8s/slipway/bootstrap/internal/step"
	"github.com/slipway-k8s/slipway/bootstrap/internal/tasks"
	"github.com/slipway-k8s/slipway/bootstrap/internal/trust"
	"github.com/slipway-k8s/slipway/internal/config"
)

// progress is what the steps of a run have returned. After a failure, it is as far as they came.
type progress struct {
	certificates trust.Result
	hold         rollout.Hold
	migrated     databases.Result
	tasks        tasks.Schedule
}

// run is the order of a run.
func run(ctx context.Context, env step.Env) (p progress, err error) {
	sources, err := databases.Open(env)
	if err := errors.Join(err, rollout.CheckHoldKey(env)); err != nil {
		return p, err
	}
	if err := objects.RemoveExemptions(ctx, env); err != nil {
		return p, err
	}
	generated, err := secrets.Generate(ctx, trust.RepairingFirst(env))
	if err != nil {
		return p, err
	}
	unwritten := generated.Unwritten
	env.Replaced = generated.Replaced
	if p.certificates, err = trust.Sync(ctx, env, trust.Result{}, trust.Pods{}); err != nil {
		return p, err
	}
	// A late target may depend on the steps beside it, and they on its bundle.
	err = step.Together(ctx,
		func(ctx context.Context) (err error) {
			p.certificates, err = trust.AwaitTargets(ctx, env, p.certificates)
			return err
		},
		func(ctx context.Context) (err error) {
			if p.tasks, err = tasks.Begin(ctx, env); err != nil {
				return err
			}
			if p.hold, p.migrated, err = release(ctx, env, sources, unwritten, p.tasks); err != nil {
				return err
			}
			return p.tasks.Run(ctx, env, config.Beside)
		})
	if err != nil {
		return p, err
	}
	known := rollout.Known{Unwritten: unwritten, Schemas: p.migrated.Schemas()}
	if env.Policy, err = chooseWaiting(ctx, env, known, p); err != nil {
		return p, err
	}
	loop := newRotation(env, known)
	serving, err := loop.serve(ctx, p.certificates)
	if p.certificates = serving.certificates; err != nil {
		return p, err
	}
	if err := objects.Admit(ctx, env); err != nil {
		return p, err
	}
	if p.migrated, err = databases.Finish(ctx, env, p.migrated); err != nil {
		return p, err
	}
	if err := p.tasks.Run(ctx, env, config.After); err != nil {
		return p, err
	}
	if err := p.hold.CloseKeys(ctx, env); err != nil {
		return p, err
	}
	serving, err = loop.conclude(ctx, serving)
	p.certificates = serving.certificates
	return p, err
}

// release does all that new pods need, and then lets the held ones start.
func release(
	ctx context.Context, env step.Env, sources databases.Sources, unwritten secrets.Unwritten, schedule tasks.Schedule,
) (hold rollout.Hold, migrated databases.Result, err error) {
	if err := rollout.RestartEarly(ctx, env, unwritten); err != nil {
		return hold, nil, err
	}
	err = step.Together(ctx,
		func(ctx context.Context) error { return objects.Create(ctx, env) },
		func(ctx context.Context) error { return objects.WaitFor(ctx, env) },
		func(ctx context.Context) (err error) {
			if env.Policy.Scheduled() {
				return nil // it has tended the hold already
			}
			if hold, err = rollout.AwaitHold(ctx, env); err != nil {
				return err
			}
			return hold.AwaitRecreate(ctx, env)
		})
	if err != nil {
		return hold, nil, err
	}
	if migrated, err = databases.Migrate(ctx, env, sources, hold); err == nil {
		err = schedule.Run(ctx, env, config.Before)
	}
	if err != nil {
		return hold, migrated, hold.Explain(ctx, env, err)
	}
	return hold, migrated, hold.Open(ctx, env, rollout.Known{Unwritten: unwritten, Schemas: migrated.Schemas()})
}
