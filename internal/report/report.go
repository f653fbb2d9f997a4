// Package report is the one way out for all that a run has to say. It masks secret values.
package report

import (
	"errors"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/slipway-k8s/slipway/internal/problem"
)

// Reporter turns what a run finds into masked events, and drops those that say
// nothing new. It is safe for concurrent use. A nil Reporter is silent.
type Reporter struct {
	mu       sync.Mutex
	sink     func(Event)
	mask     mask
	outcomes []Outcome
	showsSQL bool
	// said holds the outcomes, warnings and hints so far, and mentioned the step and object of each outcome.
	said      map[Event]bool
	mentioned map[[2]string]bool
}

// To returns a Reporter that calls sink, which may be nil, with one event at a time.
func To(sink func(Event)) *Reporter {
	return &Reporter{sink: sink, said: map[Event]bool{}, mentioned: map[[2]string]bool{}}
}

// New returns a Reporter that prints to the given streams.
func New(stdout, stderr io.Writer, format Format) *Reporter {
	return To((&Printer{Stdout: stdout, Stderr: stderr, Format: format}).Print)
}

// locked runs do under the lock, unless the Reporter is nil.
func (r *Reporter) locked(do func()) {
	if r != nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		do()
	}
}

// Hide masks the values in everything reported from now on.
func (r *Reporter) Hide(values ...string) {
	r.locked(func() { r.mask.add(values) })
}

// Outcome reports something that was done, even if the same was done before.
func (r *Reporter) Outcome(o Outcome) {
	r.locked(func() { r.outcome(o) })
}

// Note reports something that was found, once. It reports "unchanged" only if the object has no earlier line.
func (r *Reporter) Note(o Outcome) {
	r.locked(func() {
		if !r.said[Event{Change: o}] && (o.Action != Unchanged || !r.mentioned[[2]string{o.Step, o.Object}]) {
			r.outcome(o)
		}
	})
}

func (r *Reporter) outcome(o Outcome) {
	r.said[Event{Change: o}], r.mentioned[[2]string{o.Step, o.Object}] = true, true
	o.Reason = r.mask.apply(o.Reason)
	r.outcomes = append(r.outcomes, o)
	r.emit(Event{Kind: KindChange, Object: o.Object, Change: o})
}

// Outcomes returns those reported so far.
func (r *Reporter) Outcomes() (outcomes []Outcome) {
	r.locked(func() { outcomes = slices.Clone(r.outcomes) })
	return outcomes
}

// Waiting tells of a wait that lasts. Its hint is given only the first time.
func (r *Reporter) Waiting(p *problem.Problem, elapsed time.Duration) {
	r.locked(func() {
		e := Event{Kind: KindWaiting, Object: p.Object, Message: p.Logged(), Elapsed: elapsed}
		if r.first(Event{Kind: KindWaiting, Object: p.Object, Hint: p.Hint}) {
			e.Hint = p.Hint
		}
		r.emit(e)
	})
}

// Warn reports a warning, once however often it is raised. The hint may be empty.
func (r *Reporter) Warn(object, message, hint string) {
	r.locked(func() {
		if e := (Event{Kind: KindWarning, Object: object, Message: message, Hint: hint}); r.first(e) {
			r.emit(e)
		}
	})
}

// Error reports every problem in err and returns the masked text.
func (r *Reporter) Error(err error) string {
	var text strings.Builder
	r.locked(func() {
		for _, p := range problem.All(err) {
			text.WriteString(r.emit(Event{Kind: kindError, Object: p.Object, Message: p.Logged(), Hint: p.Hint}).String() + "\n")
		}
	})
	return text.String()
}

// Masked returns err as problems whose text is safe to show. errors.Is still sees their causes.
func (r *Reporter) Masked(err error) error {
	r.locked(func() {
		var all []error
		for _, p := range problem.All(err) {
			cause := maskedError{text: r.mask.apply(p.Cause.Error()), cause: p.Cause}
			if q, quotes := errors.AsType[problem.Quote](p.Cause); quotes {
				cause.quote = &problem.Quote{Text: r.mask.apply(q.Text), Instead: r.mask.apply(q.Instead)}
			}
			all = append(all, &problem.Problem{Class: p.Class, Object: r.mask.apply(p.Object), Cause: cause, Hint: r.mask.apply(p.Hint)})
		}
		err = errors.Join(all...)
	})
	return err
}

// maskedError has no Unwrap, which would give the text away.
type maskedError struct {
	text  string
	cause error
	quote *problem.Quote
}

func (e maskedError) Error() string        { return e.text }
func (e maskedError) Is(target error) bool { return errors.Is(e.cause, target) }

func (e maskedError) As(target any) bool {
	quote, wanted := target.(*problem.Quote)
	if wanted && e.quote != nil {
		*quote = *e.quote
	}
	return wanted && e.quote != nil
}

func (r *Reporter) first(e Event) bool {
	first := !r.said[e]
	r.said[e] = true
	return first
}

func (r *Reporter) emit(e Event) Event {
	e.Object, e.Message, e.Hint = r.mask.apply(e.Object), r.mask.apply(e.Message), r.mask.apply(e.Hint)
	if r.sink != nil {
		r.sink(e)
	}
	return e
}
