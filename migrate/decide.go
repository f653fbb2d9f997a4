package migrate

import (
	"fmt"
	"slices"

	"github.com/slipway-k8s/slipway/internal/problem"
)

// snapshot is all that the database says about its migrations.
type snapshot struct {
	history    history
	hasTable   bool
	hasJournal bool
	entry      *journalEntry
}

// agenda is what a snapshot calls for.
type agenda struct {
	applied []int64
	pending []migration
	// partial is a file that Slipway began. If the directory has it, it is the first pending one.
	partial *journalEntry
	warning string
}

func (a agenda) version() int64 { return history{versions: a.applied}.newest() }

// decide compares the files with a snapshot.
func decide(f format, files []migration, s snapshot, allowOutOfOrder bool) (agenda, error) {
	h, partial := withoutOwnFlag(f, s)
	if h.dirty {
		return agenda{}, problem.Refused("", "version %d is marked dirty, and not by Slipway", h.newest()).
			Fix("finish or undo that migration by hand, then run `migrate force` with the version that the schema has")
	}
	pending, err := f.pending(files, h, allowOutOfOrder)
	if err != nil {
		return agenda{}, err
	}
	for _, file := range pending {
		if file.kind == goFile {
			return agenda{}, problem.Refused("", "%s is pending, and a Go migration runs only in the program that it is built into", file.name).
				Fix("run that program, with commands in place of sql")
		}
	}
	a := agenda{applied: h.versions, pending: pending, partial: partial}
	if newest := files[len(files)-1].version; h.newest() > newest {
		a.warning = fmt.Sprintf("is at version %d, ahead of the files, which end at %d", h.newest(), newest)
	}
	if partial == nil {
		return a, nil
	}
	switch at := slices.IndexFunc(pending, func(file migration) bool { return file.version == partial.version }); {
	case at >= 0:
		a.pending = slices.Concat(pending[at:at+1], pending[:at], pending[at+1:])
	case len(pending) == 0:
		a.warning = fmt.Sprintf("has part of version %d, which the files lack", partial.version)
	default:
		return agenda{}, problem.Refused("", "has part of version %d, which the files lack, so %s cannot follow", partial.version, pending[0].name).
			Fix("restore the file of version %d", partial.version)
	}
	return a, nil
}

// withoutOwnFlag returns the history as it was before a file that Slipway left
// part-way, and the journal's entry for that file. An entry that the history
// has overtaken, because a person or the tool itself stepped in, counts for nothing.
func withoutOwnFlag(f format, s snapshot) (history, *journalEntry) {
	h := s.history
	switch {
	case s.entry == nil || !h.ready:
		return h, nil
	case !f.flags():
		if slices.Contains(h.versions, s.entry.version) {
			return h, nil
		}
		return h, s.entry
	case !h.dirty || h.newest() != s.entry.version:
		return h, nil
	case s.entry.previous == noVersion:
		return history{ready: true}, s.entry
	}
	return history{ready: true, versions: []int64{s.entry.previous}}, s.entry
}

// resumeAt returns the step to take a file up at. If the entry says running, that step's outcome is still to be learnt.
func resumeAt(s *script, e journalEntry, j journal) (int, error) {
	startOver := fmt.Sprintf("undo what the file has done so far and run: UPDATE %s SET step = 1, state = 'todo', checksum = '%s'", j.quoted, s.sums[0])
	if !slices.Contains([]string{stepTodo, stepRunning, stepDone}, e.state) {
		return 0, problem.Refused("", "the state in %s is %q", j, e.state).Fix("set it to todo or done")
	}
	if before := (journalEntry{step: e.step, state: stepTodo, checksum: e.checksum}); e.state == stepDone && before.matches(s) && !e.matches(s) {
		return 0, problem.Refused("", "a statement of %s is marked done, but the file has changed there since", s.name).
			Fix("restore it; or, to go on with %s, run: %s", s.describeStep(e.step-1), j.mark(stepTodo))
	}
	if !e.matches(s) {
		return 0, problem.Refused("", "%s is partly applied, and that part of the file has changed since", s.name).
			Fix("restore the part that was applied, or %s", startOver)
	}
	next := e.step - 1
	if e.state == stepDone {
		next = min(e.step, len(s.steps))
	}
	if name, lost := s.lostBefore(next); lost {
		return 0, problem.Refused("", "stopped before %s, and the rest of the file uses %s, which ended with that session", s.describeStep(next), name).
			Fix("define %s again there, or %s", name, startOver)
	}
	return next, nil
}

// inDoubt refuses to go on from a step that may or may not have taken effect.
func inDoubt(j journal, format string, args ...any) *problem.Problem {
	return problem.Refused("", format, args...).
		Fix("look at the database, then say which it is and run again. If it is all applied: %s. If none of it is: %s", j.mark(stepDone), j.mark(stepTodo))
}

// checkPooled refuses a file that needs one session from start to end.
func checkPooled(s *script) error {
	for i, st := range s.steps {
		if st.alone {
			return needsDirectConnection(s.describeStep(i) + " cannot run in a transaction")
		}
		if name, lost := s.lostBefore(i); lost {
			return needsDirectConnection(s.name + " uses " + name + " across transactions")
		}
	}
	return nil
}

func needsDirectConnection(why string) error {
	return problem.Refused("", "%s, and through a connection pooler only a transaction can hold the lock and the session", why).
		Fix("point the connection at the database itself, not at the pooler")
}
