package script

import (
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/lazy"
)

// undoWords are what tools and people call the way back, in a file's name and in a heading.
var undoWords = []string{"down", "downs", "downgrade", "undo", "rollback", "revert", "reverse"}

// IsUndoWord reports whether a word is one of those.
func IsUndoWord(word string) bool { return oneOf(word, undoWords...) }

// headingWords may stand beside such a word in a heading. Any other makes the comment a sentence.
var headingWords = []string{
	"goose", "migrate", "dbmate", "migration", "migrations", "section", "script", "part", "sql", "statements", "step", "steps",
	"begin", "start", "starts", "here", "below", "of", "the",
}

var wordOrNumber = lazy.MustCompile(`[\pL\d]+`)

// isUndoHeading also reports whether the heading names a tool, which leaves no doubt about what it is.
func isUndoHeading(comment string) (is, namesTool bool) {
	const longest = 300
	if len(comment) > longest {
		return false, false
	}
	for _, word := range wordOrNumber.FindAllString(strings.Replace(strings.ToLower(comment), "roll back", "rollback", 1), -1) {
		if !IsUndoWord(word) && !slices.Contains(headingWords, word) {
			return false, false
		}
		is, namesTool = is || IsUndoWord(word), namesTool || oneOf(word, headingWords[:3]...)
	}
	return is, is && namesTool
}

// checkOnlyUp refuses a section in which a statement follows the heading of a down part.
func (s section) checkOnlyUp(syntax Syntax) error {
	g := syntax.grammar()
	var statements []statement
	for at, comment := range comments(s.text, g) {
		end := at + len(comment)
		// goose ends a statement even inside a block comment.
		isDivided := syntax.Format == Goose && strings.HasPrefix(comment, "/*")
		tool := ""
		if isComment(comment) || isDivided {
			tool = toolOfDownMarker(comment)
		}
		isHeading, namesTool := isUndoHeading(comment)
		if tool == "" && !isHeading {
			continue
		}
		if tool == "" && !namesTool {
			if statements == nil {
				statements, _ = outline(s.text, g)
			}
			if !s.standsAsHeading(at, end, statements) {
				continue
			}
		}
		switch line := s.line - 1 + lineAt(s.text, at); {
		case !runsAnything(s.text[end:], syntax) && (tool == "" || !isDivided):
		case tool != "":
			return invalidAt(line, "is written for %s, and as a %s file it would run its down section too", tool, syntax.Format).
				Fix("delete that section, from this line on; %s", orElse(tool))
		default:
			return invalidAt(line, "looks like the start of a down section, which as part of a %s file would run", syntax.Format).
				Fix("delete that section, from this line on; or, if it undoes nothing of this file, reword the comment")
		}
	}
	return nil
}

func toolOfDownMarker(comment string) string {
	for _, tool := range tools {
		if has(tool.down, comment) {
			return tool.name
		}
	}
	return ""
}

// standsAsHeading tells a heading from a remark on a value or a statement, and from a note among the file's opening comments.
func (s section) standsAsHeading(at, end int, statements []statement) bool {
	if before := s.text[strings.LastIndexAny(s.text[:at], "\r\n")+1 : at]; strings.TrimSpace(before) != "" {
		return false
	}
	if len(statements) > 0 && end <= statements[0].start {
		return strings.TrimSpace(s.text[end:statements[0].start]) == ""
	}
	return !slices.ContainsFunc(statements, func(st statement) bool { return st.start < at && at < st.end })
}

// runsAnything reports whether a text has more than comments and the end of a transaction.
func runsAnything(text string, syntax Syntax) bool {
	for _, token := range scan(text, syntax.grammar()) {
		isDivided := syntax.Format == Goose && strings.HasPrefix(token.text, "/*") && strings.Contains(token.text, ";\n")
		if isDivided || token.kind != blankToken && !oneOf(token.text, ";", "COMMIT", "END") {
			return true
		}
	}
	return false
}
