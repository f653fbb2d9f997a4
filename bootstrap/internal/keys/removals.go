package keys

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// mostNames is how many of the things that one removal took are kept.
const mostNames = 10

// Removal is work that takes away what older code may use. It is noted before it begins, so that no kill can hide it.
// Its JSON is a promise to users.
type Removal struct {
	Database string `json:"database"`
	// Key and Order are those of the release that did it, and Run is the run that noted it.
	Key   string `json:"key"`
	Order int64  `json:"order"`
	Run   string `json:"run,omitempty"`

	// File and Version are set for SQL. Late says that the database had a higher version already.
	File    string `json:"file,omitempty"`
	Version int64  `json:"version,omitempty"`
	Late    bool   `json:"late,omitempty"`
	// Command is set otherwise, and Before holds the columns of each table until it has ended.
	Command string              `json:"command,omitempty"`
	Before  map[string][]string `json:"before,omitempty"`

	// Names are such as "column users.name". Contracting and offline work may have none.
	Names   []string `json:"names,omitempty"`
	Offline bool     `json:"offline,omitempty"`
	// Running is set for commands and offline files, until it is known what they did.
	Running bool `json:"running,omitempty"`
	// Spares lists the older keys that can do without what it takes.
	Spares []string `json:"spares,omitempty"`
}

// Note adds a removal, unless it is there. With unused, it spares the release before its own.
func (b *Book) Note(r Removal, unused bool) {
	r.Order, r.Names = cmp.Or(r.Order, b.orderOf(r.Key)), r.Names[:min(len(r.Names), mostNames)]
	if i := slices.IndexFunc(b.Removals, r.isSame); i >= 0 {
		known := &b.Removals[i]
		if r.Running {
			known.Run, known.Running, known.Offline = r.Run, true, known.Offline || r.Offline
		}
		if len(known.Names) == 0 {
			known.Names = r.Names
		}
		return
	}
	newestFirst := b.newestFirst()
	previous := slices.IndexFunc(newestFirst, func(key string) bool { return b.Releases[key].Order < r.Order && !b.Releases[key].Retired })
	if unused && previous >= 0 {
		r.Spares = []string{newestFirst[previous]}
	}
	b.Removals = append(b.Removals, r)
}

func (r Removal) isSame(other Removal) bool {
	if r.File != "" {
		return other.Database == r.Database && other.File != "" && other.Version == r.Version
	}
	return other.Database == r.Database && other.Key == r.Key && other.Command == r.Command && other.Running == r.Running
}

// Review shows each removal of the database to check, which may update it, and forgets those that have not happened.
func (b *Book) Review(database string, check func(*Removal) (happened bool)) {
	var kept []Removal
	for _, r := range b.Removals {
		if r.Database != database || check(&r) {
			kept = append(kept, r)
		}
	}
	b.Removals = kept
}

// Misfit returns the first removal that a release cannot bear, or nil. Files is what its run has, by database.
func (b *Book) Misfit(key, database string, files map[string]Files) *Removal {
	release := b.Releases[key]
	release.Order, release.Files = b.orderOf(key), files
	for _, r := range b.Removals {
		if r.Database == database && r.breaks(key, release) {
			return &r
		}
	}
	return nil
}

func (b *Book) isBroken(key string) bool {
	return slices.ContainsFunc(b.Removals, func(r Removal) bool { return r.breaks(key, b.Releases[key]) })
}

// breaks goes by the release's files where they tell, and otherwise by its age.
func (r Removal) breaks(key string, release Release) bool {
	files, hasFiles := release.Files[r.Database]
	switch {
	case key == r.Key || slices.Contains(r.Spares, key) || r.Running && r.File == "":
		return false
	case r.File != "" && slices.Contains(release.Finish[r.Database], r.Version):
		return false
	case r.File != "" && hasFiles && !r.Late:
		return files.Newest < r.Version
	}
	return release.Order < r.Order
}

func (b *Book) spare(key string) {
	for i, r := range b.Removals {
		if r.breaks(key, b.Releases[key]) {
			b.Removals[i].Spares = append(b.Removals[i].Spares, key)
		}
	}
}

// forgetOldRemovals leaves closed what they have closed.
func (b *Book) forgetOldRemovals() {
	for len(b.Removals) > mostRemovals && !b.Removals[0].Running {
		for key, release := range b.Releases {
			if b.Removals[0].breaks(key, release) {
				b.retire(key)
			}
		}
		b.Removals = b.Removals[1:]
	}
}

// String is such as "7_drop.sql of the release v2 removed column users.name".
func (r Removal) String() string {
	who := r.File
	if who == "" {
		who = "the " + r.Command + " command"
	}
	if r.Key != "" {
		who += " of the release " + r.Key
	}
	switch {
	case len(r.Names) > 0:
		return fmt.Sprintf("%s removed the %s", who, strings.Join(r.Names, ", the "))
	case r.Offline:
		return who + " made a change that older code must not see"
	}
	return who + " took away what older code may use"
}
