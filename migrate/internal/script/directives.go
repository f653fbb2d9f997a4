package script

import (
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/slipway-k8s/slipway/internal/lazy"
)

// Directives are what a file asks of Slipway, each with a line such as -- slipway:finish in its up part.
type Directives struct{ Finish, Offline, Unused, Squashed bool }

var (
	directiveNames = []string{"finish", "offline", "unused", "squashed"}
	directiveLine  = lazy.MustCompile(`(?im)^[ \t]*--[ \t]*slipway[ \t]*:[ \t]*(finish|offline|unused|squashed)[ \t]*$`)
	wordPair       = lazy.MustCompile(`(\pL+)\s*:+\s*(\pL+)`)
	letters        = lazy.MustCompile(`\pL+`)
)

// ReadDirectives passes over a file that Parse would refuse.
func ReadDirectives(format Format, text string) Directives {
	sections, _ := upSections(format, tidy(text))
	d, _ := directivesIn(sections)
	return d
}

// directivesIn also counts their lines.
func directivesIn(sections []section) (d Directives, lines int) {
	for _, s := range sections {
		for _, match := range directiveLine.FindAllStringSubmatch(commentLines(s.header)+commentLines(s.text), -1) {
			name := strings.ToLower(match[1])
			d.Finish, d.Offline = d.Finish || name == "finish", d.Offline || name == "offline"
			d.Unused, d.Squashed = d.Unused || name == "unused", d.Squashed || name == "squashed"
			lines++
		}
	}
	return d, lines
}

// checkedDirectives refuses what an author would take for a directive, and Slipway would not.
func checkedDirectives(text string, sections []section, g grammar) (Directives, error) {
	d, lines := directivesIn(sections)
	for _, s := range sections {
		whole := s.header + s.text
		for at, comment := range comments(whole, g) {
			line := whole[strings.LastIndexByte(whole[:at], '\n')+1 : at+len(comment)]
			if nearlyDirective(comment) && !directiveLine.MatchString(line) {
				return d, invalidAt(s.line-strings.Count(s.header, "\n")+strings.Count(whole[:at], "\n"), "this comment is nearly a directive").
					Fix("write -- slipway:finish, offline, unused or squashed, alone on its line; or reword the comment")
			}
		}
	}
	switch all := directiveLine.FindAllString(commentLines(text), -1); {
	case len(all) > lines:
		return d, invalidAt(lineAt(text, strings.LastIndex(text, all[len(all)-1])), "a directive stands in the down part, which never runs").
			Fix("move it to the up part")
	case d.Finish && d.Offline:
		return d, invalidAt(lineAt(text, strings.LastIndex(text, all[len(all)-1])), "has both -- slipway:finish and -- slipway:offline").
			Fix("keep finish to run it after the new pods have started, or offline to run it before, with the old ones stopped")
	}
	return d, nil
}

// nearlyDirective allows for slips of the hand. A sentence that only mentions Slipway is not one.
func nearlyDirective(comment string) bool {
	comment = strings.ToLower(comment)
	near := func(word, to string) bool {
		return len(word) <= len(to)+2 && levenshtein.ComputeDistance(word, to) <= 2
	}
	words := letters.FindAllString(comment, 4)
	for _, pair := range wordPair.FindAllStringSubmatch(comment, -1) {
		isKnown := slices.ContainsFunc(directiveNames, func(name string) bool { return near(pair[2], name) })
		if near(pair[1], "slipway") && (isKnown || len(words) == 2) {
			return true
		}
	}
	joined := strings.Join(words, "")
	return slices.ContainsFunc(directiveNames, func(name string) bool { return near(joined, "slipway"+name) })
}
