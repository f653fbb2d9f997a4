package script

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
)

// Checksum stands for the statements of a file's up part, whatever their comments and layout. It is stored.
func Checksum(text string, syntax Syntax) string {
	text = tidy(text)
	sections, err := upSections(syntax.Format, text)
	if err != nil {
		sections = []section{{text: text}} // a file that is applied need not be one that could run
	}
	all := make([]byte, 0, 1024)
	for _, s := range sections {
		all = appendCode(all, s.text, syntax.grammar())
	}
	return fullHash(bytes.TrimSuffix(all, []byte{0}))
}

// appendCode appends the tokens that mean something, those in the body of a routine or a DO block too, each with a NUL after it.
func appendCode(all []byte, text string, g grammar) []byte {
	own := make([]string, 0, 64)
	for _, token := range scan(text, g) {
		// A line of PostgreSQL's may start with an operator such as #>.
		if token.kind != blankToken || token.text[0] == '#' && g == (postgres{}) {
			own = append(own, token.text)
		}
	}
	if last := len(own) - 1; last >= 0 && own[last] == ";" {
		own = own[:last]
	}
	// In PL/Python, for one, layout has a meaning.
	onlySQL := !slices.ContainsFunc(own, func(token string) bool {
		return len(token) > 2 && oneOf(strings.Trim(token, `'"`), "plpython3u", "plperl", "plperlu", "pltcl", "pltclu", "plv8", "plrust")
	})
	for i, token := range own {
		if token[0] == '$' && i > 0 && onlySQL && oneOf(own[i-1], "AS", "DO", "plpgsql") {
			if body, isString := stringBody(token); isString {
				all = append(appendCode(append(all, "$$\x00"...), body, g), "$$\x00"...)
				continue
			}
		}
		all = append(append(all, token...), 0)
	}
	return all
}

// TextChecksum stands for all of a file's text. The first two stored formats have it in place of Checksum.
func TextChecksum(text string) string { return fullHash([]byte(strings.TrimRight(tidy(text), "\n"))) }

func fullHash(data []byte) string {
	sum := sha256.Sum256(data)
	return string(hex.AppendEncode(make([]byte, 0, 2*sha256.Size), sum[:]))
}
