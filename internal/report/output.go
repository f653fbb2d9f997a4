package report

import (
	"bytes"
	"cmp"
	"io"
)

// longestLine bounds the memory that a command with no newlines can take.
const longestLine = 64 << 10

// Output returns a writer that makes an event of each line of a command's output.
// Close flushes a last line that has no newline.
func (r *Reporter) Output(command string) io.WriteCloser {
	return &output{reporter: cmp.Or(r, To(nil)), kind: KindOutput, command: command}
}

// ShowSQL makes SQL return a writer.
func (r *Reporter) ShowSQL() { r.locked(func() { r.showsSQL = true }) }

// SQL is Output for the statements of a plan, each of whose lines is ended. It is nil unless they are asked for.
func (r *Reporter) SQL(database string) (w io.Writer) {
	r.locked(func() {
		if r.showsSQL {
			w = &output{reporter: r, kind: KindSQL, command: database}
		}
	})
	return w
}

type output struct {
	reporter *Reporter
	kind     Kind
	command  string
	partial  []byte
}

func (o *output) Write(p []byte) (int, error) {
	o.reporter.mu.Lock()
	defer o.reporter.mu.Unlock()
	o.partial = append(o.partial, p...)
	for {
		line, rest, found := bytes.Cut(o.partial, []byte("\n"))
		if !found {
			break
		}
		o.print(line)
		o.partial = rest
	}
	if len(o.partial) > longestLine {
		// The end is held back: it may be the first half of a secret.
		text := []byte(o.reporter.mask.apply(string(o.partial)))
		if cut := len(text) - o.reporter.mask.longest(); cut > 0 {
			o.print(text[:cut])
			o.partial = text[cut:]
		}
	}
	return len(p), nil
}

func (o *output) Close() error {
	o.reporter.mu.Lock()
	defer o.reporter.mu.Unlock()
	if len(o.partial) > 0 {
		o.print(o.partial)
		o.partial = nil
	}
	return nil
}

func (o *output) print(line []byte) {
	o.reporter.emit(Event{Kind: o.kind, Object: o.command, Message: string(bytes.TrimSuffix(line, []byte("\r")))})
}
