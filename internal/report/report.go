// Package report is the one writer of Slipway's output. Outcomes go to standard
// output, everything else to standard error, and all of it is masked.
package report

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/slipway-k8s/slipway/internal/problem"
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
)

// Changes reports whether the action alters what Slipway manages. A task runs
// every time, so Ran does not count.
func (a Action) Changes() bool {
	return a == Created || a == Updated || a == Migrated || a == Restarted
}

// Outcome is one line of the report.
type Outcome struct {
	Step   string `json:"step"`
	Object string `json:"object"`
	Action Action `json:"action"`
	Reason string `json:"reason"`
}

// Format is how outcomes are printed.
type Format string

// The formats.
const (
	Text Format = "text"
	JSON Format = "json"
)

// Reporter writes a run's output. It is safe for concurrent use.
type Reporter struct {
	mu             sync.Mutex
	stdout, stderr io.Writer
	format         Format
	mask           mask
	width          int
	changed        bool
	said           map[string]bool
}

// New returns a Reporter that writes to the given streams.
func New(stdout, stderr io.Writer, format Format) *Reporter {
	return &Reporter{stdout: stdout, stderr: stderr, format: format, said: map[string]bool{}}
}

// Hide masks the values in everything written from now on.
func (r *Reporter) Hide(values ...string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.mask.add(values)
}

// Align widens the object column to fit the name.
func (r *Reporter) Align(object string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.width = max(r.width, len(object))
}

// Outcome prints what happened to an object.
func (r *Reporter) Outcome(o Outcome) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.changed = r.changed || o.Action.Changes()
	o.Reason = r.mask.apply(o.Reason)
	if r.format == JSON {
		encoder := json.NewEncoder(r.stdout)
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(o) // a closed stream must not stop a run
		return
	}
	r.width = max(r.width, len(o.Object))
	line := fmt.Sprintf("%-*s   %-9s   %s", r.width, o.Object, o.Action, strings.ReplaceAll(o.Reason, "\n", " "))
	_, _ = fmt.Fprintln(r.stdout, strings.TrimRight(line, " "))
}

// Changed reports whether any outcome so far was a change.
func (r *Reporter) Changed() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.changed
}

// Waiting tells of a wait that lasts. Its hint is given only the first time.
func (r *Reporter) Waiting(p *problem.Problem, elapsed time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	hint := p.Hint
	if !r.first("hint " + p.Object + p.Hint) {
		hint = ""
	}
	r.write(paragraph("waiting", fmt.Sprintf("%v (%s)", p, elapsed.Round(time.Second)), hint))
}

// Warn prints a warning, once however often it is raised. The hint may be empty.
func (r *Reporter) Warn(object, message, hint string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if text := paragraph("warning", object+": "+message, hint); r.first(text) {
		r.write(text)
	}
}

// Error prints every problem in err and returns the masked text.
func (r *Reporter) Error(err error) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	var text strings.Builder
	for _, p := range problem.All(err) {
		text.WriteString(paragraph("error", p.Error(), p.Hint))
	}
	return r.write(text.String())
}

func (r *Reporter) first(key string) bool {
	first := !r.said[key]
	r.said[key] = true
	return first
}

func (r *Reporter) write(text string) string {
	text = r.mask.apply(text)
	_, _ = io.WriteString(r.stderr, text)
	return text
}

func paragraph(label, message, hint string) string {
	text := label + ": " + message + "\n"
	if hint != "" {
		text += "hint: " + hint + "\n"
	}
	return text
}
