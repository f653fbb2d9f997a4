package script

import (
	"errors"
	"iter"
	"os"
	"strings"

	"github.com/slipway-k8s/slipway/internal/lazy"
)

// ErrUnsetVariable is a file's fault only where the file runs.
var ErrUnsetVariable = errors.New("a variable under ENVSUB ON is unset or malformed")

var (
	envsubSwitch = marker(`--.*\+goose\s*ENVSUB (ON|OFF)`)
	// reference also matches the two ways to write a plain dollar sign, so as to pass over them.
	reference    = lazy.MustCompile(`\$\$|\\\$|\$\{(?:[^{}]|\{[^{}]*\})*\}|\$[\pL_][\pL\d_]*`)
	variableName = lazy.MustCompile(`\$\{?([\pL\d_]+)`)
)

// references yields each place where goose puts in a variable, with its offset.
func references(text string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		if !strings.Contains(text, "$") {
			return
		}
		at, isOn := 0, false
		for line := range strings.Lines(text) {
			if isComment(line) && envsubSwitch.MatchString(line) {
				isOn = oneOf(envsubSwitch.FindStringSubmatch(line)[1], "ON")
			} else if isOn {
				for _, span := range reference.FindAllStringIndex(line, -1) {
					if found := line[span[0]:span[1]]; !strings.HasSuffix(found, "$") && !yield(at+span[0], found) {
						return
					}
				}
			}
			at += len(line)
		}
	}
}

// SubstitutedValues returns what ENVSUB may put into a file, and so into a server's messages.
func SubstitutedValues(text string) (values []string) {
	for _, found := range references(tidy(text)) {
		for _, name := range variableName.FindAllStringSubmatch(found, -1) {
			values = append(values, os.Getenv(name[1]))
		}
	}
	return values
}

// withValuesMasked puts a mask in the place of each variable.
func withValuesMasked(text string) string {
	var masked strings.Builder
	from := 0
	for at, found := range references(text) {
		masked.WriteString(text[from:at] + "***")
		from = at + len(found)
	}
	return masked.String() + text[from:]
}

// checkValues refuses a value that could end the quotes around it, or its statement, and so run as SQL.
func checkValues(text string, g grammar) error {
	next, stop := iter.Pull2(scan(text, g))
	defer stop()
	start, around, more := 0, token{}, true
	for at, found := range references(text) {
		for more && start+len(around.text) <= at {
			start, around, more = next()
		}
		for _, name := range variableName.FindAllStringSubmatch(found, -1) {
			if escapes(os.Getenv(name[1]), around, g) {
				return invalidAt(lineAt(text, at), "the value of %s has a quote, a backslash or the like, so part of it would run as SQL", name[1]).
					Fix("goose's ENVSUB does not escape: give the variable a value without one, or set it with a task")
			}
		}
	}
	return nil
}

func escapes(value string, around token, g grammar) bool {
	switch quoted := strings.TrimLeft(around.text, "eE"); {
	case around.kind == blankToken:
		return strings.ContainsAny(value, "\r\n") || strings.Contains(value, "*/")
	case around.isQuoted() && quoted[0] != '$':
		_, isMySQL := g.(mysql)
		return strings.Contains(value, quoted[:1]) || (isMySQL || quoted != around.text) && strings.Contains(value, `\`)
	case around.isQuoted():
		// A body in dollar quotes is code, with quotes of its own.
		return strings.ContainsAny(value, `'"\`) || strings.Count(value, "$") > 1
	}
	return strings.ContainsAny(value, "'\"`\\;") || strings.Count(value, "$") > 1
}
