package problem

import (
	"errors"
	"strings"
)

// Quote is part of a cause that may hold a server's values or a command's output. Only the log may show it.
// Wrap it with %w, one to a cause. It prints as Instead, so a careless format loses the text and does not leak it.
type Quote struct{ Text, Instead string }

func (q Quote) Error() string { return q.Instead }

// Logged returns the cause as the log shows it.
func (p *Problem) Logged() string {
	text := p.Cause.Error()
	if q, quotes := errors.AsType[Quote](p.Cause); quotes && !strings.Contains(text, q.Text) {
		return strings.Replace(text, q.Instead, q.Text, 1)
	}
	return text
}

// Unquoted returns err as it may be stored in the cluster. If a problem loses a quote, its hint gains the command that shows the log.
func Unquoted(err error, showLog string) error {
	var all []error
	for _, p := range All(err) {
		if q, quotes := errors.AsType[Quote](p.Cause); quotes && q.Text != q.Instead {
			p = p.Fix("%s", strings.TrimPrefix(p.Hint+"; the log has more: "+showLog, "; "))
			p.Cause = errors.New(strings.ReplaceAll(p.Cause.Error(), q.Text, q.Instead))
		}
		all = append(all, p)
	}
	return errors.Join(all...)
}
