package migrate

import (
	"fmt"
	"slices"

	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/migrate/internal/history"
	"github.com/slipway-k8s/slipway/migrate/internal/script"
)

// agenda is what a snapshot calls for.
type agenda struct {
	// versions are the history's, without one that is only partly applied.
	versions []int64
	// Each file is in one of these.
	applied, baseline, pending []history.File
	// partial is a file that Slipway began. If the directory has it, it is the first pending one.
	partial *history.Entry
	// digest is the one that the history has once nothing is pending.
	digest string
}

func (a agenda) newest() int64 { return history.Newest(a.versions) }

// hasHistory reports whether any file has run, even in part. An empty history table does not count.
func (a agenda) hasHistory() bool { return len(a.versions) > 0 || a.partial != nil }

const sharedHint = "if another service migrates this database too, give each its own sql.table"

// decide compares the files with a snapshot. The baseline is nil unless the database has tables.
func (s *Source) decide(seen history.Snapshot, baseline *int64) (agenda, error) {
	h, partial := withoutOwnFlag(s.format, seen)
	a := agenda{versions: h.Versions, partial: partial, applied: make([]history.File, 0, len(h.Versions))}
	if h.Dirty {
		return a, problem.Refused("", "version %d is marked dirty, and not by Slipway", a.newest()).
			Fix("finish or undo that migration by hand, then run `migrate force` with the version that the schema has")
	}
	isApplied := s.appliedBy(a.versions, seen.Rows)
	for _, file := range s.files {
		switch {
		case isApplied(file.Version):
			a.applied = append(a.applied, file)
		case !a.hasHistory() && baseline != nil && *baseline > 0 && file.Version <= *baseline:
			a.baseline = append(a.baseline, file)
		default:
			a.pending = append(a.pending, file)
		}
	}
	if !a.hasHistory() && baseline != nil && *baseline > 0 && len(a.baseline) == 0 {
		return a, problem.Refused("", "the baseline is %d, but the first file is %s", *baseline, s.files[0].Name).
			Fix("set sql.baseline to the version of the last file that the schema already has, or to 0 to run them all")
	}
	a.digest = s.digest(a, seen.Rows)
	if err := s.checkPending(a); err != nil {
		return a, err
	}
	return a.partialFirst()
}

// appliedBy tells applied versions from others. golang-migrate's history stands for
// all up to its own, so only a gap in the checksums can show that one is missing.
func (s *Source) appliedBy(versions []int64, rows map[int64]history.Row) func(version int64) bool {
	if !s.format.NewestOnly() {
		return func(version int64) bool {
			_, found := slices.BinarySearch(versions, version)
			return found
		}
	}
	newest, lastRow := history.Newest(versions), int64(history.NoVersion)
	for version := range rows {
		if version <= newest {
			lastRow = max(lastRow, version)
		}
	}
	return func(version int64) bool {
		_, hasRow := rows[version]
		return version <= newest && (hasRow || version > lastRow)
	}
}

func (s *Source) checkPending(a agenda) error {
	_, hasNewest := s.find(a.newest())
	for _, file := range a.pending {
		switch {
		case file.Version < a.newest() && !s.options.AllowOutOfOrder:
			hint := fmt.Sprintf("give the file a number above %d, or set sql.allowOutOfOrder", a.newest())
			if len(a.applied) == 0 {
				hint = "none of the history's versions has a file here; " + sharedHint + "; otherwise " + hint
			}
			return problem.Refused("", "%s is not applied, but the later version %d is", file.Name, a.newest()).Fix("%s", hint)
		case len(a.versions) > 0 && !hasNewest:
			return problem.Refused("", "is at version %d, which no file has, so it is not known whether %s follows from it", a.newest(), file.Name).
				Fix("if old files were squashed, first run a release that still has them; "+
					"otherwise restore the file of version %d; %s", a.newest(), sharedHint)
		case file.Kind == history.Go:
			return problem.Refused("", "%s is pending, and a Go migration runs only in the program that it is built into", file.Name).
				Fix("run that program, with commands in place of sql")
		}
	}
	return nil
}

func (a agenda) partialFirst() (agenda, error) {
	if a.partial == nil || len(a.pending) == 0 {
		return a, nil
	}
	at := slices.IndexFunc(a.pending, func(file history.File) bool { return file.Version == a.partial.Version })
	if at < 0 {
		return a, problem.Refused("", "has part of version %d, which the files lack, so %s cannot follow", a.partial.Version, a.pending[0].Name).
			Fix("restore the file of version %d", a.partial.Version)
	}
	a.pending = slices.Concat(a.pending[at:at+1], a.pending[:at], a.pending[at+1:])
	return a, nil
}

