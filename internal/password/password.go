// Package password finds passwords in connection strings and in the environment.
package password

import (
	"net/url"
	"strings"

	"github.com/slipway-k8s/slipway/internal/lazy"
)

// The chart has copies of these two patterns, which a test keeps the same.
const (
	// InConnection matches a connection string that has a password. It does not parse: a password that breaks the URL counts too.
	InConnection = `://[^/:@]*:(.+)@|^[^/:@\s]*:([^/]+)@|^[^/:@\s]*:(/?[^/].*)@(?:\w*\(|/)|` + keyword + `('(?:\\.|[^'])+'|"[^"]+"|[^&;\s]+)`
	// InText matches one that is spelled out in any other text, such as a script. A variable in its place is not.
	InText = `://[^/:@\s]*:` + literal + `[^/\s]*@|\w:` + literal + `\S*@(?:tcp[46]?|unix)?\(|` +
		`(?i:[?&;]|--|\bPG|\b(?:host|user|dbname)=\S+\s+)(?i:password)=['"]?` + literal

	keyword = `(?i:^|[?&;\s-])(?i:ssl|pg)?(?i:password|passwd|pwd)\s*=\s*`
	literal = `(?:%[0-9A-Fa-f]|[^$%{<*"'\x60\\/@&;\s])`
)

var (
	inConnection, inText = lazy.MustCompile(InConnection), lazy.MustCompile(InText)
	// Drivers disagree on where a password ends, so each reading is masked.
	readings = []lazy.Regexp{
		inConnection, lazy.MustCompile(`://[^/:@]*:([^@]+)@`), lazy.MustCompile(`\w:([^\s/]\S*)@\w*\(`),
		lazy.MustCompile(keyword + `(\S+)`), lazy.MustCompile(keyword + `([^;]+)`),
	}
	secretWord = lazy.MustCompile(`(?i)PASS(WORD|WD|PHRASE)|SECRET|TOKEN|CREDENTIAL|(API|ACCESS|PRIVATE|MASTER|AUTH|SIGNING|ENCRYPTION)KEY|` +
		`(^|[_.-])(PASS|KEY)($|[_.-])|[_.-](PWD|PW)($|[_.-])|(DB|PG|SQL)(PASS|PWD)$`)
	// aboutSecret matches a variable that says where a secret is, or how it is used.
	aboutSecret = lazy.MustCompile(`(?i)[_.-](FILE|PATH|DIR|NAME|NAMESPACE|ENABLED|TYPE|TTL|LENGTH|PREFIX|HOST|PORT)$`)
)

// IsInConnection reports whether a connection string has a password.
func IsInConnection(text string) bool { return inConnection.MatchString(text) }

// IsInText reports whether some text spells out a connection's password.
func IsInText(text string) bool { return inText.MatchString(text) }

// Find returns what may be a password in a connection string, as it is written and as it is sent.
func Find(text string) (found []string) {
	for _, reading := range readings {
		for _, match := range reading.FindAllStringSubmatch(text, -1) {
			written := strings.Join(match[1:], "")
			decoded, _ := url.PathUnescape(written) // empty if it is not escaped text
			found = append(found, written, decoded, strings.NewReplacer(`\'`, `'`, `\\`, `\`).Replace(strings.Trim(written, `'"`)))
		}
	}
	return found
}

// IsName reports whether a variable or a flag of this name holds a secret.
func IsName(name string) bool {
	return secretWord.MatchString(name) && !aboutSecret.MatchString(name)
}

// InVariable returns what to mask of an environment variable whose origin is not known.
func InVariable(name, value string) []string {
	if IsName(name) {
		return append(Find(value), value)
	}
	return Find(value)
}
