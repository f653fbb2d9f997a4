package databases

import (
	"cmp"
	"context"
	"errors"

	"github.com/slipway-k8s/slipway/bootstrap/internal/keys"
	"github.com/slipway-k8s/slipway/bootstrap/internal/rollout"
	"github.com/slipway-k8s/slipway/bootstrap/internal/secrets"
	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/migrate"
)

// watched calls work under the lock. With a hold, it keeps the book of what the commands take away.
// Only a connection shows that, as the difference between two catalogs.
func (m *commands) watched(ctx context.Context, command config.Need, work func(context.Context) error) error {
	return m.withLock(ctx, func(ctx context.Context, lock *migrate.Lock) (err error) {
		if m.before = nil; lock != nil && m.env.Config.Hold != nil {
			if m.before, err = lock.Catalog(ctx); err != nil {
				return err
			}
		}
		if err := m.checkFit(ctx); err != nil {
			return err
		}
		failure := work(ctx)
		if m.before == nil || !m.runner.IsIdle() {
			return failure
		}
		now, err := lock.Catalog(context.WithoutCancel(ctx))
		if err == nil {
			err = m.conclude(ctx, command, now, failure)
		}
		return cmp.Or(failure, err)
	})
}

func (m *commands) checkFit(ctx context.Context) error {
	return m.hold.Amend(ctx, m.env, func(book *keys.Book) error {
		if m.before != nil {
			m.author.reviewCatalog(book, m.before)
		}
		return m.hold.CheckFit(m.env, book, m.db.Name, nil)
	})
}

// begin comes before init or upgrade. It stores the catalog, so that the next run can tell what a killed one did,
// and stops the pods for offline commands. With no status, only a new key shows that there may be work.
func (m *commands) begin(ctx context.Context) error {
	c := m.db.Commands
	if len(m.before) == 0 || c.Status == nil && m.hold.Book().HasServed(m.hold.Key()) {
		return nil
	}
	if c.Offline {
		if err := m.hold.CheckStoppable(ctx, m.env, m.db.Name, "upgrade"); err != nil {
			return err
		}
	}
	work := secrets.Digest(map[string]string{"key": m.hold.Key(), "database": m.db.Name})
	err := m.hold.Amend(ctx, m.env, func(book *keys.Book) (err error) {
		if c.Offline {
			err = m.hold.Stop(m.env, book, m.db.Name, work)
		}
		r := m.author.removal()
		r.Command, r.Before, r.Offline, r.Running = string(config.NeedsUpgrade), m.before, c.Offline, true
		book.Note(r, c.RemovesUnused)
		return err
	})
	if err != nil || !c.Offline {
		return err
	}
	m.offlineWork = work
	return m.hold.StopPods(ctx, m.env, m.db.Name)
}

// noteFinish comes before finish, which by its nature takes away what older code uses.
// One that an earlier release owes spares that release.
func (m *commands) noteFinish(ctx context.Context, command config.Need) error {
	return m.hold.Amend(ctx, m.env, func(book *keys.Book) error {
		r := m.author.removal()
		r.Command = string(command)
		book.Note(r, m.db.Commands.RemovesUnused || command == config.NeedsFinishFirst)
		return nil
	})
}

func (m *commands) conclude(ctx context.Context, command config.Need, now migrate.Catalog, failure error) error {
	// With no status and no new key, the catalog is the only sign of a migration.
	var errs []error
	if m.db.Commands.Status == nil && command == config.NeedsUpgrade && m.hold.ClosedKey() == "" && !sameCatalog(m.before, now) && failure == nil {
		errs = append(errs, rollout.Outdate(ctx, m.env, m.db.Name, rollout.Schema{ID: identify(m.db)}))
	}
	work := m.offlineWork
	m.offlineWork = ""
	return errors.Join(append(errs, m.hold.Conclude(ctx, m.env, work, failure, func(book *keys.Book) {
		m.author.concludeCommands(book, m.before, now, failure == nil)
		if r := m.author.removal(); len(m.before.Removed(now)) > 0 {
			r.Command, r.Names = string(command), namesOf(m.before.Removed(now))
			book.Note(r, m.db.Commands.RemovesUnused)
		}
	}))...)
}
