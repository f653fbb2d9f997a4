package engine

import (
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway-k8s/slipway/internal/lazy"
	"github.com/slipway-k8s/slipway/internal/problem"
)

// address is a connection string taken apart.
type address struct {
	scheme, user, password string
	rest                   string // hosts and path
	params                 map[string]string
	jdbc                   bool
	// isKeywords marks libpq's form, which has only params.
	isKeywords bool
	// extra holds golang-migrate's own parameters, which start with x-.
	extra map[string]string
	// afterPassword are the parameters that follow one for the password. Each may be a part of it that was not escaped.
	afterPassword []string
}

var (
	urlScheme = lazy.MustCompile(`^(?:jdbc:)?([A-Za-z]\w*)(?:\+\w+)?://`)
	// driverForm is that of Go's MySQL driver: USER:PASSWORD@tcp(HOST)/DATABASE?PARAMETERS.
	driverForm  = lazy.MustCompile(`(?s)^(?:([^:=;'"\s]*)(?::(.*))?@)?((?:tcp[46]?|unix)?(?:\([^()]*\))?/[^?@/]*)(?:\?(.*))?$`)
	keywordPair = lazy.MustCompile(`(?s)^\s*([A-Za-z_][\w.]*)\s*=\s*(?:'((?:\\.|[^'\\])*)'|((?:\\.|[^\s'\\])(?:\\.|[^\s\\])*)|$)`)
	escaped     = lazy.MustCompile(`(?s)\\(.)`)
	quotedTable = lazy.MustCompile(`^(?:"([^"]+)"\.)?"([^"]+)"$`)
	// inQuery matches a URL up to an @ that is in a parameter's value.
	inQuery = lazy.MustCompile(`(?s)^(.*@)?[\w.\[\]-]*(:\d+)?/[^/?@]*\?(.*&)?[\w-]+=[^&]*$`)
	// otherSyntax matches a value that has swallowed more of a string in some other syntax.
	otherSyntax   = lazy.MustCompile(`;\s*\w[\w ]*=|://`)
	parameterName = lazy.MustCompile(`^[A-Za-z_][\w.-]*$`)
	hostName      = lazy.MustCompile(`^([\w.-]*|[\da-fA-F:.]+(%\w+)?|[/@][^=;]*)$`)
)

// notUnderstood quotes nothing: in a string that cannot be read, any part may be the password.
func notUnderstood() error {
	return problem.Invalid("", "the connection's URL is not understood").
		Fix("write postgres://USER:PASSWORD@HOST:5432/DATABASE or mysql://USER:PASSWORD@HOST:3306/DATABASE, and nothing around it")
}

// parseAddress reads a URL, libpq's keywords or the MySQL driver's own form.
func parseAddress(text string) (u address, understood bool) {
	u = address{params: map[string]string{}, extra: map[string]string{}}
	if match := urlScheme.FindStringSubmatch(text); match != nil {
		u.scheme, u.jdbc = strings.ToLower(match[1]), strings.HasPrefix(text, "jdbc:")
		understood = u.readURL(text[len(match[0]):])
	} else if match := driverForm.FindStringSubmatch(text); match != nil && text[0] != '/' {
		u.scheme, u.user, u.password, u.rest = "mysql", match[1], match[2], match[3]
		if !strings.Contains(u.rest, "(") {
			u.rest = strings.Replace(u.rest, "/", "()/", 1)
		}
		understood = u.readQuery(strings.ReplaceAll(match[4], "+", " "))
	} else {
		understood = text == "" || u.readKeywords(text)
	}
	return u, understood && !otherSyntax.MatchString(u.rest)
}

// readURL is lenient where net/url is not: people paste passwords in
// unescaped, and half of one must not turn up in a message as a host.
func (u *address) readURL(text string) bool {
	at := strings.LastIndex(text, "@")
	for at >= 0 && inQuery.MatchString(text[:at]) {
		at = strings.LastIndex(text[:at], "@")
	}
	if at >= 0 {
		user, password, _ := strings.Cut(text[:at], ":")
		u.user, u.password = unescape(user), unescape(password)
	}
	var query string
	u.rest, query, _ = strings.Cut(text[at+1:], "?")
	return u.readQuery(query)
}

func (u *address) readQuery(query string) bool {
	isAfterPassword := false
	for pair := range strings.SplitSeq(query, "&") {
		key, value, isPair := strings.Cut(pair, "=")
		if pair != "" && (!isPair || !u.set(key, unescape(value), &isAfterPassword)) {
			return false
		}
	}
	return true
}

func (u *address) readKeywords(text string) bool {
	u.isKeywords = true
	isAfterPassword := false
	for strings.TrimSpace(text) != "" {
		pair := keywordPair.FindStringSubmatch(text)
		if pair == nil || !u.set(pair[1], escaped.ReplaceAllString(pair[2]+pair[3], "$1"), &isAfterPassword) {
			return false
		}
		// Neither another driver's Host= nor a variable's name is one of the server's settings.
		isMiscased := pair[1] != strings.ToLower(pair[1]) && slices.Contains(placeKeywords, strings.ToLower(pair[1]))
		if isMiscased || pair[1] != "password" && otherSyntax.MatchString(pair[3]) {
			return false
		}
		text = text[len(pair[0]):]
	}
	return true
}

// placeKeywords say where a database is. A string with none of them would lead to the local socket.
var placeKeywords = []string{"host", "hostaddr", "service", "dbname", "database"}

func (u *address) set(key, value string, isAfterPassword *bool) bool {
	if *isAfterPassword {
		u.afterPassword = append(u.afterPassword, key)
	}
	switch {
	case key == "user":
		u.user = value
	case key == "password":
		u.password, *isAfterPassword = value, true
	case strings.HasPrefix(key, "x-"):
		u.extra[key] = value
	default:
		u.params[key] = value
	}
	return parameterName.MatchString(key)
}

// mayQuotePassword reports whether a message names a parameter that may be a part of the password.
func (u address) mayQuotePassword(message string) bool {
	return slices.ContainsFunc(u.afterPassword, func(key string) bool { return strings.Contains(strings.ToLower(message), strings.ToLower(key)) })
}

func (u address) namesPlace() bool {
	return !u.isKeywords || slices.ContainsFunc(placeKeywords, func(key string) bool { return u.params[key] != "" })
}

func (u address) namesHost() bool {
	return u.params["host"] != "" || u.rest != "" && u.rest[0] != '/' && u.rest[0] != ':'
}

func (u address) isSet(key string) bool {
	set, _ := strconv.ParseBool(u.extra[key])
	return set
}

// historyTable is the table that the URL names, if any. Unless it is told that
// the name is quoted, golang-migrate takes a dot as part of it.
func (u address) historyTable() Table {
	name := u.extra["x-migrations-table"]
	if match := quotedTable.FindStringSubmatch(name); match != nil && u.isSet("x-migrations-table-quoted") {
		return Table{Schema: match[1], Name: match[2]}
	}
	return Table{Name: name}
}

// firstSchema is the first of the search path that the URL sets, if that is a name.
func (u address) firstSchema() string {
	first, _, _ := strings.Cut(u.params["search_path"], ",")
	if first = strings.Trim(first, ` "`); first == "$user" {
		return ""
	}
	return first
}

func unescape(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}
