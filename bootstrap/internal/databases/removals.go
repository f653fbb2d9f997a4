package databases

import (
	"maps"
	"slices"

	"github.com/slipway-k8s/slipway/bootstrap/internal/keys"
	"github.com/slipway-k8s/slipway/migrate"
)

// author is a run as the book knows it, at work on one database.
type author struct{ database, key, run string }

func (a author) removal() keys.Removal {
	return keys.Removal{Database: a.database, Key: a.key, Run: a.run}
}

// reviewFiles brings the book in line with the database's history. It is called under the lock, so no file is running.
func (a author) reviewFiles(book *keys.Book, p migrate.Pending) {
	book.AtVersion(a.database, p.From)
	book.Review(a.database, func(r *keys.Removal) bool {
		r.Running = false
		isPending := slices.ContainsFunc(p.Files, func(f migrate.File) bool { return f.Version == r.Version })
		isBegun := p.Begun != nil && *p.Begun == r.Version
		return !p.New && (r.File == "" || isBegun || !isPending && r.Version <= p.From)
	})
}

// noteFiles notes those of the files about to run that take something away. No code can rely on a new database.
func (a author) noteFiles(book *keys.Book, p migrate.Pending, files []migrate.File) {
	for _, file := range files {
		if !p.New && takesAway(file) {
			r := a.removal()
			r.File, r.Version, r.Late, r.Names = file.Name, file.Version, file.Version < p.From, namesOf(file.Removes)
			r.Offline, r.Running = file.Offline, file.Offline
			book.Note(r, file.Unused)
		}
	}
}

func takesAway(f migrate.File) bool { return f.Finish || f.Offline || len(f.Removes) > 0 }

// concludeFiles forgets the files that this run noted and did not get to.
func (a author) concludeFiles(book *keys.Book, result migrate.Result, failure error) {
	book.Review(a.database, func(r *keys.Removal) bool {
		if r.Run != a.run {
			return true
		}
		r.Running = false
		return failure == nil || slices.Contains(result.Files, r.File) || result.Partial == r.File || !r.Late && r.Version <= result.To
	})
}

// reviewCatalog forgets what commands removed, if it is there again, as after a restore.
func (a author) reviewCatalog(book *keys.Book, now migrate.Catalog) {
	has := map[string]bool{}
	for table, columns := range now {
		for _, column := range append([]string{""}, columns...) {
			has[migrate.Removal{Table: table, Column: column}.Name()] = true
		}
	}
	book.Review(a.database, func(r *keys.Removal) bool {
		isBack := len(r.Names) > 0 && !slices.ContainsFunc(r.Names, func(name string) bool { return !has[name] })
		return r.Running || len(now) > 0 && !isBack
	})
}

// concludeCommands finds what each noted command did, this run's or a killed one's. No command may be running.
// Before is the catalog as this run found it.
func (a author) concludeCommands(book *keys.Book, before, now migrate.Catalog, succeeded bool) {
	var ended []keys.Removal
	book.Review(a.database, func(r *keys.Removal) bool {
		if r.Running {
			ended = append(ended, *r)
		}
		return !r.Running
	})
	for _, r := range ended {
		was := migrate.Catalog(r.Before)
		if was == nil { // too large to be stored
			was = before
		}
		isUnknown := r.Before == nil && r.Run != a.run
		r.Names, r.Before, r.Running = namesOf(was.Removed(now)), nil, false
		if len(r.Names) > 0 || r.Offline && (succeeded && r.Key == a.key || isUnknown || !sameCatalog(was, now)) {
			book.Note(r, false)
		}
	}
}

func sameCatalog(a, b migrate.Catalog) bool { return maps.EqualFunc(a, b, slices.Equal) }

func namesOf(removals []migrate.Removal) (names []string) {
	for _, r := range removals {
		names = append(names, r.Name())
	}
	return names
}
