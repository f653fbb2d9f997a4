package lint

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"unicode"
)

// WriteJSON writes one finding on each line.
func WriteJSON(w io.Writer, all []Finding) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	for _, finding := range all {
		if err := encoder.Encode(finding); err != nil {
			return err
		}
	}
	return nil
}

// WriteText writes a paragraph for each finding.
func WriteText(w io.Writer, all []Finding) error {
	table := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	for _, f := range all {
		lines := []string{fmt.Sprintf("%s: %s (%s)", f.Severity, f.Rule, f.installers())}
		for _, o := range f.Objects {
			line := fmt.Sprintf("  %s\t%s:%d", plain(o.Kind+"/"+o.Name), plain(o.File), o.Line)
			if o.Template != "" {
				line += "\t" + plain(o.Template)
			}
			lines = append(lines, line)
		}
		if f.More > 0 {
			lines = append(lines, fmt.Sprintf("  and %d more", f.More))
		}
		lines = append(lines, "  why: "+plain(f.Why), "  fix: "+plain(f.Fix), "\n")
		if _, err := io.WriteString(table, strings.Join(lines, "\n")); err != nil {
			return err
		}
	}
	return table.Flush()
}

func (f Finding) installers() string {
	names := make([]string, len(f.Installers))
	for i, installer := range f.Installers {
		names[i] = string(installer)
	}
	return strings.Join(names, ", ")
}

// plain keeps a name from a manifest from moving the cursor or starting a line.
func plain(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}
