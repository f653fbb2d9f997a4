// Package keys decides which keys of the hold are open. It has no client and no clock.
//
// A key stands for a release on a schema. It is open if its release is known to fit the database.
// One that no longer fits closes as soon as no pod needs it, or at once for an offline migration.
package keys

import (
	"cmp"
	"maps"
	"slices"
)

const (
	// mostOpen is well above the ten revisions that Helm and Deployments keep. A rollback to an older key waits for its run.
	mostOpen = 50
	// mostClosed and mostRemovals keep the book within the size of an annotation.
	mostClosed   = 200
	mostRemovals = 50
)

// Book is all that the hold's ConfigMap knows. Every change to it can be made twice with the same result.
type Book struct {
	Releases map[string]Release
	// Removals are in the order in which they were noted.
	Removals []Removal
	// Outage lasts from when old pods are stopped until they, or new ones, may start.
	Outage *Outage
	// Failure is the last offline work that failed, until some release starts.
	Failure *Failure
}

// Release is what is known of one key. Its JSON is a promise to users.
type Release struct {
	Open bool `json:"-"`
	// Order rises with each new key.
	Order int64 `json:"order"`
	// Finish lists, by database, the contracting files that it had and that were left to run.
	Finish map[string][]int64 `json:"finish,omitempty"`
	// Files is set for each database that it migrates by SQL.
	Files map[string]Files `json:"files,omitempty"`
	// Retired says that it was rolled back, that the database went back, or that it is too old.
	// Only a run of its own opens it again.
	Retired bool `json:"retired,omitempty"`
}

// Files says which versions of a database a release goes with.
type Files struct {
	// Needs is the version that it first started on, and Newest that of its last file.
	Needs  int64 `json:"needs"`
	Newest int64 `json:"newest"`
}

// IsOpen reports whether pods of the key can start.
func (b *Book) IsOpen(key string) bool { return b.Releases[key].Open }

// Open lists the open keys by name.
func (b *Book) Open() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(b.Releases)), func(key string) bool { return !b.IsOpen(key) })
}

// Enter opens the key of a release whose run has migrated. Any later release has been rolled back.
func (b *Book) Enter(key string, r Release) {
	known := b.Releases[key]
	r.Open, r.Order, r.Files = true, b.orderOf(key), maps.Clone(r.Files)
	if known.Open {
		r.Finish = known.Finish // pods may have started with it, and they had no later file
	}
	for database, files := range r.Files {
		if first, ok := known.Files[database]; ok && first.Newest == files.Newest {
			r.Files[database] = Files{Needs: min(first.Needs, files.Needs), Newest: files.Newest}
		}
	}
	b.Releases[key], b.Outage, b.Failure = r, nil, nil
	kept := 0
	for _, other := range b.newestFirst() {
		if o := b.Releases[other]; o.Order > r.Order || kept >= mostOpen {
			b.retire(other)
		} else if !o.Retired {
			kept++
		}
	}
}

// Restore opens those keys that the book has lost. Started pods have passed them, in this order.
func (b *Book) Restore(passed []string) {
	for _, key := range passed {
		if _, known := b.Releases[key]; !known {
			b.allow(key)
		}
	}
}

// allow opens a key whatever has been removed so far.
func (b *Book) allow(key string) {
	r := b.Releases[key]
	r.Open, r.Order, r.Retired = true, b.orderOf(key), false
	b.Releases[key] = r
	b.spare(key)
	if b.Outage != nil {
		b.Outage.Keys = slices.DeleteFunc(b.Outage.Keys, func(stopped string) bool { return stopped == key })
	}
}

// AtVersion retires the releases that need more than the database has now.
func (b *Book) AtVersion(database string, version int64) {
	for key, r := range b.Releases {
		if files, ok := r.Files[database]; ok && version < files.Needs {
			b.retire(key)
		}
	}
}

// Due lists the open keys that close once no pod needs them.
func (b *Book) Due() []string { return slices.DeleteFunc(b.Open(), b.fits) }

// Settle ends each change: it closes the due keys that are not in use, and opens those that fit again.
// It leaves the run's own key to Enter, unless that only returns from an outage.
func (b *Book) Settle(own string, inUse []string) {
	b.forgetOldRemovals()
	closed := 0
	for _, key := range b.newestFirst() {
		r := b.Releases[key]
		if r.Open {
			r.Open = b.fits(key) || key == own || slices.Contains(inUse, key)
		} else {
			r.Open = !b.isStopping() && (b.fits(key) && key != own || b.wasStopped(key) && !b.isBroken(key))
		}
		b.Releases[key] = r
		if !r.Open {
			closed++
		}
		if !r.Open && closed > mostClosed {
			delete(b.Releases, key)
		}
	}
	if b.Outage != nil && !b.isStopping() && (len(b.Outage.Keys) == 0 || slices.ContainsFunc(b.Outage.Keys, b.IsOpen)) {
		b.Outage = nil
	}
}

func (b *Book) fits(key string) bool {
	return !b.Releases[key].Retired && !b.isBroken(key)
}

func (b *Book) retire(key string) {
	r := b.Releases[key]
	r.Retired = true
	b.Releases[key] = r
}

// orderOf is that of a known key, and otherwise the next one. A release that failed is known by its removals.
func (b *Book) orderOf(key string) int64 {
	if r, known := b.Releases[key]; known {
		return r.Order
	}
	var last int64
	for _, r := range b.Removals {
		if r.Key == key {
			return r.Order
		}
		last = max(last, r.Order)
	}
	for _, r := range b.Releases {
		last = max(last, r.Order)
	}
	return last + 1
}

func (b *Book) newestFirst() []string {
	return slices.SortedFunc(maps.Keys(b.Releases), func(x, y string) int {
		return cmp.Or(cmp.Compare(b.Releases[y].Order, b.Releases[x].Order), cmp.Compare(x, y))
	})
}
