package migrate

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/slipway-k8s/slipway/migrate/internal/history"
)

// showStatements writes the SQL of each pending file, one file at a time.
func (x *executor) showStatements(ctx context.Context, w work) error {
	for _, file := range w.pending {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		text, err := x.statementsOf(file, w.partial)
		if err != nil {
			return err
		}
		if _, err := io.WriteString(x.Statements, text); err != nil {
			return err
		}
	}
	return nil
}

func (x *executor) statementsOf(file history.File, partial *history.Entry) (string, error) {
	_, _, next, err := x.load(file, partial)
	if err != nil {
		return "", err
	}
	syntax := x.syntax()
	syntax.Masked = true
	s, _, err := x.source.parse(file, syntax, x.Report)
	if err != nil {
		return "", err
	}
	next = min(next, len(s.Steps))
	notes := []string{strings.TrimPrefix(x.Name+": "+file.Name, ": ")}
	if _, isLeft := x.left[file.Version]; isLeft {
		notes = append(notes, "waits for the rollout: it runs once no old pod is left")
	}
	if s.Offline {
		notes = append(notes, "runs while the old pods are stopped")
	}
	if next > 0 {
		notes = append(notes, "is partly applied, and goes on at "+s.DescribeStep(next))
	}
	var text strings.Builder
	for _, note := range append(notes, s.Removals(syntax.Dialect)...) {
		fmt.Fprintf(&text, "-- %s\n", strings.Join(strings.Fields(note), " "))
	}
	return text.String() + s.SQL(next, syntax.Dialect) + "\n", nil
}
