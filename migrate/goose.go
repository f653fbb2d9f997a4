package migrate

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"slices"
	"strings"

	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/database"

	"github.com/slipway-k8s/slipway/internal/problem"
)

// The keys of goose's session locker, since 3.26 and before it.
const (
	gooseLockKey    = 4097083626
	gooseOldLockKey = 5887940537704921958
)

// gooseLeaseTable is where goose's table locker, its only one for MySQL, keeps a lease.
const gooseLeaseTable = "goose_lock"

type gooseFormat struct{}

func (gooseFormat) name() string { return "goose" }

func (gooseFormat) owns(file migration) bool {
	return file.version > 0 && file.kind != downFile
}

func (gooseFormat) parse(text string, parser *gooseParser) ([]query, bool, error) {
	return parser.parse(text)
}

func (gooseFormat) pending(files []migration, h history, allowOutOfOrder bool) ([]migration, error) {
	var pending []migration
	for _, file := range files {
		if _, applied := slices.BinarySearch(h.versions, file.version); applied {
			continue
		}
		if file.version < h.newest() && !allowOutOfOrder {
			return nil, problem.Refused("", "%s is not applied, but the later version %d is", file.name, h.newest()).
				Fix("give the file a number above %d, or set sql.allowOutOfOrder", h.newest())
		}
		pending = append(pending, file)
	}
	return pending, nil
}

func (gooseFormat) remembered(versions []int64) []int64 { return versions }

var bareName = pattern(`^[\w$.]+$`)

func (gooseFormat) tableName(setting string, s server) string {
	if s.dialect == database.DialectPostgres && bareName().MatchString(setting) {
		return strings.ToLower(setting) // goose does not quote it
	}
	return cmp.Or(setting, goose.DefaultTablename)
}

func (gooseFormat) columns() []string { return []string{"id", "version_id", "is_applied", "tstamp"} }

func (gooseFormat) lockKeys(s server, _ table) []int64 {
	if s.dialect != database.DialectPostgres {
		return nil
	}
	return []int64{gooseLockKey, gooseOldLockKey}
}

func (gooseFormat) awaitLease(ctx context.Context, e engine, t table) error {
	leases := t.sibling(e, gooseLeaseTable)
	columns, err := e.columns(ctx, leases)
	if err != nil || !slices.Contains(columns, "lease_expires_at") {
		return err
	}
	var holder sql.NullString
	err = e.QueryRowContext(ctx, "SELECT locked_by FROM "+leases.quoted+" WHERE locked AND lease_expires_at > CURRENT_TIMESTAMP").Scan(&holder)
	if errors.Is(err, sql.ErrNoRows) {
		return nil
	}
	if err != nil {
		return err
	}
	return lockedBy("goose instance " + holder.String + ", in the table " + gooseLeaseTable)
}

func (gooseFormat) read(ctx context.Context, e engine, t table) (history, error) {
	store, err := database.NewStore(e.server().dialect, t.quoted)
	if err != nil {
		return history{}, err
	}
	rows, err := store.ListMigrations(ctx, e)
	if err != nil {
		return history{}, err
	}
	h := history{ready: len(rows) > 0}
	// Rows come newest first. Early releases of goose noted a rollback with a further row.
	seen := make(map[int64]bool, len(rows))
	for _, row := range rows {
		if !seen[row.Version] && row.IsApplied && row.Version > 0 {
			h.versions = append(h.versions, row.Version)
		}
		seen[row.Version] = true
	}
	slices.Sort(h.versions)
	return h, nil
}

func (f gooseFormat) initialize(ctx context.Context, e engine, t table, exists bool) error {
	store, err := database.NewStore(e.server().dialect, t.quoted)
	if err == nil && !exists {
		err = store.CreateVersionTable(ctx, e)
	}
	if err != nil {
		return err
	}
	return f.record(ctx, e, t, 0)
}

func (gooseFormat) record(ctx context.Context, e engine, t table, version int64) error {
	store, err := database.NewStore(e.server().dialect, t.quoted)
	if err != nil {
		return err
	}
	return store.Insert(ctx, e, database.InsertRequest{Version: version})
}

func (gooseFormat) flag(context.Context, engine, table, int64) error   { return nil }
func (gooseFormat) unflag(context.Context, engine, table, int64) error { return nil }
func (gooseFormat) flags() bool                                        { return false }
