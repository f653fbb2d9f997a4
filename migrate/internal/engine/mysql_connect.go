package engine

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"maps"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"

	mysqldriver "github.com/go-sql-driver/mysql"

	"github.com/slipway-k8s/slipway/internal/lazy"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/migrate/internal/script"
)

// mysqlModes translates the ways in which MySQL's URLs ask for TLS.
var mysqlModes = map[string]string{
	"false": "disable", "disabled": "disable", "preferred": "prefer", "skip-verify": "require", "required": "require", "trust": "require",
	"verify_ca": "verify-ca", "true": "verify-full", "verify_identity": "verify-full", "0": "disable", "1": "verify-full",
}

// jdbcModes is what Connector/J's older switches mean. Its useSSL=true lets a server decline, which is not copied.
var jdbcModes = map[string]string{
	"usessl=false": "disable", "usessl=true": "require", "requiressl=false": "", "requiressl=true": "require",
	"verifyservercertificate=false": "", "verifyservercertificate=true": "verify-ca",
}

// ignored are common parameters that only tune the Java driver, and loc, which is for reading times.
var ignored = []string{
	"loc",
	"allowmultiqueries", "allowpublickeyretrieval", "autoreconnect", "cacheprepstmts", "characterencoding", "connecttimeout",
	"prepstmtcachesize", "prepstmtcachesqllimit", "rewritebatchedstatements", "servertimezone", "sockettimeout", "tcpkeepalive",
	"uselegacydatetimecode", "useserverprepstmts", "useunicode", "zerodatetimebehavior",
}

// notAVariable matches another driver's parameter, which the Go driver would send to the server in a SET.
var notAVariable = lazy.MustCompile(`(?i:^(ssl|tls))|-|^[a-z]+[A-Z][A-Za-z0-9]*$`)

// hostAndName matches what follows the user: HOST/DATABASE, or the driver's tcp(HOST)/DATABASE.
var hostAndName = lazy.MustCompile(`^(?:((?:tcp[46]?|unix)?\([^()]*\))|([^/()]*))(?:/(.*))?$`)

func mysqlTarget(c Settings, u address) (Target, error) {
	if c.Pooler == "transaction" {
		return Target{}, problem.Invalid("", "pooler: transaction is for PostgreSQL; MySQL's lock needs one session throughout").
			Fix("remove it, and point the connection at the database itself or at a proxy that pins sessions")
	}
	config, asked, err := mysqlConfig(u)
	if err != nil {
		return Target{}, err
	}
	config.User, config.Passwd = cmp.Or(c.User, u.user), cmp.Or(c.Password, u.password)
	if config.DBName = cmp.Or(c.Database, config.DBName); config.DBName == "" {
		return Target{}, problem.Invalid("", "the connection names no database").Fix("set connection.database, or end the URL with /DATABASE")
	}
	mode, err := c.TLS.mode(asked...)
	if err != nil {
		return Target{}, err
	}
	isExposed := false // whether a password could cross the network unencrypted, with nobody having chosen that
	if config.Net != "unix" || c.Host != "" {
		host, port, _ := net.SplitHostPort(config.Addr)
		host, port = strings.Trim(cmp.Or(c.Host, host), "[]"), cmp.Or(c.Port, port, "3306")
		if _, err := strconv.ParseUint(port, 10, 16); err != nil || !hostName.MatchString(host) {
			return Target{}, notUnderstood()
		}
		config.Net, config.Addr = "tcp", net.JoinHostPort(host, port)
		if config.TLS, err = mysqlTLS(c.TLS, mode, host); err != nil {
			return Target{}, err
		}
		config.AllowFallbackToPlaintext = mode != "disable" && !requiresTLS(mode)
		isExposed = config.AllowFallbackToPlaintext && config.AllowCleartextPasswords && !isLocal(host)
	} else if c.TLS.hasCertificates() {
		return Target{}, noTLSOnSocket()
	}
	config.MultiStatements, config.InterpolateParams = true, true
	config.DialFunc, config.Logger = newDialer().dial, &mysqldriver.NopLogger{}
	noLock := u.isSet("x-no-lock")
	t := Target{Address: config.Addr, open: func(ctx context.Context) (Session, error) { return openMySQL(ctx, config, noLock) }}
	if isExposed {
		t.open = func(ctx context.Context) (Session, error) { return openGuarded(ctx, config, noLock) }
	}
	if noLock {
		t.Warnings = []Warning{{"x-no-lock is set, so nothing keeps two runs apart", "make sure that only one runs at a time"}}
	}
	return t, nil
}

// mysqlConfig parses a URL, and returns the TLS modes that its parameters ask for.
func mysqlConfig(u address) (config *mysqldriver.Config, asked []string, err error) {
	params := url.Values{}
	for key, value := range u.params {
		lower, choice := strings.ToLower(key), strings.ToLower(value)
		switch mode, isJDBCs := jdbcModes[lower+"="+choice]; {
		case isJDBCs:
			asked = append(asked, mode)
		case slices.Contains([]string{"tls", "ssl", "sslmode", "ssl-mode", "ssl_mode"}, lower):
			asked = append(asked, cmp.Or(mysqlModes[choice], choice))
		case key == "strict": // the driver panics on it
			return nil, nil, unsupported(key)
		case !slices.Contains(ignored, lower):
			params.Set(key, value)
		}
	}
	place := hostAndName.FindStringSubmatch(u.rest)
	if place == nil {
		return nil, nil, notUnderstood()
	}
	// The driver does not unescape the commas in a list of character sets.
	dsn := cmp.Or(place[1], "tcp("+place[2]+")") + "/" + place[3] + "?" + strings.ReplaceAll(params.Encode(), "%2C", ",")
	if config, err = mysqldriver.ParseDSN(dsn); err != nil {
		return nil, nil, notUnderstood()
	}
	for _, key := range slices.Sorted(maps.Keys(config.Params)) {
		if notAVariable.MatchString(key) && !strings.EqualFold(key, "autocommit") {
			return nil, nil, unsupported(key)
		}
	}
	return config, asked, nil
}

// openGuarded allows a clear-text password only if the server has TLS.
func openGuarded(ctx context.Context, config *mysqldriver.Config, noLock bool) (Session, error) {
	encrypted, plain := config.Clone(), config.Clone()
	encrypted.AllowFallbackToPlaintext, plain.AllowCleartextPasswords = false, false
	session, err := openMySQL(ctx, encrypted, noLock)
	if errors.Is(err, mysqldriver.ErrNoTLS) {
		session, err = openMySQL(ctx, plain, noLock)
	}
	if errors.Is(err, mysqldriver.ErrCleartextPassword) {
		return nil, errClearText
	}
	return session, err
}

func openMySQL(ctx context.Context, config *mysqldriver.Config, noLock bool) (Session, error) {
	connector, err := mysqldriver.NewConnector(config)
	if err != nil {
		return nil, err
	}
	m := &mysql{config: config}
	if m.pinned, err = pin(ctx, connector); err != nil {
		return nil, err
	}
	var name sql.NullString
	var readOnly string
	// A privileged user may write to a replica, so the server is asked rather than tried.
	if err := m.QueryRowContext(ctx, "SELECT DATABASE(), @@global.read_only").Scan(&name, &readOnly); err != nil {
		m.Close(ctx)
		return nil, err
	}
	m.info = Server{
		Dialect: script.MySQL, Database: name.String, SearchPath: []string{name.String},
		ReadOnly: readOnly != "0" && readOnly != "OFF", NoLock: noLock,
	}
	return m, nil
}
