package guess

import (
	"strings"

	"github.com/slipway-k8s/slipway/internal/lazy"
)

// longestValue bounds what a variable expands to. No name or address is longer.
const longestValue = 300

var (
	// reference matches Kubernetes' $(A), the shells' $A and ${A:-default}, PowerShell's $env:A, and Python's os.environ["A"].
	reference = lazy.MustCompile(`\$\((\w+)\)|\$\{(\w+)(?::?-([^}]*))?\}|\$(?:env:)?(\w+)|os\.(?:environ\[|getenv\(|` +
		`environ\.get\()["'](\w+)["'][\])]`)
	assignment = lazy.MustCompile(`(?:^|[\s;])(\w+)=["']?([^\s;"'(]+)|\bfor (\w+) in ([\w ./-]+)`)
)

// Variables returns the names of the variables that a text refers to.
func Variables(text string) []string {
	var names []string
	for _, match := range reference.FindAllStringSubmatch(text, -1) {
		names = append(names, match[1]+match[2]+match[4]+match[5])
	}
	return names
}

// Expand fills in the variables that the text itself sets, and those that lookup knows.
func Expand(text string, lookup func(name string) string) string {
	if !strings.Contains(text, "$") && !strings.Contains(text, "os.") {
		return text
	}
	own := map[string]string{}
	fill := func(text string) string {
		return reference.ReplaceAllStringFunc(text, func(whole string) string {
			match := reference.FindStringSubmatch(whole)
			name := match[1] + match[2] + match[4] + match[5]
			for _, value := range []string{own[name], lookup(name), match[3]} {
				if value != "" && len(value) <= longestValue {
					return value
				}
			}
			return "$" + name
		})
	}
	for _, match := range assignment.FindAllStringSubmatch(text, -1) {
		own[match[1]+match[3]] = fill(match[2] + match[4])
	}
	return fill(text)
}
