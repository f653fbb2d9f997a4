package migrate

import (
	"fmt"

	"github.com/slipway-k8s/slipway/migrate/internal/engine"
)

// mostNotices keeps a file that speaks for each row from burying the log.
const mostNotices = 100

// passNoticesOn reports what the server says while the file runs, until stop is called.
func (r fileRun) passNoticesOn() (stop func()) {
	said := map[string]bool{}
	r.session.Listen(func(n engine.Notice) {
		switch {
		case said[n.Text] || len(said) > mostNotices:
			return
		case len(said) == mostNotices:
			r.Report.Warn(r.Name, fmt.Sprintf("%s: the server has more than %d messages, and the rest are left out", r.file.Name, mostNotices), "")
		default:
			r.Report.Warn(r.Name, r.script.Describe(n.Query())+": "+n.Text, "")
		}
		said[n.Text] = true
	})
	return func() { r.session.Listen(nil) }
}
