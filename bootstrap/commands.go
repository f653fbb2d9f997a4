package bootstrap

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/internal/child"
	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/report"
	"github.com/slipway-k8s/slipway/migrate"
)

// selfMigration is one database's commands, from the first status to finish.
type selfMigration struct {
	*run
	db     config.Database
	object string
	runner child.Runner
	// images names the image that the commands run in, once that is known.
	images []string
}

// migrateByCommands lets the application migrate itself, and returns the schema's digest.
func (r *run) migrateByCommands(ctx context.Context, db config.Database) (string, error) {
	m := &selfMigration{run: r, db: db, object: "database/" + db.Name}
	skipped, err := r.whyNotRun(ctx, db.Commands.From)
	switch {
	case err != nil:
		return "", err
	case skipped != "":
		r.tell(outcome(stepDatabases, m.object, report.Skipped, skipped))
		if r.beforeWorkloads {
			return "", nil // no workload is restarted for a schema
		}
	case r.plan:
		r.tell(outcome(stepDatabases, m.object, report.Skipped, "a plan runs no command, so what it needs is not known"))
	default:
		if m.runner, err = r.runnerFor(ctx, db.Commands.From, db.Name); err != nil {
			return "", err
		}
		if err := r.withDatabase(ctx, db, m.upgrade); err != nil {
			return "", err
		}
	}
	// This is read last, since another run may have done the work.
	record, err := m.readRecord(ctx)
	return record.Data.Revision, err
}

// upgrade does what must come before the rollout.
func (m *selfMigration) upgrade(ctx context.Context) error {
	if m.db.Commands.Status == nil {
		if m.db.Commands.Finish != nil {
			m.unfinished = append(m.unfinished, m)
		}
		return m.runBlind(ctx, stepDatabases, config.NeedsUpgrade)
	}
	before, err := m.readRecord(ctx)
	if err != nil {
		return err
	}
	need, ran, err := m.obeyStatus(ctx, migrate.NextBeforeRollout, func(command config.Need) error {
		if command == config.NeedsFinish {
			return m.awaitEarlierRelease(ctx)
		}
		return m.recordMigration(ctx, before)
	})
	if err != nil {
		return err
	}
	if need == config.NeedsFinish {
		m.unfinished = append(m.unfinished, m)
	}
	m.tellRan(stepDatabases, ran)
	return nil
}

// obeyStatus runs the commands that status asks for, each after prepare, and returns its last answer.
func (m *selfMigration) obeyStatus(
	ctx context.Context, next func(config.Need, []config.Need) (config.Need, error), prepare func(config.Need) error,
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
			m.report.Warn(m.object, fmt.Sprintf("status asks for %s again", command), "")
			pause(ctx, time.Second) // whoever has the tool's own lock may be nearly done
		}
		if err := prepare(command); err != nil {
			return "", nil, err
		}
		// Of a command that was overtaken or cut short, status tells more than a guess would.
		switch err := m.execute(ctx, command); {
		case errors.Is(err, child.ErrOvertaken):
		case errors.Is(err, child.ErrLost):
			m.report.Warn(m.object, problem.From(err).Cause.Error(), "")
			fallthrough
		case err == nil:
			ran = append(ran, command)
		default:
			return "", nil, err
		}
	}
}

func (m *selfMigration) execute(ctx context.Context, command config.Need) error {
	c := m.db.Commands
	if c.From == nil && m.db.Connection == nil {
		m.report.Warn(m.object, "nothing keeps two runs from migrating at once", "add connection for a lock, or use from")
	}
	argv := map[config.Need][]string{config.NeedsInit: c.Init, config.NeedsUpgrade: c.Upgrade, config.NeedsFinish: c.Finish}[command]
	cmd := child.Command{Object: m.object, Step: string(command), Argv: argv, Accepts: exitsWith(0)}
	if c.Status != nil {
		cmd.AskedBy = statusStep
	}
	result, err := m.runner.Run(ctx, cmd)
	if err != nil {
		return err
	}
	m.images = result.Images
	return checkResult(cmd, result)
}

// runBlind runs a command that has no status to ask for it or to confirm it.
func (m *selfMigration) runBlind(ctx context.Context, step string, command config.Need) error {
	if err := againIfLost(func() error { return m.execute(ctx, command) }); err != nil {
		return err
	}
	m.tell(outcome(step, m.object, report.Ran, string(command)))
	return nil
}

func (m *selfMigration) tellRan(step string, ran []config.Need) {
	if len(ran) == 0 {
		m.tell(outcome(step, m.object, report.Unchanged, ""))
		return
	}
	var names []string
	for _, command := range slices.Compact(ran) {
		names = append(names, string(command))
	}
	m.tell(outcome(step, m.object, report.Migrated, "ran "+strings.Join(names, ", then ")))
}
