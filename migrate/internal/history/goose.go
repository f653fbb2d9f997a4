package history

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pressly/goose/v3/database"

	"github.com/slipway-k8s/slipway/internal/lazy"
	"github.com/slipway-k8s/slipway/migrate/internal/engine"
	"github.com/slipway-k8s/slipway/migrate/internal/script"
)

// The keys of goose's session locker, since 3.26 and before it.
const (
	gooseLockKey    = 4097083626
	gooseOldLockKey = 5887940537704921958
)

// gooseLeaseTable is where goose's table locker, its only one for MySQL, keeps a lease.
const gooseLeaseTable = "goose_lock"

type goose struct{}

func (goose) Name() script.Format { return script.Goose }
func (goose) NewestOnly() bool    { return false }

func (goose) Owns(file File) bool {
	return file.Version > 0 && file.Kind != Loose
}

var bareName = lazy.MustCompile(`^[\w$.]+$`)

func (goose) tableName(setting string, s engine.Server) string {
	if s.Dialect == script.Postgres && bareName.MatchString(setting) {
		return strings.ToLower(setting) // goose does not quote it
	}
	return cmp.Or(setting, "goose_db_version")
}

func (goose) hasColumns(columns []string) bool {
	return hasAll(columns, "id", "version_id", "is_applied", "tstamp")
}

func (goose) lockKeys(s engine.Server, _ engine.Table) []int64 {
	if s.Dialect != script.Postgres {
		return nil
	}
	return []int64{gooseLockKey, gooseOldLockKey}
}

// checkLease is pending while goose holds its lock that lives in a table.
func (goose) checkLease(ctx context.Context, s engine.Session, t engine.Table) error {
	leases := s.Table(t.Schema, gooseLeaseTable)
	columns, err := s.Columns(ctx, leases)
	if err != nil || !slices.Contains(columns, "lease_expires_at") {
		return err
	}
	var holder sql.NullString
	err = s.QueryRowContext(ctx, "SELECT locked_by FROM "+leases.Quoted+" WHERE locked AND lease_expires_at > CURRENT_TIMESTAMP").Scan(&holder)
	if errors.Is(err, sql.ErrNoRows) {
		return nil
	}
	if err != nil {
		return err
	}
	return engine.LockedBy("goose instance " + holder.String + ", in the table " + gooseLeaseTable)
}

func (goose) read(ctx context.Context, s engine.Session, t engine.Table) (h History, err error) {
	var version int64
	var isApplied bool
	err = s.Each(ctx, "SELECT version_id, is_applied FROM "+t.Quoted+" ORDER BY id", nil, func() {
		h.Ready = true
		if !isApplied { // early releases of goose noted a rollback with a further row
			h.Versions = slices.DeleteFunc(h.Versions, func(applied int64) bool { return applied == version })
		} else if version > 0 {
			h.Versions = append(h.Versions, version)
		}
	}, &version, &isApplied)
	slices.Sort(h.Versions)
	h.Versions = slices.Compact(h.Versions)
	return h, err
}

func (f goose) initialize(ctx context.Context, s engine.Session, t engine.Table, exists bool) error {
	store, err := database.NewStore(database.Dialect(s.Server().Dialect), t.Quoted)
	if err == nil && !exists {
		err = store.CreateVersionTable(ctx, s)
	}
	if err != nil {
		return err
	}
	return s.Exec(ctx, f.record(s.Server(), t, File{Version: 0}, NoVersion))
}

func (goose) record(_ engine.Server, t engine.Table, file File, _ int64) string {
	return fmt.Sprintf("INSERT INTO %s (version_id, is_applied) VALUES (%d, true)", t.Quoted, file.Version)
}
