package script

import (
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/slipway-k8s/slipway/internal/lazy"
	"github.com/slipway-k8s/slipway/internal/problem"
)

// restrictLine is what pg_dump puts around its output for psql's sake.
var restrictLine = lazy.MustCompile(`(?m)^\\(un)?restrict \w+[ \t]*$`)

// Decode turns a file into text, without the marks that editors put at its ends.
func Decode(data []byte) (string, error) {
	// Without a BOM the bytes stay as they are: a dump may hold binary strings.
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return "", problem.Invalid("", "cannot be decoded: %w", err).Fix("save it as UTF-8")
	}
	text := string(data)
	if strings.Contains(text, "\x00") {
		return "", problem.Invalid("", "holds NUL bytes, so it is not SQL text").Fix("save it as UTF-8")
	}
	return strings.TrimSuffix(strings.TrimLeft(text, "\ufeff"), "\x1a"), nil
}

// tidy gives all of a text LF line endings, and blanks pg_dump's lines for psql. Line numbers stay as they were.
func tidy(text string) string { return withoutRestrict(withLF(text, !strings.Contains(text, "\n"))) }

func withLF(text string, linesEndInCR bool) string {
	if linesEndInCR {
		return strings.ReplaceAll(text, "\r", "\n")
	}
	return strings.ReplaceAll(text, "\r\n", "\n")
}

func withoutRestrict(text string) string {
	if !strings.Contains(text, `restrict `) {
		return text
	}
	return restrictLine.ReplaceAllString(text, "")
}

// tidyAroundLiterals is tidy for what is sent. A literal stays as it was written, but
// for the line endings that an editor gave to every line of the file.
func tidyAroundLiterals(text string, g grammar) string {
	if !strings.Contains(text, "\r") && !strings.Contains(text, `\restrict `) {
		return text
	}
	// Code is at the even places, and literals at the odd ones.
	parts, from := []string{}, 0
	for at, token := range scan(text, g) {
		if token.isQuoted() {
			parts, from = append(parts, text[from:at], token.text), at+len(token.text)
		}
	}
	parts = append(parts, text[from:])
	var cr, lf, crlf int
	for i := 0; i < len(parts); i += 2 {
		cr, lf, crlf = cr+strings.Count(parts[i], "\r"), lf+strings.Count(parts[i], "\n"), crlf+strings.Count(parts[i], "\r\n")
	}
	linesEndInCR := cr > 0 && !strings.Contains(text, "\n")
	for i, part := range parts {
		if i%2 == 0 {
			parts[i] = withoutRestrict(withLF(part, linesEndInCR))
		} else if cr > 0 && lf == crlf {
			parts[i] = withLF(part, linesEndInCR)
		}
	}
	return strings.Join(parts, "")
}
