package report

import (
	"encoding/json"
	"fmt"
	"io"
)

// Format is how outcomes are printed.
type Format string

// The formats.
const (
	Text Format = "text"
	JSON Format = "json"
)

// Printer writes outcomes, and in text SQL too, to standard output, and every other event to standard error.
type Printer struct {
	Stdout, Stderr io.Writer
	Format         Format
	// Width is that of the object column. It grows to fit.
	Width int
}

// Print writes one event. It ignores errors: a closed stream must not stop a run.
func (p *Printer) Print(e Event) {
	switch {
	case e.Kind == KindSQL && p.Format != JSON:
		_, _ = fmt.Fprintln(p.Stdout, e)
	case e.Kind != KindChange:
		_, _ = fmt.Fprintln(p.Stderr, e)
	case p.Format == JSON:
		encoder := json.NewEncoder(p.Stdout)
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(e.Change)
	default:
		p.Width = max(p.Width, len(e.Change.Object))
		_, _ = fmt.Fprintln(p.Stdout, e.Change.line(p.Width))
	}
}
