package report

import (
	"fmt"
	"strings"
	"time"
)

// Action is what happened to an object, in one of a few fixed words.
type Action string

// The actions. They are part of the JSON output, so they never change.
const (
	Unchanged Action = "unchanged"
	Created   Action = "created"
	Updated   Action = "updated"
	Migrated  Action = "migrated"
	Restarted Action = "restarted"
	Ran       Action = "ran"
	Ready     Action = "ready"
	Verified  Action = "verified"
	Skipped   Action = "skipped"
	Deleted   Action = "deleted"
)

// Changes reports whether the action alters what Slipway manages. A task runs
// every time, so Ran does not count.
func (a Action) Changes() bool {
	return a == Created || a == Updated || a == Migrated || a == Restarted || a == Deleted
}

// Outcome is what one step did to one object: a line of -o json.
type Outcome struct {
	Step   string `json:"step"`
	Object string `json:"object"`
	Action Action `json:"action"`
	Reason string `json:"reason"`
	// Expires is the Unix time at which a certificate ends. Only a plan sets it.
	Expires int64 `json:"expires,omitempty"`
}

// Kind tells events apart.
type Kind string

// The kinds of event.
const (
	KindChange  Kind = "change"
	KindWaiting Kind = "waiting"
	KindWarning Kind = "warning"
	KindOutput  Kind = "output"
	KindSQL     Kind = "sql"
	kindError   Kind = "error"
)

// Event is one thing that a run has to say.
type Event struct {
	Kind   Kind
	Object string
	// Change is set for KindChange.
	Change Outcome
	// Message is a warning, the cause of a wait, or a line of a command's output or of a plan's SQL.
	Message string
	// Hint says what would help, if that is known.
	Hint string
	// Elapsed is how long a wait has lasted.
	Elapsed time.Duration
}

// String words the event as the command line does.
func (e Event) String() string {
	switch e.Kind {
	case KindChange:
		return e.Change.line(0)
	case KindOutput:
		return e.Object + " | " + e.Message
	case KindSQL:
		return e.Message
	}
	text := string(e.Kind) + ": "
	if e.Object != "" {
		text += e.Object + ": "
	}
	if text += e.Message; e.Kind == KindWaiting {
		text += fmt.Sprintf(" (%s)", e.Elapsed.Round(time.Second))
	}
	if e.Hint != "" {
		text += "\nhint: " + e.Hint
	}
	return text
}

func (o Outcome) line(width int) string {
	return strings.TrimRight(fmt.Sprintf("%-*s   %-9s   %s", width, o.Object, o.Action, strings.ReplaceAll(o.Reason, "\n", " ")), " ")
}
