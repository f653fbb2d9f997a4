package databases

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/bootstrap/internal/child"
	"github.com/slipway-k8s/slipway/bootstrap/internal/rollout"
	"github.com/slipway-k8s/slipway/bootstrap/internal/step"
	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/report"
	"github.com/slipway-k8s/slipway/internal/retry"
	"github.com/slipway-k8s/slipway/migrate"
)

// commands runs one database's commands.
type commands struct {
	author author
	env    step.Env
	hold   rollout.Hold
	db     config.Database
	object string
	runner child.Runner
	// images names the image that the commands run in, once that is known.
	images []string
	// imageID is the runtime's word for it, if a child Job ran.
	imageID string
	// before is the catalog as the run found it under the lock. It is nil without a hold and a connection.
	before migrate.Catalog
	// offlineWork is set while the pods are stopped for these commands.
	offlineWork string
}

// migrateByCommands lets the application migrate itself.
func migrateByCommands(ctx context.Context, env step.Env, hold rollout.Hold, db config.Database) (Migrated, error) {
	m := &commands{author: author{db.Name, hold.Key(), env.RunID}, env: env, hold: hold, db: db, object: objectName(db)}
	skipped, err := child.WhyNotRun(ctx, env, m.object, db.Commands.From)
	if err != nil {
		return Migrated{}, err
	}
	if skipped != "" {
		return m.skip(ctx, skipped)
	}
	if m.runner, err = child.RunnerFor(ctx, env, db.Commands.From, db.Name); err != nil {
		return Migrated{}, err
	}
	var need config.Need
	var ran []config.Need
	err = m.watched(ctx, config.NeedsUpgrade, func(ctx context.Context) (err error) {
		need, ran, err = m.upgrade(ctx)
		return err
	})
	if err != nil {
		return Migrated{}, err
	}
	// This is read last, since another run may have done the work.
	result, err := m.state(ctx)
	result.Upgraded = slices.Contains(ran, config.NeedsUpgrade) && !slices.Contains(ran, config.NeedsInit)
	if result.MaybeUpgraded = db.Commands.Status == nil; result.MaybeUpgraded && err == nil {
		result.Image, err = m.imageThatRan(ctx)
	}
	if need == config.NeedsFinish {
		result.finish = func(ctx context.Context) (string, error) { return "", m.finish(ctx) }
	}
	return result, err
}

func previewCommands(ctx context.Context, env step.Env, db config.Database) (Migrated, error) {
	m := &commands{env: env, db: db, object: objectName(db)}
	skipped, err := child.WhyNotRun(ctx, env, m.object, db.Commands.From)
	if err != nil {
		return Migrated{}, err
	}
	return m.skip(ctx, cmp.Or(skipped, "a plan runs no command, so what it needs is not known"))
}

func (m *commands) skip(ctx context.Context, reason string) (Migrated, error) {
	m.env.Note(stepDatabases, m.object, report.Skipped, reason)
	if m.env.Policy.BeforeWorkloads() && m.db.Commands.From != nil {
		return Migrated{}, nil // prepare has no right to the record, and no use for it
	}
	return m.state(ctx)
}

func (m *commands) state(ctx context.Context) (Migrated, error) {
	record, err := m.readRecord(ctx)
	reread := func(ctx context.Context) (string, error) {
		now, err := m.readRecord(ctx)
		// A new revision by the same image is only that of a run beside this one.
		if err == nil && now.Exists() && record.Exists() && now.Data[imagesKey] != record.Data[imagesKey] {
			warnOfLaterSchema(m.env, m.db, "it has been migrated by "+now.Data[imagesKey])
		}
		return now.Data[revisionKey], err
	}
	return Migrated{Schema: rollout.Schema{Digest: record.Data[revisionKey], Reread: reread}, version: record.Data[revisionKey]}, err
}

// withLock calls work once the database, if it has a connection, is up and
// Slipway's own lock is held. Losing the lock cancels work's context.
func (m *commands) withLock(ctx context.Context, work func(context.Context, *migrate.Lock) error) error {
	if m.db.Connection == nil {
		return work(ctx, nil)
	}
	return connect(m.env, m.db).WithLock(ctx, func(ctx context.Context, lock migrate.Lock) error { return work(ctx, &lock) })
}

