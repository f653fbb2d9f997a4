package guess

import (
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/password"
)

const mask = "***"

// WithoutPasswords masks whatever may be a password in a command line. It would rather mask too much:
// an argument of several words, such as a script, goes as a whole, since only a shell knows where a value ends.
func WithoutPasswords(argv []string) []string {
	masked := slices.Clone(argv)
	for i, arg := range argv {
		switch words := strings.Fields(arg); {
		case i > 0 && takesPassword(argv[i-1]) && !isVariable(arg):
			masked[i] = mask
		case len(words) == 1:
			masked[i] = withoutPassword(arg)
		case len(words) > 1 && (withoutConnectionPassword(arg) != arg || !slices.Equal(WithoutPasswords(words), words)):
			masked[i] = mask
		}
	}
	return masked
}

var (
	// shortFlag matches those by which database clients take a password.
	shortFlag = regexp.MustCompile(`^-[pPaw]$`)
	// pair matches NAME=VALUE and NAME:VALUE, as in a flag, a variable or JSON.
	pair         = regexp.MustCompile(`([\w.-]+)["']?[=:]`)
	onlyVariable = regexp.MustCompile(`^["']?\$(\(\w+\)|\{\w+\}|\w+)["';]*$`)
)

func isVariable(value string) bool { return onlyVariable.MatchString(value) }

// takesPassword reports whether the next word is one.
func takesPassword(word string) bool {
	word = strings.Trim(word, `"'{,`)
	isName := strings.HasPrefix(word, "-") && !strings.ContainsAny(word, "= ") || strings.HasSuffix(word, ":") ||
		strings.HasSuffix(word, "=")
	return isName && password.IsName(strings.TrimRight(word, `"':=`)) || shortFlag.MatchString(word) ||
		strings.EqualFold(word, "password")
}

func withoutPassword(word string) string {
	for _, at := range pair.FindAllStringSubmatchIndex(word, -1) {
		if value := word[at[1]:]; password.IsName(word[at[2]:at[3]]) && value != "" && !isVariable(value) {
			return withoutConnectionPassword(word[:at[1]]) + mask
		}
	}
	// MySQL's clients join it to the flag. golang-migrate has -path.
	if value, ok := strings.CutPrefix(word, "-p"); ok && value != "" && !isVariable(value) && !strings.HasPrefix(word, "-path") {
		return "-p" + mask
	}
	return withoutConnectionPassword(word)
}

func withoutConnectionPassword(text string) string {
	found := password.Find(text)
	slices.SortFunc(found, func(a, b string) int { return len(b) - len(a) })
	for _, secret := range found {
		if secret != "" && !isVariable(secret) {
			text = strings.ReplaceAll(text, secret, mask)
		}
	}
	return text
}