// digest covers what the history will hold. A late file does not show in golang-migrate's, so its row adds it.
func (s *Source) digest(a agenda, rows map[int64]history.Row) string {
	versions := slices.Clone(a.versions)
	for _, file := range slices.Concat(a.baseline, a.pending) {
		versions = append(versions, file.Version)
	}
	slices.Sort(versions)
	if !s.format.NewestOnly() {
		return history.Digest(versions)
	}
	newest := history.Newest(versions)
	versions = slices.DeleteFunc(versions, func(version int64) bool { return version >= a.newest() })
	for version, row := range rows {
		if row.Origin == history.RanLate && version < newest {
			versions = append(versions, version)
		}
	}
	slices.Sort(versions)
	return history.Digest(append(versions, newest))
}

// withoutOwnFlag returns the history as it was before a file that Slipway left
// part-way, and the journal's entry for that file. An entry that the history
// has overtaken, because a person or the tool itself stepped in, counts for nothing.
func withoutOwnFlag(f history.Format, seen history.Snapshot) (history.History, *history.Entry) {
	h, entry := seen.History, seen.Entry
	switch {
	case entry == nil || !h.Ready:
		return h, nil
	case !f.NewestOnly():
		if slices.Contains(h.Versions, entry.Version) {
			return h, nil
		}
		return h, entry
	case !h.Dirty || history.Newest(h.Versions) != entry.Version:
		return h, nil
	case entry.Previous == history.NoVersion:
		return history.History{Ready: true}, entry
	}
	return history.History{Ready: true, Versions: []int64{entry.Previous}}, entry
}

// resumeAt returns the step to take a file up at. If the entry says running, that step's outcome is still to be learnt.
func resumeAt(s *script.Script, e history.Entry, j history.Journal) (int, error) {
	startOver := fmt.Sprintf("undo what the file has done so far and run: UPDATE %s SET step = 1, state = 'todo', checksum = '%s'", j.Quoted, s.Sums[0])
	if !slices.Contains([]history.State{history.Todo, history.Running, history.Done}, e.State) {
		return 0, problem.Refused("", "the state in %s is %q", j, e.State).Fix("set it to todo or done")
	}
	if before := (history.Entry{Step: e.Step, State: history.Todo, Checksum: e.Checksum}); e.State == history.Done && before.Matches(s) && !e.Matches(s) {
		return 0, problem.Refused("", "a statement of %s is marked done, but the file has changed there since", s.Name).
			Fix("restore it; or, to go on with %s, run: %s", s.DescribeStep(e.Step-1), j.Mark(history.Todo))
	}
	if !e.Matches(s) {
		return 0, problem.Refused("", "%s is partly applied, and that part of the file has changed since", s.Name).
			Fix("restore the part that was applied, or %s", startOver)
	}
	next := e.Step - 1
	if e.State == history.Done {
		next = min(e.Step, len(s.Steps))
	}
	if name, lost := s.LostBefore(next); lost {
		return 0, problem.Refused("", "stopped before %s, and the rest of the file uses %s, which ended with that session", s.DescribeStep(next), name).
			Fix("define %s again there, or %s", name, startOver)
	}
	return next, nil
}

// inDoubt refuses to go on from a step that may or may not have taken effect.
func inDoubt(j history.Journal, format string, args ...any) *Problem {
	return problem.Refused("", format, args...).
		Fix("look at the database, then say which it is and run again. If it is all applied: %s. If none of it is: %s", j.Mark(history.Done), j.Mark(history.Todo))
}

// checkPooled refuses a file that needs one session from start to end.
func checkPooled(s *script.Script) error {
	for i, st := range s.Steps {
		if st.Alone {
			return needsDirectConnection(s.DescribeStep(i) + " cannot run in a transaction")
		}
		if name, lost := s.LostBefore(i); lost {
			return needsDirectConnection(s.Name + " uses " + name + " across transactions")
		}
	}
	return nil
}

func needsDirectConnection(why string) error {
	return problem.Refused("", "%s, and through a connection pooler only a transaction can hold the lock and the session", why).
		Fix("point the connection at the database itself, not at the pooler; if this proxy gives each connection a session of its own, set connection.pooler: none")
}
