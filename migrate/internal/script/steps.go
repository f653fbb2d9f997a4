package script

import (
	"errors"
	"strings"
)

// ErrNeedsOneByOne is a file's fault unless [Syntax.OneByOne] is set.
var ErrNeedsOneByOne = errors.New("cannot run in a transaction, and the server makes one of a file with several statements")

// Step is the unit of progress: one transaction, or queries that none can hold.
type Step struct {
	Queries []Query
	// Modes are the statements that set the transaction's isolation and the like.
	Modes []string
	// Alone means that no transaction can hold it.
	Alone bool
	// MayCommit marks a transaction that one of its statements may end, so it is announced in the journal.
	MayCommit bool
	// Loose marks a statement that the file leaves outside any transaction. It gets
	// one all the same, unless the server objects.
	Loose bool
	// Active means that it may change the session's settings or locks.
	Active   bool
	Recovery Recovery
	// Settings are statements that a new session must repeat.
	Settings []string
	// Defines names temporary tables and the like, which a new session cannot have.
	Defines []string
}

// Recovery says how to learn what became of a statement that ran outside a transaction.
type Recovery struct {
	Method       Method
	Table, Index string // as written
	// FailsCleanly means that an error from the server proves that it did nothing.
	FailsCleanly bool
	// QueuesCleanly means that a lock timeout, at least, does.
	QueuesCleanly bool
}

// Method is a way to recover.
type Method int

// The methods.
const (
	AskAPerson   Method = iota
	Repeat              // twice is as good as once
	FindIndex           // CREATE INDEX CONCURRENTLY
	FindNoIndex         // DROP INDEX CONCURRENTLY
	SweepIndexes        // REINDEX CONCURRENTLY: repeat, once its invalid copies are gone
	CompareTable        // if the table's definition is as it was, nothing happened
)

// piece is a query and what it does to the session.
type piece struct {
	Query
	role     role
	inert    bool // plain DDL or DML, which leaves the session as it was
	recovery Recovery
	settings []string
	defines  []string
	// access is what a piece that opens a transaction, or sets its modes, says of writing.
	access access
}

type access int

const (
	unsaid access = iota
	readOnly
	readWrite
)

func accessIn(upperHead string) access {
	switch {
	case strings.Contains(upperHead, " READ ONLY"):
		return readOnly
	case strings.Contains(upperHead, " READ WRITE"):
		return readWrite
	}
	return unsaid
}

type role int

const (
	ordinary     role = iota
	opens             // BEGIN; its text, if any, sets the transaction's modes
	setsModes         // SET TRANSACTION
	commits           // COMMIT
	chains            // COMMIT AND CHAIN
	standsAlone       // no transaction can hold it
	commitsFirst      // the same, and it commits one that is open
	opensRun          // it and all up to closesRun are one step that stands alone, as under LOCK TABLES
	closesRun
	mayCommit // CALL: it belongs to an open transaction, but may end it
)

// group makes steps of pieces. A file's own BEGIN and COMMIT become the edges of
// steps, so that each COMMIT can carry the note of how far the file has come.
func group(pieces []piece, inTransaction bool) []Step {
	var steps []Step
	var open Step
	flush := func() {
		if len(open.Queries) > 0 {
			steps, open = append(steps, open), Step{}
		}
	}
	inRun, isReadOnly := false, false
	for _, p := range pieces {
		if p.access != unsaid {
			isReadOnly = p.access == readOnly
		}
		switch p.ReadOnly = isReadOnly; {
		case inRun:
			open.add(p)
			if inRun = p.role != closesRun; !inRun {
				flush()
			}
		case p.role == opens || p.role == setsModes:
			inTransaction = inTransaction || p.role == opens
			if p.Text != "" {
				open.Modes = append(open.Modes, p.Text)
			}
		case p.role == commits || p.role == chains:
			modes := open.Modes
			flush()
			if open, inTransaction = (Step{}), p.role == chains; inTransaction {
				open.Modes = modes
			}
			isReadOnly = isReadOnly && inTransaction
		case p.role == ordinary || (p.role == standsAlone || p.role == mayCommit) && inTransaction:
			open.add(p)
			open.MayCommit = open.MayCommit || p.role == mayCommit
			if !inTransaction {
				open.Loose, open.Recovery, isReadOnly = !p.Several, p.recovery, false
				flush()
			}
		default:
			flush()
			open.add(p)
			open.Alone, open.Recovery, isReadOnly = true, p.recovery, false // it ends any transaction
			if inRun = p.role == opensRun; !inRun {
				flush()
			}
		}
	}
	flush()
	return steps
}

// refusedInTransaction returns the first statement that is in a transaction, and cannot be.
func refusedInTransaction(steps []Step) *Query {
	for _, st := range steps {
		for _, q := range st.Queries {
			if q.needsNoTransaction != nil && !st.Alone && !st.Loose {
				return q.needsNoTransaction
			}
		}
	}
	return nil
}

// IsReadOnly reports whether its transaction is read-only from the start.
func (s Step) IsReadOnly() bool { return len(s.Queries) > 0 && s.Queries[0].ReadOnly }

// Start is the statement that opens its transaction on MySQL.
func (s Step) Start() string {
	if s.IsReadOnly() {
		return "START TRANSACTION READ ONLY"
	}
	return "START TRANSACTION"
}

func (s *Step) add(p piece) {
	if p.Text != "" {
		if !p.Several {
			p.renews = p.defines
		}
		s.Queries = append(s.Queries, p.Query)
	}
	s.Active = s.Active || !p.inert
	s.Settings = append(s.Settings, p.settings...)
	s.Defines = append(s.Defines, p.defines...)
}
