// Package child runs a user's command, as a process beside Slipway or in a Job
// cloned from a workload.
package child

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/report"
)

const (
	// keptOutput bounds the memory that a talkative command can take.
	keptOutput = 1 << 20
	// longestQuote keeps a quoted line readable. A longer one is left out, not
	// cut: half a secret would get past the mask.
	longestQuote = 300
)

// ErrLost means that a child was deleted or evicted, so its exit code is unknown or says nothing.
// Its text follows the command's name.
var ErrLost = errors.New("gave no result")

// ErrOvertaken means that a command was not started, because another run's came
// between it and the step that asked for it.
var ErrOvertaken = errors.New("another run's command came first")

// Runner runs one command at a time.
type Runner interface {
	// Run returns once the command has ended. Any exit code is a result, not an error.
	// After retry.WithStop's stop it starts no command, but never interrupts one.
	Run(ctx context.Context, cmd Command) (Result, error)
	// IsIdle reports whether it is known that no command runs, not even an earlier run's.
	IsIdle() bool
}

// Command is one program to run.
type Command struct {
	// Object is the database or task that it runs for.
	Object string
	// Step is its key in the config, such as upgrade.
	Step string
	Argv []string
	// AskedBy is the step whose answer called for the command, if any.
	AskedBy string
	// Accepts tells success from failure. What failed is left to be inspected.
	Accepts func(Result) bool
	// Occasion, if set, is the same for all runs of which one is enough. A child Job that succeeded for it counts at any age.
	Occasion string
	// OnSuccess, if set, is called while a child Job is still there to show its success to the next run.
	OnSuccess func(context.Context) error
	// IsConclusive, if set, tells the exit codes that count at once, before the kubelet has said whether it evicted the pod.
	IsConclusive func(code int) bool
	// IsUrgent gives up early on a child that cannot start, since the application is down meanwhile.
	IsUrgent bool
	// NeedsOutput makes output that cannot be read an error rather than a warning.
	NeedsOutput bool
	// Quiet keeps the output out of the report.
	Quiet bool
}

// noteSuccess calls OnSuccess if the result is one.
func (c Command) noteSuccess(ctx context.Context, result Result) error {
	if c.OnSuccess == nil || !c.Accepts(result) {
		return nil
	}
	return c.OnSuccess(ctx)
}

// Result is how a command ended.
type Result struct {
	// ExitCode is 128 plus the signal's number if a signal ended the command.
	ExitCode int
	// Output is the last MiB of both streams. It is not masked.
	Output string
	// Images names the image that a child Job ran: as the workload has it, and as admission left it.
	Images []string
	// ImageID is the runtime's word for that image.
	ImageID string
	// Inspect is a command line that shows a failed child Job.
	Inspect string

	// dropped names the workload's containers that a child Job ran without.
	dropped []string
}

// Advise adds to the hint for a failed command what a child Job lacked.
func (r Result) Advise(hint string) string { return withSidecarHint(hint, r.dropped) }

// lastLine returns the last line of output, if it is short enough to quote.
func (r Result) lastLine() string {
	text := strings.TrimSpace(r.Output)
	if line := text[strings.LastIndexByte(text, '\n')+1:]; len(line) <= longestQuote {
		return strings.TrimSpace(line)
	}
	return ""
}

// Ending says how the command ended, to follow its name in a message.
func (r Result) Ending() error {
	exited := fmt.Sprintf("exited %d", r.ExitCode)
	return problem.Quote{Text: strings.TrimSuffix(exited+": "+r.lastLine(), ": "), Instead: exited}
}

// Show prints the output of a command that ran quietly.
func Show(reporter *report.Reporter, cmd Command, result Result) {
	output := result.Output
	if len(output) == keptOutput {
		_, output, _ = strings.Cut(output, "\n") // the first line was cut, perhaps through a secret
	}
	cmd.Quiet = false
	text := newTranscript(reporter, cmd)
	_, _ = text.Write([]byte(output)) // the report never fails
	text.end()
}

// transcript streams a command's output to the report and keeps its end.
type transcript struct {
	stream io.WriteCloser
	kept   []byte
}

func newTranscript(reporter *report.Reporter, cmd Command) *transcript {
	if cmd.Quiet {
		return &transcript{}
	}
	return &transcript{stream: reporter.Output(cmd.Object + " " + cmd.Step)}
}

func (t *transcript) Write(p []byte) (int, error) {
	if t.kept = append(t.kept, p...); len(t.kept) > 2*keptOutput {
		t.kept = append(t.kept[:0], t.kept[len(t.kept)-keptOutput:]...)
	}
	if t.stream == nil {
		return len(p), nil
	}
	return t.stream.Write(p)
}

// end flushes the stream and returns what was kept.
func (t *transcript) end() string {
	if t.stream != nil {
		_ = t.stream.Close() // it only flushes
	}
	return string(t.kept[max(0, len(t.kept)-keptOutput):])
}
