package lint

import (
	"encoding/json"
	"fmt"
	"io"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/slipway-k8s/slipway/internal/offline/kit"
)

// These are the parts of SARIF 2.1.0 that lint fills.
type (
	sarifLog struct {
		Schema  string     `json:"$schema"`
		Version string     `json:"version"`
		Runs    []sarifRun `json:"runs"`
	}
	sarifRun struct {
		Tool struct {
			Driver struct {
				Name  string      `json:"name"`
				Rules []sarifRule `json:"rules"`
			} `json:"driver"`
		} `json:"tool"`
		Invocations []sarifInvocation `json:"invocations"`
		Results     []sarifResult     `json:"results"`
	}
	sarifRule struct {
		ID               Rule      `json:"id"`
		ShortDescription sarifText `json:"shortDescription"`
	}
	sarifInvocation struct {
		Successful    bool          `json:"executionSuccessful"`
		Notifications []sarifResult `json:"toolExecutionNotifications,omitempty"`
	}
	sarifResult struct {
		RuleID    Rule            `json:"ruleId,omitempty"`
		Level     Severity        `json:"level"`
		Message   sarifText       `json:"message"`
		Locations []sarifLocation `json:"locations"`
		Related   []sarifLocation `json:"relatedLocations,omitempty"`
	}
	sarifLocation struct {
		ID       int `json:"id"`
		Physical struct {
			Artifact struct {
				URI string `json:"uri"`
			} `json:"artifactLocation"`
			Region struct {
				StartLine int `json:"startLine,omitempty"`
			} `json:"region,omitzero"`
		} `json:"physicalLocation"`
		Message sarifText `json:"message,omitzero"`
	}
	sarifText struct {
		Text string `json:"text"`
	}
)

// WriteSARIF writes one log, in which the gaps are notifications.
func WriteSARIF(w io.Writer, all []Finding, gaps []Gap) error {
	run := sarifRun{Results: []sarifResult{}, Invocations: []sarifInvocation{{Successful: true}}}
	run.Tool.Driver.Name = "slipway lint"
	for _, rule := range Rules() {
		run.Tool.Driver.Rules = append(run.Tool.Driver.Rules, sarifRule{rule, sarifText{summaries[rule]}})
	}
	for _, f := range all {
		locations := sarifLocations(f.Objects...)
		run.Results = append(run.Results, sarifResult{
			RuleID: f.Rule, Level: f.Severity, Locations: locations[:1], Related: locations[1:],
			Message: sarifMessage(fmt.Sprintf("%s/%s (%s): %s\nFix: %s", f.Objects[0].Kind, f.Objects[0].Name, f.installers(), f.Why,
				f.Fix)),
		})
	}
	for _, g := range gaps {
		note := sarifResult{Level: Warning, Message: sarifMessage(g.Why + "; " + g.Fix), Locations: sarifLocations(g.At)}
		run.Invocations[0].Notifications = append(run.Invocations[0].Notifications, note)
	}
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(sarifLog{"https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json", "2.1.0",
		[]sarifRun{run}})
}

// sarifMessage escapes the brackets with which SARIF writes a link.
func sarifMessage(text string) sarifText {
	return sarifText{strings.NewReplacer("[", `\[`, "]", `\]`).Replace(text)}
}

func sarifLocations(all ...Location) []sarifLocation {
	locations := make([]sarifLocation, len(all))
	for i, at := range all {
		uri := url.URL{Path: filepath.ToSlash(filepath.Clean(at.File))}
		if filepath.IsAbs(at.File) {
			uri.Scheme = "file"
		}
		l := &locations[i]
		l.ID, l.Physical.Artifact.URI, l.Physical.Region.StartLine = i, uri.String(), at.Line
		if at.Kind != "" {
			l.Message = sarifMessage(kit.Sentences(at.Kind+"/"+at.Name, at.Template))
		}
	}
	return locations
}
