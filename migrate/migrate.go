package migrate

import (
	"context"
	"io"
)

// Database is a database that may not be there yet.
type Database struct {
	// Name is what messages call it.
	Name string
	// Connection is called for each attempt, so that credentials may come late or change.
	Connection func(context.Context) (Connection, error)
	Report     Reporter
	// Choose, if set, returns how many of the pending files to apply, from the first. It is asked even if there are none,
	// but not again once it has answered for the files as they are. Migrate asks with the lock held, before it writes
	// anything. It may take long; its context ends if the lock is lost, and it is then asked again.
	Choose func(ctx context.Context, pending Pending) (int, error)
	// Statements, if set, is where Plan writes the SQL that Migrate would send, with substituted values masked.
	Statements io.Writer
}

// Pending is what a database lacks.
type Pending struct {
	// From is the newest version that it has, a baseline included, or -1 if there is none.
	From int64
	// New means that it has neither tables nor a history.
	New   bool
	Files []File
	// Begun is the version of the file that an earlier run has left part-way, or nil.
	// That is the first of Files, unless the source lacks it; Files is then empty.
	Begun *int64
	// DigestAfter returns the [Result.Digest] that the database has once the first n files are applied, and no others.
	DigestAfter func(n int) string
}

// File is a migration that is not applied yet.
type File struct {
	Version int64
	Name    string
	// Checksum stands for its statements, without comments or layout.
	Checksum string
	// Finish means that its up part has the line -- slipway:finish: it must wait until no old code runs.
	Finish bool
	// Offline means -- slipway:offline: old code must be stopped before it runs.
	Offline bool
	// Unused means -- slipway:unused: the previous release does not use what it removes.
	Unused bool
	// Removes is what it drops or renames of the tables and columns that the database has now.
	Removes []Removal
}

// Removal is a table or column that a file drops or renames, so that code which uses it would fail.
type Removal struct {
	// Line is 0 if two catalogs were compared.
	Line int
	// Column is empty if the whole table goes.
	Table, Column string
	Renamed       bool
}

// Name is such as "table users" or "column users.name".
func (r Removal) Name() string {
	if r.Column != "" {
		return "column " + r.Table + "." + r.Column
	}
	return "table " + r.Table
}

// String is a phrase such as "drops the column users.name".
func (r Removal) String() string {
	if r.Renamed {
		return "renames the " + r.Name()
	}
	return "drops the " + r.Name()
}

// Result is what a migration did, or would do.
type Result struct {
	// From and To are the newest version before and after, or -1 if there is none.
	From, To int64
	// Files are the ones that it applied, in order.
	Files []string
	// Partial names a file of which some or all may be applied, though it is not in Files.
	// If it is empty after a failure, the file that failed has left the database as it was.
	Partial string
	// Digest stands for the versions that the database has afterwards, whoever applied them.
	// Those in Left count too, so it stays the same when they are applied.
	Digest string
	// Left are the pending files that [Database.Choose] did not choose.
	Left []File
	// Baselined are the files that [Options.Baseline] had it record without running them.
	Baselined []string
	// Adopted are the files, applied earlier, whose checksums it recorded.
	Adopted []string
}

// Migrate waits for the database and its lock, and applies the pending files.
// It goes on by itself after a lost connection. With nothing to do it writes nothing.
func (d Database) Migrate(ctx context.Context, source *Source) (Result, error) {
	x := newExecutor(d, source)
	defer x.close(ctx)
	err := x.until(ctx, func() error { return x.migrate(ctx) })
	return x.result, err
}

// Plan tells what Migrate would do. It takes no lock, writes nothing and does
// not wait: a database that is out of reach gives a pending problem.
func (d Database) Plan(ctx context.Context, source *Source) (Result, error) {
	x := newExecutor(d, source)
	defer x.close(ctx)
	err := x.once(ctx, func() error { return x.plan(ctx) })
	return x.result, err
}
