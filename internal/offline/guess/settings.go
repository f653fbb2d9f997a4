package guess

import (
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/lazy"
)

// Setting is a flag, with its dashes, or a variable.
type Setting struct{ Name, Value string }

func (s Setting) String() string { return strings.TrimSuffix(s.Name+"="+s.Value, "=") }

// flagAt reads a word as a flag. Its value follows an = or, if it is not joined, is the next word.
func flagAt(words []string, i int) (name, value string, joined bool) {
	name, value, joined = strings.Cut(words[i], "=")
	if !joined && i+1 < len(words) {
		value = words[i+1]
	}
	return name, value, joined
}

// Flags returns those of a command line, also if they stand inside a shell's script.
func Flags(argv []string) (flags []Setting) {
	words := strings.Fields(strings.Join(argv, " "))
	for i := range words {
		name, value, joined := flagAt(words, i)
		if !joined && strings.HasPrefix(value, "-") {
			value = ""
		}
		if strings.HasPrefix(name, "-") {
			flags = append(flags, Setting{name, strings.Trim(value, `"'\`)})
		}
	}
	return flags
}

// Flag returns the last value that a flag is given, under any of its spellings.
func Flag(argv []string, spellings ...string) (value string) {
	for _, flag := range Flags(argv) {
		if slices.Contains(spellings, flag.Name) {
			value = flag.Value
		}
	}
	return value
}

var word = lazy.MustCompile(`[A-Z]+[a-z]*|[a-z]+`)

// Says reports whether a name, in any of the usual styles, has one of the words.
func Says(name string, words ...string) bool {
	return slices.ContainsFunc(word.FindAllString(name, -1), func(w string) bool { return slices.Contains(words, strings.ToLower(w)) })
}
