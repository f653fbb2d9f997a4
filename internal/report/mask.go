package report

import (
	"cmp"
	"encoding/base64"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

const (
	masked = "***"
	// shortestSecret keeps a value such as "1" from blotting out the whole report.
	shortestSecret = 4
)

// mask replaces known secret values, in the spellings that programs print them in.
type mask struct {
	values   map[string]bool
	replacer *strings.Replacer
}

func (m *mask) add(values []string) {
	if m.values == nil {
		m.values = map[string]bool{}
	}
	for _, value := range values {
		for _, spelling := range spellings(value) {
			if !m.values[spelling] {
				m.values[spelling], m.replacer = true, nil
			}
		}
	}
}

func spellings(value string) []string {
	var all []string
	// Output is masked a line at a time, so each line is a secret of its own.
	for line := range strings.Lines(value) {
		if line = strings.TrimSpace(line); len(line) >= shortestSecret {
			userinfo := strings.TrimPrefix(url.UserPassword("", line).String(), ":")
			quoted := strconv.Quote(line)
			all = append(all, line, url.QueryEscape(line), url.PathEscape(line), userinfo, quoted[1:len(quoted)-1])
		}
	}
	if len(all) > 0 {
		all = append(all, base64.StdEncoding.EncodeToString([]byte(value)))
	}
	return all
}

func (m *mask) apply(text string) string {
	if m.replacer == nil {
		// Longest first, or a secret that begins with another would be half shown.
		values := slices.SortedFunc(maps.Keys(m.values), func(a, b string) int { return cmp.Compare(len(b), len(a)) })
		var pairs []string
		for _, value := range values {
			pairs = append(pairs, value, masked)
		}
		m.replacer = strings.NewReplacer(pairs...)
	}
	return m.replacer.Replace(text)
}

// longest is the length of the longest value that apply replaces.
func (m *mask) longest() int {
	n := 0
	for value := range m.values {
		n = max(n, len(value))
	}
	return n
}
