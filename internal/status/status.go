// Package status is the format of the report ConfigMap. It holds state, not a log.
package status

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/problem"
)

const (
	// Label marks the ConfigMaps that Slipway created for reports.
	Label = "slipway/report"

	certificatesKey = "certificates"
	databasesKey    = "databases"
)

// Modes lists the modes in the order of an install. Each is a key of the ConfigMap.
var Modes = []config.Mode{config.Prepare, config.Sync, config.Renew}

// Report is the content of the ConfigMap, each of whose values is JSON. Its format is a promise to users.
type Report struct {
	// Runs has the last outcome of each mode that has run.
	Runs map[config.Mode]Run `json:"runs"`
	// Certificates has the Unix time at which the CA and each certificate expire.
	Certificates map[string]int64 `json:"certificates"`
	// Databases has the newest applied version of each, or the revision of one that commands migrate.
	Databases map[string]string `json:"databases"`
}

// Run is how far a run came. One that had nothing to do, and ended like the last of its release, leaves it as it is.
type Run struct {
	Outcome Outcome `json:"outcome"`
	// Release is the digest in the run's --release.
	Release string `json:"release,omitempty"`
	// Time is when the outcome was written.
	Time     time.Time `json:"time,omitzero"`
	Failures []Failure `json:"failures,omitempty"`
}

// Outcome is one word.
type Outcome string

// The outcomes.
const (
	Succeeded Outcome = "succeeded"
	Failed    Outcome = "failed"
	// Running stays if the run is killed.
	Running Outcome = "running"
	// Superseded is for a run that began, and then left the rest to a later release.
	Superseded Outcome = "superseded"
)

// Failure is one problem of a failed run.
type Failure struct {
	Object string `json:"object"`
	Cause  string `json:"cause"`
	Hint   string `json:"hint,omitempty"`
}

// RunOf describes a run by its error, which must be masked. It keeps what fits an Event and a ConfigMap.
func RunOf(err error) Run {
	const mostFailures, longest = 10, 2000
	cut := func(text string) string { return strings.ToValidUTF8(text[:min(len(text), longest)], "") }
	run := Run{Outcome: Succeeded}
	for _, p := range problem.All(err) {
		if run.Outcome = Failed; len(run.Failures) < mostFailures {
			run.Failures = append(run.Failures, Failure{p.Object, cut(p.Cause.Error()), cut(p.Hint)})
		}
	}
	return run
}

// String gives the outcome with its time and release, where they are known.
func (r Run) String() string {
	text := string(r.Outcome)
	switch {
	case r.Time.IsZero():
	case r.Outcome == Running:
		text += " since " + r.Time.Format(time.RFC3339)
	default:
		text += " at " + r.Time.Format(time.RFC3339)
	}
	if r.Release != "" {
		text += ", release " + r.Release
	}
	return text
}

// Repeats reports whether the two differ only in their time.
func (r Run) Repeats(last Run) bool {
	return r.Outcome == last.Outcome && r.Release == last.Release && slices.Equal(r.Failures, last.Failures)
}

// Decode reads a ConfigMap's data. A value that cannot be read counts as absent.
func Decode(data map[string]string) Report {
	r := Report{Runs: map[config.Mode]Run{}, Certificates: map[string]int64{}, Databases: map[string]string{}}
	for _, mode := range Modes {
		var run Run
		if json.Unmarshal([]byte(data[string(mode)]), &run) == nil {
			r.Runs[mode] = run
		}
	}
	_ = json.Unmarshal([]byte(data[certificatesKey]), &r.Certificates)
	_ = json.Unmarshal([]byte(data[databasesKey]), &r.Databases)
	return r
}

// Encode returns data with the report in it. Other keys are kept.
func (r Report) Encode(data map[string]string) map[string]string {
	encoded := map[string]string{}
	maps.Copy(encoded, data)
	for mode, run := range r.Runs {
		encoded[string(mode)] = encode(run)
	}
	encoded[certificatesKey], encoded[databasesKey] = encode(r.Certificates), encode(r.Databases)
	return encoded
}

// encode is for people too, who read the values in kubectl describe.
func encode(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	_ = encoder.Encode(value) // plain data
	return text.String()
}

// Failed reports whether the last run of any mode failed or has not ended.
func (r Report) Failed() bool {
	return slices.ContainsFunc(Modes, func(mode config.Mode) bool { return r.Runs[mode].Outcome == Failed || r.Runs[mode].Outcome == Running })
}

func (f Failure) String() string {
	text := strings.TrimPrefix(f.Object+": "+f.Cause, ": ")
	if f.Hint != "" {
		text += "\nhint: " + f.Hint
	}
	return text
}