// upgrade does what must come before the rollout, and returns what is needed after it and what status asked for.
func (m *commands) upgrade(ctx context.Context) (need config.Need, ran []config.Need, err error) {
	if m.db.Commands.Status == nil {
		if m.db.Commands.Finish != nil {
			need = config.NeedsFinish
		}
		if err := m.begin(ctx); err != nil {
			return "", nil, err
		}
		return need, nil, m.runWithoutStatus(ctx, stepDatabases, config.NeedsUpgrade)
	}
	before, err := m.readRecord(ctx)
	if err != nil {
		return "", nil, err
	}
	need, ran, err = m.obeyStatus(ctx, migrate.NextBeforeRollout, func(command config.Need) error {
		if command == config.NeedsFinish {
			return m.beforeEarlierFinish(ctx)
		}
		if err := m.begin(ctx); err != nil {
			return err
		}
		return m.recordMigration(ctx, before)
	})
	if err == nil {
		m.reportRan(stepDatabases, ran)
	}
	return need, ran, err
}

// obeyStatus runs the commands that status asks for, each after calling before, and returns its last answer.
func (m *commands) obeyStatus(
	ctx context.Context, next func(config.Need, []config.Need) (config.Need, error), before func(config.Need) error,
) (need config.Need, ran []config.Need, err error) {
	for {
		if need, err = m.status(ctx); err != nil {
			return "", nil, err
		}
		command, err := next(need, ran)
		if err != nil {
			p := *problem.From(err)
			p.Object = m.object
			return "", nil, &p
		}
		if command == "" {
			return need, ran, nil
		}
		if slices.Contains(ran, command) {
			m.env.Report.Warn(m.object, fmt.Sprintf("status asks for %s again", command), "")
			retry.Pause(ctx, time.Second) // whoever has the tool's own lock may be nearly done
		}
		if err := before(command); err != nil {
			return "", nil, err
		}
		// Of a command that was overtaken or cut short, status tells more than a guess would.
		switch err := m.execute(ctx, command); {
		case errors.Is(err, child.ErrOvertaken):
		case errors.Is(err, child.ErrLost):
			m.env.Report.Warn(m.object, problem.From(err).Cause.Error(), "")
			fallthrough
		case err == nil:
			ran = append(ran, command)
		default:
			return "", nil, err
		}
	}
}

func (m *commands) execute(ctx context.Context, command config.Need) error {
	if err := retry.Stopped(ctx); err != nil {
		return err
	}
	m.env.Begin(ctx)
	c := m.db.Commands
	if c.From == nil && m.db.Connection == nil {
		m.env.Report.Warn(m.object, "nothing keeps two runs from migrating at once", "add connection for a lock, or use from")
	}
	argv := map[config.Need][]string{config.NeedsInit: c.Init, config.NeedsUpgrade: c.Upgrade, config.NeedsFinish: c.Finish}[command]
	cmd := child.Command{Object: m.object, Step: string(command), Argv: argv, Accepts: child.ExitsWith(0), IsUrgent: m.offlineWork != ""}
	if c.Status != nil {
		cmd.AskedBy, cmd.IsConclusive = statusStep, func(code int) bool { return code == 0 } // status checks it
	}
	result, err := m.runner.Run(ctx, cmd)
	if err != nil {
		return err
	}
	m.images, m.imageID = result.Images, result.ImageID
	return child.CheckResult(cmd, result)
}

// runWithoutStatus runs a command that has no status to ask for it or to confirm it.
func (m *commands) runWithoutStatus(ctx context.Context, stepName string, command config.Need) error {
	if err := child.AgainIfLost(func() error { return m.execute(ctx, command) }); err != nil {
		return err
	}
	m.env.Note(stepName, m.object, report.Ran, string(command))
	return nil
}

func (m *commands) reportRan(stepName string, ran []config.Need) {
	if len(ran) == 0 {
		m.env.Note(stepName, m.object, report.Unchanged, "")
		return
	}
	var names []string
	for _, command := range slices.Compact(ran) {
		names = append(names, string(command))
	}
	m.env.Note(stepName, m.object, report.Migrated, "ran "+strings.Join(names, ", then "))
}
