package migrate

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"strconv"
)

// noVersion is the version of a database that has had no migration. Zero is a valid golang-migrate version.
const noVersion = -1

// format is a migration tool's layout of files and history.
type format interface {
	name() string
	owns(file migration) bool
	// parse returns what the tool would send for a file, and whether it begins in a transaction.
	parse(text string, parser *gooseParser) (queries []query, inTransaction bool, err error)
	// pending returns the files that the history lacks, in order, or why the tool would not go on.
	pending(files []migration, h history, allowOutOfOrder bool) ([]migration, error)
	// remembered returns those of the applied versions that the history keeps.
	remembered(versions []int64) []int64

	// tableName is the history table that the tool makes of the user's setting, which may be empty.
	tableName(setting string, s server) string
	columns() []string
	lockKeys(s server, t table) []int64
	// awaitLease is pending while the tool holds a lock that lives in a table.
	awaitLease(ctx context.Context, e engine, t table) error

	read(ctx context.Context, e engine, t table) (history, error)
	// initialize makes a history that is not ready so. It may have been cut short before.
	initialize(ctx context.Context, e engine, t table, exists bool) error
	record(ctx context.Context, e engine, t table, version int64) error
	// flag tells the tool that a version is partly applied, if it has a way to hear that.
	flag(ctx context.Context, e engine, t table, version int64) error
	// unflag takes that back.
	unflag(ctx context.Context, e engine, t table, previous int64) error
	// flags reports whether flag does anything.
	flags() bool
}

// history is what a history table says.
type history struct {
	ready    bool    // the table is there, and can take a version
	versions []int64 // ascending; golang-migrate keeps only the newest
	dirty    bool    // the newest is partly applied
}

func (h history) newest() int64 {
	if len(h.versions) == 0 {
		return noVersion
	}
	return h.versions[len(h.versions)-1]
}

// digest stands for a set of applied versions. It ends up in pod templates, so
// a change to it would restart every user's workloads.
func digest(versions []int64) string {
	var text []byte
	for _, version := range versions {
		text = append(strconv.AppendInt(text, version, 10), '\n')
	}
	return shortHash(text)
}

func shortHash(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:16])
}
