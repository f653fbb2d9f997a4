package migrate

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"net/url"
	"strconv"
	"strings"

	"github.com/slipway-k8s/slipway/internal/problem"
)

// Connection says how to reach a database. The other fields override the URL.
type Connection struct {
	URL string
	// Engine is "postgres" or "mysql". If empty, it is the URL's scheme, or postgres.
	Engine   string
	Host     string
	Port     string
	Database string
	User     string
	Password string
	TLS      TLS
}

// TLS secures a connection.
type TLS struct {
	// Mode is one of PostgreSQL's sslmode values, for either engine.
	Mode string
	// CA, Cert and Key are PEM.
	CA, Cert, Key string
}

// endpoint is a connection that is ready to be tried.
type endpoint struct {
	address string
	table   table // the history table, if the URL names one as golang-migrate's may
	open    func(context.Context) (engine, error)
}

// Check finds what is wrong with a connection without trying it, and returns its engine.
func (c Connection) Check(report Reporter) (engine string, err error) {
	engine, _, err = c.endpoint(report.Hide)
	return engine, err
}

func (c Connection) endpoint(hide func(...string)) (engine string, e endpoint, err error) {
	u := splitURL(c.URL)
	hide(c.Password, c.TLS.Key, u.password, u.params["sslpassword"])
	implied, known := map[string]string{"": "", "postgres": "postgres", "postgresql": "postgres", "mysql": "mysql", "mariadb": "mysql"}[u.scheme]
	if u.scheme == "" && strings.Contains(u.rest, "@tcp(") {
		implied = "mysql"
	}
	engine = cmp.Or(c.Engine, implied, "postgres")
	port, portErr := strconv.ParseUint(cmp.Or(c.Port, "1"), 10, 16)
	switch {
	case !known:
		err = problem.Invalid("", "the URL's scheme is %s", u.scheme).Fix("use postgres:// or mysql://; for another engine, use commands without a connection")
	case implied != "" && implied != engine:
		err = problem.Invalid("", "the engine is %s, but the URL is for %s", engine, implied).Fix("remove connection.engine")
	case portErr != nil || port == 0:
		err = problem.Invalid("", "the port %q is not a number from 1 to 65535", c.Port)
	case engine == "mysql":
		e, err = mysqlEndpoint(c, u, hide)
	case u.scheme == "" && u.rest != "" && !keywordForm().MatchString(u.rest):
		err = problem.Invalid("", "the connection's URL has no scheme").Fix("a URL looks like postgres://USER:PASSWORD@HOST:5432/DATABASE")
	default:
		e, err = postgresEndpoint(c, u, hide)
	}
	e.table = u.table
	return engine, e, err
}

// address is a URL taken apart. Text with no scheme is all in rest.
type address struct {
	scheme, user, password string
	rest                   string // hosts and path
	params                 map[string]string
	table                  table
}

var (
	urlScheme   = pattern(`^(?:jdbc:)?([A-Za-z]\w*)(?:\+\w+)?://`)
	quotedTable = pattern(`^(?:"([^"]+)"\.)?"([^"]+)"$`)
	keywordForm = pattern(`^\w+\s*=`)
	// inQuery matches a URL up to an @ that is in a parameter's value.
	inQuery = pattern(`(?s)^(.*@)?[\w.\[\]-]*(:\d+)?/[^/?@]*\?(.*&)?[\w-]+=[^&]*$`)
)

// splitURL is lenient where net/url is not: people paste passwords in
// unescaped, and half of one must not turn up in a message as a host.
func splitURL(text string) address {
	u := address{rest: text, params: map[string]string{}}
	match := urlScheme().FindStringSubmatch(text)
	if match == nil {
		return u
	}
	u.scheme, u.rest = strings.ToLower(match[1]), text[len(match[0]):]
	at := strings.LastIndex(u.rest, "@")
	for at >= 0 && inQuery().MatchString(u.rest[:at]) {
		at = strings.LastIndex(u.rest[:at], "@")
	}
	if at >= 0 {
		user, password, _ := strings.Cut(u.rest[:at], ":")
		u.user, u.password, u.rest = unescape(user), unescape(password), u.rest[at+1:]
	}
	var params string
	var quoted bool
	u.rest, params, _ = strings.Cut(u.rest, "?")
	for pair := range strings.SplitSeq(params, "&") {
		key, value, _ := strings.Cut(pair, "=")
		switch value = unescape(value); {
		case key == "user":
			u.user = value
		case key == "password":
			u.password = value
		case key == "x-migrations-table":
			u.table.name = value
		case key == "x-migrations-table-quoted":
			quoted, _ = strconv.ParseBool(value)
		case key != "" && !strings.HasPrefix(key, "x-"): // the others are golang-migrate's own
			u.params[key] = value
		}
	}
	// Unless it is told that the name is quoted, golang-migrate takes a dot as part of it.
	if match := quotedTable().FindStringSubmatch(u.table.name); quoted && match != nil {
		u.table = table{schema: match[1], name: match[2]}
	}
	return u
}

func unescape(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}

// mode returns the mode to use, or nothing for the driver's default.
func (t TLS) mode(fromURL string) string {
	mode := cmp.Or(t.Mode, fromURL)
	switch {
	case t.CA != "" && mode == "":
		return "verify-full"
	case t.CA != "" && mode == "require":
		return "verify-ca" // as in libpq: a CA that is given is used
	}
	return mode
}

// addTo adds the certificates to a config, if there is one. Bad ones are waited out like a wrong password.
func (t TLS) addTo(config *tls.Config) error {
	if config == nil {
		return nil
	}
	if t.CA != "" {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM([]byte(t.CA)) {
			return problem.Pending("", "connection.tls.ca holds no PEM certificate").Fix("to read one from a file, write {file: PATH}")
		}
	}
	if t.Cert != "" || t.Key != "" {
		pair, err := tls.X509KeyPair([]byte(t.Cert), []byte(t.Key))
		if err != nil {
			return problem.Pending("", "connection.tls.cert and key are not a key pair: %w", err).Fix("give both, as PEM")
		}
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
	}
	return nil
}
